package sim_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/sim"
)

// A search covers every path of a scenario on which at most so many of the faults strike.
type search struct {
	name     string
	scenario sim.Scenario
	faults   sim.Fault
	most     int
}

const (
	// A rollout multiplies the states, since each new pod may go anywhere.
	allButRollout = sim.AllFaults &^ sim.Rollout
	// The faults that the rules of Step's contract are there for.
	stale    = sim.Crash | sim.Lag | sim.LostReply
	undoing  = sim.AbortJob | sim.DeleteJob
	roomLost = sim.ExpireReservation | sim.DeleteReservation | sim.TerminateReservation
)

func searches() []search {
	const reserving, directly = migration.ReservationFirst, migration.EvictDirectly
	return []search{
		{"Deployment", ofDeployment(reserving), allButRollout, 1},
		{"DeploymentTwoFaults", ofDeployment(reserving), stale | undoing | sim.ExpireReservation, 2},
		{"DeploymentRollout", steered(ofDeployment(reserving)), sim.Rollout, 1},
		{"DeploymentUnderBudget", steered(underBudget()), stale | sim.TooManyRequests, 1},
		{"DeploymentDirectly", ofDeployment(directly), allButRollout, 1},
		{"StatefulSet", ofStatefulSet(reserving), sim.AllFaults, 1},
		{"StatefulSetDirectly", ofStatefulSet(directly), sim.AllFaults, 1},
		{"SuppliedReservation", withSuppliedRoom(), allButRollout, 1},
		{"PendingPod", steered(pendingPod()), stale | undoing | sim.PauseJob, 1},
		{"Delete", withMethod(migration.Delete), stale, 1},
		{"SoftEviction", withMethod(migration.SoftEviction), stale, 1},
		{"Surge", steered(surgeOfOne(koord)), stale | undoing | roomLost | sim.NeverReady, 1},
		{"SurgeOnStockScheduler", surgeOfOne(stock), sim.ControllerFaults | undoing | sim.NeverReady, 1},
		{"SurgeInterrupted", steered(unbudgetedSurge()), sim.Rollout | sim.ScaleUp | sim.ScaleDown | sim.DeleteWorkload | sim.LoseNode, 1},
		{"TwoJobsOnePod", steered(twoJobsOnePod()), sim.Crash | sim.LostReply, 1},
		{"TwoJobsInTurn", steered(twoMembers(1)), stale, 1},
	}
}

func longSearches() []search {
	const reserving, directly = migration.ReservationFirst, migration.EvictDirectly
	return []search{
		{"Deployment", ofDeployment(reserving), allButRollout, 2},
		{"DeploymentThreeFaults", ofDeployment(reserving), stale | undoing | roomLost, 3},
		{"DeploymentRollout", ofDeployment(reserving), sim.Rollout, 1},
		{"DeploymentUnderBudget", underBudget(), allButRollout, 1},
		{"DeploymentDirectly", ofDeployment(directly), allButRollout, 2},
		{"StatefulSet", ofStatefulSet(reserving), sim.AllFaults, 2},
		{"StatefulSetDirectly", ofStatefulSet(directly), sim.AllFaults, 2},
		{"SuppliedReservation", withSuppliedRoom(), stale | undoing | roomLost | sim.TakeReservation | sim.LoseNode | sim.ScaleUp | sim.ScaleDown, 2},
		{"PendingPod", pendingPod(), allButRollout, 1},
		{"SoftEviction", withMethod(migration.SoftEviction), sim.AllFaults, 1},
		{"Surge", surgeOfOne(koord), allButRollout, 1},
		{"SurgeTwoFaults", surgeOfOne(koord), stale | undoing | roomLost | sim.NeverReady, 2},
		{"SurgeOnStockScheduler", surgeOfOne(stock), sim.AllFaults, 1},
		{"SurgeInterrupted", steered(unbudgetedSurge()), sim.Lag | sim.Crash | sim.Rollout | sim.ScaleDown | sim.DeleteWorkload | sim.DeletePod, 2},
		{"TwoJobsOnePod", twoJobsOnePod(), sim.AllFaults, 1},
		{"TwoJobsInTurn", steered(twoJobs(reserving, 1)), sim.ControllerFaults | undoing, 1},
		{"TwoMembersInTurn", steered(twoMembers(1)), allButRollout, 1},
		{"TwoJobsAtOnce", steered(twoJobs(reserving, 2)), stale, 1},
		{"TwoSurgesAtOnce", steered(twoJobs(migration.SurgeFirst, 2)), sim.Crash | sim.AbortJob | sim.NeverReady, 1},
	}
}

// explore runs each search to its end, and requires so many states of them all.
func explore(t *testing.T, all []search, states int) {
	t.Parallel()
	reports := make([]sim.Report, len(all))
	t.Cleanup(func() {
		var total int
		var struck sim.Fault
		for _, report := range reports {
			if report.States == 0 {
				return // only some were asked for
			}
			total, struck = total+report.States, struck|report.Struck
		}
		t.Logf("%d states in all", total)
		assert.GreaterOrEqual(t, total, states)
		assert.Equal(t, "none", (sim.AllFaults &^ struck).String(), "faults that never struck")
	})
	for i, s := range all {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			s.scenario.Faults = s.faults
			report, err := sim.Explore(s.scenario, sim.Bounds{Faults: s.most, States: 10_000_000})
			reports[i] = report
			t.Logf("%d states, %d moves, depth %d", report.States, report.Moves, report.Depth)
			require.NoError(t, err)
			assert.Contains(t, fmt.Sprint(report.Outcomes), "Succeeded")
		})
	}
}

func TestExplore(t *testing.T) { explore(t, searches(), 100_000) }

// Their replacements may take each other's room at any moment.
func TestExploreTwoJobsAtOnce(t *testing.T) {
	t.Parallel()
	s := steered(twoJobs(migration.ReservationFirst, 2))
	var compared, shared, roomless int
	s.Reconcile = func(v sim.View, job *migration.Job) sim.Plan {
		a, _ := v.Live(jobA)
		if first, own := a.(*migration.Job).Status.PodRef, job.Status.PodRef; job.Name == "b" && first != nil && own != nil {
			if compared++; *first == *own {
				shared++
			}
		}
		return sim.Reconcile(v, job)
	}
	s.Schedule = func(state *cluster.State, pod *kube.Pod, fit *cluster.Fit) string {
		node := sim.Schedule(state, pod, fit)
		if node != "n3" {
			roomless++
		}
		return node
	}
	report, err := sim.Explore(s, sim.Bounds{})
	t.Logf("%d states, %d moves, depth %d", report.States, report.Moves, report.Depth)
	require.NoError(t, err)
	assert.Equal(t, []string{"Succeeded, Succeeded"}, slices.Collect(maps.Keys(report.Outcomes)))
	assert.Positive(t, compared)
	assert.Zero(t, shared, "states in which both jobs name one replacement")
	assert.Zero(t, roomless, "replacements that went to a node that is being left")
}

func TestExploreLong(t *testing.T) {
	if os.Getenv("PODMOVE_EXPLORE") == "" {
		t.Skip("PODMOVE_EXPLORE is not set")
	}
	explore(t, longSearches(), 10_000_000)
}

func TestExploreSaysWhenItIsCutShort(t *testing.T) {
	report, err := sim.Explore(ofDeployment(""), sim.Bounds{States: 20})
	require.ErrorIs(t, err, sim.ErrTooManyStates)
	assert.Greater(t, report.States, 20)
}

// The search saves and restores one world. This walks the same tree with a new world for each path.
func TestExploreFindsTheOutcomesOfEveryPath(t *testing.T) {
	s := ofStatefulSet(migration.EvictDirectly)
	s.Faults, s.Schedule = sim.AbortJob|sim.DeleteJob, sim.Schedule
	want := map[string]bool{}
	var walk func(path []sim.Move, faults int)
	walk = func(path []sim.Move, faults int) {
		w := world(t, s)
		require.NoError(t, w.Apply(path...))
		moves := w.Moves()
		if len(moves) == 0 || moves[0].Fault() != 0 {
			if want[""] = want[""] || w.Job("a") == nil; w.Job("a") != nil {
				want[ending(w.Job("a"))] = true
			}
			return
		}
		for _, m := range moves {
			if next := slices.Concat(path, []sim.Move{m}); m.Fault() == 0 {
				walk(next, faults)
			} else if faults > 0 {
				walk(next, faults-1)
			}
		}
	}
	walk(nil, 1)
	report, err := sim.Explore(s, sim.Bounds{Faults: 1})
	require.NoError(t, err)
	got := map[string]bool{}
	for outcome := range report.Outcomes {
		got[outcome] = true
	}
	assert.Equal(t, want, got)
}

func TestMutantThatNeedsItsMemory(t *testing.T) {
	// It cannot repeat a lost eviction, and so ends differently after a crash.
	s := ofStatefulSet(migration.EvictDirectly)
	s.Faults = sim.Crash
	s.Reconcile = func(v sim.View, job *migration.Job) sim.Plan {
		plan := sim.Reconcile(v, job)
		if intends(job) && len(plan.Writes) == 2 && evicts(plan.Writes[1]) {
			plan.Writes = nil
		}
		return plan
	}
	_, err := sim.Explore(s, sim.Bounds{Faults: 1})
	require.ErrorIs(t, err, sim.ForgetsNothing)
	assert.ErrorContains(t, err, `"Failed/Timeout", which they never do without a crash`)
}
