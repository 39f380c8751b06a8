package kube

import (
	"cmp"
	"math"
	"time"
)

// A Pod is a group of containers that run on one node.
type Pod struct {
	TypeMeta
	ObjectMeta `json:"metadata"`
	Spec       PodSpec   `json:"spec"`
	Status     PodStatus `json:"status,omitzero"`
}

// A PodTemplateSpec describes the pods that something is to create.
type PodTemplateSpec struct {
	ObjectMeta `json:"metadata,omitzero"`
	Spec       PodSpec `json:"spec,omitzero"`
}

// PodSpec is what a pod asks for.
type PodSpec struct {
	NodeName                      string                     `json:"nodeName,omitempty"`
	SchedulerName                 string                     `json:"schedulerName,omitempty"`
	Containers                    []Container                `json:"containers,omitempty"`
	InitContainers                []Container                `json:"initContainers,omitempty"`
	Resources                     *ResourceRequirements      `json:"resources,omitempty"`
	Overhead                      ResourceList               `json:"overhead,omitempty"`
	ResourceClaims                []PodResourceClaim         `json:"resourceClaims,omitempty"`
	Volumes                       []Volume                   `json:"volumes,omitempty"`
	NodeSelector                  map[string]string          `json:"nodeSelector,omitempty"`
	Affinity                      *Affinity                  `json:"affinity,omitempty"`
	Tolerations                   []Toleration               `json:"tolerations,omitempty"`
	TopologySpreadConstraints     []TopologySpreadConstraint `json:"topologySpreadConstraints,omitempty"`
	SchedulingGates               []PodSchedulingGate        `json:"schedulingGates,omitempty"`
	Priority                      *int32                     `json:"priority,omitempty"`
	PriorityClassName             string                     `json:"priorityClassName,omitempty"`
	PreemptionPolicy              string                     `json:"preemptionPolicy,omitempty"`
	RestartPolicy                 string                     `json:"restartPolicy,omitempty"`
	TerminationGracePeriodSeconds *int64                     `json:"terminationGracePeriodSeconds,omitempty"`
	HostNetwork                   bool                       `json:"hostNetwork,omitempty"`
}

// A Container is one process of a pod.
type Container struct {
	Name          string               `json:"name"`
	Image         string               `json:"image,omitempty"`
	Ports         []ContainerPort      `json:"ports,omitempty"`
	Resources     ResourceRequirements `json:"resources,omitzero"`
	RestartPolicy string               `json:"restartPolicy,omitempty"`
}

// Sidecar reports whether an init container keeps running beside the others.
func (c *Container) Sidecar() bool { return c.RestartPolicy == "Always" }

// A ContainerPort takes a port of the node when its HostPort is set.
type ContainerPort struct {
	ContainerPort int32  `json:"containerPort"`
	HostPort      int32  `json:"hostPort,omitempty"`
	HostIP        string `json:"hostIP,omitempty"`
	Protocol      string `json:"protocol,omitempty"`
}

// A PodResourceClaim asks for a device through dynamic resource allocation.
type PodResourceClaim struct {
	Name string `json:"name"`
}

// A PodSchedulingGate keeps a pod from being scheduled.
type PodSchedulingGate struct {
	Name string `json:"name"`
}

// PodPhase is the coarse state of a pod.
type PodPhase string

// The phases of a pod.
const (
	PodPending   PodPhase = "Pending"
	PodRunning   PodPhase = "Running"
	PodSucceeded PodPhase = "Succeeded"
	PodFailed    PodPhase = "Failed"
)

// PodStatus is what the scheduler and the kubelet report of a pod.
type PodStatus struct {
	Phase                 PodPhase          `json:"phase,omitempty"`
	Conditions            []Condition       `json:"conditions,omitempty"`
	StartTime             Time              `json:"startTime,omitzero"`
	QOSClass              QOSClass          `json:"qosClass,omitempty"`
	NominatedNodeName     string            `json:"nominatedNodeName,omitempty"`
	ContainerStatuses     []ContainerStatus `json:"containerStatuses,omitempty"`
	InitContainerStatuses []ContainerStatus `json:"initContainerStatuses,omitempty"`
}

// A ContainerStatus shows, among other things, how far a resize has come.
type ContainerStatus struct {
	Name               string                `json:"name"`
	RestartCount       int32                 `json:"restartCount,omitempty"`
	AllocatedResources ResourceList          `json:"allocatedResources,omitempty"`
	Resources          *ResourceRequirements `json:"resources,omitempty"`
}

// Key implements [Object].
func (p *Pod) Key() Key { return Key{KindPod, p.Namespace, p.Name} }

// Ready reports whether the pod's Ready condition is True. A terminating pod can be Ready.
func (p *Pod) Ready() bool { return isReady(p.Status.Conditions) }

// Finished reports whether the pod has succeeded or failed, and so takes no room.
func (p *Pod) Finished() bool { return p.Status.Phase == PodSucceeded || p.Status.Phase == PodFailed }

// Scheduler is the name of the scheduler that places the pod.
func (p *Pod) Scheduler() string { return cmp.Or(p.Spec.SchedulerName, "default-scheduler") }

// GracePeriod is how long the pod may take to shut down.
func (p *Pod) GracePeriod() time.Duration {
	seconds := p.Spec.TerminationGracePeriodSeconds
	if seconds == nil {
		return 30 * time.Second
	}
	return time.Duration(min(max(*seconds, 0), math.MaxInt32)) * time.Second
}

// Successor returns the pod that the controller would create in this one's place:
// the same, but without UID, node and status. It keeps its name only under a
// StatefulSet, or when there is no controller.
func (p *Pod) Successor() *Pod {
	next := &Pod{TypeMeta: p.TypeMeta, Spec: p.Spec, ObjectMeta: ObjectMeta{
		GenerateName: p.GenerateName, Namespace: p.Namespace,
		Labels: p.Labels, Annotations: p.Annotations, OwnerReferences: p.OwnerReferences,
	}}
	if c := p.Controller(); c == nil || c.Kind == KindStatefulSet {
		next.Name = p.Name
	}
	next.Spec.NodeName = ""
	return next
}
