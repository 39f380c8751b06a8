package sim_test

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/sim"
	"github.com/podmove/podmove/reservation"
)

// Each fault strikes at the first moment that it can, and leaves its own mark on the outcome.
func TestWhatEachFaultDoes(t *testing.T) {
	room, node := kube.Key{Kind: reservation.Kind, Name: "room"}, kube.Key{Kind: kube.KindNode, Name: "n2"}
	sets := ofStatefulSet(migration.ReservationFirst)
	for _, c := range []struct {
		fault    sim.Fault
		target   kube.Key
		scenario sim.Scenario
		want     string
		pods     int
		writes   int // beyond those of a run without faults; 0 is not checked
	}{
		{sim.Conflict, jobA, sets, "Succeeded", 2, 1},
		{sim.TooManyRequests, kube.Key{}, sets, "Succeeded", 2, 1},
		{sim.ServerError, jobA, sets, "Succeeded", 2, 1},
		{sim.LostReply, jobA, sets, "Succeeded", 2, 1},
		{sim.FailBind, podKey("db-0"), sets, "Succeeded", 2, 0},
		{sim.LoseNode, node, withSuppliedRoom(), "Failed/ReservationExpired", 2, 0},
		{sim.ExpireReservation, room, withSuppliedRoom(), "Failed/ReservationExpired", 2, 0},
		{sim.DeleteReservation, room, withSuppliedRoom(), "Failed/MissingReservation", 2, 0},
		{sim.TerminateReservation, room, withSuppliedRoom(), "Failed/ReservationTerminating", 2, 0},
		{sim.TakeReservation, room, withSuppliedRoom(), "Failed/ReservationTaken", 3, 0},
		{sim.DeletePod, podKey("web-0"), withSuppliedRoom(), "Failed/ForbiddenMigratePod", 2, 0},
		{sim.Namesake, podKey("db-0"), twoJobsOnePod(), "Failed/MissingPod", 2, 0},
		{sim.NeverReady, podKey("db-0"), sets, "Failed/Timeout", 2, 0},
		{sim.Rollout, webKey, surgeOfOne(stock), "Failed/ForbiddenMigratePod", 1, 0},
		{sim.ScaleUp, dbKey, sets, "Succeeded", 3, 0},
		{sim.ScaleDown, dbKey, sets, "Failed/ForbiddenMigratePod", 1, 0},
		{sim.DeleteWorkload, dbKey, sets, "Failed/ForbiddenMigratePod", 0, 0},
		{sim.PauseJob, jobA, sets, "Succeeded", 2, 1},
		{sim.AbortJob, jobA, sets, "Aborted", 2, 0},
		{sim.DeleteJob, jobA, sets, "deleted", 2, 0},
	} {
		t.Run(c.fault.String(), func(t *testing.T) {
			w := world(t, c.scenario)
			require.True(t, w.RunUntil(func() bool { return w.Inject(c.fault, c.target) }))
			require.NoError(t, w.Run())
			assert.Equal(t, c.want, ending(cmp.Or(w.Job("a"), &migration.Job{Status: migration.Status{Phase: "deleted"}})))
			assert.Len(t, pods(w), c.pods)
			if c.writes != 0 {
				assert.GreaterOrEqual(t, w.Writes(), run(t, c.scenario).Writes()+c.writes)
			}
		})
	}
}

func TestALaggingCacheShowsEachStateOrSkipsThem(t *testing.T) {
	for move, want := range map[string][]string{"deliver": {"", "1", "2"}, "catch-up": {"", "2"}} {
		var seen []string
		s := scenario(nil, job("a", "web-0", ""))
		s.Reconcile = func(_ sim.View, j *migration.Job) sim.Plan {
			seen = append(seen, j.Labels["sim.podmove/edited"])
			return sim.Plan{}
		}
		w := world(t, s)
		require.True(t, w.Inject(sim.Lag, kube.Key{Kind: migration.Kind}))
		for range 2 {
			require.True(t, w.Inject(sim.EditJob, jobA))
		}
		moves, err := sim.ParseTrace(move + " PodMigrationJob")
		require.NoError(t, err)
		for w.Moves(); w.Apply(moves...) == nil; {
			w.Moves()
		}
		assert.Equal(t, want, seen, move)
	}
}

func TestFaultsHaveNames(t *testing.T) {
	assert.Equal(t, "Crash|Lag|Delay|Conflict|TooManyRequests|ServerError|LostReply", sim.ControllerFaults.String())
	assert.Equal(t, "DeleteJob", sim.DeleteJob.String())
}

func TestEveryJobGetsPastControllerFaults(t *testing.T) {
	for seed := range uint64(150) {
		s := searches()[int(seed)%len(searches())].scenario
		s.Faults, s.Seed = sim.ControllerFaults, seed
		assert.Equal(t, migration.Succeeded, run(t, s).Job("a").Status.Phase, "seed %d", seed)
	}
}
