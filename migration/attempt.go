package migration

import (
	"fmt"
	"time"

	"github.com/podmove/podmove/migration/kube"
)

// An action that may need several attempts keeps its schedule on a False
// condition: lastTransitionTime is the first attempt and lastProbeTime the latest.

const (
	minBackOff = 2 * time.Second
	// maxBackOff is short, so that a job goes on within seconds of an obstacle's removal.
	maxBackOff = 5 * time.Second
	// quiet is how long an ordinary wait may last before it is worth a write.
	quiet = 10 * time.Second
)

// attempt records the intent and returns the action with it. The caller's
// version-checked write of that record is what keeps a stale job from acting.
func (s *step) attempt(action *Action, typ, reason, message string) {
	s.start()
	c := s.job.condition(typ)
	if c != nil && c.Status == kube.ConditionFalse {
		reason, message = c.Reason, c.Message // a retry keeps the last failure on show
	}
	s.await(typ, reason, message)
	c = s.put(typ, kube.ConditionFalse, reason, message)
	c.LastProbeTime = s.now
	s.until(retryAt(c))
	s.result.Action = action
}

func retryAt(c *kube.Condition) time.Time {
	last := c.LastProbeTime.Time()
	tried := last.Sub(c.LastTransitionTime.Time())
	return last.Add(min(max(tried/2, minBackOff), maxBackOff).Truncate(time.Second))
}

// backingOff reports whether the latest attempt is too recent to repeat. If that
// attempt is known to have failed, it puts the failure on the job.
func (s *step) backingOff(typ string) bool {
	c := s.job.condition(typ)
	if c == nil || c.Status != kube.ConditionFalse || c.LastProbeTime.IsZero() {
		return false
	}
	// An attempt from the future was made by a controller with a faster clock.
	if c.LastProbeTime.Time().After(s.now.Time().Add(quiet)) || !s.until(retryAt(c)) {
		return false
	}
	if f := s.obs.Failure; f != nil {
		if failed, reason := f.condition(); failed == typ {
			s.await(typ, reason, f.describe())
		}
	}
	return true
}

// lastAttemptSettled gives the caches time to show what became of a release or an eviction.
func (s *step) lastAttemptSettled() bool {
	return !s.begun || !s.backingOff(ConditionEviction) && (s.obs.released() || !s.backingOff(ConditionPodReleased))
}

// condition says where on the job the failure belongs, if anywhere.
func (f *Failure) condition() (typ, reason string) {
	switch f.Action {
	case CreateReservation:
		if f.Code != 409 { // "already exists": an earlier attempt worked
			return ConditionReservationCreated, ReasonFailedCreateReservation
		}
	case ReleasePod:
		return ConditionPodReleased, ReasonFailedRelease
	case EvictPod, DeletePod, SoftEvictPod:
		return ConditionEviction, ReasonFailedEvict
	}
	return "", ""
}

func (f *Failure) describe() string {
	if f.Code == 0 {
		return fmt.Sprintf("%s got no answer and will be retried: %s", f.Action, f.Message)
	}
	return fmt.Sprintf("%s was answered with %d and will be retried: %s", f.Action, f.Code, f.Message)
}
