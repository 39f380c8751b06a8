package plan_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

// A quirk is something that real clusters have and drawDrain leaves out.
type quirk func(*rapid.T, *drain)

var quirks = map[string]quirk{
	"a node is cordoned": func(t *rapid.T, d *drain) { pick(t, d.nodes).Spec.Unschedulable = true },
	"a node has no zone": func(t *rapid.T, d *drain) { delete(pick(t, d.nodes).Labels, zone) },
	"a node has few slots": func(t *rapid.T, d *drain) {
		pick(t, d.nodes).Status.Allocatable["pods"] = kube.Units(rapid.Int64Range(1, 6).Draw(t, "slots"))
	},
	"nodes attach one volume": func(_ *rapid.T, d *drain) {
		if !slices.ContainsFunc(d.objects, func(o kube.Object) bool { return o.Key().Kind == kube.KindCSINode }) {
			for _, n := range d.nodes {
				d.attaches(n.Name, 1)
			}
		}
	},
	"two nodes share a hostname": func(t *rapid.T, d *drain) { pick(t, d.nodes).Labels[hostname] = pick(t, d.nodes).Name },
	"a replica is missing":       func(t *rapid.T, d *drain) { lacking(pick(t, d.apps)) },
	"a pod was shrunk": func(t *rapid.T, d *drain) {
		pick(t, pick(t, d.apps).pods).Spec.Containers = []kube.Container{{Name: "main", Resources: kube.ResourceRequirements{Requests: resources(10, 64)}}}
	},
	"a budget spans two workloads": func(t *rapid.T, d *drain) {
		both := kube.LabelSelectorRequirement{Key: "app", Operator: "In", Values: []string{pick(t, d.apps).name, pick(t, d.apps).name}}
		d.add(&kube.PodDisruptionBudget{
			ObjectMeta: kube.ObjectMeta{Namespace: "shop", Name: fmt.Sprint("both", len(d.objects))},
			Spec: kube.PodDisruptionBudgetSpec{
				Selector: &kube.LabelSelector{MatchExpressions: []kube.LabelSelectorRequirement{both}}, MaxUnavailable: new(kube.Int(1)),
			},
		})
	},
	"a workload is slow to stop": func(t *rapid.T, d *drain) {
		pick(t, d.apps).edit(func(s *kube.PodTemplateSpec) { s.Spec.TerminationGracePeriodSeconds = new(int64(1800)) })
	},
	"a workload is slow to count as available": func(t *rapid.T, d *drain) {
		pick(t, pick(t, d.apps).owners).Spec.MinReadySeconds = 600
	},
	"a workload may not surge": func(t *rapid.T, d *drain) { pick(t, pick(t, d.apps).owners).Spec.Strategy.Type = "Recreate" },
	"a workload needs another on its node": func(t *rapid.T, d *drain) {
		other := pick(t, d.apps).name
		pick(t, d.apps).edit(func(s *kube.PodTemplateSpec) { s.Spec.Affinity = &kube.Affinity{PodAffinity: term(other, hostname)} })
	},
	"a workload spreads with another": func(t *rapid.T, d *drain) {
		both := kube.LabelSelectorRequirement{Key: "app", Operator: "In", Values: []string{pick(t, d.apps).name, pick(t, d.apps).name}}
		constraint := kube.TopologySpreadConstraint{
			MaxSkew: 1, TopologyKey: pick(t, []string{zone, hostname}), WhenUnsatisfiable: kube.DoNotSchedule,
			LabelSelector:    &kube.LabelSelector{MatchExpressions: []kube.LabelSelectorRequirement{both}},
			NodeTaintsPolicy: kube.NodeInclusionPolicyHonor,
		}
		pick(t, d.apps).edit(func(s *kube.PodTemplateSpec) {
			s.Spec.TopologySpreadConstraints = []kube.TopologySpreadConstraint{constraint}
		})
	},
	"a selector narrows the drain": func(t *rapid.T, d *drain) { d.opts.Selector = ofApp(pick(t, d.apps).name) },
	"pods are deleted":             func(_ *rapid.T, d *drain) { d.cfg.EvictionPolicy = migration.Delete },
	"pods must be of age":          func(_ *rapid.T, d *drain) { d.cfg.MinPodAge = "90m" },
	"workloads must be of a size":  func(_ *rapid.T, d *drain) { d.cfg.MinReplicas = 2 },
	"jobs are short":               func(_ *rapid.T, d *drain) { d.cfg.DefaultJobTTL = "45s" },
	"evictions are slow":           func(_ *rapid.T, d *drain) { d.cfg.EvictQPS = new(migration.QPS(0.01)) },
}

func pick[T any](t *rapid.T, list []T) T {
	if len(list) == 0 {
		t.Skip("there is none")
	}
	return list[rapid.IntRange(0, len(list)-1).Draw(t, "which")]
}

// edit changes a workload's template and its pods alike.
func (a *app) edit(o option) {
	o(&a.template)
	for _, w := range a.owners {
		o(&w.Spec.Template)
	}
	for _, pod := range a.pods {
		template := kube.PodTemplateSpec{Spec: pod.Spec}
		o(&template)
		pod.Spec = template.Spec
	}
}

func TestPlansComeTrueWithQuirks(t *testing.T) {
	names := rapid.SampledFrom(slices.Sorted(maps.Keys(quirks)))
	rapid.Check(t, func(t *rapid.T) {
		d := drawDrain(t, 7, 5)
		for _, name := range rapid.SliceOfN(names, 1, 4).Draw(t, "quirks") {
			quirks[name](t, &d)
		}
		comesTrue(t, d.cfg, d.objects, d.opts, now)
	})
}
