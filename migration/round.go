package migration

import (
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
	cfg   *Config
	state *cluster.State
	jobs  []*Job
	now   kube.Time

	moving       int
	nodes        map[string]int
	namespaces   map[string]*tally
	workloads    map[string]*tally
	budgets      map[kube.Key]int   // disruptions promised and not yet made
	pods         map[string]*Job    // by the pod's UID
	reservations map[string]*Job    // by the Reservation's name
	siblings     map[string]*family // by the controller's UID

	unfinished map[string]bool // by job name; made when first needed
	selected   []string        // likewise
	counted    countedBudgets
}

// NewRound counts the jobs, which must be all the stored ones.
func NewRound(cfg *Config, state *cluster.State, jobs []*Job, now time.Time) *Round {
	cfg = cfg.orDefault()
	room := len(jobs)
	if limit := int(cfg.MaxMigratingGlobally); limit > 0 {
		room = min(room, limit)
	}
	r := &Round{
		cfg: cfg, state: state, jobs: jobs, now: kube.At(now),
		nodes: make(map[string]int, room), namespaces: map[string]*tally{}, workloads: make(map[string]*tally, room),
		pods: make(map[string]*Job, room), reservations: make(map[string]*Job, room), siblings: make(map[string]*family, room),
		budgets: map[kube.Key]int{}, counted: countedBudgets{},
	}
	forgotten := now.Add(-cfg.RateWindow())
	for _, job := range jobs {
		if !job.underWay() {
			continue
		}
		if at := job.admittedAt(); !at.IsZero() && !at.Before(forgotten) {
			r.charge(parseRef(job.Annotations[annotationPod]).scope, job.Annotations[annotationWorkload], at)
		}
		// A surge is not over until its pod is back.
		if !job.Status.Phase.Final() || slices.Contains(job.Finalizers, finalizer) {
			r.resume(job)
		}
	}
	for _, f := range r.siblings {
		slices.SortFunc(f.holding, func(a, b *sibling) int { return compareNames(a.job, b.job) })
	}
	for _, tallies := range []map[string]*tally{r.namespaces, r.workloads} {
		for _, t := range tallies {
			if len(t.starts) > 1 {
				sort.Slice(t.starts, func(i, j int) bool { return t.starts[i].Before(t.starts[j]) })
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
	return decide(r.judge(job, pod).reasons)
}

// Admit is [Round.Check], and an allowed job counts against those that follow.
func (r *Round) Admit(job *Job) Admission {
	pod, d := r.subject(job)
	if pod == nil {
		return Admission{Job: job, Decision: d, now: r.now}
	}
	return r.admit(job, pod)
}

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

func (r *Round) admit(job *Job, pod *kube.Pod) Admission {
	c := r.judge(job, pod)
	a := Admission{Job: job, Decision: decide(c.reasons), now: r.now, pod: pod}
	if c.reasons != nil {
		for _, reason := range c.reasons {
			if t := reason.Until; !t.IsZero() && (a.WakeAt.IsZero() || t.Before(a.WakeAt)) {
				a.WakeAt = t
			}
		}
		return a
	}
	a.grant = &grant{claim: c.claim, at: r.now, workload: c.scale.UID}
	a.grant.inherits = c.own && job.referencedReservation() != ""
	if c.follows() && (c.countsPods() || !c.countsNewcomers()) {
		w := r.state.Workload(c.controller.uid)
		a.grant.watched = w != nil && groupOf(w.APIVersion) != kruise
	}
	if c.follows() && c.countsNewcomers() {
		a.grant.newest = takeBaseline(r.state, job, c.controller.uid)
	}
	r.charge(pod.Namespace, c.scale.UID, r.now.Time())
	r.occupy(job, &c.claim, c.scale.UID, pod, c.budgets)
	r.joinSiblings(job, pod, a.grant, &c)
	return a
}

// A candidate is a job under judgement, with what was found out on the way.
type candidate struct {
	claim
	scale       cluster.Scale
	home        *kube.Node
	budgets     []*kube.PodDisruptionBudget
	destination string
	reasons     []evict.Reason
}

// judge applies every rule. The costly ones, which place the pod, come only when
// all others pass.
func (r *Round) judge(job *Job, pod *kube.Pod) candidate {
	c := candidate{claim: newClaim(r.cfg, job, pod), scale: r.state.Scale(pod)}
	now, policy := r.now.Time(), &r.cfg.Policy
	add := func(reasons []evict.Reason) {
		if c.reasons == nil && len(reasons) > 0 {
			c.reasons = reasons
		} else {
			c.reasons = append(c.reasons, reasons...)
		}
	}
	workload := r.workloads[c.scale.UID].orZero()
	if !c.scale.Known {
		c.scale.Replicas += workload.absent
	}
	c.budgets = r.counted.of(r.state, pod, now)
	facts := factsOf(r.cfg, r.state, job, pod, c.scale, now)
	c.home = facts.Node
	facts.StaysUp, facts.Budgeted = c.surges() || c.unscheduled, len(c.budgets) > 0

	add(evict.Check(policy, pod, facts).Reasons)
	add(ownerObstacles(r.cfg, r.state, job, pod, c.mode, facts.Waiver, workload.moving))
	add(modeObstacles(r.cfg, r.state, pod, c.mode))
	add(r.turnObstacles(job, pod, &c.claim))
	if len(c.budgets) > 0 && !c.unscheduled {
		add(evict.CheckBudgets(pod, c.budgets, r.budgets[c.budgets[0].Key()], c.surges()).Reasons)
	}
	add(evict.CheckLimits(policy, pod, facts, r.load(pod, &c, workload)).Reasons)
	if c.surges() {
		add(surgeUsedUp(r.state, pod, c.scale, workload.surging))
	}
	if c.reasons == nil && r.cfg.NodeFit && !r.cfg.Skips("NodeFit") && !c.unscheduled {
		add(r.nodeFitObstacles(pod))
	}
	if c.reasons == nil && (c.own || c.reservation == "") {
		add(placementObstacles(r.cfg, r.state, pod, c.mode))
	}
	if c.reasons == nil {
		add(r.siblingObstacles(pod, &c))
	}
	if c.reasons == nil {
		add(r.timeObstacles(job, pod, &c.claim))
	}
	return c
}

// turnObstacles are about the job and other jobs, not about the pod.
func (r *Round) turnObstacles(job *Job, pod *kube.Pod, c *claim) (reasons []evict.Reason) {
	if job.Spec.Paused {
		reasons = hold(CodePaused, pausedMessage)
	}
	if other := r.pods[pod.UID]; other != nil {
		reasons = append(reasons, hold(CodePodBusy, "job %s is moving pod %v already", other.Name, c.pod)...)
	}
	if other := r.reservations[c.reservation]; other != nil && c.reservation != "" {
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
// job succeeds when the replacement is Ready, which may be sooner.
func (r *Round) stillLeaving(job *Job) bool {
	if job.condition(ConditionEviction) == nil {
		return false
	}
	pod := job.findPod(r.state)
	return pod != nil && pod.Terminating()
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
	namespace := r.namespaces[pod.Namespace].orZero()
	return evict.Load{
		Global: r.moving, Node: r.nodes[c.node], Namespace: namespace.moving, Workload: workload.moving,
		NamespaceStarts: namespace.starts, WorkloadStarts: workload.starts,
		Unavailable: max(unavailableBeside(pod, c.scale)+workload.doomed, 0), Surge: c.surges() || c.unscheduled,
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
