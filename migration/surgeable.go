package migration

import (
	"slices"
	"time"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

// surgeObstacles says why a second copy of the pod is not allowed or would do harm.
// It is given the [servicesByHash] of the pod's namespace.
func surgeObstacles(state *cluster.State, pod *kube.Pod, services []*kube.Service) (reasons []evict.Reason) {
	const instead = "use mode ReservationFirst or EvictDirectly"
	d, owner := deploymentOf(state, pod), controllerOf(pod)
	set := state.Workload(owner.uid)
	switch {
	case owner.scope == kube.KindDeployment || owner.scope == kube.KindReplicaSet && set == nil:
		return deny(CodeSurgeNotDeployment, "a surge needs the ReplicaSet of pod %s/%s, which is not known: %s", pod.Namespace, pod.Name, instead)
	case d == nil:
		return deny(CodeSurgeNotDeployment, "pod %s/%s is not run by a known Deployment: %s", pod.Namespace, pod.Name, instead)
	case !selectsByHash(set.Spec.Selector):
		return deny(CodeSurgeNotDeployment, "ReplicaSet %s does not select on %s, so it cannot release a pod: %s", set.Name, labelHash, instead)
	}
	if d.Spec.Strategy.Type == "Recreate" {
		reasons = deny(CodeSurgeNotAllowed, "Deployment %s has strategy Recreate, which forbids a second copy: %s", d.Name, instead)
	} else if maxSurge(d) == 0 {
		reasons = deny(CodeSurgeNotAllowed, "Deployment %s has maxSurge 0: raise it, or %s", d.Name, instead)
	}
	if rollingOut(state, d, pod) {
		reasons = append(reasons, deny(CodeSurgeRollout, "Deployment %s is rolling out: try again when that is done", d.Name)...)
	}
	if have := state.Census(set.UID).Active; have < set.Replicas() {
		reasons = append(reasons, hold(CodeReplicasMissing,
			"ReplicaSet %s has %d of its %d pods, and a surge waits for all: find out why it lacks the others, or lower its replicas",
			set.Name, have, set.Replicas())...)
	}
	for _, v := range pod.Spec.Volumes {
		if v.InlineDisk() {
			reasons = append(reasons, deny(CodeSurgeVolume, "only one node at a time may mount the disk of volume %s: %s", v.Name, instead)...)
		}
		if v.PersistentVolumeClaim != nil && !shareable(state.Claim(pod.Namespace, v.PersistentVolumeClaim.ClaimName)) {
			reasons = append(reasons, deny(CodeSurgeVolume, "only one node at a time may mount the claim %s: %s",
				v.PersistentVolumeClaim.ClaimName, instead)...)
		}
	}
	const dropped = "%s %s selects the pod by " + labelHash + " and would lose it during a surge: " + instead
	for _, b := range state.Budgets(pod) {
		if selectsByHash(b.Spec.Selector) {
			reasons = append(reasons, deny(CodeSurgeHashSelected, dropped, "PodDisruptionBudget", b.Name)...)
		}
	}
	for _, service := range services {
		if (&kube.LabelSelector{MatchLabels: service.Spec.Selector}).Matches(pod.Labels) {
			reasons = append(reasons, deny(CodeSurgeHashSelected, dropped, "Service", service.Name)...)
		}
	}
	return reasons
}

// servicesByHash lists a namespace's Services that select on pod-template-hash.
func servicesByHash(state *cluster.State, namespace string) (found []*kube.Service) {
	for service := range state.Services(namespace) {
		if _, ok := service.Spec.Selector[labelHash]; ok {
			found = append(found, service)
		}
	}
	return found
}

// servicesByHash goes through a namespace's Services once a round.
func (r *Round) servicesByHash(namespace string) []*kube.Service {
	found, known := r.byHash[namespace]
	if !known {
		if r.byHash == nil {
			r.byHash = map[string][]*kube.Service{}
		}
		found = servicesByHash(r.state, namespace)
		r.byHash[namespace] = found
	}
	return found
}

func selectsByHash(s *kube.LabelSelector) bool {
	if s == nil {
		return false
	}
	_, ok := s.MatchLabels[labelHash]
	return ok || slices.ContainsFunc(s.MatchExpressions, func(r kube.LabelSelectorRequirement) bool { return r.Key == labelHash })
}

func shareable(claim *kube.PersistentVolumeClaim) bool {
	return claim != nil && (slices.Contains(claim.Spec.AccessModes, "ReadWriteMany") || slices.Contains(claim.Spec.AccessModes, "ReadOnlyMany"))
}

// deploymentOf is nil unless the pod's ReplicaSet and its Deployment are both known.
func deploymentOf(state *cluster.State, pod *kube.Pod) *kube.Workload {
	rs := state.Workload(controllerOf(pod).uid)
	if rs == nil || rs.Kind != kube.KindReplicaSet || rs.Controller() == nil {
		return nil
	}
	if d := state.Workload(rs.Controller().UID); d != nil && d.Kind == kube.KindDeployment {
		return d
	}
	return nil
}

// rollingOut reports whether the Deployment wants pods of another ReplicaSet than the pod's.
func rollingOut(state *cluster.State, d *kube.Workload, pod *kube.Pod) bool {
	for rs := range state.Children(d.UID) {
		if rs.UID != controllerOf(pod).uid && rs.Replicas() > 0 {
			return true
		}
	}
	return false
}

// maxSurge is how many pods the Deployment may run above its replicas.
func maxSurge(d *kube.Workload) int {
	limit := kube.Percent(25)
	if u := d.Spec.Strategy.RollingUpdate; u != nil && u.MaxSurge != nil {
		limit = *u.MaxSurge
	}
	n, _ := limit.Scale(d.Replicas(), true) // a malformed one allows nothing
	return max(n, 0)
}

func minReady(state *cluster.State, pod *kube.Pod) time.Duration {
	if d := deploymentOf(state, pod); d != nil {
		return time.Duration(d.Spec.MinReadySeconds) * time.Second
	}
	return 0
}
