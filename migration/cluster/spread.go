package cluster

import (
	"fmt"
	"math"
	"slices"

	"github.com/podmove/podmove/affinity"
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

// A scope says which nodes a spread constraint counts, leaving aside their names:
// Reservations that differ only in the nodes that they avoid share one tally.
type scope struct {
	pod              *kube.Pod
	matcher          affinity.Matcher
	affinity, taints bool // whether these are honoured
}

func hard(c *kube.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == kube.DoNotSchedule }

func (sc *scope) digest(d digest) digest {
	spec := &sc.pod.Spec
	for i := range spec.TopologySpreadConstraints {
		if c := &spec.TopologySpreadConstraints[i]; hard(c) {
			d = d.flag(true).text(c.TopologyKey)
		}
	}
	if d = d.flag(false).flag(sc.affinity); sc.affinity {
		d = d.labels(spec.NodeSelector).nodeSelector(affinity.Required(spec))
	}
	if d = d.flag(sc.taints); sc.taints {
		d = d.tolerations(spec.Tolerations)
	}
	return d
}

// admits applies all of the scope but node affinity.
func (sc *scope) admits(s *State, n *node) bool {
	spec := &sc.pod.Spec
	for i := range spec.TopologySpreadConstraints {
		if c := &spec.TopologySpreadConstraints[i]; hard(c) && s.column(c.TopologyKey).bySlot[n.slot] == 0 {
			return false
		}
	}
	return !sc.taints || affinity.Untolerated(spec.Tolerations, n.taints) == nil
}

// maxRegions bounds the memory of regions that no pod asks for any more.
const maxRegions = 4096

// A region is the nodes of a scope. The workloads that have the same scope share it.
type region struct {
	nodes   bitset
	domains map[string]int // by topology key
	taints  bool           // it depends on the nodes' taints
}

func (s *State) region(id []byte, sc *scope) *region {
	if r := s.regions[string(id)]; r != nil {
		return r
	}
	if len(s.regions) >= maxRegions {
		s.regions = nil
	}
	r := &region{nodes: slices.Clone(s.present), taints: sc.taints}
	if sc.affinity {
		r.nodes = s.match(r.nodes, sc.matcher, stranger)
	}
	for slot := range r.nodes.all {
		if !sc.admits(s, s.slots[slot]) {
			r.nodes.flip(slot)
		}
	}
	put(&s.regions, string(id), r)
	return r
}

func (r *region) domainsOf(c *column) int {
	n, ok := r.domains[c.key]
	if !ok {
		n = c.domains(r.nodes)
		put(&r.domains, c.key, n)
	}
	return n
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
			domain := &v.column.values[v.column.bySlot[n.slot]]
			delta, before := int32(+1), domain.meets(nodes)
			if nodes.has(n.slot) {
				delta = -1
			}
			if nodes.flip(n.slot); domain.meets(nodes) != before {
				domains += int(delta)
			}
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
