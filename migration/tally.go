package migration

import (
	"time"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration/kube"
)

// A tally counts the jobs of one node, namespace or workload.
type tally struct {
	starts  []time.Time // of admissions that a rate limit may still count, oldest first
	moving  int32
	doomed  int32 // Ready pods that admitted jobs are going to evict
	surging int32
	absent  int32 // pods that have left and have no replacement yet
	queued  bool  // a job of this round shows the rate limit as its reason
}

// seats are the keys under which a job is counted.
type seats struct{ node, namespace, workload, pod, reservation key }

func (r *Round) seatsOf(c *claim, workload string) seats {
	return seats{
		node: keyOf(r.seed, c.node), namespace: keyOf(r.seed, c.pod.scope), workload: keyOf(r.seed, workload),
		pod: keyOf(r.seed, c.pod.uid), reservation: keyOf(r.seed, c.reservation),
	}
}

// charge counts an admission against the rate limits.
func (r *Round) charge(namespace, workload key, at time.Time) {
	if r.window > 0 {
		n, w := r.namespaces.put(namespace), r.workloads.put(workload)
		n.starts, w.starts = append(n.starts, at), append(w.starts, at)
	}
}

// lineUp leaves the time of a rate limit's next start to the first job that shows that
// limit. It is not the others' time, and each start would rewrite every one of them.
func (r *Round) lineUp(shown *evict.Reason, at *seats) {
	var t *tally
	var message string
	switch shown.Code {
	case evict.CodeWorkloadRateLimit:
		t, message = r.workloads.put(at.workload), "other jobs of the pod's workload are ahead in the queue for objectLimiters.workload"
	case evict.CodeNamespaceRateLimit:
		t, message = r.namespaces.put(at.namespace), "other jobs of the pod's namespace are ahead in the queue for objectLimiters.namespace"
	default:
		return
	}
	if until := shown.Until; t.queued {
		*shown = evict.NewReason(evict.Wait, shown.Code, message)
		shown.Until = until
	}
	t.queued = true
}

// recharge counts a stored job's admission, unless the rate limits have forgotten it.
func (r *Round) recharge(job *Job, now time.Time) {
	if r.window == 0 {
		return
	}
	if at := job.admittedAt(); !at.IsZero() && now.Sub(at) <= r.window {
		namespace := parseRef(job.Annotations[annotationPod]).scope
		workload := r.workloadOf(job, parseRef(job.Annotations[annotationController]))
		r.charge(keyOf(r.seed, namespace), keyOf(r.seed, workload), at)
	}
}

// workloadOf is the UID of the workload that a job under way counts against. The
// record may be lost, or name a ReplicaSet whose Deployment was not known then.
func (r *Round) workloadOf(job *Job, controller ref) string {
	if uid := job.Annotations[annotationWorkload]; uid != "" && uid != controller.uid && job.admitted() {
		return uid
	}
	owner := kube.OwnerReference{Kind: controller.scope, Name: controller.name, UID: controller.uid, Controller: new(true)}
	return r.state.Scale(&kube.Pod{ObjectMeta: kube.ObjectMeta{OwnerReferences: []kube.OwnerReference{owner}}}).UID
}

// resume counts a job that was admitted before this round.
func (r *Round) resume(job *Job) {
	c := job.claim()
	pod := r.state.Pod(c.pod.scope, c.pod.name)
	if !c.pod.is(pod) {
		pod = nil
	}
	if c.damaged || !job.admitted() {
		c.complete(pod, r.state.Reservation(c.reservation))
	}
	var budgets []*kube.PodDisruptionBudget
	if pod != nil {
		budgets = r.counted.of(r.state, pod, r.now.Time())
	}
	seats := r.seatsOf(&c, r.workloadOf(job, c.controller))
	r.occupy(job, &c, &seats, pod, budgets)
	r.resumeSibling(job, &c)
}

// occupy takes the job's slots. pod is nil once it is gone.
func (r *Round) occupy(job *Job, c *claim, at *seats, pod *kube.Pod, budgets []*kube.PodDisruptionBudget) {
	r.moving++
	r.nodes.put(at.node).moving++
	r.namespaces.put(at.namespace).moving++
	keepFirst(r.pods.put(at.pod), job)
	keepFirst(r.reservations.put(at.reservation), job)

	w := r.workloads.put(at.workload)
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

// keepFirst files job in a place, so that the outcome does not depend on the jobs' order.
func keepFirst(place **Job, job *Job) { *place = firstByName(*place, job) }
