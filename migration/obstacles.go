package migration

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

// These are the reasons for which a move cannot work for a pod, whatever the policy.

func decide(reasons []evict.Reason) evict.Decision { return evict.Decision{Reasons: reasons} }

func deny(code evict.Code, format string, args ...any) []evict.Reason {
	return []evict.Reason{evict.NewReason(evict.Deny, code, fmt.Sprintf(format, args...))}
}

func hold(code evict.Code, format string, args ...any) []evict.Reason {
	return []evict.Reason{evict.NewReason(evict.Wait, code, fmt.Sprintf(format, args...))}
}

// modeObstacles are asked at admission.
func (r *Round) modeObstacles(pod *kube.Pod, c *candidate) []evict.Reason {
	mode := c.mode
	switch {
	case mode == ReservationFirst && !r.cfg.knowsReservations(pod):
		return deny(CodeSchedulerUnsupported,
			"pod %s/%s is scheduled by %s, which knows no Reservations (see schedulerNames): use mode SurgeFirst or EvictDirectly",
			pod.Namespace, pod.Name, pod.Scheduler())
	case mode == EvictDirectly || pod.Spec.NodeName == "":
		return nil
	}
	if w := c.owner; w != nil && w.Spec.Template.Spec.NodeName != "" {
		return deny(CodePinned, "%s %s puts its pods on node %s without a scheduler: remove nodeName from its template",
			w.Kind, w.Name, w.Spec.Template.Spec.NodeName)
	}
	if mode == SurgeFirst {
		return surgeObstacles(r.state, pod, r.servicesByHash(pod.Namespace))
	}
	return nil
}

// ownerObstacles say why the pod's controller would not make up for it. They are
// asked at admission, with the workload's other moves, and again before evicting.
func ownerObstacles(cfg *Config, state *cluster.State, job *Job, pod *kube.Pod, mode Mode, waiver evict.Waiver, moving int, known gaps, now time.Time) []evict.Reason {
	if pod.Spec.NodeName == "" {
		return nil
	}
	if reasons := needsSuccessor(pod, mode); reasons != nil {
		return reasons
	}
	switch owner := controllerOf(pod); {
	case mode == SurgeFirst && cfg.method(job, pod) == SoftEviction:
		return deny(CodeSurgeNotAllowed, "a soft eviction may leave pod %s/%s running for good, outside its ReplicaSet: use mode ReservationFirst or EvictDirectly",
			pod.Namespace, pod.Name)
	case owner.scope == kube.KindStatefulSet && (mode != EvictDirectly || waiver < evict.WaiveAll):
		if gracePeriod(cfg, job, pod) > 0 && !pod.Finished() && state.Node(pod.Spec.NodeName).Unreachable() {
			return hold(CodeNodeUnreachable, "StatefulSet %s recreates pod %s/%s only once it has stopped, and node %s does not answer: "+
				"bring the node back, or shut it down and taint it node.kubernetes.io/out-of-service", owner.name, pod.Namespace, pod.Name, pod.Spec.NodeName)
		}
		return earlierPodUnready(state, pod, state.Workload(owner.uid), known, now)
	case owner.scope == kube.KindJob && waiver == evict.WaiveNothing && !pod.Finished():
		return jobWouldFail(pod, state.Workload(owner.uid), cfg.method(job, pod), moving)
	}
	return nil
}

// needsSuccessor refuses to wait for a replacement that will not come.
func needsSuccessor(pod *kube.Pod, mode Mode) []evict.Reason {
	switch {
	case mode == EvictDirectly:
	case pod.Controller() == nil:
		return deny(CodeNotRecreated, "pod %s/%s has no controller to recreate it: only mode EvictDirectly can remove it",
			pod.Namespace, pod.Name)
	case pod.Finished():
		return deny(CodeNotRecreated, "pod %s/%s has finished, so evicting it starts no other: only mode EvictDirectly can remove it",
			pod.Namespace, pod.Name)
	}
	return nil
}

// jobWouldFail protects a batch Job, which counts an evicted pod as failed, and
// stops all its pods when there have been too many.
func jobWouldFail(pod *kube.Pod, batch *kube.Workload, method Method, moving int) []evict.Reason {
	if batch == nil {
		return nil
	}
	const problem = "Job %s would count pod %s/%s as one failure too many: raise its backoffLimit, or let its podFailurePolicy ignore DisruptionTarget"
	spare := int(*cmp.Or(batch.Spec.BackoffLimit, new(int32(6))) - batch.Status.Failed)
	if limit := batch.Spec.BackoffLimitPerIndex; limit != nil {
		failed, _ := strconv.Atoi(pod.Annotations["batch.kubernetes.io/job-index-failure-count"]) // absent before the first
		if batch.Spec.BackoffLimit == nil || int(*limit) <= failed {
			spare, moving = int(*limit)-failed, 0
		}
	}
	action := "Count"
	if policy := batch.Spec.PodFailurePolicy; policy != nil && method == Eviction { // only the Eviction API sets that condition
		for _, rule := range slices.Backward(policy.Rules) {
			if c := kube.FindCondition(rule.OnPodConditions, "DisruptionTarget"); c != nil && c.Status != kube.ConditionFalse {
				action = rule.Action
			}
		}
	}
	switch {
	case action == "Ignore":
	case action != "Count" || spare < 1:
		return deny(CodeJobWouldFail, problem, batch.Name, pod.Namespace, pod.Name)
	case spare <= moving:
		return hold(CodeJobWouldFail, problem, batch.Name, pod.Namespace, pod.Name)
	}
	return nil
}
