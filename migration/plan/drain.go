package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

// Drain plans to take the pods off some nodes. A nil cfg means the defaults. The
// error is for malformed input; a pod that cannot move is in [Plan.Blocked].
//
// Drain tries moves out on the state and leaves it as it was, so it needs the
// state's lock. The same input gives the same plan.
func Drain(cfg *migration.Config, state *cluster.State, opts Options, now time.Time) (*Plan, error) {
	cfg, state = cmp.Or(cfg, new(migration.Config)), cmp.Or(state, cluster.New())
	if err := validate(cfg, state, &opts); err != nil {
		return nil, err
	}
	opts.Startup = cmp.Or(opts.Startup, 10*time.Second)
	plan := &Plan{Nodes: slices.Compact(slices.Sorted(slices.Values(opts.Nodes)))}
	p := &planner{cfg: cfg, state: state, opts: opts, now: kube.At(now).Time(), drained: plan.Nodes}
	p.try(func() {
		p.cordon()
		busy := unfinishedJobs(state, opts.Jobs)
		p.survey(plan, busy)
		p.replaceLeaving(plan.Leaving, busy)
		p.schedulePending()
		p.finishStored(busy)
		p.classify()
		// A move that never gets its turn takes no room, and the others cannot
		// count on it. Each pass rules out a mode for some pod, or is the last.
		for settled := false; !settled; {
			p.placeMost()
			p.try(func() { settled = p.rehearse() })
		}
		p.report(plan)
	})
	return plan, nil
}

func validate(cfg *migration.Config, state *cluster.State, opts *Options) error {
	if err := cfg.Validate(); err != nil {
		return fmt.Errorf("config: %w", err)
	}
	if len(opts.Nodes) == 0 {
		return errors.New("nodes: name at least one node to drain")
	}
	for _, name := range opts.Nodes {
		if state.Node(name) == nil {
			return fmt.Errorf("nodes: the cluster has no node %q", name)
		}
	}
	if opts.Mode != "" {
		if err := opts.Mode.Validate(); err != nil {
			return fmt.Errorf("mode: %w", err)
		}
	}
	if opts.Selector != nil {
		if err := opts.Selector.Validate(); err != nil {
			return fmt.Errorf("selector: %w", err)
		}
	}
	if i := slices.Index(opts.Jobs, nil); i >= 0 {
		return fmt.Errorf("jobs: job %d is nil", i)
	}
	if opts.Startup < 0 || opts.Startup > longestStep {
		return fmt.Errorf("startup: %v is not between 0s and %v", opts.Startup, longestStep)
	}
	return nil
}

// A planner is one call of [Drain] in progress.
type planner struct {
	cfg      *migration.Config
	state    *cluster.State
	opts     Options
	now      time.Time
	drained  []string // sorted
	defaults evict.Policy

	stored    stored
	movers    []*mover // by namespace and name
	classes   []*class
	reserving map[string]bool // by scheduler: it knows Reservations
	probe     migration.Job   // spares an allocation for each question to a Round
	ailing    map[string]bool // the workloads, by UID, that have an unready mover

	// These are made anew by each pass.
	idle   *migration.Round // of a cluster in which nothing moves
	room   *room
	found  map[question]bool // whether there is a node, while explaining
	turns  int
	trials int // moves tried for the sake of followers
}

// try runs f and undoes what it did to the state.
func (p *planner) try(f func()) {
	p.state.Try(func() bool { f(); return false })
}

func (p *planner) drains(node string) bool {
	_, found := slices.BinarySearch(p.drained, node)
	return found
}

func (p *planner) cordon() {
	for _, name := range p.drained {
		p.state.Set(affinity.Cordon(p.state.Node(name), true))
	}
}

// survey sorts the pods on the drained nodes into those that should move and the rest.
func (p *planner) survey(plan *Plan, busy map[*kube.Pod]*migration.Job) {
	var pods []*kube.Pod
	for _, name := range p.drained {
		pods = slices.AppendSeq(pods, p.state.PodsOn(name))
	}
	slices.SortFunc(pods, comparePods)
	p.ailing, p.reserving = map[string]bool{}, map[string]bool{}
	for _, pod := range pods {
		if reason := p.reasonToStay(pod); pod.Terminating() {
			plan.Leaving = append(plan.Leaving, pod)
		} else if reason != "" {
			plan.Staying = append(plan.Staying, Staying{pod, reason})
		} else if job := busy[pod]; job != nil {
			plan.Blocked = append(plan.Blocked, Blocked{pod, migration.CodePodBusy, fmt.Sprintf(
				"job %s is moving pod %s/%s already: let it end, or delete it", job.Name, pod.Namespace, pod.Name)})
		} else {
			m := p.newMover(pod)
			p.movers = append(p.movers, m)
			if !pod.Ready() && m.workload != "" {
				p.ailing[m.workload] = true
			}
		}
	}
}

func (p *planner) reasonToStay(pod *kube.Pod) StayReason {
	// No setting or annotation makes such a pod run on another node.
	for _, r := range evict.Check(&p.defaults, pod, evict.Facts{Now: p.now, StaysUp: true}).Reasons {
		switch r.Code {
		case evict.CodeMirrorPod, evict.CodeStaticPod:
			return Mirror
		case evict.CodeDaemonSet:
			return DaemonSet
		}
	}
	switch {
	case pod.Finished():
		return Finished
	case p.opts.Selector != nil && !p.opts.Selector.Matches(pod.Labels):
		return NotSelected
	}
	return ""
}

// unfinishedJobs files the jobs that have not ended under their pods.
func unfinishedJobs(state *cluster.State, jobs []*migration.Job) map[*kube.Pod]*migration.Job {
	busy := map[*kube.Pod]*migration.Job{}
	for _, job := range jobs {
		ref := job.Spec.PodRef
		pod := state.Pod(ref.Namespace, ref.Name)
		if job.Status.Phase.Final() || pod == nil || ref.UID != "" && ref.UID != pod.UID {
			continue
		}
		if other := busy[pod]; other == nil || job.Name < other.Name {
			busy[pod] = job
		}
	}
	return busy
}

// place gives each mover that can have one a mode, a destination and a turn. It
// returns the number of the others.
func (p *planner) place(standIns []*mover) int {
	p.idle, p.room, p.turns, p.trials = migration.NewRound(p.cfg, p.state, nil, p.now), p.measure(), 0, 0
	for _, m := range p.movers {
		m.placement, m.blocked = placement{}, Blocked{}
	}
	rest := p.steerAround(p.hardestFirst(), standIns)
	for {
		// A later stage may open the way for a pod that is tied to one of its own.
		before := len(rest)
		if rest = p.remove(p.forecast(rest)); len(rest) == before || !slices.ContainsFunc(rest, (*mover).ordered) {
			break
		}
		rest = placeEach(rest, p.reserve)
	}
	p.explain(rest)
	return len(rest)
}

func (p *planner) report(plan *Plan) {
	for _, m := range p.movers {
		if m.placed() {
			plan.Waves, plan.Duration = max(plan.Waves, m.wave), max(plan.Duration, m.gone)
		}
	}
	slack := p.slack(plan)
	for _, m := range p.movers {
		if !m.placed() {
			plan.Blocked = append(plan.Blocked, m.blocked)
			continue
		}
		move := Move{
			Pod: m.pod, From: m.pod.Spec.NodeName, Mode: m.mode, Forecast: m.host != nil && m.stage != steered,
			Wave: m.wave, Start: m.start, End: m.end, Job: p.finalJob(m, slack),
		}
		if m.host != nil {
			move.To = m.host.node.Name
		}
		plan.Moves = append(plan.Moves, move)
	}
	slices.SortStableFunc(plan.Moves, func(a, b Move) int { return a.Wave - b.Wave })
	slices.SortFunc(plan.Blocked, func(a, b Blocked) int { return comparePods(a.Pod, b.Pod) })
}

func comparePods(a, b *kube.Pod) int {
	if c := strings.Compare(a.Namespace, b.Namespace); c != 0 {
		return c
	}
	return strings.Compare(a.Name, b.Name)
}
