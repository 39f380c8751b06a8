package evict

import (
	"iter"
	"time"

	"github.com/podmove/podmove/migration/kube"
)

// A ScaleFunc finds the workload of a pod that has a controller: its UID and the
// replicas that it should have. For a Deployment's pod that is the Deployment. ok
// is false if the controller is missing or has no scale, as a DaemonSet or a Job.
type ScaleFunc func(*kube.Pod) (uid string, replicas int, ok bool)

// disruptionTimeout is how long an evicted pod may take to be deleted before it counts as healthy again.
const disruptionTimeout = 2 * time.Minute

// BudgetStatus computes the status that Kubernetes' disruption controller would
// give b, from the pods that it selects. If a controller has no scale, the old
// status stays, with no disruption allowed.
func BudgetStatus(b *kube.PodDisruptionBudget, selected iter.Seq[*kube.Pod], scale ScaleFunc, now time.Time) kube.PodDisruptionBudgetStatus {
	status, failSafe := kube.PodDisruptionBudgetStatus{ObservedGeneration: b.Generation}, statusOf(b)
	failSafe.DisruptionsAllowed = 0
	var scales map[string]int // by workload; nil if the budget counts pods
	if b.Spec.MaxUnavailable != nil || b.Spec.MinAvailable != nil && b.Spec.MinAvailable.IsPercent() {
		scales = map[string]int{}
	}
	expected := 0
	for pod := range selected {
		if scales == nil {
			expected++
		} else if pod.Controller() != nil {
			uid, replicas, ok := scale(pod)
			if !ok {
				return failSafe
			}
			expected += replicas - scales[uid]
			scales[uid] = replicas
		}
		countHealth(&status, pod, failSafe.DisruptedPods, now)
	}

	var desired int
	var err error
	switch {
	case b.Spec.MaxUnavailable != nil:
		desired, err = b.Spec.MaxUnavailable.Scale(expected, true)
		desired = max(expected-desired, 0)
	case b.Spec.MinAvailable != nil:
		desired, err = b.Spec.MinAvailable.Scale(expected, true)
	default:
		expected = 0
	}
	if err != nil {
		return failSafe
	}
	status.ExpectedPods, status.DesiredHealthy = clamp(expected), clamp(desired)
	if expected > 0 {
		status.DisruptionsAllowed = clamp(max(int(status.CurrentHealthy)-desired, 0))
	}
	return status
}

// countHealth enters the pod as disrupted, as healthy or as neither.
func countHealth(status *kube.PodDisruptionBudgetStatus, pod *kube.Pod, disrupted map[string]kube.Time, now time.Time) {
	if pod.Terminating() {
		return
	}
	if at, ok := disrupted[pod.Name]; ok && now.Before(at.Time().Add(disruptionTimeout)) {
		if status.DisruptedPods == nil {
			status.DisruptedPods = map[string]kube.Time{}
		}
		status.DisruptedPods[pod.Name] = at
	} else if pod.Ready() {
		status.CurrentHealthy++
	}
}

// statusOf is zero for a budget that no controller has seen.
func statusOf(b *kube.PodDisruptionBudget) kube.PodDisruptionBudgetStatus {
	if b.Status == nil {
		return kube.PodDisruptionBudgetStatus{}
	}
	return *b.Status
}
