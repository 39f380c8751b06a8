package plan

import (
	"fmt"
	"slices"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
)

// explain says why each of the movers cannot move, once all the others have.
func (p *planner) explain(movers []*mover) {
	type question struct {
		class *class
		mode  migration.Mode
		node  string // only where it matters
	}
	answers := map[question]shortage{}
	for _, m := range movers {
		name := m.pod.Namespace + "/" + m.pod.Name
		block := func(code evict.Code, message string) { m.blocked = Blocked{m.pod, code, message} }
		last := len(m.ways) - 1 // it asks least of a node
		open := last
		for open >= 0 && !p.open(m, &m.ways[open]) {
			open--
		}
		refusal := m.ways[last].refusal
		if open < 0 {
			refusal = m.blocker()
			block(refusal.First().Code, refusal.String())
			continue
		}
		w := &m.ways[open]
		q := question{class: m.class, mode: w.mode}
		if m.ordered() {
			q.node = m.pod.Spec.NodeName
		}
		s, known := answers[q]
		if !known {
			s = p.shortage(m, w)
			answers[q] = s
		}
		block(s.code, "pod "+name+" "+s.text)
		if open < last && s.otherMode {
			m.blocked.Message += fmt.Sprintf("; mode %s would find a node, but %v", m.ways[last].mode, refusal)
		}
	}
}

// blocker picks, for a pod that every mode refuses, the reasons that all of them
// give. If they have none in common, it is the last mode's.
func (m *mover) blocker() evict.Decision {
	last := m.ways[len(m.ways)-1].refusal
	common := slices.Clone(last.Reasons)
	for _, w := range m.ways {
		common = slices.DeleteFunc(common, func(r evict.Reason) bool {
			return !slices.ContainsFunc(w.refusal.Reasons, func(other evict.Reason) bool { return other.Code == r.Code })
		})
	}
	if len(common) == 0 {
		return last
	}
	return evict.Decision{Reasons: common}
}

// A shortage is why a pod that may move has nowhere to go.
type shortage struct {
	code      evict.Code
	text      string // follows the pod's name
	otherMode bool   // a plain eviction would find a node
}

func (p *planner) shortage(m *mover, w *way) shortage {
	fit := p.fit(m, w.mode)
	var seen [cluster.RuleUnknown]bool
	var unknown cluster.Verdict
	for node, v := range fit.All() {
		if rule := v.Rule(); v.Unknown() {
			unknown = v
		} else if !seen[rule] && !p.drains(node.Name) {
			seen[rule] = true
		}
	}
	if node := p.wayBack(m); node != nil && !w.reserves {
		return shortage{code: CodeComesBack, text: "tolerates the cordon, so its replacement could be put on node " + node.Name +
			": taint the drained nodes, or narrow the pod's tolerations"}
	}
	if unknown.Unknown() && !p.accepts(unknown, w.mode) {
		return shortage{code: migration.CodeFitUnknown, text: fmt.Sprintf(
			"may or may not fit on another node, %v: ask for mode EvictDirectly to move it all the same", unknown)}
	}
	s := shortage{code: migration.CodeNoNodeFits}
	if w.mode != migration.EvictDirectly && !p.hopeless(m) {
		for range p.hostsFor(p.fit(m, migration.EvictDirectly), migration.EvictDirectly) {
			s.otherMode = true
			break
		}
	}
	remedy := "add a node"
	for _, r := range slices.Backward(remedies) {
		if slices.ContainsFunc(r.rules, func(rule cluster.Rule) bool { return seen[rule] }) {
			remedy = r.text
			break
		}
	}
	if s.otherMode && p.opts.Mode != "" {
		remedy += ", or use mode EvictDirectly"
	}
	if seen[cluster.RuleOwnReservation] {
		s.code = migration.CodeBlocksOwnReservation
	}
	s.text = fmt.Sprintf("has no node to go to%s (%s): %s", how[w.mode], fit.Summary(), remedy)
	return s
}

var how = map[migration.Mode]string{migration.SurgeFirst: " by a surge", migration.ReservationFirst: " with a Reservation"}

// remedies are in the order in which fit applies the rules, so the last that
// occurs is about the nodes that came nearest to taking the pod.
var remedies = []struct {
	rules []cluster.Rule
	text  string
}{
	{[]cluster.Rule{cluster.RuleInvalid, cluster.RuleSchedulingGates}, "correct the pod's template"},
	{[]cluster.Rule{cluster.RuleClaim, cluster.RuleClaimInUse}, "make the claim usable"},
	{[]cluster.Rule{cluster.RuleCordoned}, "uncordon a node, or add one"},
	{[]cluster.Rule{cluster.RuleTaint}, "tolerate the taint, or add a node without it"},
	{[]cluster.Rule{cluster.RuleNodeAffinity}, "add a node that its selector matches, or widen the selector"},
	{[]cluster.Rule{cluster.RuleHostPort}, "add a node on which the host port is free"},
	{[]cluster.Rule{cluster.RuleResources}, "add room, or lower its requests"},
	{[]cluster.Rule{cluster.RuleReservation, cluster.RuleReservationPolicy}, "provide a Reservation that serves it"},
	{[]cluster.Rule{cluster.RuleVolumeAffinity, cluster.RuleVolumeZone}, "add room where its volume can be mounted, or move the volume"},
	{[]cluster.Rule{cluster.RuleSpread}, "add room in the domain with the fewest of its kind, raise maxSkew, or set nodeTaintsPolicy to Honor"},
	{[]cluster.Rule{cluster.RulePodAffinity}, "add room beside the pods that it must be near, or relax its affinity"},
	{[]cluster.Rule{cluster.RulePodAntiAffinity, cluster.RuleExistingAntiAffinity}, "add a node away from the pods that it must avoid, or relax the anti-affinity"},
	{[]cluster.Rule{cluster.RuleOwnReservation}, "add a node in a domain that it does not bar itself from"},
}
