package sim

import (
	"slices"

	"github.com/podmove/podmove/internal/cow"
	"github.com/podmove/podmove/migration/kube"
)

// managed reports whether the Deployment controller has anything to do with a
// workload. One that stands still in the input is left alone until it or one of its ReplicaSets changes.
func (w *World) managed(d *kube.Workload) bool {
	if d.Kind != kube.KindDeployment || d.Terminating() {
		return false
	}
	b := w.given.workloads[d.UID]
	return b.workload == nil || b.workload.Generation != d.Generation || b.rolling || w.stirred.has(d.UID)
}

// noteStir wakes the Deployment of a ReplicaSet that is scaled or deleted behind its back.
func (w *World) noteStir(old, now *kube.Workload) {
	d := w.cluster.Workload(controllerUID(old))
	if d == nil || d.Kind != kube.KindDeployment {
		return
	}
	if lost := now == nil && old.Replicas() > 0; lost || now != nil && now.Replicas() != old.Replicas() && !w.managed(d) {
		w.stirred.set(d.UID, lost)
	}
}

// roll is one step of the Deployment controller: it creates or scales one ReplicaSet.
func (w *World) roll(key kube.Key) turn {
	d, _ := w.Get(key).(*kube.Workload)
	if d == nil || !w.managed(d) {
		return turn{}
	}
	old := slices.SortedStableFunc(w.cluster.Children(d.UID), func(a, b *kube.Workload) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp)
	})
	i := slices.IndexFunc(old, func(rs *kube.Workload) bool { return w.revision(rs) == w.revision(d) })
	if i < 0 && !w.wantsNewSet(d) { // then the newest that has pods will do
		for j, rs := range old {
			if i < 0 || rs.Replicas() > 0 {
				i = j
			}
		}
	}
	if i < 0 {
		return turn{do: w.newReplicaSet(d)}
	}
	current := old[i]
	old = slices.DeleteFunc(old, func(rs *kube.Workload) bool { return rs == current })
	total, running := current.Replicas(), false
	for _, rs := range old {
		total += rs.Replicas()
		for range w.cluster.Owned(rs.UID) {
			running = true
			break
		}
	}
	switch rolling := total > current.Replicas(); {
	case d.Spec.Paused && rolling:
		return turn{}
	case d.Spec.Strategy.Type == "Recreate" && rolling:
		return turn{do: w.resize(old[slices.IndexFunc(old, func(rs *kube.Workload) bool { return rs.Replicas() > 0 })], 0)}
	case d.Spec.Strategy.Type == "Recreate" && running:
		return turn{}
	case !rolling || current.Replicas() > d.Replicas():
		return turn{do: w.resize(current, d.Replicas())}
	}
	return w.rollOver(d, current, old, total)
}

// rollOver is a step of a rolling update. The ReplicaSets want total pods together.
func (w *World) rollOver(d, current *kube.Workload, old []*kube.Workload, total int) (t turn) {
	surge, unavailable := leeway(d)
	if room := min(d.Replicas()+surge-total, d.Replicas()-current.Replicas()); room > 0 {
		return turn{do: w.resize(current, current.Replicas()+room)}
	}
	available := func(rs *kube.Workload) (n int) {
		for p := range w.cluster.Owned(rs.UID) {
			if w.available(p, d, &t) {
				n++
			}
		}
		return min(n+max(0, w.given.workloads[rs.UID].unseen), rs.Replicas())
	}
	// Unavailable pods go first, and then as many others as the Deployment can spare.
	spare := total - (d.Replicas() - unavailable) - (current.Replicas() - available(current))
	for _, rs := range old {
		if idle := rs.Replicas() - available(rs); idle > 0 && spare > 0 && t.do == nil {
			t.do = w.resize(rs, rs.Replicas()-min(idle, spare))
		}
	}
	for _, rs := range old {
		if spare > 0 && t.do == nil {
			t.do = w.resize(rs, max(0, rs.Replicas()-spare))
		}
	}
	return t
}

// leeway is how far a rolling update may go above and below the replicas.
func leeway(d *kube.Workload) (surge, unavailable int) {
	above, below := kube.Percent(25), kube.Percent(25)
	if u := d.Spec.Strategy.RollingUpdate; u != nil {
		if u.MaxSurge != nil {
			above = *u.MaxSurge
		}
		if u.MaxUnavailable != nil {
			below = *u.MaxUnavailable
		}
	}
	surge, _ = above.Scale(d.Replicas(), true) // a malformed one allows nothing
	unavailable, _ = below.Scale(d.Replicas(), false)
	if surge <= 0 && unavailable <= 0 {
		return 0, 1
	}
	return surge, min(unavailable, d.Replicas())
}

func (w *World) resize(o *kube.Workload, replicas int) func() {
	if o.Replicas() == replicas {
		return nil
	}
	return func() {
		edit(w, o, func(o *kube.Workload) { o.Spec.Replicas, o.Generation = new(int32(replicas)), o.Generation+1 })
	}
}

// wantsNewSet reports whether a Deployment may make the ReplicaSet of its template, if it has none.
func (w *World) wantsNewSet(d *kube.Workload) bool {
	return !d.Spec.Paused && (w.revised(d) || w.stirred.get(d.UID))
}

func (w *World) newReplicaSet(d *kube.Workload) func() {
	hash := w.revision(d)
	rs := &kube.Workload{
		TypeMeta:   kube.TypeMeta{APIVersion: "apps/v1", Kind: kube.KindReplicaSet},
		ObjectMeta: kube.ObjectMeta{Namespace: d.Namespace, Name: d.Name + "-" + hash, OwnerReferences: []kube.OwnerReference{controlledBy(d)}},
		Spec:       kube.WorkloadSpec{Replicas: new(int32), Template: d.Spec.Template, MinReadySeconds: d.Spec.MinReadySeconds},
	}
	if !w.wantsNewSet(d) || !coherent(d) || w.objects.has(rs.Key()) {
		return nil
	}
	var selector kube.LabelSelector
	if d.Spec.Selector != nil {
		selector = *d.Spec.Selector
	}
	selector.MatchLabels = cow.With(selector.MatchLabels, labelHash, hash)
	rs.Labels = cow.With(d.Spec.Template.Labels, labelHash, hash)
	rs.Spec.Selector, rs.Spec.Template.Labels = &selector, rs.Labels
	return func() { _, _ = w.create(shallow(rs)) } // its name is free
}
