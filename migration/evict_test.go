package migration_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

func TestTheEvictionMethod(t *testing.T) {
	const label = `{"metadata": {"labels": {"koordinator.sh/evict-policy": "SoftEviction"}, "annotations": {"koordinator.sh/evict-trigger": "a \"plugin\""}}}`
	const options = `{"apiVersion": "v1", "kind": "DeleteOptions", "gracePeriodSeconds": 7, "preconditions": {"uid": "web-0-uid"}}`
	for _, c := range []struct{ config, patch, call, body string }{
		{`"Eviction"`, `{}`, "POST /api/v1/namespaces/shop/pods/web-0/eviction",
			`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"namespace": "shop", "name": "web-0"}, "deleteOptions": ` + options + `}`},
		{`"Delete"`, `{}`, "DELETE /api/v1/namespaces/shop/pods/web-0", options},
		{`"Delete"`, label, "PATCH /api/v1/namespaces/shop/pods/web-0", ""},
	} {
		r := newRig(t)
		r.configure(`{"defaultDeleteOptions": {"gracePeriodSeconds": 7, "preconditions": {"uid": "another"}}, "evictionPolicy": ` + c.config + `}`)
		r.workload(kube.KindDeployment, "web", "a", "b")
		r.submit("job", "web-0", evictDirectly, c.patch)
		r.arbitrate()
		result := r.step(r.job())
		require.True(t, result.Action.Evicts())
		request := result.Action.Request()
		assert.Equal(t, c.call, request.Method+" "+request.Path)
		if c.body != "" {
			assert.JSONEq(t, c.body, string(request.Body))
			continue
		}
		r.apply(r.job(), result)
		assert.JSONEq(t, `{"timestamp": "2026-03-01T12:00:00Z", "initiator": "a \"plugin\"", "reason": "a \"plugin\"", "deleteOptions": `+options+`}`,
			r.pod("web-0").Annotations["scheduling.koordinator.sh/soft-eviction"])
		r.pass(15)
		r.expect("Running Evicting", "its operator")
		assert.Len(t, r.actions, 1)
	}
}

func TestAProtectionAddedAfterAdmissionHolds(t *testing.T) {
	r, pod := reserving(t, kube.KindDeployment)
	r.place("c")
	r.freeze()
	r.edit(pod, `{"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}}`)
	r.expect("Failed ForbiddenMigratePod", "do-not-disrupt")
	assert.Equal(t, []migration.ActionKind{migration.CreateReservation, migration.DeleteReservation}, r.actions)
}

func TestABudgetIsNamedAndTheJobGoesOnWhenItIsLifted(t *testing.T) {
	r, _ := reserving(t, kube.KindDeployment, `{"spec": {"ttl": "60s"}}`)
	budget := r.budget("web", `"minAvailable": 3`)
	r.place("c")
	r.pass(48)
	r.expect("Running DisruptionBudget", "web-budget")
	r.remove(budget)
	r.expect("Running Evicting")
}

func TestARefusedEvictionIsRetriedEveryFewSeconds(t *testing.T) {
	for code, message := range map[int]string{429: "answered with 429", 0: "no answer"} {
		r, _ := reserving(t, kube.KindDeployment, `{"spec": {"ttl": "60s"}}`)
		r.refuse[migration.EvictPod] = code
		r.place("c")
		r.pass(48)
		r.expect("Running FailedEvict", message)
		assert.Less(t, r.count(migration.EvictPod), 15)
		clear(r.refuse)
		r.pass(5)
		assert.True(t, r.pod("web-0").Terminating())
	}
}

func TestNoEvictionTooCloseToTheDeadline(t *testing.T) {
	r, _ := reserving(t, kube.KindStatefulSet, `{"spec": {"ttl": "60s"}}`)
	r.pass(30)
	r.place("c")
	r.pass(30)
	r.expect("Failed Timeout", "spec.ttl")
	assert.Zero(t, r.count(migration.EvictPod))
}

func TestAnEvictionIsAlwaysPrecededByAWrite(t *testing.T) {
	r, _ := reserving(t, kube.KindDeployment)
	r.refuse[migration.EvictPod] = 500
	r.place("c")
	for range 30 {
		result := r.step(r.job())
		if result.Action != nil {
			require.NotNil(t, result.Patch)
			intent := kube.FindCondition(result.Patch.Job.Status.Conditions, migration.ConditionEviction)
			require.Equal(t, kube.At(r.now), intent.LastProbeTime)
		}
		r.apply(r.job(), result)
		r.now = r.last.WakeAt
	}
	assert.Greater(t, r.count(migration.EvictPod), 20)
}

func TestSiblingsThatFailAfterAdmissionHoldTheEvictionBack(t *testing.T) {
	r, _ := reserving(t, kube.KindDeployment)
	r.edit(r.pod("web-1"), unready)
	r.place("c")
	r.expect("Running MaxUnavailablePerWorkload")
	r.ready("web-1")
	r.expect("Running Evicting")
}

func TestAnotherJobsSoftEvictionIsNotOurs(t *testing.T) {
	r, pod := reserving(t, kube.KindDeployment)
	r.edit(pod, `{"metadata": {"annotations": {"scheduling.koordinator.sh/soft-eviction": "{}"}}}`)
	r.refuse[migration.EvictPod] = 429
	r.place("c")
	r.run()
	clear(r.refuse)
	r.pass(5)
	assert.True(t, r.pod("web-0").Terminating())
}

func TestAMoveDoesNotFailABatchJob(t *testing.T) {
	const onDisruption = `"podFailurePolicy": {"rules": [{"action": "FailJob"}, {"action": %q, "onPodConditions": [{"type": "DisruptionTarget"}]}]}`
	for _, c := range []struct {
		spec   string
		failed int
		want   map[string]int
	}{
		{``, 4, map[string]int{"Running Evicting": 2}},
		{``, 5, map[string]int{"Running Evicting": 1, "Pending JobWouldFail": 1}},
		{``, 6, map[string]int{"Failed ForbiddenMigratePod": 2}},
		{`"backoffLimit": 0`, 0, map[string]int{"Failed ForbiddenMigratePod": 2}},
		{`"backoffLimitPerIndex": 0, "backoffLimit": 99`, 0, map[string]int{"Failed ForbiddenMigratePod": 2}},
		{`"backoffLimitPerIndex": 1`, 9, map[string]int{"Running Evicting": 2}},
		{fmt.Sprintf(onDisruption, "Ignore"), 6, map[string]int{"Running Evicting": 2}},
		{fmt.Sprintf(onDisruption, "FailJob"), 0, map[string]int{"Failed ForbiddenMigratePod": 2}},
	} {
		r := newRig(t)
		r.configure(`{` + noRateLimit + `}`)
		r.workload(kube.KindJob, "web", "a", "b", "c", "d")
		r.edit(r.state.Workload("web-uid"), `{"spec": {"parallelism": 4}, "status": {"failed": %d}}`, c.failed)
		r.edit(r.state.Workload("web-uid"), `{"spec": {%s}}`, c.spec)
		r.submit("job", "web-0", evictDirectly)
		r.submit("other", "web-1", evictDirectly)
		assert.Equal(t, c.want, r.outcomes(), c)
	}
}
