package sim

import (
	"cmp"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// What the world reads of the wire format.
const (
	labelHash              = "pod-template-hash"
	annotationSoftEviction = "scheduling.koordinator.sh/soft-eviction"
	finalizerCleanUp       = "podmove/clean-up"
	annotationPassed       = "descheduler.koordinator.sh/passed-arbitration"
	annotationAdmitted     = "podmove/admitted"
	annotationController   = "podmove/controller"
	annotationSourceNode   = "podmove/source-node"
)

// history is what the invariants need to know of the past. The controller cannot see it.
type history struct {
	jobs     table[string, deeds]    // by the job's UID
	makers   table[string, maker]    // by the UID of a Reservation that a job made
	readied  table[string, arrival]  // by UID: the pods that became Ready in this world
	released table[string, release]  // by the pod's UID, while it is out of its ReplicaSet
	churned  table[string, struct{}] // by UID: controllers that lost a pod which they made in this world
	peak     table[string, int]      // by UID: the most replicas of a workload that now has fewer

	// These follow from jobs and the stored objects.
	unfinished map[kube.Key]int64 // with the second until which each has said all that it must, unless it starts
	active     index              // the unfinished jobs that have started, under each of their groups
	started    index              // all jobs that have started, likewise
}

// deeds are what one job is about, and what was done in its name.
type deeds struct {
	key   kube.Key
	heard int64 // when the controller last wrote to the job

	// The pod, from the first write for the job on.
	pod        kube.Key
	given      string // spec.podRef.uid
	podUID     string
	node       string
	controller kube.OwnerReference
	workload   string // the UID

	pending   bool  // the pod had no node at one of the job's writes
	inherited bool  // it was under way in the input, so that its past is unknown
	startedAt int64 // 0 until it is admitted or acts
	mode      migration.Mode
	exempt    bool // from limits, so that it may overtake any job and counts against none
	evicted   bool
	touched   bool     // its pod was evicted or released
	elders    []string // the UIDs of the controller's pods that this world had made by then
}

type maker struct {
	job         kube.Key
	jobUID      string
	reservation string
}

type arrival struct{ node, controller string }

type release struct {
	was, now *kube.Pod // just before and after
	job      kube.Key
	jobUID   string
	workload string
	floor    int // the Ready pods at the release, less those that others have cost since
}

func (h *history) tables() []taped {
	return []taped{&h.jobs, &h.makers, &h.readied, &h.released, &h.churned, &h.peak}
}

func (w *World) initHistory() {
	h := &w.history
	h.unfinished, h.active, h.started = map[kube.Key]int64{}, index{}, index{}
	h.jobs.reindex = func(old, now deeds) {
		if old.startedAt != now.startedAt || old.podUID != now.podUID || old.node != now.node || old.exempt != now.exempt {
			h.group(&old, false, false)
			_, unfinished := h.unfinished[now.key]
			h.group(&now, true, unfinished)
		}
	}
}

// groups names the sets of jobs that share a limit with this one, or a pod.
func (d *deeds) groups() [5]string {
	return [...]string{"all", "node " + d.node, "namespace " + d.pod.Namespace, "workload " + d.workload, "pod " + d.podUID}
}

func (h *history) group(d *deeds, started, active bool) {
	if d.startedAt == 0 {
		return
	}
	groups := d.groups()
	for i, name := range groups {
		if d.exempt && i < len(groups)-1 {
			continue
		}
		h.started.file(name, d.key, started)
		h.active.file(name, d.key, active)
	}
}

// count keeps the indexes in step with the stored jobs.
func (h *history) count(c change) {
	old, _ := c.old.(*migration.Job)
	now, _ := c.now.(*migration.Job)
	was, is := old != nil && !old.Status.Phase.Final(), now != nil && !now.Status.Phase.Final()
	if is {
		h.unfinished[now.Key()] = excusedUntil(now)
	} else if was {
		delete(h.unfinished, old.Key())
	}
	if was != is {
		d := h.jobs.get(c.object().Meta().UID)
		h.group(&d, true, is)
	}
}

func (d *deeds) identify(pod *kube.Pod, workload string) {
	d.pod, d.podUID, d.node, d.workload = pod.Key(), pod.UID, pod.Spec.NodeName, workload
	if ref := pod.Controller(); ref != nil {
		d.controller = *ref
	}
}

// remember brings the history up to date with a change.
func (w *World) remember(c change) {
	h := &w.history
	switch old := c.old.(type) {
	case *kube.Pod:
		now, _ := c.now.(*kube.Pod)
		w.podChanged(old, now)
	case *reservation.Reservation:
		if c.now == nil {
			h.makers.delete(old.UID)
		}
	case *migration.Job:
		if c.now == nil && !w.outbox.has(old.Key()) {
			h.jobs.delete(old.UID)
		}
	case *kube.Workload:
		if now, _ := c.now.(*kube.Workload); now == nil || now.Replicas() < old.Replicas() {
			h.peak.set(old.UID, max(h.peak.get(old.UID), old.Replicas()))
		}
	}
}

func (w *World) podChanged(old, now *kube.Pod) {
	h := &w.history
	if !old.Ready() && now != nil && now.Ready() {
		h.readied.set(now.UID, arrival{now.Spec.NodeName, controllerUID(cmp.Or(h.released.get(now.UID).was, now))})
	}
	if active(old) && !active(now) && w.madeHere(old) && controllerUID(old) != "" {
		h.churned.set(controllerUID(old), struct{}{})
	}
	if len(h.released.rows) == 0 {
		return
	}
	workload := w.cluster.Scale(old).UID
	if r := h.released.get(old.UID); r.was != nil {
		workload = r.workload
		if !active(now) || now.Controller() != nil {
			h.released.delete(old.UID)
		}
	}
	if serving(old) && !serving(now) && !w.surging {
		for uid, r := range h.released.rows {
			if r.workload == workload {
				r.floor--
				h.released.set(uid, r)
			}
		}
	}
}

// madeHere reports whether the pod is newer than the input.
func (w *World) madeHere(p *kube.Pod) bool { return p.CreationTimestamp.Time().Unix() >= w.given.start }

// podOf returns the job's own pod, and nil rather than a namesake.
func (w *World) podOf(d *deeds) *kube.Pod {
	if p := w.cluster.Pod(d.pod.Namespace, d.pod.Name); p != nil && p.UID == d.podUID {
		return p
	}
	return nil
}

// hasLeft reports whether the job's pod is gone or certain to go.
func (w *World) hasLeft(d *deeds) bool {
	p := w.podOf(d)
	return p == nil || p.Terminating() || softEvicted(p)
}

func (w *World) reservationOf(job *migration.Job) *reservation.Reservation {
	return w.cluster.Reservation(reservationName(job))
}

func reservationName(job *migration.Job) string {
	options := &job.Spec.ReservationOptions
	if ref := options.ReservationRef; ref != nil && ref.Name != "" {
		return ref.Name
	}
	if options.Template != nil && options.Template.Name() != "" {
		return options.Template.Name()
	}
	return job.UID
}

func (w *World) modeOf(job *migration.Job) migration.Mode {
	return cmp.Or(job.Spec.Mode, w.scenario.Config.DefaultJobMode, migration.ReservationFirst)
}

// startedBy reports whether a write admits a job or sets it running.
func startedBy(old, now *migration.Job) bool {
	return now.Status.Phase == migration.Running && old.Status.Phase != migration.Running ||
		now.Annotations[annotationPassed] != old.Annotations[annotationPassed] ||
		now.Annotations[annotationAdmitted] != old.Annotations[annotationAdmitted]
}

func podKey(job *migration.Job) kube.Key {
	return kube.Key{Kind: kube.KindPod, Namespace: job.Spec.PodRef.Namespace, Name: job.Spec.PodRef.Name}
}

func controllerUID(o kube.Object) string {
	if ref := o.Meta().Controller(); ref != nil {
		return ref.UID
	}
	return ""
}

// active reports whether a pod, which may be nil, counts as a replica.
func active(p *kube.Pod) bool { return p != nil && !p.Terminating() && !p.Finished() }

func serving(p *kube.Pod) bool { return active(p) && p.Ready() }

func softEvicted(p *kube.Pod) bool {
	return p.Annotations[annotationSoftEviction] != "" && !p.Terminating()
}

func holdsRoom(r *reservation.Reservation) bool { return !r.Terminating() && !r.Status.Phase.Final() }
