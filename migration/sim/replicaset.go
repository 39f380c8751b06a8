package sim

import (
	"cmp"
	"math/bits"
	"slices"
	"strconv"

	"github.com/podmove/podmove/migration/kube"
)

func adopts(kind string) bool {
	return kind == kube.KindReplicaSet || kind == kube.KindReplicationController
}

// shelf names the orphans that a ReplicaSet may match: those of its namespace and,
// as most select by it, of its pod-template-hash.
func shelf(rs *kube.Workload) string {
	if s := rs.Spec.Selector; s != nil && s.MatchLabels[labelHash] != "" {
		return rs.Namespace + "/" + s.MatchLabels[labelHash]
	}
	return rs.Namespace
}

// shelves names those on which an orphan lies.
func shelves(p *kube.Pod) []string {
	if hash := p.Labels[labelHash]; hash != "" {
		return []string{p.Namespace, p.Namespace + "/" + hash}
	}
	return []string{p.Namespace}
}

// syncReplicaSet first settles which pods are the ReplicaSet's, and then their number.
func (w *World) syncReplicaSet(rs *kube.Workload) func() {
	if claim := w.claim(rs); claim != nil {
		return claim
	}
	switch {
	case w.short(rs):
		return func() { w.grow(rs) }
	case w.cluster.Census(rs.UID).Active > w.wanted(rs):
		return func() {
			w.terminate(w.victim(rs), nil)
			last := w.vacancies.get(rs.Key())
			setList(&w.vacancies, rs.Key(), last[max(0, len(last)-1):]) // one mould is enough
		}
	}
	return nil
}

// claim releases a pod that the selector no longer matches, or adopts an orphan that it does.
func (w *World) claim(rs *kube.Workload) func() {
	selector, loose := rs.Selector(), w.given.workloads[rs.UID].loose
	if selector == nil || loose {
		return nil
	}
	for _, p := range w.podsUnder(w.strays, rs.UID) {
		if active(p) {
			return func() { edit(w, p, func(p *kube.Pod) { p.OwnerReferences = disowned(p, rs.UID) }) }
		}
	}
	for _, p := range w.podsUnder(w.orphans, shelf(rs)) {
		if active(p) && selector.Matches(p.Labels) {
			return func() {
				edit(w, p, func(p *kube.Pod) { p.OwnerReferences = append(disowned(p, rs.UID), controlledBy(rs)) })
			}
		}
	}
	return nil
}

func disowned(o kube.Object, uid string) []kube.OwnerReference {
	return slices.DeleteFunc(slices.Clone(o.Meta().OwnerReferences), func(ref kube.OwnerReference) bool { return ref.UID == uid })
}

// grow adds a pod like the one that was lost, or else like one that is there, or else from the template.
func (w *World) grow(rs *kube.Workload) *kube.Pod {
	key := rs.Key()
	fits := func(p *kube.Pod) bool {
		return controllerUID(p) == rs.UID && (w.given.workloads[rs.UID].loose || rs.Selector().Matches(p.Labels))
	}
	if i := slices.IndexFunc(w.vacancies.get(key), fits); i >= 0 {
		return w.fill(key, w.vacancies.get(key)[i], "")
	}
	for p := range w.cluster.Owned(rs.UID) {
		if fits(p) {
			return w.fill(key, p, "")
		}
	}
	return w.spawn(fromTemplate(rs), key, "")
}

// victim is the pod that Kubernetes deletes first when a ReplicaSet has too many.
func (w *World) victim(rs *kube.Workload) *kube.Pod {
	var pods []*kube.Pod
	for p := range w.cluster.Owned(rs.UID) {
		if active(p) {
			pods = append(pods, p)
		}
	}
	crowd := map[string]int{} // the pods of the same Deployment on each node
	for related := range w.cluster.Children(controllerUID(rs)) {
		for p := range w.cluster.Owned(related.UID) {
			if active(p) {
				crowd[p.Spec.NodeName]++
			}
		}
	}
	return slices.MinFunc(pods, func(a, b *kube.Pod) int {
		c := cmp.Or(
			cmp.Compare(progress(a), progress(b)),
			cmp.Compare(deletionCost(a), deletionCost(b)),
			cmp.Compare(crowd[b.Spec.NodeName], crowd[a.Spec.NodeName]))
		if c == 0 && a.Ready() {
			c = w.younger(a, b, readySince(a), readySince(b))
		}
		return cmp.Or(c,
			cmp.Compare(restarts(b.Status.ContainerStatuses), restarts(a.Status.ContainerStatuses)),
			cmp.Compare(restarts(sidecars(b)), restarts(sidecars(a))),
			w.younger(a, b, a.CreationTimestamp, b.CreationTimestamp))
	})
}

// progress orders pods by having a node, then by phase, then by being Ready.
func progress(p *kube.Pod) (n int) {
	if p.Spec.NodeName != "" {
		n += 8
	}
	switch p.Status.Phase {
	case kube.PodRunning:
		n += 4
	case "Unknown":
		n += 2
	}
	if p.Ready() {
		n++
	}
	return n
}

func deletionCost(p *kube.Pod) int64 {
	text := p.Annotations["controller.kubernetes.io/pod-deletion-cost"]
	if cost, err := strconv.ParseInt(text, 10, 32); err == nil && text[0] != '+' && text[0] != '0' {
		return cost
	}
	return 0
}

// younger compares two ages by their binary logarithms in nanoseconds, and lets
// the UIDs decide between different ages of one magnitude.
func (w *World) younger(a, b *kube.Pod, at, bt kube.Time) int {
	magnitude := func(t kube.Time) int {
		if t.IsZero() {
			return -1
		}
		return bits.Len64(uint64(max(0, w.Now().Sub(t.Time()))))
	}
	if at == bt {
		return 0
	}
	return cmp.Or(cmp.Compare(magnitude(at), magnitude(bt)), cmp.Compare(a.UID, b.UID))
}

func restarts(statuses []kube.ContainerStatus) (most int32) {
	for i := range statuses {
		most = max(most, statuses[i].RestartCount)
	}
	return most
}

func sidecars(p *kube.Pod) []kube.ContainerStatus {
	return slices.DeleteFunc(slices.Clone(p.Status.InitContainerStatuses), func(s kube.ContainerStatus) bool {
		return !slices.ContainsFunc(p.Spec.InitContainers, func(c kube.Container) bool { return c.Name == s.Name && c.Sidecar() })
	})
}
