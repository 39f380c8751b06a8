package cluster

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/podmove/podmove/reservation"
)

// A seeker is a pod that looks for room, on a node itself or in a Reservation there.
type seeker struct {
	resources *resourceTable
	wants     []amount // in the order in which a shortage is reported
	demand    reservation.Demand
	required  bool // it may run only in a Reservation
}

// lifts reports whether the pod sees a node as if this reserve pod were not on it.
func (k *seeker) lifts(h *hold) bool {
	return h.matchable && (k.demand.Ignores() || k.demand.Matches(h.obj, h.reserve.node.obj))
}

// lifted appends the Reservations on a node that the pod lifts.
func (k *seeker) lifted(found []*hold, n *node) []*hold {
	for _, h := range n.holds {
		if k.lifts(h) {
			found = append(found, h)
		}
	}
	return found
}

// room judges a node's resources, and returns the Reservation that the pod would
// take there, if any.
func (k *seeker) room(n *node) (*hold, Verdict) {
	var lifted []*hold
	if len(n.holds) > 0 {
		lifted = k.lifted(make([]*hold, 0, 8), n)
		if h := k.nominate(n, lifted); h != nil {
			return h, Verdict{}
		}
	}
	if k.required && !k.demand.Ignores() {
		return nil, broken(RuleReservation, "")
	}
	if r, short := k.shortage(n, lifted, nil); short {
		return nil, broken(RuleResources, k.resources.name(r))
	}
	return nil, Verdict{}
}

// shortage returns the first resource of which the node, together with the
// Reservation in (which may be nil), has too little.
func (k *seeker) shortage(n *node, lifted []*hold, in *hold) (resource, bool) {
	for _, want := range k.wants {
		free := n.free(want.resource)
		if want.units > free && (lifted == nil || want.units > plus(free, k.opened(want.resource, lifted, in))) {
			return want.resource, true
		}
	}
	return 0, false
}

// opened returns how much of a resource the Reservations that the pod lifts add to a node's free room.
func (k *seeker) opened(r resource, lifted []*hold, in *hold) (units int64) {
	switch {
	case r == slots:
		return int64(len(lifted))
	case in != nil:
		return in.free(r)
	case k.demand.Ignores():
		for _, h := range lifted {
			units = plus(units, h.size.get(r)-h.shared(r))
		}
	}
	return units
}

// within reports whether a Reservation's own limits let the pod in.
func (k *seeker) within(h *hold) bool {
	if h.maxGuests >= 0 && int64(len(h.guests)) >= h.maxGuests {
		return false
	}
	return !h.restricted || !slices.ContainsFunc(k.wants, func(want amount) bool {
		return want.units > h.free(want.resource) && slices.Contains(h.tracked, want.resource)
	})
}

// draws reports whether the pod has any use for a Reservation.
func (k *seeker) draws(h *hold) bool {
	return k.required || slices.ContainsFunc(k.wants, func(want amount) bool { return slices.Contains(h.tracked, want.resource) })
}

func (k *seeker) nominate(n *node, lifted []*hold) (best *hold) {
	if k.demand.Ignores() {
		return nil
	}
	for _, h := range lifted {
		if h.consumed() || !k.draws(h) || !k.within(h) {
			continue
		}
		if _, short := k.shortage(n, lifted, h); !short && (best == nil || k.prefers(h, best)) {
			best = h
		}
	}
	return best
}

// prefers reports whether the scheduler would rather give the pod a than b: the
// lower order, or else the one that the pod leaves fuller.
func (k *seeker) prefers(a, b *hold) bool {
	return cmp.Or(compareOrders(a.order, b.order), cmp.Compare(k.score(b), k.score(a)), byHoldName{}.compare(a, b)) < 0
}

// compareOrders puts zero, which is no order, last.
func compareOrders(a, b int64) int {
	if a != b && (a == 0 || b == 0) {
		if a == 0 {
			return +1
		}
		return -1
	}
	return cmp.Compare(a, b)
}

// score is how full the pod would leave a Reservation, from 0 to 100.
func (k *seeker) score(h *hold) uint64 {
	var sum, count uint64
	for r, size := range h.size.all {
		taken := h.allocated.get(r)
		if i := slices.IndexFunc(k.wants, func(want amount) bool { return want.resource == r }); i >= 0 {
			taken = plus(taken, k.wants[i].units)
		}
		if taken <= size {
			hi, lo := bits.Mul64(100, uint64(taken))
			percent, _ := bits.Div64(hi, lo, uint64(size))
			sum += percent
		}
		count++
	}
	return sum / max(count, 1)
}
