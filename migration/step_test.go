package migration_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

func TestAMalformedJobFailsAloneAndNamesTheField(t *testing.T) {
	for spec, want := range map[string][2]string{
		`{"ttl": "1d"}`:                                 {"InvalidSpec", "spec.ttl"},
		`{"ttl": "-1s"}`:                                {"InvalidSpec", "spec.ttl"},
		`{"mode": "Teleport"}`:                          {"InvalidSpec", "spec.mode"},
		`{"podRef": null}`:                              {"InvalidPodRef", "spec.podRef"},
		`{"podRef": {"name": "../web-0"}}`:              {"InvalidPodRef", "spec.podRef"},
		`{"podRef": {"kind": "Node"}}`:                  {"InvalidPodRef", "spec.podRef"},
		`{"deleteOptions": {"gracePeriodSeconds": -1}}`: {"InvalidSpec", "spec.deleteOptions.gracePeriodSeconds"},
		`{"reservationOptions": {"reservationRef": {"name": "a/b"}}}`:        {"InvalidSpec", "reservationRef.name"},
		`{"reservationOptions": {"template": {"spec": {"owners": 7}}}}`:      {"InvalidSpec", "spec.reservationOptions.template"},
		`{"reservationOptions": {"template": {"metadata": {"name": ".."}}}}`: {"InvalidSpec", "spec.reservationOptions.template"},
		`{"podRef": {"name": "absent"}}`:                                     {"MissingPod", "shop/absent does not exist"},
		`{"podRef": {"uid": "earlier"}}`:                                     {"MissingPod", "is another"},
	} {
		r := newRig(t)
		r.workload(kube.KindDeployment, "web", "a", "b")
		r.submit("job", "web-0", `{"spec": `+spec+`}`)
		r.submit("good", "web-1")
		r.expect("Failed "+want[0], want[1])
		assert.Equal(t, "Running Reserving", r.outcome("good"))
	}
}

func TestALaggingCacheDoesNotMakeAPodMissing(t *testing.T) {
	r := newRig(t)
	r.freeze()
	r.workload(kube.KindDeployment, "web", "a", "b")
	r.submit("job", "web-0")
	r.expect("")
	r.cache = nil
	r.expect("Running Reserving")
}

func TestAPodThatGoesByItselfEndsTheJobAndFreesTheRoom(t *testing.T) {
	r, pod := reserving(t, kube.KindDeployment)
	r.terminate(pod)
	r.expect("Failed MissingPod", "not by this job")
	assert.Nil(t, r.room())
}

func TestAJobCannotBePointedElsewhereAfterAdmission(t *testing.T) {
	for spec, field := range map[string]string{
		`{"podRef": {"name": "web-1"}}`:                             "spec.podRef",
		`{"mode": "EvictDirectly"}`:                                 "spec.mode",
		`{"reservationOptions": {"reservationRef": {"name": "x"}}}`: "reservationRef",
	} {
		r, _ := reserving(t, kube.KindDeployment)
		r.place("c")
		r.edit(r.job(), `{"spec": %s}`, spec)
		r.expect("Failed InvalidSpec", field)
		assert.Equal(t, []migration.ActionKind{migration.CreateReservation, migration.DeleteReservation}, r.actions)
	}
}

func TestPause(t *testing.T) {
	r, _ := reserving(t, kube.KindDeployment)
	r.edit(r.job(), `{"spec": {"paused": true}}`)
	r.place("c")
	r.expect("Running Paused")
	r.edit(r.job(), `{"spec": {"paused": false}}`)
	r.expect("Running Evicting")
}

func TestAPausedJobWithoutTTLEndsAfterHalfAnHour(t *testing.T) {
	r := newRig(t)
	r.workload(kube.KindDeployment, "web", "a", "b")
	r.submit("job", "web-0", `{"spec": {"paused": true, "ttl": null}}`)
	r.expect("Pending Paused")
	assert.Equal(t, start.Add(30*time.Minute), r.last.WakeAt)
	r.now = r.last.WakeAt
	r.expect("Failed Timeout", "paused")
}

func TestADryRunTouchesNothing(t *testing.T) {
	for config, patch := range map[string]string{`{"dryRun": true}`: surgeFirst, `{}`: `{"spec": {"deleteOptions": {"dryRun": ["All"]}}}`} {
		r := newRig(t)
		r.configure(config)
		r.workload(kube.KindDeployment, "web", "a", "b")
		r.submit("job", "web-0", patch)
		r.expect("Aborted DryRun", "would move")
		assert.Empty(t, r.actions)
	}
}

func TestAJobThatIsStoppedReleasesItsRoom(t *testing.T) {
	r, _ := reserving(t, kube.KindDeployment)
	r.terminate(r.job())
	r.expect("Aborted JobDeleted")
	assert.Nil(t, r.room())
}

func TestAJobStoppedAfterItsEvictionKeepsTheRoomForTheReplacement(t *testing.T) {
	r, pod := evicted(t, kube.KindStatefulSet)
	r.edit(r.job(), abort)
	r.pass(20)
	require.NotNil(t, r.room())
	assert.True(t, r.last.DeleteAt.IsZero())
	r.remove(pod)
	r.replace(pod, "web-0", "d")
	r.run()
	assert.Nil(t, r.room())
}

func TestAFinishedJobStaysAsItEndedAndOutlivesTheRateWindow(t *testing.T) {
	r := stories["statefulset"](t)
	r.configure(`{"objectLimiters": {"workload": {"duration": "1h"}}}`)
	writes := r.writes
	r.edit(r.pod("web-0"), `{"spec": {"volumes": [{"name": "scratch", "emptyDir": {}}]}}`)
	r.expect("Succeeded")
	assert.Equal(t, writes, r.writes)
	assert.Equal(t, start.Add(time.Hour), r.last.DeleteAt)
}

func TestAPendingPodIsServedAndNeverEvicted(t *testing.T) {
	r := newRig(t)
	r.workload(kube.KindDeployment, "web", "")
	r.submit("job", "web-0")
	r.run()
	assert.Equal(t, "web-0-uid", r.room().Spec.Owners[0].Object.UID)
	r.place("c")
	r.expect("Running Unschedulable", "to place the pod")
	r.freeze()
	r.edit(r.pod("web-0"), `{"spec": {"nodeName": "c"}}`)
	r.now = r.job().Deadline()
	r.expect("Succeeded")
	assert.Zero(t, r.count(migration.EvictPod))
}

func TestStepCopesWithAnObservationOfAnotherJob(t *testing.T) {
	r, _ := reserving(t, kube.KindDeployment)
	stale := migration.Observe(r.state, r.job())
	r.edit(r.job(), `{"spec": {"paused": true}}`)
	assert.Equal(t, migration.CodePaused, migration.Step(r.cfg, r.job(), stale, r.now).Patch.Job.Status.Reason)
	assert.True(t, migration.Step(r.cfg, r.job(), migration.Observation{}, r.now).NeedLive)
}

func TestAFailedLiveReadIsShownAndNothingIsDoneOnIt(t *testing.T) {
	r, _ := reserving(t, kube.KindDeployment)
	r.unreadable = errors.New("forbidden")
	r.place("c")
	r.pass(10)
	r.expect("Running FailedRead", "Pod shop/web-0", "forbidden")
	assert.Equal(t, 4, r.writes)

	obs := migration.Observe(r.state, r.job()).Reread(func(kube.Key) (kube.Object, error) { return new(kube.Node), nil })
	assert.Equal(t, migration.Result{WakeAt: r.now.Add(2 * time.Second)}, migration.Step(r.cfg, r.job(), obs, r.now))

	r.unreadable = nil
	r.expect("Running Evicting")
}

func TestAJobEndsEvenIfLiveReadsKeepFailing(t *testing.T) {
	r, _ := evicted(t, kube.KindStatefulSet)
	r.unreadable = errors.New("forbidden")
	r.pass(360)
	r.expect("Running FailedRead")
	r.pass(1)
	r.expect("Failed Timeout", "forbidden")
	assert.Equal(t, migration.ReasonFailedCleanUp, r.last.Events[0].Reason)
	require.NotNil(t, r.room())
	r.unreadable = nil
	r.run()
	assert.Nil(t, r.room())
}

func TestANilConfigMeansTheDefaults(t *testing.T) {
	r := newRig(t)
	r.cfg = nil
	r.workload(kube.KindDeployment, "web", "a", "b")
	job := migration.NewJob(nil, r.pod("web-0"))
	job.Name = "job"
	r.create(job)
	require.NoError(t, r.cfg.Validate())
	assert.True(t, migration.MoveOf(nil, r.pod("web-0"), "").Reserved)
	assert.Equal(t, 1, r.cfg.Pace().Workers)
	r.expect("Running Reserving")
}

func TestAPendingPodThatIsScheduledWhileItsJobWaitsIsLeftAlone(t *testing.T) {
	r := newRig(t)
	r.workload(kube.KindDeployment, "web", "", "b")
	r.submit("job", "web-0", `{"spec": {"paused": true, "podRef": {"uid": "web-0-uid"}}}`)
	r.expect("Pending Paused")
	r.edit(r.pod("web-0"), `{"spec": {"nodeName": "c"}}`)
	r.edit(r.job(), `{"spec": {"paused": false}}`)
	assert.NotEmpty(t, migration.NewRound(r.cfg, r.state, nil, r.now).Check(r.job()).Reasons)
	r.expect("Succeeded", "scheduled to node c")
	assert.Empty(t, r.actions)
}

func TestLosingAnAnnotationNeverGivesAWrongResult(t *testing.T) {
	for _, key := range []string{"pod", "mode", "source-node", "controller", "reservation"} {
		r, _ := reserving(t, kube.KindDeployment)
		r.edit(r.job(), `{"metadata": {"annotations": {"podmove/%s": null}}}`, key)
		r.expect("Failed InvalidSpec", "annotation")
		assert.Equal(t, []migration.ActionKind{migration.CreateReservation, migration.DeleteReservation}, r.actions)

		for _, value := range []string{`null`, `""`} {
			r, pod := evicted(t, kube.KindDeployment)
			r.remove(pod)
			r.edit(r.job(), `{"metadata": {"annotations": {"podmove/%s": %s}}}`, key, value)
			r.run()
			require.False(t, r.job().Status.Phase.Final(), key)
			r.replace(pod, "web-3", "c")
			r.ready("web-3")
			r.run()
			require.Equal(t, migration.Succeeded, r.job().Status.Phase, key)
		}
	}
}
