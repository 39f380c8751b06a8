package sim

import (
	"cmp"
	"errors"
	"reflect"
	"slices"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/migration/kube"
)

// A scope is the part of an object that a patch may change.
type scope uint8

const (
	allButStatus scope = iota
	statusOnly
	wholeObject
)

// section is not valid for an object that lacks it.
func section(o kube.Object, name string) reflect.Value {
	v := reflect.ValueOf(o).Elem()
	if path, ok := fieldsOf(v.Type())[name]; ok {
		return v.FieldByIndex(path)
	}
	return reflect.Value{}
}

func statusOf(o kube.Object) reflect.Value { return section(o, "status") }

func specOf(o kube.Object) any {
	if spec := section(o, "spec"); spec.IsValid() {
		return spec.Addr().Interface()
	}
	return nil
}

// patch merges the bytes into a part of the stored object.
func (w *World) patch(key kube.Key, part scope, body []byte) error {
	old := w.Get(key)
	if old == nil {
		return notFound(key)
	}
	memo := patchKey{old: old, part: part}
	if w.patched != nil {
		memo.body = string(body)
	}
	result, known := w.patched[memo]
	if !known {
		if result.next, result.err = patched(old, part, body); w.patched != nil {
			w.patched[memo] = result
		}
	}
	if result.err == nil && result.next == nil {
		w.remove(old)
	} else if result.err == nil && result.next != old {
		w.write(old, result.next)
	}
	return result.err
}

type patchKey struct {
	old  kube.Object
	part scope
	body string
}

type patchResult struct {
	next kube.Object
	err  error
}

// patched returns old itself if the patch changes nothing, and nil if it lets a deleted object go.
func patched(old kube.Object, part scope, body []byte) (kube.Object, error) {
	key, next := old.Key(), shallow(old)
	if err := decode(next, body); err != nil {
		return nil, refuse(statusBadRequest, "patch %v: %v", key, err)
	}
	was, meta := old.Meta(), next.Meta()
	if meta.ResourceVersion != "" && meta.ResourceVersion != was.ResourceVersion {
		return nil, refuse(statusConflict, "Operation cannot be fulfilled on %v: the object has been modified", key)
	}
	if next.Key() != key || meta.UID != "" && meta.UID != was.UID {
		return nil, refuse(statusUnprocessableEntity, "%v is invalid: its name, namespace and uid are immutable", key)
	}
	if status := statusOf(next); status.IsValid() && part == statusOnly {
		next = shallow(old)
		statusOf(next).Set(status)
		meta = next.Meta()
	} else if status.IsValid() && part == allButStatus {
		status.Set(statusOf(old))
	}
	meta.UID, meta.ResourceVersion, meta.Generation = was.UID, was.ResourceVersion, was.Generation
	meta.CreationTimestamp, meta.DeletionTimestamp = was.CreationTimestamp, was.DeletionTimestamp
	if err := cmp.Or(validateUpdate(was, meta), validateSpec(old, next, part)); err != nil {
		return nil, refuse(statusUnprocessableEntity, "%v is invalid: %v", key, err)
	}
	if node, ok := next.(*kube.Node); ok && node.Spec.Unschedulable != old.(*kube.Node).Spec.Unschedulable {
		*node = *affinity.Cordon(node, node.Spec.Unschedulable) // as the node lifecycle controller does a moment later
	}
	if reflect.DeepEqual(old, next) {
		return old, nil
	}
	if part != statusOnly && key.Kind != kube.KindPod && specOf(old) != nil && !reflect.DeepEqual(specOf(old), specOf(next)) {
		meta.Generation++
	}
	if meta.Terminating() && len(meta.Finalizers) == 0 && !runs(next) {
		return nil, nil
	}
	return next, nil
}

func validateUpdate(was, meta *kube.ObjectMeta) error {
	controllers := 0
	for _, ref := range meta.OwnerReferences {
		if ref.Controller != nil && *ref.Controller {
			controllers++
		}
	}
	if controllers > 1 {
		return errTwoControllers
	}
	if was.Terminating() && slices.ContainsFunc(meta.Finalizers, func(f string) bool { return !slices.Contains(was.Finalizers, f) }) {
		return errLateFinalizer
	}
	return nil
}

func validateSpec(old, next kube.Object, part scope) error {
	switch old := old.(type) {
	case *kube.Pod:
		if part == allButStatus && !mayBecome(old.Spec, next.(*kube.Pod).Spec) {
			return errPodSpec
		}
	case *kube.Workload:
		next := next.(*kube.Workload)
		if part == allButStatus && old.Kind != kube.KindReplicationController && !reflect.DeepEqual(old.Spec.Selector, next.Spec.Selector) {
			return errors.New("spec.selector: field is immutable")
		}
		return validateWorkload(old, next)
	}
	return nil
}

// mayBecome reports whether only those fields of a pod differ that an update may change.
func mayBecome(was, now kube.PodSpec) bool {
	if slices.ContainsFunc(now.SchedulingGates, func(g kube.PodSchedulingGate) bool { return !slices.Contains(was.SchedulingGates, g) }) {
		return false
	}
	gated := len(was.SchedulingGates) > 0
	for _, spec := range []*kube.PodSpec{&was, &now} {
		if spec.Tolerations, spec.SchedulingGates = nil, nil; gated {
			spec.NodeSelector, spec.Affinity = nil, nil
		}
		for _, list := range []*[]kube.Container{&spec.Containers, &spec.InitContainers} {
			*list = slices.Clone(*list)
			for i := range *list {
				(*list)[i].Image = ""
			}
		}
	}
	return reflect.DeepEqual(&was, &now)
}

var (
	errPodSpec        = errors.New("spec: pod updates may change only images and tolerations, remove scheduling gates, and place a gated pod")
	errTwoControllers = errors.New("metadata.ownerReferences: only one reference can have Controller set to true")
	errLateFinalizer  = errors.New("metadata.finalizers: no new finalizers can be added if the object is being deleted")
)
