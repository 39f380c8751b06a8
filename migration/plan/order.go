package plan

import "slices"

// maxAfter bounds the jobs that one waits for at the end of a stage. Their names
// go into an annotation, and the API server takes 256 KiB of those.
const maxAfter = 1000

// order returns the placed movers by turn, and says which must end before each
// may start. It asks for no more than the placements rely on.
func (p *planner) order() []*mover {
	var movers []*mover
	for _, m := range p.movers {
		if m.after, m.awaits = nil, nil; m.placed() {
			movers = append(movers, m)
		}
	}
	slices.SortFunc(movers, func(a, b *mover) int { return a.turn - b.turn })

	last := map[*tie]*mover{}
	arrivals := map[*host][]*mover{}
	var gate *mover // it waits for the stages before, so the rest of its own need only wait for it
	begin := 0      // of the current stage
	for i, m := range movers {
		switch {
		case i > 0 && (m.stage != movers[i-1].stage || m.stage == contested && !interchangeable(m, movers[i-1])):
			m.after = funnel(movers[begin:i])
			gate, begin = m, i
			last, arrivals = map[*tie]*mover{}, map[*host][]*mover{}
		case gate == nil && (i == 0 || len(p.stored.names) <= fewAfter):
			m.awaits = p.stored.names
		case gate == nil:
			m.after = []*mover{movers[0]}
		case len(gate.after) <= fewAfter:
			m.after = slices.Clone(gate.after)
		default:
			m.after = []*mover{gate}
		}
		for _, t := range m.ties {
			m.follow(last[t])
			if t.kind == ordered || t.kind == single && m.stage == steered && (!t.ifTight || p.room.tight) {
				last[t] = m
			}
		}
		if m.stage == steered {
			// A Reservation keeps its pod slot for a moment after it has been taken, so
			// each further move to a node at one time needs a slot that the plan leaves free.
			earlier := arrivals[m.host]
			if i := int64(len(earlier)) - 1 - p.room.slots(m.host); i >= 0 {
				m.follow(earlier[i])
			}
			arrivals[m.host] = append(earlier, m)
		}
	}
	return movers
}

// follow makes m wait for another mover, which may be nil.
func (m *mover) follow(before *mover) {
	if before != nil && !slices.Contains(m.after, before) {
		m.after = append(m.after, before)
	}
}

// interchangeable reports whether two moves fill the same places in either order.
func interchangeable(a, b *mover) bool { return a.class == b.class && a.class.plain }

// fewAfter is how many names are worth repeating on every job of a stage, to spare it a wave.
const fewAfter = 8

// funnel returns at most maxAfter of the movers, which between them wait for all the others.
func funnel(movers []*mover) []*mover {
	awaited := map[*mover]bool{}
	for _, m := range movers {
		for _, before := range m.after {
			awaited[before] = true
		}
	}
	ends := slices.DeleteFunc(slices.Clone(movers), func(m *mover) bool { return awaited[m] })
	for last := len(ends) - 1; len(ends) > maxAfter; last-- {
		n := min(maxAfter, len(ends)-maxAfter)
		ends[last].after = append(ends[last].after, ends[:n]...)
		ends, last = ends[n:], last-n
	}
	return ends
}
