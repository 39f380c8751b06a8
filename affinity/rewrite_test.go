package affinity_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/migration/kube"
)

// checkRewrites holds both rewrites to their laws.
func checkRewrites(t require.TestingT, s *kube.NodeSelector, names []string) {
	before, namesBefore := encode(t, s), slices.Clone(names)
	original, invalid := affinity.Compile(s)
	for named, rewrite := range map[bool]func(*kube.NodeSelector, ...string) *kube.NodeSelector{
		false: affinity.ExcludeNodes, true: affinity.OnlyNodes,
	} {
		once := rewrite(s, names...)
		m, err := affinity.Compile(once)
		if invalid == nil {
			require.NoError(t, err, "a valid selector stays valid")
		}
		for _, n := range everyNode {
			require.Equal(t, original.Matches(n) && slices.Contains(names, n.Name) == named, m.Matches(n),
				"%v on %s %v", once, n.Name, n.Labels)
		}
		if once != nil && (s == nil || len(s.Terms) > 0) {
			require.NotEmpty(t, once.Terms, "the API server refuses an empty list")
		}
		require.Equal(t, encode(t, once), encode(t, rewrite(once, names...)), "twice is once")
		require.Equal(t, before, encode(t, s), "the input is unchanged")
		require.Equal(t, namesBefore, names)
	}
}

func TestRewritesNarrowByExactlyTheNodesNamed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfN(rapid.SampledFrom([]string{"n2", "n1", "n3", "gone", ""}), 0, 4).Draw(t, "names")
		checkRewrites(t, selectors.Draw(t, "selector"), names)
	})
}

func FuzzRewrites(f *testing.F) {
	f.Add(`null`, "n1")
	f.Add(`{"nodeSelectorTerms":[{},{"matchExpressions":[{"key":"a","operator":"Gt","values":["1"]}]}]}`, "n1")
	f.Add(`{"nodeSelectorTerms":[{"matchFields":[{"key":"metadata.name","operator":"In","values":["n1"]}]}]}`, "n2")
	f.Fuzz(func(t *testing.T, text, name string) {
		var s *kube.NodeSelector
		if json.Unmarshal([]byte(text), &s) == nil {
			checkRewrites(t, s, []string{name, "n3"})
		}
	})
}

func TestTwoExcludedNodesAreTwoRequirements(t *testing.T) {
	require.JSONEq(t, `{"nodeSelectorTerms": [{"matchFields": [
		{"key": "metadata.name", "operator": "NotIn", "values": ["n1"]},
		{"key": "metadata.name", "operator": "NotIn", "values": ["n2"]}]}]}`,
		encode(t, affinity.ExcludeNodes(nil, "n2", "n1", "n2")))
}

func TestRewritesOfOneSelectorDoNotShareSpareCapacity(t *testing.T) {
	roomy := append(make([]req, 0, 4), req{Key: "metadata.name", Operator: "NotIn", Values: []string{"n3"}})
	s := &kube.NodeSelector{Terms: []term{{MatchFields: roomy}}}
	excluded, only := affinity.ExcludeNodes(s, "n1"), affinity.OnlyNodes(s, "n1")
	affinity.ExcludeNodes(s, "n2")
	affinity.OnlyNodes(s, "n2")
	require.False(t, matches(excluded, node("n1", nil)))
	require.True(t, matches(only, node("n1", nil)))
}
