package kube_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/migration/kube"
)

func cpu(name, amount string) string {
	return fmt.Sprintf(`{"name": %q, "resources": {"requests": {"cpu": %q}}}`, name, amount)
}

func sidecar(amount string) string { return `{"restartPolicy": "Always", ` + cpu("side", amount)[1:] }

func TestRequests(t *testing.T) {
	const (
		resized    = `"containerStatuses": [{"name": "a", "resources": {"requests": {"cpu": "2"}}, "allocatedResources": {"cpu": "3"}}]`
		infeasible = `"conditions": [{"type": "PodResizePending", "reason": "Infeasible"}], `
	)
	a := `"containers": [` + cpu("a", "1") + `]`
	for name, c := range map[string]struct{ spec, status, want string }{
		"containers add up":     {spec: `"containers": [` + cpu("a", "1") + `,` + cpu("b", "250m") + `]`, want: "1250m"},
		"a greedy init step":    {spec: a + `, "initContainers": [` + cpu("i", "3") + `,` + cpu("j", "2") + `]`, want: "3"},
		"a sidecar before it":   {spec: a + `, "initContainers": [` + sidecar("1") + `,` + cpu("i", "3") + `]`, want: "4"},
		"a sidecar after it":    {spec: a + `, "initContainers": [` + cpu("i", "3") + `,` + sidecar("1") + `]`, want: "3"},
		"a sidecar runs on":     {spec: a + `, "initContainers": [` + sidecar("1") + `]`, want: "2"},
		"the pod's own":         {spec: a + `, "resources": {"requests": {"cpu": "5", "example.com/gpu": "1"}}, "overhead": {"cpu": "1"}`, want: "6"},
		"shrinking":             {spec: a + `, "nodeName": "n"`, status: resized, want: "3"},
		"growing":               {spec: `"nodeName": "n", "containers": [` + cpu("a", "9") + `]`, status: resized, want: "9"},
		"unable to grow":        {spec: `"nodeName": "n", "containers": [` + cpu("a", "9") + `]`, status: infeasible + resized, want: "3"},
		"no node, so no status": {spec: a, status: resized, want: "1"},
	} {
		pod := decode[kube.Pod](t, `{"spec": {`+c.spec+`}, "status": {`+c.status+`}}`)
		assert.JSONEq(t, `{"cpu": "`+c.want+`"}`, encode(t, pod.Requests()), name)
	}
}

func TestAppendRequestsSortsAndAllocatesNothing(t *testing.T) {
	pod := decode[kube.Pod](t, `{"spec": {"containers": [{"resources": {"requests": {"memory": 1, "cpu": 2}}}], "initContainers": [{"resources": {"requests": {"a/b": 3}}}]}}`)
	buffer := append(make([]kube.Request, 0, 8), kube.Request{Name: "z"})
	assert.Equal(t, "[{z 0} {a/b 3} {cpu 2} {memory 1}]", fmt.Sprint(pod.AppendRequests(buffer)))
	assert.Zero(t, testing.AllocsPerRun(10, func() { pod.AppendRequests(buffer) }))
}

// manyResources has two containers and an init step, which each ask for n resources.
func manyResources(n int) *kube.Pod {
	asking := func(from int, amount int64) kube.Container {
		list := kube.ResourceList{}
		for i := range n {
			list[fmt.Sprintf("x.io/r%06d", from+i)] = kube.Units(amount)
		}
		return kube.Container{Resources: kube.ResourceRequirements{Requests: list}}
	}
	return &kube.Pod{Spec: kube.PodSpec{
		Containers: []kube.Container{asking(0, 1), asking(0, 2)}, InitContainers: []kube.Container{asking(n/2, 5)},
	}}
}

func TestAppendRequestsOfManyResources(t *testing.T) {
	for n := range 40 {
		var want []kube.Request
		for i := range n + n/2 {
			want = append(want, kube.Request{Name: fmt.Sprintf("x.io/r%06d", i), Quantity: kube.Units(5)})
			if i < n/2 {
				want[i].Quantity = kube.Units(3)
			}
		}
		require.Equal(t, fmt.Sprint(want), fmt.Sprint(manyResources(n).AppendRequests(nil)), n)
	}
}

func BenchmarkAppendRequests(b *testing.B) {
	for _, n := range []int{2, 5000, 50000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			pod := manyResources(n)
			buffer := pod.AppendRequests(nil)
			for b.Loop() {
				pod.AppendRequests(buffer[:0])
			}
		})
	}
}

func TestQOS(t *testing.T) {
	const firm = `{"requests": {"cpu": 1, "memory": 1}, "limits": {"cpu": 1, "memory": 1}}`
	for text, want := range map[string]kube.QOSClass{
		`{"spec": {"containers": [{"resources": {"requests": {"cpu": 0, "a/b": 1}}}]}}`:   kube.QOSBestEffort,
		`{"spec": {"containers": [{"resources": ` + firm + `}]}}`:                         kube.QOSGuaranteed,
		`{"spec": {"containers": [{"resources": ` + firm + `}], "initContainers": [{}]}}`: kube.QOSBurstable,
		`{"spec": {"containers": [{}], "resources": ` + firm + `}}`:                       kube.QOSGuaranteed,
		`{"status": {"qosClass": "Burstable"}}`:                                           kube.QOSBurstable,
	} {
		assert.Equal(t, want, decode[kube.Pod](t, text).QOS(), text)
	}
}

func TestDefaulted(t *testing.T) {
	const term = `{"topologyKey": "z", "labelSelector": {}, "matchLabelKeys": ["v", "absent"], "mismatchLabelKeys": ["app"]}`
	pod := decode[kube.Pod](t, `{"metadata": {"labels": {"v": "1", "app": "web"}}, "spec": {"hostNetwork": true,
		"containers": [{"ports": [{"containerPort": 80}], "resources": {"requests": {"cpu": 0}, "limits": {"cpu": 1, "a/b": 1}}}],
		"resources": {"limits": {"cpu": 4, "memory": 8}},
		"topologySpreadConstraints": [`+term+`, {"matchLabelKeys": ["v"]}],
		"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [`+term+`],
			"preferredDuringSchedulingIgnoredDuringExecution": [{"podAffinityTerm": `+term+`}]}}}}`)
	before := encode(t, pod)
	got := pod.Defaulted()

	assert.JSONEq(t, `{"cpu": "0", "memory": "8", "a/b": "1"}`, encode(t, got.Requests()))
	assert.EqualValues(t, 80, got.Spec.Containers[0].Ports[0].HostPort)
	assert.Equal(t, "[{v In [1]}]", fmt.Sprint(got.Spec.TopologySpreadConstraints[0].LabelSelector.MatchExpressions))
	assert.Nil(t, got.Spec.TopologySpreadConstraints[1].LabelSelector)
	apart := got.Spec.Affinity.PodAntiAffinity
	assert.Equal(t, "[{v In [1]} {app NotIn [web]}]", fmt.Sprint(apart.Required[0].LabelSelector.MatchExpressions))
	assert.Equal(t, apart.Required[0], apart.Preferred[0].PodAffinityTerm)
	assert.Equal(t, before, encode(t, pod))
	assert.Same(t, got, got.Defaulted())
}

func TestThePodTakesOverLimitsOnHugePages(t *testing.T) {
	const container = `{"resources": {"limits": {"memory": "1", "hugepages-2Mi": "2Mi", "hugepages-1Gi": "1Gi"}}}`
	pod := decode[kube.Pod](t, `{"spec": {"containers": [`+container+`,`+container+`], "resources": {"requests": {"hugepages-1Gi": "3Gi"}}}}`)
	assert.JSONEq(t, `{"limits": {"hugepages-2Mi": "4Mi"}, "requests": {"memory": "2", "hugepages-2Mi": "4Mi", "hugepages-1Gi": "3Gi"}}`,
		encode(t, pod.Defaulted().Spec.Resources))
}

func TestDefaultingIsIdempotentAndLowersNoRequest(t *testing.T) {
	list := rapid.MapOf(rapid.SampledFrom([]string{"cpu", "memory", "a/b"}), rapid.Map(rapid.Int64Range(0, 3000), kube.Milli))
	containers := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) kube.Container {
		return kube.Container{
			RestartPolicy: rapid.SampledFrom([]string{"", "Always"}).Draw(t, "restart"),
			Resources:     kube.ResourceRequirements{Requests: list.Draw(t, "requests"), Limits: list.Draw(t, "limits")},
		}
	}), 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		pod := &kube.Pod{Spec: kube.PodSpec{
			Containers: containers.Draw(t, "containers"), InitContainers: containers.Draw(t, "init"),
			Resources: &kube.ResourceRequirements{Limits: list.Draw(t, "pod")},
		}}
		stored := pod.Defaulted()
		require.Same(t, stored, stored.Defaulted())
		for name, q := range pod.Requests() {
			require.GreaterOrEqual(t, stored.Requests()[name].Cmp(q), 0, name)
		}
	})
}

func TestSuccessor(t *testing.T) {
	for kind, name := range map[string]string{"ReplicaSet": "", "StatefulSet": "db-0"} {
		pod := decode[kube.Pod](t, `{"metadata": {"name": "db-0", "uid": "1", "deletionTimestamp": "2026-01-01T00:00:00Z", "labels": {"a": "b"},
			"ownerReferences": [{"kind": "Other"}, {"kind": "`+kind+`", "controller": true}]},
			"spec": {"nodeName": "n"}, "status": {"phase": "Failed", "conditions": [{"type": "Ready", "status": "True"}]}}`)
		require.True(t, pod.Terminating() && pod.Ready() && pod.Finished())
		next := pod.Successor()
		assert.Equal(t, kube.ObjectMeta{Name: name, Labels: pod.Labels, OwnerReferences: pod.OwnerReferences}, next.ObjectMeta)
		assert.Zero(t, next.Spec)
		assert.Zero(t, next.Status)
	}
}

func TestPodDefaultsAndBounds(t *testing.T) {
	var pod kube.Pod
	assert.Nil(t, pod.Controller())
	assert.Equal(t, "default-scheduler", pod.Scheduler())
	assert.Equal(t, 30*time.Second, pod.GracePeriod())
	pod.Spec.TerminationGracePeriodSeconds = new(int64(1) << 62)
	assert.Greater(t, pod.GracePeriod(), 24*time.Hour)
	assert.True(t, decode[kube.Volume](t, `{"iscsi": {"lun": 1}}`).InlineDisk())
	assert.False(t, decode[kube.Volume](t, `{"secret": {}}`).InlineDisk())
}
