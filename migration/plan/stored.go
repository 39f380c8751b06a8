package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// The stored jobs have the first claim to room. Their moves are made in the state
// before any is planned, and the plan's jobs wait for them, so that neither takes
// the place that the other counts on.

// stored is what the stored jobs still have to do.
type stored struct {
	names []string      // of the jobs that will move their pods
	lasts time.Duration // until those have ended
}

// finishStored makes the moves of the stored jobs that can go ahead.
func (p *planner) finishStored(busy map[*kube.Pod]*migration.Job) {
	var movers []*mover
	for pod, job := range busy {
		if m := p.newMover(pod); pod.Spec.NodeName != "" && !job.Spec.Paused && (!pod.Terminating() || m.recreated() && !m.replacedAtOnce()) {
			m.job, m.mode = job, cmp.Or(job.Spec.Mode, p.cfg.DefaultJobMode, migration.ReservationFirst)
			movers = append(movers, m)
		}
	}
	slices.SortFunc(movers, func(a, b *mover) int {
		return cmp.Or(a.job.CreationTimestamp.Compare(b.job.CreationTimestamp), strings.Compare(a.job.Name, b.job.Name))
	})
	admitted := map[*migration.Job]*migration.Job{}
	for _, m := range movers {
		if m.job.Status.Phase != migration.Running {
			a := migration.NewRound(p.cfg, p.state, nil, p.now).Admit(m.job)
			if len(a.Decision.Reasons) > 0 { // it waits for more than its turn
				continue
			}
			admitted[m.job] = a.Patch().Job // which counts against the rates
		}
		if p.foresee(m) {
			p.countFailure(m)
			_, gone := p.lasts(m)
			p.stored.names, p.stored.lasts = append(p.stored.names, m.job.Name), max(p.stored.lasts, gone)
		}
	}
	if len(p.stored.names) > 0 {
		p.schedulePending() // the moves may have freed room
	}
	p.stored.names = p.stored.names[max(len(p.stored.names)-maxAfter, 0):]
	p.opts.Jobs = slices.Clone(p.opts.Jobs)
	for i, job := range p.opts.Jobs {
		p.opts.Jobs[i] = cmp.Or(admitted[job], job)
	}
}

// foresee makes a stored job's move, and reports false if the job will not make it.
func (p *planner) foresee(m *mover) bool {
	var node *kube.Node
	if m.recreated() {
		node, m.takes = p.landing(m)
	}
	if node != nil {
		m.host, m.class = &host{node: node}, &class{provided: true}
	} else if m.mode != migration.EvictDirectly { // which alone evicts whatever becomes of the replacement
		return false
	}
	if p.apply(m); node == nil && m.recreated() {
		p.strand(m)
	}
	if node == nil || !m.pod.Ready() {
		p.recount(m)
	}
	return true
}

// landing foresees the node of a stored job's replacement, and the Reservation
// that it takes there if that exists already. Either may be nil.
func (p *planner) landing(m *mover) (node *kube.Node, takes *reservation.Reservation) {
	move := migration.MoveOf(p.cfg, m.pod, m.mode)
	if move.Reserved {
		if node, takes = p.awaiting(m, m.mode); node != nil {
			return node, takes
		}
		fit := p.state.FitMove(move)
		if target := m.job.Annotations[migration.AnnotationTargetNode]; target != "" && fit.On(target).Fits() {
			return p.state.Node(target), nil
		}
		return fit.Best(), nil
	}
	// Nothing keeps this replacement off the pod's own node, unless that is drained.
	p.try(func() {
		fit := p.state.Fit(m.model.Successor())
		if move.Stays != nil || m.replacedAtOnce() {
			p.state.Set(cmp.Or(move.Stays, p.terminating(m)))
			node = fit.Best()
		}
		if node == nil && move.Stays == nil {
			p.state.Delete(m.pod)
			node = fit.Best()
		}
		if node != nil {
			takes = fit.Nominate(node.Name)
		}
	})
	return node, takes
}

// awaiting returns a Reservation that exists already and that m's replacement
// would take if it had none of its own, and its node. Or else both are nil.
func (p *planner) awaiting(m *mover, mode migration.Mode) (*kube.Node, *reservation.Reservation) {
	fit := p.state.FitMove(cluster.Move{Pod: m.pod, Stays: migration.MoveOf(p.cfg, m.pod, mode).Stays})
	if node := fit.Best(); node != nil {
		if r := fit.Nominate(node.Name); r != nil {
			return node, r
		}
	}
	return nil, nil
}
