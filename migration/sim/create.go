package sim

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"

	"github.com/podmove/podmove/internal/apidefaults"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

func (w *World) post(r *write) (kube.Key, error) {
	o := migration.NewObject("", r.key.Kind)
	if err := decode(o, r.Body); err != nil {
		return r.key, refuse(statusBadRequest, "create %s: %v", r.key.Kind, err)
	}
	if status := statusOf(o); status.IsValid() && r.key.Kind != kube.KindNode {
		status.SetZero()
	}
	switch o := o.(type) {
	case *kube.Pod:
		o.Status.Phase = kube.PodPending
	case *kube.Workload:
		o.Kind = cmp.Or(o.Kind, r.key.Kind)
	case *reservation.Reservation:
		if len(o.Spec.Owners) == 0 {
			return r.key, refuse(statusUnprocessableEntity, "%v is invalid: spec.owners: Required value", o.Key())
		}
	}
	meta := o.Meta()
	meta.Namespace = cmp.Or(meta.Namespace, r.key.Namespace)
	if key := o.Key(); key.Kind != r.key.Kind || key.Namespace != r.key.Namespace {
		return r.key, refuse(statusBadRequest, "%v does not belong under %s", key, r.Path)
	}
	created, err := w.create(o)
	if err != nil {
		return r.key, err
	}
	return created.Key(), nil
}

// create stores o, which must be fresh memory, or a completed copy of it.
func (w *World) create(o kube.Object) (kube.Object, error) {
	meta := o.Meta()
	if meta.Name == "" && meta.GenerateName == "" {
		return nil, refuse(statusUnprocessableEntity, "a %s is invalid: metadata.name: Required value", o.Key().Kind)
	}
	meta.CreationTimestamp, meta.DeletionTimestamp, meta.DeletionGracePeriodSeconds = w.stamp(), kube.Time{}, nil
	if meta.Namespace = apidefaults.Key(o).Namespace; meta.Name == "" {
		meta.Name = w.generateName(o)
	}
	if w.objects.has(o.Key()) {
		return nil, refuse(statusConflict, "%v already exists", o.Key())
	}
	if workload, ok := o.(*kube.Workload); ok {
		if err := validateWorkload(nil, workload); err != nil {
			return nil, refuse(statusUnprocessableEntity, "%v is invalid: %v", o.Key(), err)
		}
	}
	switch o.(type) {
	case *kube.Workload, *kube.PodDisruptionBudget, *migration.Job, *reservation.Reservation:
		meta.Generation = 1
	}
	if related := w.related(o); related == nil {
		apidefaults.One(o, w.Now())
	} else {
		related = append(related, o)
		apidefaults.All(related, w.Now())
		o = related[len(related)-1]
	}
	w.christen(o)
	if budget, ok := o.(*kube.PodDisruptionBudget); ok {
		o = migration.CountBudget(w.cluster, budget, w.Now())
	}
	w.write(nil, o)
	return o, nil
}

// related lists the stored objects from which the defaults of a new one are taken.
func (w *World) related(o kube.Object) (objects []kube.Object) {
	meta := o.Meta()
	for i := range meta.OwnerReferences {
		if ref := &meta.OwnerReferences[i]; ref.UID == "" {
			if owner := w.Get(ownerKey(meta.Namespace, ref)); owner != nil {
				objects = append(objects, owner)
			}
		}
	}
	if pod, ok := o.(*kube.Pod); ok && pod.Spec.Priority == nil {
		for _, key := range w.classes.under("") {
			objects = append(objects, w.Get(key))
		}
	}
	return objects
}

// maxReplicas is the most pods that Kubernetes supports in a cluster.
const maxReplicas = 150_000

// validateWorkload forgives a selector that missed its template before. Old is nil for a new workload.
func validateWorkload(old, now *kube.Workload) error {
	if n := now.Spec.Replicas; n != nil && *n > maxReplicas {
		return fmt.Errorf("spec.replicas: %d is more than the %d that the simulator can run", *n, maxReplicas)
	}
	if !coherent(now) && (old == nil || coherent(old) || !reflect.DeepEqual(old.Selector(), now.Selector())) {
		return errors.New("spec.selector does not match the template's labels")
	}
	return nil
}

// coherent is false for a workload that would make pods without end, as none would be its own.
func coherent(o *kube.Workload) bool {
	return !adopts(o.Kind) && o.Kind != kube.KindDeployment || selectsTemplate(o)
}

// usable says why a Go value cannot be stored, if it cannot.
func usable(o kube.Object) error {
	v := reflect.ValueOf(o)
	if o == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return errors.New("is nil")
	}
	key := o.Key()
	want := migration.NewObject("", key.Kind)
	if want == nil {
		want = new(kube.Workload) // a custom resource
	}
	if key.Kind == "" {
		return fmt.Errorf("is a %T named %q without a kind", o, key.Name)
	} else if v.Type() != reflect.TypeOf(want) {
		return fmt.Errorf("is a %T, and %v must be a %T", o, key, want)
	}
	return nil
}
