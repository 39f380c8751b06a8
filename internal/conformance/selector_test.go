package conformance

import (
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/kubernetes/pkg/apis/core"
	corevalidation "k8s.io/kubernetes/pkg/apis/core/validation"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/migration/kube"
)

// These generators are mostly valid, and now and then wrong in every way there is.

func anyKey(t *rapid.T) string {
	if oneIn(t, 32) {
		return pick(t, "", "a b", "/a", "A.io/a", "a/b/c", "-a", strings.Repeat("k", 64))
	}
	return pick(t, "a", "b", "x.io/c")
}

func anyValue(t *rapid.T) string {
	if oneIn(t, 32) {
		return pick(t, "-1", "+2", "a b", "a_", "9223372036854775808", "02", strings.Repeat("v", 64))
	}
	return pick(t, "1", "2", "10", "x", "")
}

func anyLabels(t *rapid.T, most int) map[string]string {
	set := map[string]string{}
	for range below(t, most+1) {
		set[anyKey(t)] = anyValue(t)
	}
	return set
}

func anyTest(t *rapid.T, operators ...string) (operator string, values []string) {
	switch operator = pick(t, operators...); {
	case oneIn(t, 32):
		return pick(t, operator, operator, "in", ""), some(t, 0, 2, anyValue)
	case operator == "In" || operator == "NotIn":
		values = some(t, 1, 3, anyValue)
	case operator == "Gt" || operator == "Lt":
		values = []string{anyValue(t)}
	}
	return operator, values
}

func anyName(t *rapid.T) string { return pick(t, "n0", "n1", "n2", "n3") }

func anyNodeSelector(t *rapid.T) *corev1.NodeSelector {
	if oneIn(t, 16) {
		return nil
	}
	return &corev1.NodeSelector{NodeSelectorTerms: some(t, 0, 3, func(t *rapid.T) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{
			MatchExpressions: some(t, 0, 2, func(t *rapid.T) corev1.NodeSelectorRequirement {
				operator, values := anyTest(t, "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
				return corev1.NodeSelectorRequirement{Key: anyKey(t), Operator: corev1.NodeSelectorOperator(operator), Values: values}
			}),
			MatchFields: some(t, 0, 1, func(t *rapid.T) corev1.NodeSelectorRequirement {
				r := corev1.NodeSelectorRequirement{Key: "metadata.name", Operator: pick[corev1.NodeSelectorOperator](t, "In", "NotIn"), Values: []string{anyName(t)}}
				if oneIn(t, 8) {
					r.Key, r.Operator, r.Values = pick(t, r.Key, "spec.other"), pick(t, r.Operator, "Exists"), pick(t, nil, r.Values, []string{""}, []string{"n0", "n1"})
				}
				return r
			}),
		}
	})}
}

func anyNode(t *rapid.T) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: anyName(t), Labels: anyLabels(t, 4)}}
}

func requiring(selector *corev1.NodeSelector) *corev1.Pod {
	return &corev1.Pod{Spec: corev1.PodSpec{Affinity: &corev1.Affinity{
		NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: selector},
	}}}
}

// admits is how kube-scheduler matches: an error about one term does not matter if another matches.
func admits(pod *corev1.Pod, node *corev1.Node) bool {
	ok, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	return ok
}

func TestLabelSpelling(t *testing.T) {
	seen := census{}
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			s := rapid.StringMatching(`([a-b0.-]{0,5}/|a{251,255}/)?([aZ0._/é-]{0,4}|a{62,65})`).Draw(t, "text")
			require.Equal(t, validation.IsQualifiedName(s) == nil, kube.ValidLabelKey(s), s)
			require.Equal(t, validation.IsValidLabelValue(s) == nil, kube.ValidLabelValue(s), s)
			seen.note(kube.ValidLabelKey(s), "valid", "invalid")
		}
	})
	seen.expect(t, "valid", "invalid")
}

func TestLabelSelectors(t *testing.T) {
	seen := census{}
	rapid.Check(t, func(t *rapid.T) {
		var selector *metav1.LabelSelector
		if !oneIn(t, 16) {
			selector = &metav1.LabelSelector{MatchLabels: anyLabels(t, 1), MatchExpressions: some(t, 0, 2, func(t *rapid.T) metav1.LabelSelectorRequirement {
				operator, values := anyTest(t, "In", "NotIn", "Exists", "DoesNotExist")
				return metav1.LabelSelectorRequirement{Key: anyKey(t), Operator: metav1.LabelSelectorOperator(operator), Values: values}
			})}
		}
		ours := as[kube.LabelSelector](t, selector)
		theirs, err := metav1.LabelSelectorAsSelector(selector)
		require.Equal(t, err == nil, ours.Validate() == nil, "%v: %v", selector, err)
		if err != nil {
			seen["invalid"]++
			return
		}
		set := anyLabels(t, 4)
		require.Equal(t, theirs.Matches(labels.Set(set)), ours.Matches(set), "%v on %v", selector, set)
		seen.note(ours.Matches(set), "match", "no match")
	})
	seen.expect(t, "match", "no match", "invalid")
}

// The operators < and > are left out: a LabelSelector cannot hold them, and we refuse them.
func TestLabelSelectorText(t *testing.T) {
	clause := func(t *rapid.T) string {
		key, list := anyKey(t), "("+strings.Join(some(t, 0, 3, anyValue), pick(t, ",", " , "))+")"
		return pick(t, key, "!"+key, " ! "+key, key+pick(t, "=", "==", "!=", " = ", "= =")+anyValue(t),
			key+" in "+list, key+" notin"+list, key+"="+anyValue(t), key+pick(t, " in", "in"+list, " in (1", list, " in "+list+"x", " notin 1"))
	}
	seen := census{}
	rapid.Check(t, func(t *rapid.T) {
		s := strings.Join(some(t, 0, 2, clause), pick(t, ",", ", "))
		theirs, wantErr := labels.Parse(s)
		ours, err := kube.ParseLabelSelector(s)
		if wantErr != nil && strings.Contains(strings.ReplaceAll(s, " ", ""), ",,)") {
			return // Kubernetes reads (a,) and (a,,b) as lists with an empty value, but stumbles over (a,,)
		}
		require.Equal(t, wantErr == nil, err == nil, "%q: %v, %v", s, wantErr, err)
		if err != nil {
			seen["invalid"]++
			return
		}
		set := anyLabels(t, 4)
		require.Equal(t, theirs.Matches(labels.Set(set)), ours.Matches(set), "%q on %v", s, set)
		seen.note(ours.Matches(set), "match", "no match")
	})
	seen.expect(t, "match", "no match", "invalid")
}

func TestNodeSelectors(t *testing.T) {
	seen := census{}
	rapid.Check(t, func(t *rapid.T) {
		selector := anyNodeSelector(t)
		pod := requiring(selector)
		if oneIn(t, 4) {
			pod.Spec.NodeSelector = anyLabels(t, 2)
		}
		matcher, err := affinity.ForPod(as[kube.Pod](t, pod))
		if selector != nil {
			_, wantErr := nodeaffinity.NewNodeSelector(selector)
			require.Equal(t, wantErr == nil, err == nil, "%v: %v, %v", selector, wantErr, err)
		}
		seen.note(err == nil, "valid", "invalid")
		for _, node := range some(t, 4, 4, anyNode) {
			if oneIn(t, 8) {
				node.Name = "" // as a volume's affinity sees it
			}
			want := admits(pod, node)
			require.Equal(t, want, matcher.Matches(as[kube.Node](t, node)), "%s on %s", text(t, pod.Spec), text(t, node.ObjectMeta))
			seen.note(want, "match", "no match")
		}
	})
	seen.expect(t, "match", "no match", "valid", "invalid")
}

// Here Kubernetes alone does the matching, before and after our rewrite.
func TestRewriteLaw(t *testing.T) {
	valid := func(t *rapid.T, s *corev1.NodeSelector) bool {
		return s == nil || len(corevalidation.ValidateNodeSelector(as[core.NodeSelector](t, s), false, field.NewPath("required"))) == 0
	}
	seen := census{}
	rapid.Check(t, func(t *rapid.T) {
		before, names := anyNodeSelector(t), some(t, 1, 3, anyName)
		excluding := as[corev1.NodeSelector](t, affinity.ExcludeNodes(as[kube.NodeSelector](t, before), names...))
		only := as[corev1.NodeSelector](t, affinity.OnlyNodes(as[kube.NodeSelector](t, before), names...))
		if valid(t, before) {
			require.True(t, valid(t, excluding), "%v became %v", before, excluding)
			require.True(t, valid(t, only), "%v became %v", before, only)
			seen["valid"]++
		}
		for _, node := range some(t, 4, 4, anyNode) {
			matched, named := admits(requiring(before), node), slices.Contains(names, node.Name)
			require.Equal(t, matched && !named, admits(requiring(excluding), node), "%v became %v", before, excluding)
			require.Equal(t, matched && named, admits(requiring(only), node), "%v became %v", before, only)
			if seen.note(matched, "matched", "never matched"); matched {
				seen.note(named, "named", "not named")
			}
		}
	})
	seen.expect(t, "valid", "named", "not named", "never matched")
}

func anyTaint(t *rapid.T) corev1.Taint {
	return corev1.Taint{Key: pick(t, "a", "b"), Value: pick(t, "", "1", "2"), Effect: pick[corev1.TaintEffect](t, "NoSchedule", "NoExecute", "PreferNoSchedule")}
}

func anyToleration(t *rapid.T) corev1.Toleration {
	return corev1.Toleration{
		Key: pick(t, "a", "b", "", corev1.TaintNodeUnschedulable), Value: pick(t, "", "1", "2"),
		Operator: pick[corev1.TolerationOperator](t, "Exists", "Exists", "Exists", "", "Equal", "Gt", "Lt", "Odd"),
		Effect:   pick[corev1.TaintEffect](t, "", "", "NoSchedule", "NoExecute", "PreferNoSchedule"),
	}
}

func TestTolerations(t *testing.T) {
	seen := census{}
	rapid.Check(t, func(t *rapid.T) {
		taints, tolerations := some(t, 1, 3, anyTaint), some(t, 1, 4, anyToleration)
		ours := *as[[]kube.Toleration](t, tolerations)
		var want *corev1.Taint
		if taint, found := helpers.FindMatchingUntoleratedTaint(logr.Discard(), taints, tolerations, func(taint *corev1.Taint) bool {
			return taint.Effect != corev1.TaintEffectPreferNoSchedule
		}, false); found {
			want = &taint
		}
		require.Equal(t, as[kube.Taint](t, want), affinity.Untolerated(ours, *as[[]kube.Taint](t, taints)), "%v on %v", tolerations, taints)
		cordon := &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
		require.Equal(t, helpers.TolerationsTolerateTaint(logr.Discard(), tolerations, cordon, false), affinity.ToleratesCordon(ours), tolerations)
		seen.note(want == nil, "tolerated", "not tolerated")
		seen.note(affinity.ToleratesCordon(ours), "past a cordon", "cordoned")
	})
	seen.expect(t, "tolerated", "not tolerated", "past a cordon", "cordoned")
}
