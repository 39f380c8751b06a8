package convert

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/podmove/podmove/migration/kube"
)

func objectMeta(m *metav1.ObjectMeta) kube.ObjectMeta {
	return kube.ObjectMeta{
		Name: m.Name, GenerateName: m.GenerateName, Namespace: m.Namespace, UID: string(m.UID),
		ResourceVersion: m.ResourceVersion, Generation: m.Generation,
		CreationTimestamp: instant(&m.CreationTimestamp), DeletionTimestamp: instant(m.DeletionTimestamp),
		DeletionGracePeriodSeconds: m.DeletionGracePeriodSeconds,
		Labels:                     m.Labels, Annotations: m.Annotations, Finalizers: m.Finalizers,
		OwnerReferences: each(m.OwnerReferences, func(o *metav1.OwnerReference) kube.OwnerReference {
			return kube.OwnerReference{
				APIVersion: o.APIVersion, Kind: o.Kind, Name: o.Name, UID: string(o.UID),
				Controller: o.Controller, BlockOwnerDeletion: o.BlockOwnerDeletion,
			}
		}),
	}
}

func instant(t *metav1.Time) kube.Time {
	if t == nil {
		return kube.Time{}
	}
	return kube.At(t.Time)
}

func labelSelector(s *metav1.LabelSelector) *kube.LabelSelector {
	if s == nil {
		return nil
	}
	return &kube.LabelSelector{
		MatchLabels: s.MatchLabels,
		MatchExpressions: each(s.MatchExpressions, func(r *metav1.LabelSelectorRequirement) kube.LabelSelectorRequirement {
			return kube.LabelSelectorRequirement{Key: r.Key, Operator: kube.LabelSelectorOperator(r.Operator), Values: r.Values}
		}),
	}
}

func resourceList(in corev1.ResourceList) kube.ResourceList {
	if len(in) == 0 {
		return nil
	}
	out := make(kube.ResourceList, len(in))
	for name, q := range in {
		out[string(name)], _ = kube.ParseQuantity(q.String()) // the canonical form always parses
	}
	return out
}

func intOrPercent(v *intstr.IntOrString) (out kube.IntOrPercent) {
	if v.Type == intstr.Int {
		return kube.Int(v.IntVal)
	}
	// Only the decoder keeps a text that is no percentage, for the rules to name. It takes any string.
	quoted, _ := json.Marshal(v.StrVal)
	_ = out.UnmarshalJSON(quoted)
	return out
}
