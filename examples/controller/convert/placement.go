package convert

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/podmove/podmove/migration/kube"
)

func affinity(a *corev1.Affinity) kube.Affinity {
	return kube.Affinity{
		NodeAffinity:    optional(a.NodeAffinity, nodeAffinity),
		PodAffinity:     optional(a.PodAffinity, podAffinity),
		PodAntiAffinity: optional((*corev1.PodAffinity)(a.PodAntiAffinity), podAffinity),
	}
}

func nodeAffinity(a *corev1.NodeAffinity) kube.NodeAffinity {
	return kube.NodeAffinity{
		Required: optional(a.RequiredDuringSchedulingIgnoredDuringExecution, nodeSelector),
		Preferred: each(a.PreferredDuringSchedulingIgnoredDuringExecution, func(t *corev1.PreferredSchedulingTerm) kube.PreferredSchedulingTerm {
			return kube.PreferredSchedulingTerm{Weight: t.Weight, Preference: nodeTerm(&t.Preference)}
		}),
	}
}

func nodeSelector(s *corev1.NodeSelector) kube.NodeSelector {
	return kube.NodeSelector{Terms: each(s.NodeSelectorTerms, nodeTerm)}
}

func nodeTerm(t *corev1.NodeSelectorTerm) kube.NodeSelectorTerm {
	return kube.NodeSelectorTerm{MatchExpressions: each(t.MatchExpressions, nodeRequirement), MatchFields: each(t.MatchFields, nodeRequirement)}
}

func nodeRequirement(r *corev1.NodeSelectorRequirement) kube.NodeSelectorRequirement {
	return kube.NodeSelectorRequirement{Key: r.Key, Operator: kube.NodeSelectorOperator(r.Operator), Values: r.Values}
}

func podAffinity(a *corev1.PodAffinity) kube.PodAffinity {
	return kube.PodAffinity{
		Required: each(a.RequiredDuringSchedulingIgnoredDuringExecution, podTerm),
		Preferred: each(a.PreferredDuringSchedulingIgnoredDuringExecution, func(t *corev1.WeightedPodAffinityTerm) kube.WeightedPodAffinityTerm {
			return kube.WeightedPodAffinityTerm{Weight: t.Weight, PodAffinityTerm: podTerm(&t.PodAffinityTerm)}
		}),
	}
}

func podTerm(t *corev1.PodAffinityTerm) kube.PodAffinityTerm {
	return kube.PodAffinityTerm{
		LabelSelector: labelSelector(t.LabelSelector), Namespaces: t.Namespaces, NamespaceSelector: labelSelector(t.NamespaceSelector),
		TopologyKey: t.TopologyKey, MatchLabelKeys: t.MatchLabelKeys, MismatchLabelKeys: t.MismatchLabelKeys,
	}
}

func spread(c *corev1.TopologySpreadConstraint) kube.TopologySpreadConstraint {
	return kube.TopologySpreadConstraint{
		MaxSkew: c.MaxSkew, TopologyKey: c.TopologyKey, WhenUnsatisfiable: kube.UnsatisfiableConstraintAction(c.WhenUnsatisfiable),
		LabelSelector: labelSelector(c.LabelSelector), MinDomains: c.MinDomains, MatchLabelKeys: c.MatchLabelKeys,
		NodeAffinityPolicy: kube.NodeInclusionPolicy(text(c.NodeAffinityPolicy)),
		NodeTaintsPolicy:   kube.NodeInclusionPolicy(text(c.NodeTaintsPolicy)),
	}
}

func toleration(t *corev1.Toleration) kube.Toleration {
	return kube.Toleration{
		Key: t.Key, Operator: kube.TolerationOperator(t.Operator), Value: t.Value,
		Effect: kube.TaintEffect(t.Effect), TolerationSeconds: t.TolerationSeconds,
	}
}
