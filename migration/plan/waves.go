package plan

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

// A rehearsal puts the placed moves before the real arbitration, wave by wave,
// with the state and the clock as they would be.
type rehearsal struct {
	*planner
	clock   time.Duration    // since the jobs were created
	history []*migration.Job // the stored jobs, then the admitted ones, oldest first
	given   int              // how many of those are stored
	recent  []*runner        // those whose jobs may still count
	ready   []*runner        // they wait for nothing but admission; in the order of arbitration
	busy    [len(limits)]int // of each kind, the scopes that have runners left
	waves   int
	flawed  bool // some move never got its turn

	// Of the latest round:
	round int
	wake  time.Duration // when the answer to a held job may change
	soon  time.Duration // the same, among those that this wave's own jobs hold by a rate
}

// A runner is a mover in rehearsal.
type runner struct {
	*mover
	place     int // in the order of arbitration
	waitsFor  int
	followers []*runner
	scopes    [len(limits)]*scope
	verdict   evict.Decision
	record    *migration.Job // as admitted
	done      bool
}

// A scope is the jobs that share a limit. Once one of them is held by it, the
// others need not ask in that round.
type scope struct {
	left    int           // its runners that have not been admitted
	latest  *runner       // of those that have
	heldIn  int           // the last round in which it was found to be used up
	metIn   int           // the last round that counted it as held
	drawnIn int           // the last wave that had one of its jobs
	until   time.Duration // its rate limit admits nothing before
	paced   bool          // and nothing else stood in the way
}

const never = time.Duration(math.MaxInt64)

// The kinds of scope.
const (
	global = iota
	perNode
	perNamespace
	perWorkload
)

// limits lists the codes by which each kind of scope holds a job.
var limits = [...][]evict.Code{
	global:       {evict.CodeMaxMigratingGlobally},
	perNode:      {evict.CodeMaxMigratingPerNode},
	perNamespace: {evict.CodeMaxMigratingPerNamespace, evict.CodeNamespaceRateLimit},
	perWorkload: {evict.CodeMaxMigratingPerWorkload, evict.CodeWorkloadRateLimit, evict.CodeMaxUnavailablePerWorkload,
		evict.CodeDisruptionBudget, migration.CodeSurgeUsedUp, migration.CodeSiblingMoving},
}

// rehearse gives each placed mover its wave and times, and reports whether all had their turn.
func (p *planner) rehearse() bool {
	r := &rehearsal{planner: p, history: slices.Clone(p.opts.Jobs), given: len(p.opts.Jobs)}
	r.enlist(p.order())
	if len(p.stored.names) > 0 {
		r.clock = p.stored.lasts
		r.endJobs()
	}
	for len(r.ready) > 0 {
		r.wave()
	}
	return !r.flawed
}

func (r *rehearsal) enlist(movers []*mover) {
	runners, byMover := make([]*runner, len(movers)), make(map[*mover]*runner, len(movers))
	ranks := make([]evict.Rank, len(movers))
	var scopes [len(limits)]map[string]*scope
	for i := range scopes {
		scopes[i] = map[string]*scope{}
	}
	for i, m := range movers {
		n := &runner{mover: m, place: i, waitsFor: len(m.after)}
		for k, name := range [len(limits)]string{"", m.pod.Spec.NodeName, m.pod.Namespace, cmp.Or(m.workload, m.job.Name)} {
			if scopes[k][name] == nil {
				scopes[k][name] = new(scope)
				r.busy[k]++
			}
			n.scopes[k] = scopes[k][name]
			n.scopes[k].left++
		}
		for _, before := range m.after {
			byMover[before].followers = append(byMover[before].followers, n)
		}
		runners[i], byMover[m], ranks[i] = n, n, evict.RankOf(m.pod)
	}
	slices.SortFunc(runners, func(a, b *runner) int {
		if c := ranks[a.place].Compare(ranks[b.place]); c != 0 {
			return c
		}
		return strings.Compare(a.job.Name, b.job.Name)
	})
	for i, n := range runners {
		if n.place = i; n.waitsFor == 0 {
			r.ready = append(r.ready, n)
		}
	}
}

// wave admits what can run together and sees it through. Jobs that a rate limit
// spaces by less than a move takes join the wave as their time comes.
func (r *rehearsal) wave() {
	var running []*runner
	var closes, end time.Duration
	for {
		admitted := r.arbitrate()
		for _, n := range admitted {
			n.wave, n.start = r.waves+1, r.clock
			begin := n.start + r.queueing(len(running))
			job, pod := r.lasts(n.mover)
			n.end, n.gone = begin+job, begin+pod
			if running, end = append(running, n), max(end, n.end); len(n.followers) > 0 {
				end = max(end, n.gone)
			}
		}
		if len(running) == 0 {
			r.stall()
			return
		}
		if closes = cmp.Or(closes, end); r.soon >= closes {
			break
		}
		r.clock = r.soon
	}
	r.waves, r.clock = r.waves+1, end
	r.endJobs()
	r.finish(running)
}

// arbitrate runs one round, and returns the runners that it admits.
func (r *rehearsal) arbitrate() (admitted []*runner) {
	r.round++
	r.wake, r.soon = never, never
	var held [len(limits)]int // of each kind, the scopes that admit nothing
	arbiter := migration.NewRound(r.cfg, r.state, r.jobs(), r.now.Add(r.clock))
	for _, n := range r.ready {
		if n.done {
			continue
		}
		if k := slices.IndexFunc(n.scopes[:], r.holds); k >= 0 {
			if s := n.scopes[k]; s.metIn < r.round {
				s.metIn, held[k] = r.round, held[k]+1
			}
			if held[k] == r.busy[k] { // the rest need not be looked at
				break
			}
			continue
		}
		n.job.Spec.Mode = n.mode
		a := arbiter.Admit(n.job)
		if n.verdict = a.Decision; len(a.Decision.Reasons) > 0 {
			r.learn(n)
			continue
		}
		n.done, n.record, admitted = true, a.Patch().Job, append(admitted, n)
		r.recent = append(r.recent, n)
		for k, s := range n.scopes {
			s.drawnIn, s.left, s.latest = r.waves+1, s.left-1, n
			if s.left == 0 {
				r.busy[k]--
			}
		}
	}
	return admitted
}

// jobs lists those that can bear on this round. An ended job counts only against
// rates, and a workload that its rate is known to hold does not ask.
func (r *rehearsal) jobs() []*migration.Job {
	r.history = r.history[:r.given]
	for _, n := range r.recent {
		if n.wave > r.waves || n.scopes[perWorkload].until <= r.clock || r.cfg.ObjectLimiters.Namespace != nil {
			r.history = append(r.history, n.record)
		}
	}
	return r.history
}

// holds reports whether the scope is known to admit nothing now.
func (r *rehearsal) holds(s *scope) bool {
	if s.until <= r.clock {
		return s.heldIn == r.round
	}
	r.wake = min(r.wake, s.until)
	if s.drawnIn > r.waves && s.paced {
		r.soon = min(r.soon, s.until)
	}
	return true
}

// learn notes what a runner's refusal says about the others.
func (r *rehearsal) learn(n *runner) {
	untimed := slices.ContainsFunc(n.verdict.Reasons, func(reason evict.Reason) bool { return reason.Until.IsZero() })
	for _, reason := range n.verdict.Reasons {
		until := reason.Until.Sub(r.now)
		if until > r.clock {
			r.wake = min(r.wake, until)
		}
		for k, s := range n.scopes {
			switch {
			case !slices.Contains(limits[k], reason.Code):
			case reason.Code == evict.CodeWorkloadRateLimit || reason.Code == evict.CodeNamespaceRateLimit:
				s.until, s.paced = until, !untimed
				r.holds(s)
			case s.drawnIn > r.waves: // what holds one pod of an idle workload may not hold the next
				s.heldIn = r.round
			}
		}
	}
}

// stall deals with a round that admitted nothing.
func (r *rehearsal) stall() {
	switch {
	case slices.ContainsFunc(r.history[:r.given], func(j *migration.Job) bool { return !j.Status.Phase.Final() }):
		r.clock += r.opts.Startup
		r.endJobs()
	case r.wake <= longestWait:
		r.clock = r.wake
	default:
		// Going on as if they had moved finds the other such moves in this pass.
		r.flawed = true
		for _, n := range r.ready {
			n.done = true
			n.refuse(n.verdict)
		}
		r.finish(slices.Clone(r.ready))
	}
}

// endJobs ends all jobs, and forgets those that can hold no other by a rate limit.
func (r *rehearsal) endJobs() {
	for i, job := range r.history[:r.given] {
		if !job.Status.Phase.Final() || len(job.Finalizers) > 0 {
			ended := *job
			ended.Status.Phase, ended.Finalizers = migration.Succeeded, nil
			r.history[i] = &ended
		}
	}
	since, rates := r.clock-r.cfg.RateWindow(), r.cfg.ObjectLimiters
	r.recent = slices.DeleteFunc(r.recent, func(n *runner) bool {
		return n.start < since ||
			!n.paces(perWorkload, rates.Workload) && (rates.Namespace == nil || !n.paces(perNamespace, rates.Namespace))
	})
	for _, n := range r.recent {
		n.record.Status.Phase, n.record.Finalizers = migration.Succeeded, nil
	}
}

// paces reports whether n's start can hold back another under the rate limit of one
// of its scopes. Without a burst, starts are evenly spaced and the latest says it all.
func (n *runner) paces(kind int, rate *evict.RateLimit) bool {
	s := n.scopes[kind]
	return s.left > 0 && (s.latest == n || rate != nil && rate.Burst > 1)
}

// finish makes the moves in the state, and lets in those that waited for them.
func (r *rehearsal) finish(runners []*runner) {
	r.ready = slices.DeleteFunc(r.ready, func(n *runner) bool { return n.done })
	before := len(r.ready)
	for _, n := range runners {
		// Most moves change only where there is room, and each is known to find its own.
		if healthChanges := n.host == nil || !n.pod.Ready(); healthChanges {
			r.apply(n.mover)
			r.recount(n.mover)
		} else if n.ordered() || r.cfg.NodeFit {
			r.apply(n.mover)
		}
		r.countFailure(n.mover)
		for _, next := range n.followers {
			if next.waitsFor--; next.waitsFor == 0 {
				r.ready = append(r.ready, next)
			}
		}
	}
	if len(r.ready) > before {
		slices.SortFunc(r.ready, func(a, b *runner) int { return a.place - b.place })
	}
}

// countFailure charges a batch Job for its evicted pod.
func (p *planner) countFailure(m *mover) {
	if !m.recreated() || m.pod.Controller().Kind != kube.KindJob {
		return
	}
	if batch := p.state.Workload(m.workload); batch != nil {
		charged := *batch
		charged.Status.Failed++
		p.state.Set(&charged)
	}
}

// recount drops the status of the pod's budgets, so that it is worked out afresh.
func (p *planner) recount(m *mover) {
	for _, b := range p.state.Budgets(m.pod) {
		fresh := *b
		fresh.Status = nil
		p.state.Set(&fresh)
	}
}
