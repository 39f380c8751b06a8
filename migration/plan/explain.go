package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
)

// A question is about all the movers of a class.
type question struct {
	class       *class
	mode, asked migration.Mode // the second is that of the options
	node        string         // only where it matters
}

func (p *planner) question(m *mover, w *way) question {
	q := question{class: m.class, mode: w.mode, asked: p.opts.Mode}
	if m.ordered() {
		q.node = m.pod.Spec.NodeName
	}
	return q
}

// explain says why each of the movers cannot move, once all the others have.
func (p *planner) explain(movers []*mover) {
	answers := map[question]shortage{}
	p.found = map[question]bool{}
	for _, m := range movers {
		if w := p.lastOpen(m); w == nil {
			m.blocked.Code, m.blocked.Message = refusals(m.ways)
		} else {
			q := p.question(m, w)
			s, known := answers[q]
			if !known {
				s = p.shortage(m, w)
				answers[q] = s
			}
			m.blocked.Code, m.blocked.Message = s.code, "pod "+m.pod.Namespace+"/"+m.pod.Name+" "+s.text+p.barredWays(m, w)
		}
		m.blocked.Pod = m.pod
		if mode := p.otherMode(m); mode != "" {
			m.blocked.Message += "; or use mode " + string(mode)
		}
	}
}

// barredWays tells of the modes that would find a node where the open one finds none.
func (p *planner) barredWays(m *mover, open *way) (text string) {
	for i := range m.ways {
		if w := &m.ways[i]; w != open && !p.open(m, w) && !w.inapplicable() && p.hasNode(m, w) {
			text += fmt.Sprintf("; mode %s would find a node, but %s", w.mode, strings.Join(messages(w.refusal), "; "))
		}
	}
	return text
}

// inapplicable reports whether the mode is not meant for such a pod at all.
func (w *way) inapplicable() bool { return slices.ContainsFunc(w.refusal.Reasons, notMeantFor) }

func notMeantFor(r evict.Reason) bool {
	return r.Code == migration.CodeSchedulerUnsupported || r.Code == migration.CodeSurgeNotDeployment
}

// A shortage is why a pod that may move has nowhere to go.
type shortage struct {
	code evict.Code
	text string // follows the pod's name
}

func (p *planner) shortage(m *mover, w *way) shortage {
	fit := p.fit(m, w.mode)
	var seen [cluster.RuleUnknown]bool
	var unknown cluster.Verdict
	shunned := false // by a node that is Ready
	for node, v := range fit.All() {
		if rule := v.Rule(); v.Unknown() {
			unknown = v
		} else if (!seen[rule] || rule == cluster.RuleTaint && !shunned) && !p.drains(node.Name) {
			seen[rule], shunned = true, shunned || rule == cluster.RuleTaint && node.Ready()
		}
	}
	const comesBack = "tolerates the cordon, so its replacement could "
	if node := p.wayBack(m, true); node != nil {
		return shortage{code: CodeComesBack, text: comesBack + "take the Reservation " + p.state.Fit(m.model.Successor()).Nominate(node.Name).Name +
			" on node " + node.Name + ": delete that Reservation"}
	}
	if node := p.wayBack(m, w.reserves); node != nil {
		return shortage{code: CodeComesBack, text: comesBack + "be put on node " + node.Name + ": taint the drained nodes, or narrow the pod's tolerations"}
	}
	if unknown.Unknown() && !p.accepts(unknown, w.mode) {
		return shortage{code: migration.CodeFitUnknown, text: fmt.Sprintf(
			"may or may not fit on another node, %v: drop that constraint", unknown)}
	}
	s := shortage{code: migration.CodeNoNodeFits}
	remedy := "add a node"
	for _, r := range slices.Backward(remedies) {
		if slices.ContainsFunc(r.rules, func(rule cluster.Rule) bool { return seen[rule] }) {
			if remedy = r.text; r.rules[0] == cluster.RuleTaint && !shunned {
				remedy = "repair a node that is not Ready, or add one"
			}
			break
		}
	}
	if leader := m.strayLeader(); leader != nil && seen[cluster.RulePodAffinity] {
		remedy = fmt.Sprintf("add room on or near node %s, or cordon it, since the scheduler is expected to put the replacement of %s/%s there, which cannot be steered",
			leader.host.node.Name, leader.pod.Namespace, leader.pod.Name)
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
	{[]cluster.Rule{cluster.RuleVolumeLimit}, "add a node that can attach more volumes"},
	{[]cluster.Rule{cluster.RuleSpread}, "add room in the domain with the fewest of its kind, raise maxSkew, or set nodeTaintsPolicy to Honor"},
	{[]cluster.Rule{cluster.RulePodAffinity}, "add room beside the pods that it must be near, or relax its affinity"},
	{[]cluster.Rule{cluster.RulePodAntiAffinity, cluster.RuleExistingAntiAffinity}, "add a node away from the pods that it must avoid, or relax the anti-affinity"},
	{[]cluster.Rule{cluster.RuleNominated}, "add room, or plan again once the nominated pods are bound"},
	{[]cluster.Rule{cluster.RuleOwnReservation}, "add a node in a domain that it does not bar itself from"},
}
