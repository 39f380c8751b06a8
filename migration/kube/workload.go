package kube

// A Workload is anything that keeps pods running: a Deployment, ReplicaSet,
// ReplicationController, StatefulSet, DaemonSet or batch Job, or a custom resource
// of the same shape. Its Kind must be set.
type Workload struct {
	TypeMeta
	ObjectMeta `json:"metadata"`
	Spec       WorkloadSpec   `json:"spec"`
	Status     WorkloadStatus `json:"status,omitzero"`
}

// WorkloadSpec has the fields of all the kinds of [Workload].
type WorkloadSpec struct {
	Replicas    *int32 `json:"replicas,omitempty"`
	Parallelism *int32 `json:"parallelism,omitempty"`
	// Selector is not decoded for a ReplicationController. See [Workload.Selector].
	Selector            *LabelSelector      `json:"selector,omitempty"`
	Template            PodTemplateSpec     `json:"template,omitzero"`
	Strategy            DeploymentStrategy  `json:"strategy,omitzero"`
	MinReadySeconds     int32               `json:"minReadySeconds,omitempty"`
	Paused              bool                `json:"paused,omitempty"`
	PodManagementPolicy string              `json:"podManagementPolicy,omitempty"`
	Ordinals            StatefulSetOrdinals `json:"ordinals,omitzero"`

	// A batch Job counts an evicted pod as failed. These say how many it bears.

	BackoffLimit         *int32            `json:"backoffLimit,omitempty"`
	BackoffLimitPerIndex *int32            `json:"backoffLimitPerIndex,omitempty"`
	PodFailurePolicy     *PodFailurePolicy `json:"podFailurePolicy,omitempty"`
}

// PodFailurePolicy says what a batch Job makes of a failed pod. The first rule that matches counts.
type PodFailurePolicy struct {
	Rules []PodFailurePolicyRule `json:"rules"`
}

// A PodFailurePolicyRule has the action Ignore, Count, FailIndex or FailJob.
type PodFailurePolicyRule struct {
	Action          string      `json:"action"`
	OnPodConditions []Condition `json:"onPodConditions,omitempty"`
}

// StatefulSetOrdinals says which number a StatefulSet gives its first pod.
type StatefulSetOrdinals struct {
	Start int32 `json:"start,omitempty"`
}

// DeploymentStrategy has the type RollingUpdate, which is the default, or Recreate.
type DeploymentStrategy struct {
	Type          string                   `json:"type,omitempty"`
	RollingUpdate *RollingUpdateDeployment `json:"rollingUpdate,omitempty"`
}

// RollingUpdateDeployment bounds a rollout. Both fields default to 25%.
type RollingUpdateDeployment struct {
	MaxSurge       *IntOrPercent `json:"maxSurge,omitempty"`
	MaxUnavailable *IntOrPercent `json:"maxUnavailable,omitempty"`
}

// WorkloadStatus is what a workload's controller last counted.
type WorkloadStatus struct {
	ObservedGeneration     int64 `json:"observedGeneration,omitempty"`
	Replicas               int32 `json:"replicas,omitempty"`
	UpdatedReplicas        int32 `json:"updatedReplicas,omitempty"`
	ReadyReplicas          int32 `json:"readyReplicas,omitempty"`
	AvailableReplicas      int32 `json:"availableReplicas,omitempty"`
	DesiredNumberScheduled int32 `json:"desiredNumberScheduled,omitempty"`
	Failed                 int32 `json:"failed,omitempty"`
}

// Key implements [Object].
func (w *Workload) Key() Key { return Key{w.Kind, w.Namespace, w.Name} }

// Replicas is how many pods the workload wants at once. For a batch Job that is
// its parallelism.
func (w *Workload) Replicas() int {
	n := w.Spec.Replicas
	switch w.Kind {
	case KindJob:
		n = w.Spec.Parallelism
	case KindDaemonSet:
		n = &w.Status.DesiredNumberScheduled
	}
	if n == nil {
		return 1
	}
	return int(max(*n, 0))
}

// Selector selects the workload's pods. Where the spec has none that says
// anything, it selects the labels of the template, and is nil if there are none.
func (w *Workload) Selector() *LabelSelector {
	if s := w.Spec.Selector; s != nil && len(s.MatchLabels)+len(s.MatchExpressions) > 0 {
		return s
	}
	if labels := w.Spec.Template.Labels; len(labels) > 0 {
		return &LabelSelector{MatchLabels: labels}
	}
	return nil
}
