package sim

import (
	"slices"
	"strconv"
	"strings"

	"github.com/podmove/podmove/internal/cow"
	"github.com/podmove/podmove/migration/kube"
)

const labelRevision = "controller-revision-hash"

// syncStatefulSet creates the lowest missing pod, or else deletes the highest
// surplus one, or else the highest outdated one.
func (w *World) syncStatefulSet(set *kube.Workload) func() {
	key, was := set.Key(), w.given.workloads[set.UID]
	pods := slices.SortedStableFunc(w.cluster.Owned(set.UID), func(a, b *kube.Pod) int { return ordinal(a.Name) - ordinal(b.Name) })
	ordered := set.Spec.PodManagementPolicy != "Parallel"
	first := int(set.Spec.Ordinals.Start)
	end := first + set.Replicas()
	settledBelow := func(n int) bool {
		return !slices.ContainsFunc(pods, func(p *kube.Pod) bool { return ordinal(p.Name) < n && !serving(p) })
	}
	// Ordinals that the input had beyond its replicas are not the world's to remove, until the set is scaled.
	surplus := func(p *kube.Pod) bool { return ordinal(p.Name) >= end && set.Replicas() != was.replicas() }

	var lost *kube.Pod
	for _, p := range w.vacancies.get(key) {
		if controllerUID(p) == set.UID && !surplus(p) && !w.objects.has(p.Key()) && (lost == nil || ordinal(p.Name) < ordinal(lost.Name)) {
			lost = p
		}
	}
	if lost != nil {
		if ordered && !settledBelow(ordinal(lost.Name)) {
			return nil
		}
		return func() {
			w.closeVacancies(key, func(p *kube.Pod) bool { return p.Name == lost.Name })
			w.spawn(w.member(set, lost), key, lost.Name)
		}
	}
	for n := first + was.replicas(); n < end; n++ {
		if name := set.Name + "-" + strconv.Itoa(n); w.cluster.Pod(set.Namespace, name) == nil {
			if ordered && !settledBelow(n) {
				return nil
			}
			return func() { w.spawn(w.member(set, nil), key, name) }
		}
	}
	for _, p := range slices.Backward(pods) {
		outdated := w.revised(set) && p.Labels[labelRevision] != w.revision(set)
		switch {
		case p.Terminating() && (ordered || !surplus(p)):
			return nil
		case p.Terminating():
		case p.Finished(), surplus(p) && (!ordered || settledBelow(end)), outdated && settledBelow(end):
			return func() { w.terminate(p, nil) }
		}
	}
	return nil
}

// member makes a pod of the set, with the volumes of the one that had its name before, if any.
func (w *World) member(set *kube.Workload, before *kube.Pod) *kube.Pod {
	if before != nil && !w.revised(set) {
		return w.cluster.Recreated(before).Successor()
	}
	pod := fromTemplate(set)
	if len(pod.Spec.Containers) == 0 { // the input has no template to speak of
		for p := range w.cluster.Owned(set.UID) {
			pod = p.Successor()
			pod.Spec.Volumes = nil
		}
		if before != nil {
			pod = before.Successor()
		}
	}
	if before != nil {
		pod.Spec.Volumes = before.Spec.Volumes
	}
	pod.Labels = cow.With(pod.Labels, labelRevision, w.revision(set))
	return pod
}

// ordinal is -1 for a pod whose name does not end in a number.
func ordinal(pod string) int {
	n, err := strconv.ParseUint(pod[strings.LastIndexByte(pod, '-')+1:], 10, 31)
	if err != nil {
		return -1
	}
	return int(n)
}
