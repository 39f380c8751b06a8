package apidefaults_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/podmove/podmove/internal/apidefaults"
	"github.com/podmove/podmove/migration/kube"
)

// owned is an object whose owner, if it has one, is named w. meta and rest are further JSON members, each after a comma.
func owned(kind, name, owner, meta, rest string) string {
	if owner != "" {
		meta += fmt.Sprintf(`,"ownerReferences":[{"kind":%q,"name":"w"}]`, owner)
	}
	return fmt.Sprintf(`{"kind":%q,"metadata":{"name":%q%s}%s}`, kind, name, meta, rest)
}

// settle also checks that the objects given stay as they were.
func settle(t *testing.T, texts ...string) ([]kube.Object, []apidefaults.Mismatch) {
	t.Helper()
	given := decode(t, texts...)
	objects := slices.Clone(given)
	found := apidefaults.Settle(objects, now)
	assert.Equal(t, decode(t, texts...), given)
	return objects, found
}

func TestSettleReplicas(t *testing.T) {
	const three = `,"spec":{"replicas":3}`
	const deployment, set = kube.KindDeployment, kube.KindReplicaSet
	top, child, pod := owned(deployment, "w", "", "", three), owned(set, "w", deployment, "", three), owned("Pod", "a", set, "", "")
	for name, c := range map[string]struct {
		texts    []string
		replicas []int
		found    string
	}{
		"some pods":     {[]string{top, child, pod}, []int{1, 1}, "[{Deployment default/w 3 1 true}]"},
		"no pod":        {[]string{top, child}, []int{3, 3}, "[{Deployment default/w 3 0 false}]"},
		"scaled to 0":   {[]string{owned(deployment, "w", "", "", `,"spec":{"replicas":0}`)}, []int{0}, "[]"},
		"more pods":     {[]string{owned(set, "w", "", "", ""), pod, owned("Pod", "b", set, "", "")}, []int{2}, "[{ReplicaSet default/w 1 2 true}]"},
		"the set alone": {[]string{owned(deployment, "w", "", "", ""), child, pod}, []int{1, 1}, "[{ReplicaSet default/w 3 1 true}]"},
		"with a UID":    {[]string{owned(set, "w", "", `,"uid":"u"`, three), pod}, []int{3}, "[]"},
		"with a status": {[]string{owned(set, "w", "", "", three+`,"status":{"replicas":1}`), pod}, []int{3}, "[]"},
		"a StatefulSet": {[]string{owned("StatefulSet", "w", "", "", three), owned("Pod", "w-2", "StatefulSet", "", "")},
			[]int{3}, "[{StatefulSet default/w 3 1 false}]"},
		"a batch Job": {[]string{owned("Job", "w", "", "", `,"apiVersion":"batch/v1"`)}, []int{1}, "[]"},
		"pods that end": {[]string{top, child, pod, owned("Pod", "b", set, `,"deletionTimestamp":"2026-01-01T00:00:00Z"`, ""),
			owned("Pod", "c", set, "", `,"status":{"phase":"Failed"}`)}, []int{2, 2}, "[{Deployment default/w 3 2 true}]"},
	} {
		t.Run(name, func(t *testing.T) {
			objects, found := settle(t, c.texts...)
			for i, want := range c.replicas {
				assert.Equal(t, want, objects[i].(*kube.Workload).Replicas())
			}
			assert.Equal(t, c.found, fmt.Sprint(found))
		})
	}
}

func TestSettleSelector(t *testing.T) {
	const (
		plain  = `"labels":{"app":"w"}`
		hashed = `"labels":{"app":"w","pod-template-hash":"h"}`
		other  = `"labels":{"app":"w","pod-template-hash":"x"}`
		byApp  = `"selector":{"matchLabels":{"app":"w"}}`
	)
	template := func(labels string) string { return byApp + `,"template":{"metadata":{` + labels + `}}` }
	for name, c := range map[string]struct {
		owner, meta, spec, pod string
		completed              bool
	}{
		"from the template":    {kube.KindDeployment, "", template(hashed), plain, true},
		"from a pod":           {kube.KindDeployment, "", template(plain), hashed, true},
		"without any selector": {kube.KindDeployment, "", "", hashed, true},
		"there is no hash":     {kube.KindDeployment, "", template(plain), plain, false},
		"the hashes differ":    {kube.KindDeployment, "", template(hashed), other, false},
		"there is no owner":    {"", "", template(hashed), hashed, false},
		"it is from a cluster": {kube.KindDeployment, `,"uid":"u"`, template(hashed), hashed, false},
	} {
		t.Run(name, func(t *testing.T) {
			objects, _ := settle(t, owned(kube.KindDeployment, "w", "", "", `,"spec":{`+byApp+`}`),
				owned(kube.KindReplicaSet, "w", c.owner, c.meta, `,"spec":{`+c.spec+`}`), owned("Pod", "a", kube.KindReplicaSet, ","+c.pod, ""))
			spec, want := objects[1].(*kube.Workload).Spec, map[string]string{"app": "w"}
			if c.completed {
				want["pod-template-hash"] = "h"
			}
			assert.Equal(t, want, spec.Selector.MatchLabels)
			assert.True(t, spec.Selector.Matches(objects[2].Meta().Labels))
			assert.True(t, c.spec == "" || spec.Selector.Matches(spec.Template.Labels))
		})
	}
}

func TestSettleTaints(t *testing.T) {
	for condition, want := range map[[2]string]string{
		{"Ready", "True"}: "", {"DiskPressure", "False"}: "",
		{"Ready", "False"}: "not-ready", {"Ready", "Unknown"}: "unreachable",
		{"MemoryPressure", "True"}: "memory-pressure", {"DiskPressure", "True"}: "disk-pressure",
		{"PIDPressure", "True"}: "pid-pressure", {"NetworkUnavailable", "True"}: "network-unavailable",
	} {
		objects, _ := settle(t, owned("Node", "n", "", "", fmt.Sprintf(`,"status":{"conditions":[{"type":%q,"status":%q}]}`, condition[0], condition[1])))
		node := objects[0].(*kube.Node)
		if want == "" {
			assert.Empty(t, node.Spec.Taints)
		} else {
			assert.Equal(t, []kube.Taint{{Key: "node.kubernetes.io/" + want, Effect: kube.TaintEffectNoSchedule}}, node.Spec.Taints)
		}
		apidefaults.Settle(objects, now)
		assert.Same(t, node, objects[0])
	}
}
