package evict

import (
	"slices"
	"strings"

	"github.com/podmove/podmove/migration/kube"
)

// Check applies the protections, which look at one pod, and returns every reason
// against its move. [CheckBudgets] and [CheckLimits] look at other moves as well.
func Check(policy *Policy, pod *kube.Pod, facts Facts) Decision {
	c := checker{objections{pod: pod}, policy.orDefaults(), facts}
	c.immovable()
	if facts.Waiver == WaiveNothing {
		c.owners()
		c.priority()
		c.localStorage()
		c.claims()
		c.scope()
		c.replicas()
		c.age()
		c.markers()
		c.custom()
	}
	if facts.Waiver < WaiveAll {
		c.namespaceLabels()
	}
	return Decision{c.reasons}
}

// A checker judges one pod.
type checker struct {
	objections
	policy *Policy
	facts  Facts
}

func (c *checker) immovable() {
	if _, mirror := c.pod.Annotations[annotationMirror]; mirror {
		c.add(Deny, CodeMirrorPod, "pod %[1]s mirrors a static pod, which only its kubelet's configuration can move")
	} else if source, ok := c.pod.Annotations[annotationSource]; ok && source != "api" {
		c.add(Deny, CodeStaticPod, "pod %[1]s is a static pod, which only its kubelet's configuration can move")
	}
	if c.pod.Terminating() {
		c.add(Deny, CodeTerminating, "pod %[1]s is being deleted already")
	}
}

func (c *checker) owners() {
	p, owners := c.policy, c.pod.OwnerReferences
	switch {
	case len(owners) > 0 || p.EvictAllBarePods || p.Skips(CodeBarePods):
	case c.pod.Status.Phase != kube.PodFailed:
		c.add(Deny, CodeBarePods, "pod %[1]s has no owner, so nothing would recreate it: set evictAllBarePods to evict it all the same")
	case !p.EvictFailedBarePods && !p.disables(FailedBarePods):
		c.add(Deny, CodeBarePods, "pod %[1]s has failed and has no owner: set evictFailedBarePods to evict it")
	}
	for i := range owners {
		if owners[i].Kind == kube.KindDaemonSet && !p.EvictDaemonSetPods && !p.disables(DaemonSetPods) {
			c.add(Deny, CodeDaemonSet, "pod %[1]s belongs to DaemonSet %[2]s, which would put it back on its node: set evictDaemonSetPods to evict it all the same").
				about(owners[i].Name)
			return
		}
	}
}

// systemCritical is the priority of the class system-cluster-critical.
const systemCritical = 2_000_000_000

func (c *checker) priority() {
	p := c.policy
	if c.pod.Spec.Priority == nil || p.EvictSystemCriticalPods || p.disables(SystemCriticalPods) || p.Skips(CodeSystemCritical) {
		return
	}
	priority := int(*c.pod.Spec.Priority)
	if priority >= systemCritical {
		c.add(Deny, CodeSystemCritical, "pod %[1]s has the system priority %[3]d: set evictSystemCriticalPods to move it").numbers(priority, 0)
	}
	if p.Skips(CodePriorityThreshold) {
		return
	}
	threshold := p.PriorityThreshold.Value
	if name := p.PriorityThreshold.Name; threshold == nil && name != "" {
		class := c.facts.PriorityClass
		if class == nil || class.Name != name {
			c.add(Wait, CodePriorityThreshold, "the PriorityClass %[2]s is not known: create it, or change priorityThreshold.name").about(name)
			return
		}
		threshold = &class.Value
	}
	if threshold != nil && priority >= int(*threshold) {
		c.add(Deny, CodePriorityThreshold, "pod %[1]s has priority %[3]d, and priorityThreshold lets only pods below %[4]d move").
			numbers(priority, int(*threshold))
	}
}

func (c *checker) localStorage() {
	p := c.policy
	if p.EvictLocalStoragePods || p.disables(PodsWithLocalStorage) || p.Skips(CodeLocalStorage) {
		return
	}
	for i := range c.pod.Spec.Volumes {
		if v := &c.pod.Spec.Volumes[i]; (v.EmptyDir != nil || v.HostPath != nil) && !expendable(c.pod, v.Name) {
			c.add(Deny, CodeLocalStorage, "pod %[1]s would lose its local volume %[2]s: list it in the annotation "+
				annotationSafeVolumes+", or set evictLocalStoragePods").about(v.Name)
			return
		}
	}
}

// expendable reports whether the pod's autoscaler annotations give the volume up.
func expendable(pod *kube.Pod, volume string) bool {
	if list, ok := pod.Annotations[annotationSafeVolumes]; ok {
		for name := range strings.SplitSeq(list, ",") {
			if name == volume {
				return true
			}
		}
	}
	return pod.Annotations[annotationSafeToEvict] == "true"
}

func (p *Policy) protectsClaims() bool { return p.IgnorePVCPods || p.enables(PodsWithPVC) }

func (c *checker) claims() {
	p := c.policy
	if len(c.pod.Spec.ResourceClaims) > 0 && p.enables(PodsWithResourceClaims) {
		c.add(Deny, CodeResourceClaims, "pod %[1]s has resource claims: drop PodsWithResourceClaims from podProtections to move it")
	}
	if !p.protectsClaims() || p.Skips(CodePVC) {
		return
	}
	for i := range c.pod.Spec.Volumes {
		if source := c.pod.Spec.Volumes[i].PersistentVolumeClaim; source != nil && c.protectedClaim(source.ClaimName) {
			c.add(Deny, CodePVC, "pod %[1]s mounts the claim %[2]s, which ignorePvcPods or podProtections protects").about(source.ClaimName)
			return
		}
	}
}

func (c *checker) protectedClaim(name string) bool {
	protected := c.policy.PodProtections.Config.PodsWithPVC.ProtectedStorageClasses
	for _, claim := range c.facts.Claims {
		if len(protected) > 0 && claim != nil && claim.Name == name {
			class := claim.Spec.StorageClassName
			return class == nil || *class == "" || slices.Contains(protected, StorageClass{*class})
		}
	}
	return true
}

func (c *checker) scope() {
	p, namespace := c.policy, c.pod.Namespace
	if p.LabelSelector != nil && !p.Skips(CodeLabelSelector) && !p.LabelSelector.Matches(c.pod.Labels) {
		c.add(Deny, CodeLabelSelector, "pod %[1]s does not match labelSelector")
	}
	switch include := p.Namespaces.Include; {
	case p.Skips(CodeNamespaces):
	case len(include) > 0 && !slices.Contains(include, namespace):
		c.add(Deny, CodeNamespaces, "pod %[1]s is in a namespace that namespaces.include does not list")
	case slices.Contains(p.Namespaces.Exclude, namespace):
		c.add(Deny, CodeNamespaces, "pod %[1]s is in a namespace that namespaces.exclude lists")
	}
	if !c.facts.Budgeted && (p.IgnorePodsWithoutPDB || p.enables(PodsWithoutPDB)) {
		c.add(Deny, CodeNoBudget, "no PodDisruptionBudget selects pod %[1]s, and ignorePodsWithoutPDB or podProtections asks for one")
	}
}

func (c *checker) namespaceLabels() {
	switch selector, namespace := c.policy.NamespaceLabelSelector, c.facts.Namespace; {
	case selector == nil || len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 || c.policy.Skips(CodeNamespaces):
	case namespace == nil:
		c.add(Wait, CodeNamespaces, "the namespace of pod %[1]s is not known, and namespaceLabelSelector needs its labels")
	case !selector.Matches(namespace.Labels):
		c.add(Deny, CodeNamespaces, "pod %[1]s is in a namespace that does not match namespaceLabelSelector")
	}
}

func (c *checker) replicas() {
	p, f := c.policy, &c.facts
	if least := int(p.MinReplicas); least > 1 && len(c.pod.OwnerReferences) == 1 && f.Pods < least {
		if f.Replicas < least {
			c.add(Deny, CodeMinReplicas, "the workload of pod %[1]s is smaller than minReplicas, which is %[4]d").numbers(0, least)
		} else {
			c.add(Wait, CodeMinReplicas, "the workload of pod %[1]s has %[3]d pods, and minReplicas is %[4]d").numbers(f.Pods, least)
		}
	}
	workload, ok := f.workloadOf(c.pod)
	if f.StaysUp || !ok || p.SkipCheckExpectedReplicas || p.Skips(CodeExpectedReplicas) {
		return
	}
	switch {
	case f.Replicas == 0 && f.Workload == kube.Key{}:
		c.add(Deny, CodeExpectedReplicas, "pod %[1]s may be the only replica of %[2]s: give Facts.Workload and Facts.Replicas").about(workload)
	case f.Replicas <= 1:
		c.add(Deny, CodeExpectedReplicas, "pod %[1]s is the only replica of %[2]s, which would be down while it moves: "+
			"add a replica, use mode SurgeFirst, or set skipCheckExpectedReplicas").about(workload)
	case max(workloadLimit(p.MaxMigratingPerWorkload, f.Replicas), workloadLimit(p.MaxUnavailablePerWorkload, f.Replicas)) == f.Replicas:
		c.add(Deny, CodeExpectedReplicas, "maxMigratingPerWorkload or maxUnavailablePerWorkload covers all %[3]d replicas of %[2]s: "+
			"lower it, or set skipCheckExpectedReplicas").about(workload).numbers(f.Replicas, 0)
	}
}

func (c *checker) age() {
	if c.policy.MinPodAge == "" {
		return
	}
	age, err := c.policy.MinPodAge.Parse()
	if start := c.pod.Status.StartTime; err != nil || start.IsZero() {
		c.add(Wait, CodeMinPodAge, "pod %[1]s has not been seen to run for minPodAge")
	} else if end := start.Time().Add(age); c.facts.Now.Before(end) {
		c.add(Wait, CodeMinPodAge, "pod %[1]s is younger than minPodAge until %[5]v").until(end)
	}
}

func (c *checker) custom() {
	for _, check := range c.policy.Checks {
		if check == nil {
			continue
		}
		if r := check(c.pod, c.facts); r.Verdict != Allow {
			c.reasons = append(c.reasons, r)
		}
	}
}
