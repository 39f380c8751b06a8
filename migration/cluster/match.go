package cluster

import (
	"iter"
	"slices"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/migration/kube"
)

// stranger is a node name that no selector mentions.
const stranger = "\x00"

// Matching yields, by name, the nodes that a Matcher selects. It goes through the
// label index, so it is much quicker than asking the Matcher about each node.
func (s *State) Matching(m affinity.Matcher) iter.Seq[*kube.Node] {
	return func(yield func(*kube.Node) bool) { s.matching(m, yield) }
}

func (s *State) matching(m affinity.Matcher, yield func(*kube.Node) bool) {
	s.trimColumns()
	// Take the buffer away, since yield may ask again.
	set, shape := s.match(s.buffers[2], m, stranger), s.shape
	s.buffers[2] = nil
	terms, _ := m.Terms()
	byName := slices.ContainsFunc(terms, func(term []affinity.Requirement) bool {
		return slices.ContainsFunc(term, func(r affinity.Requirement) bool {
			_, label := r.Label()
			return !label
		})
	})
	for c := s.nodeCursor(); ; {
		n, ok := c.next(s.version, &s.order)
		if !ok {
			break
		}
		selected := set.has(n.slot)
		if byName || shape != s.shape {
			selected = m.Matches(n.obj)
		}
		if selected && !yield(n.obj) {
			break
		}
	}
	s.buffers[2] = set
}

func (s *State) nodeCursor() cursor[*node, byNodeName] {
	return cursor[*node, byNodeName]{version: s.version}
}

// match fills dst with the nodes that m would select if they all had this name.
func (s *State) match(dst bitset, m affinity.Matcher, name string) bitset {
	dst = dst.cleared(len(s.slots))
	terms, limited := m.Terms()
	if !limited {
		copy(dst, s.present)
	}
	for _, term := range terms {
		s.buffers[0] = append(s.buffers[0][:0], s.present...)
		s.narrow(s.buffers[0], term, name)
		dst.unite(s.buffers[0])
	}
	s.narrow(dst, m.Common(), name)
	return dst
}

// narrow takes out of a set the nodes that fail a requirement.
func (s *State) narrow(set bitset, requirements []affinity.Requirement, name string) {
	for i := range requirements {
		r := &requirements[i]
		key, ok := r.Label()
		if !ok {
			if !r.Matches(name, nil) {
				clear(set)
				return
			}
			continue
		}
		c, pass := s.column(key), s.buffers[1].cleared(len(s.slots))
		s.buffers[1] = pass
		if listed := r.Values(); listed != nil {
			for _, text := range listed {
				if id := c.ids[text]; id != 0 {
					c.values[id].addTo(pass)
				}
			}
		} else {
			for id := range c.values {
				if v := &c.values[id]; r.Holds(v.text, id != 0) {
					v.addTo(pass)
				}
			}
		}
		set.intersect(pass)
	}
}

// A selection is what a pod's nodeSelector and required node affinity allow.
type selection struct {
	matcher affinity.Matcher
	limited bool    // else every node is allowed, and the rest is unset
	nodes   bitset  // those allowed
	named   []*node // those that their names decide otherwise than their labels would
}

func (s *State) selection(p *kube.Pod) (sel selection) {
	required := affinity.Required(&p.Spec)
	if required == nil && len(p.Spec.NodeSelector) == 0 {
		return sel
	}
	m, _ := affinity.ForPod(p) // an invalid term matches no node
	sel = selection{matcher: m, limited: true, nodes: s.match(nil, m, stranger)}
	if required == nil {
		return sel
	}
	for i := range required.Terms {
		for _, field := range required.Terms[i].MatchFields {
			for _, name := range field.Values {
				if n := s.node(name); n != nil && m.Matches(n.obj) != sel.nodes.has(n.slot) {
					sel.nodes.flip(n.slot)
					sel.named = append(sel.named, n)
				}
			}
		}
	}
	return sel
}
