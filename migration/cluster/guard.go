package cluster

import "github.com/podmove/podmove/migration/kube"

// A guard is one required anti-affinity term, shared by all the residents that
// declare it. It bars the pods that it matches from those residents' domains.
type guard struct {
	term
	id          string
	topologyKey string
	holders     int
	counts      map[string]int32 // holders by domain
}

type guardIndex struct {
	byID    map[string]*guard
	byLabel selectorIndex[*guard]
}

func (s *State) raiseGuards(p *pod) {
	terms := antiAffinityTerms(p.obj)
	for i := range terms {
		t := termOf(p.obj, &terms[i])
		s.scratch = digest(s.scratch[:0]).text(terms[i].TopologyKey).term(&t)
		g := s.guards.byID[string(s.scratch)]
		if g == nil {
			g = &guard{term: t, id: string(s.scratch), topologyKey: terms[i].TopologyKey}
			put(&s.guards.byID, g.id, g)
			for namespace := range g.shelves {
				s.guards.byLabel.add(namespace, g.selector, g)
			}
		}
		g.holders++
		p.guards = append(p.guards, g)
	}
}

func (s *State) lowerGuards(p *pod) {
	for _, g := range p.guards {
		if g.holders--; g.holders == 0 {
			delete(s.guards.byID, g.id)
			for namespace := range g.shelves {
				s.guards.byLabel.remove(namespace, g.selector, g)
			}
		}
	}
	p.guards = p.guards[:0]
}

// Repelled reports whether the required anti-affinity of a pod or Reservation on
// some node selects this pod, or may do so because the pod's Namespace is missing.
func (s *State) Repelled(p *kube.Pod) bool {
	return p != nil && len(s.guardsAgainst(make([]*guard, 0, 4), p)) > 0
}

// guardsAgainst appends the guards that may match an incoming pod, in no fixed order.
func (s *State) guardsAgainst(found []*guard, p *kube.Pod) []*guard {
	for _, namespace := range [...]string{p.Namespace, everywhere} {
		s.guards.byLabel.candidates(namespace, p.Labels, func(g *guard) {
			if g.widened().bars(s, p) {
				found = append(found, g)
			}
		})
	}
	return found
}

// count enters a resident in the counts by domain and by claim, or takes it out of
// them. As in the scheduler, a pod on an unknown node is in none.
func (s *State) count(p *pod, delta int32) {
	n := p.node
	if n.obj == nil {
		return
	}
	s.useClaims(p.obj, delta)
	for _, g := range p.guards {
		if domain, ok := n.obj.Labels[g.topologyKey]; ok {
			bump(&g.counts, domain, delta)
		}
	}
	if len(s.tallies.byLabel) == 0 {
		return
	}
	for _, namespace := range [...]string{p.obj.Namespace, everywhere} {
		s.tallies.byLabel.candidates(namespace, p.obj.Labels, func(t *tally) { t.count(s, p, delta) })
	}
}
