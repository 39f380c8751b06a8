package plan

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
)

// A repair makes room for a pod that fits nowhere, by giving it the place of
// pods that are planned already and finding those another, in the same way if
// need be. A pod that often ends up without a place is less often pushed out,
// which with a little noise keeps the search from going in circles.
type repair struct {
	*planner
	limit    int            // swaps for one pod
	effort   int            // swaps left for the whole plan
	homeless map[*mover]int // how often each had no place
	hopeless map[*class]bool
	journal  []entry
	noise    *rand.Rand // with a fixed seed
}

// An entry is what a mover had before the search changed it.
type entry struct {
	mover *mover
	was   placement
}

const (
	maxSwaps    = 1000 // for one pod
	swapsPerPod = 100  // and no more than this for each pod of a small plan
	baseEffort  = 8000 // swaps for a plan, and one more for every four pods
	maxOffers   = 48   // nodes weighed for one swap
)

func newRepair(p *planner) *repair {
	return &repair{
		planner: p, effort: baseEffort + len(p.movers)/4, noise: rand.New(rand.NewPCG(1, 1)),
		homeless: map[*mover]int{}, hopeless: map[*class]bool{},
	}
}

// price is the reluctance to push m out.
func (r *repair) price(m *mover) int {
	n := r.homeless[m]
	if n == 0 {
		return 1
	}
	return 1 + n/2 + r.noise.IntN(2*n+1)
}

// makeRoom places m and every pod that it pushes out, or changes nothing.
func (r *repair) makeRoom(m *mover) (ok bool) {
	if r.effort <= 0 || !r.steerable(m) || r.hopeless[m.class] || r.room.exhausted(m.class) {
		return false
	}
	swaps := 0
	r.journal = r.journal[:0]
	r.state.Try(func() bool {
		for waiting := []*mover{m}; len(waiting) > 0; {
			next := waiting[len(waiting)-1]
			waiting = waiting[:len(waiting)-1]
			r.journal = append(r.journal, entry{mover: next})
			if r.reserve(next) {
				continue
			}
			r.homeless[next]++
			out := r.swapIn(next)
			if swaps++; out == nil || swaps > r.limit {
				return false
			}
			waiting = append(waiting, out...)
		}
		ok = true
		return true
	})
	if !ok {
		r.undo()
		r.hopeless[m.class] = swaps > 1 || !m.ordered()
	}
	r.effort -= swaps
	return ok
}

// undo takes back the journal, after the state has been put back.
func (r *repair) undo() {
	for _, e := range slices.Backward(r.journal) {
		m := e.mover
		if m.placed() {
			r.room.unseat(m)
		}
		if m.placement = e.was; m.placed() {
			r.room.seat(m)
		}
	}
}

// An offer is the guests that would have to leave a host for a pod to fit there.
type offer struct {
	host *host
	out  []*mover
	cost int
	size float64
}

// swapIn places m instead of other movers and returns those, or else nil.
func (r *repair) swapIn(m *mover) []*mover {
	for mode := range r.modes(m, true) {
		for _, o := range r.offers(m, mode) {
			if r.take(m, mode, o) {
				return o.out
			}
		}
	}
	return nil
}

// offers lists, cheapest first, hosts where only other movers seem to be in the way.
func (r *repair) offers(m *mover, mode migration.Mode) (offers []offer) {
	fit, hosts := r.fit(m, mode), r.room.hosts
	for i := range hosts {
		if i%maxOffers == maxOffers-1 {
			r.effort--
		}
		h := hosts[r.room.cursor]
		r.room.cursor = (r.room.cursor + 1) % len(hosts)
		if len(h.guests) == 0 {
			continue
		}
		if o, ok := r.offerOn(h, m, fit.On(h.node.Name).Rule()); ok {
			if offers = append(offers, o); len(offers) == maxOffers {
				break
			}
		}
	}
	slices.SortStableFunc(offers, func(a, b offer) int { return cmp.Or(a.cost-b.cost, cmp.Compare(a.size, b.size)) })
	return offers
}

// crowded reports whether taking pods off the node could satisfy the rule.
func crowded(rule cluster.Rule) bool {
	return slices.Contains([]cluster.Rule{
		cluster.RuleResources, cluster.RuleHostPort, cluster.RuleVolumeLimit, cluster.RulePodAntiAffinity, cluster.RuleExistingAntiAffinity,
	}, rule)
}

// offerOn picks m's rivals on a host where it breaks a rule, and then guests until there is room.
func (r *repair) offerOn(h *host, m *mover, broken cluster.Rule) (o offer, ok bool) {
	if !crowded(broken) {
		return o, false
	}
	o.host = h
	lack := make([]int64, len(h.free))
	for d := range lack {
		lack[d] = m.class.need[d] - h.free[d]
	}
	add := func(g *mover) {
		o.out, o.cost, o.size = append(o.out, g), o.cost+r.price(g), o.size+g.class.size
		for d := range lack {
			lack[d] = max(lack[d], 0) - g.class.need[d]
		}
	}
	var detached int64
	for _, g := range h.guests { // oldest first, so that a guest which has just come stays
		rival := slices.ContainsFunc(g.ties, func(t *tie) bool { return t.kind != single && slices.Contains(m.ties, t) })
		if (rival || broken == cluster.RuleVolumeLimit && g.class.disks > 0 && detached < m.class.disks) && g.loose() {
			add(g)
			detached += g.class.disks
		}
	}
	for slices.ContainsFunc(lack, func(units int64) bool { return units > 0 }) {
		g := r.bestToLeave(h, m, o.out, lack)
		if g == nil {
			return o, false
		}
		add(g)
	}
	return o, len(o.out) > 0
}

// loose reports whether a planned move can be changed without upsetting later ones.
func (m *mover) loose() bool {
	for _, t := range m.ties {
		if t.kind == ordered && slices.ContainsFunc(t.members, func(other *mover) bool { return other.turn > m.turn }) {
			return false
		}
	}
	return true
}

// bestToLeave returns the guest that makes up most of the lack for its cost; of
// equals, the smallest.
func (r *repair) bestToLeave(h *host, m *mover, out []*mover, lack []int64) (best *mover) {
	var most float64
	for _, g := range h.guests {
		if g.class == m.class || slices.Contains(out, g) {
			continue
		}
		var gain float64
		for d, units := range lack {
			if units > 0 {
				gain += float64(min(g.class.need[d], units)) / float64(units)
			}
		}
		gain = gain * gain / float64(r.price(g))
		if (gain > most || best != nil && gain == most && g.class.size < best.class.size) && g.loose() {
			best, most = g, gain
		}
	}
	return best
}

// take makes the swap if m then fits.
func (r *repair) take(m *mover, mode migration.Mode, o offer) (ok bool) {
	r.state.Try(func() bool {
		for _, g := range o.out {
			r.state.Set(g.pod)
		}
		ok = r.accepts(r.fit(m, mode).On(o.host.node.Name), mode)
		return ok
	})
	if ok {
		for _, g := range o.out {
			r.journal = append(r.journal, entry{g, g.placement})
			r.room.unseat(g)
			g.placement = placement{}
		}
		r.settle(m, placement{mode: mode, host: o.host, stage: steered})
	}
	return ok
}
