package cluster

import (
	"fmt"
	"math"
	"slices"

	"github.com/podmove/podmove/migration/kube"
)

// A spread is one hard topology spread constraint, ready to judge nodes.
type spread struct {
	view
	most int32 // how many pods a domain may have already and take this one

	// What most is worked out from.
	tally   *tally
	domains int
	slack   int64 // maxSkew, less one if the pod counts itself
	tooFew  bool  // there are fewer domains than minDomains
}

// settle must follow a shift of the view.
func (c *spread) settle() {
	limit := c.slack
	if !c.tooFew && c.domains <= c.occupied() {
		limit += int64(c.least(c.tally.levels))
	}
	c.most = int32(max(-1, min(limit, math.MaxInt32)))
}

func (c *spread) allows(n *node) bool {
	count, ok := c.at(n)
	return ok && count <= c.most
}

func (f *Fit) compileSpread(changes []shift) {
	constraints := f.pod.Spec.TopologySpreadConstraints
	for i := range constraints {
		c := &constraints[i]
		if !hard(c) {
			continue
		}
		sc := scope{
			pod: f.pod, matcher: f.selection.matcher,
			affinity: f.selection.limited && (c.NodeAffinityPolicy == "" || c.NodeAffinityPolicy == kube.NodeInclusionPolicyHonor),
			taints:   c.NodeTaintsPolicy == kube.NodeInclusionPolicyHonor,
		}
		selector := c.Selector(f.pod.Labels)
		t := f.state.tally([]term{{selector: selector, home: f.pod.Namespace}}, c.TopologyKey, &sc)
		if t.err != nil {
			f.block(RuleInvalid, fmt.Sprintf("spec.topologySpreadConstraints[%d].labelSelector: %v", i, t.err))
			return
		}
		v, domains := f.spreadView(t, &sc, changes)
		compiled := spread{view: v, tally: t, domains: domains, slack: int64(c.MaxSkew), tooFew: c.MinDomains != nil && domains < int(*c.MinDomains)}
		if selector.Matches(f.pod.Labels) {
			compiled.slack--
		}
		compiled.settle()
		f.spreads = append(f.spreads, compiled)
	}
}

// spreadView returns a tally as this pod sees it, and the number of its domains.
func (f *Fit) spreadView(t *tally, sc *scope, changes []shift) (view, int) {
	s := f.state
	v := view{column: s.column(t.topologyKey), counts: t.counts}
	nodes, domains := t.region.nodes, t.region.domainsOf(v.column)
	if sc.affinity && len(f.selection.named) > 0 {
		nodes = slices.Clone(nodes)
		for _, n := range f.selection.named {
			if !sc.admits(s, n) {
				continue
			}
			delta := int32(+1)
			if nodes.has(n.slot) {
				delta = -1
			}
			nodes.flip(n.slot)
			domains += v.column.gain(nodes, n)
			for p := range n.residents {
				if t.matches(s, p.obj) {
					v.shift(n, delta)
				}
			}
		}
	}
	for _, c := range changes {
		if nodes.has(c.from.node.slot) && t.matches(s, c.as) {
			v.shift(c.from.node, c.delta)
		}
	}
	return v, domains
}
