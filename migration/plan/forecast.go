package plan

import (
	"math"
	"slices"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

// The scheduler puts a replacement that has no Reservation where it likes. So these
// moves come after the steered ones, whose room they could take. Those that could
// be crowded out by each other go first and one at a time, which is all the
// steering there is; the rest will find room in any order.

// schedulePending gives the pods that wait for a node the room that they will take.
func (p *planner) schedulePending() {
	for _, pod := range slices.Collect(p.state.Unscheduled()) {
		if pod.Terminating() || pod.Finished() {
			continue
		}
		if node := p.state.Fit(pod).Best(); node != nil {
			bound := *pod
			bound.Spec.NodeName = node.Name
			p.state.Set(&bound)
		}
	}
}

// forecast places the movers that cannot be steered, and returns the rest.
func (p *planner) forecast(movers []*mover) []*mover {
	var hard, easy []*mover
	demand, verdicts := p.demand(movers), map[*class]bool{}
	for _, m := range movers {
		mode, ok := p.unsteered(m)
		if !ok {
			continue
		}
		sure, known := verdicts[m.class]
		if !known {
			sure = p.sure(m, mode, demand)
			verdicts[m.class] = sure
		}
		if sure {
			easy = append(easy, m)
		} else {
			hard = append(hard, m)
		}
	}
	p.contest(hard)
	p.predictEach(easy, unhindered)
	return slices.DeleteFunc(movers, func(m *mover) bool { return m.placed() })
}

// unsteered returns the safest mode in which m can be left to the scheduler.
func (p *planner) unsteered(m *mover) (migration.Mode, bool) {
	if !m.recreated() {
		return "", false
	}
	for mode := range p.modes(m, false) {
		return mode, p.wayBack(m) == nil
	}
	return "", false
}

// wayBack returns a drained node to which the scheduler could send m's replacement, or nil.
func (p *planner) wayBack(m *mover) *kube.Node {
	if !affinity.ToleratesCordon(m.pod.Spec.Tolerations) {
		return nil
	}
	fit := p.state.Fit(m.pod.Successor())
	for _, name := range p.drained {
		// Every other obstacle may go as the node empties.
		if !slices.Contains([]cluster.Rule{
			cluster.RuleTaint, cluster.RuleNodeAffinity, cluster.RuleVolumeAffinity, cluster.RuleVolumeZone,
		}, fit.On(name).Rule()) {
			return p.state.Node(name)
		}
	}
	return nil
}

// demand adds up what the unsteered movers need, as shares of the free room.
func (p *planner) demand(movers []*mover) (sum float64) {
	for _, m := range movers {
		if _, ok := p.unsteered(m); ok && !p.room.exhausted(m.class) {
			for d, units := range m.class.need {
				sum += float64(units) / max(p.room.total[d], 1)
			}
		}
	}
	return sum
}

// sure reports whether m will find a node wherever the others go. To shut it out
// of a node they must use up what that node has to spare of some resource, and
// they cannot do that on all nodes with less than the sum. A rival shuts it out
// of a node at no cost. For other ties there is no proof, only a wide margin.
func (p *planner) sure(m *mover, mode migration.Mode, demand float64) bool {
	if p.room.exhausted(m.class) {
		return false
	}
	lost := 0
	for _, t := range m.ties {
		if t.ordered {
			lost += sample
		} else {
			lost += len(t.members) - 1
		}
	}
	var sum, most float64
	for h := range p.hostsFor(p.fit(m, mode), mode) {
		spare := math.Inf(1)
		for d, units := range m.class.need {
			if units > 0 {
				spare = min(spare, float64(max(h.free[d]-units, 0))/max(p.room.total[d], 1))
			}
		}
		if sum, most = sum+spare, max(most, spare); sum-float64(float64(lost)*most) > demand {
			return true
		}
	}
	return false
}

// maxReorders bounds how often the contested moves are tried in another order.
const maxReorders = 8

// contest places the movers one by one where the scheduler would. If some are
// crowded out, it tries again with those in front, and keeps the best order.
func (p *planner) contest(order []*mover) {
	var best []*mover
	fewest := len(order) + 1
	for try := 0; try*len(order) <= baseEffort && try < maxReorders; try++ {
		var left []*mover
		keep := false
		p.state.Try(func() bool {
			left = p.predictEach(order, contested)
			// The first to go was crowded out by nobody.
			keep = len(left) == 0 || len(left) == len(order) || len(left) <= fewest && (try+1)*len(order) > baseEffort
			return keep
		})
		if keep {
			return
		}
		if len(left) < fewest {
			best, fewest = order, len(left)
		}
		for _, m := range order {
			if m.placed() {
				p.room.unseat(m)
				left, m.placement = append(left, m), placement{}
			}
		}
		order = left
	}
	p.predictEach(best, contested)
}

func (p *planner) predictEach(movers []*mover, s stage) (left []*mover) {
	return placeEach(slices.Clone(movers), func(m *mover) bool { return p.predict(m, s) })
}

// predict places m where the scheduler would put its replacement now.
func (p *planner) predict(m *mover, s stage) bool {
	for mode := range p.modes(m, false) {
		if p.room.exhausted(m.class) {
			break
		}
		fit := p.fit(m, mode)
		node := fit.Best()
		if node == nil {
			continue
		}
		if early := p.besideTerminating(m, mode); early != nil {
			node = early
		}
		if h := p.room.byNode[node]; h != nil && p.accepts(fit.On(node.Name), mode) {
			p.settle(m, mode, h, s)
			return true
		}
	}
	return false
}

// besideTerminating returns the node for a replacement that is made while the
// evicted pod still shuts down, if that can make a difference and there is one.
func (p *planner) besideTerminating(m *mover, mode migration.Mode) *kube.Node {
	if mode != migration.EvictDirectly || len(m.ties) == 0 && !m.class.picky || m.pod.Controller().Kind == kube.KindStatefulSet {
		return nil
	}
	leaving := *m.pod
	leaving.DeletionTimestamp = kube.At(p.now)
	return p.state.FitMove(cluster.Move{Pod: m.pod, Stays: &leaving}).Best()
}
