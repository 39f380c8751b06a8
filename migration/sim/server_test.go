package sim_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/sim"
)

const (
	deployments = "/apis/apps/v1/namespaces/shop/deployments"
	replicaSets = "/apis/apps/v1/namespaces/shop/replicasets"
)

func remove(path, body string) migration.Request {
	return migration.Request{Method: "DELETE", Path: path, Body: []byte(body)}
}

func webWorld(t *testing.T) *sim.World {
	return world(t, scenario(nodes(2), deployment("web", stock, "n1", "n2")...))
}

func TestASecondDeletionCanOnlyShortenTheGracePeriod(t *testing.T) {
	for _, c := range []struct{ first, second, lasts int }{{30, 0, 0}, {30, 10, 10}, {30, 2, 5}, {10, 30, 10}, {-1, 30, 1}} {
		s := scenario(nodes(2), deployment("web", stock, "n1", "n2")...)
		s.StopDelay = time.Hour
		w := world(t, s)
		start := w.Now()
		require.NoError(t, w.Send(remove(podsPath+"/web-0", fmt.Sprintf(`{"gracePeriodSeconds":%d}`, c.first))))
		if c.second == 2 { // which have passed by now, so that it gets one more second
			w.RunFor(4 * time.Second)
		}
		require.NoError(t, w.Send(remove(podsPath+"/web-0", fmt.Sprintf(`{"gracePeriodSeconds":%d}`, c.second))))
		require.True(t, w.RunUntil(func() bool { return w.Get(podKey("web-0")) == nil }))
		assert.Equal(t, time.Duration(c.lasts)*time.Second, w.Now().Sub(start), "%+v", c)
	}
}

func TestDeletingCanOrphan(t *testing.T) {
	for _, options := range []string{`{"propagationPolicy":"Orphan"}`, `{"orphanDependents":true}`} {
		w := webWorld(t)
		require.NoError(t, w.Send(remove(deployments+"/web", options)))
		require.NoError(t, w.Run())
		require.NoError(t, w.Send(remove(replicaSets+"/web-v1", options)))
		require.NoError(t, w.Run())
		require.Equal(t, []string{"web-0", "web-1"}, names(w))
		assert.Empty(t, pods(w)[0].OwnerReferences)
	}
}

func TestPodsGoWithTheirNode(t *testing.T) {
	n1 := kube.Key{Kind: kube.KindNode, Name: "n1"}
	for _, finalizers := range []string{`null`, `["example.com/hold"]`} {
		w := webWorld(t)
		require.NoError(t, w.Patch(n1, `{"metadata":{"finalizers":`+finalizers+`}}`))
		require.NoError(t, w.Delete(n1))
		if w.Get(n1) != nil {
			require.NoError(t, w.Patch(n1, `{"metadata":{"finalizers":null}}`))
		}
		require.NoError(t, w.Run())
		require.Len(t, pods(w), 2)
		for _, p := range pods(w) {
			assert.Equal(t, "n2", p.Spec.NodeName)
		}
	}
}

func TestOnlyAnEvictionMarksThePodAsDisrupted(t *testing.T) {
	w := webWorld(t)
	require.NoError(t, w.Send(eviction("web-0", "")))
	require.NoError(t, w.Delete(podKey("web-1")))
	assert.NotNil(t, kube.FindCondition(pods(w)[0].Status.Conditions, "DisruptionTarget"))
	assert.Nil(t, kube.FindCondition(pods(w)[1].Status.Conditions, "DisruptionTarget"))
}

func TestWhatAControllerMayChangeOfAPod(t *testing.T) {
	for body, want := range map[string]int{
		`{"spec":{"nodeName":"n2"}}`:                                                                 422,
		`{"spec":{"nodeSelector":{"a":"b"}}}`:                                                        422,
		`{"spec":{"containers":[{"name":"app"}]}}`:                                                   422,
		`{"spec":{"schedulingGates":[{"name":"late"}]}}`:                                             422,
		`{"spec":{"tolerations":[{"operator":"Exists"}]}}`:                                           200,
		`{"spec":{"containers":[{"name":"app","image":"v2","resources":{"requests":{"cpu":"1"}}}]}}`: 200,
	} {
		assert.Equal(t, want, code(t, webWorld(t).Send(patch(podsPath+"/web-0", body))), body)
	}
	w := webWorld(t)
	assert.Equal(t, 422, code(t, w.Send(patch(replicaSets+"/web-v1", `{"spec":{"selector":{"matchLabels":{"a":"b"}}}}`))))

	require.NoError(t, w.Send(post(podsPath, `{"metadata":{"name":"gated"},"spec":{"schedulingGates":[{"name":"a"}]}}`)))
	require.NoError(t, w.Send(patch(podsPath+"/gated", `{"spec":{"schedulingGates":null,"nodeSelector":{"kubernetes.io/hostname":"n2"}}}`)))
	require.NoError(t, w.Run())
	assert.Equal(t, "n2", w.Cluster().Pod("shop", "gated").Spec.NodeName)
}

func TestWhatTheServerMakesOfANewObject(t *testing.T) {
	w := world(t, scenario(nodes(1), &kube.PriorityClass{ObjectMeta: kube.ObjectMeta{Name: "gold"}, Value: 7}))
	require.NoError(t, w.Send(post(podsPath, `{"metadata":{"name":"bound"},"spec":{"nodeName":"n1","priorityClassName":"gold"}}`)))
	pod := w.Cluster().Pod("shop", "bound")
	assert.False(t, pod.Ready(), "its kubelet has yet to start it")
	assert.Equal(t, new(int32(7)), pod.Spec.Priority)

	require.NoError(t, w.Send(post(replicaSets, `{"metadata":{"name":"web"},"spec":{"template":{"metadata":{"labels":{"a":"b"}}}}}`)))
	rs := w.Get(kube.Key{Kind: kube.KindReplicaSet, Namespace: "shop", Name: "web"})
	require.NotNil(t, rs, "the path gives the kind")
	assert.EqualValues(t, 1, rs.Meta().Generation)

	owned, err := w.Create(&kube.Pod{ObjectMeta: kube.ObjectMeta{Namespace: "shop", Name: "owned",
		OwnerReferences: []kube.OwnerReference{{Kind: kube.KindReplicaSet, Name: "web"}}}})
	require.NoError(t, err)
	assert.Equal(t, rs.Meta().UID, owned.Meta().OwnerReferences[0].UID)

	require.NoError(t, w.Send(post("/api/v1/nodes", `{"metadata":{"name":"n2"},"status":{"allocatable":{"cpu":"4"}}}`)))
	assert.Equal(t, kube.Units(4), w.Cluster().Node("n2").Status.Allocatable["cpu"], "a node registers with its status")
}
