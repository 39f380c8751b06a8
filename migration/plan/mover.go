package plan

import (
	"slices"
	"time"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// A mover is a pod that should move.
type mover struct {
	pod      *kube.Pod
	model    *kube.Pod      // the pod with the demands that its replacement will make
	job      *migration.Job // without what the plan decides
	workload string         // its UID
	class    *class
	ties     []*tie
	ways     []way // safest first
	standsIn bool  // for now, the ways that reserve nothing count as those that do

	placement
	blocked Blocked // while it has no placement

	// What the rehearsal finds.
	after      []*mover
	awaits     []string // stored jobs
	wave       int
	start, end time.Duration // of the job
	gone       time.Duration // when the pod has shut down too
}

// A placement is how, where and in what order a pod moves.
type placement struct {
	mode  migration.Mode
	host  *host                    // nil if nothing replaces the pod
	takes *reservation.Reservation // one that exists already, or nil
	stage stage
	turn  int // from 1; the moves work in this order
}

func (p *placement) placed() bool { return p.turn > 0 }

func (p *placement) steered() bool { return p.placed() && p.stage == steered }

// A stage is a part of the drain. It begins when the one before it has ended.
type stage uint8

const (
	steered    stage = iota // Reservations hold the planned room
	contested               // one at a time, since each choice of the scheduler matters
	unhindered              // there is room whatever the scheduler chooses
	removed                 // nothing replaces these, so they spend their budgets for good
)

// A way is one mode for one pod, and what the rules say to it.
type way struct {
	mode     migration.Mode
	reserves bool
	asked    bool
	refusal  evict.Decision
	clear    bool // no rule objects before the drain
}

var safestFirst = []migration.Mode{migration.SurgeFirst, migration.ReservationFirst, migration.EvictDirectly}

func (p *planner) newMover(pod *kube.Pod) *mover {
	m := &mover{pod: pod, model: p.state.Recreated(pod), job: p.newJob(pod), workload: p.state.Scale(pod).UID, ways: make([]way, 0, len(safestFirst))}
	for _, mode := range safestFirst {
		if p.opts.Mode == "" || p.opts.Mode == mode {
			m.ways = append(m.ways, p.newWay(pod, mode))
		}
	}
	return m
}

func (p *planner) newWay(pod *kube.Pod, mode migration.Mode) way {
	reserves, known := p.reserving[pod.Scheduler()]
	if !known {
		reserves = migration.MoveOf(p.cfg, pod, migration.SurgeFirst).Reserved
		p.reserving[pod.Scheduler()] = reserves
	}
	return way{mode: mode, reserves: reserves && mode != migration.EvictDirectly}
}

// recreated reports whether something replaces the pod.
func (m *mover) recreated() bool { return m.pod.Controller() != nil }

// replacedAtOnce reports whether the replacement comes as soon as the pod begins to terminate.
func (m *mover) replacedAtOnce() bool { return m.pod.Controller().Kind == kube.KindReplicaSet }

// modes yields, safest first, the modes that no rule refuses, among those that
// reserve room or those that do not. The pod must not have moved.
func (p *planner) modes(m *mover, reserving bool) func(yield func(migration.Mode) bool) {
	return func(yield func(migration.Mode) bool) {
		for i := range m.ways {
			if w := &m.ways[i]; w.reserves == (reserving && !m.standsIn) && p.open(m, w) && !yield(w.mode) {
				return
			}
		}
	}
}

// open reports whether a job could have its turn in a cluster where nothing else moves.
func (p *planner) open(m *mover, w *way) bool {
	if !w.asked {
		// A paused job is judged by every rule but the costly ones that look for
		// a node, and finding a node is the planner's own work.
		p.probe = *m.job
		p.probe.Spec.Mode, p.probe.Spec.Paused = w.mode, true
		d := p.idle.Check(&p.probe)
		d.Reasons = slices.DeleteFunc(d.Reasons, func(r evict.Reason) bool {
			return r.Code == migration.CodePaused || r.Code == migration.CodeEarlierPodUnready && !r.Until.IsZero() // time alone ends that
		})
		// Moving an unready sibling may end a wait, which only the rehearsal can tell.
		if w.asked, w.clear = true, len(d.Reasons) == 0; d.Verdict() == evict.Deny || !p.ailing[m.workload] {
			w.refusal = d
		}
	}
	return len(w.refusal.Reasons) == 0
}

// lastOpen returns the open way that asks least of a node, or nil.
func (p *planner) lastOpen(m *mover) *way {
	for i := range slices.Backward(m.ways) {
		if p.open(m, &m.ways[i]) {
			return &m.ways[i]
		}
	}
	return nil
}

// spent reports whether only the drain's own moves stand in the way.
func (w way) spent() bool { return w.clear && len(w.refusal.Reasons) > 0 }

// refuse rules out the mode in which m was placed.
func (m *mover) refuse(d evict.Decision) {
	for i := range m.ways {
		if w := &m.ways[i]; w.mode == m.mode {
			w.refusal = d
		}
	}
}

func (p *planner) fit(m *mover, mode migration.Mode) *cluster.Fit {
	return p.state.FitMove(migration.MoveOf(p.cfg, m.pod, mode))
}

// accepts reports whether a move may go to a node with this verdict. What is not
// modelled does not stop a surge, which evicts only for a replacement that runs,
// nor an eviction that was asked for by name.
func (p *planner) accepts(v cluster.Verdict, mode migration.Mode) bool {
	return v.Fits() || v.Unknown() && (mode == migration.SurgeFirst || p.opts.Mode == migration.EvictDirectly)
}

// settle gives m the next turn and makes its move in the state.
func (p *planner) settle(m *mover, where placement) {
	p.turns++
	where.turn = p.turns
	m.placement = where
	p.apply(m)
	if m.host != nil {
		p.room.seat(m)
	}
}

// apply leaves the state as m's move does. The replacement keeps the pod's name,
// so that setting the pod again takes the move back.
func (p *planner) apply(m *mover) {
	if m.host == nil {
		p.state.Delete(m.pod)
		return
	}
	p.put(m, m.host.node, m.takes)
}

func (p *planner) put(m *mover, node *kube.Node, takes *reservation.Reservation) {
	next := m.model.Successor()
	if m.class.provided {
		next = reservation.Assign(next, takes)
	}
	next.Name, next.UID, next.CreationTimestamp = m.pod.Name, m.pod.UID+"+", m.pod.CreationTimestamp
	next.Spec.NodeName = node.Name
	next.Status = kube.PodStatus{Phase: kube.PodRunning, Conditions: []kube.Condition{{Type: "Ready", Status: kube.ConditionTrue}}}
	p.state.Set(next)
}

// strand leaves the state with a replacement for m's pod that has no node yet.
func (p *planner) strand(m *mover) {
	waiting := m.model.Successor()
	waiting.Name, waiting.UID, waiting.Status.Phase = m.pod.Name, m.pod.UID+"+", kube.PodPending
	p.state.Set(waiting)
}

// remove places the pods that nothing recreates, and returns the others.
func (p *planner) remove(movers []*mover) []*mover {
	return slices.DeleteFunc(movers, func(m *mover) bool {
		if m.recreated() {
			return false
		}
		for mode := range p.modes(m, false) {
			p.settle(m, placement{mode: mode, stage: removed})
			break
		}
		return m.placed()
	})
}
