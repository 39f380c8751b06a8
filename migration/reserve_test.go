package migration_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// supplied starts a job on the user's Reservation, which is Available on node c until a patch says otherwise.
func supplied(t *testing.T, patch string) *rig {
	r := newRig(t)
	r.workload(kube.KindDeployment, "web", "a", "b", "b")
	r.edit(r.add(`{"kind": "Reservation", "metadata": {"name": "mine"}, "spec": {"owners": [{"labelSelector": {"matchLabels": {"app": "web"}}}],
		"template": {"spec": {"containers": [{"resources": {"requests": {"cpu": 1}}}]}}},
		"status": {"phase": "Available", "nodeName": "c", "allocatable": {"cpu": 1}}}`), "%s", patch)
	r.submit("job", "web-0", `{"spec": {"ttl": "1m", "reservationOptions": {"reservationRef": {"name": "mine"}}}}`)
	return r
}

func TestNoEvictionOnAReservationThatWillNotDo(t *testing.T) {
	for patch, want := range map[string]string{
		`{"status": {"phase": "Waiting"}}`:                               "Running Reserving",
		`{"status": {"phase": "Failed"}}`:                                "Failed ReservationExpired",
		`{"spec": {"unschedulable": true}}`:                              "Running Unschedulable",
		`{"spec": {"expires": "2026-03-01T11:00:00Z"}}`:                  "Failed ReservationExpired",
		`{"spec": {"expires": "2026-03-01T12:00:03Z"}}`:                  "Failed ReservationExpired",
		`{"status": {"currentOwners": [{"name": "other", "uid": "o"}]}}`: "Failed ReservationTaken",
		`{"metadata": {"deletionTimestamp": "2026-03-01T11:00:00Z"}}`:    "Failed ReservationTerminating",
		`{"status": {"nodeName": "a"}}`:                                  "Failed ReservationUnsuitable",
		`{"status": {"nodeName": "gone"}}`:                               "Failed ReservationExpired",
		`{"status": {"allocatable": {"cpu": "900m"}}}`:                   "Failed ReservationUnsuitable",
		`{"spec": {"owners": [{"object": {"name": "web-0"}}]}}`:          "Failed ReservationUnsuitable",
		`{"spec": {"ttl": "1d"}}`:                                        "Failed ReservationUnsuitable",
		`{"metadata": {"name": "another"}, "status": {"nodeName": "a"}}`: "Running ReservationOnSourceNode",
	} {
		t.Run(patch, func(t *testing.T) {
			r := supplied(t, patch)
			r.expect(want)
			r.pass(60)
			assert.True(t, r.job().Status.Phase.Final())
			assert.Empty(t, r.actions, "neither the pod nor the user's Reservation is touched")
		})
	}
}

func TestASuppliedReservationIsUsedAndStays(t *testing.T) {
	r := supplied(t, `{}`)
	pod := r.pod("web-0")
	r.expect("Running Evicting")
	r.replace(pod, "web-3", "c")
	r.ready("web-3")
	r.expect("Succeeded")
	assert.Equal(t, []migration.ActionKind{migration.EvictPod}, r.actions)
}

func TestASuppliedReservationMustBeTheOneMeant(t *testing.T) {
	for _, ref := range []string{`{"name": "absent"}`, `{"uid": "an earlier one"}`} {
		r := supplied(t, `{}`)
		r.edit(r.job(), `{"spec": {"reservationOptions": {"reservationRef": %s}}}`, ref)
		r.expect("Failed MissingReservation")
	}
}

func TestASuppliedReservationOnACordonedNodeWaits(t *testing.T) {
	r := supplied(t, `{}`)
	r.edit(r.state.Node("c"), `{"spec": {"unschedulable": true}}`)
	r.expect("Running ReservationUnsuitable", "cordoned")
	r.edit(r.state.Node("c"), `{"spec": {"unschedulable": false}}`)
	r.expect("Running Evicting")
}

func TestTheLiveReadSeesWhatTheCacheDoesNot(t *testing.T) {
	r := supplied(t, `{}`)
	r.freeze()
	r.terminate(r.state.Reservation("mine"))
	r.expect("Failed ReservationTerminating")
	assert.Empty(t, r.actions)
}

func TestTwoJobsDoNotShareAReservation(t *testing.T) {
	r := supplied(t, `{}`)
	r.workload(kube.KindDeployment, "api", "d", "d")
	r.edit(r.pod("api-0"), `{"metadata": {"labels": {"app": "web"}}}`)
	r.submit("later", "api-0", `{"spec": {"reservationOptions": {"reservationRef": {"name": "mine"}}}}`)
	r.expect("Running Evicting")
	assert.Equal(t, "Pending ReservationBusy", r.outcome("later"))
}

func TestATimeoutKeepsTheSchedulersMessage(t *testing.T) {
	r, _ := reserving(t, kube.KindDeployment)
	r.put(reservation.MarkUnschedulable(r.room(), "0/4 nodes are available", r.now))
	r.expect("Running Unschedulable", "0/4 nodes")
	r.pass(299)
	writes := r.writes
	assert.Equal(t, 4, writes, "waiting costs no writes")
	r.pass(1)
	r.expect("Failed Timeout", "5m0s", "0/4 nodes")
	assert.Nil(t, r.room())
}

func TestALostReservationIsMadeAnew(t *testing.T) {
	for name, lose := range map[string]func(*rig, *kube.Pod){
		"deleted": func(r *rig, _ *kube.Pod) { r.remove(r.room()) },
		"expired": func(r *rig, _ *kube.Pod) { r.put(reservation.Expire(r.room(), r.now)) },
		"taken": func(r *rig, pod *kube.Pod) {
			r.edit(r.state.Workload("web-1a-uid"), `{"spec": {"replicas": 4}}`)
			r.replace(pod, "scaled-up", "c")
			r.ready("scaled-up")
		},
		"taken, with its status behind": func(r *rig, _ *kube.Pod) {
			r.workload(kube.KindDeployment, "other", "c")
			r.put(reservation.Assign(r.pod("other-0"), r.room()))
		},
		"cordoned": func(r *rig, _ *kube.Pod) { r.edit(r.state.Node("c"), `{"spec": {"unschedulable": true}}`) },
	} {
		t.Run(name, func(t *testing.T) {
			r, pod := reserving(t, kube.KindDeployment)
			first := r.room().UID
			r.place("c")
			lose(r, pod)
			r.pass(3)
			require.Zero(t, r.count(migration.EvictPod))
			require.NotEqual(t, first, r.room().UID)
			r.place("d")
			r.expect("Running Evicting")
			assert.Equal(t, "d", r.job().Status.NodeName)
		})
	}
}

func TestAJobReservesABoundedNumberOfTimes(t *testing.T) {
	r, _ := reserving(t, kube.KindDeployment)
	for r.room() != nil {
		r.place("c")
		r.put(reservation.Expire(r.room(), r.now))
		r.pass(6)
	}
	r.expect("Failed ReservationExpired", "after 5 earlier ones")
	assert.Equal(t, 6, r.count(migration.CreateReservation))
}

func TestAJobWaitsForItsOldReservationToGo(t *testing.T) {
	r, _ := reserving(t, kube.KindDeployment)
	r.place("c")
	r.edit(r.room(), `{"metadata": {"finalizers": ["example.com/slow"]}}`)
	r.terminate(r.room())
	r.expect("Running ReservationTerminating", "finalizers")
	assert.Zero(t, r.count(migration.EvictPod))
}

func TestAFailedCreationIsShownAndRetried(t *testing.T) {
	r := newRig(t)
	r.workload(kube.KindDeployment, "web", "a", "b")
	r.refuse[migration.CreateReservation] = 403
	r.submit("job", "web-0")
	r.expect("Running FailedCreateReservation", "403", "not now")
	r.pass(20)
	assert.Less(t, r.count(migration.CreateReservation), 10)
	clear(r.refuse)
	r.pass(5)
	assert.NotNil(t, r.room())
}

func TestATemplateNamesAndShapesTheReservation(t *testing.T) {
	const template = `{"spec": {"reservationOptions": {"template": {"metadata": {"name": "named"}, "spec": {"template": {"spec": {"runtimeClassName": "kata"}}}}}}}`
	r := newRig(t)
	r.workload(kube.KindDeployment, "web", "a", "b")
	r.submit("job", "web-0", template)
	r.arbitrate()
	assert.Contains(t, string(r.step(r.job()).Action.Request().Body), `"runtimeClassName":"kata"`)
	r.expect("Running Reserving")
	require.NotNil(t, r.state.Reservation("named"))
	r.edit(r.job(), abort)
	r.expect("Aborted Reserving")
	assert.Nil(t, r.state.Reservation("named"))

	r.add(`{"kind": "Reservation", "metadata": {"name": "named"}}`)
	r.now = r.now.Add(r.cfg.RateWindow())
	r.submit("job", "web-0", template)
	r.expect("Failed ReservationUnsuitable", "is not this job's")
	assert.NotNil(t, r.state.Reservation("named"))
}

const apartByZone = `{"spec": {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution":
	[{"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "web"}}}]}}}}`

func TestAPodThatBlocksItsOwnReservationIsToldSoFirst(t *testing.T) {
	r := newRig(t)
	r.edit(r.state.Node("d"), `{"metadata": {"labels": {"zone": "a"}}}`)
	r.workload(kube.KindDeployment, "web", "a", "b", "c")
	for i := range 3 {
		r.edit(r.pod(fmt.Sprint("web-", i)), apartByZone)
	}
	r.submit("job", "web-0")
	r.expect("Failed ForbiddenMigratePod", "node d", "EvictDirectly")
	assert.Empty(t, r.actions)
}

func TestAFullZoneMeansNoEviction(t *testing.T) {
	r := newRig(t)
	r.edit(r.state.Node("d"), `{"metadata": {"labels": {"zone": "a"}}}`)
	r.workload(kube.KindDeployment, "filler", "d", "d", "d", "d")
	r.workload(kube.KindStatefulSet, "web", "a", "b")
	r.add(`{"kind": "PersistentVolume", "metadata": {"name": "disk"}, "spec": {"nodeAffinity": {"required":
		{"nodeSelectorTerms": [{"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]}]}}}}`)
	r.add(`{"kind": "PersistentVolumeClaim", "metadata": {"namespace": "shop", "name": "data"}, "spec": {"volumeName": "disk"}, "status": {"phase": "Bound"}}`)
	r.edit(r.pod("web-0"), `{"spec": {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}}`)
	r.submit("job", "web-0")
	r.expect("Running Reserving")
	r.place("c") // a scheduler that overlooks the volume
	r.pass(300)
	r.expect("Failed Timeout")
	assert.Zero(t, r.count(migration.EvictPod))
}

func TestAnUnmodelledConstraintIsNoSilentYes(t *testing.T) {
	for _, patch := range []string{
		`{"spec": {"resourceClaims": [{"name": "gpu"}]}}`,
		`{"metadata": {"annotations": {"gang.scheduling.koordinator.sh/name": "training"}}}`,
	} {
		r := newRig(t)
		r.workload(kube.KindDeployment, "web", "a", "b")
		r.edit(r.pod("web-0"), "%s", patch)
		r.submit("job", "web-0")
		r.expect("Failed ForbiddenMigratePod", "cannot guarantee")
		r.submit("job", "web-0", surgeFirst)
		r.expect("Running Reserving")
	}
}

func (r *rig) destinations() (names []string) {
	for node := range r.state.FitReservation(r.room()).Nodes() {
		names = append(names, node.Name)
	}
	return names
}

// beside makes web-0 need a web pod in its zone. Until it is gone, it is one itself.
func beside(t *testing.T, nodesInItsZone int) *rig {
	r := newRig(t)
	for i := range nodesInItsZone {
		r.add(`{"kind": "Node", "metadata": {"name": "a%d", "labels": {"zone": "a"}}, "status": {"allocatable": {"cpu": 4, "pods": 110}}}`, i)
	}
	r.workload(kube.KindDeployment, "web", "a", "b")
	r.edit(r.pod("web-0"), `{"spec": {"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution":
		[{"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "web"}}}]}}}}`)
	r.submit("job", "web-0")
	return r
}

func TestTheReservationIsSteeredToWhereTheReplacementCanFollow(t *testing.T) {
	for _, n := range []int{1, 40} {
		r := beside(t, n)
		r.expect("Running Reserving")
		assert.Equal(t, []string{"b"}, r.destinations())
	}

	r := beside(t, 1)
	r.workload(kube.KindDeployment, "filler", "b", "b", "b")
	r.expect("Running Unschedulable", "could not run on any other node")
	assert.Empty(t, r.actions)
}

func TestATargetNodeHoldsOnlyWhileThePodFitsThere(t *testing.T) {
	r, _ := reserving(t, kube.KindDeployment, `{"metadata": {"annotations": {"podmove/target-node": "d"}}}`)
	assert.Equal(t, []string{"d"}, r.destinations())
	r.workload(kube.KindDeployment, "filler", "d", "d", "d", "d")
	r.put(reservation.MarkUnschedulable(r.room(), "no room", r.now))
	r.pass(15)
	assert.Equal(t, []string{"b", "c"}, r.destinations())
}

func TestRoomIsReservedForWhatTheTemplateAsks(t *testing.T) {
	r := newRig(t)
	r.workload(kube.KindDeployment, "web", "a", "b")
	r.edit(r.state.Workload("web-1a-uid"), `{"spec": {"template": {"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": 4}}}]}}}}`)
	r.submit("job", "web-0")
	r.expect("Running Reserving")
	assert.Equal(t, []string{"c", "d"}, r.destinations())
	r.place("c")
	r.expect("Running Evicting")
}

func TestAPodThatItsTemplatePinsStays(t *testing.T) {
	r := newRig(t)
	r.workload(kube.KindStatefulSet, "web", "a", "a")
	r.edit(r.state.Workload("web-uid"), `{"spec": {"template": {"spec": {"nodeName": "a"}}}}`)
	r.submit("job", "web-0")
	r.expect("Failed ForbiddenMigratePod", "nodeName")
}
