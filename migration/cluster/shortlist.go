package cluster

import "slices"

// maxShortlists bounds the lists that a State keeps.
const maxShortlists = 32

// shortlists spare a crowded cluster one pass over its full nodes for each pod that
// looks for room. They hold for one version of the State.
type shortlists struct {
	version uint64
	passed  int // full nodes that searches have judged since the last list was made
	lists   []*shortlist
}

// A shortlist has every node that may take a pod which wants at least so much.
type shortlist struct {
	wants []amount
	nodes sorted[*node, byNodeName]
	size  int
}

func (l *shortlist) serves(wants []amount) bool {
	for _, least := range l.wants {
		if !slices.ContainsFunc(wants, func(w amount) bool { return w.resource == least.resource && w.units >= least.units }) {
			return false
		}
	}
	return true
}

// candidates returns the fewest nodes that are known to include all that take the pod.
func (f *Fit) candidates() *sorted[*node, byNodeName] {
	s := f.state
	nodes, size := &s.order, len(s.nodes)
	if s.shortlists.version != s.version {
		s.shortlists = shortlists{version: s.version}
	}
	for _, l := range s.shortlists.lists {
		if f.refresh(); l.size < size && l.serves(f.wants) {
			nodes, size = &l.nodes, l.size
		}
	}
	return nodes
}

// passOver notes a node that is too full for the pod. A list costs one pass over the
// nodes, so it is made only once searches have wasted two.
func (f *Fit) passOver(n *node) {
	s, known := f.state, &f.state.shortlists
	if len(n.holds) > 0 || known.version != s.version {
		return
	}
	if known.passed++; known.passed < 2*len(s.nodes) {
		return
	}
	l := &shortlist{wants: slices.Clone(f.wants)}
	for n := range s.order.all {
		if _, short := f.shortage(n, nil, nil); !short || len(n.holds) > 0 {
			l.nodes.add(n)
			l.size++
		}
	}
	known.passed, known.lists = 0, append(known.lists[max(len(known.lists)-maxShortlists+1, 0):], l)
}
