package reservation

import (
	"encoding/json"

	"github.com/podmove/podmove/migration/kube"
)

// The Reservation's type, as the API server knows it.
const (
	Kind       = "Reservation"
	APIVersion = "scheduling.koordinator.sh/v1alpha1"
)

const prefix = "scheduling.koordinator.sh/"

// Koordinator's labels and annotations that callers set or read.
const (
	// LabelOrder ranks Reservations: a pod takes the one with the lowest number.
	LabelOrder = prefix + "reservation-order"
	// LabelIgnored, set to "true" on a pod, opens all reserved room to it.
	LabelIgnored = prefix + "reservation-ignored"
	// LabelOperatingMode, set to "Reservation" on a pod, makes it act as one: see [FromPod].
	LabelOperatingMode = prefix + "operating-mode"
	// AnnotationOwners holds an operating-mode pod's owners, as JSON.
	AnnotationOwners = prefix + "reservation-owners"
	// AnnotationAffinity obliges a pod to use a Reservation, and says which: see [DemandOf].
	AnnotationAffinity = prefix + "reservation-affinity"
	// AnnotationAllocated records the Reservation that a pod took: see [AllocatedTo].
	AnnotationAllocated = prefix + "reservation-allocated"
)

const (
	labelCreatedBy          = "app.kubernetes.io/created-by"
	labelPriority           = "koordinator.sh/priority"
	annotationCurrentOwner  = prefix + "reservation-current-owner"
	annotationExactMatch    = prefix + "exact-match-reservation"
	annotationRestricted    = prefix + "reservation-restricted-options"
	annotationResize        = prefix + "reservation-resize-allocatable"
	annotationReservePod    = prefix + "reserve-pod"
	annotationName          = prefix + "reservation-name"
	annotationNode          = prefix + "reservation-node"
	annotationPreAllocation = prefix + "is-pre-allocation"
	annotationInner         = "node.koordinator.sh/reservation"
)

// A Reservation holds room on a node for pods that are yet to come. It is cluster-scoped.
type Reservation struct {
	kube.TypeMeta
	kube.ObjectMeta `json:"metadata"`
	Spec            Spec   `json:"spec"`
	Status          Status `json:"status,omitzero"`
	// Source is the JSON that [ForPod] made from a user's [Template], and is nil
	// otherwise. Encoding takes from it the fields that these structs lack.
	Source json.RawMessage `json:"-"`
}

// Key identifies the Reservation.
func (r *Reservation) Key() kube.Key { return kube.Key{Kind: Kind, Name: r.Name} }

// Spec says what room to hold, for whom and for how long.
type Spec struct {
	// Template is scheduled like a pod. Its requests are the room.
	Template *kube.PodTemplateSpec `json:"template,omitempty"`
	// Owners are the pods that may take the room. A pod must match one entry.
	Owners []Owner `json:"owners,omitempty"`
	// TTL is counted from creation. Unset means 24 hours, and zero means that the
	// Reservation never expires, whatever Expires says.
	TTL kube.Duration `json:"ttl,omitempty"`
	// Expires is a second deadline. The earlier of the two counts.
	Expires kube.Time `json:"expires,omitzero"`
	// AllocateOnce ends the Reservation when the first pod takes it. Unset means true.
	AllocateOnce *bool `json:"allocateOnce,omitempty"`
	// AllocatePolicy says whether a pod may need more than is reserved.
	AllocatePolicy Policy `json:"allocatePolicy,omitempty"`
	// Unschedulable keeps the room but lets no new pod in.
	Unschedulable bool `json:"unschedulable,omitempty"`
	// PreAllocation lets the scheduler place the Reservation around a running pod.
	PreAllocation bool `json:"preAllocation,omitempty"`
	// Taints keep out pods whose [AnnotationAffinity] does not tolerate them.
	Taints []kube.Taint `json:"taints,omitempty"`
}

// Policy is a way to share out a Reservation's room.
type Policy string

// The policies. An unset one fits pods as Aligned does.
const (
	// Aligned lets a pod take from the node what the Reservation lacks.
	Aligned Policy = "Aligned"
	// Restricted holds a pod to what is left of the reserved resources.
	Restricted Policy = "Restricted"
)

// Status is where the room is and who has taken it.
type Status struct {
	Phase    Phase  `json:"phase,omitempty"`
	NodeName string `json:"nodeName,omitempty"`
	// Allocatable is the room, and Allocated the part that CurrentOwners request.
	Allocatable kube.ResourceList `json:"allocatable,omitempty"`
	Allocated   kube.ResourceList `json:"allocated,omitempty"`
	// CurrentOwners are the pods that have taken room, sorted by UID.
	CurrentOwners []kube.ObjectReference `json:"currentOwners,omitempty"`
	Conditions    []kube.Condition       `json:"conditions,omitempty"`
}

// Phase is a stage in a Reservation's life. The empty phase means Pending.
type Phase string

// The phases. Succeeded and Failed are final.
const (
	Pending   Phase = "Pending"
	Available Phase = "Available"
	Succeeded Phase = "Succeeded"
	Failed    Phase = "Failed"
)

// Final reports whether the Reservation has ended, and so holds no room.
func (p Phase) Final() bool { return p == Succeeded || p == Failed }
