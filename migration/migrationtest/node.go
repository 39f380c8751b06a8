package migrationtest

import (
	"maps"
	"time"

	"pgregory.net/rapid"

	"github.com/podmove/podmove/migration/kube"
)

// Node draws a Ready node. It may be small, tainted or cordoned, have a GPU, or
// lack labels that selectors ask about. It shrinks to a node of 8 CPUs.
func Node() *rapid.Generator[*kube.Node] {
	return rapid.Custom(func(t *rapid.T) *kube.Node { return named(drawNode(t), pick(t, "name", nodeNames...)) })
}

func plainNode() *kube.Node {
	room := kube.ResourceList{kube.ResourceCPU: kube.Units(8), kube.ResourceMemory: kube.MustQuantity("16Gi"), kube.ResourcePods: kube.Units(110)}
	return &kube.Node{
		TypeMeta:   kube.TypeMeta{APIVersion: "v1", Kind: kube.KindNode},
		ObjectMeta: kube.ObjectMeta{Labels: map[string]string{labelZone: zones[0]}},
		Status:     kube.NodeStatus{Capacity: room, Allocatable: maps.Clone(room), Conditions: ready(true)},
	}
}

func drawNode(t *rapid.T) *kube.Node {
	n := plainNode()
	room := n.Status.Capacity
	room[kube.ResourceCPU] = kube.Units(pick[int64](t, "cpu", 8, 4, 2, 1))
	if chance(t, "few slots", seldom) {
		room[kube.ResourcePods] = kube.Units(3)
	}
	if chance(t, "gpu", often) {
		room[gpu] = kube.Units(2)
	}
	n.Status.Allocatable = maps.Clone(room)
	n.Spec.Unschedulable = chance(t, "cordoned", sometimes)
	n.Labels[labelZone] = pick(t, "zone", zones...)
	if chance(t, "no zone", seldom) {
		delete(n.Labels, labelZone)
	}
	if disk := pick(t, "disk", "", "ssd", "hdd"); disk != "" {
		n.Labels[labelDisk] = disk
	}
	if gen := pick(t, "generation", "", "3", "1", "old"); gen != "" {
		n.Labels[labelGen] = gen
	}
	if effect := unusual(t, "taint", sometimes, kube.TaintEffectNoSchedule, kube.TaintEffectPreferNoSchedule, kube.TaintEffectNoExecute); effect != "" {
		n.Spec.Taints = []kube.Taint{{Key: taintKey, Value: "batch", Effect: effect}}
	}
	return n
}

func named(n *kube.Node, name string) *kube.Node {
	labels := n.Labels
	n.ObjectMeta = meta(kube.KindNode, "", name, 24*time.Hour)
	n.Labels, labels[labelHost] = labels, name
	return n
}

// NodeSelector draws a required node affinity that the API server accepts, with
// any operator, matchFields and empty terms. It shrinks to nil, which matches all.
func NodeSelector() *rapid.Generator[*kube.NodeSelector] {
	type requirement = kube.NodeSelectorRequirement
	expression := rapid.Custom(func(t *rapid.T) requirement {
		return pick(t, "expression",
			requirement{Key: labelZone, Operator: kube.NodeSelectorOpExists},
			requirement{Key: labelZone, Operator: kube.NodeSelectorOpIn, Values: []string{zones[0], zones[1]}},
			requirement{Key: labelDisk, Operator: kube.NodeSelectorOpNotIn, Values: []string{"hdd"}},
			requirement{Key: labelDisk, Operator: kube.NodeSelectorOpDoesNotExist},
			requirement{Key: labelGen, Operator: kube.NodeSelectorOpGt, Values: []string{"1"}},
			requirement{Key: labelGen, Operator: kube.NodeSelectorOpLt, Values: []string{"3"}})
	})
	term := rapid.Custom(func(t *rapid.T) kube.NodeSelectorTerm {
		term := kube.NodeSelectorTerm{MatchExpressions: rapid.SliceOfN(expression, 0, 2).Draw(t, "expressions")}
		name := pick(t, "node", nodeNames...)
		if op := unusual(t, "field", often, kube.NodeSelectorOpNotIn, kube.NodeSelectorOpIn); op != "" {
			term.MatchFields = []requirement{{Key: "metadata.name", Operator: op, Values: []string{name}}}
		}
		return term
	})
	return rapid.Custom(func(t *rapid.T) *kube.NodeSelector {
		if terms := rapid.SliceOfN(term, 0, 3).Draw(t, "terms"); len(terms) > 0 {
			return &kube.NodeSelector{Terms: terms}
		}
		return nil
	})
}

// LabelSelector draws a valid selector of pods, with any operator. It shrinks to
// the empty one, which matches all, and is at times nil, which matches none.
func LabelSelector() *rapid.Generator[*kube.LabelSelector] {
	type requirement = kube.LabelSelectorRequirement
	expression := rapid.Custom(func(t *rapid.T) requirement {
		return pick(t, "expression",
			requirement{Key: labelApp, Operator: kube.LabelSelectorOpExists},
			requirement{Key: labelApp, Operator: kube.LabelSelectorOpIn, Values: []string{apps[0], apps[1]}},
			requirement{Key: labelApp, Operator: kube.LabelSelectorOpNotIn, Values: []string{apps[1]}},
			requirement{Key: labelHash, Operator: kube.LabelSelectorOpDoesNotExist})
	})
	return rapid.Custom(func(t *rapid.T) *kube.LabelSelector {
		s := &kube.LabelSelector{MatchExpressions: rapid.SliceOfN(expression, 0, 2).Draw(t, "expressions")}
		if app := unusual(t, "app", often, apps...); app != "" {
			s.MatchLabels = map[string]string{labelApp: app}
		}
		if chance(t, "nil", sometimes) {
			return nil
		}
		return s
	})
}
