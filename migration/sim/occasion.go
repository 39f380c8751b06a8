package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// No controller can answer for what happens between its decision and the arrival
// of its write. So a write is held against the world as it truly was at the
// decision, whatever the cache showed, and that verdict counts if the write lands.

// An occasion is what was true when the controller decided on a write.
type occasion struct {
	at     int64
	flaw   flaw
	worked bool // the move was complete, so that it must not fail
	// For a job whose pod is not on record yet: that pod, as the cache showed it.
	seen     *kube.Pod
	workload string
}

// occasionOf judges a write that is decided now, for the job as the controller saw it.
func (w *World) occasionOf(r *write, job *migration.Job) occasion {
	if job == nil {
		return occasion{}
	}
	o, d := occasion{at: w.clock}, w.history.jobs.get(job.UID)
	if d.startedAt == 0 {
		w.asCached(func() {
			if o.seen = w.cluster.Pod(job.Spec.PodRef.Namespace, job.Spec.PodRef.Name); o.seen != nil {
				o.workload = w.cluster.Scale(o.seen).UID
			}
		})
		d.adopt(job, &o)
		d.mode = w.modeOf(job)
	}
	switch {
	case r.key.Kind == migration.Kind:
		o.worked = d.evicted && w.worked(&d, job)
	case r.action == migration.DeleteReservation:
		o.flaw = w.judgeGivingUp(&d, job, w.cluster.Reservation(r.key.Name))
	case r.evicts() || r.action == migration.ReleasePod:
		if pod := w.podOf(&d); active(pod) {
			o.flaw = w.judgeTouching(&d, job, pod, r)
		}
	}
	return o
}

// adopt puts the pod on record that was seen at a write, unless the job is for another.
func (d *deeds) adopt(job *migration.Job, o *occasion) {
	if given := job.Spec.PodRef.UID; d.pod != podKey(job) || given != d.given {
		*d = deeds{heard: d.heard, pod: podKey(job), given: given, podUID: given}
	}
	if d.key = job.Key(); o.seen != nil && (d.podUID == "" || d.podUID == o.seen.UID) {
		d.identify(o.seen, o.workload)
		d.pending = d.pending || d.node == ""
	}
}

func flawed(invariant Invariant, format string, args ...any) flaw {
	return flaw{invariant, fmt.Sprintf(format, args...)}
}

// judgeTouching returns the first flaw, of those not ignored, in evicting or releasing the job's pod.
func (w *World) judgeTouching(d *deeds, seen *migration.Job, pod *kube.Pod, r *write) (found flaw) {
	note := func(invariant Invariant, why string) {
		if why != "" && found == (flaw{}) && w.judges(invariant) {
			found = flawed(invariant, "job %s sent %s for pod %s although %s", seen.Name, r.action, pod.Name, why)
		}
	}
	job := w.Job(seen.Name)
	switch {
	case job == nil || job.UID != seen.UID || job.Terminating():
		note(FinalIsFinal, "the job had been deleted")
		job = seen
	case job.Status.Phase.Final():
		note(FinalIsFinal, "the job had ended as "+string(job.Status.Phase))
	case job.Spec.Paused:
		note(FinalIsFinal, "the job was paused")
	}
	const label = "koordinator.sh/evict-policy"
	if method := migration.Method(cmp.Or(pod.Labels[label], job.Labels[label])); r.action == migration.DeletePod &&
		method != migration.Delete && w.scenario.Config.EvictionPolicy != migration.Delete {
		note(BudgetsHold, "nothing asks for the method Delete, which bypasses disruption budgets")
	}
	if d.mode == migration.SurgeFirst && r.evicts() {
		note(ReadyNeverDrops, w.unrelieved(d, pod))
	} else if move := migration.MoveOf(w.scenario.Config, pod, d.mode); move.Reserved && pod.Spec.NodeName != "" {
		room := w.reservationOf(job)
		note(RoomFirst, w.unfit(room, job, pod))
		if room != nil && room.Available() {
			note(NoRoundTrip, w.barred(move, room))
		}
	}
	return found
}

// unfit says what is wrong with a Reservation for the pod's replacement, if anything.
func (w *World) unfit(r *reservation.Reservation, job *migration.Job, pod *kube.Pod) string {
	if r == nil {
		return "it had no Reservation"
	}
	ref, expiry := job.Spec.ReservationOptions.ReservationRef, r.ExpiresAt()
	switch {
	case ref != nil && ref.UID != "" && ref.UID != r.UID:
		return "the Reservation was not the one that the job refers to"
	case r.Terminating():
		return "its Reservation was terminating"
	case r.Status.Phase != reservation.Available || r.Status.NodeName == "":
		return "its Reservation was " + string(cmp.Or(r.Status.Phase, reservation.Pending))
	case r.Status.NodeName == pod.Spec.NodeName:
		return "its Reservation was on the pod's own node"
	case w.cluster.Node(r.Status.NodeName) == nil:
		return "its Reservation's node was gone"
	case r.Spec.Unschedulable:
		return "its Reservation was unschedulable"
	case r.AllocatesOnce() && len(r.Status.CurrentOwners) > 0:
		return "its Reservation was taken"
	case !expiry.IsZero() && !expiry.After(w.Now()):
		return "its Reservation had run out"
	}
	if err := r.Holds(w.cluster.Recreated(pod).Successor()); err != nil {
		return err.Error()
	}
	return ""
}

// barred says why the replacement could not run on the reserved node, if both
// the cluster and the cache show that.
func (w *World) barred(move cluster.Move, r *reservation.Reservation) string {
	move.Reserved = false // it has its place already
	verdict := w.cluster.FitMove(move).On(r.Status.NodeName)
	if verdict.Rejected() {
		w.asCached(func() { verdict = w.cluster.FitMove(move).On(r.Status.NodeName) })
	}
	if !verdict.Rejected() {
		return ""
	}
	return fmt.Sprintf("the replacement could not run on node %s: %v", r.Status.NodeName, verdict)
}

// unrelieved says why a surge's pod cannot be spared yet, if it cannot.
func (w *World) unrelieved(d *deeds, pod *kube.Pod) string {
	if d.inherited && d.controller.UID == "" {
		return ""
	}
	var minReady time.Duration
	if workload := w.cluster.Workload(d.workload); workload != nil {
		minReady = time.Duration(workload.Spec.MinReadySeconds) * time.Second
	}
	for p := range w.cluster.Owned(d.controller.UID) {
		if p.UID != pod.UID && p.Spec.NodeName != d.node && serving(p) && w.history.readied.has(p.UID) &&
			!readySince(p).Time().Add(minReady).After(w.Now()) {
			return ""
		}
	}
	return "no new pod was available on another node"
}

// judgeGivingUp judges the deletion of a Reservation.
func (w *World) judgeGivingUp(d *deeds, job *migration.Job, r *reservation.Reservation) flaw {
	if r == nil || !d.evicted || d.mode != migration.ReservationFirst || r.Usable(w.Now()) != nil || !w.Now().Before(job.Deadline()) || !w.awaited(d) {
		return flaw{}
	}
	return flawed(RoomFirst, "job %s gave up its Reservation after it had evicted pod %s, and before the replacement came", job.Name, d.pod.Name)
}

// awaited reports whether a replacement for the job's pod is sure to come and has no node yet.
func (w *World) awaited(d *deeds) bool {
	owner := w.cluster.Workload(d.controller.UID)
	if owner == nil || d.inherited || w.history.churned.has(owner.UID) || w.cluster.Census(owner.UID).Active > owner.Replicas() {
		return false // in the last case, a pod without a node is the next to be deleted
	}
	if owner.Kind == kube.KindStatefulSet && ordinal(d.pod.Name) >= int(owner.Spec.Ordinals.Start)+owner.Replicas() {
		return false
	}
	pending := w.short(owner)
	for p := range w.cluster.Owned(owner.UID) {
		if !w.madeHere(p) || p.UID == d.podUID {
			continue
		}
		if p.Spec.NodeName != "" {
			return false
		}
		pending = true
	}
	return pending
}

// worked reports whether the move of an evicted pod is complete.
func (w *World) worked(d *deeds, job *migration.Job) bool {
	if d.mode == migration.EvictDirectly {
		return w.podOf(d) == nil
	}
	moved := func(p *kube.Pod) bool { return serving(p) && p.UID != d.podUID && p.Spec.NodeName != d.node }
	if ref := job.Status.PodRef; ref != nil {
		p := w.cluster.Pod(ref.Namespace, ref.Name)
		return moved(p) && p.UID == ref.UID
	}
	if d.controller.Kind == kube.KindStatefulSet {
		return moved(w.cluster.Pod(d.pod.Namespace, d.pod.Name))
	}
	// Which of a ReplicaSet's pods are new takes a list to find out, and a live read cannot list.
	owner := w.cluster.Workload(d.controller.UID)
	if owner == nil || w.history.churned.has(owner.UID) || !w.fresh() || w.cluster.Census(owner.UID).Active < owner.Replicas() {
		return false
	}
	found := false
	for p := range w.cluster.Owned(owner.UID) {
		if p.CreationTimestamp.Compare(job.CreationTimestamp) < 0 || !w.madeHere(p) {
			break
		}
		if !moved(p) {
			return false
		}
		found = found || !slices.Contains(d.elders, p.UID)
	}
	return found
}

func readySince(p *kube.Pod) kube.Time {
	if c := kube.FindCondition(p.Status.Conditions, "Ready"); c != nil {
		return c.LastTransitionTime
	}
	return kube.Time{}
}
