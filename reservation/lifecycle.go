package reservation

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/podmove/podmove/migration/kube"
)

// The types of a Reservation's conditions.
const (
	// ConditionScheduled is False, with the scheduler's message, while no node has room.
	ConditionScheduled = "Scheduled"
	// ConditionReady is True from placement to the end. Its reason then says which end.
	ConditionReady = "Ready"
)

const (
	reasonSucceeded = "Succeeded"
	reasonExpired   = "Expired"
)

// Bind returns r placed on a node. It returns r itself if r is placed or has ended.
func Bind(r *Reservation, node string, now time.Time) *Reservation {
	if r.over() || r.Status.NodeName != "" || node == "" {
		return r
	}
	next, at := *r, kube.At(now)
	next.Status = Status{Phase: Available, NodeName: node, Allocatable: r.requested(), Conditions: []kube.Condition{
		{Type: ConditionScheduled, Status: kube.ConditionTrue, Reason: "Scheduled", LastProbeTime: at, LastTransitionTime: at},
		{Type: ConditionReady, Status: kube.ConditionTrue, Reason: "Available", LastProbeTime: at, LastTransitionTime: at},
	}}
	return &next
}

// MarkUnschedulable returns r with the scheduler's message on why no node takes it. It
// returns r itself if r says so already, is placed or has ended.
func MarkUnschedulable(r *Reservation, message string, now time.Time) *Reservation {
	if r.over() || r.Status.NodeName != "" {
		return r
	}
	if old := kube.FindCondition(r.Status.Conditions, ConditionScheduled); old != nil && old.Status == kube.ConditionFalse && old.Message == message {
		return r
	}
	next := *r
	if next.Status.Phase == "" {
		next.Status.Phase = Pending
	}
	next.put(kube.Condition{Type: ConditionScheduled, Reason: "Unschedulable", Message: message}, true, now)
	return &next
}

// Expire returns r Failed for having expired, or r itself if it has ended.
func Expire(r *Reservation, now time.Time) *Reservation {
	if r.over() {
		return r
	}
	next := *r
	next.end(Failed, reasonExpired, now)
	return &next
}

// Sync does the scheduler's upkeep of a placed Reservation. It expires r if its
// time is up or its node, given as nil, is gone. Otherwise it lists as current
// owners those of the pods that are on the node and record having taken r, and the
// first of them ends an allocate-once Reservation. It returns r itself if nothing
// changes. Nil pods are none.
func Sync(r *Reservation, node *kube.Node, pods iter.Seq[*kube.Pod], now time.Time) *Reservation {
	if r.over() || r.Status.NodeName == "" {
		return r
	}
	if node == nil || r.overdue(now) {
		return Expire(r, now)
	}
	if pods == nil {
		pods = slices.Values([]*kube.Pod{})
	}
	var owners []kube.ObjectReference
	allocated := kube.ResourceList{}
	for pod := range pods {
		if pod.Spec.NodeName != r.Status.NodeName || pod.Finished() {
			continue
		}
		if _, uid := AllocatedTo(pod); uid != "" && uid == r.UID {
			owners = append(owners, ownerEntry(pod))
			charge(allocated, pod.Requests(), r.Allocatable())
		}
	}
	slices.SortFunc(owners, byUID)
	if slices.Equal(owners, r.Status.CurrentOwners) && sameAmounts(allocated, r.Status.Allocated) {
		return r
	}
	return r.withOwners(owners, allocated, now)
}

func sameAmounts(a, b kube.ResourceList) bool {
	return maps.EqualFunc(a, b, func(x, y kube.Quantity) bool { return x.Cmp(y) == 0 })
}

// over reports whether r has ended or is gone.
func (r *Reservation) over() bool { return r == nil || r.Status.Phase.Final() }

// end and put change r, which must be a copy of the caller's own.
func (r *Reservation) end(phase Phase, reason string, now time.Time) {
	r.Status.Phase = phase
	r.put(kube.Condition{Type: ConditionReady, Reason: reason}, phase != Succeeded, now)
}

// put sets a condition to False. The scheduler does not always count that as a transition.
func (r *Reservation) put(c kube.Condition, transition bool, now time.Time) {
	c.Status, c.LastProbeTime, c.LastTransitionTime = kube.ConditionFalse, kube.At(now), kube.At(now)
	list := slices.Clone(r.Status.Conditions)
	if i := slices.IndexFunc(list, func(old kube.Condition) bool { return old.Type == c.Type }); i < 0 {
		list = append(list, c)
	} else {
		if !transition || list[i].Status == c.Status {
			c.LastTransitionTime = list[i].LastTransitionTime
		}
		list[i] = c
	}
	r.Status.Conditions = list
}
