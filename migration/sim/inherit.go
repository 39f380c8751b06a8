package sim

import (
	"strings"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

// inherit takes over a job of the input, and the Reservation that it made.
func (w *World) inherit(job *migration.Job) {
	r := w.reservationOf(job)
	if r != nil && (r.Name == job.UID || hasOwner(r.Meta(), job.UID)) {
		w.history.makers.set(r.UID, maker{job.Key(), job.UID, r.Name})
	}
	has := func(condition string) bool { return kube.FindCondition(job.Status.Conditions, condition) != nil }
	if job.Status.Phase.Final() || job.Annotations[annotationAdmitted] != job.UID && !has(migration.ConditionEviction) {
		return
	}
	d := deeds{key: job.Key(), inherited: true, startedAt: job.CreationTimestamp.Time().Unix(), mode: w.modeOf(job)}
	d.pod, d.podUID = podKey(job), job.Spec.PodRef.UID
	pod := w.cluster.Pod(d.pod.Namespace, d.pod.Name)
	if pod != nil && (d.podUID == "" || d.podUID == pod.UID) {
		d.identify(pod, w.cluster.Scale(pod).UID)
	}
	d.evicted = has(migration.ConditionEviction) && w.hasLeft(&d)
	w.history.jobs.set(job.UID, d)
	if has(migration.ConditionEviction) || has(migration.ConditionPodReleased) {
		w.resume(job, w.podOf(&d))
	}
}

// resume lets the cluster answer what a job did just before the input was taken.
// A replica that the job's pod has ceased to be is not one that the input left out.
func (w *World) resume(job *migration.Job, pod *kube.Pod) {
	w.agenda.podWatchers(pod)
	recorded := job.Annotations[annotationController]
	uid := recorded[strings.LastIndex(recorded, "/")+1:]
	for sibling := range w.cluster.Owned(uid) { // for the budgets of a pod that is gone
		w.agenda.podWatchers(sibling)
		break
	}
	b := w.given.workloads[uid]
	if b.unseen <= 0 || job.Status.PodRef != nil || pod != nil && controllerUID(pod) == uid {
		return
	}
	b.unseen--
	w.given.workloads[uid] = b
	if set := b.workload; set.Kind == kube.KindStatefulSet && !w.objects.has(podKey(job)) {
		lost := w.member(set, nil)
		lost.Name = job.Spec.PodRef.Name
		w.vacancies.set(set.Key(), appended(w.vacancies.get(set.Key()), lost))
	}
	w.agenda.workloadWatchers(b.workload)
}

// inheritLoss notes a terminating pod of the input that its batch Job has yet to replace.
func (w *World) inheritLoss(pod *kube.Pod) {
	if !pod.Terminating() || pod.Finished() {
		return
	}
	if batch := w.cluster.Workload(controllerUID(pod)); batch != nil && batch.Kind == kube.KindJob {
		if open := w.vacancies.get(batch.Key()); w.cluster.Census(batch.UID).Active+len(open) < batch.Replicas() {
			w.vacancies.set(batch.Key(), appended(open, pod))
		}
	}
}
