package cluster_test

import (
	"fmt"

	"github.com/podmove/podmove/migration/cluster"
)

// The examples build objects with this package's test helpers: a node has 4 cpus,
// and a pod requests 1 unless it says otherwise.

func ExampleState_Fit() {
	state := cluster.New(node("a", ""), node("b", ""), node("c", "", cordoned), pod("db-0", "a"), pod("db-1", "b"))
	fit := state.Fit(pod("web-0", "", requests("cpu=4")))
	fmt.Println(fit.Summary())
	// Output: 0/3 nodes: 2 too little cpu, 1 cordoned
}

func ExampleState_FitMove() {
	web := pod("web-0", "a", shuns(near("zone", "app=web")))
	state := cluster.New(node("a", "zone=1"), node("b", "zone=1"), node("c", "zone=2"), web)
	for node, verdict := range state.FitMove(cluster.Move{Pod: web, Reserved: true}).All() {
		fmt.Println(node.Name+":", verdict)
	}
	// Output:
	// a: the pod's own node
	// b: closed to the pod's Reservation while the pod runs (against pod anti-affinity over zone)
	// c: fits
}

func ExampleState_Try() {
	db := pod("db-0", "a")
	state := cluster.New(node("a", ""), db)
	state.Try(func() (keep bool) {
		state.Delete(db)
		fmt.Println(state.Free("a", "cpu"))
		return false
	})
	fmt.Println(state.Free("a", "cpu"))
	// Output:
	// 4000
	// 3000
}

func ExampleState_Assume() {
	state := cluster.New(node("a", ""), reserve("room", pod("web", "a")))
	first, second := pod("web-0", ""), pod("web-1", "")
	room := state.Fit(first).Nominate("a")
	fmt.Println(state.Assume(first, "a", room.UID, now))
	fmt.Println(state.Assume(second, "a", room.UID, now))
	state.Forget(first) // its bind failed
	fmt.Println(state.Assume(second, "a", room.UID, now))
	// Output:
	// <nil>
	// assuming Pod default/web-1 on node a: Reservation room: the Reservation has been taken
	// <nil>
}
