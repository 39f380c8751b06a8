package migration_test

import (
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/sim"
)

// API is all the I/O of a controller. Get reads past every cache.
type API interface {
	Get(kube.Key) (kube.Object, error)
	Send(migration.Request) error
}

type controller struct {
	api    API
	cfg    *migration.Config
	ledger migration.Ledger
}

// turn is a whole controller. Call it whenever an object changes, and every second.
func (c *controller) turn(state *cluster.State, jobs []*migration.Job, now time.Time) (err error) {
	for _, admission := range c.ledger.Arbitrate(c.cfg, state, jobs, now) {
		if patch := admission.Patch(); patch != nil {
			err = errors.Join(err, c.api.Send(patch.Request()))
		}
	}
	for _, job := range jobs {
		obs := migration.Observe(state, job)
		res := migration.Step(c.cfg, job, obs, now)
		if res.NeedLive {
			res = migration.Step(c.cfg, job, obs.Reread(c.api.Get), now)
		}
		var failed error
		if res.Patch != nil {
			failed = c.api.Send(res.Patch.Request())
		}
		if res.Action != nil && failed == nil {
			failed = c.api.Send(res.Action.Request())
		}
		err = errors.Join(err, failed)
	}
	return err
}

// simulated is a simulator's API server.
type simulated struct{ *sim.World }

func (s simulated) Get(key kube.Key) (kube.Object, error) { return s.World.Get(key), nil }

// shop is three nodes and a StatefulSet of two pods, with no migration controller.
func shop() *sim.World {
	world := must(sim.New(sim.Scenario{
		Admit:     func(sim.View, []*migration.Job) sim.Plan { return sim.Plan{} },
		Reconcile: func(sim.View, *migration.Job) sim.Plan { return sim.Plan{} },
	}))
	for _, object := range []string{
		`{"kind": "Node", "metadata": {"name": "a"}}`,
		`{"kind": "Node", "metadata": {"name": "b"}}`,
		`{"kind": "Node", "metadata": {"name": "c"}}`,
		`{"kind": "StatefulSet", "metadata": {"namespace": "shop", "name": "db"}, "spec": {"replicas": 2,
			"template": {"metadata": {"labels": {"app": "db"}}, "spec": {"schedulerName": "koord-scheduler"}}}}`,
	} {
		must(world.Create(must(migration.Decode([]byte(object)))))
	}
	world.RunFor(time.Minute)
	return world
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// This controller is correct, though it neither publishes events nor passes on
// failures nor paces its evictions. Here it runs against the simulator.
func Example() {
	world := shop()
	c := controller{api: simulated{world}, cfg: &migration.Config{}}
	name := must(world.Create(migration.NewJob(c.cfg, world.Cluster().Pod("shop", "db-1")))).Meta().Name

	for said := ""; !world.Job(name).Status.Phase.Final(); world.RunFor(time.Second) {
		if err := c.turn(world.Cluster(), world.Jobs(), world.Now()); err != nil {
			log.Print(err)
		}
		if status := world.Job(name).Status; status.Message != said {
			said = status.Message
			fmt.Println(status.Phase, "-", said)
		}
	}
	// Output:
	// Running - reserving room for pod shop/db-1
	// Running - evicting pod shop/db-1 from node b
	// Running - waiting for the replacement to be Ready
	// Succeeded - pod shop/db-1 is Ready on node c
}

// A descheduler asks before it creates a job. Each pod that is admitted counts against the next.
func ExampleRound() {
	world := shop()
	cfg, state, jobs, now := &migration.Config{}, world.Cluster(), world.Jobs(), world.Now()

	round := migration.NewRound(cfg, state, jobs, now)
	for _, name := range []string{"db-0", "db-1"} {
		decision := round.Admit(migration.NewJob(cfg, state.Pod("shop", name))).Decision
		fmt.Printf("%s: %v\n", name, decision.Verdict())
		for _, reason := range decision.Reasons {
			fmt.Println(" ", reason.Code)
		}
	}
	// Output:
	// db-0: Allow
	// db-1: Wait
	//   MaxMigratingPerWorkload
	//   MaxUnavailablePerWorkload
	//   WorkloadRateLimit
}
