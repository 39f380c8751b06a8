package sim_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/sim"
	"github.com/podmove/podmove/reservation"
)

// unattended is a world whose only controller is the test.
func unattended(t *testing.T, s sim.Scenario) *sim.World {
	s.Admit = func(sim.View, []*migration.Job) sim.Plan { return sim.Plan{} }
	s.Reconcile = func(sim.View, *migration.Job) sim.Plan { return sim.Plan{} }
	return world(t, s)
}

func TestAnEvictionIsJudgedByTheWorld(t *testing.T) {
	room, n2 := kube.Key{Kind: reservation.Kind, Name: "room"}, kube.Key{Kind: kube.KindNode, Name: "n2"}
	for _, c := range []struct {
		key    kube.Key
		patch  string // empty deletes the object
		want   sim.Invariant
		saying string
	}{
		{room, "", sim.RoomFirst, "no Reservation"},
		{n2, "", sim.RoomFirst, "node was gone"},
		{room, `{"status":{"phase":"Waiting"}}`, sim.RoomFirst, "was Waiting"},
		{room, `{"status":{"nodeName":"n1"}}`, sim.RoomFirst, "own node"},
		{room, `{"status":{"currentOwners":[{"name":"other"}]}}`, sim.RoomFirst, "was taken"},
		{room, `{"status":{"allocatable":{"cpu":"500m"}}}`, sim.RoomFirst, "too small"},
		{room, `{"spec":{"unschedulable":true}}`, sim.RoomFirst, "unschedulable"},
		{room, `{"spec":{"ttl":"1s"}}`, sim.RoomFirst, "run out"},
		{room, `{"spec":{"owners":[{"object":{"name":"other"}}]}}`, sim.RoomFirst, "not for this pod"},
		{jobA, `{"spec":{"reservationOptions":{"reservationRef":{"uid":"other"}}}}`, sim.RoomFirst, "not the one"},
		{n2, `{"spec":{"unschedulable":true}}`, sim.NoRoundTrip, "cordoned"},
		{jobA, `{"spec":{"paused":true}}`, sim.FinalIsFinal, "was paused"},
		{jobA, `{"spec":{"podRef":{"uid":"other"}}}`, sim.ThatPodOnly, "uid other"},
	} {
		w := unattended(t, withSuppliedRoom())
		if c.patch == "" {
			require.NoError(t, w.Delete(c.key))
		} else {
			require.NoError(t, w.Patch(c.key, c.patch))
		}
		require.NoError(t, w.Send(eviction("web-0", "")))
		assert.ErrorIs(t, w.Check(), c.want, c.saying)
		assert.ErrorContains(t, w.Check(), c.saying)
	}
}

func TestASuccessIsJudgedByTheWorld(t *testing.T) {
	for _, c := range []struct {
		evict              bool
		podRef, to, saying string
	}{
		{false, "", "n2", "still on node n1"},
		{true, "", "n2", "names no replacement"},
		{true, "web-1", "n2", "has not become Ready"},
		{true, "new", "n1", "on the same node"},
		{true, "stranger", "n2", "another controller"},
	} {
		s := withSuppliedRoom()
		s.Schedule = func(*cluster.State, *kube.Pod, *cluster.Fit) string { return c.to }
		w := unattended(t, s)
		_, err := w.Create(&kube.Pod{ObjectMeta: kube.ObjectMeta{Namespace: "shop", Name: "stranger"}})
		require.NoError(t, err)
		if c.evict {
			require.NoError(t, w.Send(eviction("web-0", "")))
		}
		w.RunFor(5 * time.Second)
		ref := "null"
		for _, p := range pods(w) {
			if p.Name == c.podRef || c.podRef == "new" && p.GenerateName != "" {
				ref = fmt.Sprintf(`{"namespace":"shop","name":%q,"uid":%q}`, p.Name, p.UID)
			}
		}
		require.NoError(t, w.Send(patch(jobPath+"/status", `{"status":{"phase":"Succeeded","podRef":`+ref+`}}`)))
		assert.ErrorIs(t, w.Check(), sim.HonestEnd, c.saying)
		assert.ErrorContains(t, w.Check(), c.saying)
	}
}

func TestTwoSurgesCannotShareOneReplacement(t *testing.T) {
	s := twoJobs(migration.SurgeFirst, 2)
	s.Config.SchedulerNames = []string{}
	s.Schedule = func(*cluster.State, *kube.Pod, *cluster.Fit) string { return "n3" }
	started := 0
	s.Broken = func(*kube.Pod) bool { started++; return started > 1 }
	w := unattended(t, s)
	for _, pod := range []string{"web-0", "web-1"} {
		require.NoError(t, w.Send(patch(podsPath+"/"+pod,
			`{"metadata":{"labels":{"pod-template-hash":null},"ownerReferences":[{"kind":"Deployment","name":"web","uid":"uid-web"}]}}`)))
	}
	w.RunFor(5 * time.Second)
	require.NoError(t, w.Send(eviction("web-0", "")))
	require.NoError(t, w.Send(eviction("web-1", "")))
	assert.ErrorIs(t, w.Check(), sim.ReadyNeverDrops)
	assert.ErrorContains(t, w.Check(), "job b evicted pod web-1 and left Deployment shop/web with 2 Ready pods of 3")
}

func TestATimeoutMustKeepWhatTheJobWaitedFor(t *testing.T) {
	w := unattended(t, ofDeployment(""))
	require.NoError(t, w.Send(patch(jobPath+"/status", `{"status":{"reason":"Full","message":"no room"}}`)))
	require.NoError(t, w.Send(patch(jobPath+"/status", `{"status":{"phase":"Failed","reason":"Timeout","message":"too late"}}`)))
	assert.ErrorIs(t, w.Check(), sim.AlwaysSaysWhy)
}

func TestAJobMayNotWaitForASlotThatIsFree(t *testing.T) {
	s := ofDeployment("")
	s.Admit = func(_ sim.View, jobs []*migration.Job) (plan sim.Plan) {
		if len(jobs) > 0 && jobs[0].Status.Reason == "" {
			plan.Writes = append(plan.Writes, patch(jobPath+"/status", `{"status":{"reason":"MaxMigratingPerNode","message":"full"}}`))
		}
		return plan
	}
	assert.ErrorIs(t, world(t, s).Run(), sim.LimitsHold)
}

func TestAJobMayNotKeepItsFinalizer(t *testing.T) {
	s := unbudgetedSurge()
	withoutWrites(func(r migration.Request) bool { return r.Path == jobPath })(&s)
	assert.ErrorIs(t, world(t, s).Run(), sim.NoLeak)
}
