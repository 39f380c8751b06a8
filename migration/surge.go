package migration

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/podmove/podmove/internal/cow"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

const (
	// labelHash is the label by which a Deployment's ReplicaSet knows its pods.
	labelHash = "pod-template-hash"

	// A released pod carries all that is needed to put it back.
	annotationReleasedBy   = "podmove/released-by"   // the job's UID
	annotationReleasedFrom = "podmove/released-from" // a releaseRecord
)

type releaseRecord struct {
	Hash   string                `json:"hash"`
	Owners []kube.OwnerReference `json:"owners"`
}

// release takes the pod out of its ReplicaSet, which answers by starting another.
func (s *step) release() {
	state, pod := s.obs.state, s.obs.pod
	if !s.obey(decide(surgeObstacles(state, pod, servicesByHash(state, pod.Namespace)))) {
		return
	}
	if s.obs.claim.reservation == "" {
		if _, reasons := place(s.cfg, state, pod, SurgeFirst); !s.obey(decide(reasons)) {
			return
		}
	}
	if !s.cleared(pod) {
		return
	}
	next := released(pod)
	next.Annotations = cow.With(pod.Annotations, annotationReleasedBy, s.job.UID)
	next.Annotations[annotationReleasedFrom] = string(encode(releaseRecord{pod.Labels[labelHash], pod.OwnerReferences}))
	// Without an owner the pod would outlive its Deployment.
	d := deploymentOf(state, pod)
	next.OwnerReferences = append(next.OwnerReferences,
		kube.OwnerReference{APIVersion: "apps/v1", Kind: kube.KindDeployment, Name: d.Name, UID: d.UID})

	s.lift(ConditionEvictionAllowed)
	s.attempt(rewritePod(ReleasePod, pod, next), ConditionPodReleased, ReasonReleasing,
		"starting a replacement while pod "+s.obs.claim.pod.String()+" keeps running")
}

// surge waits beside a released pod, and evicts it once its replacement can do its work.
func (s *step) surge() {
	state, pod := s.obs.state, restored(s.obs.pod)
	if owner := s.obs.pod.Controller(); owner != nil {
		s.fail(ReasonSurgeInterrupted, fmt.Sprintf("%s %s adopted the released pod", owner.Kind, owner.Name))
		return
	}
	if d := deploymentOf(state, pod); d != nil && rollingOut(state, d, pod) {
		s.fail(ReasonSurgeInterrupted, "Deployment "+d.Name+" began a rollout, which replaces the pod anyway")
		return
	}
	if !s.replacementReady() || !s.relieved(minReady(state, pod)) || !s.allowed(pod, false) || !s.confirmed() {
		return
	}
	s.noteDeparture()
	s.reach(ConditionBoundPodReady, "", "")
	s.removePod()
}

// relieved reports whether the ReplicaSet is whole without the released pod. Its
// pods are interchangeable, so each new one must be available, not just the one on record.
func (s *step) relieved(minReady time.Duration) bool {
	o := &s.obs
	ok, at := available(o.replacement, minReady, s.now.Time())
	if !ok {
		s.until(at)
		s.await(ConditionBoundPodReady, ReasonWaitForReady, "waiting for the replacement to stay Ready for minReadySeconds")
		return false
	}
	if ok, at = newcomersAvailable(o.state, s.job, o.claim.controller.uid, minReady, s.now.Time()); !ok || !o.caughtUp() {
		s.until(at)
		s.await(ConditionBoundPodReady, ReasonWaitForReady, "waiting for all new pods of the ReplicaSet to be Ready")
		return false
	}
	return true
}

func newcomersAvailable(state *cluster.State, job *Job, controllerUID string, minReady time.Duration, now time.Time) (bool, time.Time) {
	for p := range job.baseline().newPods(state, controllerUID) {
		if ok, at := available(p, minReady, now); !ok {
			return false, at
		}
	}
	return true, time.Time{}
}

// available reports whether p has been Ready for minReady, and otherwise when it
// will have been, if that is known.
func available(p *kube.Pod, minReady time.Duration, now time.Time) (ok bool, at time.Time) {
	if !p.Ready() || minReady <= 0 {
		return p.Ready(), time.Time{}
	}
	since := kube.FindCondition(p.Status.Conditions, "Ready").LastTransitionTime
	if since.IsZero() {
		return false, time.Time{}
	}
	at = since.Time().Add(minReady)
	return !now.Before(at), at
}

func releasedBy(pod *kube.Pod, job *Job) bool {
	uid, ok := pod.Annotations[annotationReleasedBy]
	return ok && uid == job.UID
}

// released is the pod as the scheduler sees it during a surge.
func released(pod *kube.Pod) *kube.Pod {
	next := *pod
	next.Labels = cow.Without(pod.Labels, labelHash)
	next.OwnerReferences = slices.DeleteFunc(slices.Clone(pod.OwnerReferences), isController)
	return &next
}

func isController(o kube.OwnerReference) bool { return o.Controller != nil && *o.Controller }

// restored undoes a release. The controller reference comes back with the label,
// so that the pod is at no time without an owner; if that owner has been deleted
// meanwhile, the garbage collector takes the pod too.
func restored(pod *kube.Pod) *kube.Pod {
	next := *pod
	next.Annotations = cow.Without(pod.Annotations, annotationReleasedBy, annotationReleasedFrom)
	var record releaseRecord
	if json.Unmarshal([]byte(pod.Annotations[annotationReleasedFrom]), &record) != nil {
		return &next // someone removed the record; the Deployment still owns the pod
	}
	next.Labels = cow.With(pod.Labels, labelHash, record.Hash)
	next.OwnerReferences = record.Owners
	for _, o := range pod.OwnerReferences { // keep what others have added since
		known := slices.ContainsFunc(record.Owners, func(old kube.OwnerReference) bool { return old.UID == o.UID })
		if !known && !isController(o) && o.Kind != kube.KindDeployment {
			next.OwnerReferences = append(next.OwnerReferences, o)
		}
	}
	return &next
}
