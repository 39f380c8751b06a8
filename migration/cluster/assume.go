package cluster

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// The reasons why [State.Assume] refuses, besides those of package reservation.
var (
	ErrNotFound = errors.New("not found")
	ErrNoRoom   = errors.New("no room")
	ErrConflict = errors.New("the pod has another place")
)

// Assume counts a pod as bound to a node before any informer says so, and as an
// owner of the Reservation with that UID unless the UID is empty. The assumption
// lasts through updates of the pod, the node and the Reservation. It ends with
// [State.Forget], or when the pod is set as bound or finished, or is deleted.
// Assuming a pod that is assumed or bound already does nothing if the node and the
// Reservation are the same, and is [ErrConflict] if they are not.
//
// Assume never oversells: it returns [ErrNotFound], [ErrNoRoom], or one of the
// errors of [reservation.Allocate]. Rules other than room are for [State.Fit].
func (s *State) Assume(p *kube.Pod, node, reservationUID string, now time.Time) error {
	if p == nil {
		return fmt.Errorf("assuming a pod: %w", ErrNotFound)
	}
	ns := s.namespaces[p.Namespace]
	if has := ns.placeOf(p); has != nil {
		if has.nodeName == node && has.allocatedTo == reservationUID {
			return nil
		}
		return fmt.Errorf("assuming %v on node %s: %w: node %s, Reservation UID %q", p.Key(), node, ErrConflict, has.nodeName, has.allocatedTo)
	}
	guest := s.spare
	if s.spare = nil; guest == nil {
		guest = new(pod)
	}
	*guest = pod{
		obj: p, role: roleAssumed, resident: true, namespace: ns, nodeName: node, node: s.node(node),
		allocatedTo: reservationUID, requests: s.resources.requests(p),
	}
	if err := s.refusal(guest, now); err != nil {
		return fmt.Errorf("assuming %v on node %s: %w", p.Key(), node, err)
	}
	s.change(nil, guest)
	return nil
}

// Forget undoes [State.Assume], as is due after a failed bind. It ignores a pod
// that is not assumed.
func (s *State) Forget(p *kube.Pod) {
	if p == nil {
		return
	}
	if guest := s.assumed(p); guest != nil {
		if s.change(guest, nil); s.tries == 0 { // else the log has it
			s.spare = guest
		}
	}
}

// placeOf returns the entry of a pod that is assumed or bound, or nil.
func (ns *namespace) placeOf(p *kube.Pod) *pod {
	if ns == nil {
		return nil
	}
	if known := ns.pods[roleStored][p.Name]; known != nil && known.obj.UID == p.UID && known.nodeName != "" {
		return known
	}
	return ns.pods[roleAssumed][assumedID(p)]
}

func (s *State) assumed(p *kube.Pod) *pod {
	if ns := s.namespaces[p.Namespace]; ns != nil {
		return ns.pods[roleAssumed][assumedID(p)]
	}
	return nil
}

func (s *State) refusal(p *pod, now time.Time) error {
	n := p.node
	if n == nil {
		return fmt.Errorf("the node was %w", ErrNotFound)
	}
	demand, err := reservation.DemandOf(p.obj)
	if err != nil {
		return err
	}
	s.wants = s.resources.demand(s.wants[:0], &p.requests)
	k := seeker{wants: s.wants, demand: demand}
	lifted := k.lifted(make([]*hold, 0, 8), n)
	var in *hold
	if p.allocatedTo != "" {
		if in = s.holdOn(n, p.allocatedTo); in == nil {
			return fmt.Errorf("a Reservation with UID %s was %w there", p.allocatedTo, ErrNotFound)
		}
		if err := k.refusal(in, lifted, now); err != nil {
			return fmt.Errorf("%v: %w", in.obj.Key(), err)
		}
	}
	if r, short := k.shortage(n, lifted, in); short {
		return fmt.Errorf("%w: %v", ErrNoRoom, broken(RuleResources, s.resources.name(r)))
	}
	return nil
}

func (k *seeker) refusal(h *hold, lifted []*hold, now time.Time) error {
	err := h.obj.Usable(now)
	switch matches := !k.demand.Ignores() && slices.Contains(lifted, h); {
	case err != nil && (!matches || !errors.Is(err, reservation.ErrUnschedulable)):
		return err
	case !matches:
		return reservation.ErrNotOwner
	case h.consumed():
		return reservation.ErrTaken
	case !k.within(h):
		return reservation.ErrTooSmall
	}
	return nil
}

// holdOn finds a Reservation, in any phase, on a node.
func (s *State) holdOn(n *node, uid string) *hold {
	for _, h := range n.holds {
		if h.obj.UID == uid {
			return h
		}
	}
	others := s.holds.byNode[n.name]
	for h := range others.all {
		if h.obj.UID == uid {
			return h
		}
	}
	return nil
}
