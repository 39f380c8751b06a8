package migration

import (
	"errors"
	"fmt"
	"time"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// evict checks everything once more, on a live read, and removes the pod.
func (s *step) evict() {
	if s.cleared(s.obs.pod) {
		s.removePod()
	}
}

func (s *step) removePod() {
	c := &s.obs.claim
	s.lift(ConditionEvictionAllowed)
	s.attempt(removePod(s.cfg, s.job, s.obs.pod, s.now), ConditionEviction, ReasonEvicting,
		"evicting pod "+c.pod.scope+"/"+c.pod.name+" from node "+c.node)
}

// cleared is the last check before the pod is touched. What a cache can refuse
// comes first, so that a blocked job costs the API server nothing.
func (s *step) cleared(pod *kube.Pod) bool {
	c := &s.obs.claim
	if c.reservation != "" {
		if !s.roomSuits(pod) {
			return false
		}
		s.noteReserved()
	}
	return s.allowed(pod, c.surges()) && s.noRoomAtHome(pod) && s.hasTime() &&
		s.confirmed() && (c.reservation == "" || s.replacementFits(pod))
}

// allowed applies the rules again. The job has had its slots since admission, so
// the one limit that can hold it back now is on pods that have become unavailable.
func (s *step) allowed(pod *kube.Pod, extraPodComing bool) bool {
	state, now := s.obs.state, s.now.Time()
	scale := state.Scale(pod)
	facts := factsOf(s.cfg, state, s.job, pod, scale, now)
	budgets := countedBudgets(nil).of(state, pod, now)
	// An unknown owner's size is the pods on view, which other moves make too low.
	facts.StaysUp, facts.Budgeted = s.obs.claim.surges() || !scale.Known, len(budgets) > 0
	d := evict.Check(&s.cfg.Policy, pod, facts)
	d.Reasons = append(d.Reasons, evict.CheckBudgets(pod, budgets, 0, extraPodComing).Reasons...)
	d.Reasons = append(d.Reasons, ownerObstacles(s.cfg, state, s.job, pod, s.obs.claim.mode, facts.Waiver, 0, nil, now)...)
	load := evict.Load{Unavailable: max(unavailableBeside(pod, scale), 0), Surge: s.obs.claim.surges()}
	d.Reasons = append(d.Reasons, evict.CheckLimits(&s.cfg.Policy, pod, facts, load).Reasons...)
	return s.obey(d)
}

// obey reports whether d allows the job to go on, and otherwise waits or fails.
func (s *step) obey(d evict.Decision) bool {
	switch d.Verdict() {
	case evict.Deny:
		if !s.begun || s.confirmed() {
			s.forbid(ConditionEvictionAllowed, d)
			s.startCleanUp()
		}
	case evict.Wait:
		for _, r := range d.Reasons {
			s.until(r.Until)
		}
		s.wait(ConditionEvictionAllowed, string(d.First().Code), d.String())
	}
	return d.Verdict() == evict.Allow
}

// roomSuits reports whether the usable Reservation is one that the replacement could have.
func (s *step) roomSuits(pod *kube.Pod) bool {
	r, c := s.obs.reservation, &s.obs.claim
	arrival := s.now.Time().Add(lead(s.cfg, s.job, pod, c.mode) + margin)
	if r.Status.NodeName == c.node {
		s.reject(r, errors.New("it is on node "+c.node+", which the pod is to leave"))
	} else if err := r.Holds(s.obs.state.Recreated(pod).Successor()); err != nil {
		s.reject(r, err)
	} else if expiry := r.ExpiresAt(); !expiry.IsZero() && expiry.Before(arrival) {
		s.lose(r, ReasonReservationExpired, "expires at "+kube.At(expiry).String()+", before the replacement could take it")
	} else {
		return true
	}
	return false
}

// occupied reports whether a pod says that it has taken r. The scheduler writes
// that on the pod before it binds it, and on the Reservation some time after.
func occupied(state *cluster.State, r *reservation.Reservation) bool {
	if r.AllocatesOnce() {
		for p := range state.PodsOn(r.Status.NodeName) {
			if !p.Finished() && housedIn(r, p) {
				return true
			}
		}
	}
	return false
}

// replacementFits is the promise of no round trip: the scheduler placed the
// Reservation beside the running pod, and the replacement meets another cluster.
func (s *step) replacementFits(pod *kube.Pod) bool {
	r := s.obs.reservation
	if s.obs.node == nil {
		s.lose(r, ReasonReservationExpired, "is on node "+r.Status.NodeName+", which is gone")
		return false
	}
	if occupied(s.obs.state, r) {
		s.lose(r, ReasonReservationTaken, "was taken by another pod")
		return false
	}
	move := MoveOf(s.cfg, pod, s.obs.claim.mode)
	move.Reserved = false // it has its place already
	verdict := verdictWith(s.obs.state, move, s.obs.node, r)
	if verdict.Fits() || verdict.Unknown() && s.obs.claim.surges() {
		return true
	}
	what := fmt.Sprintf("is on node %s, where the replacement could not run: %v", r.Status.NodeName, verdict)
	if s.obs.claim.own {
		s.lose(r, ReasonReservationUnsuitable, what)
	} else {
		s.wait(ConditionEvictionAllowed, ReasonReservationUnsuitable, "the Reservation "+r.Name+" "+what)
		s.until(s.now.Time().Add(maxBackOff))
	}
	return false
}

// verdictWith judges a move to a node, with fresh copies of the node and its Reservation.
func verdictWith(state *cluster.State, move cluster.Move, node *kube.Node, r *reservation.Reservation) (v cluster.Verdict) {
	state.Try(func() bool {
		if state.Node(node.Name) != node {
			state.Set(node)
		}
		if state.Reservation(r.Name) != r {
			state.Set(r)
		}
		v = state.FitMove(move).On(node.Name)
		return false
	})
	return v
}

// noRoomAtHome waits while the replacement would be drawn back to the pod's own node.
func (s *step) noRoomAtHome(pod *kube.Pod) bool {
	if s.obs.claim.mode == EvictDirectly || !s.cfg.knowsReservations(pod) {
		return true
	}
	r := reservationBeside(s.obs.state, pod, s.now.Time())
	if r != nil {
		s.until(r.ExpiresAt().Add(time.Second))
		s.wait(ConditionEvictionAllowed, CodeReservationOnSourceNode, fmt.Sprintf(
			"the replacement could take the Reservation %s on node %s and so come back: cordon the node, or delete that Reservation",
			r.Name, pod.Spec.NodeName))
	}
	return r == nil
}

func reservationBeside(state *cluster.State, pod *kube.Pod, now time.Time) *reservation.Reservation {
	if closedTo(state.Node(pod.Spec.NodeName), pod) {
		return nil
	}
	for r := range state.ReservationsOn(pod.Spec.NodeName) {
		if r.Usable(now) == nil && r.Owns(pod.Successor()) {
			return r
		}
	}
	return nil
}

// hasTime keeps a job from starting what its deadline would cut short.
func (s *step) hasTime() bool {
	need := lead(s.cfg, s.job, s.obs.pod, s.obs.claim.mode) + margin
	if s.job.endsBefore(s.now.Time().Add(need)) {
		// What held the job up until now is the better explanation.
		if st := &s.job.Status; st.Reason == "" || st.Reason == ReasonReserving {
			s.wait(ConditionEvictionAllowed, CodeTooLittleTime, tooLittleTime(s.job, need))
		}
		return false
	}
	return true
}

// margin is the least time that a replacement needs to be scheduled and to start.
const margin = 5 * time.Second

// lead is the part of a move's duration that the cluster's settings dictate: a
// ReplicaSet replaces a pod at once, and other controllers wait until it is gone.
func lead(cfg *Config, job *Job, pod *kube.Pod, mode Mode) time.Duration {
	c := claim{controller: controllerOf(pod)}
	if pod.Spec.NodeName == "" || mode != ReservationFirst || c.countsPods() {
		return 0
	}
	return gracePeriod(cfg, job, pod)
}

func gracePeriod(cfg *Config, job *Job, pod *kube.Pod) time.Duration {
	if grace := cfg.deleteOptions(job).GracePeriodSeconds; grace != nil {
		return time.Duration(min(*grace, 1<<31)) * time.Second
	}
	return pod.GracePeriod()
}

func tooLittleTime(job *Job, need time.Duration) string {
	return fmt.Sprintf("the move needs at least %v and the job ends at %v: raise spec.ttl", need, kube.At(job.Deadline()))
}
