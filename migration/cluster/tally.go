package cluster

import (
	"slices"

	"github.com/podmove/podmove/migration/kube"
)

// A tally counts, by domain, the residents that an incoming pod's rule looks at.
// The first Fit that needs it builds it from the label index; from then on each
// Set and Delete keeps it right, so later fits cost the same for any number of
// replicas.
type tally struct {
	terms       []term // a pod counts if it matches them all
	topologyKey string
	region      *region // for spread: the nodes that count
	err         error   // a term is invalid

	counts map[string]int32 // by domain, without zeros
	levels map[int32]int32  // for spread: how many domains have each count
}

type tallyIndex struct {
	byID    map[string]*tally
	byLabel selectorIndex[*tally]
	// selecting lists the IDs of those that depend on the labels of namespaces.
	selecting []string
}

// tally returns the tally for some terms. For spread, it counts within a scope.
func (s *State) tally(terms []term, topologyKey string, within *scope) *tally {
	id := digest(s.scratch[:0]).flag(within != nil)
	var nodes *region
	if within != nil {
		id = within.digest(id)
		nodes = s.region(id, within)
	}
	id = id.text(topologyKey).number(len(terms))
	for i := range terms {
		id = id.term(&terms[i])
	}
	s.scratch = id
	t := s.tallies.byID[string(id)]
	if t == nil {
		t = &tally{terms: slices.Clone(terms), topologyKey: topologyKey, region: nodes}
		s.buildTally(string(id), t)
	}
	return t
}

func (s *State) buildTally(id string, t *tally) {
	ix := &s.tallies
	if len(ix.byID) > 1024+s.podCount/4 {
		*ix = tallyIndex{} // most belong to workloads that are gone
	}
	put(&ix.byID, id, t)
	s.column(t.topologyKey) // so that a change of that label is noticed
	for i := range t.terms {
		if t.err == nil {
			t.err = t.terms[i].validate()
		}
	}
	if slices.ContainsFunc(t.terms, func(t term) bool { return t.namespaceSelector != nil && !selectsAll(t.namespaceSelector) }) {
		ix.selecting = append(ix.selecting, id)
	}
	first := &t.terms[0]
	count := func(p *pod) { t.count(s, p, +1) }
	for shelf := range first.shelves {
		ix.byLabel.add(shelf, first.selector, t)
		if shelf != everywhere {
			s.namespaces[shelf].candidates(first.selector, count)
			continue
		}
		for _, ns := range s.namespaces {
			ns.candidates(first.selector, count)
		}
	}
}

func (ix *tallyIndex) dropSelectingNamespaces() {
	for _, id := range ix.selecting {
		t := ix.byID[id]
		delete(ix.byID, id)
		for shelf := range t.terms[0].shelves {
			ix.byLabel.remove(shelf, t.terms[0].selector, t)
		}
	}
	ix.selecting = nil
}

// matches reports whether a pod is one of those that the tally counts.
func (t *tally) matches(s *State, p *kube.Pod) bool {
	if t.region != nil && (p.Terminating() || selectsAll(t.terms[0].selector)) {
		return false
	}
	for i := range t.terms {
		if !t.terms[i].finds(s, p) {
			return false
		}
	}
	return true
}

// domainOf returns the domain in which the tally counts a pod on a node, if it does.
func (t *tally) domainOf(s *State, p *kube.Pod, n *node) (string, bool) {
	if n.obj == nil || t.region != nil && !t.region.nodes.has(n.slot) || !t.matches(s, p) {
		return "", false
	}
	domain, ok := n.obj.Labels[t.topologyKey]
	return domain, ok
}

func (t *tally) count(s *State, p *pod, delta int32) {
	if !p.resident {
		return
	}
	domain, ok := t.domainOf(s, p.obj, p.node)
	if !ok {
		return
	}
	now := bump(&t.counts, domain, delta)
	if t.region == nil {
		return
	}
	if was := now - delta; was > 0 {
		bump(&t.levels, was, -1)
	}
	if now > 0 {
		bump(&t.levels, now, +1)
	}
}
