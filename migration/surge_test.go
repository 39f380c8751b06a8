package migration_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

func TestAReleasedPodKeepsAnOwnerAndItsOtherLabels(t *testing.T) {
	r, _ := surging(t)
	pod := r.pod("web-0")
	assert.Equal(t, map[string]string{"app": "web"}, pod.Labels)
	assert.Equal(t, []kube.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: "web", UID: "web-uid"}}, pod.OwnerReferences)
}

func TestEveryOtherEndingPutsThePodBackAsItWas(t *testing.T) {
	for want, end := range map[string]func(*rig, *kube.Pod){
		"Failed Timeout":     func(r *rig, _ *kube.Pod) { r.pass(300) },
		"Aborted Releasing":  func(r *rig, _ *kube.Pod) { r.edit(r.job(), abort) },
		"Aborted JobDeleted": func(r *rig, _ *kube.Pod) { r.terminate(r.job()) },
		"Failed SameNode":    func(r *rig, pod *kube.Pod) { r.replace(pod, "web-1", "a") },
		"Failed SurgeInterrupted": func(r *rig, _ *kube.Pod) {
			r.edit(r.state.Workload("web-1a-uid"), `{"metadata": {"name": "web-2b", "uid": "web-2b-uid"}}`)
		},
		"Failed ForbiddenMigratePod": func(r *rig, pod *kube.Pod) {
			r.edit(r.state.Node("a"), `{"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}}`)
			r.replace(pod, "web-1", "b")
			r.ready("web-1")
		},
	} {
		t.Run(want, func(t *testing.T) {
			r, pod := surging(t)
			end(r, pod)
			r.expect(want)
			back := r.pod("web-0")
			assert.Equal(t, string(marshal(t, pod)), string(marshal(t, patched(t, back, `{"metadata": {"resourceVersion": "`+pod.ResourceVersion+`"}}`))))
			assert.Empty(t, r.job().Finalizers)
			assert.Zero(t, r.count(migration.EvictPod))
		})
	}
}

func TestTheJobStaysUntilThePodIsBack(t *testing.T) {
	r, _ := surging(t)
	r.refuse[migration.RestorePod] = 500
	r.edit(r.job(), abort)
	r.pass(5)
	require.NotEmpty(t, r.job().Finalizers)
	require.Contains(t, r.last.Events[0].Message, "RestorePod was answered with 500")
	r.edit(r.pod("web-0"), `{"metadata": {"ownerReferences": [{"kind": "Backup", "uid": "b"}]}}`)
	clear(r.refuse)
	r.run()
	assert.Empty(t, r.job().Finalizers)
	assert.Len(t, r.pod("web-0").OwnerReferences, 2, "an owner that was added meanwhile stays")
}

func TestAJobThatLagsBehindItsReleasedPodDoesNothing(t *testing.T) {
	r, _ := single(t)
	r.submit("job", "web-0", surgeFirst)
	r.arbitrate()
	stale := r.job()
	r.expect("Running Releasing")
	assert.Equal(t, migration.Result{WakeAt: stale.Deadline()}, r.step(stale))
}

func TestASurgeThatTurnsSoftIsUndone(t *testing.T) {
	r, pod := surging(t)
	r.edit(r.pod("web-0"), softly)
	r.replace(pod, "web-1", "b")
	r.ready("web-1")
	r.expect("Failed ForbiddenMigratePod", "soft eviction")
	assert.Equal(t, []migration.ActionKind{migration.ReleasePod, migration.RestorePod}, r.actions)
}

func TestAnAdoptedPodIsNotEvicted(t *testing.T) {
	r, pod := surging(t)
	r.edit(r.pod("web-0"), `{"metadata": {"ownerReferences": [{"kind": "ReplicaSet", "name": "greedy", "uid": "g", "controller": true}]}}`)
	r.replace(pod, "web-1", "b")
	r.ready("web-1")
	r.expect("Failed SurgeInterrupted", "greedy")
}

func TestASurgeWaitsForMinReadySeconds(t *testing.T) {
	r, pod := surging(t)
	r.edit(r.state.Workload("web-uid"), `{"spec": {"minReadySeconds": 20}}`)
	r.replace(pod, "web-1", "b")
	r.ready("web-1")
	r.pass(19)
	r.expect("Running WaitForBoundPodReady", "minReadySeconds")
	r.pass(1)
	r.expect("Succeeded")
}

func TestASurgeEvictsOnlyOnALiveReadOfReady(t *testing.T) {
	r, pod := surging(t)
	r.replace(pod, "web-1", "b")
	r.run()
	r.ready("web-1")
	r.freeze()
	r.edit(r.pod("web-1"), unready)
	r.pass(5)
	assert.Zero(t, r.count(migration.EvictPod))
}

func TestASurgeWaitsForEveryNewPod(t *testing.T) {
	r, pod := surging(t)
	r.replace(pod, "web-1", "b")
	r.run()
	r.edit(r.state.Workload("web-1a-uid"), `{"spec": {"replicas": 2}}`)
	r.replace(pod, "web-2", "c")
	r.ready("web-1")
	r.expect("Running WaitForBoundPodReady", "all new pods")
}

func TestAFailedReleaseIsShownAndRetried(t *testing.T) {
	r, _ := single(t)
	r.refuse[migration.ReleasePod] = 403
	r.submit("job", "web-0", surgeFirst)
	r.expect("Running FailedRelease")
	clear(r.refuse)
	r.pass(20)
	r.expect("Running Unschedulable", "replacement")
}

func TestASurgeIsRefusedByName(t *testing.T) {
	deployment := func(spec string) func(*rig) {
		return func(r *rig) { r.edit(r.state.Workload("web-uid"), `{"spec": %s}`, spec) }
	}
	pod := func(patch string) func(*rig) { return func(r *rig) { r.edit(r.pod("web-0"), "%s", patch) } }
	for _, c := range []struct {
		code   string
		change func(*rig)
	}{
		{migration.CodeSurgeNotDeployment, func(r *rig) { r.workload(kube.KindStatefulSet, "web", "a") }},
		{migration.CodeSurgeNotAllowed, deployment(`{"strategy": {"type": "Recreate"}}`)},
		{migration.CodeSurgeNotAllowed, deployment(`{"strategy": {"rollingUpdate": {"maxSurge": 0}}}`)},
		{migration.CodeSurgeNotDeployment, func(r *rig) { r.remove(r.state.Workload("web-1a-uid")) }},
		{migration.CodeSurgeNotDeployment, func(r *rig) { r.edit(r.state.Workload("web-1a-uid"), `{"spec": {"selector": null}}`) }},
		{migration.CodeSurgeNotAllowed, pod(softly)},
		{migration.CodeSurgeRollout, func(r *rig) { r.edit(r.state.Workload("web-1a-uid"), `{"metadata": {"name": "web-2b", "uid": "2b"}}`) }},
		{migration.CodeSurgeVolume, pod(`{"spec": {"volumes": [{"name": "disk", "iscsi": {}}]}}`)},
		{migration.CodeSurgeVolume, func(r *rig) {
			r.add(`{"kind": "PersistentVolumeClaim", "metadata": {"namespace": "shop", "name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"]}}`)
			pod(`{"spec": {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}}`)(r)
		}},
		{migration.CodeSurgeHashSelected, func(r *rig) {
			r.add(`{"kind": "Service", "metadata": {"namespace": "shop", "name": "canary"}, "spec": {"selector": {"pod-template-hash": "1a"}}}`)
		}},
		{migration.CodeSurgeHashSelected, func(r *rig) {
			r.edit(r.budget("web", `"minAvailable": 1`), `{"spec": {"selector": {"matchExpressions": [{"key": "pod-template-hash", "operator": "Exists"}]}}}`)
		}},
		{migration.CodeNoNodeFits, pod(`{"spec": {"nodeSelector": {"zone": "a"}}}`)},
	} {
		r, _ := single(t)
		c.change(r)
		r.submit("job", "web-0", surgeFirst)
		r.expect("Failed ForbiddenMigratePod")
		assert.Equal(t, c.code, kube.FindCondition(r.job().Status.Conditions, migration.ConditionAdmitted).Reason)
		assert.Empty(t, r.actions)
	}
}

func TestNoSurgeWhileTheReplicaSetLacksPods(t *testing.T) {
	r, _ := single(t)
	r.edit(r.state.Workload("web-1a-uid"), `{"spec": {"replicas": 2}}`)
	r.submit("job", "web-0", surgeFirst)
	r.expect("Pending ReplicasMissing", "1 of its 2")
}

func TestSurgesStayWithinMaxSurge(t *testing.T) {
	r := newRig(t)
	r.workload(kube.KindDeployment, "web", "a", "a", "b", "b")
	r.submit("job", "web-0", surgeFirst, waived)
	r.submit("later", "web-1", surgeFirst, waived)
	r.expect("Running Reserving")
	assert.Equal(t, "Pending SurgeUsedUp", r.outcome("later"))
}
