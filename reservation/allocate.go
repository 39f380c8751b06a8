package reservation

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/podmove/podmove/migration/kube"
)

// Allocate returns r as it is once the pod has taken it. If a pod of that UID has it
// already, that is r itself.
//
// The error is one from [Reservation.Usable], [ErrNotOwner] as [Reservation.Holds]
// gives it or, under [Restricted], [ErrTooSmall]. A pod whose [AnnotationAffinity]
// names r or tolerates a cordon is spared [ErrUnschedulable].
func Allocate(r *Reservation, pod *kube.Pod, now time.Time) (*Reservation, error) {
	if r != nil && pod != nil && pod.UID != "" && slices.ContainsFunc(r.Status.CurrentOwners, func(o kube.ObjectReference) bool { return o.UID == pod.UID }) {
		return r, nil
	}
	unusable := r.Usable(now)
	if unusable != nil && !errors.Is(unusable, ErrUnschedulable) {
		return nil, unusable
	}
	if err := r.admits(pod); err != nil {
		return nil, cmp.Or(unusable, err)
	}
	requests := pod.Requests()
	if r.Spec.AllocatePolicy == Restricted {
		tracked := r.Tracked()
		if err := r.shortage(requests, func(name string) bool { return slices.Contains(tracked, name) }); err != nil {
			return nil, err
		}
	}
	allocated := overlay(r.Status.Allocated, nil)
	charge(allocated, requests, r.Allocatable())
	return r.withOwners(append(slices.Clip(r.Status.CurrentOwners), ownerEntry(pod)), allocated, now), nil
}

func ownerEntry(pod *kube.Pod) kube.ObjectReference {
	return kube.ObjectReference{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

// charge adds to sum the requests for resources that are reserved.
func charge(sum, requests, reserved kube.ResourceList) {
	for name, q := range requests {
		if _, ok := reserved[name]; ok {
			sum[name] = q.Add(sum[name])
		}
	}
}

// withOwners takes over both arguments.
func (r *Reservation) withOwners(owners []kube.ObjectReference, allocated kube.ResourceList, now time.Time) *Reservation {
	slices.SortFunc(owners, byUID)
	if len(allocated) == 0 {
		allocated = nil
	}
	next := *r
	next.Status.CurrentOwners, next.Status.Allocated = owners, allocated
	if r.AllocatesOnce() {
		next.end(Succeeded, reasonSucceeded, now)
	}
	return &next
}

func byUID(a, b kube.ObjectReference) int { return cmp.Compare(a.UID, b.UID) }

// allocation is the content of AnnotationAllocated.
type allocation struct {
	Name string `json:"name"`
	UID  string `json:"uid"`
}

// AllocatedTo returns the Reservation that the pod took, which may be long gone.
// Both results are empty if it is nil or took none, or the annotation is malformed.
func AllocatedTo(pod *kube.Pod) (name, uid string) {
	if pod == nil {
		return "", ""
	}
	text := pod.Annotations[AnnotationAllocated]
	if text == "" {
		return "", ""
	}
	var a allocation
	if json.Unmarshal([]byte(text), &a) != nil {
		return "", ""
	}
	return a.Name, a.UID
}

// Assign returns a copy of the pod that records having taken r, as the scheduler
// writes it just before binding. A nil r removes the record, as a failed bind does.
func Assign(pod *kube.Pod, r *Reservation) *kube.Pod {
	next := *pod
	next.Annotations = overlay(pod.Annotations, nil)
	if r == nil {
		delete(next.Annotations, AnnotationAllocated)
	} else {
		text, _ := json.Marshal(allocation{r.Name, r.UID}) // strings always encode
		next.Annotations[AnnotationAllocated] = string(text)
	}
	return &next
}
