package sim

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/podmove/podmove/internal/cow"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// replicate is one step of the controller that keeps an owner's pods: it adopts,
// releases, creates or deletes one pod.
func (w *World) replicate(key kube.Key) turn {
	owner, _ := w.Get(key).(*kube.Workload)
	switch {
	case owner != nil && owner.Terminating():
		return turn{}
	case owner != nil && adopts(key.Kind):
		return turn{do: w.syncReplicaSet(owner)}
	case owner != nil && key.Kind == kube.KindStatefulSet:
		return w.syncStatefulSet(owner)
	}
	// Of any other owner the world knows little more than that it replaces the pods that it loses.
	for _, lost := range w.vacancies.get(key) {
		switch uid := controllerUID(lost); {
		case owner != nil && owner.UID == uid && key.Kind == kube.KindJob:
			return turn{do: func() { w.retry(owner, lost) }}
		case !w.given.absent[uid] && (owner == nil || owner.UID != uid):
		case key.Kind != kube.KindStatefulSet:
			return turn{do: func() { w.fill(key, lost, "") }}
		case !w.objects.has(lost.Key()):
			return turn{do: func() { w.fill(key, lost, lost.Name) }}
		}
	}
	return turn{}
}

// retry is the Job controller: it counts a lost pod as failed, and either replaces it or gives up.
func (w *World) retry(batch *kube.Workload, lost *kube.Pod) {
	key := batch.Key()
	if !forgiven(batch, lost) {
		batch = edit(w, batch, func(o *kube.Workload) { o.Status.Failed++ })
	}
	limit := batch.Spec.BackoffLimit
	if limit == nil && batch.Spec.BackoffLimitPerIndex != nil || batch.Status.Failed <= *cmp.Or(limit, new(int32(6))) {
		w.fill(key, lost, "")
		return
	}
	for _, p := range slices.Collect(w.cluster.Owned(batch.UID)) {
		if active(p) {
			w.terminate(p, nil)
		}
	}
	w.vacancies.delete(key)
}

// forgiven reports whether the first rule of a podFailurePolicy that matches the pod's conditions ignores it.
func forgiven(batch *kube.Workload, pod *kube.Pod) bool {
	if batch.Spec.PodFailurePolicy == nil {
		return false
	}
	for _, rule := range batch.Spec.PodFailurePolicy.Rules {
		for _, want := range rule.OnPodConditions {
			if c := kube.FindCondition(pod.Status.Conditions, want.Type); c != nil && c.Status == cmp.Or(want.Status, kube.ConditionTrue) {
				return rule.Action == "Ignore"
			}
		}
	}
	return false
}

// available reports whether a pod has served for long enough. If it only needs
// more time, t wakes then. Of the input's Ready pods that is taken for granted.
func (w *World) available(p *kube.Pod, owner *kube.Workload, t *turn) bool {
	if !serving(p) || owner.Spec.MinReadySeconds <= 0 {
		return serving(p)
	}
	since := readySince(p).Time()
	at := since.Add(time.Duration(owner.Spec.MinReadySeconds) * time.Second)
	if since.Unix() < w.given.start || !at.After(w.Now()) {
		return true
	}
	t.wake = earlier(t.wake, at)
	return false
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
		if ref.Kind == kube.KindJob && now != nil && controllerUID(now) == ref.UID {
			old = now // its conditions say why it went
		}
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
	created, _ := w.create(pod) // its name is free
	pod, _ = created.(*kube.Pod)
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
