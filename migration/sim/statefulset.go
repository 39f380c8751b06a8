package sim

import (
	"math"
	"strconv"
	"strings"

	"github.com/podmove/podmove/internal/cow"
	"github.com/podmove/podmove/migration/kube"
)

const labelRevision = "controller-revision-hash"

// syncStatefulSet creates the lowest missing pod, or else deletes the highest
// surplus one, or else the highest outdated one.
func (w *World) syncStatefulSet(set *kube.Workload) (t turn) {
	key, was := set.Key(), w.given.workloads[set.UID]
	ordered := set.Spec.PodManagementPolicy != "Parallel"
	first := int(set.Spec.Ordinals.Start)
	end := first + set.Replicas()
	unsettled := math.MaxInt // the lowest ordinal that is not available
	for p := range w.cluster.Owned(set.UID) {
		if !w.available(p, set, &t) {
			unsettled = min(unsettled, ordinal(p.Name))
		}
	}
	// Ordinals that the input had beyond its replicas are not the world's to remove, until the set is scaled.
	scaled := set.Replicas() != was.replicas()
	surplus := func(p *kube.Pod) bool { return scaled && ordinal(p.Name) >= end }

	var lost *kube.Pod
	for _, p := range w.vacancies.get(key) {
		if controllerUID(p) == set.UID && !surplus(p) && !w.objects.has(p.Key()) && (lost == nil || ordinal(p.Name) < ordinal(lost.Name)) {
			lost = p
		}
	}
	if lost != nil {
		if !ordered || unsettled >= ordinal(lost.Name) {
			t.do = func() {
				w.closeVacancies(key, func(p *kube.Pod) bool { return p.Name == lost.Name })
				w.spawn(w.member(set, lost), key, lost.Name)
			}
		}
		return t
	}
	for n := first + was.replicas(); n < end; n++ {
		if ordered && unsettled < n {
			break
		}
		if name := set.Name + "-" + strconv.Itoa(n); w.cluster.Pod(set.Namespace, name) == nil {
			t.do = func() { w.spawn(w.member(set, nil), key, name) }
			return t
		}
	}
	var last *kube.Pod // the highest that is to go, or whose going holds up the rest
	revised := w.revised(set)
	for p := range w.cluster.Owned(set.UID) {
		due := p.Finished() || surplus(p) && (!ordered || unsettled >= end) || revised && unsettled >= end && p.Labels[labelRevision] != w.revision(set)
		if p.Terminating() {
			due = ordered || !surplus(p)
		}
		if due && (last == nil || ordinal(p.Name) >= ordinal(last.Name)) {
			last = p
		}
	}
	if last != nil && !last.Terminating() {
		t.do = func() { w.terminate(last, nil) }
	}
	return t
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
