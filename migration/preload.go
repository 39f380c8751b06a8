package migration

import (
	"runtime"

	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

// A large cluster is in no processor's cache, so the rules would wait for memory at
// one object after another. These functions read the same objects for many jobs in
// short loops, where the waits overlap. They decide nothing.

// preloaded is how many jobs are read ahead.
const preloaded = 32

// preloadNames reads what it takes to find the pods.
func preloadNames(batch []applicant) {
	sum := 0
	for i := range batch {
		spec := &batch[i].job.Spec
		sum += initial(spec.PodRef.Namespace) + initial(spec.PodRef.Name) + initial(string(spec.TTL))
	}
	runtime.KeepAlive(sum)
}

// preloadRanks reads what [evict.RankOf] is about to.
func preloadRanks(batch []applicant) {
	sum := 0
	for i := range batch {
		if p := batch[i].pod; p != nil {
			sum += initial(p.UID) + len(p.Labels) + len(p.Annotations) + len(p.Spec.PriorityClassName) + len(p.Status.QOSClass)
		}
	}
	runtime.KeepAlive(sum)
}

// preloadFacts reads what [Round.judge] is about to, for at most preloaded jobs.
func preloadFacts(state *cluster.State, batch []*applicant) {
	sum := 0
	for _, a := range batch {
		j, p := a.job, a.pod
		sum += len(j.UID) + len(j.Annotations) + len(j.Spec.Mode) +
			len(p.UID) + len(p.OwnerReferences) + len(p.Spec.NodeName) + len(p.Spec.Volumes) + len(p.Spec.PriorityClassName) + len(p.Status.Phase)
	}
	for _, a := range batch {
		p := a.pod
		sum += initial(a.job.UID) + initial(p.UID) + initial(p.Spec.NodeName) + len(p.Labels) + len(p.Annotations)
		for i := range p.OwnerReferences {
			sum += len(p.OwnerReferences[i].UID)
		}
		for i := range p.Spec.Volumes {
			sum += len(p.Spec.Volumes[i].Name)
		}
		for i := range p.Status.Conditions {
			sum += len(p.Status.Conditions[i].Type)
		}
	}
	var (
		controllers [preloaded]string
		owners      [preloaded]*kube.Workload
		nodes       [preloaded]*kube.Node
	)
	for i, a := range batch {
		controllers[i] = controllerOf(a.pod).uid
		sum += initial(controllers[i])
	}
	for i := range batch {
		owners[i] = state.Workload(controllers[i])
	}
	for i, a := range batch {
		nodes[i] = state.Node(a.pod.Spec.NodeName)
	}
	for i := range batch {
		if w, n := owners[i], nodes[i]; w != nil && n != nil {
			sum += len(w.APIVersion) + len(w.Spec.Template.Spec.NodeName) + len(n.Annotations) + len(n.Spec.Taints)
		}
	}
	runtime.KeepAlive(sum)
}

func initial(s string) int {
	if s == "" {
		return 0
	}
	return int(s[0])
}
