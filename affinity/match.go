package affinity

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/podmove/podmove/internal/few"
	"github.com/podmove/podmove/migration/kube"
)

// A Matcher is a compiled node selector. The zero Matcher matches every node.
// It shares memory with the selector, and is safe for concurrent use.
type Matcher struct {
	common []Requirement
	terms  [][]Requirement // nil if any node will do; empty if none will
}

// Compile prepares a selector for matching. A nil selector matches every node; an
// empty term, like an empty list of terms, matches none.
//
// The error names the first invalid requirement. The Matcher is usable even then:
// as in the scheduler, an invalid requirement disables only its own term.
func Compile(selector *kube.NodeSelector) (Matcher, error) {
	if selector == nil {
		return Matcher{}, nil
	}
	size := 0
	for i := range selector.Terms {
		size += len(selector.Terms[i].MatchExpressions) + len(selector.Terms[i].MatchFields)
	}
	m := Matcher{terms: make([][]Requirement, 0, len(selector.Terms))}
	spare := make([]Requirement, size)
	var first error
	for i := range selector.Terms {
		from := &selector.Terms[i]
		n := len(from.MatchExpressions) + len(from.MatchFields)
		term := spare[:n:n]
		spare = spare[n:]
		if err := compileTerm(term, from); err != nil && first == nil {
			first = fmt.Errorf("nodeSelectorTerms[%d].%w", i, err)
		} else if err == nil && n > 0 {
			m.terms = append(m.terms, term)
		}
	}
	return m, first
}

func compileTerm(term []Requirement, from *kube.NodeSelectorTerm) error {
	for i := range from.MatchExpressions {
		if err := term[i].compileLabel(&from.MatchExpressions[i]); err != nil {
			return fmt.Errorf("matchExpressions[%d].%w", i, err)
		}
	}
	for i := range from.MatchFields {
		if err := term[len(from.MatchExpressions)+i].compileField(&from.MatchFields[i]); err != nil {
			return fmt.Errorf("matchFields[%d].%w", i, err)
		}
	}
	// Most of a match is map lookups, so the test likeliest to fail goes first.
	few.Sort(term, func(a, b Requirement) int {
		return cmp.Or(int(a.op)-int(b.op), len(a.values)-len(b.values))
	})
	return nil
}

// ForPod compiles all that a pod demands of a node's name and labels: its
// nodeSelector and its required node affinity. The error is as for [Compile].
func ForPod(pod *kube.Pod) (Matcher, error) {
	m, err := Compile(Required(&pod.Spec))
	if err != nil {
		err = fmt.Errorf("%v: spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.%w", pod.Key(), err)
	}
	return m.WithLabels(pod.Spec.NodeSelector), err
}

// Required returns a pod's required node affinity, or nil if it has none.
func Required(spec *kube.PodSpec) *kube.NodeSelector {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return nil
	}
	return spec.Affinity.NodeAffinity.Required
}

// WithLabels returns a Matcher that also demands each of these labels.
func (m Matcher) WithLabels(labels map[string]string) Matcher {
	if len(labels) == 0 {
		return m
	}
	common := append(make([]Requirement, 0, len(m.common)+len(labels)), m.common...)
	values := make([]string, 0, len(labels))
	for key, value := range labels {
		values = append(values, value)
		common = append(common, Requirement{key: key, op: in, values: slices.Clip(values[len(values)-1:])})
	}
	few.Sort(common, func(a, b Requirement) int { return cmp.Compare(a.key, b.key) })
	m.common = common
	return m
}

// Matches reports whether the node is selected. It does not allocate.
func (m Matcher) Matches(node *kube.Node) bool {
	return node != nil && m.MatchesLabels(node.Name, node.Labels)
}

// MatchesLabels is [Matcher.Matches] for a name and labels. With an empty name it
// skips matchFields, which is how Kubernetes matches a volume's node affinity.
func (m Matcher) MatchesLabels(name string, labels map[string]string) bool {
	if !all(m.common, name, labels) {
		return false
	}
	for _, term := range m.terms {
		if all(term, name, labels) {
			return true
		}
	}
	return m.terms == nil
}

func all(term []Requirement, name string, labels map[string]string) bool {
	for i := range term {
		if !term[i].Matches(name, labels) {
			return false
		}
	}
	return true
}

// Common returns the requirements that a node must meet whatever term it matches.
// The caller must not change them.
func (m Matcher) Common() []Requirement { return m.common }

// Terms returns the valid terms. If limited is true, a node must meet all the
// requirements of one of them. The caller must not change them.
func (m Matcher) Terms() (terms [][]Requirement, limited bool) { return m.terms, m.terms != nil }
