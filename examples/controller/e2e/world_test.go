package e2e

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/sim"
)

// A world is where a scenario plays: on the control plane, or in the simulator.
type world interface {
	create(manifest []byte)
	// createAll takes a file that is meant for kubectl create.
	createAll(file []byte)
	patch(key kube.Key, subresource, patch string)
	delete(kube.Key)
	get(kube.Key) kube.Object
	all() []kube.Object
	// dump is the cluster as a List, with only this namespace and its nodes if there are others.
	dump(namespace string) []byte
	watch(watcher)
	keepUnready(namespace string)
	// until lets the world run, and reports whether done came true.
	until(done func() bool) bool
	// idle lets some time pass.
	idle(time.Duration)
}

type realWorld struct {
	*plane
	t *testing.T
}

func (w realWorld) create(manifest []byte) {
	var head struct {
		Kind     string
		Metadata struct{ Namespace string }
	}
	require.NoError(w.t, json.Unmarshal(manifest, &head))
	stored := w.must(w.t, post(collection(head.Kind, head.Metadata.Namespace), manifest))
	object, err := migration.Decode(stored)
	require.NoError(w.t, err)
	if head.Kind == kube.KindNamespace {
		eventually(w.t, "the namespace's ServiceAccount", func() bool {
			_, err := w.send(w.t.Context(), migration.Request{Method: http.MethodGet, Path: migration.GetRequest(object.Key()).Path + "/serviceaccounts/default"})
			return err == nil
		})
	}
}

func (w realWorld) createAll(file []byte) { w.kubectl(w.t, file, "create", "-f", "-") }

func (w realWorld) patch(key kube.Key, subresource, patch string) {
	w.must(w.t, mergePatch(key, subresource, "%s", patch))
}

func (w realWorld) delete(key kube.Key) {
	w.must(w.t, migration.Request{Method: http.MethodDelete, Path: migration.GetRequest(key).Path})
}

func (w realWorld) dump(namespace string) []byte {
	return w.kubectl(w.t, nil, "get", "--output=json", "--namespace="+namespace, "--selector=scene="+namespace,
		"nodes,pods,deployments,replicasets,statefulsets")
}

func (w realWorld) until(done func() bool) bool {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func (realWorld) idle(d time.Duration) { time.Sleep(d) }

type simWorld struct {
	*sim.World
	t        *testing.T
	watchers []watcher
	healthy  map[string]bool // by UID; nil until keepUnready
}

// simulate makes an empty world. When the test ends, the world runs to rest and
// must have broken none of the simulator's invariants.
func simulate(t *testing.T, config string, reservations bool) *simWorld {
	cfg, err := migration.ParseConfig(toJSON(t, config))
	require.NoError(t, err)
	if !reservations {
		cfg.SchedulerNames = []string{}
	}
	w := &simWorld{t: t}
	w.World, err = sim.New(sim.Scenario{
		Config: cfg,
		Broken: func(pod *kube.Pod) bool { return w.healthy != nil && !w.healthy[pod.UID] },
		OnChange: func(c sim.Change) {
			old, next := c.Old, c.Object
			if c.Type == sim.Deleted {
				old, next = c.Object, nil
			}
			for _, watcher := range w.watchers {
				watcher(old, next)
			}
		},
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, w.Run()) })
	return w
}

func (w *simWorld) create(manifest []byte) {
	object, err := migration.Decode(manifest)
	require.NoError(w.t, err)
	_, err = w.Create(object)
	require.NoError(w.t, err)
}

func (w *simWorld) createAll(file []byte) {
	for _, manifest := range manifests(w.t, file) {
		w.create(manifest)
	}
}

func (w *simWorld) patch(key kube.Key, _, patch string) { require.NoError(w.t, w.Patch(key, patch)) }
func (w *simWorld) delete(key kube.Key)                 { require.NoError(w.t, w.Delete(key)) }
func (w *simWorld) get(key kube.Key) kube.Object        { return w.Get(key) }
func (w *simWorld) all() []kube.Object                  { return w.Objects() }
func (w *simWorld) idle(d time.Duration)                { w.RunFor(d) }

func (w *simWorld) dump(string) []byte {
	list, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": w.Objects()})
	require.NoError(w.t, err)
	return list
}

func (w *simWorld) watch(watcher watcher) {
	for _, object := range w.Objects() {
		watcher(nil, object)
	}
	w.watchers = append(w.watchers, watcher)
}

func (w *simWorld) keepUnready(string) {
	w.healthy = map[string]bool{}
	for _, object := range w.Objects() {
		w.healthy[object.Meta().UID] = true
	}
}

func (w *simWorld) until(done func() bool) bool { return w.RunUntil(done) }

func (w *simWorld) crash() { require.True(w.t, w.Inject(sim.Crash, kube.Key{})) }
