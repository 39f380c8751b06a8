package reservation

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strconv"

	"github.com/podmove/podmove/migration/kube"
)

// ReservePod returns the pod that stands for r in the scheduler: what is fitted to
// a node, and what other pods then see there. It exists in memory only. Its name
// and UID are r's UID, and its node is the one in r's status.
func (r *Reservation) ReservePod() *kube.Pod {
	pod := new(kube.Pod)
	if t := r.Spec.Template; t != nil {
		pod.ObjectMeta, pod.Spec = t.ObjectMeta, t.Spec
	}
	pod.Name, pod.UID, pod.Namespace = r.UID, r.UID, cmp.Or(pod.Namespace, "default")
	pod.Labels, pod.Annotations = overlay(pod.Labels, r.Labels), overlay(pod.Annotations, r.Annotations)
	pod.Annotations[annotationReservePod], pod.Annotations[annotationName] = "true", r.Name
	if r.Spec.PreAllocation {
		pod.Annotations[annotationPreAllocation] = "true"
	}
	if node := r.PinnedTo(); node != "" {
		pod.Annotations[annotationNode] = node
	}
	pod.Spec.NodeName = r.Status.NodeName
	pod.Spec.SchedulerName = pod.Scheduler()
	if pod.Spec.Priority == nil {
		priority, err := strconv.ParseInt(r.Labels[labelPriority], 10, 32)
		if err != nil {
			priority = math.MaxInt32
		}
		pod.Spec.Priority = new(int32(priority))
	}
	if r.Available() {
		if requests := pod.Requests(); !sameAmounts(requests, r.Status.Allocatable) {
			setRequests(&pod.Spec, overlay(requests, r.Status.Allocatable))
		}
	}
	return pod
}

// setRequests moves all of a pod's requests into one more container.
func setRequests(spec *kube.PodSpec, requests kube.ResourceList) {
	spec.Containers, spec.InitContainers = slices.Clone(spec.Containers), slices.Clone(spec.InitContainers)
	for _, list := range [][]kube.Container{spec.Containers, spec.InitContainers} {
		for i := range list {
			list[i].Resources = kube.ResourceRequirements{}
		}
	}
	spec.Containers = append(spec.Containers, kube.Container{Name: "reserved", Resources: kube.ResourceRequirements{Requests: requests}})
	spec.Resources, spec.Overhead = nil, nil
}

// PinnedTo returns the node that r's template names, or "". The scheduler places
// r there or nowhere.
func (r *Reservation) PinnedTo() string {
	if r.Spec.Template == nil {
		return ""
	}
	return r.Spec.Template.Spec.NodeName
}

// FromPod returns the Reservation that a pod in operating mode stands for, or nil
// if the pod is nil or lacks [LabelOperatingMode]. The result has the pod's metadata,
// never expires, is available while the pod is Running and Ready, and is terminating
// when the pod is. It is a view for matching, not an object to store.
func FromPod(pod *kube.Pod) *Reservation {
	if pod == nil || pod.Labels[LabelOperatingMode] != "Reservation" {
		return nil
	}
	r := &Reservation{
		ObjectMeta: pod.ObjectMeta,
		Spec:       Spec{Template: &kube.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, TTL: "0s", AllocatePolicy: Aligned},
		Status:     Status{Phase: Pending, NodeName: pod.Spec.NodeName, Allocatable: pod.Requests()},
	}
	if json.Unmarshal([]byte(pod.Annotations[AnnotationOwners]), &r.Spec.Owners) != nil {
		r.Spec.Owners = nil
	}
	var owner *kube.ObjectReference
	if json.Unmarshal([]byte(pod.Annotations[annotationCurrentOwner]), &owner) == nil && owner != nil {
		r.Status.CurrentOwners = []kube.ObjectReference{*owner}
	}
	if pod.Finished() {
		r.Status.Phase = Failed
	} else if pod.Status.Phase == kube.PodRunning && pod.Ready() && pod.Spec.NodeName != "" {
		r.Status.Phase = Available
	}
	return r
}
