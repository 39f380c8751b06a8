package migration

import (
	"cmp"
	"slices"
	"time"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

// An Admission is the answer to one job that waits for its turn.
type Admission struct {
	// Job is the job as it was given.
	Job *Job
	// Decision is Allow for a job that is admitted now.
	Decision evict.Decision
	// WakeAt, unless zero, is when the answer may change although no object does.
	WakeAt time.Time

	now   kube.Time
	pod   *kube.Pod
	grant *grant // nil unless there is an admission to write
	// withdrawn asks for a write even if the job says it all, so that an earlier admission can no longer land.
	withdrawn bool
}

// Arbitrate decides which of the waiting jobs may start. jobs must be all the
// stored jobs, finished ones too: the limits are derived from them, and so survive
// a restart. Their order does not matter.
//
// It answers in the order in which pods are to go. Malformed and overdue jobs, and
// those whose pod the state lacks or was pending and is scheduled, get no answer: [Step] ends them.
//
// Rounds must run one after another, each on jobs that show the admissions before
// it. With a cache that lags, use a [Ledger].
func Arbitrate(cfg *Config, state *cluster.State, jobs []*Job, now time.Time) []Admission {
	queue := enqueue(state, jobs, now)
	if len(queue) == 0 {
		return nil
	}
	round := NewRound(cfg, state, jobs, now)
	admissions := make([]Admission, len(queue))
	for i, a := range queue {
		if i%preloaded == 0 {
			preloadFacts(state, queue[i:min(i+preloaded, len(queue))])
		}
		round.coming = len(queue) - i - 1
		round.admit(a.job, a.pod, &admissions[i])
	}
	return admissions
}

// An applicant is a job that asks for its turn, with its pod.
type applicant struct {
	rank evict.Rank
	job  *Job
	pod  *kube.Pod
}

// enqueue lists the jobs that get an answer, in the order in which their pods are to go.
func enqueue(state *cluster.State, jobs []*Job, now time.Time) []*applicant {
	var waiting []applicant
	for i, job := range jobs {
		if job.Status.Phase.Final() || job.Terminating() || job.underWay() {
			continue
		}
		if waiting == nil {
			waiting = make([]applicant, 0, len(jobs)-i)
		}
		waiting = append(waiting, applicant{job: job})
	}
	queue := make([]*applicant, 0, len(waiting))
	soon := kube.At(now).Time().Add(time.Second)
	for batch := range slices.Chunk(waiting, preloaded) {
		preloadNames(batch)
		for i := range batch {
			named := &batch[i].job.Spec.PodRef
			batch[i].pod = state.Pod(named.Namespace, named.Name)
		}
		preloadRanks(batch)
		for i := range batch {
			a := &batch[i]
			job, pod := a.job, a.pod
			if !job.endsBefore(soon) && job.Validate() == nil && job.unrecordedPod().is(pod) && !job.served(pod) {
				a.rank = evict.RankOf(pod)
				queue = append(queue, a)
			}
		}
	}
	slices.SortFunc(queue, func(a, b *applicant) int {
		if c := a.rank.Compare(b.rank); c != 0 {
			return c
		}
		return cmp.Or(a.job.CreationTimestamp.Compare(b.job.CreationTimestamp), compareNames(a.job, b.job))
	})
	return queue
}

func compareNames(a, b *Job) int { return cmp.Compare(a.Name, b.Name) }

// underWay reports whether the job has had its turn, from podmove or Koordinator.
func (j *Job) underWay() bool { return j.admitted() || j.begun() }

func (j *Job) findPod(state *cluster.State) *kube.Pod {
	want := j.unrecordedPod()
	if pod := state.Pod(want.scope, want.name); want.is(pod) {
		return pod
	}
	return nil
}

// Patch returns the write that admits the job, fails it, or gives one
// reason why it waits. It is nil when the job says that already.
func (a Admission) Patch() *Patch {
	if a.grant != nil {
		return &Patch{Job: a.grant.record(a.Job), before: a.Job}
	}
	e := a.refusal()
	return e.patch()
}

// Events returns what to publish once the patch has been applied.
func (a Admission) Events() []Event {
	if g := a.grant; g != nil {
		return []Event{{Reason: ConditionAdmitted, Message: "pod " + g.pod.String() + " may move, by " + string(g.mode)}}
	}
	return a.refusal().events
}

func (a Admission) refusal() editor {
	e := newEditor(a.Job, a.now)
	switch a.Decision.Verdict() {
	case evict.Deny:
		e.forbid(ConditionAdmitted, a.Decision)
	case evict.Wait:
		shown := a.headline()
		code, message := string(shown.Code), shown.Message()
		e.await(ConditionAdmitted, code, message)
		if a.withdrawn {
			e.put(ConditionAdmitted, kube.ConditionFalse, code, message).LastProbeTime = a.now
		}
		switch {
		case a.pod == nil || a.Job.condition(conditionPodIdentified) != nil:
		case a.pod.Spec.NodeName == "":
			e.put(conditionPodIdentified, kube.ConditionTrue, ReasonUnschedulable, a.pod.UID)
		case a.Job.Spec.PodRef.UID == "":
			e.put(conditionPodIdentified, kube.ConditionTrue, "", a.pod.UID)
		}
		if a.Job.Status.Phase == "" {
			e.edit().Phase = Pending
		}
	}
	return e
}

// headline is the reason that a waiting job shows. Reasons come and go with each job
// ahead in the queue, and each change is a write, so it stays for as long as it holds.
func (a *Admission) headline() *evict.Reason {
	reasons := a.Decision.Reasons
	for i := range reasons {
		if string(reasons[i].Code) == a.Job.Status.Reason {
			return &reasons[i]
		}
	}
	return &reasons[0]
}
