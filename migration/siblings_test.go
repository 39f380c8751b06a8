package migration_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
