package sim

import (
	"math"
	"slices"
	"sync"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

// Some guarantees are broken by doing nothing. They are judged when the clock is
// about to move, and only against a controller that sees all and has nothing to send.

// longestSilence is how many seconds a job may wait without saying why.
const longestSilence = 10

// judgeRest judges a world in which nothing more will happen.
func (w *World) judgeRest() {
	w.judgeQuiet(math.MaxInt64)
	for _, job := range w.Jobs() {
		if job.Status.Phase.Final() && cleaningUp(job) {
			w.violate(NoLeak, "job %s has ended and keeps its finalizer", job.Name)
		}
	}
}

// judgeQuiet judges the world for staying as it is until the given second.
func (w *World) judgeQuiet(until int64) {
	if !w.fresh() || w.violation != nil {
		return
	}
	h := &w.history
	var job kube.Key
	var first flaw
	arbiterIdle := sync.OnceValue(func() bool { return !w.busy(kube.Key{}) && w.admit().do == nil })
	accuse := func(key kube.Key, f flaw) { // the maps have no order, and the verdict must
		if f != (flaw{}) && w.judges(f.invariant) && (first == flaw{} || compareKeys(key, job) < 0) && w.idle(key) && arbiterIdle() {
			job, first = key, f
		}
	}
	examine := func(key kube.Key) { w.judgeWaiting(w.Job(key.Name), until, func(f flaw) { accuse(key, f) }) }
	for key, excused := range h.unfinished {
		if until > excused || len(h.active) == 0 {
			examine(key)
		}
	}
	for key := range h.active["all"] {
		examine(key)
	}
	for _, m := range h.makers.rows {
		accuse(m.job, w.judgeRoom(m, until))
	}
	for _, r := range h.released.rows {
		if softEvicted(w.cluster.Pod(r.was.Namespace, r.was.Name)) {
			continue // its operator is about to remove it
		}
		if job := w.Job(r.job.Name); job == nil || job.UID != r.jobUID || job.Status.Phase.Final() {
			accuse(r.job, flawed(NoPodLeftReleased, "job %s is over, and pod %s is still out of its ReplicaSet", r.job.Name, r.was.Name))
		}
	}
	if first != (flaw{}) {
		w.violate(first.invariant, "%s", first.message)
	}
}

// excusedUntil spares a long queue from being judged every second. While others
// run, a job that has not started and says why can be at fault only by its deadline.
func excusedUntil(job *migration.Job) int64 {
	if job.Status.Reason == "" || job.Status.Message == "" || exempt(job) {
		return 0
	}
	return job.Deadline().Unix()
}

func exempt(job *migration.Job) bool { return evict.Bypass(nil, &job.ObjectMeta) == evict.WaiveAll }

// idle reports whether the controller chooses to do nothing for a job.
func (w *World) idle(job kube.Key) bool {
	return !w.busy(job) && (w.agenda == nil || !w.agenda.throttled.members[job]) && w.reconcile(job).do == nil
}

func (w *World) busy(key kube.Key) bool { return w.outbox.has(key) || w.backedOff.has(key) }

func (w *World) judgeWaiting(job *migration.Job, until int64, accuse func(flaw)) {
	d, st := w.history.jobs.get(job.UID), &job.Status
	if until > job.Deadline().Unix() {
		accuse(flawed(AlwaysEnds, "job %s is %s, and nothing will end it by its deadline", job.Name, orPending(st.Phase)))
	}
	if since := max(d.heard, w.given.start, job.CreationTimestamp.Time().Unix()); until-longestSilence > since && (st.Reason == "" || st.Message == "") {
		accuse(flawed(AlwaysSaysWhy, "job %s waits for over %d seconds and does not say why", job.Name, longestSilence))
	}
	if d.evicted && st.PodRef == nil && d.mode == migration.ReservationFirst {
		if r := w.reservationOf(job); r != nil && r.AllocatesOnce() && len(r.Status.CurrentOwners) > 0 {
			ref := &r.Status.CurrentOwners[0]
			if p := w.cluster.Pod(ref.Namespace, ref.Name); active(p) && p.UID == ref.UID && w.madeHere(p) && controllerUID(p) == d.controller.UID &&
				(d.controller.Kind != kube.KindStatefulSet || p.Name == d.pod.Name) {
				accuse(flawed(AlwaysSaysWhy, "pod %s has taken the Reservation of job %s, whose status.podRef is empty", p.Name, job.Name))
			}
		}
	}
	switch code := evict.Code(st.Reason); code {
	case evict.CodeMaxMigratingGlobally, evict.CodeMaxMigratingPerNamespace, evict.CodeMaxMigratingPerNode:
		if w.allSlotsFree() && w.clock+1 < job.Deadline().Unix() {
			accuse(flawed(LimitsHold, "job %s waits for %s while no job is running", job.Name, code))
		}
		fallthrough
	case evict.CodeMaxMigratingPerWorkload, evict.CodeMaxUnavailablePerWorkload, evict.CodeWorkloadRateLimit, evict.CodeNamespaceRateLimit:
		if d.evicted || exempt(job) {
			accuse(flawed(LimitsHold, "job %s waits for %s, which does not apply to it", job.Name, code))
		}
	}
}

// allSlotsFree reports whether no job is running, about to, or still cleaning up.
func (w *World) allSlotsFree() bool {
	return len(w.history.active)+len(w.ledger.rows) == 0 && !slices.ContainsFunc(w.Jobs(), cleaningUp)
}

func cleaningUp(job *migration.Job) bool { return slices.Contains(job.Finalizers, finalizerCleanUp) }

func orPending(p migration.Phase) migration.Phase {
	if p == "" {
		return migration.Pending
	}
	return p
}

// judgeRoom judges a Reservation that a job made. It may outlast the job only to
// wait for the replacement of a pod that has left, and only until the deadline.
func (w *World) judgeRoom(m maker, until int64) flaw {
	r, job := w.cluster.Reservation(m.reservation), w.Job(m.job.Name)
	if r == nil || !holdsRoom(r) || w.abandoned(r) { // the garbage collector is about to see to that
		return flaw{}
	}
	if job != nil && job.UID == m.jobUID {
		d := w.history.jobs.get(job.UID)
		if phase := job.Status.Phase; !phase.Final() || phase != migration.Succeeded && w.hasLeft(&d) && until <= job.Deadline().Unix() {
			return flaw{}
		}
	}
	return flawed(NoLeak, "job %s is over, and its Reservation %s still holds room", m.job.Name, r.Name)
}
