package kube_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/migration/kube"
)

var someLabels = map[string]string{"app": "web", "example.com/tier": "", "in": "in"}

func TestParseLabelSelector(t *testing.T) {
	for text, want := range map[string]bool{
		"": true, " ": true, "app": true, "!app": false, "! zone": true, "app=web": true, "app == web": true, "app!=web": false,
		"zone!=a": true, "app in (db, web)": true, "app notin(db,web)": false, "zone notin (a)": true, "in in (in)": true,
		"example.com/tier=": true, "example.com/tier in ()": true, "app in (web),zone": false, "app in (a,web) , !zone": true,
	} {
		s, err := kube.ParseLabelSelector(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, s.Matches(someLabels), text)
	}
	for _, text := range []string{",", "app,", "=web", "app=a b", "app in web", "app in (web", "app>1", "app web", "!app=web", "app=(web)", "a/b/c"} {
		_, err := kube.ParseLabelSelector(text)
		assert.ErrorContains(t, err, text)
	}
}

func TestLabelSelector(t *testing.T) {
	for _, c := range []struct {
		json    string
		matches bool
		problem string
	}{
		{`null`, false, ""},
		{`{}`, true, ""},
		{`{"matchLabels": {"app": "web", "example.com/tier": ""}}`, true, ""},
		{`{"matchLabels": {"zone": ""}}`, false, ""},
		{`{"matchLabels": {"z z": "", "app": "-"}}`, false, `matchLabels: "-" is not a label value`},
		{`{"matchExpressions": [{"key": "app", "operator": "NotIn"}]}`, false, "matchExpressions[0]: operator NotIn needs values"},
		{`{"matchExpressions": [{"key": "app", "operator": "Exists", "values": ["web"]}]}`, false, "matchExpressions[0]: operator Exists takes no values"},
		{`{"matchExpressions": [{"key": "app", "operator": "Gt"}]}`, false, `matchExpressions[0]: "Gt" is not In, NotIn, Exists or DoesNotExist`},
	} {
		s := *decode[*kube.LabelSelector](t, c.json)
		assert.Equal(t, c.matches, s.Matches(someLabels), c.json)
		if err := s.Validate(); c.problem == "" {
			assert.NoError(t, err)
		} else {
			assert.EqualError(t, err, c.problem)
		}
	}
}

func TestValidLabelKey(t *testing.T) {
	for _, key := range []string{"a", "A_b-c.9", "x-1.example.com/A", strings.Repeat("a", 63)} {
		assert.True(t, kube.ValidLabelKey(key), key)
	}
	for _, key := range []string{"", "a.", "_a", "é", "/a", "a/", "A/b", "a..b/c", "a.-b/c", "a-.b/c", strings.Repeat("a", 64), strings.Repeat("a", 254) + "/a"} {
		assert.False(t, kube.ValidLabelKey(key), key)
	}
}

func FuzzParseLabelSelector(f *testing.F) {
	for _, seed := range []string{"a=b,!c", "a in (b, c),d notin ()", "a!=", "(,"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := kube.ParseLabelSelector(text)
		require.Equal(t, err == nil, s != nil)
		require.NoError(t, s.Validate())
		if err == nil && len(s.MatchExpressions) > 0 {
			twice, err := kube.ParseLabelSelector(text + "," + text)
			require.NoError(t, err)
			require.Equal(t, s.Matches(someLabels), twice.Matches(someLabels))
		}
	})
}
