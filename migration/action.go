package migration

import (
	"cmp"

	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// ActionKind is what an [Action] does.
type ActionKind string

// The actions.
const (
	CreateReservation ActionKind = "CreateReservation"
	DeleteReservation ActionKind = "DeleteReservation"
	EvictPod          ActionKind = "EvictPod"
	DeletePod         ActionKind = "DeletePod"
	SoftEvictPod      ActionKind = "SoftEvictPod"
	// ReleasePod takes a pod out of its ReplicaSet, which then starts another.
	ReleasePod ActionKind = "ReleasePod"
	// RestorePod puts a released pod back.
	RestorePod ActionKind = "RestorePod"
)

// An Action is one write to an object other than the job. Sending it twice does
// no harm, and neither does dropping it: [Step] asks again.
type Action struct {
	Kind   ActionKind
	Target kube.Key
	// UID is the only object under that key which the action may touch. It is
	// empty for CreateReservation.
	UID string
	// Reservation is the object of CreateReservation.
	Reservation *reservation.Reservation
	// DeleteOptions are those of EvictPod, DeletePod and DeleteReservation.
	// [Action.Request] adds UID to them as a precondition.
	DeleteOptions *kube.DeleteOptions

	podPatch string
}

// A Failure is the API server's refusal of an action, or the lack of an answer.
// It is advisory: one that is lost costs a retry and a less helpful status.
type Failure struct {
	Action ActionKind
	// Code is the HTTP status, or 0 when there was no answer.
	Code    int
	Message string
}

// Evicts reports whether the action removes a pod, and so counts against [Pace.EvictQPS].
func (a *Action) Evicts() bool {
	return a.Kind == EvictPod || a.Kind == DeletePod || a.Kind == SoftEvictPod
}

// Request encodes the action.
func (a *Action) Request() Request {
	switch a.Kind {
	case CreateReservation:
		body, _ := a.Reservation.MarshalJSON() // see encode
		return jsonRequest("POST", pathOf(kube.Key{Kind: reservation.Kind}, ""), body)
	case DeleteReservation, DeletePod:
		return jsonRequest("DELETE", pathOf(a.Target, ""), encode(a.pinnedOptions()))
	case EvictPod:
		d := newDocument(320).text("apiVersion", "policy/v1").text("kind", "Eviction").
			open("metadata").text("namespace", a.Target.Namespace).text("name", a.Target.Name).close()
		return jsonRequest("POST", pathOf(a.Target, "/eviction"), append(d.key("deleteOptions"), encode(a.pinnedOptions())...).close())
	default:
		return jsonRequest("PATCH", pathOf(a.Target, ""), []byte(a.podPatch))
	}
}

func (a *Action) pinnedOptions() *kube.DeleteOptions {
	options := *cmp.Or(a.DeleteOptions, &noDeleteOptions)
	options.TypeMeta = kube.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"}
	var pin kube.Preconditions
	if options.Preconditions != nil {
		pin = *options.Preconditions
	}
	pin.UID = cmp.Or(a.UID, pin.UID)
	options.Preconditions = &pin
	return &options
}

func deleteReservation(r *reservation.Reservation) *Action {
	return &Action{Kind: DeleteReservation, Target: r.Key(), UID: r.UID}
}

// rewritePod turns the metadata of pod, at exactly this version, into that of next.
func rewritePod(kind ActionKind, pod, next *kube.Pod) *Action {
	return &Action{Kind: kind, Target: pod.Key(), UID: pod.UID, podPatch: metadataPatch(&pod.ObjectMeta, &next.ObjectMeta)}
}

func metadataPatch(before, after *kube.ObjectMeta) string {
	return string(newDocument(512).metadata(before, after).close())
}

const (
	annotationSoftEviction  = "scheduling.koordinator.sh/soft-eviction"
	annotationSoftEvictedBy = "podmove/soft-evicted-by" // the job's UID
)

func removePod(cfg *Config, job *Job, pod *kube.Pod, now kube.Time) *Action {
	action := &Action{Kind: EvictPod, Target: pod.Key(), UID: pod.UID, DeleteOptions: cfg.deleteOptions(job)}
	switch cfg.method(job, pod) {
	case Delete:
		action.Kind = DeletePod
	case SoftEviction:
		trigger := job.Annotations["koordinator.sh/evict-trigger"]
		request := string(encode(struct {
			Timestamp     kube.Time           `json:"timestamp"`
			DeleteOptions *kube.DeleteOptions `json:"deleteOptions"`
			Initiator     string              `json:"initiator,omitempty"`
			Reason        string              `json:"reason"`
		}{now, action.pinnedOptions(), trigger, cmp.Or(job.Annotations["koordinator.sh/evict-reason"], trigger, "NotSet")}))
		action.Kind = SoftEvictPod
		action.podPatch = metadataPatch(&kube.ObjectMeta{UID: pod.UID}, &kube.ObjectMeta{
			Annotations: map[string]string{annotationSoftEviction: request, annotationSoftEvictedBy: job.UID},
		})
	}
	return action
}
