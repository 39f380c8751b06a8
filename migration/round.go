package migration

import (
	"hash/maphash"
	"slices"
	"sort"
	"time"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

// A Round holds what the stored jobs have used up of every limit and budget at
// one moment, and judges further jobs against that. [Arbitrate] is one Round; a
// descheduler makes its own, to ask whether a pod may move before it creates a job.
//
// A Round reads the state as it goes, so the caller holds the state's lock for
// as long as it uses the Round.
type Round struct {
	cfg    *Config
	state  *cluster.State
	jobs   []*Job
	now    kube.Time
	window time.Duration // of the rate limits

	seed         maphash.Seed
	moving       int
	nodes        table[tally]
	namespaces   table[tally]
	workloads    table[tally]
	pods         table[*Job]        // by the pod's UID
	reservations table[*Job]        // by the Reservation's name
	budgets      map[kube.Key]int   // disruptions promised and not yet made
	siblings     map[string]*family // by the controller's UID

	coming int     // how many more jobs are known to be judged
	grants []grant // blank ones for them

	unfinished map[string]bool            // by job name; made when first needed
	selected   []string                   // likewise
	byHash     map[string][]*kube.Service // by namespace; likewise
	counted    countedBudgets
	gaps       gaps
}

// NewRound counts the jobs, which must be all the stored ones.
func NewRound(cfg *Config, state *cluster.State, jobs []*Job, now time.Time) *Round {
	cfg = cfg.orDefault()
	room := len(jobs)
	if limit := int(cfg.MaxMigratingGlobally); limit > 0 {
		room = min(room, limit)
	}
	r := &Round{
		cfg: cfg, state: state, jobs: jobs, now: kube.At(now), window: cfg.RateWindow(), seed: maphash.MakeSeed(),
		siblings: make(map[string]*family, room), budgets: map[kube.Key]int{}, counted: countedBudgets{}, gaps: gaps{},
	}
	r.nodes.reserve(room)
	r.workloads.reserve(room)
	r.pods.reserve(room)
	r.reservations.reserve(room)
	for _, job := range jobs {
		if !job.underWay() {
			continue
		}
		r.recharge(job, now)
		// A surge is not over until its pod is back.
		if !job.Status.Phase.Final() || slices.Contains(job.Finalizers, finalizer) {
			r.resume(job)
		}
	}
	for _, f := range r.siblings {
		slices.SortFunc(f.holding, func(a, b *sibling) int { return compareNames(a.job, b.job) })
	}
	for _, rows := range [...][]row[tally]{r.namespaces.rows, r.workloads.rows} {
		for i := range rows {
			if starts := rows[i].value.starts; len(starts) > 1 {
				sort.Slice(starts, func(i, j int) bool { return starts[i].Before(starts[j]) })
			}
		}
	}
	return r
}

// Check says whether job could be admitted now. The job need not exist: see [NewJob].
func (r *Round) Check(job *Job) evict.Decision {
	pod, d := r.subject(job)
	if pod == nil {
		return d
	}
	var c candidate
	r.judge(job, pod, &c)
	return decide(c.reasons)
}

// Admit is [Round.Check], and an allowed job counts against those that follow.
func (r *Round) Admit(job *Job) Admission {
	pod, d := r.subject(job)
	answer := Admission{Job: job, Decision: d, now: r.now}
	if pod != nil {
		r.admit(job, pod, &answer)
	}
	return answer
}

// subject returns the job's pod, or else why there is none.
func (r *Round) subject(job *Job) (*kube.Pod, evict.Decision) {
	if err := job.Validate(); err != nil {
		return nil, decide(deny(ReasonInvalidSpec, "%v", err))
	}
	pod := job.findPod(r.state)
	if pod == nil {
		return nil, decide(hold(ReasonMissingPod, "pod %v is not known", job.unrecordedPod()))
	}
	if job.served(pod) {
		return nil, decide(hold(ConditionPodScheduled, "pod %v has got a node while the job waited", job.unrecordedPod()))
	}
	return pod, evict.Decision{}
}

func (r *Round) admit(job *Job, pod *kube.Pod, answer *Admission) {
	var c candidate
	r.judge(job, pod, &c)
	answer.Job, answer.Decision, answer.now, answer.pod = job, decide(c.reasons), r.now, pod
	if c.reasons != nil {
		if answer.Decision.Verdict() == evict.Wait {
			r.lineUp(answer.headline(), &c.seats)
		}
		answer.WakeAt = firstLapse(c.reasons)
		return
	}
	g := r.newGrant()
	answer.grant = g
	g.claim, g.at, g.workload = c.claim, r.now, c.scale.UID
	g.inherits = c.own && job.referencedReservation() != ""
	if c.follows() && (c.countsPods() || !c.countsNewcomers()) {
		g.watched = c.owner != nil && groupOf(c.owner.APIVersion) != kruise
	}
	if c.follows() && c.countsNewcomers() {
		g.newest = takeBaseline(r.state, job, c.controller.uid)
	}
	r.charge(c.seats.namespace, c.seats.workload, r.now.Time())
	r.occupy(job, &c.claim, &c.seats, pod, c.budgets)
	r.joinSiblings(job, pod, g, &c)
}

// newGrant allocates a few at a time. A grant that is kept keeps the others too.
func (r *Round) newGrant() *grant {
	if len(r.grants) == 0 {
		r.grants = make([]grant, min(1+r.coming, 16))
	}
	g := &r.grants[0]
	r.grants = r.grants[1:]
	return g
}

// firstLapse is when the first of the reasons lapses by itself, or zero.
func firstLapse(reasons []evict.Reason) (first time.Time) {
	for i := range reasons {
		if t := reasons[i].Until; !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

// A candidate is a job under judgement, with what was found out on the way.
type candidate struct {
	claim
	seats       seats
	scale       cluster.Scale
	owner       *kube.Workload // the pod's controller, if it is known
	home        *kube.Node
	budgets     []*kube.PodDisruptionBudget
	destination string
	reasons     []evict.Reason
}

func (c *candidate) add(reasons []evict.Reason) {
	switch {
	case len(reasons) == 0:
	case c.reasons == nil:
		c.reasons = reasons
	default:
		c.reasons = append(c.reasons, reasons...)
	}
}

// judge applies every rule, and fills in c. The costly rules, which place the pod,
// come only when all others pass.
func (r *Round) judge(job *Job, pod *kube.Pod, c *candidate) {
	now, policy := r.now.Time(), &r.cfg.Policy
	c.claim, c.scale = newClaim(r.cfg, job, pod), r.state.Scale(pod)
	c.seats, c.owner = r.seatsOf(&c.claim, c.scale.UID), r.state.Workload(c.controller.uid)
	workload := r.workloads.get(c.seats.workload)
	if !c.scale.Known {
		c.scale.Replicas += int(workload.absent)
	}
	c.budgets = r.counted.of(r.state, pod, now)
	facts := factsOf(r.cfg, r.state, job, pod, c.scale, now)
	c.home = facts.Node
	facts.StaysUp, facts.Budgeted = c.surges() || c.unscheduled, len(c.budgets) > 0

	c.add(evict.Check(policy, pod, facts).Reasons)
	c.add(ownerObstacles(r.cfg, r.state, job, pod, c.mode, facts.Waiver, int(workload.moving), r.gaps, now))
	c.add(r.modeObstacles(pod, c))
	c.add(r.turnObstacles(job, c))
	if len(c.budgets) > 0 && !c.unscheduled {
		c.add(evict.CheckBudgets(pod, c.budgets, r.budgets[c.budgets[0].Key()], c.surges()).Reasons)
	}
	c.add(evict.CheckLimits(policy, pod, facts, r.load(pod, c, &workload)).Reasons)
	if c.surges() {
		c.add(surgeUsedUp(r.state, pod, c.scale, int(workload.surging)))
	}
	if c.reasons == nil && r.cfg.NodeFit && !r.cfg.Skips("NodeFit") && !c.unscheduled {
		c.add(r.nodeFitObstacles(pod))
	}
	if c.reasons == nil && (c.own || c.reservation == "") {
		node, reasons := place(r.cfg, r.state, pod, c.mode)
		c.add(reasons)
		// This spares a search when a sibling comes. A plain pod's destination would be taken for its siblings' too.
		if node != nil && !plain(pod) {
			c.destination = node.Name
		}
	}
	if c.reasons == nil {
		c.add(r.siblingObstacles(pod, c))
	}
	if c.reasons == nil {
		c.add(r.timeObstacles(job, pod, &c.claim))
	}
}

// turnObstacles are about the job and other jobs, not about the pod.
func (r *Round) turnObstacles(job *Job, c *candidate) (reasons []evict.Reason) {
	if job.Spec.Paused {
		reasons = hold(CodePaused, pausedMessage)
	}
	if other := r.pods.get(c.seats.pod); other != nil {
		reasons = append(reasons, hold(CodePodBusy, "job %s is moving pod %v already", other.Name, c.pod)...)
	}
	if other := r.reservations.get(c.seats.reservation); other != nil {
		reasons = append(reasons, hold(CodeReservationBusy, "job %s relies on the Reservation %s", other.Name, c.reservation)...)
	}
	for _, name := range job.list(AnnotationAfter) {
		if name != job.Name && r.isUnfinished(name) {
			return append(reasons, hold(CodeAfter, "job %s must end first, as the annotation %s says", name, AnnotationAfter)...)
		}
	}
	return reasons
}

func (r *Round) isUnfinished(name string) bool {
	if r.unfinished == nil {
		r.unfinished = make(map[string]bool, len(r.jobs))
		for _, job := range r.jobs {
			r.unfinished[job.Name] = !job.Status.Phase.Final() || r.stillLeaving(job)
		}
	}
	return r.unfinished[name]
}

// stillLeaving reports whether the pod that a job evicted holds its place yet. A
// job succeeds when the replacement is Ready, which may be sooner. A pod on a node
// that does not answer may never go, and is not waited for.
func (r *Round) stillLeaving(job *Job) bool {
	if job.condition(ConditionEviction) == nil {
		return false
	}
	pod := job.findPod(r.state)
	return pod != nil && pod.Terminating() && !r.state.Node(pod.Spec.NodeName).Unreachable()
}

func (r *Round) timeObstacles(job *Job, pod *kube.Pod, c *claim) []evict.Reason {
	need := lead(r.cfg, job, pod, c.mode) + 2*margin // one to reserve, one to replace
	if c.surges() {
		need += minReady(r.state, pod)
	}
	if job.endsBefore(r.now.Time().Add(need)) {
		return hold(CodeTooLittleTime, "%s", tooLittleTime(job, need))
	}
	return nil
}

func (r *Round) load(pod *kube.Pod, c *candidate, workload *tally) evict.Load {
	namespace := r.namespaces.get(c.seats.namespace)
	unavailable := unavailableBeside(pod, c.scale) + int(workload.doomed)
	if c.scale.Key.Kind == kube.KindJob { // its missing pods count only if a move took them
		unavailable += max(min(int(workload.absent), c.scale.Replicas-c.scale.Active), 0)
	}
	return evict.Load{
		Global: r.moving, Node: int(r.nodes.get(c.seats.node).moving), Namespace: int(namespace.moving), Workload: int(workload.moving),
		NamespaceStarts: namespace.starts, WorkloadStarts: workload.starts,
		Unavailable: max(unavailable, 0), Surge: c.surges() || c.unscheduled,
	}
}

// unavailableBeside counts the workload's other pods that are unready or missing.
func unavailableBeside(pod *kube.Pod, scale cluster.Scale) int {
	wanted := scale.Active
	if scale.Key.Kind != kube.KindJob { // which needs fewer than its parallelism towards its end
		wanted = max(wanted, scale.Replicas)
	}
	if !serving(pod) {
		wanted--
	}
	return wanted - scale.Ready
}

func serving(p *kube.Pod) bool { return p.Ready() && !p.Terminating() && !p.Finished() }

func surgeUsedUp(state *cluster.State, pod *kube.Pod, scale cluster.Scale, surging int) []evict.Reason {
	d := deploymentOf(state, pod)
	if d == nil {
		return nil
	}
	if limit := maxSurge(d); limit > 0 && surging+max(scale.Active-scale.Replicas, 0) >= limit {
		return hold(CodeSurgeUsedUp, "Deployment %s may run %d extra pods (maxSurge), and has none to spare", d.Name, limit)
	}
	return nil
}
