package migration

import (
	"errors"
	"slices"
	"time"

	"github.com/podmove/podmove/reservation"
)

// retention is how long after its deadline a finished job is kept for people to read.
const retention = 5 * time.Minute

// cleanUp serves a job that has ended, however it came to: it puts a released pod
// back, gives up the room, and only then lets the job go.
func (s *step) cleanUp() {
	held := slices.Index(s.job.Finalizers, finalizer)
	switch {
	case !s.mustRestore() && s.ownRoom() == nil && held < 0:
		s.result.DeleteAt = s.job.Deadline().Add(retention)
		if at := s.job.admittedAt(); !at.IsZero() && at.Add(s.cfg.RateWindow()).After(s.result.DeleteAt) {
			s.result.DeleteAt = at.Add(s.cfg.RateWindow())
		}
	case s.roomStillNeeded() || !s.confirmed() || s.undo():
	default:
		next := *s.job
		next.Finalizers = slices.Delete(slices.Clone(next.Finalizers), held, held+1)
		s.result.Patch = &Patch{Job: &next, before: s.job}
	}
}

// startCleanUp sends the first action of the clean-up along with the final patch,
// where what has been seen is ground enough.
func (s *step) startCleanUp() {
	s.result.WakeAt = time.Time{}
	s.until(s.now.Time().Add(minBackOff))
	r := s.ownRoom()
	// Taken is for good, so even a cache can be believed on that.
	taken := r != nil && errors.Is(r.Usable(s.now.Time()), reservation.ErrTaken)
	if (s.obs.live || !s.begun || taken && !s.obs.released()) && !s.roomStillNeeded() {
		s.undo()
	}
}

// undo takes one step back, and reports whether there was one to take.
func (s *step) undo() bool {
	if s.mustRestore() {
		s.result.Action = rewritePod(RestorePod, s.obs.pod, restored(s.obs.pod))
		s.until(s.now.Time().Add(maxBackOff))
	} else if r := s.ownRoom(); r != nil {
		s.delete(r)
	}
	// The status is final, so only an event can tell.
	if f, a := s.obs.Failure, s.result.Action; f != nil && a != nil && f.Action == a.Kind && f.Code != 409 {
		s.emit(Event{Warning: true, Reason: ReasonFailedCleanUp, Message: f.describe()})
	}
	return s.result.Action != nil
}

func (s *step) mustRestore() bool {
	return s.obs.released() && !s.obs.left()
}

// ownRoom is the Reservation that the job made and has not deleted yet.
func (s *step) ownRoom() *reservation.Reservation {
	if r := s.obs.reservation; r != nil && !r.Terminating() && s.job.made(r) {
		return r
	}
	return nil
}

// roomStillNeeded reports whether the job was stopped between its eviction and the
// arrival of its replacement, or of a sibling's. The room is then kept, at most until the deadline.
func (s *step) roomStillNeeded() bool {
	o, r := &s.obs, s.ownRoom()
	if r == nil || !s.begun || o.claim.surges() || !o.left() || s.job.Status.PodRef != nil || r.Usable(s.now.Time()) != nil {
		return false
	}
	arrived := o.replacement != nil && o.replacement.Spec.NodeName != ""
	return !arrived && !o.abandoned() && s.until(s.job.Deadline()) || s.owesRoom()
}
