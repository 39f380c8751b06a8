package conformance

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"pgregory.net/rapid"
	"sigs.k8s.io/descheduler/pkg/api"
	frameworkfake "sigs.k8s.io/descheduler/pkg/framework/fake"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/defaultevictor"
	frameworktypes "sigs.k8s.io/descheduler/pkg/framework/types"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

func drawEvictorArgs(t *rapid.T) *defaultevictor.DefaultEvictorArgs {
	var lists defaultevictor.PodProtections
	for _, p := range []defaultevictor.PodProtection{"PodsWithLocalStorage", "DaemonSetPods", "SystemCriticalPods", "FailedBarePods"} {
		if oneIn(t, 4) {
			lists.DefaultDisabled = append(lists.DefaultDisabled, p)
		}
	}
	for _, p := range []defaultevictor.PodProtection{"PodsWithPVC", "PodsWithoutPDB", "PodsWithResourceClaims"} {
		if oneIn(t, 3) {
			lists.ExtraEnabled = append(lists.ExtraEnabled, p)
		}
	}
	if slices.Contains(lists.ExtraEnabled, "PodsWithPVC") && oneIn(t, 2) {
		lists.Config = &defaultevictor.PodProtectionsConfig{PodsWithPVC: &defaultevictor.PodsWithPVCConfig{
			ProtectedStorageClasses: []defaultevictor.ProtectedStorageClass{{Name: "fast"}},
		}}
	}
	args := &defaultevictor.DefaultEvictorArgs{PodProtections: lists}
	if oneIn(t, 4) { // the older form
		args = as[defaultevictor.DefaultEvictorArgs](t, map[string]bool{
			"evictLocalStoragePods": oneIn(t, 4), "evictDaemonSetPods": oneIn(t, 4), "evictSystemCriticalPods": oneIn(t, 4),
			"evictFailedBarePods": oneIn(t, 2), "ignorePvcPods": oneIn(t, 2), "ignorePodsWithoutPDB": oneIn(t, 4),
		})
	}
	args.PriorityThreshold = pick(t, nil, nil, &api.PriorityThreshold{Value: new(int32(100))}, &api.PriorityThreshold{Name: "high"})
	args.NoEvictionPolicy = pick[defaultevictor.NoEvictionPolicy](t, "", "Preferred", "Mandatory", "Mandatory")
	if oneIn(t, 8) {
		args.LabelSelector = drawPodSelector(t)
	}
	if oneIn(t, 8) {
		args.NamespaceLabelSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"team": pick(t, "a", "b")}}
	}
	if oneIn(t, 4) {
		args.MinReplicas = pick[uint](t, 1, 3, 4, 5)
	}
	if oneIn(t, 4) {
		args.MinPodAge = &metav1.Duration{Duration: time.Hour}
	}
	return args
}

func drawProtected(t *rapid.T, name string, now time.Time) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: named(name), Spec: corev1.PodSpec{NodeName: "n0"}, Status: corev1.PodStatus{Phase: corev1.PodRunning}}
	pod.Labels, pod.Annotations = map[string]string{"app": drawApp(t)}, map[string]string{}
	switch below(t, 16) {
	case 14:
		pod.Status.Phase = pick(t, corev1.PodRunning, corev1.PodFailed, corev1.PodFailed, corev1.PodSucceeded)
	case 15:
		pod.OwnerReferences = []metav1.OwnerReference{controlledBy("DaemonSet", "logs")}
	default:
		pod.OwnerReferences = []metav1.OwnerReference{controlledBy("ReplicaSet", pick(t, "web", "db"))}
	}
	if !oneIn(t, 8) {
		pod.Status.StartTime = new(metav1.NewTime(now.Add(-pick(t, 2*time.Hour, 2*time.Hour, 2*time.Hour, time.Minute))))
	}
	pod.Spec.Priority = pick(t, nil, new(int32(0)), new(int32(99)), new(pick[int32](t, 100, 100, 1_999_999_999, 2_000_000_000)))
	volume := func(source corev1.VolumeSource) {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: fmt.Sprint("v", len(pod.Spec.Volumes)), VolumeSource: source})
	}
	for range below(t, 3) {
		switch below(t, 16) {
		case 0, 1, 2, 3:
			volume(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pick(t, "fast", "slow", "slow", "classless", "gone")}})
		case 4:
			volume(corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}})
		case 5:
			volume(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: pick(t, "", corev1.StorageMediumMemory)}})
		case 6:
			volume(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/var"}})
		case 7, 8, 9:
			pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}}
		case 10:
			pod.Annotations["descheduler.alpha.kubernetes.io/prefer-no-eviction"] = pick(t, "", "true", "false")
		case 11:
			pod.Annotations["kubernetes.io/config.source"] = pick(t, "api", "file", "file", "")
		case 12:
			pod.Annotations["kubernetes.io/config.mirror"] = pick(t, "", "hash")
		case 13:
			pod.DeletionTimestamp = new(metav1.NewTime(now))
		default:
			pod.Annotations[evict.AnnotationEvict] = pick(t, "", "true", "true", "False")
		}
	}
	return pod
}

// asWeReadIt is the pod with our stated differences taken out: the annotation
// waives nothing if it says "false", or on a mirror, static or terminating pod.
func asWeReadIt(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	_, mirror := pod.Annotations["kubernetes.io/config.mirror"]
	source, sourced := pod.Annotations["kubernetes.io/config.source"]
	if mirror || sourced && source != "api" || pod.DeletionTimestamp != nil || pod.Annotations[evict.AnnotationEvict] == "False" {
		delete(pod.Annotations, evict.AnnotationEvict)
	}
	return pod
}

// The DefaultEvictor's arguments are read as our configuration, and the question
// is put as a descheduler plugin would put it. Budgets and limits are ours alone.
func TestProtections(t *testing.T) {
	shared := []evict.Code{
		evict.CodeMirrorPod, evict.CodeStaticPod, evict.CodeTerminating, evict.CodeBarePods, evict.CodeDaemonSet, evict.CodeSystemCritical,
		evict.CodePriorityThreshold, evict.CodeLocalStorage, evict.CodePVC, evict.CodeResourceClaims, evict.CodeNoBudget, evict.CodeLabelSelector,
		evict.CodeNamespaces, evict.CodeMinReplicas, evict.CodeMinPodAge, evict.CodePreferNoEviction,
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: map[string]string{"team": "a"}}}
	class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 100}
	var claims []*corev1.PersistentVolumeClaim
	for name, class := range map[string]string{"fast": "fast", "slow": "slow", "classless": ""} {
		claims = append(claims, &corev1.PersistentVolumeClaim{ObjectMeta: named(name), Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: &class}})
	}
	client, now := clientOf(t, class), time.Now() // the DefaultEvictor reads the real clock
	seen, alone := census{}, census{}
	rapid.Check(t, func(t *rapid.T) {
		args, budgets := drawEvictorArgs(t), []*policyv1.PodDisruptionBudget{drawBudget(t, "budget")}
		require.NoError(t, defaultevictor.ValidateDefaultEvictorArgs(args))
		var pods []*corev1.Pod
		for i := range 8 {
			pods = append(pods, drawProtected(t, fmt.Sprint("p", i), now))
		}

		factory := informers.NewSharedInformerFactory(client, 0)
		plugin, err := defaultevictor.New(context.Background(), args, &frameworkfake.HandleImpl{ClientsetImpl: client, SharedInformerFactoryImpl: factory})
		require.NoError(t, err)
		evictor := plugin.(frameworktypes.EvictorPlugin)
		// One more difference: towards minReplicas we do not count pods that are terminating.
		fill(t, factory.Core().V1().Pods().Informer(), slices.DeleteFunc(slices.Clone(pods), func(p *corev1.Pod) bool { return p.DeletionTimestamp != nil }))
		fill(t, factory.Core().V1().Namespaces().Informer(), []*corev1.Namespace{namespace})
		fill(t, factory.Core().V1().PersistentVolumeClaims().Informer(), claims)
		fill(t, factory.Policy().V1().PodDisruptionBudgets().Informer(), budgets)

		cfg, err := migration.ParseConfig([]byte(text(t, args)))
		require.NoError(t, err)
		objects := world{Namespaces: []*corev1.Namespace{namespace}, Pods: pods, Claims: claims}.objects(t)
		state := cluster.New(append(appendAs[kube.PodDisruptionBudget](t, objects, budgets), as[kube.PriorityClass](t, class))...)
		round := migration.NewRound(cfg, state, nil, now)
		for _, pod := range pods {
			reasons := slices.DeleteFunc(round.Check(migration.NewJob(cfg, state.Pod("shop", pod.Name))).Reasons,
				func(r evict.Reason) bool { return !slices.Contains(shared, r.Code) })
			want := evictor.Filter(asWeReadIt(pod)) && evictor.PreEvictionFilter(pod)
			require.Equal(t, want, len(reasons) == 0, "we say %v of %s under %s and %s", reasons, text(t, pod), text(t, args), text(t, budgets))
			if seen.note(want, "allowed", "refused"); len(reasons) == 1 {
				alone[string(reasons[0].Code)]++
			}
		}
	})
	seen.expect(t, "allowed", "refused")
	alone.expect(t, *as[[]string](t, shared)...)
}
