package conformance

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	resourcehelper "k8s.io/component-helpers/resource"
	"pgregory.net/rapid"
	"sigs.k8s.io/randfill"

	"github.com/podmove/podmove/internal/testenv"
	"github.com/podmove/podmove/migration/kube"
)

// amounts are the non-zero entries, exact to a thousandth as in any stored pod.
func amounts(t *rapid.T, list any) map[string]int64 {
	out := map[string]int64{}
	for name, q := range as[struct{ List corev1.ResourceList }](t, map[string]any{"List": list}).List {
		if !q.IsZero() {
			out[string(name)] = q.MilliValue()
		}
	}
	return out
}

func TestPodRequests(t *testing.T) {
	seen := census{}
	rapid.Check(t, func(t *rapid.T) {
		pod := created(t, drawPod(t, "p", 16))
		if oneIn(t, 2) {
			pod.Spec.NodeName = "n0"
			drawResize(t, pod)
		}
		want := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true})
		require.Equal(t, amounts(t, want), amounts(t, as[kube.Pod](t, pod).Requests()), text(t, pod))
		seen.note(len(want) > 0, "some", "none")
	})
	seen.expect(t, "some", "none")
}

func TestPodDefaulting(t *testing.T) {
	// What the API server adds to these fields changes no meaning.
	plain := func(t *rapid.T, spec kube.PodSpec) string {
		spec.SchedulerName, spec.RestartPolicy, spec.TerminationGracePeriodSeconds = "", "", nil
		return strings.ReplaceAll(text(t, spec), `,"protocol":"TCP"`, "")
	}
	seen := census{}
	rapid.Check(t, func(t *rapid.T) {
		pod := drawPod(t, "p", 2)
		submitted, want := as[kube.Pod](t, pod), as[kube.Pod](t, created(t, pod))
		got := submitted.Defaulted()
		require.JSONEq(t, plain(t, want.Spec), plain(t, got.Spec))
		require.Equal(t, want.Status.QOSClass, got.QOS(), text(t, pod))
		require.Equal(t, want.Scheduler(), got.Scheduler())
		require.Equal(t, want.GracePeriod(), got.GracePeriod())
		require.Same(t, want, want.Defaulted(), "a stored pod lacks nothing")
		seen.note(got == submitted, "complete", "filled in")
		seen[string(got.QOS())]++
	})
	seen.expect(t, "complete", "filled in", "BestEffort", "Burstable")
}

// A twin pairs one of Kubernetes' kinds with the type that we decode it into.
type twin struct{ theirs, ours any }

var twins = []twin{
	{corev1.Pod{}, kube.Pod{}}, {corev1.Node{}, kube.Node{}}, {corev1.Namespace{}, kube.Namespace{}}, {corev1.Service{}, kube.Service{}},
	{corev1.PersistentVolume{}, kube.PersistentVolume{}}, {corev1.PersistentVolumeClaim{}, kube.PersistentVolumeClaim{}},
	{policyv1.PodDisruptionBudget{}, kube.PodDisruptionBudget{}}, {schedulingv1.PriorityClass{}, kube.PriorityClass{}}, {storagev1.CSINode{}, kube.CSINode{}},
	{appsv1.Deployment{}, kube.Workload{}}, {appsv1.ReplicaSet{}, kube.Workload{}}, {appsv1.StatefulSet{}, kube.Workload{}},
	{appsv1.DaemonSet{}, kube.Workload{}}, {batchv1.Job{}, kube.Workload{}}, {metav1.DeleteOptions{}, kube.DeleteOptions{}},
}

// fields lists a struct's fields by their JSON names, inlined ones included.
func fields(v reflect.Value, into map[string]reflect.Value) map[string]reflect.Value {
	for field, value := range v.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			into[name] = value
		} else if field.Anonymous {
			fields(value, into)
		}
	}
	return into
}

// A comparison walks our value beside Kubernetes', and notes for each of our
// fields whether any kind was seen to have it.
type comparison map[string]bool

func (c comparison) same(t require.TestingT, path string, ours, theirs reflect.Value) {
	if ours.Kind() == reflect.Pointer && theirs.Kind() == reflect.Pointer && !theirs.IsNil() && ours.IsNil() {
		require.Equal(t, "null", text(t, theirs.Interface()), path)
	}
	if ours, theirs = reflect.Indirect(ours), reflect.Indirect(theirs); !theirs.IsValid() {
		require.True(t, !ours.IsValid() || ours.IsZero(), path)
		return
	}
	require.True(t, ours.IsValid(), path)
	switch _, leaf := ours.Interface().(json.Marshaler); {
	case !leaf && ours.Kind() == reflect.Struct:
		others := fields(theirs, map[string]reflect.Value{})
		for name, value := range fields(ours, map[string]reflect.Value{}) {
			other, ok := others[name]
			key := ours.Type().Name() + "." + name
			if c[key] = c[key] || ok; ok {
				c.same(t, path+"."+name, value, other)
			}
		}
	case ours.Kind() == reflect.Slice:
		require.Equal(t, theirs.Len(), ours.Len(), path)
		for i := range ours.Len() {
			c.same(t, fmt.Sprintf("%s[%d]", path, i), ours.Index(i), theirs.Index(i))
		}
	case ours.Kind() != reflect.Map || ours.Len()+theirs.Len() > 0:
		require.Equal(t, text(t, theirs.Interface()), text(t, ours.Interface()), path)
	}
}

// decode reads one text into each side's type, and compares.
func (c comparison) decode(t require.TestingT, data []byte, kind twin) {
	theirs, ours := reflect.New(reflect.TypeOf(kind.theirs)), reflect.New(reflect.TypeOf(kind.ours))
	require.NoError(t, json.Unmarshal(data, theirs.Interface()))
	require.NoError(t, json.Unmarshal(data, ours.Interface()))
	c.same(t, theirs.Elem().Type().Name(), ours, theirs)
}

// Every field of Kubernetes' object is filled at random, those that we leave out too.
func TestJSONDecoding(t *testing.T) {
	found := comparison{}
	rapid.Check(t, func(t *rapid.T) {
		kind := pick(t, twins...)
		object := reflect.New(reflect.TypeOf(kind.theirs)).Interface()
		randfill.NewWithSeed(rapid.Int64().Draw(t, "seed")).NilChance(0.2).NumElements(0, 2).Funcs(
			func(q *resource.Quantity, c randfill.Continue) {
				*q = *resource.NewMilliQuantity(c.Int63n(1<<20)*[]int64{1, 1000, 1024000}[c.Intn(3)], []resource.Format{resource.DecimalSI, resource.BinarySI}[c.Intn(2)])
			},
			func(v *intstr.IntOrString, c randfill.Continue) {
				*v = []intstr.IntOrString{intstr.FromInt32(c.Int31()), intstr.FromString(c.String(0))}[c.Intn(2)]
			},
			func(v *metav1.Time, c randfill.Continue) { *v = metav1.Unix(c.Int63n(1<<33), c.Int63n(1e9)) },
			func(v *metav1.FieldsV1, _ randfill.Continue) { v.Raw = []byte("{}") },
		).Fill(object)
		found.decode(t, []byte(text(t, object)), kind)
	})
	for field, ok := range found {
		require.True(t, ok, "no kind has the field %s", field)
	}
}

func TestJSONDecodingOfARealCluster(t *testing.T) {
	data, err := os.ReadFile(testenv.Sample(t, "live/snapshot.json"))
	require.NoError(t, err)
	var list struct{ Items []json.RawMessage }
	require.NoError(t, json.Unmarshal(data, &list))
	compared := 0
	for _, item := range list.Items {
		for _, kind := range twins {
			if reflect.TypeOf(kind.theirs).Name() == as[metav1.TypeMeta](t, item).Kind {
				comparison{}.decode(t, item, kind)
				compared++
			}
		}
	}
	require.Greater(t, compared, len(list.Items)/2)
}
