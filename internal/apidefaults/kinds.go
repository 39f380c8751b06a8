package apidefaults

import (
	"cmp"
	"slices"

	"github.com/podmove/podmove/internal/cow"
	"github.com/podmove/podmove/migration/kube"
)

func (c *completer) pod(d *draft, given *kube.Pod) {
	edit := func() *kube.Pod { return d.edit().(*kube.Pod) }
	if p := given.Defaulted(); p != given {
		edit().Spec = p.Spec
	}
	if given.Spec.Priority == nil {
		if value, ok := c.priority(given.Spec.PriorityClassName); ok {
			edit().Spec.Priority = &value
		}
	}
	status, bound := given.Status, given.Spec.NodeName != ""
	switch {
	case bound && len(status.Conditions) == 0 && cmp.Or(status.Phase, kube.PodRunning) == kube.PodRunning:
		p := edit()
		p.Status.Phase = kube.PodRunning
		p.Status.Conditions = []kube.Condition{holds("PodScheduled", p.CreationTimestamp), holds("Ready", p.CreationTimestamp)}
	case status.Phase == "" && bound:
		edit().Status.Phase = kube.PodRunning
	case status.Phase == "":
		edit().Status.Phase = kube.PodPending
	}
}

func holds(condition string, since kube.Time) kube.Condition {
	return kube.Condition{Type: condition, Status: kube.ConditionTrue, LastTransitionTime: since}
}

// priority is the value of a class, or of the default class for the empty name.
func (c *completer) priority(class string) (int32, bool) {
	if c.classes == nil {
		c.classes = map[string]int32{"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
		for _, o := range c.objects {
			pc, ok := o.(*kube.PriorityClass)
			if !ok {
				continue
			}
			c.classes[pc.Name] = pc.Value
			if old, taken := c.classes[""]; pc.GlobalDefault && (!taken || pc.Value < old) {
				c.classes[""] = pc.Value
			}
		}
	}
	value, ok := c.classes[class]
	return value, ok
}

// node completes a node. One that came with a UID has been through a cluster, so
// its labels are taken at their word.
func (c *completer) node(d *draft, given *kube.Node, typed bool) {
	edit := func() *kube.Node { return d.edit().(*kube.Node) }
	if typed {
		label(d, "kubernetes.io/hostname")
	}
	allocatable := given.Status.Allocatable
	if allocatable == nil && given.Status.Capacity != nil {
		allocatable = given.Status.Capacity
		edit().Status.Allocatable = allocatable
	}
	if _, ok := allocatable["pods"]; !ok {
		edit().Status.Allocatable = cow.With(allocatable, "pods", kube.Units(110))
	}
	if !slices.ContainsFunc(given.Status.Conditions, func(c kube.Condition) bool { return c.Type == "Ready" }) {
		n := edit()
		n.Status.Conditions = append(slices.Clip(n.Status.Conditions), holds("Ready", n.CreationTimestamp))
	}
}

// label gives an object a label that holds its name.
func label(d *draft, key string) {
	if _, ok := d.Meta().Labels[key]; !ok {
		m := d.edit().Meta()
		m.Labels = cow.With(m.Labels, key, m.Name)
	}
}
