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
	before, after := p.before, p.Job
	d := newDocument(896).metadata(&before.ObjectMeta, &after.ObjectMeta).open("spec")
	if uid := after.Spec.PodRef.UID; uid != before.Spec.PodRef.UID {
		d = d.open("podRef").text("uid", uid).close()
	}
	if mode := after.Spec.Mode; mode != before.Spec.Mode {
		d = d.text("mode", string(mode))
	}
	if ref := after.Spec.ReservationOptions.ReservationRef; ref != before.Spec.ReservationOptions.ReservationRef {
		d = d.open("reservationOptions").open("reservationRef").text("name", ref.Name).textOrNull("uid", ref.UID).close().close()
	}
	return jsonRequest("PATCH", pathOf(after.Key(), ""), d.close().close())
}

func (p *Patch) statusRequest() Request {
	st := &p.Job.Status
	d := newDocument(352+len(st.Message)+160*len(st.Conditions)).pin(&p.Job.ObjectMeta).close().open("status").
		text("phase", string(st.Phase)).textOrNull("status", st.Status).textOrNull("reason", st.Reason).
		textOrNull("message", st.Message).textOrNull("nodeName", st.NodeName)
	if pod := st.PodRef; pod != nil && pod != p.before.Status.PodRef {
		d = d.open("podRef").text("namespace", pod.Namespace).text("name", pod.Name).text("uid", pod.UID).close()
	}
	d = append(d.key("conditions"), '[')
	for i := range st.Conditions {
		c := &st.Conditions[i]
		d = append(d.next(), '{').key("type").quote(c.Type).key("status").quote(string(c.Status)).
			text("reason", c.Reason).text("message", c.Message).
			time("lastProbeTime", c.LastProbeTime).time("lastTransitionTime", c.LastTransitionTime).close()
	}
	return jsonRequest("PATCH", pathOf(p.Job.Key(), "/status"), append(d, "]}}"...))
}

// pin opens the metadata of a merge patch. The server applies the patch only to
// the object with that UID, and only to that version.
func (d document) pin(m *kube.ObjectMeta) document {
	return d.open("metadata").text("uid", m.UID).text("resourceVersion", m.ResourceVersion)
}

// metadata writes the patch from one version of an object's metadata to the next.
func (d document) metadata(before, after *kube.ObjectMeta) document {
	d = d.pin(before).changes("labels", before.Labels, after.Labels).changes("annotations", before.Annotations, after.Annotations)
	if !slices.Equal(before.OwnerReferences, after.OwnerReferences) {
		d = append(d.key("ownerReferences"), encode(after.OwnerReferences)...)
	}
	if !slices.Equal(before.Finalizers, after.Finalizers) {
		d = append(d.key("finalizers"), encode(after.Finalizers)...)
	}
	return d.close()
}
