package migration

import (
	"time"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration/kube"
)

// A tally counts the jobs of one namespace or workload.
type tally struct {
	moving  int
	starts  []time.Time // of admissions that a rate limit may still count, oldest first
	doomed  int         // Ready pods that admitted jobs are going to evict
	surging int
	absent  int // pods that have left and have no replacement yet
}

var zeroTally tally // never written

func (t *tally) orZero() *tally {
	if t == nil {
		return &zeroTally
	}
	return t
}

func tallyIn(tallies map[string]*tally, key string) *tally {
	t := tallies[key]
	if t == nil {
		t = new(tally)
		if key != "" { // pods without a workload do not make up one
			tallies[key] = t
		}
	}
	return t
}

// charge counts an admission against the rate limits.
func (r *Round) charge(namespace, workload string, at time.Time) {
	if r.cfg.RateWindow() > 0 {
		n, w := tallyIn(r.namespaces, namespace), tallyIn(r.workloads, workload)
		n.starts, w.starts = append(n.starts, at), append(w.starts, at)
	}
}

// resume counts a job that was admitted before this round.
func (r *Round) resume(job *Job) {
	c, workload := job.claim(), job.Annotations[annotationWorkload]
	pod := r.state.Pod(c.pod.scope, c.pod.name)
	if !c.pod.is(pod) {
		pod = nil
	}
	if c.damaged || !job.admitted() {
		c.complete(pod, r.state.Reservation(c.reservation))
		if workload = ""; pod != nil {
			workload = r.state.Scale(pod).UID
		}
	}
	var budgets []*kube.PodDisruptionBudget
	if pod != nil {
		budgets = r.counted.of(r.state, pod, r.now.Time())
	}
	r.occupy(job, &c, workload, pod, budgets)
	r.resumeSibling(job, &c)
}

// occupy takes the job's slots. pod is nil once it is gone.
func (r *Round) occupy(job *Job, c *claim, workload string, pod *kube.Pod, budgets []*kube.PodDisruptionBudget) {
	r.moving++
	if c.node != "" {
		r.nodes[c.node]++
	}
	tallyIn(r.namespaces, c.pod.scope).moving++
	keepFirst(r.pods, c.pod.uid, job)
	keepFirst(r.reservations, c.reservation, job)

	w := tallyIn(r.workloads, workload)
	w.moving++
	switch {
	case c.surges():
		w.surging++
	case pod != nil && serving(pod):
		w.doomed++
	case (pod == nil || pod.Terminating()) && job.Status.PodRef == nil:
		w.absent++
	}
	// A surge brings the disruption that it needs, and claims it once it is on its way.
	if len(budgets) == 1 && !c.unscheduled && (!c.surges() || job.Status.PodRef != nil && replacementServes(r, job)) {
		b := budgets[0]
		if _, counted := b.Status.DisruptedPods[pod.Name]; !counted && evict.SpendsBudget(pod, b) {
			r.budgets[b.Key()]++
		}
	}
}

func replacementServes(r *Round, job *Job) bool {
	p := r.state.Pod(job.Status.PodRef.Namespace, job.Status.PodRef.Name)
	return p != nil && serving(p)
}

// keepFirst files job under key, so that the outcome does not depend on the jobs' order.
func keepFirst(jobs map[string]*Job, key string, job *Job) {
	if other := jobs[key]; key != "" && (other == nil || compareNames(job, other) < 0) {
		jobs[key] = job
	}
}
