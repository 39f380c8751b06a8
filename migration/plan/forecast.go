package plan

import (
	"math"
	"slices"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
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
		fit := p.state.Fit(pod)
		if node := fit.Best(); node != nil {
			bound := *reservation.Assign(pod, fit.Nominate(node.Name))
			bound.Spec.NodeName = node.Name
			p.state.Set(&bound)
		}
	}
}

// replaceLeaving adds the pods that controllers will make once terminating ones have gone.
func (p *planner) replaceLeaving(pods []*kube.Pod, busy map[*kube.Pod]*migration.Job) {
	for _, pod := range pods {
		scale := p.state.Scale(pod)
		stuck := scale.Key.Kind == kube.KindStatefulSet && p.state.Node(pod.Spec.NodeName).Unreachable()
		if scale.Active < scale.Replicas && !stuck && busy[pod] == nil && p.reasonToStay(pod) != DaemonSet {
			p.strand(p.newMover(pod))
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
	return slices.DeleteFunc(movers, (*mover).placed)
}

// unsteered returns the safest mode in which m can be left to the scheduler.
func (p *planner) unsteered(m *mover) (migration.Mode, bool) {
	if !m.recreated() {
		return "", false
	}
	for mode := range p.modes(m, false) {
		return mode, p.wayBack(m, false) == nil
	}
	return "", false
}

// wayBack returns a drained node to which the scheduler could send m's replacement,
// or nil. One that has a Reservation goes astray only to another that it matches.
func (p *planner) wayBack(m *mover, reserved bool) *kube.Node {
	if reserved && !m.class.provided || !affinity.ToleratesCordon(m.pod.Spec.Tolerations) {
		return nil
	}
	fit := p.state.Fit(m.model.Successor())
	for _, name := range p.drained {
		if reserved && fit.Nominate(name) == nil {
			continue
		}
		// Every other obstacle may go as the node empties.
		if !slices.Contains([]cluster.Rule{
			cluster.RuleTaint, cluster.RuleNodeAffinity, cluster.RuleVolumeAffinity, cluster.RuleVolumeZone,
		}, fit.On(name).Rule()) {
			return p.state.Node(name)
		}
	}
	return nil
}

// A demand is what the unsteered movers need.
type demand struct {
	pods    int
	shares  float64 // of the free room, summed over pods and resources
	largest []int64 // by resource
	disks   int64   // of all together
	widest  int64   // the most disks of one
}

func (p *planner) demand(movers []*mover) demand {
	all := demand{largest: make([]int64, len(p.room.total))}
	for _, m := range movers {
		if _, ok := p.unsteered(m); ok && !p.hopeless(m) {
			all.pods, all.disks, all.widest = all.pods+1, all.disks+m.class.disks, max(all.widest, m.class.disks)
			for d, units := range m.class.need {
				all.shares, all.largest[d] = all.shares+float64(units)/max(p.room.total[d], 1), max(all.largest[d], units)
			}
		}
	}
	return all
}

// hopeless reports whether there is no room for an unsteered replacement.
func (p *planner) hopeless(m *mover) bool {
	return m.class.unscheduledAt == p.room.freed || !m.class.provided && p.room.full(m.class)
}

// sure reports whether m will find a node wherever the others go. To shut it out
// of a node they must use up what that node has to spare of some resource, and
// they may be too small or too few to do that on all. A rival shuts it out of a
// node by being there. For ordered ties there is no proof, only a wide margin.
func (p *planner) sure(m *mover, mode migration.Mode, others demand) bool {
	if p.hopeless(m) {
		return false
	}
	lost := 0.0 // nodes
	for _, t := range m.ties {
		switch t.kind {
		case ordered:
			lost += sample
		case apart:
			lost += float64(len(t.members) - 1)
		}
	}
	var shares, pods spoiling
	for h := range p.hostsFor(p.fit(m, mode), mode) {
		share, count := math.MaxFloat32, math.MaxFloat32
		for d, units := range m.class.need {
			if spare := max(h.free[d]-units, 0); units > 0 {
				share = min(share, float64(spare)/max(p.room.total[d], 1))
				count = min(count, float64(spare/max(others.largest[d], 1))+1)
			}
		}
		if m.class.disks > 0 {
			if left, limited := p.room.attachments(h); limited && left < others.disks {
				share, count = 0, min(count, float64(max(left-m.class.disks, 0)/max(others.widest, 1))+1)
			}
		}
		if shares.add(share, lost) > others.shares || pods.add(count, lost) >= float64(others.pods) {
			return true
		}
	}
	return false
}

// spoiling is what it takes to shut a pod out of some nodes.
type spoiling struct{ sum, most float64 }

// add counts one more node, and returns the sum if the best few were lost anyway.
func (s *spoiling) add(cost, lost float64) float64 {
	s.sum, s.most = s.sum+cost, max(s.most, cost)
	return s.sum - float64(lost*s.most)
}

// These bound how often the contested moves are tried in another order, and how
// many moves that comes to.
const (
	maxReorders = 32
	maxRetries  = 4000
)

// contest places the movers one by one where the scheduler would. If some are
// crowded out, it tries again with those in front, and keeps the best order.
func (p *planner) contest(order []*mover) {
	best, fewest := order, len(order)+1
	for range min(maxReorders, maxRetries/max(len(order), 1)) {
		var left []*mover
		p.try(func() { left = p.predictEach(order, contested) })
		stuck := len(left)
		for _, m := range order {
			if m.placed() {
				p.room.unseat(m)
				left, m.placement = append(left, m), placement{}
			}
		}
		if stuck < fewest {
			best, fewest = order, stuck
		}
		if stuck == 0 || slices.Equal(left, order) {
			break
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
	if s == contested && p.reserve(m) { // an earlier move has opened a safer way
		return true
	}
	for mode := range p.modes(m, false) {
		if p.hopeless(m) {
			break
		}
		fit := p.fit(m, mode)
		node := fit.Best()
		if node == nil {
			if m.class.plain {
				m.class.unscheduledAt = p.room.freed
			}
			continue
		}
		if early := p.besideTerminating(m, mode); early != nil {
			node = early
		}
		if h := p.room.byNode[node]; h != nil && p.accepts(fit.On(node.Name), mode) {
			p.settle(m, placement{mode: mode, host: h, takes: fit.Nominate(node.Name), stage: s})
			return true
		}
	}
	return false
}

// besideTerminating returns the node for a replacement that is made while the
// evicted pod still shuts down, or nil if there is none.
func (p *planner) besideTerminating(m *mover, mode migration.Mode) *kube.Node {
	if mode != migration.EvictDirectly || m.class.plain || m.pod.Controller().Kind == kube.KindStatefulSet {
		return nil
	}
	return p.state.FitMove(cluster.Move{Pod: m.pod, Stays: p.terminating(m)}).Best()
}

// terminating is m's pod once it has been evicted.
func (p *planner) terminating(m *mover) *kube.Pod {
	leaving := *m.pod
	leaving.DeletionTimestamp = kube.At(p.now)
	return &leaving
}
