package cluster

import (
	"maps"
	"slices"

	"github.com/podmove/podmove/migration/kube"
)

// nominated reports whether the pod waits for room that the scheduler keeps for it.
func (p *pod) nominated() bool {
	return p.nodeName == "" && p.obj.Status.NominatedNodeName != "" && !p.obj.Finished()
}

func (s *State) enterNominee(p *pod) {
	if p.nominated() {
		n := s.acquireNode(p.obj.Status.NominatedNodeName)
		n.nominees = append(n.nominees, p)
	}
}

func (s *State) removeNominee(p *pod) {
	if p.nominated() {
		n := s.nodes[p.obj.Status.NominatedNodeName]
		n.nominees = without(n.nominees, p)
		s.releaseNode(n)
	}
}

func priority(p *kube.Pod) int32 {
	if p.Spec.Priority == nil {
		return 0
	}
	return *p.Spec.Priority
}

func samePod(a, b *kube.Pod) bool {
	return b != nil && a.UID == b.UID && a.Name == b.Name && a.Namespace == b.Namespace
}

// yields reports whether the pod must leave a nominee its place. One that is
// assumed has its place already.
func (f *Fit) yields(to *pod) bool {
	gone := f.move.Stays == nil && samePod(to.obj, f.move.Pod)
	return priority(to.obj) >= priority(f.pod) && !samePod(to.obj, f.pod) && !gone && f.state.assumed(to.obj) == nil
}

// besideNominees judges a node that takes the pod once more, as if its nominees ran
// there. As in the scheduler, those of other nodes do not count, even in one domain.
func (f *Fit) besideNominees(n *node) Verdict {
	ahead := make([]*pod, 0, 8)
	for _, p := range n.nominees {
		if f.yields(p) {
			ahead = append(ahead, p)
		}
	}
	if len(ahead) == 0 {
		return Verdict{}
	}
	var attach Verdict
	if len(f.disks) > 0 {
		attach = f.attachable(n, ahead)
	}
	for _, v := range [...]Verdict{f.portsBeside(ahead), f.roomBeside(n, ahead), attach, f.spreadBeside(n, ahead), f.apartFrom(n, ahead, true)} {
		if v.Rejected() {
			return v.under(RuleNominated)
		}
	}
	if v := f.apartFrom(n, ahead, false); !v.Fits() {
		return v.under(RuleUnknown)
	}
	return attach
}

func (f *Fit) portsBeside(nominees []*pod) Verdict {
	for _, wanted := range f.ports {
		for _, p := range nominees {
			for port := range hostPorts(p.obj) {
				if port.conflicts(wanted.hostPort) {
					return broken(RuleHostPort, wanted.text)
				}
			}
		}
	}
	return Verdict{}
}

// roomBeside asks for the nominees' share too of each resource that the pod wants.
func (f *Fit) roomBeside(n *node, nominees []*pod) Verdict {
	all := seeker{demand: f.demand, wants: append(make([]amount, 0, 8), f.wants...)}
	for i, want := range all.wants {
		for _, p := range nominees {
			all.wants[i].units = plus(all.wants[i].units, p.requests.get(want.resource))
		}
	}
	in, _ := f.room(n)
	if r, short := all.shortage(n, f.lifted(make([]*hold, 0, 8), n), in); short {
		return broken(RuleResources, f.resources.name(r))
	}
	return Verdict{}
}

// spreadBeside counts by the selector alone: unlike a resident, a nominee counts
// when it is terminating, and under a selector that is empty.
func (f *Fit) spreadBeside(n *node, nominees []*pod) Verdict {
	for _, c := range f.spreads {
		c.more = maps.Clone(c.more)
		for _, p := range nominees {
			if c.tally.terms[0].finds(f.state, p.obj) {
				c.shift(n, +1)
			}
		}
		if c.settle(); !c.allows(n) {
			return broken(RuleSpread, c.column.key)
		}
	}
	return Verdict{}
}

// apartFrom judges anti-affinity both ways. Affinity needs no second look, since
// more pods on the node cannot break it.
func (f *Fit) apartFrom(n *node, nominees []*pod, lucky bool) (verdict Verdict) {
	own := antiAffinityTerms(f.pod)
	for i := range own {
		t := f.termOf(&own[i], !lucky)
		if _, ok := n.obj.Labels[own[i].TopologyKey]; ok && slices.ContainsFunc(nominees, func(p *pod) bool { return t.finds(f.state, p.obj) }) {
			return broken(RulePodAntiAffinity, own[i].TopologyKey)
		}
	}
	b := &f.neighbours
	if !lucky && f.atWorst != nil {
		b = f.atWorst
	}
	if len(own)+len(b.wanted)+len(b.guarded) == 0 {
		return Verdict{} // the scheduler drops these rules before it looks at nominees
	}
	for _, p := range nominees {
		for _, declared := range antiAffinityTerms(p.obj) {
			t, key := termOf(p.obj, &declared), declared.TopologyKey
			if !lucky {
				t = t.widened()
			}
			if _, ok := n.obj.Labels[key]; ok && t.bars(f.state, f.pod) && (verdict.Fits() || key < verdict.detail) {
				verdict = broken(RuleExistingAntiAffinity, key)
			}
		}
	}
	return verdict
}
