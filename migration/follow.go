package migration

import (
	"fmt"
	"slices"
	"time"

	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// follow sees a job through once its pod has left.
func (s *step) follow() {
	c := &s.obs.claim
	switch {
	case c.mode == EvictDirectly:
		if !s.obs.gone() {
			s.linger(ConditionEviction, ReasonEvicting, s.lingering())
		} else if s.confirmed() {
			s.noteEvicted()
			s.finish(Succeeded, "", "pod "+c.pod.String()+" is gone from node "+c.node)
		}
	case s.job.reached(ConditionBoundPodReady) && s.job.Status.PodRef != nil: // a surge, which saw that first
		if !s.obs.gone() || s.confirmed() {
			s.succeed()
		}
	case s.replacementReady():
		s.succeed()
	}
}

func (s *step) lingering() string {
	if s.obs.pod.Terminating() {
		return "the pod was evicted and is still shutting down"
	}
	return "the pod was asked to leave, and its operator has not removed it yet"
}

// replacementReady reports whether the replacement is Ready on another node. It
// puts that pod on the job as soon as it is bound.
func (s *step) replacementReady() bool {
	p := s.obs.replacement
	if p == nil || p.Spec.NodeName == "" {
		s.awaitReplacement()
		return false
	}
	if !s.noteBound(p) {
		return false
	}
	switch c := &s.obs.claim; {
	case p.Spec.NodeName == c.node:
		s.fail(ReasonSameNode, fmt.Sprintf("the replacement %s/%s came back to node %s: cordoning the node would help",
			p.Namespace, p.Name, c.node))
	case p.Terminating() || p.Finished() && p.Status.Phase != kube.PodSucceeded:
		s.replacementLost()
	case p.Ready() || p.Finished(): // a batch pod may run to completion between two looks
		return true
	default:
		s.await(ConditionBoundPodReady, ReasonWaitForReady, "waiting for the replacement to be Ready")
	}
	return false
}

// awaitReplacement serves a job whose replacement is not to be seen on any node.
func (s *step) awaitReplacement() {
	o := &s.obs
	switch {
	case o.wanted.uid != "" && o.replacement == nil:
		s.replacementLost()
	case o.abandoned():
		s.fail(ReasonNoReplacement, fmt.Sprintf("no replacement is coming: %s %s was scaled down or deleted",
			o.claim.controller.scope, o.claim.controller.name))
	case !o.gone() && !o.released() && (!o.pod.Terminating() || !o.claim.countsPods()):
		s.linger(ConditionEviction, ReasonEvicting, s.lingering())
	case o.claim.reservation == "":
		s.linger(ConditionPodScheduled, ReasonUnschedulable, "waiting for the replacement to be created and scheduled")
	default:
		s.linger(ConditionPodBoundReservation, ReasonWaitForBind, "waiting for the replacement to be created and scheduled")
	}
}

// linger says what the job waits for, but only if the wait is longer than usual.
func (s *step) linger(typ, reason, message string) {
	if s.until(s.job.intent().LastProbeTime.Time().Add(quiet)) {
		return
	}
	if typ != ConditionEviction {
		s.noteDeparture()
	}
	s.wait(typ, reason, message)
}

func (s *step) replacementLost() {
	s.fail(ReasonReplacementLost, "the replacement "+s.obs.wanted.String()+" went away before the move was complete")
}

// noteBound records the replacement, and reports false if it is too early to be sure of it.
func (s *step) noteBound(p *kube.Pod) bool {
	if s.job.Status.PodRef != nil {
		return true
	}
	o, node := &s.obs, p.Spec.NodeName
	housed := housedIn(o.reservation, p)
	// A pod outside the Reservation was picked by counting, which a lagging cache can upset.
	if !housed && (s.owesRoom() || !s.confirmed()) {
		return false
	}
	s.noteDeparture()
	where := "the replacement " + p.Namespace + "/" + p.Name + " is bound to node " + node
	if housed {
		s.reach(ConditionReservationBound, "", "")
		s.reach(ConditionPodBoundReservation, "", where)
	} else {
		s.announce(ConditionPodScheduled, kube.ConditionTrue, "", where)
		if o.claim.reservation != "" && node != s.job.Status.NodeName {
			s.put(ConditionPodBoundReservation, kube.ConditionFalse, ReasonMovedElsewhere,
				"the room was reserved on node "+s.job.Status.NodeName)
		}
	}
	st := s.edit()
	st.NodeName, st.PodRef = node, &kube.ObjectReference{Namespace: p.Namespace, Name: p.Name, UID: p.UID}
	return true
}

// owesRoom reports whether a new pod has just taken another Reservation and left
// the job's free. A sibling job may be evicting on the strength of that other one,
// and then its replacement needs this room. If it is not, it deletes the taken one.
func (s *step) owesRoom() bool {
	o := &s.obs
	if !o.claim.countsPods() || o.reservation == nil || o.reservation.Usable(s.now.Time()) != nil || !s.until(s.job.Deadline()) {
		return false
	}
	for p := range s.job.baseline().newPods(o.state, o.claim.controller.uid) {
		name, uid := reservation.AllocatedTo(p)
		if r := o.state.Reservation(name); r != nil && r.UID == uid && r.AllocatesOnce() && s.until(boundAt(p).Add(quiet)) {
			return true
		}
	}
	return false
}

func boundAt(p *kube.Pod) time.Time {
	if c := kube.FindCondition(p.Status.Conditions, "PodScheduled"); c != nil {
		return c.LastTransitionTime.Time()
	}
	return p.CreationTimestamp.Time()
}

// housedIn reports whether p has taken the Reservation, which may be nil. The
// scheduler records that on both, and either may be seen first.
func housedIn(r *reservation.Reservation, p *kube.Pod) bool {
	if r == nil || r.Status.NodeName != p.Spec.NodeName {
		return false
	}
	if slices.ContainsFunc(r.Status.CurrentOwners, func(o kube.ObjectReference) bool { return o.UID == p.UID }) {
		return true
	}
	_, uid := reservation.AllocatedTo(p)
	return uid != "" && uid == r.UID
}

// noteDeparture records what the pod's leaving, or its release, shows to have worked.
func (s *step) noteDeparture() {
	if s.obs.released() {
		s.reach(ConditionPodReleased, "", "")
	}
	if s.obs.left() {
		s.noteEvicted()
	}
}

func (s *step) noteEvicted() {
	if s.job.condition(ConditionEviction) != nil {
		s.lift(ConditionEvictionAllowed)
		s.reach(ConditionEviction, ReasonEvictComplete, "")
	}
}

func (s *step) succeed() {
	s.noteEvicted()
	s.reach(ConditionBoundPodReady, "", "")
	st := &s.job.Status
	reason, message := "", "pod "+st.PodRef.Namespace+"/"+st.PodRef.Name+" is Ready on node "+st.NodeName
	if c := s.job.condition(ConditionPodBoundReservation); c != nil && c.Reason == ReasonMovedElsewhere {
		reason, message = ReasonMovedElsewhere, message+", though "+c.Message
	}
	s.finish(Succeeded, reason, message)
}
