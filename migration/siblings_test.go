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

// siblings has a job for web-0, on node a, in a workload of which two pods may move at once.
func siblings(t *testing.T, kind string) *rig {
	r := newRig(t)
	r.configure(`{` + noRateLimit + `}`)
	r.workload(kind, "web", "a", "b", "c", "d")
	r.submit("job", "web-0")
	return r
}

func TestSiblingsThatStartTogetherAvoidEachOthersNodes(t *testing.T) {
	r := siblings(t, kube.KindDeployment)
	r.submit("other", "web-1")
	require.Equal(t, map[string]int{"Running Reserving": 2}, r.outcomes())
	assert.Equal(t, []string{"c", "d"}, r.destinations())
	assert.Equal(t, "2/4 nodes", r.state.FitReservation(r.state.Reservation("other-uid")).Summary()[:9])
}

func TestSiblingsMayTakeEachOthersRoom(t *testing.T) {
	r := siblings(t, kube.KindDeployment)
	pod := r.pod("web-0")
	r.submit("other", "web-1")
	r.run()
	r.place("c")
	r.put(reservation.Bind(r.state.Reservation("other-uid"), "d", r.now))
	r.run()
	for _, node := range []string{"d", "c"} {
		r.replace(pod, "web-"+node, node)
		r.ready("web-" + node)
		r.run()
	}
	assert.Equal(t, map[string]int{"Succeeded": 2}, r.outcomes())
}

func TestALaterSiblingWaitsUnlessItsNodeIsCordoned(t *testing.T) {
	r := siblings(t, kube.KindDeployment)
	r.run()
	r.submit("other", "web-1")
	require.Equal(t, map[string]int{"Running Reserving": 1, "Pending SiblingMoving": 1}, r.outcomes())
	r.edit(r.state.Node("b"), `{"spec": {"unschedulable": true}}`)
	assert.Equal(t, map[string]int{"Running Reserving": 2}, r.outcomes())
}

func TestSiblingsThatCouldOnlySwapNodesTakeTurns(t *testing.T) {
	r := siblings(t, kube.KindDeployment)
	r.remove(r.state.Node("c"))
	r.remove(r.state.Node("d"))
	r.submit("other", "web-1")
	assert.Equal(t, map[string]int{"Running Reserving": 1, "Pending SiblingMoving": 1}, r.outcomes())
}

func TestOnlyAReplicaSetsJobsHoldRoomTogether(t *testing.T) {
	for _, kind := range []string{kube.KindStatefulSet, kube.KindJob} {
		r := siblings(t, kind)
		r.edit(r.state.Workload("web-uid"), `{"spec": {"parallelism": 4}}`)
		r.submit("other", "web-1")
		assert.Equal(t, map[string]int{"Running Reserving": 1, "Pending SiblingMoving": 1}, r.outcomes(), kind)
	}
}

func TestSiblingsLeaveACordonedNodeTogether(t *testing.T) {
	r := newRig(t)
	r.edit(r.state.Node("a"), `{"spec": {"unschedulable": true}}`)
	r.workload(kube.KindDeployment, "web", "a", "a", "a", "a")
	for i := range 4 {
		r.submit(fmt.Sprint("job", i), fmt.Sprint("web-", i), waived)
		require.Equal(t, map[string]int{"Running Reserving": i + 1}, r.outcomes())
	}
}

// crossed has the job's replacement, web-d, take the room of the job "other" while that one's eviction is on its way.
func crossed(t *testing.T) (r *rig, pod *kube.Pod, arrive func()) {
	r = siblings(t, kube.KindDeployment)
	pod = r.pod("web-0")
	r.submit("other", "web-1")
	r.run()
	r.place("c")
	r.run()
	r.put(reservation.Bind(r.state.Reservation("other-uid"), "d", r.now))
	late := r.step(r.jobs["other"])
	require.Equal(t, migration.EvictPod, late.Action.Kind)
	r.write(late.Patch, late.Events)
	r.replace(pod, "web-d", "d")
	r.ready("web-d")
	r.run()
	return r, pod, func() { r.apply(r.jobs["other"], migration.Result{Action: late.Action}) }
}

func TestAJobKeepsItsRoomForTheSiblingWhoseRoomItTook(t *testing.T) {
	r, pod, arrive := crossed(t)
	arrive()
	r.run()
	require.NotNil(t, r.room(), "the second replacement needs it")
	r.replace(pod, "web-c", "c")
	r.ready("web-c")
	require.Equal(t, map[string]int{"Succeeded": 2}, r.outcomes())
	assert.Equal(t, "web-c", r.job().Status.PodRef.Name)
	assert.Equal(t, "web-d", r.jobs["other"].Status.PodRef.Name)
}

func TestAnAbortedJobKeepsItsRoomForTheSiblingToo(t *testing.T) {
	r, _, arrive := crossed(t)
	r.edit(r.job(), abort)
	arrive()
	r.pass(15)
	require.NotNil(t, r.room(), "the second replacement needs it")
	r.now = r.job().Deadline()
	r.run()
	assert.Nil(t, r.room())
}

func TestAJobWaitsOnlySoLongForTheSiblingWhoseRoomItTook(t *testing.T) {
	for name, then := range map[string]func(*rig){
		"it reserves again": func(r *rig) { r.pass(2) },
		"it is paused":      func(r *rig) { r.edit(r.jobs["other"], `{"spec": {"paused": true}}`); r.pass(10) },
		"the deadline":      func(r *rig) { r.edit(r.job(), `{"spec": {"ttl": "1s"}}`); r.pass(1) },
	} {
		t.Run(name, func(t *testing.T) {
			r, _, _ := crossed(t)
			r.expect("Running Evicting")
			then(r)
			r.expect("Succeeded MovedElsewhere", "web-d")
			assert.Nil(t, r.room())
		})
	}
}

func TestALargerSiblingIsNotSentWhereOnlyASmallerOneFits(t *testing.T) {
	r := newRig(t)
	r.configure(`{` + noRateLimit + `}`)
	r.workload(kube.KindDeployment, "web", "a", "b", "c", "c", "d", "d")
	r.edit(r.pod("web-0"), `{"spec": {"priority": -1, "containers": [{"name": "main", "resources": {"requests": {"cpu": 3}}}]}}`)
	r.submit("job", "web-0")
	r.submit("other", "web-1")
	require.Equal(t, map[string]int{"Running Reserving": 1, "Pending SiblingMoving": 1}, r.outcomes())
	assert.Equal(t, []string{"b"}, r.destinations())
}
