package apidefaults

import (
	"slices"
	"time"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/internal/cow"
	"github.com/podmove/podmove/migration/kube"
)

const labelHash = "pod-template-hash"

// A Mismatch is a workload that asks for another number of pods than were given.
type Mismatch struct {
	Workload     kube.Key
	Wants, Given int
	Resized      bool // its replicas have been set to Given
}

// Settle is [All], and then does what the cluster's controllers would have done.
// A workload counts as typed if it has neither a UID nor a status.
//
//   - A node gets the NoSchedule taints that go with its conditions.
//   - A typed ReplicaSet of a Deployment selects on the pod-template-hash label,
//     if its template or one of its pods has that.
//   - A typed Deployment, ReplicaSet or ReplicationController that has pods asks
//     for just as many.
//
// It returns the outermost workloads that were resized, that have no pod at all,
// or that are typed and still lack some.
func Settle(objects []kube.Object, now time.Time) []Mismatch {
	var families []*family
	for i, o := range objects {
		if w, ok := o.(*kube.Workload); ok {
			families = append(families, &family{at: i, typed: w.UID == "" && w.Status == kube.WorkloadStatus{}})
		}
	}
	All(objects, now)
	gather(objects, families)
	var found []Mismatch
	for _, f := range families {
		if f.typed && f.Kind == kube.KindReplicaSet && f.parent != nil {
			f.selectByHash(objects)
		}
		if m, ok := f.resize(objects); ok && (f.parent == nil || m.Resized && f.parent.satisfied()) {
			found = append(found, m)
		}
	}
	for i, o := range objects {
		if node, ok := o.(*kube.Node); ok {
			objects[i] = tainted(node)
		}
	}
	return found
}

// A family is a workload and its pods.
type family struct {
	*kube.Workload     // before it is settled
	at             int // in the objects
	typed          bool
	parent         *family // the Deployment of a ReplicaSet
	pods           []int   // of a typed one, by place in the objects

	// These include the pods of its ReplicaSets.
	active, leaving int
}

func gather(objects []kube.Object, families []*family) {
	byUID := make(map[string]*family, len(families))
	for _, f := range families {
		f.Workload = objects[f.at].(*kube.Workload)
		byUID[f.UID] = f
	}
	controller := func(o kube.Object) *family {
		if ref := o.Meta().Controller(); ref != nil {
			return byUID[ref.UID]
		}
		return nil
	}
	for _, f := range families {
		if parent := controller(f.Workload); parent != nil && parent.Kind == kube.KindDeployment && f.Kind == kube.KindReplicaSet {
			f.parent = parent
		}
	}
	for i, o := range objects {
		pod, ok := o.(*kube.Pod)
		if !ok || pod.Finished() {
			continue
		}
		for f := controller(pod); f != nil; f = f.parent {
			if f.typed {
				f.pods = append(f.pods, i)
			}
			if pod.Terminating() {
				f.leaving++
			} else {
				f.active++
			}
		}
	}
}

// given counts a terminating pod only as far as the workload would replace it.
func (f *family) given() int { return min(max(f.Replicas(), f.active), f.active+f.leaving) }

func (f *family) satisfied() bool { return f.given() == f.Replicas() }

func (f *family) resize(objects []kube.Object) (m Mismatch, notable bool) {
	m = Mismatch{Workload: f.Key(), Wants: f.Replicas(), Given: f.given()}
	if f.satisfied() || f.Kind == kube.KindJob || f.Kind == kube.KindDaemonSet {
		return m, false
	}
	// A StatefulSet's replicas also say which pods it has, so they are not a count to correct.
	counts := f.Kind == kube.KindDeployment || f.Kind == kube.KindReplicaSet || f.Kind == kube.KindReplicationController
	if m.Resized = counts && f.typed && m.Given > 0; m.Resized {
		w := *objects[f.at].(*kube.Workload)
		w.Spec.Replicas = new(int32(m.Given)) //nolint:gosec // it counts objects in memory
		objects[f.at] = &w
	}
	return m, f.typed || m.Given == 0
}

// selectByHash puts the hash into the selector, and on the template and pods that
// lack it. If those that have one disagree, it does nothing.
func (f *family) selectByHash(objects []kube.Object) {
	hashes := []string{f.Spec.Template.Labels[labelHash]}
	for _, i := range f.pods {
		hashes = append(hashes, objects[i].Meta().Labels[labelHash])
	}
	var selector kube.LabelSelector
	if own := f.Selector(); own != nil {
		selector = *own
	} else if inherited := f.parent.Selector(); inherited != nil {
		selector = *inherited
	}
	hashes = slices.DeleteFunc(append(hashes, selector.MatchLabels[labelHash]), func(hash string) bool { return hash == "" })
	if hashes = slices.Compact(hashes); len(hashes) != 1 {
		return
	}
	w := *f.Workload
	selector.MatchLabels = cow.With(selector.MatchLabels, labelHash, hashes[0])
	if w.Spec.Selector = &selector; len(w.Spec.Template.Labels) > 0 {
		w.Spec.Template.Labels = cow.With(w.Spec.Template.Labels, labelHash, hashes[0])
	}
	objects[f.at] = &w
	for _, i := range f.pods {
		pod := *objects[i].(*kube.Pod)
		pod.Labels = cow.With(pod.Labels, labelHash, hashes[0])
		objects[i] = &pod
	}
}

// conditionTaints are those of the node lifecycle controller. It also adds NoExecute
// taints to a node that is not Ready, which bar no pod: admission makes all tolerate them.
var conditionTaints = map[[2]string]string{
	{"Ready", "False"}:             "node.kubernetes.io/not-ready",
	{"Ready", "Unknown"}:           "node.kubernetes.io/unreachable",
	{"MemoryPressure", "True"}:     "node.kubernetes.io/memory-pressure",
	{"DiskPressure", "True"}:       "node.kubernetes.io/disk-pressure",
	{"PIDPressure", "True"}:        "node.kubernetes.io/pid-pressure",
	{"NetworkUnavailable", "True"}: "node.kubernetes.io/network-unavailable",
}

func tainted(node *kube.Node) *kube.Node {
	if node.Spec.Unschedulable {
		node = affinity.Cordon(node, true)
	}
	for _, c := range node.Status.Conditions {
		key := conditionTaints[[2]string{c.Type, string(c.Status)}]
		if key != "" && !slices.ContainsFunc(node.Spec.Taints, func(t kube.Taint) bool { return t.Key == key && t.Effect == kube.TaintEffectNoSchedule }) {
			next := *node
			next.Spec.Taints = append(slices.Clip(node.Spec.Taints), kube.Taint{Key: key, Effect: kube.TaintEffectNoSchedule})
			node = &next
		}
	}
	return node
}
