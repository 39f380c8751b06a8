package sim

import (
	"slices"
	"time"

	"github.com/podmove/podmove/internal/cow"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// What faults leave on objects.
const (
	finalizerHold = "sim.podmove/hold"
	markEdited    = "sim.podmove/edited"
	markPaused    = "sim.podmove/paused"
)

// strike returns what a fault does to its target, or nil if it cannot strike there now.
func (w *World) strike(m Move) func() {
	switch {
	case m.fault == Crash:
		return w.crash
	case m.fault == Lag:
		if bit := kindBit(m.key.Kind); bit != 0 && w.lagging&bit == 0 {
			return func() { w.lagging |= bit }
		}
		return nil
	case m.fault == Delay:
		if m.span < 0 || m.span%time.Second != 0 {
			return nil
		}
		return func() { w.pass(max(m.span, time.Second)) }
	case m.fault.refusal() != nil:
		return w.send(m.key, m.fault)
	}
	switch o := w.Get(m.key).(type) {
	case *kube.Node:
		if m.fault == LoseNode {
			return func() { w.remove(o) }
		}
	case *kube.Pod:
		return w.strikePod(m.fault, o)
	case *reservation.Reservation:
		return w.strikeReservation(m.fault, o)
	case *kube.Workload:
		return w.strikeWorkload(m.fault, o)
	case *migration.Job:
		return w.strikeJob(m.fault, o)
	}
	return nil
}

func (w *World) strikePod(fault Fault, pod *kube.Pod) func() {
	switch {
	case fault == FailBind:
		return w.failBind(pod)
	case fault == DeletePod && !pod.Terminating():
		return func() { w.terminate(pod, nil) }
	case fault == NeverReady && starting(pod):
		return func() { w.start(pod, false) }
	case fault == Namesake && len(pod.Finalizers) == 0:
		like := pod
		if out := w.history.released.get(pod.UID); out.was != nil {
			like = out.was
		} else if pod.Controller() == nil && len(pod.OwnerReferences) > 0 {
			return nil // released and on its way out: nothing would make its like
		}
		return func() {
			w.kill(pod)
			owner := pod.Key()
			if ref := like.Controller(); ref != nil {
				owner = ownerKey(pod.Namespace, ref)
			}
			w.closeVacancies(owner, func(p *kube.Pod) bool { return p.UID == pod.UID })
			w.spawn(like.Successor(), owner, pod.Name)
		}
	}
	return nil
}

func (w *World) strikeReservation(fault Fault, r *reservation.Reservation) func() {
	switch {
	case r.Terminating():
	case fault == ExpireReservation && r.Available():
		return w.storing(r, reservation.Expire(r, w.Now()))
	case fault == DeleteReservation:
		return func() { w.terminate(r, nil) }
	case fault == TerminateReservation:
		return func() {
			w.terminate(edit(w, r, func(r *reservation.Reservation) { r.Finalizers = appended(r.Finalizers, finalizerHold) }), nil)
		}
	case fault == TakeReservation && r.Usable(w.Now()) == nil && r.Spec.Template != nil:
		return w.take(r)
	}
	return nil
}

// take binds a new pod to a Reservation that the pod owns.
func (w *World) take(r *reservation.Reservation) func() {
	node := r.Status.NodeName
	if slices.ContainsFunc(w.podsUnder(w.takers, r.UID), func(p *kube.Pod) bool { return p.Spec.NodeName == node }) {
		return nil
	}
	for _, o := range r.Spec.Owners {
		if o.Controller != nil {
			rs := w.cluster.Workload(o.Controller.UID)
			if rs == nil || !adopts(rs.Kind) || w.short(rs) {
				continue
			}
			return func() {
				if d := w.cluster.Workload(controllerUID(rs)); d != nil {
					w.resize(d, d.Replicas()+1)()
				}
				w.resize(rs, rs.Replicas()+1)()
				w.bind(w.grow(w.cluster.Workload(rs.UID)), node, r)
			}
		}
		stranger := r.ReservePod()
		stranger = &kube.Pod{TypeMeta: kube.TypeMeta{APIVersion: "v1", Kind: kube.KindPod},
			ObjectMeta: kube.ObjectMeta{Namespace: stranger.Namespace}, Spec: stranger.Spec}
		if stranger.Spec.NodeName = ""; o.LabelSelector != nil {
			stranger.Labels = o.LabelSelector.MatchLabels
		}
		if r.Owns(stranger) {
			return func() { w.bind(w.spawn(new(*stranger), kube.Key{Name: "stranger"}, ""), node, r) }
		}
	}
	return nil
}

func (w *World) strikeWorkload(fault Fault, o *kube.Workload) func() {
	rolls := o.Kind == kube.KindDeployment || o.Kind == kube.KindStatefulSet
	switch scales := rolls || adopts(o.Kind) && o.Controller() == nil; {
	case o.Terminating():
	case fault == Rollout && rolls:
		return func() {
			edit(w, o, func(o *kube.Workload) {
				o.Generation++
				t := &o.Spec.Template
				t.Annotations = cow.With(t.Annotations, markEdited, nextVersion(t.Annotations[markEdited]))
			})
		}
	case fault == ScaleUp && scales:
		return w.resize(o, o.Replicas()+1)
	case fault == ScaleDown && scales:
		return w.resize(o, max(0, o.Replicas()-1))
	case fault == DeleteWorkload:
		return func() { w.terminate(o, nil) }
	}
	return nil
}

func (w *World) strikeJob(fault Fault, job *migration.Job) func() {
	change := func(f func(*migration.Job)) func() { return func() { edit(w, job, f) } }
	switch {
	case fault == DeleteJob && !job.Terminating():
		return func() { w.terminate(job, nil) }
	case job.Status.Phase.Final():
	case fault == EditJob:
		return change(func(j *migration.Job) { j.Labels = cow.With(j.Labels, markEdited, nextVersion(j.Labels[markEdited])) })
	case fault == AbortJob:
		return change(func(j *migration.Job) { j.Status.Phase = migration.Aborted })
	case fault == PauseJob && !job.Spec.Paused:
		return change(func(j *migration.Job) {
			j.Spec.Paused, j.Generation, j.Annotations = true, j.Generation+1, cow.With(j.Annotations, markPaused, "true")
		})
	case fault == RetargetJob:
		pod, _ := w.Get(podKey(job)).(*kube.Pod)
		if pod == nil {
			return nil
		}
		for other := range w.cluster.Owned(controllerUID(pod)) {
			if other != pod {
				return change(func(j *migration.Job) {
					j.Spec.PodRef.Name, j.Spec.PodRef.UID, j.Generation = other.Name, "", j.Generation+1
				})
			}
		}
	}
	return nil
}

// relent takes back a pause or a finalizer that a fault has set.
func (w *World) relent(key kube.Key) func() {
	switch o := w.Get(key).(type) {
	case *migration.Job:
		if o.Annotations[markPaused] != "" {
			return func() {
				edit(w, o, func(j *migration.Job) {
					j.Spec.Paused, j.Generation, j.Annotations = false, j.Generation+1, cow.Without(j.Annotations, markPaused)
				})
			}
		}
	case *reservation.Reservation:
		if i := slices.Index(o.Finalizers, finalizerHold); i >= 0 && len(o.Finalizers) == 1 {
			return func() { w.write(o, nil) }
		} else if i >= 0 {
			return func() {
				edit(w, o, func(r *reservation.Reservation) { r.Finalizers = slices.Delete(slices.Clone(r.Finalizers), i, i+1) })
			}
		}
	}
	return nil
}

// targets lists the objects on which a fault could disturb a job.
func (w *World) targets(fault Fault, job *migration.Job) (keys []kube.Key) {
	d := w.history.jobs.get(job.UID)
	pod, _ := w.Get(podKey(job)).(*kube.Pod)
	if d.podUID == "" && pod != nil {
		d.identify(pod, w.cluster.Scale(pod).UID)
	}
	r := w.reservationOf(job)
	switch fault {
	case ExpireReservation, DeleteReservation, TerminateReservation, TakeReservation:
		if r != nil {
			keys = append(keys, r.Key())
		}
	case LoseNode:
		keys = append(keys, kube.Key{Kind: kube.KindNode, Name: d.node}, kube.Key{Kind: kube.KindNode, Name: job.Status.NodeName})
		if r != nil {
			keys = append(keys, kube.Key{Kind: kube.KindNode, Name: r.Status.NodeName})
		}
	case Namesake:
		keys = append(keys, podKey(job))
	case DeletePod, NeverReady, FailBind:
		keys = append(keys, podKey(job))
		for p := range w.cluster.Owned(d.controller.UID) {
			if !w.madeHere(p) {
				break
			}
			keys = append(keys, p.Key())
		}
	case Rollout, ScaleUp, ScaleDown, DeleteWorkload:
		if workload := w.cluster.Workload(d.workload); workload != nil {
			keys = append(keys, workload.Key())
		}
	case EditJob, RetargetJob, PauseJob, AbortJob, DeleteJob:
		keys = append(keys, job.Key())
	}
	return keys
}

// faultOptions appends the faults that can strike now. Next is the time to the next alarm.
func (w *World) faultOptions(all []option, next time.Duration, faults Fault) []option {
	start, busy := len(all), len(all) > 0 && all[0].verb != wait
	try := func(m Move) {
		if slices.ContainsFunc(all[start:], func(o option) bool { return o.Move == m }) {
			return
		}
		if do := w.strike(m); do != nil {
			all = append(all, option{m, do})
		}
	}
	jobs := w.Jobs()
	for _, fault := range faults.Split() {
		switch {
		case fault == Crash:
			try(Move{fault: Crash})
		case fault == Lag:
			for _, kind := range watched {
				try(Move{fault: Lag, key: kube.Key{Kind: kind}})
			}
		case fault == Delay && busy: // to the next alarm, and to each deadline
			if next > 0 {
				try(Move{fault: Delay, span: next})
			}
			for _, job := range jobs {
				if left := job.Deadline().Sub(w.Now()); left > 0 && !job.Status.Phase.Final() {
					try(Move{fault: Delay, span: left})
				}
			}
		case fault&sendFaults != 0:
			for _, key := range sortedKeys(w.outbox.rows) {
				try(Move{fault: fault, key: key})
			}
		default:
			for _, job := range jobs {
				for _, key := range w.targets(fault, job) {
					try(Move{fault: fault, key: key})
				}
			}
		}
	}
	return all
}
