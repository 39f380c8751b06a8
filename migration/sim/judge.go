package sim

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

func (w *World) judges(invariant Invariant) bool {
	return !slices.Contains(w.scenario.Ignore, invariant)
}

// land carries out a write of the controller, judges what it did, and reports
// whether it changed its object.
func (w *World) land(r *write) (changed bool, err error) {
	if r.job == nil {
		before := w.Get(r.key)
		key, err := w.serve(r)
		return w.Get(key) != before, err
	}
	before, d := w.Get(r.key), w.history.jobs.get(r.job.UID)
	var out release
	var by maker
	if before != nil { // the write may end both records
		out, by = w.history.released.get(before.Meta().UID), w.history.makers.get(before.Meta().UID)
	}
	w.surging = d.mode == migration.SurgeFirst && r.evicts()
	key, err := w.serve(r)
	w.surging = false
	after := w.Get(key)
	if err != nil || after == before {
		return false, err
	}
	if r.flaw != (flaw{}) {
		w.violate(r.flaw.invariant, "%s", r.flaw.message)
	}
	old, _ := before.(*migration.Job)
	now, _ := after.(*migration.Job)
	if d.startedAt == 0 {
		d.adopt(r.job, &r.occasion)
		if d.mode = w.modeOf(r.job); r.advances() || old != nil && now != nil && startedBy(old, now) {
			if now != nil && now.Annotations[annotationSourceNode] == "" && w.boundSince(w.podOf(&d), now) {
				d.node = "" // the admission was decided while the pod was pending, and repeated since
			}
			d.pending = d.node == ""
			d.startedAt, d.exempt = r.at, exempt(r.job)
			w.judgeStart(&d, r)
		}
	}
	switch before := before.(type) {
	case *migration.Job:
		if d.heard = w.clock; now != nil {
			w.judgeStatus(&d, r, before, now)
		}
	case *kube.Pod:
		after, _ := after.(*kube.Pod)
		w.judgePod(&d, r, before, after, out)
	case *reservation.Reservation:
		if r.action == migration.DeleteReservation && by.jobUID != r.job.UID {
			w.violate(NoLeak, "job %s deleted the Reservation %s, which it had not made", r.job.Name, before.Name)
		}
	case nil:
		if made, ok := after.(*reservation.Reservation); ok {
			w.history.makers.set(made.UID, maker{r.job.Key(), r.job.UID, made.Name})
			w.judgeReservation(&d, r, made)
		}
	}
	if job := w.Job(r.job.Name); job != nil && job.UID == r.job.UID {
		w.history.jobs.set(job.UID, d)
	} else {
		w.history.jobs.delete(r.job.UID)
	}
	return true, nil
}

// boundSince reports whether the pod got its node in this world, and while the job existed.
func (w *World) boundSince(pod *kube.Pod, job *migration.Job) bool {
	if pod == nil || job.Annotations[annotationAdmitted] == "" {
		return false
	}
	c := kube.FindCondition(pod.Status.Conditions, "PodScheduled")
	return c != nil && c.LastTransitionTime.Time().Unix() >= max(w.given.start, job.CreationTimestamp.Time().Unix())
}

// judgeStart holds a job that starts against those that are under way.
func (w *World) judgeStart(d *deeds, r *write) {
	h, groups := &w.history, d.groups()
	if r.seen == nil || r.seen.UID != d.podUID {
		return
	}
	for _, other := range h.active.under(groups[4]) {
		w.violate(ThatPodOnly, "jobs %s and %s are both moving pod %s", other.Name, r.job.Name, d.pod.Name)
	}
	load := evict.Load{
		Global: len(h.active[groups[0]]), Namespace: len(h.active[groups[2]]),
		Surge: d.mode == migration.SurgeFirst || d.node == "",
	}
	if d.node != "" {
		load.Node = len(h.active[groups[1]])
	}
	at := r.at
	facts := evict.Facts{Waiver: evict.Bypass(nil, &r.job.ObjectMeta)}
	if w.scenario.Config.ObjectLimiters.Namespace != nil {
		load.NamespaceStarts = w.starts(groups[2], &at)
	}
	if workload := w.cluster.Workload(d.workload); workload != nil {
		// The limit grows with the replicas, and the controller may have seen any past number.
		facts.Workload, facts.Replicas = workload.Key(), max(workload.Replicas(), h.peak.get(workload.UID))
		load.Workload, load.WorkloadStarts = len(h.active[groups[3]]), w.starts(groups[3], &at)
		for k := range h.active[groups[3]] {
			if other := h.jobs.get(w.Get(k).Meta().UID); other.mode != migration.SurgeFirst && serving(w.podOf(&other)) {
				load.Unavailable++
			}
		}
	}
	facts.Now = time.Unix(at, 0)
	if decision := evict.CheckLimits(&w.scenario.Config.Policy, r.seen, facts, load); decision.Verdict() != evict.Allow {
		w.violate(LimitsHold, "job %s started beyond a limit: %v", r.job.Name, decision)
	}
}

// starts lists when the jobs of a group started, and raises latest to the last of them.
func (w *World) starts(group string, latest *int64) (times []time.Time) {
	if w.scenario.Config.RateWindow() == 0 {
		return nil
	}
	for k := range w.history.started[group] {
		if job := w.Get(k); job != nil && !w.history.jobs.get(job.Meta().UID).inherited {
			at := w.history.jobs.get(job.Meta().UID).startedAt
			times, *latest = append(times, time.Unix(at, 0)), max(*latest, at)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}

func (w *World) judgeStatus(d *deeds, r *write, old, now *migration.Job) {
	was, st := &old.Status, &now.Status
	switch {
	case was.Phase == st.Phase:
	case was.Phase.Final():
		w.violate(FinalIsFinal, "job %s went from %s to %q", now.Name, was.Phase, st.Phase)
	case st.Phase == migration.Succeeded:
		if why := w.unearned(d, now); why != "" {
			w.violate(HonestEnd, "job %s succeeded although %s", now.Name, why)
		}
	case st.Phase.Final():
		if d.evicted && st.Reason == migration.ReasonMissingPod {
			w.violate(ForgetsNothing, "job %s evicted pod %s itself, and then failed with %s", now.Name, d.pod.Name, st.Reason)
		}
		if r.worked && st.Phase == migration.Failed {
			w.violate(HonestEnd, "job %s failed with %s although its pod had moved", now.Name, st.Reason)
		}
		if st.Reason == "" || st.Message == "" {
			w.violate(AlwaysSaysWhy, "job %s ended as %s without a reason and a message", now.Name, st.Phase)
		}
		// Once the pod has left, a last look may have found a newer thing to wait for.
		if st.Reason == migration.ReasonTimeout && !strings.Contains(st.Message, was.Message) && !w.hasLeft(d) {
			w.violate(AlwaysSaysWhy, "job %s timed out and no longer says %q", now.Name, was.Message)
		}
	}
}

// unearned says why a job may not succeed, if it may not.
func (w *World) unearned(d *deeds, job *migration.Job) string {
	pod, ref := w.podOf(d), job.Status.PodRef
	switch {
	case pod != nil && pod.Spec.NodeName == "":
		return "its pod has no node"
	case d.node == "" || d.pending: // the pod was pending, or had gone before the input was taken
		return ""
	case !w.hasLeft(d) || d.mode == migration.EvictDirectly && pod != nil:
		return "its pod is still on node " + d.node
	case d.mode == migration.EvictDirectly:
		return ""
	case ref == nil:
		return "it names no replacement"
	}
	seen := w.history.readied.get(ref.UID)
	if p := w.cluster.Pod(ref.Namespace, ref.Name); p != nil && p.UID == ref.UID && (d.inherited && p.Ready() || p.Status.Phase == kube.PodSucceeded) {
		seen = arrival{p.Spec.NodeName, controllerUID(p)}
	}
	switch {
	case seen.node == "" || ref.UID == d.podUID:
		return ref.Name + " has not become Ready"
	case seen.node == d.node:
		return "the replacement is on the same node"
	case seen.controller != d.controller.UID && d.controller.UID != "":
		return ref.Name + " belongs to another controller"
	}
	return ""
}

// judgePod judges a write that changed a pod. Out is its release, if it was out of its ReplicaSet.
func (w *World) judgePod(d *deeds, r *write, old, now *kube.Pod, out release) {
	if r.action != "" && old.UID != d.podUID {
		w.violate(ThatPodOnly, "job %s sent %s for %s (uid %s), and its pod is %s (uid %s)",
			r.job.Name, r.action, old.Name, old.UID, d.pod.Name, d.podUID)
		return
	}
	if !d.touched && r.advances() {
		d.touched = true
		for p := range w.cluster.Owned(d.controller.UID) {
			if !w.madeHere(p) {
				break
			}
			d.elders = appended(d.elders, p.UID)
		}
	}
	switch {
	case r.evicts():
		d.evicted = true
		if workload := w.cluster.Workload(d.workload); d.mode == migration.SurgeFirst && serving(old) && workload != nil {
			ready := w.readyIn(workload)
			if serving(now) { // a soft eviction
				ready--
			}
			if out.was == nil {
				out.floor = ready + 1
			}
			if floor := min(out.floor, workload.Replicas()); ready < floor && (out.was != nil || !d.inherited) {
				w.violate(ReadyNeverDrops, "job %s evicted pod %s and left %v with %d Ready pods of %d", r.job.Name, old.Name, workload.Key(), ready, floor)
			}
		}
	case r.action == migration.ReleasePod && active(now):
		if len(now.OwnerReferences) == 0 || now.Controller() != nil && len(now.OwnerReferences) == 1 {
			w.violate(NoPodLeftReleased, "job %s released pod %s without giving it an owner, so that it would outlive its Deployment", r.job.Name, now.Name)
		}
		out = release{was: old, now: now, job: r.job.Key(), jobUID: r.job.UID, workload: d.workload}
		if workload := w.cluster.Workload(d.workload); workload != nil {
			out.floor = min(w.readyIn(workload), workload.Replicas())
			for uid, other := range w.history.released.rows { // another surge may have raised the count for a while
				if uid != now.UID && other.workload == out.workload {
					out.floor = min(out.floor, other.floor)
				}
			}
		}
		w.history.released.set(now.UID, out)
	case r.action == migration.RestorePod && d.evicted && softEvicted(old):
		w.violate(ReadyNeverDrops, "job %s put pod %s back after asking it to leave, so that its ReplicaSet may delete the replacement as well", r.job.Name, old.Name)
	case r.action == migration.RestorePod && out.was != nil && now != nil:
		lost := slices.ContainsFunc(out.was.OwnerReferences, func(o kube.OwnerReference) bool { return !hasOwner(now.Meta(), o.UID) })
		kept := slices.ContainsFunc(out.now.OwnerReferences, func(o kube.OwnerReference) bool {
			return hasOwner(now.Meta(), o.UID) && !hasOwner(out.was.Meta(), o.UID)
		})
		if lost || kept || !undone(out.was.Labels, out.now.Labels, now.Labels) || !undone(out.was.Annotations, out.now.Annotations, now.Annotations) {
			w.violate(NoPodLeftReleased, "job %s put pod %s back, but not as it was", r.job.Name, now.Name)
		}
	}
}

func hasOwner(meta *kube.ObjectMeta, uid string) bool {
	return slices.ContainsFunc(meta.OwnerReferences, func(ref kube.OwnerReference) bool { return ref.UID == uid })
}

// undone reports whether each entry that changed from was to changed is now as it was.
func undone(was, changed, now map[string]string) bool {
	for _, m := range [...]map[string]string{was, changed} {
		for k := range m {
			if was[k] != changed[k] && now[k] != was[k] {
				return false
			}
		}
	}
	return true
}

// readyIn counts the pods that serve for a workload, released ones too.
func (w *World) readyIn(workload *kube.Workload) int {
	ready := w.cluster.Census(workload.UID).Ready
	for child := range w.cluster.Children(workload.UID) {
		ready += w.cluster.Census(child.UID).Ready
	}
	for k := range w.dependents[workload.UID] {
		if p, ok := w.Get(k).(*kube.Pod); ok && p.Controller() == nil && serving(p) {
			ready++
		}
	}
	return ready
}

// judgeReservation judges one that a job has just made.
func (w *World) judgeReservation(d *deeds, r *write, made *reservation.Reservation) {
	template := made.Spec.Template
	if node := w.cluster.Node(d.node); node != nil && template != nil && template.Spec.NodeName == "" {
		if m, _ := affinity.ForPod(made.ReservePod()); m.Matches(node) {
			w.violate(NoRoundTrip, "the Reservation of job %s may land on node %s, which the pod is to leave", r.job.Name, d.node)
		}
	}
	if r.job.Spec.ReservationOptions.Template != nil {
		return // what the user wrote is the user's to publish
	}
	for _, field := range secretFields {
		if bytes.Contains(r.Body, field) {
			w.violate(TellsNoSecrets, "the Reservation of job %s has the field %s", r.job.Name, field[:len(field)-2])
		}
	}
	if pod := w.podOf(d); pod != nil && template != nil {
		for _, key := range slices.Sorted(maps.Keys(pod.Annotations)) {
			if private(key) && (template.Annotations[key] != "" || made.Annotations[key] != "") {
				w.violate(TellsNoSecrets, "the Reservation of job %s has the pod's annotation %s", r.job.Name, key)
			}
		}
	}
}

var secretFields = [...][]byte{[]byte(`"env":[`), []byte(`"envFrom":[`), []byte(`"command":[`), []byte(`"args":[`),
	[]byte(`"imagePullSecrets":[`), []byte(`"secret":{`), []byte(`"projected":{`), []byte(`"ephemeral":{`)}

// private reports whether an annotation is anything but a request to Koordinator's scheduler.
func private(key string) bool {
	domain, name, _ := strings.Cut(key, "/")
	return !strings.HasSuffix(domain, "koordinator.sh") || name == "resource-status" || name == "device-allocated" || name == "reservation-allocated"
}
