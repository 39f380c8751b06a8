package migration

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// Kind and APIVersion identify a [Job] to the API server.
const (
	Kind       = "PodMigrationJob"
	APIVersion = "scheduling.koordinator.sh/v1alpha1"
)

// Job is a PodMigrationJob: the request to move one pod, and the record of how
// far the move has come. It is cluster-scoped.
type Job struct {
	kube.TypeMeta
	kube.ObjectMeta `json:"metadata"`
	Spec            Spec   `json:"spec"`
	Status          Status `json:"status,omitzero"`
}

// Spec is what a job asks for. PodRef, Mode and the Reservation's name are
// fixed once the job is admitted.
type Spec struct {
	// PodRef names the pod. Without a UID it means the pod first seen under that name.
	PodRef kube.ObjectReference `json:"podRef"`
	// Mode defaults to [Config.DefaultJobMode].
	Mode Mode `json:"mode,omitempty"`
	// TTL is counted from the job's creation. Unset or zero means 30 minutes.
	TTL kube.Duration `json:"ttl,omitempty"`
	// Paused keeps the job from starting anything new. Its deadline still runs.
	Paused bool `json:"paused,omitempty"`
	// DeleteOptions go with the eviction, which always carries the pod's UID as a precondition.
	DeleteOptions *kube.DeleteOptions `json:"deleteOptions,omitempty"`
	// ReservationOptions apply to the modes that reserve room.
	ReservationOptions ReservationOptions `json:"reservationOptions,omitzero"`
}

// ReservationOptions say which Reservation a job uses. With none, it makes its own.
type ReservationOptions struct {
	// ReservationRef names a Reservation that the user supplies and the job never
	// deletes. A job that makes its own fills it in at admission.
	ReservationRef *kube.ObjectReference `json:"reservationRef,omitempty"`
	// Template is the Reservation to make. What it leaves out comes from the pod.
	Template *reservation.Template `json:"template,omitempty"`
	// PreemptionOptions is part of the wire format and has no effect.
	PreemptionOptions *struct{} `json:"preemptionOptions,omitempty"`
}

// Status is how far a job has come.
type Status struct {
	Phase Phase `json:"phase,omitempty"`
	// Status is the type of the condition that changed last, or "Complete".
	Status string `json:"status,omitempty"`
	// Reason and Message say what the job waits for, or why it ended.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// NodeName is the destination.
	NodeName string `json:"nodeName,omitempty"`
	// PodRef is the replacement. It is set once that pod is bound, before it is Ready.
	PodRef     *kube.ObjectReference `json:"podRef,omitempty"`
	Conditions []kube.Condition      `json:"conditions,omitempty"`
}

// Mode is a way to move a pod.
type Mode string

// The modes.
const (
	// ReservationFirst reserves room on another node, then evicts.
	ReservationFirst Mode = "ReservationFirst"
	// EvictDirectly evicts and leaves the replacement to the scheduler.
	EvictDirectly Mode = "EvictDirectly"
	// SurgeFirst starts the replacement of a Deployment's pod, and evicts once it is Ready.
	SurgeFirst Mode = "SurgeFirst"
)

// Validate reports whether m is one of the modes.
func (m Mode) Validate() error {
	if m != ReservationFirst && m != EvictDirectly && m != SurgeFirst {
		return fmt.Errorf("%q is not a mode: use ReservationFirst, EvictDirectly or SurgeFirst", string(m))
	}
	return nil
}

// Phase is the coarse state of a job. The empty phase means Pending.
type Phase string

// The phases. A user ends a job by writing a final one.
const (
	Pending   Phase = "Pending"
	Running   Phase = "Running"
	Succeeded Phase = "Succeeded"
	Failed    Phase = "Failed"
	Aborted   Phase = "Aborted"
)

// Final reports whether the job has ended. A final phase never changes.
func (p Phase) Final() bool { return p == Succeeded || p == Failed || p == Aborted }

// Annotations that the author of a job may set on it.
const (
	// AnnotationTargetNode steers the job's Reservation to a node, as long as the
	// pod fits there.
	AnnotationTargetNode = "podmove/target-node"
	// AnnotationAfter lists, with commas between them, the names of jobs that
	// must have ended, and their evicted pods be gone, before this one is admitted.
	AnnotationAfter = "podmove/after"
)

// fallbackTTL bounds a job that has no ttl of its own.
const fallbackTTL = 30 * time.Minute

// NewJob returns a job that moves pod, ready to be created. Its ttl is the
// configured default, plus the pod's grace period where the job has to
// wait for that. The API server completes its name.
func NewJob(cfg *Config, pod *kube.Pod) *Job {
	cfg = cfg.orDefault()
	job := &Job{
		TypeMeta:   kube.TypeMeta{APIVersion: APIVersion, Kind: Kind},
		ObjectMeta: kube.ObjectMeta{GenerateName: pod.Name + "-"},
		Spec: Spec{
			PodRef: kube.ObjectReference{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
			Mode:   cfg.mode(""),
		},
	}
	extra := lead(cfg, job, pod, job.Spec.Mode)
	if job.Spec.Mode == EvictDirectly { // it ends when the pod is gone
		extra = gracePeriod(cfg, job, pod)
	}
	if ttl := cfg.jobTTL(); ttl > 0 {
		job.Spec.TTL = kube.DurationOf(ttl + extra)
	}
	return job
}

// Key implements [kube.Object].
func (j *Job) Key() kube.Key { return kube.Key{Kind: Kind, Name: j.Name} }

// Deadline is the time by which the job ends. It is zero for a job that has not
// been created yet.
func (j *Job) Deadline() time.Time {
	if j.CreationTimestamp.IsZero() {
		return time.Time{}
	}
	return j.CreationTimestamp.Time().Add(j.ttl())
}

// ttl is rounded up to the whole seconds in which the API keeps time.
func (j *Job) ttl() time.Duration {
	const longest = 100 * 365 * 24 * time.Hour // leaves room to add to it
	if ttl, err := j.Spec.TTL.Parse(); err == nil && ttl > 0 {
		return (min(ttl, longest) + time.Second - 1).Truncate(time.Second)
	}
	return fallbackTTL
}

// endsBefore reports whether the deadline is earlier than t.
func (j *Job) endsBefore(t time.Time) bool {
	deadline := j.Deadline()
	return !deadline.IsZero() && deadline.Before(t)
}

// Validate names the first field of the spec that is malformed. The CRD lets
// such jobs through, so they decode; [Step] fails them with [ReasonInvalidSpec].
func (j *Job) Validate() error {
	spec := &j.Spec
	if !isName(spec.PodRef.Namespace) || !isName(spec.PodRef.Name) {
		return fmt.Errorf("%w: it needs the namespace and name of a pod, and has %q and %q",
			errPodRef, spec.PodRef.Namespace, spec.PodRef.Name)
	}
	if kind := spec.PodRef.Kind; kind != "" && kind != kube.KindPod {
		return fmt.Errorf("%w: its kind is %q, and only a Pod can move", errPodRef, kind)
	}
	if err := cmp.Or(spec.Mode, ReservationFirst).Validate(); err != nil {
		return fmt.Errorf("spec.mode: %w", err)
	}
	if err := checkDuration(spec.TTL); err != nil {
		return fmt.Errorf("spec.ttl: %w", err)
	}
	if err := checkDeleteOptions(spec.DeleteOptions); err != nil {
		return fmt.Errorf("spec.deleteOptions.%w", err)
	}
	if name := j.referencedReservation(); name != "" && !isName(name) {
		return fmt.Errorf("spec.reservationOptions.reservationRef.name: %q is not a name", name)
	}
	if t := spec.ReservationOptions.Template; t != nil {
		if err := t.Err(); err != nil {
			return fmt.Errorf("spec.reservationOptions.template: %w", err)
		}
		if t.Name() != "" && !isName(t.Name()) {
			return fmt.Errorf("spec.reservationOptions.template.metadata.name: %q is not a name", t.Name())
		}
	}
	return nil
}

var errPodRef = errors.New("spec.podRef")

func checkDuration(d kube.Duration) error {
	if v, err := d.Parse(); err != nil || v < 0 {
		return fmt.Errorf("%q is not a duration such as 90s, 10m or 24h", string(d))
	}
	return nil
}

func checkDeleteOptions(o *kube.DeleteOptions) error {
	if o != nil && o.GracePeriodSeconds != nil && *o.GracePeriodSeconds < 0 {
		return fmt.Errorf("gracePeriodSeconds: %d is negative", *o.GracePeriodSeconds)
	}
	return nil
}

// isName reports whether s can name an object in a URL, by the API server's rule.
func isName(s string) bool {
	return s != "" && s != "." && s != ".." && len(s) <= 253 &&
		strings.IndexByte(s, '/') < 0 && strings.IndexByte(s, '%') < 0
}

func (j *Job) referencedReservation() string {
	if ref := j.Spec.ReservationOptions.ReservationRef; ref != nil {
		return ref.Name
	}
	return ""
}

func (j *Job) condition(typ string) *kube.Condition {
	return kube.FindCondition(j.Status.Conditions, typ)
}

// reached reports whether a condition is True.
func (j *Job) reached(typ string) bool {
	c := j.condition(typ)
	return c != nil && c.Status == kube.ConditionTrue
}

// served reports whether the pod was pending when the job began to wait, and has a node now.
func (j *Job) served(pod *kube.Pod) bool {
	seen := j.condition(conditionPodIdentified)
	return seen != nil && seen.Reason == ReasonUnschedulable && pod.Spec.NodeName != ""
}

// begun reports whether the job may have touched its pod. Intent is recorded
// before the deed, so a job that has not begun has certainly not.
func (j *Job) begun() bool { return j.intent() != nil }

// intent is the record of the job's eviction or, before that, of its release.
func (j *Job) intent() *kube.Condition {
	if c := j.condition(ConditionEviction); c != nil {
		return c
	}
	return j.condition(ConditionPodReleased)
}
