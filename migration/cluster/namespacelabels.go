package cluster

import (
	"maps"

	"github.com/podmove/podmove/migration/kube"
)

// labelNamespaceName is the label that the API server gives every Namespace.
const labelNamespaceName = "kubernetes.io/metadata.name"

// labelsOf returns a Namespace's labels as the API server would store them.
func labelsOf(ns *kube.Namespace) map[string]string {
	if ns.Labels[labelNamespaceName] == ns.Name {
		return ns.Labels
	}
	labels := maps.Clone(ns.Labels)
	put(&labels, labelNamespaceName, ns.Name)
	return labels
}

// selectsNamespace reports whether a term's namespaceSelector matches a namespace.
// Of one whose object is missing only the name is known. Where that leaves the
// answer open, the answer is t.wide.
func (s *State) selectsNamespace(t *term, name string) bool {
	selector := t.namespaceSelector
	if selector == nil || selectsAll(selector) {
		return selector != nil
	}
	if labels, ok := s.namespaceLabels[name]; ok {
		return selector.Matches(labels)
	}
	if t.needsLabels() && !t.wide {
		return false
	}
	if value, ok := selector.MatchLabels[labelNamespaceName]; ok && value != name {
		return false
	}
	for i, r := range selector.MatchExpressions {
		one := kube.LabelSelector{MatchExpressions: selector.MatchExpressions[i : i+1]}
		if r.Key == labelNamespaceName && !one.Matches(map[string]string{labelNamespaceName: name}) {
			return false
		}
	}
	return true
}

// needsLabels reports whether the term selects namespaces by more than their name.
func (t *term) needsLabels() bool {
	if t.namespaceSelector == nil {
		return false
	}
	for key := range t.namespaceSelector.MatchLabels {
		if key != labelNamespaceName {
			return true
		}
	}
	for _, r := range t.namespaceSelector.MatchExpressions {
		if r.Key != labelNamespaceName {
			return true
		}
	}
	return false
}
