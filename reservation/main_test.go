package reservation_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/internal/mergepatch"
	"github.com/podmove/podmove/internal/testenv"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

const scheduling = "scheduling.koordinator.sh/"

// build decodes base after merging the patches into it.
func build[T any](t require.TestingT, base string, patches ...string) *T {
	doc := []byte(base)
	for _, patch := range patches {
		var err error
		doc, err = mergepatch.Apply(doc, []byte(patch))
		require.NoError(t, err, patch)
	}
	v := new(T)
	require.NoError(t, json.Unmarshal(doc, v))
	return v
}

func encode[T any](t require.TestingT, v T) string {
	data, err := json.Marshal(v)
	require.NoError(t, err)
	return string(data)
}

// pod is a running pod of one CPU on node a.
func pod(t require.TestingT, patches ...string) *kube.Pod {
	return build[kube.Pod](t, `{
		"metadata": {"namespace": "shop", "name": "api-1", "uid": "pod-1", "labels": {"app": "api"},
			"ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "api", "uid": "set-1", "controller": true}]},
		"spec": {"nodeName": "a", "schedulerName": "koord-scheduler", "priority": 5,
			"containers": [{"name": "api", "resources": {"requests": {"cpu": "1"}}}]},
		"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`, patches...)
}

// room is a Reservation of two CPUs on node b for that pod's kind, made at noon.
func room(t require.TestingT, patches ...string) *reservation.Reservation {
	return build[reservation.Reservation](t, `{
		"metadata": {"name": "room", "uid": "room-1", "creationTimestamp": "2026-03-01T12:00:00Z"},
		"spec": {"owners": [{"labelSelector": {"matchLabels": {"app": "api"}}}],
			"template": {"spec": {"containers": [{"name": "c", "resources": {"requests": {"cpu": "2"}}}]}}},
		"status": {"phase": "Available", "nodeName": "b", "allocatable": {"cpu": "2"}}}`, patches...)
}

func annotated(key, value string) string {
	quoted, _ := json.Marshal(value)
	return `{"metadata": {"annotations": {"` + key + `": ` + string(quoted) + `}}}`
}

func requesting(list string) string {
	return `{"spec": {"containers": [{"name": "api", "resources": {"requests": {` + list + `}}}]}}`
}

const (
	terminating = `{"metadata": {"deletionTimestamp": "2026-03-01T12:00:00Z"}}`
	shared      = `{"spec": {"allocateOnce": false}}`
	restricted  = `{"spec": {"allocatePolicy": "Restricted"}}`
	cordoned    = `{"spec": {"unschedulable": true}}`
	pending     = `{"status": null}`
	occupied    = `{"status": {"currentOwners": [{"uid": "other"}], "allocated": {"cpu": "1500m"}}}`
)
