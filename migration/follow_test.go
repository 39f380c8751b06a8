package migration_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

// The controller sees nothing between its eviction and the end of the move, as
// when it is down or all its writes fail.
func TestAJobSucceedsWhateverItMissed(t *testing.T) {
	for kind, name := range map[string]string{kube.KindDeployment: "web-3", kube.KindStatefulSet: "web-0"} {
		r, pod := evicted(t, kind)
		r.remove(pod)
		r.replace(pod, name, "c")
		r.ready(name)
		r.now = r.job().Deadline()
		r.expect("Succeeded")
		assert.False(t, r.pod(name).Terminating())
		assert.Equal(t, 1, r.count(migration.EvictPod))
	}
}

func TestAStaleCacheDoesNotEvictTheNamesake(t *testing.T) {
	r, pod := reserving(t, kube.KindStatefulSet)
	r.place("c")
	r.freeze()
	r.expect("Running Evicting")
	r.remove(pod)
	r.replace(pod, "web-0", "c")
	r.pass(20)
	assert.Equal(t, 1, r.count(migration.EvictPod))
	assert.Equal(t, "web-0-new", r.job().Status.PodRef.UID)
}

func TestTheReplacementIsReportedBeforeItIsReady(t *testing.T) {
	r, pod := evicted(t, kube.KindDeployment)
	r.replace(pod, "web-3", "c")
	r.expect("Running WaitForBoundPodReady")
	assert.Equal(t, &kube.ObjectReference{Namespace: "shop", Name: "web-3", UID: "web-3-new"}, r.job().Status.PodRef)
}

func TestAReplacementThatGoesAwayIsNoSuccess(t *testing.T) {
	for _, lose := range []func(*rig, kube.Object){(*rig).terminate, (*rig).remove} {
		r, pod := evicted(t, kube.KindDeployment)
		r.replace(pod, "web-3", "c")
		r.run()
		lose(r, r.pod("web-3"))
		r.expect("Failed ReplacementLost", "shop/web-3")
	}
}

func TestAReplacementOutsideTheReservation(t *testing.T) {
	for node, want := range map[string]string{"a": "Failed SameNode", "d": "Succeeded MovedElsewhere"} {
		for kind, name := range map[string]string{kube.KindDeployment: "web-3", kube.KindStatefulSet: "web-0"} {
			r, pod := evicted(t, kind)
			r.remove(pod)
			r.replace(pod, name, node)
			r.ready(name)
			r.expect(want, "node "+node)
			assert.Nil(t, r.room())
		}
	}
}

func TestAReplacementOnTheReservedNodeIsNotElsewhere(t *testing.T) {
	r, pod := evicted(t, kube.KindDeployment)
	r.remove(r.room())
	r.replace(pod, "web-3", "c")
	r.ready("web-3")
	r.expect("Succeeded")
	assert.Nil(t, kube.FindCondition(r.job().Status.Conditions, migration.ConditionReservationBound))
}

func TestASoftEvictedPodThatStillRunsHasNoReplacementYet(t *testing.T) {
	r, _ := reserving(t, kube.KindDeployment, softly)
	r.place("c")
	r.pass(15)
	r.expect("Running Evicting", "its operator")
}

func TestAJobEndsWhenNoReplacementIsComing(t *testing.T) {
	for kind, uid := range map[string]string{kube.KindDeployment: "web-1a-uid", kube.KindStatefulSet: "web-uid"} {
		for _, change := range []func(*rig, kube.Object){
			(*rig).remove, (*rig).terminate,
			func(r *rig, w kube.Object) { r.edit(w, `{"spec": {"replicas": 0}}`) },
			func(r *rig, w kube.Object) { r.edit(w, `{"metadata": {"uid": "namesake"}}`) },
		} {
			r, _ := evicted(t, kind)
			change(r, r.state.Workload(uid))
			r.expect("Failed NoReplacement")
			assert.Nil(t, r.room())
		}
	}
}

func TestAControllerThatWasNeverSeenIsNotTakenForDeleted(t *testing.T) {
	r := newRig(t)
	r.workload(kube.KindStatefulSet, "web", "a", "b")
	r.remove(r.state.Workload("web-uid"))
	r.submit("job", "web-0")
	r.run()
	r.place("c")
	r.pass(20)
	r.expect("Running Evicting")
}

func TestAPodFromBeforeTheEvictionIsNotTheReplacement(t *testing.T) {
	r, pod := reserving(t, "CloneSet")
	r.replace(pod, "web-3", "d")
	r.ready("web-3")
	r.pass(1)
	r.place("c")
	r.pass(1)
	r.expect("Running Evicting")
	r.replace(pod, "web-4", "b")
	r.ready("web-4")
	r.expect("Succeeded MovedElsewhere", "web-4")
}

func TestALongWaitForTheReplacementIsExplained(t *testing.T) {
	r, pod := evicted(t, kube.KindDeployment)
	r.replace(pod, "web-3", "")
	r.pass(10)
	r.expect("Running WaitForPodBindReservation")
	r.now = r.job().Deadline()
	r.expect("Failed Timeout", "created and scheduled")
}

func TestAJobThatKoordinatorBeganIsFinished(t *testing.T) {
	r, pod := evicted(t, kube.KindDeployment)
	r.edit(r.job(), `{"metadata": {"annotations": null}}`)
	r.edit(r.room(), `{"metadata": {"ownerReferences": null}}`)
	r.submit("sibling", "web-1")
	r.remove(pod)
	r.replace(pod, "web-3", "c")
	r.expect("Running WaitForBoundPodReady")
	r.ready("web-3")
	r.expect("Succeeded")
	assert.Nil(t, r.room())
}

func TestAReservationThatKoordinatorMadeGoesWithItsJob(t *testing.T) {
	r, _ := reserving(t, kube.KindDeployment)
	r.edit(r.job(), `{"metadata": {"annotations": null}, "spec": {"reservationOptions": {"reservationRef": {"uid": %q}}}}`, r.room().UID)
	r.edit(r.room(), `{"metadata": {"ownerReferences": null}}`)
	r.run()
	assert.NotEmpty(t, r.job().Finalizers)
	assert.Empty(t, r.job().Spec.ReservationOptions.ReservationRef.UID)
	r.terminate(r.job())
	r.expect("Aborted JobDeleted")
	assert.Nil(t, r.room())
	assert.Empty(t, r.job().Finalizers)
}

func TestANewerPodDoesNotHideOneThatCameBack(t *testing.T) {
	r, pod := evicted(t, kube.KindDeployment)
	r.edit(r.state.Workload("web-1a-uid"), `{"spec": {"replicas": 4}}`)
	r.replace(pod, "web-3", "a")
	r.pass(1)
	r.replace(pod, "web-4", "d")
	r.ready("web-4")
	r.expect("Failed SameNode", "web-3")
}

func TestAPodFromBeforeTheEvictionHasNotComeBack(t *testing.T) {
	r, pod := reserving(t, kube.KindDeployment)
	r.edit(r.state.Workload("web-1a-uid"), `{"spec": {"replicas": 4}}`)
	r.replace(pod, "web-3", "a")
	r.ready("web-3")
	r.pass(1)
	r.place("c")
	r.expect("Running Evicting")
	r.replace(pod, "web-4", "d")
	r.ready("web-4")
	r.expect("Succeeded MovedElsewhere", "web-4")
}
