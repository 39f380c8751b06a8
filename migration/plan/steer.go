package plan

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
)

// sample is how many nodes that fit are compared for one pod, so that the cost
// of a move does not grow with the cluster.
const sample = 16

// hardestFirst orders the movers: those with the fewest nodes to choose from,
// then those that are particular about them, then the largest. Unready pods come
// before all, since their siblings may have to wait for them.
func (p *planner) hardestFirst() []*mover {
	for _, c := range p.classes {
		c.choices = sample
		if !c.picky() || p.room.full(c) {
			continue
		}
		c.choices = 0
		for range p.hostsFor(p.fit(c.members[0], migration.EvictDirectly), migration.SurgeFirst) {
			if c.choices++; c.choices == sample {
				break
			}
		}
	}
	rank := func(c *class) int {
		if !c.picky() {
			return sample
		}
		return bits.Len(uint(c.choices))
	}
	classes := slices.Clone(p.classes)
	slices.SortStableFunc(classes, func(a, b *class) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(b.size, a.size)) })
	var unready, ready []*mover
	for _, c := range classes {
		for _, m := range c.members {
			if m.pod.Ready() {
				ready = append(ready, m)
			} else {
				unready = append(unready, m)
			}
		}
	}
	return append(unready, ready...)
}

// hostsFor yields the hosts that take a move, from the cursor on and round again.
func (p *planner) hostsFor(fit *cluster.Fit, mode migration.Mode) iter.Seq[*host] {
	return func(yield func(*host) bool) {
		r := p.room
		if len(r.hosts) == 0 {
			return
		}
		for node, v := range fit.Possible(r.hosts[r.cursor].node.Name) {
			if h := r.byNode[node]; h != nil && p.accepts(v, mode) && !yield(h) {
				return
			}
		}
	}
}

// choose returns a host that takes the move, or nil.
func (p *planner) choose(m *mover, mode migration.Mode) *host {
	fit := p.fit(m, mode)
	if h := p.drawnTo(m, mode); h != nil && p.accepts(fit.On(h.node.Name), mode) {
		return h
	}
	if h := p.bestHost(m, mode, fit); h != nil {
		return p.lead(m, mode, h)
	}
	return nil
}

// bestHost is the scheduler's own choice if there is room to spare, and otherwise
// the one of a sample that m fills best.
func (p *planner) bestHost(m *mover, mode migration.Mode, fit *cluster.Fit) (best *host) {
	if !p.room.tight {
		node := fit.Best()
		if node == nil {
			return nil
		}
		if h := p.room.byNode[node]; h != nil && p.accepts(fit.On(node.Name), mode) {
			return h
		}
	}
	var least float64
	seen, last := 0, p.room.cursor
	for h := range p.hostsFor(fit, mode) {
		if cost := p.room.spare(h, m.class); best == nil || cost < least {
			best, least = h, cost
		}
		if seen, last = seen+1, h.index; seen == sample {
			break
		}
	}
	if best != nil {
		p.room.cursor = (last + 1) % len(p.room.hosts)
	}
	return best
}

// drawnTo returns the host of a Reservation that exists already and that m's
// replacement might prefer to its own, or nil.
func (p *planner) drawnTo(m *mover, mode migration.Mode) *host {
	if !m.class.provided {
		return nil
	}
	node, _ := p.awaiting(m, mode)
	return p.room.byNode[node]
}

// steer places the movers that a Reservation can lead to a node.
func (p *planner) steer(movers []*mover) {
	movers = placeEach(movers, p.reserve)
	r, before := newRepair(p), len(movers)
	// The short searches come first, so that hopeless pods do not use up the effort.
	for _, limit := range []int{4, 64, min(maxSwaps, swapsPerPod*len(p.movers))} {
		r.limit = limit
		clear(r.hopeless)
		movers = placeEach(movers, r.makeRoom)
	}
	if len(movers) < before {
		placeEach(movers, p.reserve) // the swaps may have left a gap
	}
}

// steerable reports whether m may move with a Reservation.
func (p *planner) steerable(m *mover) bool {
	for range p.modes(m, true) {
		return p.wayBack(m, true) == nil
	}
	return false
}

func (p *planner) reserve(m *mover) bool {
	for mode := range p.modes(m, true) {
		if c := m.class; c.unreservedAt == p.room.freed || p.room.full(c) || !p.steerable(m) {
			break
		}
		if h := p.choose(m, mode); h != nil {
			p.settle(m, placement{mode: mode, host: h, stage: steered})
			return true
		}
		if m.class.plain {
			m.class.unreservedAt = p.room.freed
		}
	}
	return false
}

// placeEach calls place for each mover, and returns those for which it failed.
// A mover gets another try whenever one that it is tied to has moved since.
func placeEach(movers []*mover, place func(*mover) bool) []*mover {
	moved := map[*tie]int{} // when a member last moved
	tried := make([]int, len(movers))
	clock := 0
	for again := true; again; {
		again = false
		for i, m := range movers {
			news := func(t *tie) bool { return moved[t] > tried[i] }
			if m.placed() || tried[i] > 0 && !slices.ContainsFunc(m.ties, news) {
				continue
			}
			clock++
			if tried[i] = clock; !place(m) {
				continue
			}
			for _, t := range m.ties {
				if t.kind == ordered {
					moved[t], again = clock, true
				}
			}
		}
	}
	return slices.DeleteFunc(movers, (*mover).placed)
}
