package migration

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/podmove/podmove/internal/cow"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

const (
	// maxDiscards is how often a job replaces its own Reservation before it gives up.
	maxDiscards = 5
	// annotationSteered marks a Reservation that was kept from nodes other than the pod's own.
	annotationSteered = "podmove/steered"
)

// reserve reports whether the job has a Reservation that holds room and is free to take.
func (s *step) reserve() bool {
	c, r := &s.obs.claim, s.obs.reservation
	switch {
	case r == nil && c.own:
		s.createReservation()
	case r == nil || !c.own && !s.isReferenced(r):
		if s.confirmed() {
			s.fail(ReasonMissingReservation, "the Reservation "+c.reservation+" that the job refers to does not exist")
		}
	case c.own && !s.job.made(r):
		if s.confirmed() {
			s.fail(ReasonReservationUnsuitable, "a Reservation named "+r.Name+" exists and is not this job's: "+
				"choose another name in the template, or use it through reservationRef")
		}
	case c.own && s.discarded(r):
		s.finishDiscarding(r)
	default:
		return s.usable(r)
	}
	return false
}

func (s *step) isReferenced(r *reservation.Reservation) bool {
	ref := s.job.Spec.ReservationOptions.ReservationRef
	return ref == nil || ref.UID == "" || ref.UID == r.UID
}

func (s *step) usable(r *reservation.Reservation) bool {
	switch err := r.Usable(s.now.Time()); {
	case err == nil:
		s.until(r.ExpiresAt().Add(time.Second))
		return true
	case errors.Is(err, reservation.ErrNotAvailable):
		s.awaitReservation(r)
	case errors.Is(err, reservation.ErrUnschedulable):
		s.wait(ConditionReservationScheduled, ReasonUnschedulable, "the Reservation has spec.unschedulable set, so that no pod may take it")
	case errors.Is(err, reservation.ErrTerminating):
		s.lose(r, ReasonReservationTerminating, "is being deleted")
	case errors.Is(err, reservation.ErrExpired):
		s.lose(r, ReasonReservationExpired, "has expired")
	case errors.Is(err, reservation.ErrTaken):
		s.lose(r, ReasonReservationTaken, "was taken by another pod")
	default:
		s.reject(r, err)
	}
	return false
}

// awaitReservation waits for the scheduler, and repeats what it has to say.
func (s *step) awaitReservation(r *reservation.Reservation) {
	reason, message := ReasonReserving, "waiting for the scheduler to place the Reservation"
	if c := kube.FindCondition(r.Status.Conditions, "Scheduled"); c != nil && c.Status == kube.ConditionFalse {
		if r.Annotations[annotationSteered] != "" && s.steeredAmiss(r) {
			s.lose(r, ReasonUnschedulable, "no longer fits on the nodes that it was steered to")
			return
		}
		reason = ReasonUnschedulable
		if c.Message != "" {
			message = c.Message
		}
	} else if c := s.job.condition(ConditionReservationCreated); c != nil && c.Reason == ReasonReserving &&
		s.until(c.LastProbeTime.Time().Add(quiet)) {
		return
	}
	s.reach(ConditionReservationCreated, "", "")
	s.wait(ConditionReservationScheduled, reason, message)
}

// steeredAmiss reports whether r has no node left while the pod could go elsewhere.
func (s *step) steeredAmiss(r *reservation.Reservation) bool {
	if s.until(r.CreationTimestamp.Time().Add(quiet)) || firstNode(s.obs.state.FitReservation(r), nil) != nil {
		return false
	}
	move := MoveOf(s.cfg, s.obs.pod, s.obs.claim.mode)
	return firstNode(s.obs.state.FitMove(move), s.job.list(annotationAvoid)) != nil
}

func (s *step) createReservation() {
	if s.backingOff(ConditionReservationCreated) {
		return
	}
	// The first attempt needs no live read: at worst the Reservation exists already.
	if s.job.condition(ConditionReservationCreated) != nil && !s.confirmed() {
		return
	}
	c, pod := &s.obs.claim, s.obs.pod
	if !c.unscheduled && !s.hasTime() {
		return
	}
	r, err := s.buildReservation(pod)
	if hopeless, ok := errors.AsType[*noDestination](err); ok {
		s.wait(ConditionReservationScheduled, ReasonUnschedulable, hopeless.Error())
		return
	} else if err != nil {
		s.fail(ReasonInvalidSpec, "cannot build a Reservation: "+err.Error())
		return
	}
	if s.job.condition(ConditionReservationScheduled) != nil { // that was about its predecessor
		s.put(ConditionReservationScheduled, kube.ConditionFalse, ReasonReserving, "")
		s.edit().NodeName = ""
	}
	s.lift(ConditionEvictionAllowed)
	s.attempt(&Action{Kind: CreateReservation, Target: r.Key(), Reservation: r},
		ConditionReservationCreated, ReasonReserving, "reserving room for pod "+c.pod.scope+"/"+c.pod.name)
}

func (s *step) buildReservation(pod *kube.Pod) (*reservation.Reservation, error) {
	job, now := s.job, s.now.Time()
	options := reservation.Options{
		Name:     s.obs.claim.reservation,
		Template: job.Spec.ReservationOptions.Template,
		Now:      now,
		// It outlives the job, which releases it. The ttl is for a controller that never comes back.
		TTL:     job.ttl() + time.Minute,
		Exclude: job.list(annotationAvoid),
	}
	if job.UID != "" { // so that deleting the job releases the room
		options.OwnerReferences = []kube.OwnerReference{{APIVersion: APIVersion, Kind: Kind, Name: job.Name, UID: job.UID}}
	}
	if s.obs.claim.unscheduled {
		return reservation.ForPod(pod, options)
	}
	return steer(s.obs.state, MoveOf(s.cfg, pod, s.obs.claim.mode), options, job.Annotations[AnnotationTargetNode])
}

// lose gives up on a Reservation that is of no more use. The job's own is noted
// and deleted, to be made anew.
func (s *step) lose(r *reservation.Reservation, reason, what string) {
	if !s.confirmed() {
		return
	}
	message := "the Reservation " + r.Name + " " + what
	discarded := s.job.list(annotationDiscarded)
	if !s.obs.claim.own {
		s.fail(reason, message)
		return
	}
	if len(discarded) >= maxDiscards {
		s.fail(reason, fmt.Sprintf("%s, after %d earlier ones were lost", message, len(discarded)))
		return
	}
	next := *s.stored
	next.Annotations = cow.With(next.Annotations, annotationDiscarded, strings.Join(append(discarded, r.UID), ","))
	s.result.Patch = &Patch{Job: &next, before: s.stored}
	s.result.Events = []Event{{Warning: true, Reason: reason, Message: message + "; reserving again"}}
	s.delete(r)
}

// reject fails the job for a flaw that a new Reservation would have too.
func (s *step) reject(r *reservation.Reservation, flaw error) {
	if s.confirmed() {
		s.fail(ReasonReservationUnsuitable, fmt.Sprintf("the Reservation %s will not do: %v", r.Name, flaw))
	}
}

func (s *step) discarded(r *reservation.Reservation) bool {
	return s.job.Annotations[annotationDiscarded] != "" && slices.Contains(s.job.list(annotationDiscarded), r.UID)
}

func (s *step) finishDiscarding(r *reservation.Reservation) {
	if r.Terminating() {
		s.wait(ConditionReservationScheduled, ReasonReservationTerminating,
			"the job's earlier Reservation is still being deleted: see its finalizers")
	} else if s.confirmed() {
		s.delete(r)
	}
}

func (s *step) delete(r *reservation.Reservation) {
	if !r.Terminating() {
		s.result.Action = deleteReservation(r)
		s.until(s.now.Time().Add(maxBackOff))
	}
}

// noteReserved puts the Reservation's node on the job. It is called with the next
// thing that there is to say, and so costs no write of its own.
func (s *step) noteReserved() {
	node := s.obs.reservation.Status.NodeName
	s.reach(ConditionReservationCreated, "", "")
	if s.job.Status.NodeName != node || !s.job.reached(ConditionReservationScheduled) {
		s.announce(ConditionReservationScheduled, kube.ConditionTrue, "", "room is reserved on node "+node)
		s.edit().NodeName = node
	}
}
