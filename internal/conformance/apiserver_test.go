package conformance

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	policyclient "k8s.io/client-go/kubernetes/typed/policy/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kubernetes/pkg/apis/core"
	"k8s.io/kubernetes/pkg/apis/policy"
	podstorage "k8s.io/kubernetes/pkg/registry/core/pod/storage"

	"github.com/podmove/podmove/evict"
)

// An evictionAPI is the API server's eviction handler. In place of etcd it has a
// storage that always finds one pod and takes every write without keeping it.
type evictionAPI struct {
	storage.Interface
	policyclient.PodDisruptionBudgetsGetter
	pod     *core.Pod
	handler *podstorage.EvictionREST
}

func newEvictionAPI(t *testing.T) *evictionAPI {
	api := new(evictionAPI)
	pods, err := podstorage.NewStorage(generic.RESTOptions{
		ResourcePrefix: "pods", StorageConfig: &storagebackend.ConfigForResource{},
		Decorator: func(*storagebackend.ConfigForResource, string, func(runtime.Object) (string, error), func() runtime.Object,
			func() runtime.Object, storage.AttrFunc, storage.IndexerFuncs, *cache.Indexers) (storage.Interface, factory.DestroyFunc, error) {
			return api, func() {}, nil
		},
	}, nil, nil, api, nil)
	require.NoError(t, err)
	api.handler = pods.Eviction
	return api
}

func (*evictionAPI) ReadinessCheck() error        { return nil }
func (*evictionAPI) Versioner() storage.Versioner { return storage.APIObjectVersioner{} }

func (a *evictionAPI) Get(_ context.Context, _ string, _ storage.GetOptions, out runtime.Object) error {
	a.pod.DeepCopyInto(out.(*core.Pod))
	return nil
}

func (a *evictionAPI) GuaranteedUpdate(ctx context.Context, key string, out runtime.Object, _ bool, _ *storage.Preconditions, _ storage.UpdateFunc, _ runtime.Object) error {
	return a.Get(ctx, key, storage.GetOptions{}, out)
}

func (a *evictionAPI) Delete(ctx context.Context, key string, out runtime.Object, _ *storage.Preconditions, _ storage.ValidateObjectFunc, _ runtime.Object, _ storage.DeleteOptions) error {
	return a.Get(ctx, key, storage.GetOptions{}, out)
}

// evict returns the handler's answer, without the budget.
func (a *evictionAPI) evict(t require.TestingT, budgets policyclient.PodDisruptionBudgetsGetter, pod *corev1.Pod) evict.Answer {
	a.PodDisruptionBudgetsGetter, a.pod = budgets, internal(t, pod)
	result, err := a.handler.Create(request.WithNamespace(context.Background(), pod.Namespace), pod.Name,
		&policy.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}, nil, &metav1.CreateOptions{})
	status, _ := result.(*metav1.Status)
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status = &refusal.ErrStatus
	}
	require.NotNil(t, status, err)
	if status.Status == metav1.StatusSuccess {
		return evict.Answer{Code: 201}
	}
	answer := evict.Answer{Code: int(status.Code), Message: status.Message}
	if d := status.Details; d != nil && len(d.Causes) > 0 {
		answer.Cause, answer.RetryAfter = d.Causes[0].Message, time.Duration(d.RetryAfterSeconds)*time.Second
	}
	return answer
}
