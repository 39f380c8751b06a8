package migration

import (
	"slices"

	"github.com/podmove/podmove/migration/kube"
)

// A Patch is one write to a job. It applies only to the version of the job that
// it was made from, so a decision taken on a stale job never lands.
type Patch struct {
	// Job is the job as it will be, but for its new resourceVersion.
	Job *Job
	// Status tells a write to the status subresource from one to spec and metadata.
	Status bool

	before *Job
}

// Request encodes the patch as a JSON merge patch. It names only fields that
// podmove owns, so what podmove does not model stays as it is.
func (p *Patch) Request() Request {
	if p.Status {
		return p.statusRequest()
	}
	type named struct {
		Name string `json:"name,omitempty"`
		UID  string `json:"uid,omitempty"`
	}
	var body struct {
		Metadata metaPatch `json:"metadata"`
		Spec     struct {
			PodRef             named `json:"podRef,omitzero"`
			Mode               Mode  `json:"mode,omitempty"`
			ReservationOptions struct {
				ReservationRef named `json:"reservationRef"`
			} `json:"reservationOptions,omitzero"`
		} `json:"spec,omitzero"`
	}
	before, after := p.before, p.Job
	body.Metadata = diffMeta(&before.ObjectMeta, &after.ObjectMeta)
	if uid := after.Spec.PodRef.UID; uid != before.Spec.PodRef.UID {
		body.Spec.PodRef.UID = uid
	}
	if mode := after.Spec.Mode; mode != before.Spec.Mode {
		body.Spec.Mode = mode
	}
	if name := after.referencedReservation(); name != before.referencedReservation() {
		body.Spec.ReservationOptions.ReservationRef.Name = name
	}
	return jsonRequest("PATCH", pathOf(after.Key()), &body)
}

func (p *Patch) statusRequest() Request {
	var body struct {
		Metadata metaPatch `json:"metadata"`
		Status   struct {
			Phase      Phase                 `json:"phase,omitempty"`
			Status     *string               `json:"status"`
			Reason     *string               `json:"reason"`
			Message    *string               `json:"message"`
			NodeName   *string               `json:"nodeName"`
			PodRef     *kube.ObjectReference `json:"podRef,omitempty"`
			Conditions []kube.Condition      `json:"conditions"`
		} `json:"status"`
	}
	from, to := &p.Job.Status, &body.Status
	body.Metadata = metaPatch{UID: p.Job.UID, ResourceVersion: p.Job.ResourceVersion}
	to.Phase, to.PodRef, to.Conditions = from.Phase, from.PodRef, from.Conditions
	to.Status, to.Reason = orNull(&from.Status), orNull(&from.Reason)
	to.Message, to.NodeName = orNull(&from.Message), orNull(&from.NodeName)
	return jsonRequest("PATCH", pathOf(p.Job.Key())+"/status", &body)
}

// orNull makes an empty string remove its field.
func orNull(s *string) *string {
	if *s == "" {
		return nil
	}
	return s
}

// diffMeta is the patch from one version of an object's metadata to the next.
func diffMeta(before, after *kube.ObjectMeta) metaPatch {
	patch := metaPatch{
		UID:             before.UID,
		ResourceVersion: before.ResourceVersion,
		Labels:          diffMap(before.Labels, after.Labels),
		Annotations:     diffMap(before.Annotations, after.Annotations),
	}
	if !slices.Equal(before.OwnerReferences, after.OwnerReferences) {
		patch.OwnerReferences = &after.OwnerReferences
	}
	if !slices.Equal(before.Finalizers, after.Finalizers) {
		patch.Finalizers = &after.Finalizers
	}
	return patch
}

func diffMap(before, after map[string]string) map[string]*string {
	if len(before)+len(after) == 0 {
		return nil
	}
	diff := make(map[string]*string, len(after))
	for key := range before {
		if _, kept := after[key]; !kept {
			diff[key] = nil
		}
	}
	for key, value := range after {
		if old, had := before[key]; !had || old != value {
			diff[key] = new(value)
		}
	}
	return diff
}
