package sim

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/podmove/podmove/internal/cow"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// replicate is one step of the controller that keeps an owner's pods: it adopts,
// releases, creates or deletes one pod.
func (w *World) replicate(key kube.Key) func() {
	owner, _ := w.Get(key).(*kube.Workload)
	switch {
	case owner != nil && owner.Terminating():
		return nil
	case owner != nil && adopts(key.Kind):
		return w.syncReplicaSet(owner)
	case owner != nil && key.Kind == kube.KindStatefulSet:
		return w.syncStatefulSet(owner)
	}
	// Of any other owner the world knows only that it replaces the pods that it loses.
	for _, lost := range w.vacancies.get(key) {
		if uid := controllerUID(lost); w.given.absent[uid] || owner != nil && owner.UID == uid {
			if key.Kind != kube.KindStatefulSet {
				return func() { w.fill(key, lost, "") }
			} else if !w.objects.has(lost.Key()) {
				return func() { w.fill(key, lost, lost.Name) }
			}
		}
	}
	return nil
}

// wanted is how many pods a workload keeps. Those that the input left out stay left out.
func (w *World) wanted(o *kube.Workload) int {
	b := w.given.workloads[o.UID]
	if o.Replicas() == 0 && b.replicas() > 0 {
		return 0
	}
	return max(0, o.Replicas()-b.unseen)
}

// short reports whether a workload is about to make a pod. A surplus that the input
// had is left standing, but is not made good.
func (w *World) short(o *kube.Workload) bool {
	return w.cluster.Census(o.UID).Active < min(w.wanted(o), o.Replicas())
}

// noteVacancy keeps a pod that its controller has lost as the mould for the next.
// A pod knows things that its template does not, such as its claims.
func (w *World) noteVacancy(old, now *kube.Pod) {
	ref := old.Controller()
	if ref == nil || ref.Kind == kube.KindNode {
		return
	}
	lost := active(old) && (!active(now) || controllerUID(now) != ref.UID) && (now == nil || now.Status.Phase != kube.PodSucceeded)
	if ref.Kind == kube.KindStatefulSet || ref.Kind == kube.KindDaemonSet { // they never run two of a kind
		lost = now == nil
	}
	if key := ownerKey(old.Namespace, ref); lost && (w.given.absent[ref.UID] || w.owner(old, ref) != nil) {
		w.vacancies.set(key, appended(w.vacancies.get(key), old))
	}
}

// fill creates the successor of a pod. Without a name, it is given a new one.
func (w *World) fill(owner kube.Key, like *kube.Pod, name string) *kube.Pod {
	w.closeVacancies(owner, func(p *kube.Pod) bool { return p == like })
	return w.spawn(w.cluster.Recreated(like).Successor(), owner, name)
}

func (w *World) closeVacancies(owner kube.Key, closed func(*kube.Pod) bool) {
	if open := w.vacancies.get(owner); slices.ContainsFunc(open, closed) {
		setList(&w.vacancies, owner, slices.DeleteFunc(slices.Clone(open), closed))
	}
}

// spawn stores a new pod of an owner.
func (w *World) spawn(pod *kube.Pod, owner kube.Key, name string) *kube.Pod {
	pod.Name, pod.GenerateName, pod.UID, pod.Finalizers = name, owner.Name+"-", "", nil
	pod.Status = kube.PodStatus{Phase: kube.PodPending}
	pod.Annotations = reservation.Assign(pod, nil).Annotations
	if _, asked := pod.Annotations[annotationSoftEviction]; asked {
		pod.Annotations = cow.Without(pod.Annotations, annotationSoftEviction)
	}
	_, _ = w.create(pod) // its name is free
	return pod
}

// fromTemplate makes a pod as the owner's template describes it.
func fromTemplate(owner *kube.Workload) *kube.Pod {
	t := &owner.Spec.Template
	return &kube.Pod{
		TypeMeta: kube.TypeMeta{APIVersion: "v1", Kind: kube.KindPod},
		ObjectMeta: kube.ObjectMeta{Namespace: owner.Namespace, Labels: t.Labels, Annotations: t.Annotations,
			OwnerReferences: []kube.OwnerReference{controlledBy(owner)}},
		Spec: t.Spec,
	}
}

func controlledBy(owner *kube.Workload) kube.OwnerReference {
	return kube.OwnerReference{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: owner.UID,
		Controller: new(true), BlockOwnerDeletion: new(true)}
}

// revision is a hash of a workload's template, leaving out the label that holds it.
func (w *World) revision(o *kube.Workload) string {
	if known, ok := w.revisions[o]; ok {
		return known
	}
	template := o.Spec.Template
	template.Labels = cow.Without(template.Labels, labelHash)
	data, _ := json.Marshal(&template) // it holds nothing that JSON cannot
	if len(w.revisions) > 1<<12 {
		clear(w.revisions)
	}
	w.revisions[o] = strconv.FormatUint(hashText(0, string(data))>>14, 36)
	return w.revisions[o]
}

// revised reports whether a workload's template is another than in the input.
func (w *World) revised(o *kube.Workload) bool {
	was := w.given.workloads[o.UID].workload
	return was == nil || was.Generation != o.Generation && w.revision(was) != w.revision(o)
}
