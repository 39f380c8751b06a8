package sim_test

import (
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/sim"
)

type searched struct {
	name     string
	scenario sim.Scenario
	// How many faults of any kind strike on a path, in the default run and in the long one.
	faults, long int
}

func searches() []searched {
	return []searched{
		{"Deployment", ofDeployment(migration.ReservationFirst), 1, 3},
		{"DeploymentUnderBudget", underBudget(), 1, 2},
		{"DeploymentDirectly", ofDeployment(migration.EvictDirectly), 1, 3},
		{"StatefulSet", ofStatefulSet(migration.ReservationFirst), 1, 3},
		{"StatefulSetDirectly", ofStatefulSet(migration.EvictDirectly), 1, 3},
		{"SuppliedReservation", withSuppliedRoom(), 1, 3},
		{"PendingPod", pendingPod(), 1, 3},
		{"Delete", withMethod(migration.Delete), 1, 2},
		{"SoftEviction", withMethod(migration.SoftEviction), 1, 2},
		{"Surge", surgeOfOne(koord), 1, 2},
		{"SurgeOnStockScheduler", surgeOfOne(stock), 1, 3},
		{"TwoJobsOnePod", twoJobsOnePod(), 1, 2},
		{"FixedTurn", steered(twoJobs(migration.ReservationFirst, 1)), 0, 1},
		{"FixedAtOnce", steered(twoJobs(migration.ReservationFirst, 2)), 0, 1},
		{"FixedSurges", steered(twoJobs(migration.SurgeFirst, 2)), 0, 1},
		{"FixedDirect", steered(twoJobs(migration.EvictDirectly, 1)), 0, 1},
		{"FixedSets", steered(twoMembers(1)), 0, 1},
		{"FixedSetsAtOnce", steered(twoMembers(2)), 0, 1},
		{"TwoJobsInTurn", twoJobs(migration.ReservationFirst, 1), 0, 1},
		{"TwoJobsAtOnce", twoJobs(migration.ReservationFirst, 2), 0, 1},
		{"TwoSurges", twoJobs(migration.SurgeFirst, 2), 0, 1},
	}
}
