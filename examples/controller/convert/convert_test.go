package convert_test

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"
	"sigs.k8s.io/randfill"

	"github.com/podmove/podmove/examples/controller/convert"
	"github.com/podmove/podmove/internal/testenv"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var kinds = map[schema.GroupVersion][]runtime.Object{
	corev1.SchemeGroupVersion: {
		new(corev1.Pod), new(corev1.Node), new(corev1.Namespace), new(corev1.Service),
		new(corev1.PersistentVolume), new(corev1.PersistentVolumeClaim), new(corev1.ReplicationController),
	},
	appsv1.SchemeGroupVersion:       {new(appsv1.Deployment), new(appsv1.ReplicaSet), new(appsv1.StatefulSet), new(appsv1.DaemonSet)},
	batchv1.SchemeGroupVersion:      {new(batchv1.Job)},
	policyv1.SchemeGroupVersion:     {new(policyv1.PodDisruptionBudget)},
	schedulingv1.SchemeGroupVersion: {new(schedulingv1.PriorityClass)},
	storagev1.SchemeGroupVersion:    {new(storagev1.CSINode)},
}

func kindOf(object runtime.Object) string { return reflect.TypeOf(object).Elem().Name() }

// filler fills every field, so that one which the library gains and convert lacks is noticed.
func filler(seed int64, nilChance float64) *randfill.Filler {
	return randfill.NewWithSeed(seed).NilChance(nilChance).NumElements(1, 2).Funcs(
		func(q *resource.Quantity, c randfill.Continue) {
			suffixes := []string{"", "n", "m", "k", "G", "E", "Ki", "Gi", "Ei", "e3", "e-4", ".5", ".25Mi"}
			*q = resource.MustParse(fmt.Sprint(c.Int63n(1<<c.Intn(40))-2, suffixes[c.Intn(len(suffixes))]))
		},
		func(t *metav1.Time, c randfill.Continue) {
			if c.Intn(5) > 0 {
				t.Time = time.Unix(c.Int63n(1<<32), c.Int63n(1e9))
			}
		},
		func(v *intstr.IntOrString, c randfill.Continue) {
			*v = []intstr.IntOrString{intstr.FromInt32(c.Int31()), intstr.FromString(fmt.Sprint(c.Intn(101), "%")), intstr.FromString(c.String(0))}[c.Intn(3)]
		},
		// These are large, and podmove has nothing of them.
		func(*metav1.ManagedFieldsEntry, randfill.Continue) {},
		func(*corev1.EphemeralContainer, randfill.Continue) {},
		func(*corev1.ProjectedVolumeSource, randfill.Continue) {},
		func(*corev1.Probe, randfill.Continue) {},
		func(*corev1.Lifecycle, randfill.Continue) {},
		func(*corev1.EnvVar, randfill.Continue) {},
	)
}

func requireSameAsJSON(t require.TestingT, object runtime.Object, data []byte) {
	want, err := migration.Decode(data)
	require.NoError(t, err)
	object.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{}) // as a typed client leaves it
	got, err := convert.Object(object)
	require.NoError(t, err)
	if !reflect.DeepEqual(want, got) {
		require.Empty(t, cmp.Diff(want, got, cmpopts.EquateEmpty()))
	}
}

func TestSameAsJSON(t *testing.T) {
	for version, objects := range kinds {
		for _, empty := range objects {
			t.Run(kindOf(empty), rapid.MakeCheck(func(t *rapid.T) {
				object := empty.DeepCopyObject()
				filler(rapid.Int64().Draw(t, "seed"), rapid.SampledFrom([]float64{0.1, 0.5, 0.9}).Draw(t, "nil")).Fill(object)
				object.GetObjectKind().SetGroupVersionKind(version.WithKind(kindOf(empty)))
				data, err := json.Marshal(object)
				require.NoError(t, err)
				requireSameAsJSON(t, object, data)
			}))
		}
	}
}

func TestCapturedSameAsJSON(t *testing.T) {
	data, err := os.ReadFile(testenv.Sample(t, "live/snapshot.json"))
	require.NoError(t, err)
	var list struct{ Items []json.RawMessage }
	require.NoError(t, json.Unmarshal(data, &list))
	require.NotEmpty(t, list.Items)
	for _, item := range list.Items {
		u := new(unstructured.Unstructured)
		require.NoError(t, u.UnmarshalJSON(item))
		for _, empty := range kinds[u.GroupVersionKind().GroupVersion()] {
			if kindOf(empty) == u.GetKind() {
				object := empty.DeepCopyObject()
				require.NoError(t, json.Unmarshal(item, object))
				requireSameAsJSON(t, object, item)
			}
		}
		got, err := convert.Object(u)
		require.NoError(t, err)
		assert.Equal(t, kube.Key{Kind: u.GetKind(), Namespace: u.GetNamespace(), Name: u.GetName()}, got.Key())
	}
}

func TestRefusals(t *testing.T) {
	job := func(spec any) runtime.Object {
		return &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": migration.APIVersion, "kind": migration.Kind, "metadata": map[string]any{"name": "j"}, "spec": spec,
		}}
	}
	for want, object := range map[string]runtime.Object{
		"<nil>":                      nil,
		"nil *v1.Pod":                (*corev1.Pod)(nil),
		"*unstructured.Unstructured": (*unstructured.Unstructured)(nil),
		"*v1.Secret":                 new(corev1.Secret),
		"spec.paused":                job(map[string]any{"paused": "yes"}),
		"PodMigrationJob j":          job(make(chan int)),
	} {
		got, err := convert.Object(object)
		assert.ErrorContains(t, err, want)
		assert.True(t, got == nil, want)
	}
	assert.Nil(t, convert.Pod(nil))
	assert.Nil(t, convert.Node(nil))
}

func examplePod() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web-0", Labels: map[string]string{"app": "web"}},
		Spec: corev1.PodSpec{NodeName: "node-a", Containers: []corev1.Container{{
			Name: "web", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("0.5")}},
		}}},
	}
}

func BenchmarkPod(b *testing.B) {
	pod := examplePod()
	pod.APIVersion, pod.Kind = "v1", "Pod"
	b.Run("convert", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			convert.Pod(pod)
		}
	})
	b.Run("JSON", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			data, err := json.Marshal(pod)
			require.NoError(b, err)
			_, err = migration.Decode(data)
			require.NoError(b, err)
		}
	})
}

func ExamplePod() {
	pod := convert.Pod(examplePod())
	fmt.Println(pod.Name, pod.Spec.NodeName, pod.Requests()["cpu"])
	// Output: web-0 node-a 500m
}
