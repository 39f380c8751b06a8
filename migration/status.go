package migration

import (
	"cmp"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration/kube"
)

// An Event is news about a job, to be published once the patch that it comes with, if any, has been applied.
type Event struct {
	Warning bool
	Reason  string
	Message string
}

// An editor changes a job's status, copying the job at the first real change.
// Saying again what the status already says changes nothing and allocates nothing.
type editor struct {
	stored *Job
	job    *Job // stored, or the edited copy
	now    kube.Time
	events []Event
}

func newEditor(job *Job, now kube.Time) editor { return editor{stored: job, job: job, now: now} }

func (e *editor) edit() *Status {
	if e.job == e.stored {
		next, old := *e.stored, e.stored.Status.Conditions
		next.Status.Conditions = append(make([]kube.Condition, 0, len(old)+4), old...)
		e.job = &next
	}
	return &e.job.Status
}

func (e *editor) patch() *Patch {
	if e.job == e.stored {
		return nil
	}
	return &Patch{Job: e.job, Status: true, before: e.stored}
}

// put sets a condition and returns it, for use until the next put.
func (e *editor) put(typ string, status kube.ConditionStatus, reason, message string) *kube.Condition {
	st := e.edit()
	c := kube.FindCondition(st.Conditions, typ)
	if c == nil {
		st.Conditions = append(st.Conditions, kube.Condition{Type: typ})
		c = &st.Conditions[len(st.Conditions)-1]
	}
	if c.Status != status {
		c.Status, c.LastTransitionTime = status, e.now
	}
	c.Reason, c.Message = reason, message
	return c
}

// announce sets a condition, and makes it the job's headline and an event.
func (e *editor) announce(typ string, status kube.ConditionStatus, reason, message string) {
	e.put(typ, status, reason, message)
	st := e.edit()
	st.Status, st.Reason, st.Message = typ, reason, message
	if message != "" {
		warning := reason == ReasonFailedEvict || reason == ReasonFailedRelease ||
			reason == ReasonFailedCreateReservation || reason == ReasonUnschedulable
		e.emit(Event{Warning: warning, Reason: cmp.Or(reason, typ), Message: message})
	}
}

func (e *editor) emit(event Event) {
	if e.events == nil {
		e.events = make([]Event, 0, 3)
	}
	e.events = append(e.events, event)
}

// reach marks a condition True, once.
func (e *editor) reach(typ, reason, message string) {
	if !e.job.reached(typ) {
		e.announce(typ, kube.ConditionTrue, reason, message)
	}
}

// lift marks a condition True if the job ever waited on it.
func (e *editor) lift(typ string) {
	if c := e.job.condition(typ); c != nil && c.Status != kube.ConditionTrue {
		e.put(typ, kube.ConditionTrue, "", "")
	}
}

// says reports whether this wait is already the job's headline.
func (e *editor) says(typ, reason, message string) bool {
	st, c := &e.job.Status, e.job.condition(typ)
	return c != nil && c.Status == kube.ConditionFalse && c.Reason == reason && c.Message == message &&
		st.Status == typ && st.Reason == reason
}

// await says what the job waits for.
func (e *editor) await(typ, reason, message string) {
	if !e.says(typ, reason, message) {
		e.announce(typ, kube.ConditionFalse, reason, message)
	}
}

// end gives the job its final phase.
func (e *editor) end(phase Phase, reason, message string) {
	st := e.edit()
	st.Phase, st.Reason, st.Message = phase, reason, message
	if phase == Succeeded {
		st.Status = "Complete"
	}
	e.emit(Event{Warning: phase == Failed, Reason: cmp.Or(reason, st.Status), Message: message})
}

// forbid fails the job under Koordinator's one reason for all refusals, and
// keeps the rule's own code on a condition.
func (e *editor) forbid(typ string, d evict.Decision) {
	message := d.String()
	e.put(typ, kube.ConditionFalse, string(d.First().Code), message)
	e.edit().Status = typ
	e.end(Failed, ReasonForbidden, message)
}
