package sim

import (
	"slices"

	"github.com/podmove/podmove/migration/kube"
)

// starting reports whether the pod has a node and has not run yet. One that runs
// without being Ready stays so.
func starting(p *kube.Pod) bool {
	return p.Spec.NodeName != "" && !p.Terminating() && (p.Status.Phase == "" || p.Status.Phase == kube.PodPending)
}

func (w *World) kubelet(key kube.Key) func() {
	pod, _ := w.Get(key).(*kube.Pod)
	switch {
	case pod == nil:
	case (starting(pod) || pod.Terminating() && runs(pod)) && w.cluster.Node(pod.Spec.NodeName).Unreachable():
	case starting(pod):
		return func() { w.start(pod, w.scenario.Broken == nil || !w.scenario.Broken(pod)) }
	case pod.Terminating() && (runs(pod) || !held(pod)):
		return func() { w.stop(pod) }
	}
	return nil
}

func (w *World) start(pod *kube.Pod, ready bool) {
	edit(w, pod, func(p *kube.Pod) {
		p.Status.Phase, p.Status.StartTime = kube.PodRunning, w.stamp()
		if ready {
			w.mark(p, "Ready", kube.ConditionTrue, "", "")
		} else {
			w.mark(p, "Ready", kube.ConditionFalse, "ContainersNotReady", "")
		}
	})
}

// stop ends a terminating pod's grace period. Only a finalizer keeps it then.
func (w *World) stop(pod *kube.Pod) {
	if !held(pod) {
		w.write(pod, nil)
		return
	}
	edit(w, pod, func(p *kube.Pod) {
		p.DeletionGracePeriodSeconds = new(int64)
		w.mark(p, "Ready", kube.ConditionFalse, "ContainersNotReady", "")
	})
}

// held reports whether a finalizer keeps a pod that has stopped. The Job controller removes its own by then.
func held(p *kube.Pod) bool {
	return slices.ContainsFunc(p.Finalizers, func(f string) bool { return f != "batch.kubernetes.io/job-tracking" })
}

// honour is the operator that removes a pod which was asked to leave.
func (w *World) honour(key kube.Key) func() {
	pod, _ := w.Get(key).(*kube.Pod)
	if pod == nil || !softEvicted(pod) {
		return nil
	}
	return func() { w.terminate(pod, nil) }
}
