package evict

import (
	"strings"
	"time"

	"github.com/podmove/podmove/migration/kube"
)

// Facts are what the rules need to know beyond the pod. A fact that is left out
// lifts no protection, but for Node: without it, the node's own do-not-disrupt
// annotation goes unseen.
type Facts struct {
	// Now is the time of asking.
	Now time.Time
	// Waiver is what [Bypass] returned.
	Waiver Waiver

	// Workload is what runs the pod: a Deployment, not its ReplicaSet. If it is zero,
	// the pod's controller stands in. No workload limit applies to a pod with neither.
	Workload kube.Key
	// Replicas is how many pods the workload should have.
	Replicas int
	// Pods is how many it has, this one included. Only minReplicas reads it.
	Pods int
	// StaysUp says that the move makes nothing unavailable, because the
	// replacement starts first or because the pod has no node yet.
	StaysUp bool
	// Budgeted says that a disruption budget selects the pod.
	Budgeted bool

	// Node is the pod's node, or nil.
	Node *kube.Node
	// Namespace is the pod's namespace, or nil. Only namespaceLabelSelector reads it.
	Namespace *kube.Namespace
	// PriorityClass is the class that priorityThreshold.name names, or nil.
	PriorityClass *kube.PriorityClass
	// Claims are those of the pod's claims that exist. Only protectedStorageClasses reads them.
	Claims []*kube.PersistentVolumeClaim
}

// workloadOf returns the name of the pod's workload, if it has one.
func (f *Facts) workloadOf(pod *kube.Pod) (name string, ok bool) {
	if f.Workload != (kube.Key{}) {
		return f.Workload.Name, true
	}
	if c := pod.Controller(); c != nil {
		return c.Name, true
	}
	return "", false
}

// AnnotationEvict waives rules when it is on a pod or on its job: see [Bypass].
const AnnotationEvict = "descheduler.alpha.kubernetes.io/evict"

// A Waiver says which rules do not apply to a move. None covers disruption
// budgets, or mirror, static and terminating pods.
type Waiver uint8

// The waivers, each wider than the one before.
const (
	// WaiveNothing lets every rule apply.
	WaiveNothing Waiver = iota
	// WaiveProtections waives the protections, except namespaceLabelSelector.
	WaiveProtections
	// WaiveAll waives the protections and the limits.
	WaiveAll
)

// Bypass reads [AnnotationEvict], of which any value counts but "false" in any
// letter case. On the job it waives protections and limits. On the pod it waives
// only protections: there it usually comes from a template, and must not let all
// replicas go at once. Either argument may be nil.
func Bypass(pod, job *kube.ObjectMeta) Waiver {
	switch {
	case asksEviction(job):
		return WaiveAll
	case asksEviction(pod):
		return WaiveProtections
	}
	return WaiveNothing
}

func asksEviction(m *kube.ObjectMeta) bool {
	if m == nil {
		return false
	}
	value, ok := m.Annotations[AnnotationEvict]
	return ok && !strings.EqualFold(value, "false")
}
