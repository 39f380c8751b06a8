// Package proptest shows a property test finding the bug in a controller.
//
// [Naive] and [Careful] are two loops around [migration.Step]. In a cluster where
// nothing goes wrong, both move their pods. The tests run them in drawn clusters
// under drawn faults. To see the failure that this finds in Naive:
//
//	go test ./examples/proptest -run Naive -v
package proptest

import (
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/sim"
	"slices"
)

// Careful notes on the job what it is about to do, and then does it.
func Careful(v sim.View, job *migration.Job) sim.Plan {
	seen := migration.Observe(v.Cache, job)
	seen.Failure = v.Failure
	result := migration.Step(v.Config, job, seen, v.Now)
	if result.NeedLive {
		result = migration.Step(v.Config, job, seen.Reread(v.Live), v.Now)
	}
	plan := sim.Plan{Events: result.Events, WakeAt: result.WakeAt}
	if result.Patch != nil {
		plan.Writes = append(plan.Writes, result.Patch.Request())
	}
	if result.Action != nil {
		plan.Writes = append(plan.Writes, result.Action.Request())
	}
	return plan
}

// Naive does what most controllers do: it acts first, and updates the status after.
func Naive(v sim.View, job *migration.Job) sim.Plan {
	plan := Careful(v, job)
	slices.Reverse(plan.Writes)
	return plan
}
