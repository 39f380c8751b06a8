package evict

// A Code names the rule behind a [Reason]. Codes are stable, and fit to be the
// reason of a Kubernetes condition.
type Code string

// These pods cannot be moved, whatever the policy and the annotations say.
const (
	// CodeMirrorPod denies the API server's image of a pod that a kubelet runs by itself.
	CodeMirrorPod Code = "MirrorPod"
	// CodeStaticPod denies a pod that comes from a kubelet's own configuration.
	CodeStaticPod Code = "StaticPod"
	// CodeTerminating denies a pod that is being deleted.
	CodeTerminating Code = "Terminating"
)

// The protections that [Policy.SkipEvictionGates] turns off under the same name.
const (
	// CodeBarePods denies a pod that has no owner.
	CodeBarePods Code = "BarePods"
	// CodeSystemCritical denies a pod of a system priority. Skipping it skips the threshold too.
	CodeSystemCritical Code = "SystemCritical"
	// CodePriorityThreshold denies a pod at or above the threshold, and waits while the threshold's class is missing.
	CodePriorityThreshold Code = "PriorityThreshold"
	// CodeLocalStorage denies a pod with an emptyDir or hostPath volume.
	CodeLocalStorage Code = "LocalStorage"
	// CodePVC denies a pod with a PersistentVolumeClaim, if the policy asks for that.
	CodePVC Code = "PVC"
	// CodeLabelSelector denies a pod outside labelSelector.
	CodeLabelSelector Code = "LabelSelector"
	// CodeNamespaces denies a pod outside namespaces or namespaceLabelSelector.
	CodeNamespaces Code = "Namespaces"
	// CodeExpectedReplicas denies when a whole workload could be down at once, as with a single replica.
	CodeExpectedReplicas Code = "ExpectedReplicas"
	// CodeDoNotDisrupt honours Karpenter's annotation on the pod or its node. A duration waits.
	CodeDoNotDisrupt Code = "DoNotDisrupt"
	// CodeSafeToEvict honours the cluster autoscaler's annotation. The value on-completion waits.
	CodeSafeToEvict Code = "SafeToEvict"
)

// The other protections.
const (
	// CodeDaemonSet denies a DaemonSet's pod.
	CodeDaemonSet Code = "DaemonSet"
	// CodeEvictionCost denies a pod whose eviction cost is the greatest there is.
	CodeEvictionCost Code = "EvictionCost"
	// CodePreferNoEviction denies a pod that asks to stay, under noEvictionPolicy Mandatory.
	CodePreferNoEviction Code = "PreferNoEviction"
	// CodeResourceClaims denies a pod that claims devices, if the policy asks for that.
	CodeResourceClaims Code = "ResourceClaims"
	// CodeNoBudget denies a pod that no disruption budget selects, if the policy asks for that.
	CodeNoBudget Code = "NoBudget"
	// CodeMinReplicas denies a pod of a workload smaller than minReplicas, and waits while a larger one lacks pods.
	CodeMinReplicas Code = "MinReplicas"
	// CodeMinPodAge waits until the pod has run for minPodAge.
	CodeMinPodAge Code = "MinPodAge"
)

// The limits, which all wait. [Policy.SkipEvictionGates] turns off the first five.
const (
	CodeMaxMigratingGlobally      Code = "MaxMigratingGlobally"
	CodeMaxMigratingPerNamespace  Code = "MaxMigratingPerNamespace"
	CodeMaxMigratingPerNode       Code = "MaxMigratingPerNode"
	CodeMaxMigratingPerWorkload   Code = "MaxMigratingPerWorkload"
	CodeMaxUnavailablePerWorkload Code = "MaxUnavailablePerWorkload"
	CodeWorkloadRateLimit         Code = "WorkloadRateLimit"
	CodeNamespaceRateLimit        Code = "NamespaceRateLimit"
)

// Disruption budgets, which wait and which nothing waives.
const (
	// CodeDisruptionBudget waits while the pod's budget has no disruption to give.
	CodeDisruptionBudget Code = "DisruptionBudget"
	// CodeMultipleBudgets waits while several budgets select the pod, since the Eviction API refuses that.
	CodeMultipleBudgets Code = "MultipleBudgets"
)

// gates are the names that skipEvictionGates takes: Koordinator's fourteen, and two markers.
var gates = [...]Code{
	CodeBarePods, CodeSystemCritical, CodePriorityThreshold, CodeLocalStorage, CodePVC, CodeLabelSelector, CodeNamespaces,
	CodeExpectedReplicas, CodeMaxMigratingGlobally, CodeMaxMigratingPerNamespace, CodeMaxMigratingPerNode,
	CodeMaxMigratingPerWorkload, CodeMaxUnavailablePerWorkload, "NodeFit", CodeDoNotDisrupt, CodeSafeToEvict,
}
