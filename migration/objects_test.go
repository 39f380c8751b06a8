package migration_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/internal/testenv"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

func TestEachKindHasItsPath(t *testing.T) {
	for _, path := range []string{
		"/api/v1/nodes/x", "/api/v1/namespaces/x", "/api/v1/persistentvolumes/x", "/api/v1/namespaces/n/pods/x",
		"/api/v1/namespaces/n/services/x", "/api/v1/namespaces/n/persistentvolumeclaims/x", "/api/v1/namespaces/n/replicationcontrollers/x",
		"/apis/apps/v1/namespaces/n/deployments/x", "/apis/apps/v1/namespaces/n/replicasets/x", "/apis/apps/v1/namespaces/n/statefulsets/x",
		"/apis/apps/v1/namespaces/n/daemonsets/x", "/apis/batch/v1/namespaces/n/jobs/x", "/apis/apps.kruise.io/v1alpha1/namespaces/n/clonesets/x",
		"/apis/policy/v1/namespaces/n/poddisruptionbudgets/x", "/apis/scheduling.k8s.io/v1/priorityclasses/x", "/apis/storage.k8s.io/v1/csinodes/x",
		"/apis/scheduling.koordinator.sh/v1alpha1/reservations/x", "/apis/scheduling.koordinator.sh/v1alpha1/podmigrationjobs/x",
	} {
		var found []string
		for kind := range strings.FieldsSeq(`Node Namespace PersistentVolume Pod Service PersistentVolumeClaim ReplicationController Deployment
			ReplicaSet StatefulSet DaemonSet Job CloneSet PodDisruptionBudget PriorityClass CSINode Reservation PodMigrationJob`) {
			object, err := migration.Decode([]byte(`{"kind": "` + kind + `", "metadata": {"namespace": "n", "name": "x"}}`))
			require.NoError(t, err)
			require.Equal(t, kind, object.Key().Kind)
			if migration.GetRequest(object.Key()).Path == path {
				found = append(found, kind)
			}
		}
		assert.Len(t, found, 1, path)
	}
	assert.Equal(t, "/api/v1/nodes/a%3Fwatch=1", migration.GetRequest(kube.Key{Kind: kube.KindNode, Name: "a?watch=1"}).Path)
}

func TestANamesakeKindOfAnotherGroupIsNotOurs(t *testing.T) {
	assert.Nil(t, migration.NewObject("serving.knative.dev/v1", "Service"))
	assert.Nil(t, migration.NewObject("batch.volcano.sh/v1alpha1", "Job"))
	assert.NotNil(t, migration.NewObject("apps.kruise.io/v1beta1", "StatefulSet"))
}

func TestDecodeNamesObjectAndField(t *testing.T) {
	for text, want := range map[string]string{
		`{"kind": "Pod", "metadata": {"namespace": "shop", "name": "x"}, "spec": {"overhead": {"cpu": "lots"}}}`: `Pod shop/x: spec.overhead: cannot read "lots"`,
		`{"kind": "Node", "metadata": {"name": "x", "labels": []}}`:                                              "Node x: metadata.labels",
		`{"kind": "ConfigMap"}`: "ConfigMap",
		`{"kind": `:             "unexpected end",
	} {
		_, err := migration.Decode([]byte(text))
		assert.ErrorContains(t, err, want)
	}
}

type watchEvent struct {
	deleted bool
	object  kube.Object
}

func watchStream(t *testing.T, file string) (events []watchEvent) {
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	for line := range strings.Lines(string(data)) {
		var event struct {
			Type   string
			Object json.RawMessage
		}
		require.NoError(t, json.Unmarshal([]byte(line), &event))
		object, err := migration.Decode(event.Object)
		require.NoError(t, err, file)
		events = append(events, watchEvent{event.Type == "DELETED", object})
	}
	return events
}

func TestEveryRecordedObjectDecodes(t *testing.T) {
	files, err := filepath.Glob(testenv.Sample(t, "live/*.jsonl"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		for _, e := range watchStream(t, file) {
			require.NotEmpty(t, e.object.Meta().UID)
			if job, ok := e.object.(*migration.Job); ok {
				require.NoError(t, job.Validate())
			}
		}
	}
}

// Koordinator evicted in both recordings. Each state before that is run through
// the controller, with the limits out of the way.
func TestTheRecordedTerminatingReservationGivesNoEviction(t *testing.T) {
	for file, wantEviction := range map[string]bool{"terminating-reservation.jsonl": false, "deployment.jsonl": true} {
		events, evictions, states := watchStream(t, testenv.Sample(t, "live/"+file)), 0, 0
		for n := 1; n <= len(events); n++ {
			if pod, ok := events[n-1].object.(*kube.Pod); ok && pod.Terminating() {
				break
			}
			r := newRig(t)
			r.configure(`{"skipCheckExpectedReplicas": true}`)
			for _, e := range events[:n] {
				r.put(patched(t, e.object, `{}`))
				if created := e.object.Meta().CreationTimestamp.Time(); created.After(r.now) {
					r.now = created
				}
				if room := r.state.Reservation(e.object.Meta().Name); room != nil && room.Status.NodeName != "" {
					r.edit(r.state.Node("a"), `{"metadata": {"name": %q}, "status": {"allocatable": {"memory": "8Gi"}}}`, room.Status.NodeName)
				}
			}
			states += len(r.jobs)
			r.run()
			evictions += r.count(migration.EvictPod)
		}
		assert.Positive(t, states, file)
		assert.Equal(t, wantEviction, evictions > 0, file)
	}
}
