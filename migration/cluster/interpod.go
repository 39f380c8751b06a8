package cluster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/podmove/podmove/migration/kube"
)

// neighbours holds the rules of required inter-pod affinity for one incoming pod.
type neighbours struct {
	wanted  []view // by its affinity terms
	pioneer bool   // it is the first of a group that wants only its own kind
	shunned []view // by its anti-affinity terms
	guarded []view // by residents' anti-affinity terms, in order of topology key
}

func (b *neighbours) check(n *node) Verdict {
	for i := range b.wanted {
		v := &b.wanted[i]
		if count, ok := v.at(n); !ok || count == 0 && !b.pioneer {
			return broken(RulePodAffinity, v.column.key)
		}
	}
	if v := firstOccupied(b.shunned, n); v != nil {
		return broken(RulePodAntiAffinity, v.column.key)
	}
	if v := firstOccupied(b.guarded, n); v != nil {
		return broken(RuleExistingAntiAffinity, v.column.key)
	}
	return Verdict{}
}

func firstOccupied(views []view, n *node) *view {
	for i := range views {
		if count, _ := views[i].at(n); count > 0 {
			return &views[i]
		}
	}
	return nil
}

func (f *Fit) compileAffinity(changes []shift) {
	declared := affinityTerms(f.pod)
	if len(declared) == 0 {
		return
	}
	// A resident counts only if it matches every term.
	terms := make([]term, len(declared))
	for i := range declared {
		terms[i] = termOf(f.pod, &declared[i])
	}
	b := &f.neighbours
	b.pioneer = true
	for i := range declared {
		t := f.state.tally(terms, declared[i].TopologyKey, nil)
		v := f.viewOf(t, "podAffinity", changes)
		b.wanted = append(b.wanted, v)
		b.pioneer = b.pioneer && v.occupied() == 0 && t.matches(f.state, f.pod)
	}
}

func (f *Fit) compileAntiAffinity(changes []shift) {
	declared := antiAffinityTerms(f.pod)
	for i := range declared {
		t := f.state.tally([]term{termOf(f.pod, &declared[i])}, declared[i].TopologyKey, nil)
		if v := f.viewOf(t, "podAntiAffinity", changes); v.occupied() > 0 {
			f.neighbours.shunned = append(f.neighbours.shunned, v)
		}
	}
}

func (f *Fit) viewOf(t *tally, field string, changes []shift) view {
	if t.err != nil {
		f.block(RuleInvalid, fmt.Sprintf("spec.affinity.%s: %v", field, t.err))
	}
	v := view{column: f.state.column(t.topologyKey), counts: t.counts}
	for _, c := range changes {
		if t.matches(f.state, c.as) {
			v.shift(c.from.node, c.delta)
		}
	}
	return v
}

func (f *Fit) compileGuards(guards []*guard, changes []shift) {
	for _, g := range guards {
		v := view{column: f.state.column(g.topologyKey), counts: g.counts}
		for _, c := range changes {
			for _, own := range c.from.guards {
				if own == g {
					v.shift(c.from.node, c.delta)
				}
			}
		}
		if v.occupied() > 0 {
			f.neighbours.guarded = append(f.neighbours.guarded, v)
		}
	}
	slices.SortFunc(f.neighbours.guarded, func(a, b view) int { return strings.Compare(a.column.key, b.column.key) })
}

// minds reports whether a pod has rules of its own about where other pods are.
func minds(p *kube.Pod) bool {
	return len(affinityTerms(p))+len(antiAffinityTerms(p))+len(p.Spec.TopologySpreadConstraints) > 0
}
