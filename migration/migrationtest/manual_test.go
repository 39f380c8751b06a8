package migrationtest_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/migrationtest"
	"github.com/podmove/podmove/migration/sim"
)

// The tests in this file are the ones that docs/testing.md shows.

func TestADryRunNeverEvicts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := migrationtest.Scenario().Draw(t, "scenario")
		s.Config.DryRun, s.Faults = true, sim.ControllerFaults
		for _, job := range migrationtest.Check(t, s).Jobs() {
			if kube.FindCondition(job.Status.Conditions, migration.ConditionEviction) != nil {
				t.Fatalf("%s began to evict", job.Name)
			}
		}
	})
}

func TestAnExcludedNodeNeverMatches(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		node := migrationtest.Node().Draw(t, "node")
		selector := migrationtest.NodeSelector().Draw(t, "selector")
		m, err := affinity.Compile(affinity.ExcludeNodes(selector, node.Name))
		if err != nil || m.Matches(node) {
			t.Fatalf("%s still matches (error: %v)", node.Name, err)
		}
	})
}
