package e2e

import (
	"context"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// A watcher hears of each change to an object. old is nil for a new object, and next for a deleted one.
type watcher func(old, next kube.Object)

// A mirror is the tests' own view of the cluster. It shares no code with the
// controller's, and takes the JSON route.
type mirror struct {
	mu       sync.Mutex
	objects  map[kube.Key]kube.Object
	state    *cluster.State
	watchers []watcher
	unready  map[string]bool // namespaces whose pods the kubelet no longer starts
}

func newMirror(ctx context.Context, t *testing.T, client dynamic.Interface, reservations bool) *mirror {
	m := &mirror{objects: map[kube.Key]kube.Object{}, state: cluster.New(), unready: map[string]bool{}}
	resources := map[string][]string{
		"v1":                 {"pods", "nodes", "namespaces", "persistentvolumes", "persistentvolumeclaims"},
		"apps/v1":            {"deployments", "replicasets", "statefulsets"},
		"policy/v1":          {"poddisruptionbudgets"},
		"storage.k8s.io/v1":  {"csinodes"},
		migration.APIVersion: {"podmigrationjobs"},
	}
	if reservations {
		resources[reservation.APIVersion] = append(resources[reservation.APIVersion], "reservations")
	}
	var synced []cache.InformerSynced
	for apiVersion, plurals := range resources {
		for _, plural := range plurals {
			r := client.Resource(schema.FromAPIVersionAndKind(apiVersion, "").GroupVersion().WithResource(plural))
			_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
				ListerWatcher: plainLists{&cache.ListWatch{
					ListWithContextFunc:  func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return r.List(ctx, o) },
					WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) { return r.Watch(ctx, o) },
				}},
				ObjectType: new(unstructured.Unstructured),
				Handler: cache.ResourceEventHandlerFuncs{
					AddFunc:    func(item any) { m.change(item, false) },
					UpdateFunc: func(_, item any) { m.change(item, false) },
					DeleteFunc: func(item any) { m.change(item, true) },
				},
			})
			go informer.RunWithContext(ctx)
			synced = append(synced, informer.HasSynced)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	require.True(t, cache.WaitForCacheSync(ctx.Done(), synced...), "listing the cluster")
	return m
}

// plainLists spares the attempt at a streaming list, which this etcd refuses.
type plainLists struct{ *cache.ListWatch }

func (plainLists) IsWatchListSemanticsUnSupported() bool { return true }

func (m *mirror) change(item any, deleted bool) {
	if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
		item = missed.Obj
	}
	data, _ := item.(*unstructured.Unstructured).MarshalJSON()
	next, err := migration.Decode(data)
	if err != nil { // one test makes such objects
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	old := m.objects[next.Key()]
	if deleted {
		delete(m.objects, next.Key())
		m.state.Delete(next)
		old, next = next, nil
	} else {
		m.objects[next.Key()] = next
		m.state.Set(next)
	}
	for _, w := range m.watchers {
		w(old, next)
	}
}

// watch tells w of the objects so far, and then of each change. It is called with the mirror locked.
func (m *mirror) watch(w watcher) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, object := range m.objects {
		w(nil, object)
	}
	m.watchers = append(m.watchers, w)
}

func (m *mirror) get(key kube.Key) kube.Object {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.objects[key]
}

func (m *mirror) all() []kube.Object {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.objects))
}

// keepUnready stops the kubelet from starting any more pods in a namespace.
func (m *mirror) keepUnready(namespace string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unready[namespace] = true
}
