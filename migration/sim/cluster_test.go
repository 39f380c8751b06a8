package sim_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/sim"
)

func TestAPodOnAnUnreachableNodeStaysUntilItsKubeletIsBack(t *testing.T) {
	s := ofStatefulSet(migration.ReservationFirst)
	n1 := s.Objects[0].(*kube.Node)
	w := world(t, s)
	require.True(t, w.RunUntil(func() bool { return w.Cluster().Pod("shop", "db-0").Terminating() }))
	require.NoError(t, w.Patch(n1.Key(), `{"status":{"conditions":[{"type":"Ready","status":"Unknown"}]}}`))
	require.NoError(t, w.Run())
	assert.Equal(t, "Failed/Timeout", ending(w.Job("a")))
	assert.True(t, w.Cluster().Pod("shop", "db-0").Terminating())
	assert.Empty(t, w.Moves())

	require.NoError(t, w.Patch(n1.Key(), `{"status":{"conditions":[{"type":"Ready","status":"True"}]}}`))
	require.NoError(t, w.Run())
	assert.False(t, w.Cluster().Pod("shop", "db-0").Terminating())
}

func TestTheStockSchedulerCannotSeeReservedRoom(t *testing.T) {
	for scheduler, want := range map[string]string{stock: "n2", koord: ""} {
		w := world(t, scenario(nodes(2)[1:], supplied(job("a", "", ""), "web")))
		pod := &kube.Pod{ObjectMeta: kube.ObjectMeta{Namespace: "shop", Name: "large"}, Spec: template(scheduler, nil).Spec}
		pod.Spec.Containers[0].Resources.Requests["cpu"] = kube.Units(4)
		_, err := w.Create(pod)
		require.NoError(t, err)
		require.NoError(t, w.Run())
		assert.Equal(t, want, pods(w)[0].Spec.NodeName, scheduler)
		assert.Empty(t, pods(w)[0].Labels)
	}
}

func batch(backoffLimit int32, on ...string) (*kube.Workload, []kube.Object) {
	owner := workload(kube.KindJob, "web", koord, 0, map[string]string{"app": "web"})
	owner.APIVersion, owner.Spec.Parallelism, owner.Spec.BackoffLimit = "batch/v1", new(int32(len(on))), &backoffLimit
	return owner, append(append(nodes(2), owner), podsOf(owner, "web", on)...)
}

func TestABatchJobCountsThePodsThatItLoses(t *testing.T) {
	for action, want := range map[string]string{"": "Failed/ForbiddenMigratePod", "Count": "Failed/ForbiddenMigratePod", "Ignore": "Succeeded"} {
		owner, objects := batch(1, "n1", "n1")
		if action != "" {
			owner.Spec.PodFailurePolicy = &kube.PodFailurePolicy{Rules: []kube.PodFailurePolicyRule{
				{Action: action, OnPodConditions: []kube.Condition{{Type: "DisruptionTarget"}}},
			}}
		}
		w := run(t, unpaced(scenario(objects, job("a", "web-0", ""), job("b", "web-1", "")), 1))
		assert.ElementsMatch(t, []string{"Succeeded", want}, []string{ending(w.Job("a")), ending(w.Job("b"))}, action)
	}
}

func TestABatchJobStopsPastItsBackoffLimit(t *testing.T) {
	_, objects := batch(1, "n1", "n1", "n2")
	w := world(t, scenario(objects))
	require.NoError(t, w.Delete(podKey("web-0")))
	require.NoError(t, w.Run())
	require.Len(t, pods(w), 3)
	require.NoError(t, w.Delete(podKey("web-1")))
	require.NoError(t, w.Run())
	assert.Empty(t, pods(w))
}

func TestADeploymentUndoesWhatIsDoneToItsReplicaSet(t *testing.T) {
	w := webWorld(t)
	require.NoError(t, w.Send(patch(replicaSets+"/web-v1", `{"spec":{"replicas":3}}`)))
	require.NoError(t, w.Run())
	assert.Len(t, pods(w), 2)

	w = webWorld(t)
	require.NoError(t, w.Send(remove(replicaSets+"/web-v1", "")))
	require.NoError(t, w.Run())
	require.Len(t, pods(w), 2)
	assert.NotEqual(t, "web-v1", pods(w)[0].Controller().Name)
}

func TestAStatefulSetWaitsForMinReadySeconds(t *testing.T) {
	s := scenario(nodes(2), statefulSet("db", "n1", "n2", "n2")...)
	s.Objects[2].(*kube.Workload).Spec.MinReadySeconds = 60
	w := world(t, s)
	start := w.Now()
	require.NoError(t, w.Delete(podKey("db-1")))
	require.NoError(t, w.Delete(podKey("db-2")))
	require.NoError(t, w.Run())
	born := func(name string) time.Duration { return w.Get(podKey(name)).Meta().CreationTimestamp.Time().Sub(start) }
	assert.Equal(t, 2*time.Second, born("db-1"), "the input's Ready pods count as available")
	assert.Equal(t, 64*time.Second, born("db-2"))
}

func TestAWorldThatIsKeptBusyIsNotTakenForRestless(t *testing.T) {
	s := ofDeployment("")
	s.Ignore = []sim.Invariant{sim.AlwaysSaysWhy}
	s.Objects[len(s.Objects)-1].(*migration.Job).Spec.TTL = "100h"
	s.Admit = func(v sim.View, _ []*migration.Job) sim.Plan { return sim.Plan{WakeAt: v.Now.Add(time.Second)} }
	w := world(t, s)
	w.RunFor(32 * time.Hour)
	require.NoError(t, w.Check())

	w, left := webWorld(t), 17_000
	w.RunUntil(func() bool {
		if pod := w.Cluster().Census("uid-web-v1"); pod.Ready == 2 {
			for p := range w.Cluster().Owned("uid-web-v1") {
				require.NoError(t, w.Delete(p.Key()))
			}
			left--
		}
		return left == 0
	})
	require.NoError(t, w.Check())
}

func TestAnAlarmCenturiesAwayEndsTheRun(t *testing.T) {
	s, far := scenario(nodes(1), job("a", "web-0", "")), time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)
	s.Admit = func(v sim.View, _ []*migration.Job) (plan sim.Plan) {
		if v.Now.Before(far) {
			plan.WakeAt = far
		}
		return plan
	}
	assert.Equal(t, far, run(t, s).Now())
}

func TestAControllerThatMakesObjectsWithoutEndIsStopped(t *testing.T) {
	s := ofDeployment("")
	s.Reconcile = func(sim.View, *migration.Job) sim.Plan {
		return sim.Plan{Writes: []migration.Request{post(replicaSets,
			`{"metadata":{"generateName":"x-"},"spec":{"replicas":0,"template":{"metadata":{"labels":{"a":"b"}}}}}`)}}
	}
	s.Admit = func(sim.View, []*migration.Job) sim.Plan { return sim.Plan{} }
	assert.ErrorIs(t, world(t, s).Run(), sim.AlwaysEnds)
}

func TestAPodThatFitsNowhereIsTriedLessOftenAndStillGetsItsNode(t *testing.T) {
	s, tries := scenario(nodes(1)), 0
	s.Schedule = func(state *cluster.State, pod *kube.Pod, fit *cluster.Fit) string {
		tries++
		return sim.Schedule(state, pod, fit)
	}
	s.Objects = append(s.Objects, &kube.Pod{ObjectMeta: kube.ObjectMeta{Namespace: "shop", Name: "picky"},
		Spec: kube.PodSpec{NodeSelector: map[string]string{"disk": "ssd"}}})
	w := world(t, s)
	relabel := func(disk string) {
		require.NoError(t, w.Patch(s.Objects[0].Key(), `{"metadata":{"labels":{"disk":"`+disk+`"}}}`))
	}
	for i := range 1000 {
		relabel(strconv.Itoa(i))
		w.RunFor(time.Second)
	}
	assert.Less(t, tries, 150)
	relabel("ssd")
	w.RunFor(10 * time.Second)
	assert.Equal(t, "n1", pods(w)[0].Spec.NodeName)
}

func TestANewJobIsArbitratedWhileOthersQueueForEvictQPS(t *testing.T) {
	s := twoJobs(migration.EvictDirectly, 2)
	s.Config.EvictQPS = new(migration.QPS(0.02))
	w := world(t, s)
	w.RunFor(3 * time.Second)
	_, err := w.Create(job("c", "web-1", migration.EvictDirectly))
	require.NoError(t, err)
	w.RunFor(time.Second)
	assert.NotEmpty(t, w.Job("c").Status.Reason)
}
