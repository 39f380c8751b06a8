package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/podmove/podmove/migration/kube"
)

// delete serves a deletion. The conditions are set on a pod that it marks.
func (w *World) delete(key kube.Key, options *kube.DeleteOptions, conditions ...kube.Condition) error {
	o := w.Get(key)
	if o == nil {
		return notFound(key)
	}
	if err := meets(o, options.Preconditions); err != nil || len(options.DryRun) > 0 {
		return err
	}
	if options.PropagationPolicy == "Orphan" || options.OrphanDependents != nil && *options.OrphanDependents {
		w.orphan(o.Meta().UID)
	}
	w.terminate(w.Get(key), options.GracePeriodSeconds, conditions...)
	return nil
}

func meets(o kube.Object, want *kube.Preconditions) error {
	const format = "Operation cannot be fulfilled on %v: the %s in the precondition (%s) does not match the one in record (%s)"
	switch meta := o.Meta(); {
	case want == nil:
	case want.UID != "" && want.UID != meta.UID:
		return refuse(statusConflict, format, o.Key(), "UID", want.UID, meta.UID)
	case want.ResourceVersion != "" && want.ResourceVersion != meta.ResourceVersion:
		return refuse(statusConflict, format, o.Key(), "ResourceVersion", want.ResourceVersion, meta.ResourceVersion)
	}
	return nil
}

// orphan takes an owner off all its dependents.
func (w *World) orphan(uid string) {
	keys := w.dependents.under(uid)
	for p := range w.cluster.Owned(uid) {
		keys = append(keys, p.Key())
	}
	for _, key := range keys {
		old := w.Get(key)
		next := shallow(old)
		next.Meta().OwnerReferences = disowned(old, uid)
		w.write(old, next)
	}
}

// terminate marks an object as deleted, and removes it unless something holds it.
// A pod is always marked first, as the API server does it.
func (w *World) terminate(o kube.Object, grace *int64, conditions ...kube.Condition) {
	_, isPod := o.(*kube.Pod)
	held := len(o.Meta().Finalizers) > 0
	if seconds, until, changed := w.gracePeriod(o, grace); changed && (isPod || held) {
		next := shallow(o)
		next.Meta().DeletionGracePeriodSeconds, next.Meta().DeletionTimestamp = &seconds, kube.At(time.Unix(until, 0))
		for _, c := range conditions {
			w.mark(next.(*kube.Pod), c.Type, c.Status, c.Reason, c.Message)
		}
		w.write(o, next)
		o = next
	}
	if !held && !runs(o) {
		w.remove(o)
	}
}

// gracePeriod is what a deletion gives an object. A second one can only shorten it.
func (w *World) gracePeriod(o kube.Object, asked *int64) (seconds, until int64, changed bool) {
	pod, isPod := o.(*kube.Pod)
	if !isPod || pod.Spec.NodeName == "" || pod.Finished() && !pod.Terminating() {
		return 0, w.clock, !o.Meta().Terminating()
	}
	if seconds = *cmp.Or(asked, new(int64(pod.GracePeriod()/time.Second))); seconds < 0 {
		seconds = 1
	}
	if !pod.Terminating() {
		return seconds, w.clock + min(seconds, 1<<32), true
	}
	had := *cmp.Or(pod.DeletionGracePeriodSeconds, new(int64(pod.GracePeriod()/time.Second)))
	if until = pod.DeletionTimestamp.Time().Unix() - min(had-seconds, 1<<32); until < w.clock {
		return min(seconds, 1), w.clock, asked != nil && seconds < had
	}
	return seconds, until, asked != nil && seconds < had
}

// runs reports whether o is a deleted pod that its kubelet has yet to stop.
func runs(o kube.Object) bool {
	pod, ok := o.(*kube.Pod)
	if !ok || pod.Spec.NodeName == "" {
		return false
	}
	return pod.DeletionGracePeriodSeconds == nil || *pod.DeletionGracePeriodSeconds > 0
}

// remove takes an object out of the store, and a node's pods with their node.
func (w *World) remove(o kube.Object) {
	w.write(o, nil)
	if node, ok := o.(*kube.Node); ok {
		for _, pod := range slices.Collect(w.cluster.PodsOn(node.Name)) {
			w.kill(pod)
		}
	}
}

// kill removes a pod without a grace period.
func (w *World) kill(pod *kube.Pod) {
	if pod.Terminating() {
		w.stop(pod)
	} else {
		w.terminate(pod, new(int64))
	}
}
