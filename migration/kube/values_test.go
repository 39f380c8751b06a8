package kube_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/migration/kube"
)

func TestTimeKeepsWholeSecondsThroughJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		instant := time.Unix(rapid.Int64Range(-1e9, 1e11).Draw(t, "seconds"), rapid.Int64Range(0, 1e9-1).Draw(t, "nanos"))
		at := kube.At(instant)
		require.True(t, at.Time().Equal(instant.Truncate(time.Second)))
		require.True(t, at.Equal(*decode[kube.Time](t, encode(t, at))))
		require.Equal(t, -1, at.Compare(kube.At(instant.Add(time.Second))))
	})
}

func TestTimeText(t *testing.T) {
	assert.Equal(t, "2026-03-01T10:00:00Z", decode[kube.Time](t, `"2026-03-01T12:00:00.9+02:00"`).String())
	assert.True(t, decode[kube.Time](t, `null`).Time().IsZero())
	assert.True(t, kube.At(time.Time{}).IsZero())
	assert.Equal(t, `null`, encode(t, kube.Time{}))
	for _, bad := range []string{`"yesterday"`, `17`, `""`, `"9999-12-31T23:59:59-10:00"`} {
		assert.ErrorContains(t, json.Unmarshal([]byte(`{"creationTimestamp": `+bad+`}`), new(kube.ObjectMeta)), "creationTimestamp")
	}
}

func TestDuration(t *testing.T) {
	for text, want := range map[kube.Duration]time.Duration{"": 0, "90s": 90 * time.Second, kube.DurationOf(time.Hour): time.Hour} {
		got, err := text.Parse()
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	_, err := decode[kube.Duration](t, `"1d"`).Parse()
	assert.Error(t, err)
}

func TestIntOrPercent(t *testing.T) {
	for _, c := range []struct {
		json     string
		value    kube.IntOrPercent
		down, up int
	}{{`3`, kube.Int(3), 3, 3}, {`"25%"`, kube.Percent(25), 2, 3}, {`"50%"`, kube.Percent(50), 5, 5}, {`"-25%"`, kube.Percent(-25), -3, -2}} {
		v := *decode[kube.IntOrPercent](t, c.json)
		assert.True(t, v.Equal(c.value), v.String())
		assert.Equal(t, c.json, encode(t, v))
		assert.Equal(t, c.json[0] == '"', v.IsPercent())
		for roundUp, want := range map[bool]int{false: c.down, true: c.up} {
			n, err := v.Scale(10, roundUp)
			require.NoError(t, err)
			assert.Equal(t, want, n, c.json)
		}
	}
	for _, text := range []string{`"5"`, `""`, `"2.5%"`} {
		_, err := decode[kube.IntOrPercent](t, text).Scale(10, true)
		assert.ErrorContains(t, err, text)
	}
	assert.ErrorContains(t, json.Unmarshal([]byte(`{"minAvailable": 1.5}`), new(kube.PodDisruptionBudgetSpec)), "minAvailable")
}

func TestKeys(t *testing.T) {
	meta := kube.ObjectMeta{Namespace: "shop", Name: "x"}
	for want, object := range map[string]kube.Object{
		"Pod shop/x":                   &kube.Pod{ObjectMeta: meta},
		"Service shop/x":               &kube.Service{ObjectMeta: meta},
		"PersistentVolumeClaim shop/x": &kube.PersistentVolumeClaim{ObjectMeta: meta},
		"PodDisruptionBudget shop/x":   &kube.PodDisruptionBudget{ObjectMeta: meta},
		"CloneSet shop/x":              &kube.Workload{TypeMeta: kube.TypeMeta{Kind: "CloneSet"}, ObjectMeta: meta},
		"Node x":                       &kube.Node{ObjectMeta: meta},
		"Namespace x":                  &kube.Namespace{ObjectMeta: meta},
		"PersistentVolume x":           &kube.PersistentVolume{ObjectMeta: meta},
		"CSINode x":                    &kube.CSINode{ObjectMeta: meta},
		"PriorityClass x":              &kube.PriorityClass{ObjectMeta: meta},
	} {
		assert.Equal(t, want, object.Key().String())
		assert.Equal(t, meta, *object.Meta())
	}
}

func TestWorkloadReplicas(t *testing.T) {
	for text, want := range map[string]int{
		`{"kind": "Deployment"}`:                                         1,
		`{"kind": "StatefulSet", "spec": {"replicas": 0}}`:               0,
		`{"kind": "Job", "spec": {"parallelism": 4}}`:                    4,
		`{"kind": "DaemonSet", "status": {"desiredNumberScheduled": 6}}`: 6,
	} {
		assert.Equal(t, want, decode[kube.Workload](t, text).Replicas(), text)
	}
}

func TestAReplicationControllerDoesNotSelectEverything(t *testing.T) {
	rc := decode[kube.Workload](t, `{"kind": "ReplicationController", "spec": {"selector": {"app": "a"}, "template": {"metadata": {"labels": {"app": "a"}}}}}`)
	assert.True(t, rc.Selector().Matches(map[string]string{"app": "a"}))
	assert.False(t, rc.Selector().Matches(map[string]string{"app": "b"}))
	assert.Nil(t, new(kube.Workload).Selector())

	rs := decode[kube.Workload](t, `{"spec": {"selector": {"matchLabels": {"app": "b"}}}}`)
	assert.Same(t, rs.Spec.Selector, rs.Selector())
}

func TestNodeReady(t *testing.T) {
	assert.True(t, decode[kube.Node](t, `{"status": {"conditions": [{"type": "DiskPressure", "status": "False"}, {"type": "Ready", "status": "True"}]}}`).Ready())
	assert.False(t, decode[kube.Node](t, `{"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}`).Ready())
}
