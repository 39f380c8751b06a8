package cluster

import (
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// A Move says how a pod gives way to its replacement.
type Move struct {
	// Pod is the pod to be replaced.
	Pod *kube.Pod
	// Stays is nil if the pod is gone when the replacement is scheduled. Otherwise
	// it is the pod as it will be then, which may have other labels.
	Stays *kube.Pod
	// Reserved means that a Reservation must first be placed on the same node,
	// while the pod still runs as it is.
	Reserved bool
}

// FitMove asks which other nodes would take a pod's replacement, as
// [State.Recreated] foresees it. It does not change the State.
func (s *State) FitMove(m Move) *Fit {
	if m.Pod == nil {
		return s.Fit(nil)
	}
	m.Pod = s.Recreated(m.Pod)
	return &Fit{state: s, pod: m.Pod.Successor(), move: m}
}

// resident returns the entry of the pod that moves, if it takes room on a known node.
func (m *Move) resident(s *State) *pod {
	if m.Pod == nil {
		return nil
	}
	p := s.stored(m.Pod.Namespace, m.Pod.Name)
	if p == nil || p.obj.UID != m.Pod.UID || !p.resident || p.node.obj == nil {
		return nil
	}
	return p
}

// A booking judges the Reservation of a move.
type booking struct {
	now   Fit // beside the running pod
	later Fit // in the cluster that the replacement meets
}

// bookable judges the Reservation on a node that takes the replacement.
func (f *Fit) bookable(n *node) Verdict {
	if !f.sociable && len(n.holds)+len(n.nominees) == 0 && !f.demand.Required() {
		return Verdict{} // it asks of the node just what the replacement does
	}
	if f.booking == nil {
		r := reservationFor(f.move.Pod)
		f.booking = &booking{now: *f.state.FitReservation(r)}
		f.booking.later = f.booking.now
		f.booking.later.move = Move{Pod: f.move.Pod, Stays: f.move.Stays}
	}
	v := f.booking.now.on(n)
	if !v.Rejected() {
		if f.demand.Required() && !f.demand.Matches(f.booking.now.reservation, n.obj) {
			return broken(RuleReservation, "")
		}
		return v
	}
	if later := f.booking.later.on(n); later.Rejected() {
		return later
	}
	return v.under(RuleOwnReservation)
}

// reservationFor builds the Reservation that a job would make for a pod.
func reservationFor(p *kube.Pod) *reservation.Reservation {
	options := reservation.Options{Name: "move"}
	if p.Controller() == nil {
		// Only a job's template could name the owners, and they do not bear on room.
		unbound := *p
		unbound.Spec.NodeName, options.Exclude = "", []string{p.Spec.NodeName}
		p = &unbound
	}
	r, _ := reservation.ForPod(p, options) // it has a name and an owner
	return r
}
