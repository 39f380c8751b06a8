package evict

import (
	"slices"

	"github.com/podmove/podmove/migration/kube"
)

// Policy holds the protections and limits, under the JSON names of Koordinator's
// MigrationControllerArgs and of the descheduler's DefaultEvictor. The zero value
// and nil mean the defaults. Call [Policy.Validate] before use.
type Policy struct {
	// EvictAllBarePods lets pods without an owner go.
	EvictAllBarePods bool `json:"evictAllBarePods,omitempty"`
	// EvictFailedBarePods lets them go once they have failed.
	EvictFailedBarePods bool `json:"evictFailedBarePods,omitempty"`
	// EvictDaemonSetPods lets a DaemonSet's pods go.
	EvictDaemonSetPods bool `json:"evictDaemonSetPods,omitempty"`
	// EvictLocalStoragePods lets pods with an emptyDir or hostPath volume go.
	EvictLocalStoragePods bool `json:"evictLocalStoragePods,omitempty"`
	// EvictSystemCriticalPods lets pods of any priority go, whatever PriorityThreshold says.
	EvictSystemCriticalPods bool `json:"evictSystemCriticalPods,omitempty"`
	// IgnorePVCPods protects pods with a PersistentVolumeClaim.
	IgnorePVCPods bool `json:"ignorePvcPods,omitempty"`
	// IgnorePodsWithoutPDB protects pods that no disruption budget selects.
	IgnorePodsWithoutPDB bool `json:"ignorePodsWithoutPDB,omitempty"`
	// PodProtections is the descheduler's newer form of the switches above. Either form has its effect.
	PodProtections PodProtections `json:"podProtections,omitzero"`
	// SkipCheckExpectedReplicas lets a single replica go, and pods of a workload no larger than its limits.
	SkipCheckExpectedReplicas bool `json:"skipCheckExpectedReplicas,omitempty"`

	// PriorityThreshold protects pods of this priority and above.
	PriorityThreshold PriorityThreshold `json:"priorityThreshold,omitzero"`
	// LabelSelector, unless nil, protects the pods that it does not match.
	LabelSelector *kube.LabelSelector `json:"labelSelector,omitempty"`
	// Namespaces protects pods by the name of their namespace.
	Namespaces Namespaces `json:"namespaces,omitzero"`
	// NamespaceLabelSelector, unless nil, protects the pods of namespaces that it does not match.
	NamespaceLabelSelector *kube.LabelSelector `json:"namespaceLabelSelector,omitempty"`
	// MinReplicas protects the pods of a workload that has fewer.
	MinReplicas int32 `json:"minReplicas,omitempty"`
	// MinPodAge protects a pod for this long after it started.
	MinPodAge kube.Duration `json:"minPodAge,omitempty"`
	// NoEvictionPolicy says whether a pod's wish to stay binds. Default: Preferred.
	NoEvictionPolicy NoEvictionPolicy `json:"noEvictionPolicy,omitempty"`
	// Checks are the caller's own protections. They run after the others, and are waived with them.
	Checks []CheckFunc `json:"-"`

	// NodeFit holds a pod back until another node would take it. That needs a
	// cluster, so package migration applies it.
	NodeFit bool `json:"nodeFit,omitempty"`
	// NodeSelector, such as "pool=general", narrows the nodes that NodeFit considers.
	NodeSelector string `json:"nodeSelector,omitempty"`

	// MaxMigratingGlobally limits the moves under way. 0 is no limit.
	MaxMigratingGlobally int32 `json:"maxMigratingGlobally,omitempty"`
	// MaxMigratingPerNamespace limits the moves under way in one namespace. 0 is no limit.
	MaxMigratingPerNamespace int32 `json:"maxMigratingPerNamespace,omitempty"`
	// MaxMigratingPerNode limits the moves under way from one node. Nil means 2, and 0 is no limit.
	MaxMigratingPerNode *int32 `json:"maxMigratingPerNode,omitempty"`
	// MaxMigratingPerWorkload limits the moves under way in one workload. Nil means
	// 1 below 4 replicas, and else the larger of 2 and 10%. A percentage rounds
	// down, but not below 1. 0 and 0% let no pod move.
	MaxMigratingPerWorkload *kube.IntOrPercent `json:"maxMigratingPerWorkload,omitempty"`
	// MaxUnavailablePerWorkload limits the pods of one workload that are moving,
	// unready or missing. It is read like MaxMigratingPerWorkload.
	MaxUnavailablePerWorkload *kube.IntOrPercent `json:"maxUnavailablePerWorkload,omitempty"`
	// ObjectLimiters are the rate limits. With neither set, workloads have one of 5
	// minutes. As in Koordinator, setting either one, even to {}, replaces that default.
	ObjectLimiters ObjectLimiters `json:"objectLimiters,omitzero"`

	// SkipEvictionGates turns rules off by their code, whatever else the policy says.
	// It also takes "NodeFit".
	SkipEvictionGates []Code `json:"skipEvictionGates,omitempty"`
}

// Skips reports whether SkipEvictionGates lists the gate.
func (p *Policy) Skips(gate Code) bool { return p != nil && slices.Contains(p.SkipEvictionGates, gate) }

// defaults is never written to.
var defaults Policy

func (p *Policy) orDefaults() *Policy {
	if p == nil {
		return &defaults
	}
	return p
}

// A CheckFunc is a protection of the caller's own. It returns the zero Reason to
// let the pod go, and else one from [NewReason]. It must be pure.
type CheckFunc func(*kube.Pod, Facts) Reason

// PriorityThreshold is a priority, given as a number or as the name of a PriorityClass.
type PriorityThreshold struct {
	Value *int32 `json:"value,omitempty"`
	Name  string `json:"name,omitempty"`
}

// Namespaces lists either the only namespaces whose pods may go, or those whose pods may not.
type Namespaces struct {
	Include []string `json:"include,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
}

// NoEvictionPolicy is the force of the pod annotation
// descheduler.alpha.kubernetes.io/prefer-no-eviction.
type NoEvictionPolicy string

// The values of NoEvictionPolicy.
const (
	// Preferred does not protect the pod.
	Preferred NoEvictionPolicy = "Preferred"
	// Mandatory protects it.
	Mandatory NoEvictionPolicy = "Mandatory"
)

// PodProtections switches protections by the descheduler's names for them.
type PodProtections struct {
	DefaultDisabled []Protection     `json:"defaultDisabled,omitempty"`
	ExtraEnabled    []Protection     `json:"extraEnabled,omitempty"`
	Config          ProtectionConfig `json:"config,omitzero"`
}

// A Protection is an entry of [PodProtections].
type Protection string

// The protections that DefaultDisabled takes.
const (
	DaemonSetPods        Protection = "DaemonSetPods"
	FailedBarePods       Protection = "FailedBarePods"
	PodsWithLocalStorage Protection = "PodsWithLocalStorage"
	SystemCriticalPods   Protection = "SystemCriticalPods"
)

// The protections that ExtraEnabled takes.
const (
	PodsWithPVC            Protection = "PodsWithPVC"
	PodsWithoutPDB         Protection = "PodsWithoutPDB"
	PodsWithResourceClaims Protection = "PodsWithResourceClaims"
)

// ProtectionConfig tunes single protections.
type ProtectionConfig struct {
	PodsWithPVC PVCConfig `json:"PodsWithPVC,omitzero"`
}

// PVCConfig narrows the protection of pods with claims.
type PVCConfig struct {
	// ProtectedStorageClasses, unless empty, are the only classes that protect a
	// pod. A claim that is missing or has no class protects it too.
	ProtectedStorageClasses []StorageClass `json:"protectedStorageClasses,omitempty"`
}

// StorageClass refers to a StorageClass.
type StorageClass struct {
	Name string `json:"name"`
}

// ObjectLimiters are the rate limits of each workload and of each namespace.
type ObjectLimiters struct {
	Workload  *RateLimit `json:"workload,omitempty"`
	Namespace *RateLimit `json:"namespace,omitempty"`
}

// A RateLimit lets at most MaxMigrating moves start in any one Duration, and
// spaces them evenly.
type RateLimit struct {
	// Duration is the window. "0s" turns the limit off, and so does a zero RateLimit.
	Duration kube.Duration `json:"duration,omitempty"`
	// MaxMigrating is, for a namespace, a number above 0. For a workload it may be
	// a percentage, and nil or 0 means the workload's MaxMigratingPerWorkload.
	MaxMigrating *kube.IntOrPercent `json:"maxMigrating,omitempty"`
	// Burst is how many moves may start together. 0 means 1.
	Burst int32 `json:"burst,omitempty"`
}

func (p *Policy) disables(x Protection) bool {
	return slices.Contains(p.PodProtections.DefaultDisabled, x)
}

func (p *Policy) enables(x Protection) bool { return slices.Contains(p.PodProtections.ExtraEnabled, x) }
