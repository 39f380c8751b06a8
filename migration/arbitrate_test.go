package migration_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

const noRateLimit = `"objectLimiters": {"workload": {"duration": "0s"}}`

func (r *rig) outcomes() map[string]int {
	r.run()
	counts := map[string]int{}
	for name := range r.jobs {
		counts[r.outcome(name)]++
	}
	return counts
}

// crowd submits jobs for ten pods on node a, each of a workload of its own.
func crowd(t *testing.T, patches ...string) *rig {
	r := newRig(t)
	for i := range 10 {
		name := fmt.Sprint("w", i)
		r.workload(kube.KindDeployment, name, "a", "b")
		r.submit(name, name+"-0", patches...)
	}
	return r
}

func TestTenJobsOnOneNode(t *testing.T) {
	r := crowd(t)
	want := map[string]int{"Running Reserving": 2, "Pending MaxMigratingPerNode": 8}
	require.Equal(t, want, r.outcomes())

	writes := r.writes
	r.edit(r.jobs["w9"], `{"metadata": {"labels": {"team": "x"}, "annotations": {"descheduler.koordinator.sh/passed-arbitration": "true"}}}`)
	r.pass(5)
	assert.Equal(t, want, r.outcomes(), "an edit lifts no limit")
	assert.Equal(t, writes, r.writes, "a reason is written only when it changes")

	delete(r.jobs, "w2")
	r.edit(r.jobs["w0"], abort)
	r.run()
	assert.Equal(t, "Running Reserving", r.outcome("w3"), "neither a deleted nor a finished job holds a slot")
}

func TestAWaitingJobIsNotRewrittenForItsLesserReasons(t *testing.T) {
	r := crowd(t)
	r.run()
	before := r.jobs["w9"]
	r.submit("sibling", "w9-1")
	r.run()
	require.Equal(t, "Running Reserving", r.outcome("sibling"))
	assert.Same(t, before, r.jobs["w9"])
}

func TestAWaitingJobKeepsItsReasonWhileThatHolds(t *testing.T) {
	r := crowd(t)
	r.run()
	budget := r.budget("w9", `"minAvailable": 2`)
	require.Equal(t, 8, r.outcomes()["Pending MaxMigratingPerNode"])
	r.configure(`{"maxMigratingPerNode": 0}`)
	r.run()
	assert.Contains(t, r.jobs["w9"].Status.Message, budget.Meta().Name)
}

func TestACopyOfAnAdmittedJobIsNotAdmitted(t *testing.T) {
	r, _ := reserving(t, kube.KindDeployment)
	r.put(patched(t, r.job(), `{"metadata": {"name": "copy", "uid": "copy-uid"}, "status": null}`))
	r.run()
	assert.Contains(t, r.jobs["copy"].Status.Message, "job job is moving pod shop/web-0 already")
}

func TestTheAnnotationWaivesLimitsOnlyOnTheJob(t *testing.T) {
	assert.Equal(t, map[string]int{"Running Reserving": 10}, crowd(t, waived).outcomes())

	r := crowd(t)
	for name := range r.jobs {
		r.edit(r.pod(name+"-0"), `{"spec": {"volumes": [{"name": "scratch", "emptyDir": {}}]}}`)
		r.edit(r.pod(name+"-0"), waived)
	}
	assert.Equal(t, map[string]int{"Running Reserving": 2, "Pending MaxMigratingPerNode": 8}, r.outcomes())
}

func TestWhatCannotWorkIsRefusedAtOnceEvenForAnAnnotatedJob(t *testing.T) {
	for patch, want := range map[string][]string{
		`{"spec": {"schedulerName": null}}`:                                  {"default-scheduler", "SurgeFirst or EvictDirectly"},
		`{"metadata": {"ownerReferences": null}}`:                            {"no controller"},
		`{"status": {"phase": "Succeeded"}}`:                                 {"has finished"},
		`{"metadata": {"annotations": {"kubernetes.io/config.mirror": ""}}}`: {"mirror"},
	} {
		r := newRig(t)
		r.workload(kube.KindDeployment, "web", "a", "b")
		r.edit(r.pod("web-0"), "%s", patch)
		r.submit("job", "web-0", waived)
		r.expect("Failed ForbiddenMigratePod", want...)
		assert.Empty(t, r.actions)
	}
}

func TestOneEvictionAWindow(t *testing.T) {
	r := newRig(t)
	r.configure(`{"maxMigratingPerWorkload": 5, "maxUnavailablePerWorkload": 5, "objectLimiters": {"workload": {"duration": "5m", "maxMigrating": 1}}}`)
	r.workload(kube.KindDeployment, "web", "a", "a", "b", "b", "c", "c")
	for i := range 6 {
		r.submit(fmt.Sprint("job", i), fmt.Sprint("web-", i), evictDirectly, `{"spec": {"ttl": "1h"}}`)
	}
	for window := 1; window <= 3; window++ {
		r.pass(5)
		require.Equal(t, window, r.count(migration.EvictPod))
		next := migration.Arbitrate(r.cfg, r.state, r.all(), r.now)[0]
		require.Equal(t, r.now.Add(5*time.Minute-4*time.Second), next.WakeAt)
		require.Contains(t, next.Job.Status.Message, kube.At(next.WakeAt).String())
		r.now = next.WakeAt.Add(-time.Second)
		r.run()
		require.Equal(t, window, r.count(migration.EvictPod))
	}
}

func TestBarePodsCountAgainstTheirNamespacesRate(t *testing.T) {
	r := newRig(t)
	r.configure(`{"evictAllBarePods": true, "objectLimiters": {"namespace": {"duration": "1m", "maxMigrating": 1}}}`)
	for _, name := range []string{"a", "b"} {
		r.add(`{"kind": "Pod", "metadata": {"namespace": "shop", "name": %q}, "spec": {"nodeName": %[1]q}}`, name)
		r.submit(name, name, evictDirectly)
	}
	assert.Equal(t, map[string]int{"Running Evicting": 1, "Pending NamespaceRateLimit": 1}, r.outcomes())
}

func TestUnreadyPods(t *testing.T) {
	for _, c := range []struct{ unready, budget, want string }{
		{"web-1", `"minAvailable": 0`, "Pending MaxUnavailablePerWorkload"},
		{"web-0", `"minAvailable": 1`, "Running Reserving"},
		{"web-0", `"minAvailable": 2`, "Pending DisruptionBudget"},
		{"web-0", `"minAvailable": 2, "unhealthyPodEvictionPolicy": "AlwaysAllow"`, "Running Reserving"},
	} {
		r := newRig(t)
		r.workload(kube.KindDeployment, "web", "a", "b")
		r.edit(r.pod(c.unready), unready)
		r.budget("web", c.budget)
		r.submit("job", "web-0")
		r.expect(c.want)
	}
}

func TestABudgetIsCountedOverAdmittedJobs(t *testing.T) {
	r := newRig(t)
	r.workload(kube.KindDeployment, "web", "a", "a", "a", "b")
	r.budget("web", `"maxUnavailable": "50%"`)
	for i := range 3 {
		r.submit(fmt.Sprint("job", i), fmt.Sprint("web-", i), waived)
	}
	assert.Equal(t, map[string]int{"Running Reserving": 2, "Pending DisruptionBudget": 1}, r.outcomes())
}

func TestAWaitingJobSticksToThePodThatItFirstSaw(t *testing.T) {
	r := newRig(t)
	r.workload(kube.KindStatefulSet, "web", "a", "b")
	r.submit("job", "web-0", `{"spec": {"paused": true}}`)
	r.expect("Pending Paused")
	r.replace(r.pod("web-0"), "web-0", "c")
	r.expect("Failed MissingPod")
}

func TestAJobWithTooLittleTimeIsNotAdmitted(t *testing.T) {
	r := newRig(t)
	r.workload(kube.KindStatefulSet, "web", "a", "b")
	r.submit("job", "web-0", `{"spec": {"ttl": "35s"}}`)
	r.expect("Pending TooLittleTime", "40s")
	r.edit(r.job(), `{"spec": {"deleteOptions": {"gracePeriodSeconds": 5}}}`)
	r.expect("Running Reserving")
}

func TestAJobWaitsForThoseItComesAfterAndForTheirPods(t *testing.T) {
	r, pod := evicted(t, kube.KindDeployment)
	r.workload(kube.KindDeployment, "api", "d", "d")
	r.submit("later", "api-0", `{"metadata": {"annotations": {"podmove/after": "absent, later, job"}}}`)
	r.replace(pod, "web-3", "c")
	r.ready("web-3")
	r.expect("Succeeded")
	require.Equal(t, "Pending After", r.outcome("later"))
	r.remove(pod)
	r.run()
	assert.Equal(t, "Running Reserving", r.outcome("later"))
}

func TestAnOrderedStatefulSetThatIsStuckLosesNoPod(t *testing.T) {
	stuck := func(pod, patch string) *rig {
		r := newRig(t)
		r.workload(kube.KindStatefulSet, "web", "a", "b", "c", "d")
		r.edit(r.pod(pod), unready)
		r.submit("job", "web-2", patch)
		return r
	}
	stuck("web-1", evictDirectly).expect("Pending EarlierPodUnready", "web-1")
	stuck("web-1", waived).expect("Pending EarlierPodUnready")
	stuck("web-3", `{}`).expect("Running Reserving")

	r := stuck("web-1", `{}`)
	r.edit(r.state.Workload("web-uid"), `{"spec": {"podManagementPolicy": "Parallel"}}`)
	r.expect("Running Reserving")
	r.edit(r.state.Workload("web-uid"), `{"spec": {"podManagementPolicy": null}}`)
	r.place("a")
	r.expect("Running EarlierPodUnready")
}

func TestPolicyThatLooksAtOtherObjects(t *testing.T) {
	for config, object := range map[string]string{
		`{"priorityThreshold": {"name": "high"}}`:                    `{"kind": "PriorityClass", "metadata": {"name": "high"}, "value": 1000}`,
		`{"namespaceLabelSelector": {"matchLabels": {"ok": "yes"}}}`: `{"kind": "Namespace", "metadata": {"name": "shop", "labels": {"ok": "yes"}}}`,
		`{"nodeFit": true, "nodeSelector": "pool=spare"}`:            `{"kind": "Node", "metadata": {"name": "e", "labels": {"pool": "spare"}}, "status": {"allocatable": {"cpu": 1, "pods": 1}}}`,
		`{"podProtections": {"extraEnabled": ["PodsWithPVC"], "config": {"PodsWithPVC": {"protectedStorageClasses": [{"name": "local"}]}}}}`: `{"kind": "PersistentVolumeClaim",
			"metadata": {"namespace": "shop", "name": "data"}, "spec": {"storageClassName": "network"}}`,
	} {
		r := newRig(t)
		r.configure(config)
		r.cfg.DefaultJobMode = migration.EvictDirectly
		r.workload(kube.KindDeployment, "web", "a", "b")
		r.edit(r.pod("web-0"), `{"spec": {"priority": 5}}`)
		if r.cfg.PodProtections.ExtraEnabled != nil {
			r.edit(r.pod("web-0"), `{"spec": {"volumes": [{"name": "token"}, {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}}`)
		}
		verdict := func() evict.Verdict {
			return migration.NewRound(r.cfg, r.state, nil, r.now).Check(migration.NewJob(r.cfg, r.pod("web-0"))).Verdict()
		}
		assert.NotEqual(t, evict.Allow, verdict(), config)
		r.add("%s", object)
		assert.Equal(t, evict.Allow, verdict(), config)
	}
}

func TestNodeFitWaitsForRoom(t *testing.T) {
	r := newRig(t)
	r.configure(`{"nodeFit": true}`)
	r.workload(kube.KindDeployment, "web", "a", "b")
	r.edit(r.pod("web-0"), `{"spec": {"nodeSelector": {"zone": "a"}}}`)
	r.submit("job", "web-0", evictDirectly)
	r.expect("Pending NoNodeFits")
	r.edit(r.state.Node("d"), `{"metadata": {"labels": {"zone": "a"}}}`)
	r.expect("Running Evicting")
}

func TestARoundCountsWhatItAdmitsAndNotWhatItChecks(t *testing.T) {
	r := crowd(t)
	round := migration.NewRound(r.cfg, r.state, nil, r.now)
	var verdicts []evict.Verdict
	for _, job := range r.all()[:3] {
		require.Equal(t, round.Check(job), round.Check(job))
		verdicts = append(verdicts, round.Admit(job).Decision.Verdict())
	}
	assert.Equal(t, []evict.Verdict{evict.Allow, evict.Allow, evict.Wait}, verdicts)

	assert.Equal(t, evict.Deny, round.Check(new(migration.Job)).Verdict())
	absent := migration.NewJob(r.cfg, &kube.Pod{ObjectMeta: kube.ObjectMeta{Namespace: "shop", Name: "absent"}})
	assert.EqualValues(t, migration.ReasonMissingPod, round.Admit(absent).Decision.First().Code)
}

func TestALedgerHoldsLimitsWhileTheCacheLags(t *testing.T) {
	r, ledger := crowd(t), migration.Ledger{}
	granted := func(jobs []*migration.Job) (names []string) {
		for _, a := range ledger.Arbitrate(r.cfg, r.state, jobs, r.now) {
			if a.Decision.Verdict() == evict.Allow && a.Patch() != nil {
				names = append(names, a.Job.Name)
			}
		}
		return names
	}
	require.Equal(t, []string{"w8", "w9"}, granted(r.all()[8:]))
	assert.Empty(t, granted(r.all()), "jobs that go first have arrived, and the slots are taken")
	r.now = r.now.Add(2 * time.Second)
	assert.Equal(t, []string{"w8", "w9"}, granted(r.all()), "the write may have been lost")
	r.edit(r.jobs["w9"], `{"spec": {"paused": true}}`)
	assert.Equal(t, []string{"w0"}, granted(r.all()), "the edit shows that the admission of w9 can no longer land")
	assert.Empty(t, granted(slices.DeleteFunc(r.all(), func(*migration.Job) bool { return true })))
	assert.Empty(t, ledger)
}

func TestALostAdmissionIsNotRepeatedOnceARuleForbidsIt(t *testing.T) {
	r, ledger := newRig(t), migration.Ledger{}
	r.workload(kube.KindDeployment, "web", "a", "b")
	budget := r.budget("web", `"minAvailable": 2`)
	r.submit("job", "web-0")
	r.expect("Pending DisruptionBudget")
	r.remove(budget)
	require.Equal(t, evict.Allow, ledger.Arbitrate(r.cfg, r.state, r.all(), r.now)[0].Decision.Verdict())

	r.put(budget)
	r.now = r.now.Add(2 * time.Second)
	again := ledger.Arbitrate(r.cfg, r.state, r.all(), r.now)[0]
	require.Equal(t, evict.Wait, again.Decision.Verdict())
	r.write(again.Patch(), again.Events())
	ledger.Arbitrate(r.cfg, r.state, r.all(), r.now)
	assert.Empty(t, ledger, "the job holds no slot")
}

func TestAStartRewritesOnlyTheHeadOfItsQueue(t *testing.T) {
	for _, scope := range []string{"workload", "namespace"} {
		r := newRig(t)
		r.configure(`{"maxMigratingPerNode": 0, "maxMigratingPerWorkload": 20, "maxUnavailablePerWorkload": 20,
			"objectLimiters": {"` + scope + `": {"duration": "1m", "maxMigrating": 1}}}`)
		r.workload(kube.KindDeployment, "web", slices.Repeat([]string{"a"}, 30)...)
		for i := range 20 {
			r.submit(fmt.Sprint("job", i), fmt.Sprint("web-", i), `{"spec": {"ttl": "1h"}}`)
		}
		r.run()
		var written []string
		for _, a := range migration.Arbitrate(r.cfg, r.state, r.all(), r.now.Add(time.Minute)) {
			if p := a.Patch(); p != nil && a.Decision.Verdict() == evict.Wait {
				written = append(written, p.Job.Status.Message)
			}
			assert.True(t, a.Decision.Verdict() == evict.Allow || a.WakeAt.Equal(r.now.Add(2*time.Minute)))
		}
		require.Len(t, written, 1, scope)
		assert.Contains(t, written[0], kube.At(r.now.Add(2*time.Minute)).String())
	}
}

func TestAPodOnAnUnreachableNodeMovesOnlyIfItWouldBeReplaced(t *testing.T) {
	for _, c := range []struct{ kind, patch, want string }{
		{kube.KindStatefulSet, `{}`, "Pending NodeUnreachable"},
		{kube.KindStatefulSet, evictDirectly, "Pending NodeUnreachable"},
		{kube.KindStatefulSet, `{"spec": {"deleteOptions": {"gracePeriodSeconds": 0}}}`, "Running Reserving"},
		{kube.KindDeployment, `{}`, "Running Reserving"},
	} {
		r := newRig(t)
		r.workload(c.kind, "web", "a", "b")
		r.edit(r.state.Node("a"), `{"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}`)
		r.submit("job", "web-0", c.patch)
		r.expect(c.want)
		r.edit(r.state.Node("a"), `{"spec": {"taints": [{"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"}]}}`)
		r.run()
		assert.Equal(t, migration.Running, r.job().Status.Phase)
	}
}

func TestAnOrderedStatefulSetLosesNoPodBeforeMinReadySeconds(t *testing.T) {
	r := newRig(t)
	r.workload(kube.KindStatefulSet, "web", "a", "b")
	r.edit(r.state.Workload("web-uid"), `{"spec": {"minReadySeconds": 30}}`)
	r.ready("web-0")
	r.submit("job", "web-1")
	r.expect("Pending EarlierPodUnready", "web-0", "minReadySeconds")
	r.now = migration.Arbitrate(r.cfg, r.state, r.all(), r.now)[0].WakeAt
	assert.Equal(t, start.Add(30*time.Second), r.now)
	r.expect("Running Reserving")
}

func TestAJobThatWaitsForSomethingElseDoesNotHeadTheQueue(t *testing.T) {
	r := newRig(t)
	r.workload(kube.KindDeployment, "web", "a", "b", "c", "d")
	r.submit("first", "web-0")
	r.run()
	r.edit(r.pod("web-1"), `{"spec": {"priority": -1}}`)
	r.submit("held", "web-1", `{"metadata": {"annotations": {"podmove/after": "first"}}}`)
	r.submit("job", "web-2")
	r.expect("Pending WorkloadRateLimit", "may start its next move at")
}
