package evict_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/internal/testenv"
	"github.com/podmove/podmove/migration/kube"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var now = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// overlay decodes each text over the one before, and rejects unknown keys.
func overlay[T any](t require.TestingT, texts ...string) *T {
	v := new(T)
	for _, text := range texts {
		if text != "" {
			dec := json.NewDecoder(strings.NewReader(text))
			dec.DisallowUnknownFields()
			require.NoError(t, dec.Decode(v), text)
		}
	}
	return v
}

func policyOf(t require.TestingT, text string) *evict.Policy {
	p := overlay[evict.Policy](t, text)
	require.NoError(t, p.Validate())
	return p
}

// podOf is a Ready replica that started an hour ago and that nothing protects, with changes.
func podOf(t require.TestingT, changes ...string) *kube.Pod {
	return overlay[kube.Pod](t, append([]string{`{
		"metadata": {"namespace": "shop", "name": "web-1", "labels": {"app": "web"},
			"ownerReferences": [{"kind": "ReplicaSet", "name": "web", "uid": "rs", "controller": true}]},
		"spec": {"nodeName": "n1"},
		"status": {"phase": "Running", "startTime": "2026-03-01T11:00:00Z", "conditions": [{"type": "Ready", "status": "True"}]}}`},
		changes...)...)
}

// Changes for podOf.
const (
	unready     = `{"status": {"conditions": []}}`
	pending     = `{"status": {"phase": "Pending", "conditions": []}}`
	failed      = `{"status": {"phase": "Failed", "conditions": []}}`
	terminating = `{"metadata": {"deletionTimestamp": "2026-03-01T12:00:30Z"}}`
	bare        = `{"metadata": {"ownerReferences": []}}`
	daemon      = `{"metadata": {"ownerReferences": [{"kind": "DaemonSet", "name": "logs"}]}}`
	critical    = `{"spec": {"priority": 2000000000}}`
	scratch     = `{"spec": {"volumes": [{"name": "tmp", "emptyDir": {}}]}}`
	claiming    = `{"spec": {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}}`
	unstarted   = `{"status": {"startTime": null}}`
)

func annotated(key, value string) string {
	return `{"metadata": {"annotations": {"` + key + `": "` + value + `"}}}`
}

func factsOf(replicas int) evict.Facts {
	return evict.Facts{Now: now, Workload: kube.Key{Kind: "Deployment", Namespace: "shop", Name: "web"}, Replicas: replicas, Pods: replicas}
}

// summary is such as "Deny BarePods, Wait MinPodAge". It also checks that each message is well formed.
func summary(t require.TestingT, d evict.Decision) string {
	var parts []string
	for _, r := range d.Reasons {
		require.NotEmpty(t, r.Message())
		require.NotContains(t, r.Message(), "%!")
		parts = append(parts, r.Verdict.String()+" "+string(r.Code))
	}
	return strings.Join(parts, ", ")
}
