package load

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/podmove/podmove/migration/kube"
)

// validate refuses what the API server would, where accepting it would give a
// wrong answer without a word. A malformed job passes: it fails on its own.
func validate(o kube.Object) error {
	switch m := o.Meta(); {
	case m.Name == "" && m.GenerateName == "":
		return within("metadata.name", errors.New("it is missing"))
	case strings.Contains(m.Name, "/"):
		return within("metadata.name", errors.New("it may not contain /; the namespace has a field of its own"))
	case strings.Contains(m.Namespace, "/"):
		return within("metadata.namespace", errors.New("it may not contain /"))
	}
	switch o := o.(type) {
	case *kube.Pod:
		return cmp.Or(containers("spec.containers", o.Spec.Containers), containers("spec.initContainers", o.Spec.InitContainers),
			within("spec.overhead", amounts(o.Spec.Overhead)), within("spec.resources", requirements(o.Spec.Resources)))
	case *kube.Node:
		return cmp.Or(within("status.capacity", amounts(o.Status.Capacity)), within("status.allocatable", amounts(o.Status.Allocatable)))
	case *kube.Workload:
		if n := o.Spec.Replicas; n != nil && *n < 0 {
			return within("spec.replicas", fmt.Errorf("%d is negative", *n))
		}
	case *kube.PodDisruptionBudget:
		return within("spec", budget(&o.Spec))
	}
	return nil
}

func containers(path string, list []kube.Container) error {
	for i := range list {
		if err := requirements(&list[i].Resources); err != nil {
			return within(fmt.Sprintf("%s[%d].resources", path, i), err)
		}
	}
	return nil
}

func requirements(r *kube.ResourceRequirements) error {
	if r == nil {
		return nil
	}
	return cmp.Or(within(".requests", amounts(r.Requests)), within(".limits", amounts(r.Limits)))
}

// amounts names the first negative amount, by name.
func amounts(list kube.ResourceList) error {
	first, found := "", false
	for name, q := range list {
		if q.Sign() < 0 && (!found || name < first) {
			first, found = name, true
		}
	}
	if !found {
		return nil
	}
	return within("["+first+"]", fmt.Errorf("%v is negative", list[first]))
}

func budget(spec *kube.PodDisruptionBudgetSpec) error {
	if spec.MinAvailable != nil && spec.MaxUnavailable != nil {
		return errors.New("give minAvailable or maxUnavailable, not both")
	}
	return cmp.Or(within(".minAvailable", portion(spec.MinAvailable)), within(".maxUnavailable", portion(spec.MaxUnavailable)))
}

func portion(v *kube.IntOrPercent) error {
	if v == nil {
		return nil
	}
	if n, err := v.Scale(100, true); err != nil || n < 0 || v.IsPercent() && n > 100 {
		return fmt.Errorf(`want a number without quotes or a percentage such as "25%%", found %q`, v)
	}
	return nil
}
