package sim_test

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/sim"
	"github.com/podmove/podmove/reservation"
)

// A mutant is podmove's controller with one rule taken out, by changing what it
// is shown or what it sends. The same search must pass without the mutation.

type reconciler = func(sim.View, *migration.Job) sim.Plan

func caught(t *testing.T, s sim.Scenario, faults sim.Fault, most int, mutate func(*sim.Scenario), want sim.Invariant, saying string) {
	t.Helper()
	s.Faults = faults
	bounds := sim.Bounds{Faults: most}
	mutant := s
	mutate(&mutant)
	report, err := sim.Explore(mutant, bounds)
	require.ErrorIs(t, err, want)
	require.ErrorContains(t, err, saying)
	t.Log("\n", err)

	// What the violation prints replays.
	moves, parseErr := sim.ParseTrace(err.Error())
	require.NoError(t, parseErr)
	w := world(t, mutant)
	if replayed := w.Apply(moves...); replayed != nil {
		require.ErrorIs(t, replayed, want)
	}
	require.ErrorIs(t, w.Check(), want)

	// The real controller gets through as many states.
	bounds.States = 2 * report.States
	if _, err = sim.Explore(s, bounds); !errors.Is(err, sim.ErrTooManyStates) {
		assert.NoError(t, err)
	}
}

func reconciling(r reconciler) func(*sim.Scenario) { return func(s *sim.Scenario) { s.Reconcile = r } }

// sending lets change rewrite each plan's writes.
func sending(change func(job *migration.Job, writes []migration.Request) []migration.Request) func(*sim.Scenario) {
	return reconciling(func(v sim.View, job *migration.Job) sim.Plan {
		plan := sim.Reconcile(v, job)
		if len(plan.Writes) > 0 {
			plan.Writes = change(job, plan.Writes)
		}
		return plan
	})
}

// seeing shows the controller each object, cached or live, as change returns it.
func seeing(change func(kube.Object) kube.Object) func(*sim.Scenario) {
	return reconciling(func(v sim.View, job *migration.Job) (plan sim.Plan) {
		live := v.Live
		v.Live = func(key kube.Key) (kube.Object, error) {
			o, err := live(key)
			return change(o), err
		}
		v.Cache.Try(func() bool {
			for _, o := range slices.Collect(v.Cache.All()) {
				v.Cache.Set(change(o))
			}
			plan = sim.Reconcile(v, job)
			return false
		})
		return plan
	})
}

// cachedReads answers the live reads that stale picks from the cache.
func cachedReads(stale func(*migration.Job) bool) func(*sim.Scenario) {
	return reconciling(func(v sim.View, job *migration.Job) sim.Plan {
		if stale(job) {
			v.Live = func(key kube.Key) (kube.Object, error) { return v.Cache.Get(key), nil }
		}
		return sim.Reconcile(v, job)
	})
}

func always(*migration.Job) bool { return true }

func intends(job *migration.Job) bool {
	return kube.FindCondition(job.Status.Conditions, migration.ConditionEviction) != nil
}

func evicts(r migration.Request) bool { return strings.HasSuffix(r.Path, "/eviction") }

func reserves(r migration.Request) bool { return strings.HasSuffix(r.Path, "/reservations") }

func patchesPod(r migration.Request) bool {
	return r.Method == "PATCH" && strings.Contains(r.Path, "/pods/")
}

// rewrite edits the bodies of the writes that pick selects, at a path of members.
func rewrite(pick func(migration.Request) bool, path string, edit func(parent map[string]any, name string)) func(*sim.Scenario) {
	return sending(func(_ *migration.Job, writes []migration.Request) []migration.Request {
		for i, r := range writes {
			var body map[string]any
			if !pick(r) || json.Unmarshal(r.Body, &body) != nil {
				continue
			}
			parent, names := body, strings.Split(path, ".")
			for _, name := range names[:len(names)-1] {
				parent, _ = parent[name].(map[string]any)
			}
			if parent != nil {
				edit(parent, names[len(names)-1])
				writes[i].Body, _ = json.Marshal(body)
			}
		}
		return writes
	})
}

func drop(parent map[string]any, name string) { delete(parent, name) }

func setTo(value any) func(map[string]any, string) {
	return func(parent map[string]any, name string) { parent[name] = value }
}

func withoutWrites(pick func(migration.Request) bool) func(*sim.Scenario) {
	return sending(func(_ *migration.Job, writes []migration.Request) []migration.Request {
		return slices.DeleteFunc(writes, pick)
	})
}

// The five rules of Step's contract.

func TestMutantEvictsBeforeRecordingTheIntent(t *testing.T) {
	swap := sending(func(_ *migration.Job, writes []migration.Request) []migration.Request {
		if len(writes) == 2 && evicts(writes[1]) {
			slices.Reverse(writes)
		}
		return writes
	})
	caught(t, ofDeployment(migration.ReservationFirst), sim.Crash, 1, swap, sim.ForgetsNothing, "MissingPod")
}

func TestMutantRetriesWithoutAVersionCheckedWrite(t *testing.T) {
	bare := sending(func(job *migration.Job, writes []migration.Request) []migration.Request {
		if intends(job) && len(writes) == 2 && evicts(writes[1]) {
			return writes[1:]
		}
		return writes
	})
	caught(t, ofStatefulSet(migration.EvictDirectly), sim.Crash|sim.AbortJob|sim.Lag, 3, bare, sim.FinalIsFinal, "had ended as Aborted")
}

func TestMutantEvictsWithoutAUIDPrecondition(t *testing.T) {
	caught(t, ofStatefulSet(migration.ReservationFirst), sim.Namesake, 1,
		rewrite(evicts, "deleteOptions.preconditions", drop), sim.ThatPodOnly, "EvictPod for db-0")
}

func TestMutantEvictsWithoutALiveRead(t *testing.T) {
	caught(t, ofDeployment(migration.ReservationFirst), sim.Lag|sim.ExpireReservation, 2,
		cachedReads(always), sim.RoomFirst, "its Reservation was Failed")
}

func TestMutantReleasesTheRoomOnAStaleRead(t *testing.T) {
	caught(t, ofDeployment(migration.ReservationFirst), sim.Lag|sim.AbortJob, 2,
		cachedReads(func(job *migration.Job) bool { return job.Status.Phase.Final() }), sim.RoomFirst, "before the replacement came")
}

// The four founding behaviours.

func TestMutantReportsTheReplacementOnlyWhenItIsReady(t *testing.T) {
	late := withoutWrites(func(r migration.Request) bool {
		return strings.Contains(string(r.Body), `"podRef"`) && strings.Contains(string(r.Body), `"phase":"Running"`)
	})
	caught(t, ofDeployment(migration.ReservationFirst), sim.NeverReady, 1, late, sim.AlwaysSaysWhy, "status.podRef is empty")
}

func TestMutantLetsTheReservationLandOnThePodsNode(t *testing.T) {
	caught(t, ofDeployment(migration.ReservationFirst), 0, 0,
		rewrite(reserves, "spec.template.spec.affinity", drop), sim.NoRoundTrip, "may land on node n1")
}

// annotating shows the arbiter each job with or without the annotation that waives limits.
func annotating(value string) func(*sim.Scenario) {
	return func(s *sim.Scenario) {
		s.Admit = func(v sim.View, jobs []*migration.Job) sim.Plan {
			shown := make([]*migration.Job, len(jobs))
			for i, job := range jobs {
				shown[i] = new(*job)
				shown[i].Annotations = map[string]string{}
				maps.Copy(shown[i].Annotations, job.Annotations)
				shown[i].Annotations[evict.AnnotationEvict] = value
			}
			return sim.Admit(v, shown)
		}
	}
}

func TestMutantHoldsAnAnnotatedJobToTheLimits(t *testing.T) {
	s := twoJobs(migration.EvictDirectly, 1)
	s.Config.ObjectLimiters.Workload.Duration = "1m"
	for _, o := range s.Objects[len(s.Objects)-2:] {
		o.Meta().Annotations = map[string]string{evict.AnnotationEvict: "true"}
	}
	caught(t, s, 0, 0, annotating("false"), sim.LimitsHold, "does not apply to it")
}

func TestMutantUsesATerminatingReservation(t *testing.T) {
	blind := seeing(func(o kube.Object) kube.Object {
		if r, ok := o.(*reservation.Reservation); ok && r.Terminating() {
			r = new(*r)
			r.DeletionTimestamp = kube.Time{}
			return r
		}
		return o
	})
	caught(t, withSuppliedRoom(), sim.TerminateReservation, 1, blind, sim.RoomFirst, "was terminating")
}

// The two invariants of a surge.

func allReady() func(*sim.Scenario) {
	return seeing(func(o kube.Object) kube.Object {
		if p, ok := o.(*kube.Pod); ok && p.Spec.NodeName != "" && !p.Ready() {
			p = new(*p)
			p.Status = kube.PodStatus{Phase: kube.PodRunning, Conditions: []kube.Condition{{Type: "Ready", Status: kube.ConditionTrue}}}
			return p
		}
		return o
	})
}

func unbudgetedSurge() sim.Scenario {
	return scenario(append(nodes(2), deployment("web", stock, "n1")...), job("a", "web-0", migration.SurgeFirst))
}

func TestMutantSurgeEvictsBeforeTheReplacementIsReady(t *testing.T) {
	caught(t, unbudgetedSurge(), 0, 0, allReady(), sim.ReadyNeverDrops, "no new pod was available")
}

func TestMutantSurgeEvictsWithoutALiveRead(t *testing.T) {
	caught(t, unbudgetedSurge(), sim.Lag|sim.DeletePod, 2, cachedReads(always), sim.ReadyNeverDrops, "no new pod was available")
}

func TestMutantSurgeNeverPutsThePodBack(t *testing.T) {
	forgetful := sending(func(_ *migration.Job, writes []migration.Request) []migration.Request {
		return slices.DeleteFunc(writes, func(r migration.Request) bool {
			return patchesPod(r) && strings.Contains(string(r.Body), `"pod-template-hash":"v1"`)
		})
	})
	caught(t, unbudgetedSurge(), sim.AbortJob, 1, forgetful, sim.NoPodLeftReleased, "still out of its ReplicaSet")
}

func TestMutantSurgeReleasesWithoutAnOwner(t *testing.T) {
	caught(t, unbudgetedSurge(), 0, 0, rewrite(patchesPod, "metadata.ownerReferences", drop), sim.NoPodLeftReleased, "without giving it an owner")
}

func TestMutantSurgeLeavesItsMarksOnThePod(t *testing.T) {
	restores := func(r migration.Request) bool {
		return patchesPod(r) && strings.Contains(string(r.Body), `"pod-template-hash":"v1"`)
	}
	caught(t, unbudgetedSurge(), sim.AbortJob, 1, rewrite(restores, "metadata.annotations", drop), sim.NoPodLeftReleased, "not as it was")
}

// The other invariants can fail too.

func TestMutantsOfTheOtherGuarantees(t *testing.T) {
	status := func(text string) func(migration.Request) bool {
		return func(r migration.Request) bool {
			return strings.HasSuffix(r.Path, "/status") && strings.Contains(string(r.Body), text)
		}
	}
	deletes := func(r migration.Request) bool { return r.Method == "DELETE" }
	sleepless := reconciling(func(v sim.View, job *migration.Job) sim.Plan {
		plan := sim.Reconcile(v, job)
		plan.WakeAt = time.Time{}
		return plan
	})
	deleting := sending(func(_ *migration.Job, writes []migration.Request) []migration.Request {
		if i := slices.IndexFunc(writes, evicts); i >= 0 {
			writes[i] = migration.Request{Method: "DELETE", Path: strings.TrimSuffix(writes[i].Path, "/eviction")}
		}
		return writes
	})
	tidy := sending(func(_ *migration.Job, writes []migration.Request) []migration.Request {
		if status("Succeeded")(writes[0]) {
			action := migration.Action{Kind: migration.DeleteReservation, Target: kube.Key{Kind: reservation.Kind, Name: "room"}}
			return append(writes, action.Request())
		}
		return writes
	})
	mute := func(s *sim.Scenario) { s.Admit = func(sim.View, []*migration.Job) sim.Plan { return sim.Plan{} } }
	oneByOne := func(s *sim.Scenario) {
		s.Admit = func(v sim.View, jobs []*migration.Job) (plan sim.Plan) {
			for _, job := range jobs {
				v.Ledger = migration.Ledger{}
				plan.Writes = append(plan.Writes, sim.Admit(v, []*migration.Job{job}).Writes...)
			}
			return plan
		}
	}
	reserving := ofStatefulSet(migration.ReservationFirst)
	for _, c := range []struct {
		name     string
		scenario sim.Scenario
		faults   sim.Fault
		mutate   func(*sim.Scenario)
		want     sim.Invariant
		saying   string
	}{
		{"succeeds early", reserving, 0, allReady(), sim.HonestEnd, "has not become Ready"},
		{"fails a good move", reserving, 0, rewrite(status("Succeeded"), "status.phase", setTo("Failed")), sim.HonestEnd, "although its pod had moved"},
		{"writes blindly", reserving, sim.AbortJob, rewrite(status(""), "metadata", drop), sim.FinalIsFinal, "went from Aborted"},
		{"never wakes", reserving, sim.NeverReady, sleepless, sim.AlwaysEnds, "by its deadline"},
		{"keeps its room", reserving, sim.AbortJob, withoutWrites(deletes), sim.NoLeak, "still holds room"},
		{"deletes a supplied room", withSuppliedRoom(), 0, tidy, sim.NoLeak, "had not made"},
		{"waives limits for all", twoJobs(migration.EvictDirectly, 1), 0, annotating("true"), sim.LimitsHold, "beyond a limit"},
		{"admits two jobs for a pod", twoJobsOnePod(), 0, oneByOne, sim.ThatPodOnly, "both moving"},
		{"waits in silence", reserving, 0, mute, sim.AlwaysSaysWhy, "does not say why"},
		{"fails in silence", reserving, sim.DeletePod, rewrite(status("Failed"), "status.message", setTo(nil)), sim.AlwaysSaysWhy, "without a reason and a message"},
		{"copies annotations", reserving, 0, rewrite(reserves, "spec.template.metadata.annotations", setTo(map[string]string{"example.com/token": "hunter2"})),
			sim.TellsNoSecrets, "example.com/token"},
		{"copies secrets", reserving, 0, rewrite(reserves, "spec.template.spec.imagePullSecrets", setTo([]any{})), sim.TellsNoSecrets, "imagePullSecrets"},
		{"deletes the pod", underBudget(), 0, deleting, sim.BudgetsHold, "bypasses"},
	} {
		t.Run(c.name, func(t *testing.T) { caught(t, c.scenario, c.faults, 1, c.mutate, c.want, c.saying) })
	}
}
