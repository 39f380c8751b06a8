package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// Each change puts on the agenda the components that watch its object.

// begin queues what an object of the input calls for.
func (a *agenda) begin(o kube.Object) {
	switch o := o.(type) {
	case *migration.Job:
		a.noticed(change{nil, o})
	case *reservation.Reservation:
		a.changed(change{nil, o})
	case *kube.Pod:
		a.podDuties(nil, o)
	case *kube.Workload:
		if a.w.managed(o) {
			a.push(roll, o.Key())
		} else if a.w.short(o) {
			a.push(replicate, o.Key())
		}
	case *kube.PodDisruptionBudget:
		if s := o.Status; s != nil && (len(s.DisruptedPods) > 0 || s.ObservedGeneration < o.Generation) {
			a.push(recount, o.Key())
		}
	}
}

// changed queues what a change in the store calls for from the cluster's own components.
func (a *agenda) changed(c change) {
	if a == nil {
		return
	}
	w, o := a.w, c.object()
	key := o.Key()
	a.newRoom = a.newRoom || key.Kind != migration.Kind
	if c.now == nil {
		for _, k := range w.dependents.under(o.Meta().UID) {
			a.push(collect, k)
		}
	} else if w.abandoned(o) {
		a.push(collect, key)
	}
	switch o := o.(type) {
	case *kube.Pod:
		old, _ := c.old.(*kube.Pod)
		now, _ := c.now.(*kube.Pod)
		a.podDuties(old, now)
		if old != nil && now != nil && maps.Equal(old.Labels, now.Labels) && slices.Equal(old.OwnerReferences, now.OwnerReferences) {
			old = nil
		}
		a.podWatchers(old)
		a.podWatchers(now)
	case *reservation.Reservation:
		a.place(o)
		a.push(upkeep, key)
	case *kube.Node:
		for r := range w.cluster.ReservationsOn(o.Name) {
			a.push(upkeep, r.Key())
		}
		if old, _ := c.old.(*kube.Node); old.Unreachable() && !o.Unreachable() {
			for p := range w.cluster.PodsOn(o.Name) {
				a.podDuties(nil, p)
			}
		}
	case *kube.PodDisruptionBudget:
		a.push(recount, key)
	case *kube.Workload:
		a.workloadWatchers(o)
		for p := range w.cluster.Owned(o.UID) {
			a.podWatchers(p)
			if c.now == nil {
				a.push(collect, p.Key())
			}
		}
	}
}

func (a *agenda) place(o kube.Object) {
	if unplaced(o) {
		t := a.task(schedule, o.Key())
		if !a.unplaced.members[t.key] {
			t.since = a.w.clock
		}
		a.unplaced.add(t.key)
		a.enqueue(t)
	}
}

func (a *agenda) podDuties(old, now *kube.Pod) {
	if now == nil {
		a.alarms.disarm(a.task(kubelet, old.Key()))
		return
	}
	a.place(now)
	s := &a.w.scenario
	switch {
	case now.Terminating() && (old == nil || old.DeletionTimestamp != now.DeletionTimestamp):
		delay := s.StopDelay
		if grace := now.DeletionGracePeriodSeconds; grace != nil && *grace < int64(delay/time.Second) {
			delay = time.Duration(*grace) * time.Second
		}
		at := ceil(a.w.Now().Add(delay)).Unix()
		if t := a.task(kubelet, now.Key()); old != nil && old.Terminating() && t.armed { // its grace period was cut
			at = min(t.due, max(now.DeletionTimestamp.Time().Unix(), a.w.clock+1))
		}
		a.alarm(kubelet, now.Key(), at)
	case starting(now) && (old == nil || !starting(old)):
		a.alarm(kubelet, now.Key(), ceil(a.w.Now().Add(s.StartDelay)).Unix())
	case softEvicted(now) && (old == nil || !softEvicted(old)):
		a.alarm(honour, now.Key(), a.w.clock+1)
	}
}

func (a *agenda) podWatchers(p *kube.Pod) {
	if p == nil {
		return
	}
	if ref := p.Controller(); ref == nil {
		for _, name := range shelves(p) {
			for _, k := range a.w.adopters.under(name) {
				if a.w.Get(k).(*kube.Workload).Selector().Matches(p.Labels) {
					a.push(replicate, k)
				}
			}
		}
	} else if owner := a.w.cluster.Workload(ref.UID); owner != nil {
		a.workloadWatchers(owner)
	} else {
		a.push(replicate, ownerKey(p.Namespace, ref))
	}
	for _, b := range a.w.cluster.Budgets(p) {
		a.push(recount, b.Key())
	}
	if name, _ := reservation.AllocatedTo(p); name != "" {
		a.push(upkeep, kube.Key{Kind: reservation.Kind, Name: name})
	}
}

func (a *agenda) workloadWatchers(workload *kube.Workload) {
	a.push(replicate, workload.Key())
	if ref := workload.Controller(); ref != nil {
		workload = a.w.cluster.Workload(ref.UID)
	}
	if workload != nil && a.w.managed(workload) {
		a.push(roll, workload.Key())
	}
}

// noticed hears of a change that has reached the controller's cache.
func (a *agenda) noticed(c change) {
	if a == nil {
		return
	}
	a.news, a.newsForArbiter = true, true
	switch o := c.object().(type) {
	case *migration.Job:
		if c.old == nil {
			a.jobs, a.nextRound = a.jobs+1, a.soonestRound
		}
		if old, _ := c.old.(*migration.Job); old == nil || podKey(old) != podKey(o) {
			a.byPod[podKey(o)] = append(a.byPod[podKey(o)], o.Key())
		}
		a.reopen(o.Key())
	case *kube.Pod:
		for _, job := range a.byPod[o.Key()] {
			if a.w.queues(a.w.cachedJob(job)) {
				a.push(reconcile, job)
			}
		}
	case *reservation.Reservation:
		for i := range o.OwnerReferences {
			if ref := &o.OwnerReferences[i]; ref.Kind == migration.Kind {
				a.reopen(jobKey(ref.Name))
			}
		}
	}
}

func (a *agenda) reopen(job kube.Key) {
	a.open.add(job)
	a.recent.add(job)
	a.push(reconcile, job)
}
