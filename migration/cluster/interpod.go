package cluster

import (
	"fmt"
	"slices"
	"sort"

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

func (b *neighbours) none() bool { return len(b.wanted)+len(b.shunned)+len(b.guarded) == 0 }

func firstOccupied(views []view, n *node) *view {
	for i := range views {
		if count, _ := views[i].at(n); count > 0 {
			return &views[i]
		}
	}
	return nil
}

// compileNeighbours reads the inter-pod rules in the pod's favour wherever a missing
// Namespace leaves them open and, if that can matter, once more against it.
func (f *Fit) compileNeighbours(guards []*guard, changes []shift) {
	f.neighbours = f.neighboursOf(guards, changes, true)
	needsLabels := func(t kube.PodAffinityTerm) bool { return f.termOf(&t, true).wide }
	if slices.ContainsFunc(affinityTerms(f.pod), needsLabels) || slices.ContainsFunc(antiAffinityTerms(f.pod), needsLabels) ||
		slices.ContainsFunc(guards, (*guard).needsLabels) {
		f.atWorst = new(f.neighboursOf(guards, changes, false))
	}
}

func (f *Fit) neighboursOf(guards []*guard, changes []shift, lucky bool) (b neighbours) {
	b.wanted, b.pioneer = f.wanted(changes, lucky)
	declared := antiAffinityTerms(f.pod)
	for i := range declared {
		t := f.state.tally([]term{f.termOf(&declared[i], !lucky)}, declared[i].TopologyKey, nil)
		if v := f.viewOf(t, "podAntiAffinity", changes); v.occupied() > 0 {
			b.shunned = append(b.shunned, v)
		}
	}
	for _, g := range guards {
		if lucky && !g.covers(f.state, f.pod.Namespace) {
			continue
		}
		if v := f.guardView(g, changes); v.occupied() > 0 {
			b.guarded = append(b.guarded, v)
		}
	}
	if views := b.guarded; len(views) > 1 {
		sort.Slice(views, func(i, j int) bool { return views[i].column.key < views[j].column.key })
	}
	return b
}

func (f *Fit) termOf(declared *kube.PodAffinityTerm, wide bool) term {
	if wide {
		return termOf(f.pod, declared).widened()
	}
	return termOf(f.pod, declared)
}

func (f *Fit) termsOf(declared []kube.PodAffinityTerm, wide bool) []term {
	terms := make([]term, len(declared))
	for i := range declared {
		terms[i] = f.termOf(&declared[i], wide)
	}
	return terms
}

// wanted compiles the pod's affinity. A resident counts only if it matches every term.
func (f *Fit) wanted(changes []shift, lucky bool) (views []view, pioneer bool) {
	declared := affinityTerms(f.pod)
	if len(declared) == 0 {
		return nil, false
	}
	// Luck is to find many to join, and few who were there first.
	hosts := f.termsOf(declared, lucky)
	var forerunners []term // if they are not the hosts
	if slices.ContainsFunc(hosts, func(t term) bool { return t.needsLabels() }) {
		forerunners = f.termsOf(declared, !lucky)
	}
	pioneer = true
	for i := range declared {
		t := f.state.tally(hosts, declared[i].TopologyKey, nil)
		v := f.viewOf(t, "podAffinity", changes)
		views = append(views, v)
		if forerunners != nil {
			v = f.viewOf(f.state.tally(forerunners, declared[i].TopologyKey, nil), "podAffinity", changes)
		}
		pioneer = pioneer && v.occupied() == 0 && t.matches(f.state, f.pod)
	}
	return views, pioneer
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

func (f *Fit) guardView(g *guard, changes []shift) view {
	v := view{column: f.state.column(g.topologyKey), counts: g.counts}
	for _, c := range changes {
		for _, own := range c.from.guards {
			if own == g {
				v.shift(c.from.node, c.delta)
			}
		}
	}
	return v
}

// minds reports whether a pod has rules of its own about where other pods are.
func minds(p *kube.Pod) bool {
	return len(affinityTerms(p))+len(antiAffinityTerms(p))+len(p.Spec.TopologySpreadConstraints) > 0
}
