package sim

import (
	"maps"
	"reflect"
	"slices"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// reindex keeps all that follows from the stored objects in step with them.
func (w *World) reindex(old, now kube.Object) {
	c := change{old, now}
	w.show(c)
	w.history.count(c)
	if job, ok := now.(*migration.Job); ok {
		w.jobs[job.Name] = job
	} else if job, ok := old.(*migration.Job); ok {
		delete(w.jobs, job.Name)
	}
	if old != nil && now != nil && filedAlike(old, now) {
		return
	}
	if old != nil {
		w.file(old, false)
	}
	if now != nil {
		w.file(now, true)
	}
}

// show makes a change to the cluster's index alone.
func (w *World) show(c change) {
	if c.now != nil {
		w.cluster.Set(c.now)
	} else if c.old != nil {
		w.cluster.Delete(c.old)
	}
}

// filedAlike reports whether two versions agree in all that [World.file] reads.
func filedAlike(old, now kube.Object) bool {
	a, b := old.Meta(), now.Meta()
	if a.UID != b.UID || !slices.Equal(a.OwnerReferences, b.OwnerReferences) {
		return false
	}
	switch old := old.(type) {
	case *kube.Pod:
		return maps.Equal(a.Labels, b.Labels) && a.Annotations[reservation.AnnotationAllocated] == b.Annotations[reservation.AnnotationAllocated]
	case *kube.Workload:
		return shelf(old) == shelf(now.(*kube.Workload)) && reflect.DeepEqual(old.Selector(), now.(*kube.Workload).Selector())
	}
	return true
}

func (w *World) file(o kube.Object, present bool) {
	key, meta := o.Key(), o.Meta()
	controller := meta.Controller()
	for i := range meta.OwnerReferences {
		if ref := &meta.OwnerReferences[i]; key.Kind != kube.KindPod || controller == nil || ref.UID != controller.UID {
			w.dependents.file(ref.UID, key, present)
		}
	}
	switch o := o.(type) {
	case *kube.Pod:
		if _, uid := reservation.AllocatedTo(o); uid != "" {
			w.takers.file(uid, key, present)
		}
		if controller == nil {
			for _, name := range shelves(o) {
				w.orphans.file(name, key, present)
			}
		} else if !present || strayed(o, w.cluster.Workload(controller.UID)) {
			w.strays.file(controller.UID, key, present)
		}
	case *kube.PriorityClass:
		w.classes.file("", key, present)
	case *kube.Workload:
		if adopts(key.Kind) {
			w.adopters.file(shelf(o), key, present)
			for p := range w.cluster.Owned(o.UID) {
				w.strays.file(o.UID, p.Key(), present && strayed(p, o))
			}
		}
	}
}

func strayed(p *kube.Pod, owner *kube.Workload) bool {
	return owner != nil && adopts(owner.Kind) && !owner.Selector().Matches(p.Labels)
}

// podsUnder lists the pods that an index has under a name.
func (w *World) podsUnder(x index, name string) (pods []*kube.Pod) {
	for _, key := range x.under(name) {
		pods = append(pods, w.cluster.Pod(key.Namespace, key.Name))
	}
	return pods
}
