package apidefaults_test

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/internal/apidefaults"
	"github.com/podmove/podmove/internal/testenv"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var now = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func decode(t require.TestingT, texts ...string) (objects []kube.Object) {
	for _, text := range texts {
		o, err := migration.Decode([]byte(text))
		require.NoError(t, err)
		objects = append(objects, o)
	}
	return objects
}

func complete(t *testing.T, texts ...string) []kube.Object {
	objects := decode(t, texts...)
	apidefaults.All(objects, now)
	return objects
}

func TestIdentity(t *testing.T) {
	objects := complete(t,
		`{"kind":"Pod","metadata":{"name":"a"}}`,
		`{"kind":"PodMigrationJob","metadata":{"generateName":"j-","namespace":"dropped"}}`,
		`{"kind":"PodMigrationJob","metadata":{"name":"j-00001"}}`,
		`{"kind":"Namespace","metadata":{"name":"shop"}}`)
	pod := objects[0].Meta()
	assert.Equal(t, "default", pod.Namespace)
	assert.Regexp(t, `^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`, pod.UID)
	assert.Equal(t, kube.At(now), pod.CreationTimestamp)
	assert.Equal(t, "j-00002", objects[1].Meta().Name)
	assert.Empty(t, objects[1].Meta().Namespace)
	assert.Equal(t, "shop", objects[3].Meta().Labels["kubernetes.io/metadata.name"])
}

func TestOwners(t *testing.T) {
	objects := complete(t,
		`{"kind":"Pod","metadata":{"name":"a","ownerReferences":[{"kind":"ReplicaSet","name":"typed"}]}}`,
		`{"kind":"Pod","metadata":{"name":"b","ownerReferences":[{"kind":"ReplicaSet","name":"dumped"}]}}`,
		`{"kind":"Pod","metadata":{"name":"c","ownerReferences":[{"kind":"ReplicaSet","name":"typed","controller":false}]}}`,
		`{"kind":"ReplicaSet","metadata":{"name":"typed"}}`,
		`{"kind":"ReplicaSet","metadata":{"name":"dumped","uid":"u"}}`)
	assert.Equal(t, objects[3].Meta().UID, objects[0].Meta().Controller().UID)
	assert.Equal(t, "u", objects[1].Meta().Controller().UID)
	assert.Nil(t, objects[2].Meta().Controller())
}

func TestPodStatus(t *testing.T) {
	for _, c := range []struct {
		rest  string
		phase kube.PodPhase
		ready bool
	}{
		{`"spec":{}`, kube.PodPending, false},
		{`"spec":{"nodeName":"n"}`, kube.PodRunning, true},
		{`"spec":{"nodeName":"n"},"status":{"phase":"Running"}`, kube.PodRunning, true},
		{`"spec":{"nodeName":"n"},"status":{"phase":"Pending"}`, kube.PodPending, false},
		{`"spec":{"nodeName":"n"},"status":{"conditions":[{"type":"Ready","status":"False"}]}`, kube.PodRunning, false},
	} {
		pod := complete(t, `{"kind":"Pod","metadata":{"name":"a"},`+c.rest+`}`)[0].(*kube.Pod)
		assert.Equal(t, c.phase, pod.Status.Phase, c.rest)
		assert.Equal(t, c.ready, pod.Ready(), c.rest)
	}
}

func TestPriorityAndRequests(t *testing.T) {
	objects := complete(t,
		`{"kind":"Pod","metadata":{"name":"a"},"spec":{"containers":[{"name":"c","resources":{"limits":{"cpu":2}}}]}}`,
		`{"kind":"Pod","metadata":{"name":"b"},"spec":{"priorityClassName":"high"}}`,
		`{"kind":"Pod","metadata":{"name":"c"},"spec":{"priorityClassName":"system-node-critical"}}`,
		`{"kind":"PriorityClass","metadata":{"name":"high"},"value":9}`,
		`{"kind":"PriorityClass","metadata":{"name":"usual"},"value":3,"globalDefault":true}`)
	for i, want := range []int32{3, 9, 2_000_001_000} {
		assert.Equal(t, want, *objects[i].(*kube.Pod).Spec.Priority)
	}
	assert.EqualValues(t, 2, objects[0].(*kube.Pod).Requests()["cpu"].Value())
}

func TestNode(t *testing.T) {
	objects := complete(t,
		`{"kind":"Node","metadata":{"name":"typed"},"status":{"capacity":{"cpu":4}}}`,
		`{"kind":"Node","metadata":{"name":"dumped","uid":"u"},"status":{"allocatable":{"pods":0},"conditions":[{"type":"Ready","status":"False"}]}}`)
	typed, dumped := objects[0].(*kube.Node), objects[1].(*kube.Node)
	assert.True(t, typed.Ready())
	assert.EqualValues(t, 4, typed.Status.Allocatable["cpu"].Value())
	assert.EqualValues(t, 110, typed.Status.Allocatable["pods"].Value())
	assert.Equal(t, "typed", typed.Labels["kubernetes.io/hostname"])
	assert.False(t, dumped.Ready())
	assert.True(t, dumped.Status.Allocatable["pods"].IsZero())
	assert.Empty(t, dumped.Labels)
}

func TestOneEditsInPlace(t *testing.T) {
	labels := map[string]string{"a": "b"}
	node := &kube.Node{ObjectMeta: kube.ObjectMeta{Name: "n", Labels: labels}}
	apidefaults.One(node, now)
	assert.True(t, node.Ready())
	assert.Len(t, node.Labels, 2)
	assert.Len(t, labels, 1)
}

func TestNow(t *testing.T) {
	assert.Equal(t, 2026, apidefaults.Now(nil).Year())
	assert.Equal(t, now, apidefaults.Now(decode(t,
		`{"kind":"Node","metadata":{"creationTimestamp":"2026-03-01T00:00:00Z"}}`,
		`{"kind":"Node","metadata":{"creationTimestamp":"2025-03-01T00:00:00Z"}}`)))
}

func TestAllLeavesInputAloneAndIsIdempotent(t *testing.T) {
	object := rapid.Custom(func(t *rapid.T) string {
		pick := func(label string, from ...string) string { return rapid.SampledFrom(from).Draw(t, label) }
		return `{"kind":"` + pick("kind", "Pod", "Node", "ReplicaSet", "Namespace", "PodMigrationJob") + `","metadata":{` +
			pick("name", `"name":"a"`, `"generateName":"a"`, `"name":"b","uid":"u","namespace":"n"`) +
			pick("more", ``, `,"labels":{"k":"v"}`, `,"ownerReferences":[{"kind":"ReplicaSet","name":"a"}]`) + `}` +
			pick("spec", ``, `,"spec":{"nodeName":"a","containers":[{"resources":{"limits":{"cpu":1}}}]}`) +
			pick("status", ``, `,"status":{"capacity":{"cpu":1}}`, `,"status":{"conditions":[{"type":"X"}]}`) + `}`
	})
	rapid.Check(t, func(t *rapid.T) {
		given := decode(t, rapid.SliceOfN(object, 1, 6).Draw(t, "objects")...)
		before, err := json.Marshal(given)
		require.NoError(t, err)
		once := slices.Clone(given)
		apidefaults.All(once, now)
		after, err := json.Marshal(given)
		require.NoError(t, err)
		require.Equal(t, string(before), string(after))

		twice := slices.Clone(once)
		apidefaults.All(twice, now.Add(time.Hour))
		for i := range once {
			require.Same(t, once[i], twice[i])
		}
	})
}
