package affinity_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/internal/testenv"
	"github.com/podmove/podmove/migration/kube"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type (
	req  = kube.NodeSelectorRequirement
	term = kube.NodeSelectorTerm
)

func parse[T any](t require.TestingT, text string) (v T) {
	require.NoError(t, json.Unmarshal([]byte(text), &v))
	return v
}

func encode[T any](t require.TestingT, v T) string {
	data, err := json.Marshal(v)
	require.NoError(t, err)
	return string(data)
}

func node(name string, labels map[string]string) *kube.Node {
	return &kube.Node{ObjectMeta: kube.ObjectMeta{Name: name, Labels: labels}}
}

var nodeNames = []string{"n1", "n2", "n3"}

// everyNode has each name with each combination of the labels that selectors draw.
var everyNode = func() (nodes []*kube.Node) {
	values := []string{"none", "", "1", "2", "x"}
	for _, name := range nodeNames {
		for _, a := range values {
			for _, b := range values {
				labels := map[string]string{"a": a, "b": b}
				for key, value := range labels {
					if value == "none" {
						delete(labels, key)
					}
				}
				nodes = append(nodes, node(name, labels))
			}
		}
	}
	return nodes
}()

var expressions = rapid.Custom(func(t *rapid.T) req {
	r := rapid.SampledFrom([]req{
		{Operator: "In", Values: []string{"1"}}, {Operator: "In", Values: []string{"x", "", "2"}},
		{Operator: "NotIn", Values: []string{"1", "x"}}, {Operator: "NotIn", Values: []string{""}},
		{Operator: "Exists"}, {Operator: "DoesNotExist"},
		{Operator: "Gt", Values: []string{"1"}}, {Operator: "Lt", Values: []string{"2"}},
		{Operator: "NotIn"}, {Operator: "Gt", Values: []string{"-1"}},
	}).Draw(t, "test")
	r.Key = rapid.SampledFrom([]string{"a", "b"}).Draw(t, "key")
	return r
})

var fields = rapid.Custom(func(t *rapid.T) req {
	r := rapid.SampledFrom([]req{
		{Key: "metadata.name", Operator: "NotIn"}, {Key: "metadata.name", Operator: "In"}, {Key: "metadata.uid", Operator: "NotIn"},
		{Key: "metadata.uid", Operator: "In"}, {Key: "metadata.name", Operator: "NotIn", Values: []string{"n1"}},
	}).Draw(t, "test")
	r.Values = append(slices.Clip(r.Values), rapid.SampledFrom(nodeNames).Draw(t, "name"))
	return r
})

var selectors = rapid.Ptr(rapid.Custom(func(t *rapid.T) kube.NodeSelector {
	return kube.NodeSelector{Terms: rapid.SliceOfN(rapid.Custom(func(t *rapid.T) term {
		return term{
			MatchExpressions: rapid.SliceOfN(expressions, 0, 2).Draw(t, "expressions"),
			MatchFields:      rapid.SliceOfN(fields, 0, 2).Draw(t, "fields"),
		}
	}), 0, 3).Draw(t, "terms")}
}), true)

func matches(selector *kube.NodeSelector, n *kube.Node) bool {
	m, _ := affinity.Compile(selector)
	return m.Matches(n)
}

func TestOperators(t *testing.T) {
	for _, c := range []struct {
		requirement string
		want        [5]bool // for no label, "", "1", "2" and "x"
	}{
		{`"In", "values": ["1", ""]`, [5]bool{1: true, 2: true}},
		{`"NotIn", "values": ["1", ""]`, [5]bool{0: true, 3: true, 4: true}},
		{`"Exists"`, [5]bool{false, true, true, true, true}},
		{`"DoesNotExist"`, [5]bool{0: true}},
		{`"Gt", "values": ["1"]`, [5]bool{3: true}},
		{`"Lt", "values": ["02"]`, [5]bool{2: true}},
	} {
		m, err := affinity.Compile(parse[*kube.NodeSelector](t, `{"nodeSelectorTerms": [{"matchExpressions": [{"key": "b", "operator": `+c.requirement+`}]}]}`))
		require.NoError(t, err)
		for i, want := range c.want {
			assert.Equal(t, want, m.Matches(everyNode[i]), "%s on %v", c.requirement, everyNode[i].Labels)
		}
	}
}

func TestNothingAndEverything(t *testing.T) {
	assert.True(t, matches(nil, everyNode[0]))
	assert.False(t, matches(&kube.NodeSelector{}, everyNode[0]))
	assert.False(t, matches(&kube.NodeSelector{Terms: []term{{}}}, everyNode[0]))
	assert.False(t, matches(nil, nil))
}

func TestFields(t *testing.T) {
	for _, c := range []struct {
		field req
		want  map[string]bool
	}{
		{req{Key: "metadata.name", Operator: "In", Values: []string{"n1"}}, map[string]bool{"n1": true, "n2": false, "": true}},
		{req{Key: "metadata.name", Operator: "NotIn", Values: []string{"n1"}}, map[string]bool{"n1": false, "n2": true, "": true}},
		{req{Key: "spec.other", Operator: "In", Values: []string{"n1"}}, map[string]bool{"n1": false}},
		{req{Key: "spec.other", Operator: "In", Values: []string{""}}, map[string]bool{"n1": true}},
	} {
		for name, want := range c.want {
			assert.Equal(t, want, matches(&kube.NodeSelector{Terms: []term{{MatchFields: []req{c.field}}}}, node(name, nil)), "%v on %q", c.field, name)
		}
	}
}

func TestAnInvalidRequirementDisablesOnlyItsTerm(t *testing.T) {
	for bad, want := range map[string]string{
		`"matchExpressions": [{"key": "a", "operator": "notin", "values": ["1"]}]`:             "matchExpressions[0].operator",
		`"matchExpressions": [{"key": "a b", "operator": "DoesNotExist"}]`:                     "matchExpressions[0].key",
		`"matchExpressions": [{"key": "a", "operator": "NotIn"}]`:                              "matchExpressions[0].values",
		`"matchExpressions": [{"key": "a", "operator": "DoesNotExist", "values": ["1"]}]`:      "matchExpressions[0].values",
		`"matchExpressions": [{"key": "a", "operator": "NotIn", "values": ["1", "-"]}]`:        "matchExpressions[0].values[1]",
		`"matchExpressions": [{"key": "a", "operator": "Gt", "values": ["-1"]}]`:               "matchExpressions[0].values[0]",
		`"matchExpressions": [{"key": "a", "operator": "Gt", "values": ["1.5"]}]`:              "matchExpressions[0].values[0]",
		`"matchExpressions": [{"key": "a", "operator": "Gt", "values": ["1", "2"]}]`:           "matchExpressions[0].values",
		`"matchFields": [{"key": "metadata.name", "operator": "Exists"}]`:                      "matchFields[0].operator",
		`"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["a", "b"]}]`: "matchFields[0].values",
	} {
		m, err := affinity.Compile(parse[*kube.NodeSelector](t, `{"nodeSelectorTerms": [{"matchExpressions": [{"key": "ok", "operator": "Exists"}]}, {`+bad+`}]}`))
		assert.ErrorContains(t, err, "nodeSelectorTerms[1]."+want+": ")
		assert.True(t, m.Matches(node("n1", map[string]string{"ok": ""})), bad)
		assert.False(t, m.Matches(node("n1", map[string]string{"a": "5"})), bad)
	}
}

func TestTermsAreORedAndRequirementsANDed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := selectors.Filter(func(s *kube.NodeSelector) bool { return s != nil }).Draw(t, "selector")
		for _, n := range everyNode {
			want := slices.ContainsFunc(s.Terms, func(whole term) bool {
				ok := len(whole.MatchExpressions)+len(whole.MatchFields) > 0
				for _, r := range whole.MatchExpressions {
					ok = ok && matches(&kube.NodeSelector{Terms: []term{{MatchExpressions: []req{r}}}}, n)
				}
				for _, r := range whole.MatchFields {
					ok = ok && matches(&kube.NodeSelector{Terms: []term{{MatchFields: []req{r}}}}, n)
				}
				return ok
			})
			require.Equal(t, want, matches(s, n), "%s %v", n.Name, n.Labels)
		}
	})
}

func TestAPodNeedsBothSelectorAndAffinity(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := selectors.Draw(t, "selector")
		labels := rapid.MapOf(rapid.SampledFrom([]string{"a", "b"}), rapid.SampledFrom([]string{"", "1"})).Draw(t, "nodeSelector")
		m, err := affinity.ForPod(&kube.Pod{
			ObjectMeta: kube.ObjectMeta{Namespace: "shop", Name: "api"},
			Spec:       kube.PodSpec{NodeSelector: labels, Affinity: &kube.Affinity{NodeAffinity: &kube.NodeAffinity{Required: s}}},
		})
		if _, invalid := affinity.Compile(s); invalid != nil {
			require.ErrorContains(t, err, "shop/api: spec.affinity.nodeAffinity.")
		} else {
			require.NoError(t, err)
		}
		for _, n := range everyNode {
			want := matches(s, n)
			for key, value := range labels {
				got, ok := n.Labels[key]
				want = want && ok && got == value
			}
			require.Equal(t, want, m.Matches(n))
			require.Equal(t, want, asAnIndexWould(m, n))
		}
	})
}

func asAnIndexWould(m affinity.Matcher, n *kube.Node) bool {
	meets := func(list []affinity.Requirement) bool {
		return !slices.ContainsFunc(list, func(r affinity.Requirement) bool {
			key, ok := r.Label()
			if !ok {
				return !r.Matches(n.Name, nil)
			}
			value, present := n.Labels[key]
			if only := r.Values(); only != nil {
				return !present || !slices.Contains(only, value)
			}
			return !r.Holds(value, present)
		})
	}
	terms, limited := m.Terms()
	return meets(m.Common()) && (!limited || slices.ContainsFunc(terms, meets))
}

var digits = regexp.MustCompile(`^[0-9]{1,63}$`)

func FuzzGreaterThan(f *testing.F) {
	for _, label := range []string{"3", "+3", "-0", "-", "", "1_0", "0x10", "9223372036854775807", "9223372036854775808",
		"-9223372036854775808", "-9223372036854775809", "18446744073709551619", "0000000000000000000000003"} {
		f.Add(label, "2")
		f.Add("3", label)
	}
	f.Fuzz(func(t *testing.T, label, operand string) {
		have, haveErr := strconv.ParseInt(label, 10, 64)
		bound, boundErr := strconv.ParseInt(operand, 10, 64)
		valid := boundErr == nil && digits.MatchString(operand)
		for r, holds := range map[*req]bool{{Operator: "Gt"}: have > bound, {Operator: "Lt"}: have < bound} {
			r.Key, r.Values = "a", []string{operand}
			m, err := affinity.Compile(&kube.NodeSelector{Terms: []term{{MatchExpressions: []req{*r}}}})
			require.Equal(t, valid, err == nil, "%v", err)
			require.Equal(t, valid && haveErr == nil && holds, m.Matches(node("n", map[string]string{"a": label})))
		}
	})
}

func TestTolerations(t *testing.T) {
	taint := kube.Taint{Key: "gpu", Value: "5", Effect: "NoSchedule"}
	for toleration, want := range map[kube.Toleration]bool{
		{Key: "gpu", Value: "5"}: true,
		{Key: "gpu", Operator: "Equal", Value: "5", Effect: "NoSchedule"}: true,
		{Key: "gpu", Operator: "Exists"}:                                  true,
		{Operator: "Exists"}:                                              true,
		{}:                                                                false,
		{Key: "gpu", Value: "4"}:                                          false,
		{Key: "fpga", Operator: "Exists"}:                                 false,
		{Operator: "Exists", Effect: "NoExecute"}:                         false,
		{Key: "gpu", Operator: "Gt", Value: "4"}:                          false,
		{Key: "gpu", Operator: "equal", Value: "5"}:                       false,
	} {
		assert.Equal(t, want, affinity.Untolerated([]kube.Toleration{{Key: "other"}, toleration}, []kube.Taint{taint}) == nil, "%+v", toleration)
	}

	taints := []kube.Taint{{Key: "soft", Effect: "PreferNoSchedule"}, taint, {Key: "down", Effect: "NoExecute"}}
	assert.Same(t, &taints[1], affinity.Untolerated(nil, taints))
	assert.Same(t, &taints[2], affinity.Untolerated([]kube.Toleration{{Key: "gpu", Value: "5"}}, taints))
	assert.Nil(t, affinity.Untolerated([]kube.Toleration{{Key: "gpu", Value: "5"}, {Key: "down"}}, taints))

	assert.True(t, affinity.ToleratesCordon([]kube.Toleration{{Key: "node.kubernetes.io/unschedulable", Operator: "Exists"}}))
	assert.False(t, affinity.ToleratesCordon([]kube.Toleration{{Operator: "Exists", Effect: "NoExecute"}}))
}

func TestACordonBringsItsTaintOnceAndTakesItAway(t *testing.T) {
	node := &kube.Node{Spec: kube.NodeSpec{Taints: []kube.Taint{{Key: "gpu", Effect: kube.TaintEffectNoSchedule}}}}
	cordoned := affinity.Cordon(node, true)
	assert.True(t, cordoned.Spec.Unschedulable)
	assert.Equal(t, "node.kubernetes.io/unschedulable", affinity.Untolerated([]kube.Toleration{{Key: "gpu"}}, cordoned.Spec.Taints).Key)
	assert.Equal(t, cordoned, affinity.Cordon(cordoned, true))
	assert.Equal(t, node, affinity.Cordon(cordoned, false))
}
