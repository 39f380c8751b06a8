package migration

import (
	"errors"
	"fmt"
	"time"

	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

// A Result is what to do next for one job. The order matters:
//
//  1. If NeedLive is set, nothing else is. Call [Observation.Reread] and step again.
//  2. Send Patch. If that fails, drop the rest: the job was stale.
//  3. Publish Events and send Action. If that fails, put the [Failure] into the
//     job's next observation.
//  4. Step again when an object changes, or at WakeAt.
//
// A crash between any two of these is safe. Do not step one job from two
// goroutines at once.
type Result struct {
	NeedLive bool
	Patch    *Patch
	Events   []Event
	Action   *Action
	// WakeAt is when to step again if nothing changes. Zero means never.
	WakeAt time.Time
	// DeleteAt is set once the job has ended and holds nothing. From then on, no
	// limit depends on it and it may be deleted.
	DeleteAt time.Time
}

// Step decides the next move of one job, finished or not. It keeps nothing
// between calls, and allocates nothing while the job waits.
//
// It tries things out on the state that obs came from and leaves it as it was, so
// it needs the state's lock.
func Step(cfg *Config, job *Job, obs Observation, now time.Time) Result {
	if obs.job != job { // observed for another version of the job, or not at all
		state, failure := obs.state, obs.Failure
		if state == nil {
			state = cluster.New()
		}
		obs = Observe(state, job)
		obs.Failure = failure
	}
	s := step{editor: newEditor(job, kube.At(now)), cfg: cfg.orDefault(), obs: obs, begun: job.begun()}
	s.run()
	if s.needLive && obs.unread == nil {
		return Result{NeedLive: true}
	} else if s.needLive {
		s.editor, s.result = newEditor(job, s.now), Result{}
		s.readFailed(obs.unread)
	}
	if s.result.Patch == nil {
		s.result.Patch, s.result.Events = s.patch(), s.events
	}
	return s.result
}

// A step is one call of [Step] in progress. Each stage is a method that either
// reports true, to let the next stage go on, or says what happens instead.
type step struct {
	editor
	cfg      *Config
	obs      Observation
	begun    bool // of the stored job
	needLive bool
	result   Result
}

func (s *step) run() {
	if s.job.Status.Phase.Final() {
		s.cleanUp()
		return
	}
	deadline := s.job.Deadline()
	s.result.WakeAt = deadline
	switch {
	case s.job.Terminating():
		s.finish(Aborted, ReasonJobDeleted, "the job was deleted before it ended")
	case !deadline.IsZero() && !s.now.Time().Before(deadline):
		s.timeOut()
	case !s.wellFormed():
	case !s.obs.claim.admitted:
		s.awaitAdmission()
	default:
		s.advance()
	}
}

// advance is the story of a migration.
func (s *step) advance() {
	c := &s.obs.claim
	switch {
	case s.obs.left() && !s.begun:
		s.podMissing()
	case s.obs.released() && !s.begun: // the pod's cache is ahead of the job's
	case c.unscheduled:
		s.awaitScheduling()
	case s.obs.left():
		s.follow()
	case !s.mayStart() || !s.lastAttemptSettled():
	case s.obs.released():
		s.surge()
	case c.reservation != "" && !s.reserve():
	case c.surges():
		s.release()
	default:
		s.evict()
	}
}

// wellFormed fails a malformed job, unless it is too late to stop.
func (s *step) wellFormed() bool {
	if s.begun {
		return true
	}
	switch err := s.job.Validate(); {
	case err == nil:
		return true
	case errors.Is(err, errPodRef):
		s.fail(ReasonInvalidPodRef, err.Error())
	default:
		s.fail(ReasonInvalidSpec, err.Error())
	}
	return false
}

// awaitAdmission leaves the job to [Arbitrate], which cannot tell a missing pod
// from a lagging cache.
func (s *step) awaitAdmission() {
	if s.obs.gone() {
		s.podMissing()
	} else if s.job.served(s.obs.pod) {
		s.awaitScheduling()
	}
}

func (s *step) podMissing() {
	if !s.confirmed() {
		return
	}
	what := "does not exist"
	if !s.obs.gone() {
		what = "is being deleted, and not by this job"
	} else if s.obs.pod != nil {
		what = "is gone; the pod that has its name now is another"
	}
	s.fail(ReasonMissingPod, "pod "+s.obs.claim.pod.String()+" "+what)
}

// mayStart stands before everything that reserves, releases or evicts.
func (s *step) mayStart() bool {
	switch field := s.editedField(); {
	case field != "":
		s.fail(ReasonInvalidSpec, field+" was changed after the job was admitted: create a new job instead")
	case s.cfg.DryRun || len(s.cfg.deleteOptions(s.job).DryRun) > 0:
		c := &s.obs.claim
		s.finish(Aborted, ReasonDryRun, fmt.Sprintf("dry run: pod %v would move by %s", c.pod, c.mode))
	case s.job.Spec.Paused:
		s.wait(ConditionEvictionAllowed, CodePaused, pausedMessage)
	default:
		return true
	}
	return false
}

const pausedMessage = "the job is paused: clear spec.paused to let it go on"

func (s *step) editedField() string {
	c, spec := &s.obs.claim, &s.job.Spec
	switch {
	case c.damaged:
		return "an annotation that podmove wrote"
	case spec.PodRef.Namespace != c.pod.scope || spec.PodRef.Name != c.pod.name ||
		spec.PodRef.UID != "" && spec.PodRef.UID != c.pod.uid:
		return "spec.podRef"
	case spec.Mode != "" && spec.Mode != c.mode:
		return "spec.mode"
	case c.reservation != "" && s.job.referencedReservation() != "" && s.job.referencedReservation() != c.reservation:
		return "spec.reservationOptions.reservationRef"
	}
	return ""
}

// awaitScheduling serves a pod that has no node. There is nothing to evict: the
// job makes room, and is done once the pod is scheduled, in that room or not.
func (s *step) awaitScheduling() {
	c := &s.obs.claim
	if node := s.obs.pod.Spec.NodeName; node != "" {
		s.reach(ConditionPodScheduled, "", "")
		s.edit().NodeName = node
		s.finish(Succeeded, "", "pod "+c.pod.String()+" was scheduled to node "+node)
		return
	}
	if !s.mayStart() || c.reservation != "" && !s.reserve() {
		return
	}
	if c.reservation != "" {
		s.noteReserved()
	}
	s.wait(ConditionPodScheduled, ReasonUnschedulable, "waiting for the scheduler to place the pod")
}

// timeOut ends a job at its deadline, after one last look in case the move worked.
func (s *step) timeOut() {
	c := &s.obs.claim
	if (s.begun || c.unscheduled) && !s.confirmed() {
		return
	}
	if s.begun && s.obs.left() || c.unscheduled && !s.obs.left() && s.obs.pod.Spec.NodeName != "" {
		if s.advance(); s.job.Status.Phase.Final() {
			return
		}
	}
	message := "not done within " + s.job.ttl().String()
	if st := &s.job.Status; st.Message != "" {
		message += ": " + st.Message
	}
	s.fail(ReasonTimeout, message)
}

// confirmed reports whether the observation is live, and asks for one if not.
func (s *step) confirmed() bool {
	s.needLive = s.needLive || !s.obs.live
	return s.obs.live
}

// patience is how long past its deadline a job waits for a last look, in case its move worked.
const patience = time.Minute

// readFailed serves a job that needs a live read and cannot get one.
func (s *step) readFailed(err error) {
	s.until(s.now.Time().Add(minBackOff))
	switch st := &s.job.Status; {
	case st.Phase.Final():
		s.emit(Event{Warning: true, Reason: ReasonFailedCleanUp, Message: err.Error()})
	case s.job.endsBefore(s.now.Time().Add(-patience)):
		s.end(Failed, ReasonTimeout, "not done within "+s.job.ttl().String()+", as far as can be told: "+err.Error())
	case st.Reason != ReasonFailedRead: // once, since the wording may differ each time
		st = s.edit()
		st.Reason, st.Message = ReasonFailedRead, err.Error()
		s.emit(Event{Warning: true, Reason: st.Reason, Message: st.Message})
	}
}

func (s *step) fail(reason, message string) { s.finish(Failed, reason, message) }

// finish ends the job. Once the pod may have been touched, a cache is no ground for giving up.
func (s *step) finish(phase Phase, reason, message string) {
	if phase != Succeeded && s.begun && !s.confirmed() {
		return
	}
	s.end(phase, reason, message)
	s.startCleanUp()
}

// wait says what an admitted job waits for. After an attempt to evict, a lagging
// cache shows that attempt's own effects as obstacles, so news needs a live read.
func (s *step) wait(typ, reason, message string) {
	if s.says(typ, reason, message) || s.begun && !s.confirmed() {
		return
	}
	s.start()
	s.await(typ, reason, message)
}

// start marks the job as running, with the first thing that it has to say.
func (s *step) start() {
	if s.job.Status.Phase != Running {
		s.edit().Phase = Running
	}
	s.lift(ConditionAdmitted)
}

// until reports whether t is still ahead, and if so asks to be woken then.
func (s *step) until(t time.Time) bool {
	if !t.After(s.now.Time()) {
		return false
	}
	if s.result.WakeAt.IsZero() || t.Before(s.result.WakeAt) {
		s.result.WakeAt = t
	}
	return true
}
