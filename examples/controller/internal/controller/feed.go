package controller

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podmove/podmove/examples/controller/convert"
	"github.com/podmove/podmove/migration/kube"
)

// CacheOptions makes informers that start from a current list, and keep podmove's
// small objects in place of Kubernetes' whole ones.
func CacheOptions() cache.Options {
	return cache.Options{
		SyncPeriod:       new(time.Duration(0)),
		DefaultTransform: toEntry,
		NewInformer: func(lw toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
			return toolscache.NewSharedIndexInformer(current(lw), kind, resync, indexers)
		},
	}
}

// current keeps an informer from starting at "any version". A new leader must see
// the admissions of the one before, or it would give their slots out again.
func current(lw toolscache.ListerWatcher) *toolscache.ListWatch {
	inner := toolscache.ToListerWatcherWithContext(lw)
	return &toolscache.ListWatch{
		WatchFuncWithContext: inner.WatchWithContext,
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			if options.ResourceVersion == "0" {
				options.ResourceVersion = ""
			}
			return inner.ListWithContext(ctx, options)
		},
	}
}

// An entry is what an informer stores: an object's identity, and either the
// object in podmove's types or the reason why it has no such form.
type entry struct {
	metav1.PartialObjectMetadata
	object kube.Object
	err    error
}

// toEntry never fails, since an error here would hold up every object of the kind.
func toEntry(item any) (any, error) {
	in, ok := item.(client.Object)
	if _, done := item.(*entry); done || !ok {
		return item, nil
	}
	e := new(entry)
	e.SetGroupVersionKind(in.GetObjectKind().GroupVersionKind())
	e.Namespace, e.Name, e.UID, e.ResourceVersion = in.GetNamespace(), in.GetName(), in.GetUID(), in.GetResourceVersion()
	e.object, e.err = convert.Object(in)
	return e, nil
}

// feed starts the informers, and returns once the mirror holds all that they listed.
func feed(ctx context.Context, informers cache.Informers, m *mirror, custom []schema.GroupVersionKind) error {
	kinds := []client.Object{
		new(corev1.Pod), new(corev1.Node), new(corev1.Namespace), new(corev1.Service),
		new(corev1.PersistentVolume), new(corev1.PersistentVolumeClaim), new(corev1.ReplicationController),
		new(appsv1.Deployment), new(appsv1.ReplicaSet), new(appsv1.StatefulSet), new(appsv1.DaemonSet),
		new(batchv1.Job), new(policyv1.PodDisruptionBudget), new(schedulingv1.PriorityClass), new(storagev1.CSINode),
	}
	// A typed list fails as a whole when one item does not decode, and a CRD lets such items in.
	for _, kind := range custom {
		u := new(unstructured.Unstructured)
		u.SetGroupVersionKind(kind)
		kinds = append(kinds, u)
	}
	var synced []toolscache.InformerSynced
	for _, kind := range kinds {
		informer, err := informers.GetInformer(ctx, kind, cache.BlockUntilSynced(false))
		if err != nil {
			return fmt.Errorf("watching %T: %w", kind, err)
		}
		handler, err := informer.AddEventHandler(m)
		if err != nil {
			return fmt.Errorf("watching %T: %w", kind, err)
		}
		synced = append(synced, handler.HasSynced)
	}
	if !toolscache.WaitForCacheSync(ctx.Done(), synced...) {
		return ctx.Err()
	}
	return nil
}
