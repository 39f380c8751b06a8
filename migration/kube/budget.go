package kube

// A PodDisruptionBudget bounds how many of a set of pods may be evicted at once.
type PodDisruptionBudget struct {
	TypeMeta
	ObjectMeta `json:"metadata"`
	Spec       PodDisruptionBudgetSpec `json:"spec"`
	// Status is nil in a budget that no controller has seen.
	Status *PodDisruptionBudgetStatus `json:"status,omitempty"`
}

// PodDisruptionBudgetSpec sets at most one of MinAvailable and MaxUnavailable.
type PodDisruptionBudgetSpec struct {
	Selector       *LabelSelector `json:"selector,omitempty"`
	MinAvailable   *IntOrPercent  `json:"minAvailable,omitempty"`
	MaxUnavailable *IntOrPercent  `json:"maxUnavailable,omitempty"`
	// UnhealthyPodEvictionPolicy is IfHealthyBudget, which is the default, or AlwaysAllow.
	UnhealthyPodEvictionPolicy string `json:"unhealthyPodEvictionPolicy,omitempty"`
}

// PodDisruptionBudgetStatus is what the Eviction API decides by.
type PodDisruptionBudgetStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// DisruptedPods holds, by name, the evicted pods that are not yet seen to terminate.
	DisruptedPods      map[string]Time `json:"disruptedPods,omitempty"`
	DisruptionsAllowed int32           `json:"disruptionsAllowed"`
	CurrentHealthy     int32           `json:"currentHealthy"`
	DesiredHealthy     int32           `json:"desiredHealthy"`
	ExpectedPods       int32           `json:"expectedPods"`
}

// Key implements [Object].
func (b *PodDisruptionBudget) Key() Key { return Key{KindPodDisruptionBudget, b.Namespace, b.Name} }
