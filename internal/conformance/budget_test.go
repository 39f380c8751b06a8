package conformance

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/kubernetes/pkg/controller/disruption"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

func named(name string, owners ...metav1.OwnerReference) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name), Generation: 1, OwnerReferences: owners}
}

func controlledBy(kind, name string) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "apps/v1", Kind: kind, Name: name, UID: types.UID(name), Controller: new(true)}
}

// drawWorkloads draws a Deployment in mid-rollout, and one of each other kind that drawReplica names.
func drawWorkloads(t *rapid.T) []runtime.Object {
	replicas := func() *int32 { return new(pick[int32](t, 1, 2, 3, 0)) }
	kind := func(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "apps/v1", Kind: kind} }
	set := func(meta metav1.ObjectMeta) runtime.Object {
		return &appsv1.ReplicaSet{TypeMeta: kind("ReplicaSet"), ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Replicas: replicas()}}
	}
	return []runtime.Object{
		&appsv1.Deployment{TypeMeta: kind("Deployment"), ObjectMeta: named("web"), Spec: appsv1.DeploymentSpec{Replicas: replicas()}},
		set(named("web-1", controlledBy("Deployment", "web"))), set(named("web-2", controlledBy("Deployment", "web"))), set(named("solo")),
		set(named("orphan", controlledBy("Deployment", "deleted"))), set(named("canary", controlledBy("Rollout", "unseen"))),
		&appsv1.StatefulSet{TypeMeta: kind("StatefulSet"), ObjectMeta: named("db"), Spec: appsv1.StatefulSetSpec{Replicas: replicas()}},
		&appsv1.DaemonSet{TypeMeta: kind("DaemonSet"), ObjectMeta: named("logs")},
	}
}

func drawReplica(t *rapid.T, name string) *corev1.Pod {
	owner := pick(t, controlledBy("ReplicaSet", "web-1"), controlledBy("ReplicaSet", "web-2"), controlledBy("ReplicaSet", "solo"), controlledBy("StatefulSet", "db"))
	pod := &corev1.Pod{ObjectMeta: named(name, owner), Spec: corev1.PodSpec{NodeName: "n0"}, Status: corev1.PodStatus{Phase: corev1.PodRunning}}
	if oneIn(t, 8) {
		pod.OwnerReferences = pick(t, nil, []metav1.OwnerReference{pick(t,
			controlledBy("DaemonSet", "logs"), controlledBy("ReplicaSet", "gone"), controlledBy("ReplicaSet", "orphan"), controlledBy("ReplicaSet", "canary"))})
	}
	pod.Labels = map[string]string{"app": pick(t, "web", "web", "web", "db")}
	switch below(t, 16) {
	case 11, 12, 13:
		return pod
	case 14:
		pod.Status.Phase = pick(t, corev1.PodPending, corev1.PodSucceeded, corev1.PodFailed)
		return pod
	case 15:
		pod.DeletionTimestamp = new(metav1.NewTime(epoch))
	}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	return pod
}

func drawReplicas(t *rapid.T) (pods []*corev1.Pod) {
	for i := range 1 + below(t, 8) {
		pods = append(pods, drawReplica(t, fmt.Sprint("p", i)))
	}
	return pods
}

func drawBudget(t *rapid.T, name string) *policyv1.PodDisruptionBudget {
	b := &policyv1.PodDisruptionBudget{ObjectMeta: named(name)}
	b.Spec.Selector = pick(t, &metav1.LabelSelector{}, &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}, drawPodSelector(t))
	b.Spec.UnhealthyPodEvictionPolicy = pick(t, nil, new(policyv1.IfHealthyBudget), new(policyv1.AlwaysAllow))
	switch value := intstr.Parse(pick(t, "0", "1", "2", "5", "0%", "34%", "50%", "100%")); {
	case oneIn(t, 16):
	case oneIn(t, 2):
		b.Spec.MinAvailable = &value
	default:
		b.Spec.MaxUnavailable = &value
	}
	return b
}

// clientOf is a fake client without field management, which would take most of the time.
// Its watches are silent: a fake reports even a write that changes nothing, and a
// controller would answer that with another, for ever.
func clientOf(t require.TestingT, objects ...runtime.Object) *fake.Clientset {
	tracker, client := clienttesting.NewObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder()), new(fake.Clientset)
	for _, o := range objects {
		require.NoError(t, tracker.Add(o))
	}
	client.AddReactor("*", "*", clienttesting.ObjectReaction(tracker))
	client.AddWatchReactor("*", func(clienttesting.Action) (bool, watch.Interface, error) { return true, watch.NewFake(), nil })
	return client
}

func storedBudget(t require.TestingT, client *fake.Clientset, name string) *policyv1.PodDisruptionBudget {
	b, err := client.PolicyV1().PodDisruptionBudgets("shop").Get(context.Background(), name, metav1.GetOptions{})
	require.NoError(t, err)
	return b
}

// counted runs Kubernetes' disruption controller until it is idle, at the time epoch.
func counted(t *rapid.T, b *policyv1.PodDisruptionBudget, objects []runtime.Object) (result *policyv1.PodDisruptionBudget) {
	rapid.SyncTest(t, func(t *rapid.T) {
		require.True(t, time.Now().Equal(epoch))
		client := clientOf(t, append(objects, b)...)
		ctx, stop := context.WithCancel(context.Background())
		factory := informers.NewSharedInformerFactory(client, 0)
		core, apps := factory.Core().V1(), factory.Apps().V1()
		controller := disruption.NewDisruptionController(ctx, core.Pods(), factory.Policy().V1().PodDisruptionBudgets(), core.ReplicationControllers(),
			apps.ReplicaSets(), apps.Deployments(), apps.StatefulSets(), client, meta.NewDefaultRESTMapper(nil), nil, nil)
		factory.Start(ctx.Done())
		synctest.Wait()
		go controller.Run(ctx)
		synctest.Wait()
		result = storedBudget(t, client, b.Name)
		stop()
		factory.Shutdown()
	})
	return result
}

func stateOf(t *rapid.T, workloads []runtime.Object, pods []*corev1.Pod, budgets ...*policyv1.PodDisruptionBudget) *cluster.State {
	return cluster.New(appendAs[kube.PodDisruptionBudget](t, appendAs[kube.Pod](t, appendAs[kube.Workload](t, nil, workloads), pods), budgets)...)
}

func TestBudgetStatus(t *testing.T) {
	utilruntime.ErrorHandlers = nil // the default one sleeps by the real clock
	seen := census{}
	rapid.Check(t, func(t *rapid.T) {
		workloads, pods, b := drawWorkloads(t), drawReplicas(t), drawBudget(t, "budget")
		b.Status.DisruptedPods = map[string]metav1.Time{}
		for range below(t, 3) {
			b.Status.DisruptedPods[pick(t, "p0", "p1", "gone")] = metav1.NewTime(epoch.Add(-pick(t, 0, 119*time.Second, 121*time.Second)))
		}
		objects := slices.Clone(workloads)
		for _, pod := range pods {
			objects = append(objects, pod)
		}
		want := as[kube.PodDisruptionBudget](t, counted(t, b, objects)).Status
		got := migration.CountBudget(stateOf(t, workloads, pods), as[kube.PodDisruptionBudget](t, b), epoch).Status
		require.Equal(t, text(t, want), text(t, got), "%s over %s and %s", text(t, b), text(t, pods), text(t, workloads))
		if want.ObservedGeneration == 0 {
			seen["uncountable"]++
		} else {
			seen.note(want.DisruptionsAllowed > 0, "some allowed", "none allowed")
		}
	})
	seen.expect(t, "some allowed", "none allowed", "uncountable")
}

// Each pod is evicted in turn, so that budgets run out.
func TestBudgetDecisions(t *testing.T) {
	api, seen := newEvictionAPI(t), census{}
	rapid.Check(t, func(t *rapid.T) {
		pods := drawReplicas(t)
		var budgets []*policyv1.PodDisruptionBudget
		var objects []runtime.Object
		for i := range pick(t, 1, 1, 1, 2) {
			b := drawBudget(t, fmt.Sprint("b", i))
			b.Status = policyv1.PodDisruptionBudgetStatus{
				ObservedGeneration: pick[int64](t, 1, 1, 1, 1, 1, 0), DisruptionsAllowed: pick[int32](t, 0, 1, 2, 3, -1),
				CurrentHealthy: int32(below(t, 4)), DesiredHealthy: int32(below(t, 4)), DisruptedPods: map[string]metav1.Time{},
			}
			for j := range 2000 * (below(t, 128) / 127) { // one short of too many
				b.Status.DisruptedPods[fmt.Sprint(j)] = metav1.NewTime(epoch)
			}
			budgets, objects = append(budgets, b), append(objects, b)
		}
		client, state := clientOf(t, objects...), stateOf(t, nil, pods, budgets...)
		for _, theirs := range pods {
			want, pod := api.evict(t, client.PolicyV1(), theirs), state.Pod("shop", theirs.Name)
			require.Equal(t, want.Code == 201, evict.CheckBudgets(pod, state.Budgets(pod), 0, false).Verdict() == evict.Allow)
			got := evict.Simulate(pod, state.Budgets(pod), epoch)
			if got.Budget != nil {
				state.Set(got.Budget)
				got.Budget = nil
				seen["spent"]++
			}
			require.Equal(t, want, got, "%s under %s", text(t, pod), text(t, state.Budgets(pod)))
			for _, ours := range state.Budgets(pod) {
				stored := storedBudget(t, client, ours.Name).Status
				require.Equal(t, stored.DisruptionsAllowed, ours.Status.DisruptionsAllowed)
				require.Equal(t, slices.Sorted(maps.Keys(stored.DisruptedPods)), slices.Sorted(maps.Keys(ours.Status.DisruptedPods)))
			}
			seen[fmt.Sprint(want.Code)]++
		}
	})
	seen.expect(t, "201", "403", "429", "500", "spent")
}
