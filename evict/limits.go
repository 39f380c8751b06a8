package evict

import (
	"time"

	"github.com/podmove/podmove/migration/kube"
)

// Load is what other moves have taken of the limits that bear on one pod.
type Load struct {
	// Global, Namespace, Node and Workload count the other moves under way: in
	// all, and in the pod's namespace, node and workload.
	Global, Namespace, Node, Workload int
	// Unavailable counts the workload's other pods that are unready, missing or about to be evicted.
	Unavailable int
	// NamespaceStarts and WorkloadStarts are when moves were admitted, oldest
	// first. Those longer ago than [Policy.RateWindow] may be left out.
	NamespaceStarts, WorkloadStarts []time.Time
	// Surge says that this move makes nothing unavailable.
	Surge bool
}

// CheckLimits says whether one more move is within the limits. All its reasons wait.
func CheckLimits(policy *Policy, pod *kube.Pod, facts Facts, load Load) Decision {
	if facts.Waiver >= WaiveAll {
		return Decision{}
	}
	policy = policy.orDefaults()
	o := objections{pod: pod}
	hold := func(code Code, count, limit int, subject string, w wording) {
		if count >= limit && !policy.Skips(code) {
			o.add(Wait, code, w).about(subject).numbers(count, limit)
		}
	}
	if limit := int(policy.MaxMigratingGlobally); limit != 0 {
		hold(CodeMaxMigratingGlobally, load.Global, limit, "", "the cluster has %[3]d moving, and maxMigratingGlobally is %[4]d")
	}
	if limit := int(policy.MaxMigratingPerNamespace); limit != 0 {
		hold(CodeMaxMigratingPerNamespace, load.Namespace, limit, pod.Namespace, "namespace %[2]s has %[3]d moving, and maxMigratingPerNamespace is %[4]d")
	}
	if limit := int(policy.perNode()); limit != 0 && pod.Spec.NodeName != "" {
		hold(CodeMaxMigratingPerNode, load.Node, limit, pod.Spec.NodeName, "node %[2]s has %[3]d moving, and maxMigratingPerNode is %[4]d")
	}
	if name, ok := facts.workloadOf(pod); ok {
		hold(CodeMaxMigratingPerWorkload, load.Workload, workloadLimit(policy.MaxMigratingPerWorkload, facts.Replicas), name,
			"workload %[2]s has %[3]d moving, and maxMigratingPerWorkload comes to %[4]d")
		if !load.Surge {
			hold(CodeMaxUnavailablePerWorkload, load.Unavailable, workloadLimit(policy.MaxUnavailablePerWorkload, facts.Replicas), name,
				"workload %[2]s has %[3]d unavailable or moving, and maxUnavailablePerWorkload comes to %[4]d")
		}
		if len(load.WorkloadStarts) > 0 {
			o.pace(CodeWorkloadRateLimit, policy.workloadRate(facts.Replicas), load.WorkloadStarts, facts.Now, name,
				"workload %[2]s may start its next move at %[5]v, as objectLimiters.workload allows %[4]d in each duration")
		}
	}
	if len(load.NamespaceStarts) > 0 {
		o.pace(CodeNamespaceRateLimit, policy.namespaceRate(), load.NamespaceStarts, facts.Now, pod.Namespace,
			"namespace %[2]s may start its next move at %[5]v, as objectLimiters.namespace allows %[4]d in each duration")
	}
	return Decision{o.reasons}
}

func (p *Policy) perNode() int32 {
	if p.MaxMigratingPerNode == nil {
		return 2
	}
	return *p.MaxMigratingPerNode
}

// workloadLimit is how many pods a configured limit, or the default, comes to.
func workloadLimit(configured *kube.IntOrPercent, replicas int) int {
	replicas = max(replicas, 1) // the pod itself is there
	switch {
	case configured == nil && replicas < 4:
		return 1
	case configured == nil:
		return max(2, replicas/10)
	case !positive(configured):
		return 0
	}
	n, _ := configured.Scale(replicas, false)
	return min(max(n, 1), replicas)
}

// positive is false for nil, 0, 0% and a malformed value.
func positive(v *kube.IntOrPercent) bool {
	if v == nil {
		return false
	}
	n, err := v.Scale(100, false)
	return err == nil && n > 0
}
