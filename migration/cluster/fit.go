package cluster

import (
	"iter"
	"slices"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// A Fit answers where one pod can run. It compiles the pod's rules when it is
// first asked, and again if the State has changed since, so it is never stale and
// the State may change during a loop over it.
type Fit struct {
	state       *State
	pod         *kube.Pod
	reservation *reservation.Reservation // if pod is its reserve pod
	move        Move                     // what happens to a resident meanwhile
	booking     *booking                 // for a reserved move, once a node needs it

	compiled bool
	version  uint64
	rulebook
	spare [common]amount // backs wants
}

// A rulebook is a pod's rules, compiled against one version of the State.
type rulebook struct {
	source  *node   // the node that the pod is leaving
	blocked Verdict // what keeps it off every node
	unknown Verdict // the verdict where no rule is broken
	pinned  string

	// sociable means that pods on other nodes may bear on it, under any labels.
	sociable        bool
	toleratesCordon bool
	selection       selection
	ports           []wantedPort
	seeker
	reaches    []reach
	disks      []disk // each once; none unless the State has a CSINode
	spreads    []spread
	neighbours neighbours
	atWorst    *neighbours // if a missing Namespace could turn out against the pod
}

// Fit asks where the scheduler could put a pod. The pod is judged as a newcomer:
// if the State counts it already, it meets itself. For a pod that runs, use
// [State.FitMove].
func (s *State) Fit(p *kube.Pod) *Fit { return &Fit{state: s, pod: p} }

// FitReservation asks where the scheduler could put a Reservation.
func (s *State) FitReservation(r *reservation.Reservation) *Fit {
	if r == nil {
		return s.Fit(nil)
	}
	return &Fit{state: s, pod: r.ReservePod(), reservation: r}
}

// On judges one node.
func (f *Fit) On(node string) Verdict {
	n := f.state.node(node)
	if n == nil {
		return broken(RuleMissingNode, "")
	}
	return f.on(n)
}

// All yields every node with its verdict, by name.
func (f *Fit) All() iter.Seq2[*kube.Node, Verdict] {
	return func(yield func(*kube.Node, Verdict) bool) {
		s := f.state
		for c := s.nodeCursor(); ; {
			if n, ok := c.next(s.version, &s.order); !ok || !yield(n.obj, f.on(n)) {
				return
			}
		}
	}
}

// Nodes yields the nodes that are known to fit, by name. It judges a node only
// when the loop gets to it.
func (f *Fit) Nodes() iter.Seq[*kube.Node] { return f.NodesFrom("") }

// NodesFrom is [Fit.Nodes] starting at a name, which need not be a node's, and
// wrapping around. A caller that fills nodes in turn need not pass the full ones again.
func (f *Fit) NodesFrom(name string) iter.Seq[*kube.Node] {
	return func(yield func(*kube.Node) bool) {
		f.possible(name, func(n *kube.Node, v Verdict) bool { return !v.Fits() || yield(n) })
	}
}

// Possible is [Fit.NodesFrom] with the nodes whose verdict is Unknown among them.
func (f *Fit) Possible(from string) iter.Seq2[*kube.Node, Verdict] {
	return func(yield func(*kube.Node, Verdict) bool) { f.possible(from, yield) }
}

func (f *Fit) possible(from string, yield func(*kube.Node, Verdict) bool) {
	s := f.state
	c, nodes := s.nodeCursor(), f.candidates()
	if from != "" {
		start := s.nodes[from]
		if start == nil {
			start = &node{name: from}
		}
		c.chunk, c.index, _ = nodes.seek(start)
	}
	for wrapped := false; ; {
		if c.version != s.version {
			nodes = &s.order
		}
		switch n, ok := c.next(s.version, nodes); {
		case wrapped && (!ok || n.name >= from):
			return
		case !ok:
			c, wrapped = s.nodeCursor(), true
		default:
			if v := f.on(n); v.rule == RuleResources {
				f.passOver(n)
			} else if !v.Rejected() && !yield(n.obj, v) {
				return
			}
		}
	}
}

// Nominate returns the Reservation that the pod would take on a node, or nil if it
// would take none or the node rejects it. Of those that match and have room, that
// is the one with the lowest order label, or else the one that the pod leaves fullest.
func (f *Fit) Nominate(node string) *reservation.Reservation {
	if n := f.state.node(node); n != nil {
		if h := f.nominee(n); h != nil {
			return h.obj
		}
	}
	return nil
}

func (f *Fit) nominee(n *node) *hold {
	if f.on(n).Rejected() {
		return nil
	}
	h, _ := f.room(n)
	return h
}

// on applies the rules in the order of the scheduler's filters.
func (f *Fit) on(n *node) Verdict {
	f.refresh()
	switch {
	case n == f.source:
		return broken(RuleSameNode, "")
	case f.blocked.rule != RuleNone:
		return f.blocked
	case n.cordoned && !f.toleratesCordon:
		return broken(RuleCordoned, "")
	case f.pinned != "" && f.pinned != n.name:
		return broken(RuleNodeName, f.pinned)
	}
	if len(n.taints) > 0 {
		if taint := affinity.Untolerated(f.pod.Spec.Tolerations, n.taints); taint != nil {
			return broken(RuleTaint, taint.Key)
		}
	}
	if f.selection.limited && !f.selection.nodes.has(n.slot) {
		return broken(RuleNodeAffinity, "")
	}
	for i := range f.ports {
		if f.taken(f.ports[i].hostPort, n) {
			return broken(RuleHostPort, f.ports[i].text)
		}
	}
	if _, v := f.room(n); !v.Fits() {
		return v
	}
	return f.placed(n)
}

// placed applies the rules that come after room.
func (f *Fit) placed(n *node) Verdict {
	if r := f.reservation; r != nil && slices.ContainsFunc(n.holds, func(h *hold) bool { return r.Clashes(h.obj) }) {
		return broken(RuleReservationPolicy, "")
	}
	for i := range f.reaches {
		if !f.reaches[i].nodes.has(n.slot) {
			return f.reaches[i].broken
		}
	}
	verdict := f.unknown
	if len(f.disks) > 0 {
		if v := f.attachable(n, nil); v.Rejected() {
			return v
		} else if verdict.Fits() {
			verdict = v
		}
	}
	for i := range f.spreads {
		if !f.spreads[i].allows(n) {
			return broken(RuleSpread, f.spreads[i].column.key)
		}
	}
	if !f.neighbours.none() {
		if v := f.neighbours.check(n); !v.Fits() {
			return v
		}
	}
	if len(n.nominees) > 0 {
		if v := f.besideNominees(n); v.Rejected() {
			return v
		} else if verdict.Fits() {
			verdict = v
		}
	}
	if f.atWorst != nil && verdict.Fits() {
		if v := f.atWorst.check(n); !v.Fits() {
			verdict = v.under(RuleUnknown)
		}
	}
	if f.move.Reserved {
		if v := f.bookable(n); v.Rejected() || verdict.Fits() {
			return v
		}
	}
	return verdict
}

func (f *Fit) refresh() {
	if !f.compiled || f.version != f.state.version {
		f.compile()
	}
}

func (f *Fit) compile() {
	s, p := f.state, f.pod
	f.compiled, f.version, f.rulebook = true, s.version, rulebook{}
	if p == nil {
		f.block(RuleInvalid, "there is none")
		return
	}
	s.trimColumns()
	if f.move.Pod != nil {
		f.source = s.nodes[f.move.Pod.Spec.NodeName]
	}
	requests := s.resources.requests(p)
	f.seeker = seeker{resources: &s.resources, wants: s.resources.demand(f.spare[:0], &requests)}
	if f.reservation != nil {
		f.pinned = f.reservation.PinnedTo()
	} else {
		var err error
		if f.demand, err = reservation.DemandOf(p); err != nil {
			f.block(RuleInvalid, err.Error())
		}
		// A reserved move brings its own Reservation.
		f.pinned, f.required = p.Spec.NodeName, f.demand.Required() && !f.move.Reserved
	}
	if len(p.Spec.SchedulingGates) > 0 {
		f.block(RuleSchedulingGates, p.Spec.SchedulingGates[0].Name)
	}
	if len(p.Spec.ResourceClaims) > 0 {
		f.doubt("resource claim " + p.Spec.ResourceClaims[0].Name)
	}
	if mark := reservation.Unmodelled(p); mark != "" {
		f.doubt(mark)
	}
	f.toleratesCordon = affinity.ToleratesCordon(p.Spec.Tolerations)
	f.selection = s.selection(p)
	for port := range hostPorts(p) {
		f.ports = append(f.ports, wantedPort{port, port.String()})
	}
	f.sociable = minds(p) || s.guards.byLabel[p.Namespace] != nil || s.guards.byLabel[everywhere] != nil
	f.compileVolumes()
	if guards := s.guardsAgainst(make([]*guard, 0, 4), p); len(guards) > 0 || minds(p) {
		changes := f.shifts(make([]shift, 0, 4))
		f.compileSpread(changes)
		f.compileNeighbours(guards, changes)
	}
}

// block records a reason that holds on every node. The first in the order of the rules stays.
func (f *Fit) block(rule Rule, detail string) {
	if f.blocked.Fits() || rule < f.blocked.rule {
		f.blocked = broken(rule, detail)
	}
}

// doubt records a constraint that is not modelled.
func (f *Fit) doubt(what string) {
	if f.unknown.Fits() {
		f.unknown = broken(RuleUnknown, what)
	}
}

// shifts appends what the pod will not find as the State has it: the pod that it
// replaces, and the reserve pods that it lifts.
func (f *Fit) shifts(changes []shift) []shift {
	s := f.state
	leaving := f.move.resident(s)
	if leaving != nil {
		changes = append(changes, shift{leaving, leaving.obj, -1})
		if f.move.Stays != nil {
			changes = append(changes, shift{leaving, f.move.Stays, +1})
		}
	}
	for _, h := range f.liftable(make([]*hold, 0, 8)) {
		if p := h.reserve; p != leaving && p.node.obj != nil && f.lifts(h) {
			changes = append(changes, shift{p, p.obj, -1})
		}
	}
	return changes
}

// liftable appends the Reservations that the pod might lift.
func (f *Fit) liftable(found []*hold) []*hold {
	switch {
	case f.reservation != nil:
	case f.demand.Ignores():
		for n := range f.state.order.all {
			found = append(found, n.holds...)
		}
	default:
		found = f.state.holds.candidates(found, f.pod)
	}
	return found
}
