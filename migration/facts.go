package migration

import (
	"time"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

// factsOf looks up what the eviction rules need to know, and only what the policy will read.
func factsOf(cfg *Config, state *cluster.State, job *Job, pod *kube.Pod, scale cluster.Scale, now time.Time) evict.Facts {
	facts := evict.Facts{
		Now: now, Waiver: evict.Bypass(&pod.ObjectMeta, &job.ObjectMeta),
		Workload: scale.Key, Replicas: scale.Replicas, Pods: scale.Active,
		Node: state.Node(pod.Spec.NodeName),
	}
	if cfg.NamespaceLabelSelector != nil {
		facts.Namespace = state.Namespace(pod.Namespace)
	}
	if name := cfg.PriorityThreshold.Name; name != "" {
		facts.PriorityClass = state.PriorityClass(name)
	}
	if len(cfg.PodProtections.Config.PodsWithPVC.ProtectedStorageClasses) > 0 {
		for _, v := range pod.Spec.Volumes {
			if v.PersistentVolumeClaim == nil {
				continue
			}
			if claim := state.Claim(pod.Namespace, v.PersistentVolumeClaim.ClaimName); claim != nil {
				facts.Claims = append(facts.Claims, claim)
			}
		}
	}
	return facts
}

// CountBudget returns b with the status that Kubernetes' disruption controller
// would give it in this state. [Step] and [Arbitrate] use it for a budget that has none.
func CountBudget(state *cluster.State, b *kube.PodDisruptionBudget, now time.Time) *kube.PodDisruptionBudget {
	counted := *b
	counted.Status = new(evict.BudgetStatus(b, state.Select(b.Namespace, b.Spec.Selector), func(p *kube.Pod) (string, int, bool) {
		scale := state.Scale(p)
		return scale.UID, scale.Replicas, scale.Known && scale.Key.Kind != kube.KindJob && scale.Key.Kind != kube.KindDaemonSet
	}, now))
	return &counted
}

// countedBudgets keeps the results of CountBudget. A nil one keeps nothing.
type countedBudgets map[*kube.PodDisruptionBudget]*kube.PodDisruptionBudget

// of returns the budgets that select the pod, each with a status.
func (known countedBudgets) of(state *cluster.State, pod *kube.Pod, now time.Time) []*kube.PodDisruptionBudget {
	budgets := state.Budgets(pod)
	for i, b := range budgets {
		if b.Status != nil {
			continue
		}
		if budgets[i] = known[b]; budgets[i] == nil {
			budgets[i] = CountBudget(state, b, now)
		}
		if known != nil {
			known[b] = budgets[i]
		}
	}
	return budgets
}
