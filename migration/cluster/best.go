package cluster

import (
	"cmp"
	"strings"

	"github.com/podmove/podmove/migration/kube"
)

// Best models the scheduler's choice among the nodes that do not reject the pod,
// those with an Unknown verdict included. It returns the first that exists of:
//
//   - the node to which the pod is nominated;
//   - the node of the matching Reservation with the lowest order label, even if
//     the pod would not take it;
//   - the node of the Reservation that the pod would take and leave fullest;
//   - the node that has the smallest share of its cpu and memory requested, then
//     the fewest pods, then the first name. Cordoned nodes come last.
//
// It returns nil if every node rejects the pod.
// A real scheduler also scores preferences, and breaks ties at random.
func (f *Fit) Best() *kube.Node {
	if f.pod != nil {
		if n := f.state.node(f.pod.Status.NominatedNodeName); n != nil && !f.on(n).Rejected() {
			return n.obj
		}
	}
	if n := f.reserved(); n != nil {
		return n.obj
	}
	if f.blocked.Rejected() {
		return nil
	}
	for n := range f.state.ranking().all {
		if !f.on(n).Rejected() {
			return n.obj
		}
	}
	return nil
}

// reserved returns the node to which a Reservation draws the pod, or nil.
func (f *Fit) reserved() *node {
	if f.refresh(); f.blocked.Rejected() || f.move.Reserved || f.demand.Ignores() {
		return nil
	}
	var best *hold
	for _, h := range f.liftable(make([]*hold, 0, 8)) {
		n := h.reserve.node
		if n.obj == nil || h.consumed() || best != nil && !f.prefers(h, best) {
			continue
		}
		if h.order == 0 && f.nominee(n) == h || h.order != 0 && f.lifts(h) && !f.on(n).Rejected() {
			best = h
		}
	}
	if best == nil {
		return nil
	}
	return best.reserve.node
}

// A rank is a node's place in the ranking, as it was when the node was entered.
type rank struct {
	load   float64
	pods   int64
	listed bool // it is in the ranking
	stale  bool // it is in ranks.stale
}

// ranks orders the nodes for Best. It is built on first use; after that a change
// only marks its node, so that changes which are undone cost next to nothing.
type ranks struct {
	built bool
	nodes sorted[*node, byLoad]
	stale []*node
}

type byLoad struct{}

func (byLoad) compare(a, b *node) int {
	if c := cmp.Or(cmp.Compare(a.rank.load, b.rank.load), cmp.Compare(a.rank.pods, b.rank.pods)); c != 0 {
		return c
	}
	return strings.Compare(a.name, b.name)
}

// rerank notes that a node's room has changed.
func (s *State) rerank(n *node) {
	if s.ranks.built && n.obj != nil && !n.rank.stale {
		n.rank.stale = true
		s.ranks.stale = append(s.ranks.stale, n)
	}
}

// unrank takes a node out of the ranking, before its Node goes.
func (s *State) unrank(n *node) {
	if n.rank.listed {
		s.ranks.nodes.remove(n)
	}
	if n.rank.stale {
		s.ranks.stale = without(s.ranks.stale, n)
	}
	n.rank = rank{}
}

func (s *State) ranking() *sorted[*node, byLoad] {
	r := &s.ranks
	if !r.built {
		r.built = true
		for n := range s.order.all {
			s.rerank(n)
		}
	}
	for _, n := range r.stale {
		now := rank{load: n.share(cpu) + n.share(memory), pods: n.used.common[slots], listed: true}
		if n.cordoned {
			now.load += 3 // more than any open node has
		}
		if n.rank.stale = false; n.rank == now {
			continue
		}
		if n.rank.listed {
			r.nodes.remove(n)
		}
		n.rank = now
		r.nodes.add(n)
	}
	clear(r.stale)
	r.stale = r.stale[:0]
	return &r.nodes
}

// share returns the part of a resource that is requested, from 0 to 1.
func (n *node) share(r resource) float64 {
	free := n.free(r)
	if free <= 0 {
		return 1
	}
	return 1 - float64(free)/float64(n.capacity.get(r))
}
