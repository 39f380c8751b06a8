package sim_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/sim"
)

// objects returns two nodes, a StatefulSet with the pods db-0 and db-1, and the job a, which moves db-0 off n1.
func objects() []kube.Object { return ofStatefulSet(migration.ReservationFirst).Objects }

func Example() {
	w, err := sim.New(sim.Scenario{
		Objects: objects(),
		OnEvent: func(e sim.Event) { fmt.Println(e.Time.Format("04:05"), e.Message) },
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := w.Run(); err != nil {
		log.Fatal(err) // a guarantee was broken
	}
	fmt.Println(w.Job("a").Status.Phase)
	// Output:
	// 00:01 reserving room for pod shop/db-0
	// 00:01 room is reserved on node n2
	// 00:01 evicting pod shop/db-0 from node n1
	// 00:03 the replacement shop/db-0 is bound to node n2
	// 00:03 waiting for the replacement to be Ready
	// 00:05 pod shop/db-0 is Ready on node n2
	// Succeeded
}

func ExampleExplore() {
	s := sim.Scenario{Objects: objects(), Faults: sim.Crash | sim.LostReply | sim.AbortJob}
	report, err := sim.Explore(s, sim.Bounds{Faults: 2})
	if err != nil {
		log.Fatal(err) // a *sim.Violation, which prints its trace
	}
	fmt.Println("struck:", report.Struck)
	fmt.Println("can succeed:", report.Outcomes["Succeeded"] > 0)
	// Output:
	// struck: Crash|LostReply|AbortJob
	// can succeed: true
}

// A controller that trusts its cache evicts on a Reservation that has expired.
func ExampleViolation() {
	s := withSuppliedRoom()
	s.Faults = sim.Lag | sim.ExpireReservation
	s.Reconcile = func(v sim.View, job *migration.Job) sim.Plan {
		v.Live = func(key kube.Key) (kube.Object, error) { return v.Cache.Get(key), nil }
		return sim.Reconcile(v, job)
	}
	_, err := sim.Explore(s, sim.Bounds{Faults: 2})
	fmt.Println(err)

	moves, _ := sim.ParseTrace(err.Error())
	w, _ := sim.New(s)
	fmt.Println("replays:", errors.Is(w.Apply(moves...), sim.RoomFirst))
	// Output:
	// # RoomFirst is broken: job a sent EvictPod for pod web-0 although its Reservation was Failed
	// admit
	// send                                         # a admitted
	// Lag Reservation
	// ExpireReservation Reservation/room           # Failed on n2
	// reconcile PodMigrationJob/a
	// send PodMigrationJob/a                       # Running Evicting
	// send PodMigrationJob/a                       # EvictPod: web-0 terminating
	// replays: true
}

// A fault can strike at a chosen moment: here, between the intent and the eviction.
func ExampleWorld_Inject() {
	w, _ := sim.New(sim.Scenario{Objects: objects()})
	w.RunUntil(func() bool { return w.Job("a").Status.Reason == migration.ReasonEvicting })
	fmt.Println("lost:", w.Sending("a")[0].Path)
	w.Inject(sim.Crash, kube.Key{})
	fmt.Println(w.Run(), w.Job("a").Status.Phase)
	// Output:
	// lost: /api/v1/namespaces/shop/pods/db-0/eviction
	// <nil> Succeeded
}
