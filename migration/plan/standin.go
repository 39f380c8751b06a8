package plan

import "slices"

// Steered pods are placed first, and may take the only room that would do for a pod
// that cannot be steered. Such a pod then stands in the packing as if it could be,
// and steps out again to be left to the scheduler.

// placeMost places the movers with or without stand-ins, whichever blocks fewer.
func (p *planner) placeMost() {
	attempt := func(standIns []*mover) (left int) {
		p.try(func() { left = p.place(standIns) })
		return left
	}
	left := attempt(nil)
	if left == 0 || !slices.ContainsFunc(p.movers, (*mover).steered) {
		return
	}
	standIns := p.standIns()
	if slices.ContainsFunc(standIns, func(m *mover) bool { return !m.placed() }) && attempt(standIns) >= left {
		attempt(nil)
	}
}

// standIns lists the movers that only the scheduler can place, as far as no other
// mover's place would depend on theirs.
func (p *planner) standIns() []*mover {
	chosen, mixed := map[*mover]bool{}, map[*tie]bool{}
	for _, m := range p.movers {
		// Only an ordered tie lets a pod keep its own Reservation out.
		if _, ok := p.unsteered(m); ok && !m.steered() {
			chosen[m] = m.ordered() || !p.steerable(m)
		}
	}
	for again := true; again; {
		again = false
		for _, m := range p.movers {
			for _, t := range m.ties {
				if t.kind == ordered && chosen[m] == mixed[t] { // one that is out rules out its ties, and those their members
					chosen[m], mixed[t], again = false, true, true
				}
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(p.movers), func(m *mover) bool { return !chosen[m] })
}

// steerAround is steer, but keeps room for the stand-ins. They are among the rest.
func (p *planner) steerAround(movers, standIns []*mover) []*mover {
	for _, m := range standIns {
		m.standsIn = true
	}
	p.steer(slices.Clone(movers))
	for _, m := range standIns {
		if m.standsIn = false; m.placed() {
			p.state.Set(m.pod)
			p.room.unseat(m)
			m.placement = placement{}
		}
	}
	return slices.DeleteFunc(movers, (*mover).placed)
}
