package sim_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/internal/load"
	"github.com/podmove/podmove/internal/testenv"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/sim"
)

func encoded(t require.TestingT, v any) string {
	data, err := json.Marshal(v)
	require.NoError(t, err)
	return string(data)
}

func TestEveryScenarioSucceedsWithoutFaults(t *testing.T) {
	for _, s := range searches() {
		t.Run(s.name, func(t *testing.T) {
			w := run(t, s.scenario)
			assert.Equal(t, "Succeeded", ending(w.Job("a")))
			assert.LessOrEqual(t, w.Writes(), 11*len(w.Jobs()))
			assert.Empty(t, w.Moves())
		})
	}
	assert.LessOrEqual(t, run(t, ofDeployment(migration.ReservationFirst)).Writes(), 8)
}

func TestASeedReplaysAndLeavesItsInputAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := mixed(rapid.Uint64().Draw(t, "seed"))
		input := encoded(t, s.Objects)
		watch := func() string {
			var log strings.Builder
			s.OnChange = func(c sim.Change) {
				fmt.Fprintln(&log, c.Time, c.Type, c.Object.Key(), c.Object.Meta().ResourceVersion)
			}
			s.OnFault = func(at time.Time, m sim.Move) { fmt.Fprintln(&log, at, m) }
			w, err := sim.New(s)
			require.NoError(t, err)
			require.NoError(t, w.Run())
			return log.String() + encoded(t, w.Objects())
		}
		require.Equal(t, watch(), watch())
		require.Equal(t, input, encoded(t, s.Objects))
	})
}

// Run keeps an agenda so as not to look at every object. Moves does look.
func TestRunOverlooksNoMove(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := mixed(rapid.Uint64().Draw(t, "seed"))
		w, err := sim.New(s)
		require.NoError(t, err)
		require.NoError(t, w.Run())
		require.Empty(t, slices.DeleteFunc(w.Moves(), func(m sim.Move) bool { return m.Fault() != 0 }))
	})
}

func TestAnyOrderOfMovesKeepsTheInvariantsAndPrintsAsItParses(t *testing.T) {
	all := searches()
	rapid.Check(t, func(t *rapid.T) {
		s := all[rapid.IntRange(0, len(all)-1).Draw(t, "scenario")].scenario
		s.Faults = sim.AllFaults
		w, err := sim.New(s)
		require.NoError(t, err)
		for range 40 {
			moves := w.Moves()
			faulty := rapid.IntRange(0, 7).Draw(t, "faulty") == 7
			if moves = slices.DeleteFunc(moves, func(m sim.Move) bool { return m.Fault() != 0 != faulty }); len(moves) == 0 {
				break
			}
			m := rapid.SampledFrom(moves).Draw(t, "move")
			parsed, err := sim.ParseTrace(m.String())
			require.NoError(t, err)
			require.Equal(t, []sim.Move{m}, parsed)
			require.NoError(t, w.Apply(m))
		}
		require.NoError(t, w.Run())
	})
}

func TestTheWatchRebuildsTheStore(t *testing.T) {
	s := mixed(7)
	mirror := map[kube.Key]kube.Object{}
	s.OnChange = func(c sim.Change) {
		key := c.Object.Key()
		require.True(t, mirror[key] == c.Old, "%v", key)
		require.Equal(t, c.Old == nil, c.Type == sim.Added)
		if mirror[key] = c.Object; c.Type == sim.Deleted {
			require.True(t, key.Kind != kube.KindPod || c.Object.Meta().Terminating(), "a pod is marked before it goes")
			delete(mirror, key)
		}
	}
	w := world(t, s)
	for _, o := range w.Objects() {
		mirror[o.Key()] = o
	}
	require.NoError(t, w.Run())
	require.Len(t, w.Objects(), len(mirror))
	for _, o := range w.Objects() {
		assert.Same(t, o, mirror[o.Key()])
	}
}

func TestTheCapturedDump(t *testing.T) {
	file, err := os.Open(testenv.Sample(t, "live/snapshot.json"))
	require.NoError(t, err)
	defer file.Close()
	var l load.Loader
	require.NoError(t, l.Read("snapshot.json", file))
	in, err := l.Finish(time.Time{})
	require.NoError(t, err)
	for seed := range uint64(20) {
		s := sim.Scenario{Objects: in.Objects, Seed: seed}
		if seed > 0 {
			s.Faults = sim.AllFaults
		}
		w := world(t, s)
		before := w.Jobs()
		require.Len(t, before, 28)
		require.NoError(t, w.Run())
		for _, was := range before {
			if now := w.Job(was.Name); seed == 0 && was.Status.Phase.Final() {
				assert.Same(t, was, now)
			} else if now != nil || seed == 0 {
				assert.True(t, now.Status.Phase.Final(), now.Name)
			}
		}
	}
}

// A world's objects are valid input at any moment, as a dump of a busy cluster is.
func TestAWorldGoesOnFromADumpOfItself(t *testing.T) {
	for _, s := range []sim.Scenario{underBudget(), ofStatefulSet(migration.ReservationFirst), surgeOfOne(koord)} {
		first := world(t, s)
		first.RunUntil(func() bool {
			if len(first.Sending("a")) == 0 {
				dump := s
				dump.Objects, dump.Start = first.Objects(), first.Now()
				assert.True(t, run(t, dump).Job("a").Status.Phase.Final())
			}
			return false
		})
	}
}

func TestBadScenariosAreRefused(t *testing.T) {
	for saying, s := range map[string]sim.Scenario{
		"object 0 of the scenario is nil": {Objects: []kube.Object{(*kube.Pod)(nil)}},
		"has no metadata.name":            {Objects: []kube.Object{&kube.Pod{}}},
		"without a kind":                  {Objects: []kube.Object{workload("", "web", stock, 1, nil)}},
		"must be a *kube.Pod":             {Objects: []kube.Object{workload(kube.KindPod, "web", stock, 1, nil)}},
		"the same metadata.uid":           {Objects: []kube.Object{workload("A", "web", stock, 1, nil), workload("B", "web", stock, 1, nil)}},
		"spec.replicas: 150001":           {Objects: []kube.Object{workload(kube.KindDeployment, "web", stock, 150_001, nil)}},
		"in the year 9999":                {Start: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)},
		"twice":                           scenario(nodes(1), nodes(1)...),
		"defaultJobMode":                  {Config: &migration.Config{DefaultJobMode: "Teleport"}},
		"may not be negative":             {StartDelay: -1},
	} {
		_, err := sim.New(s)
		require.ErrorContains(t, err, saying)
		_, err = sim.Explore(s, sim.Bounds{})
		require.ErrorContains(t, err, saying)
	}
	_, err := sim.Explore(sim.Scenario{}, sim.Bounds{Faults: -1})
	assert.ErrorContains(t, err, "Faults")
}

func TestTracesAsPeopleSaveThem(t *testing.T) {
	moves, err := sim.ParseTrace("\ufeff# a comment\r\n\r\n  admit # another\r\nLag Pod\r\nDelay +3s\r\n")
	require.NoError(t, err)
	assert.Equal(t, "[admit Lag Pod Delay +3s]", fmt.Sprint(moves))
	assert.Equal(t, kube.Key{Kind: "Pod"}, moves[1].Key())

	_, err = sim.ParseTrace("admit\nteleport Pod/shop/web-0")
	require.ErrorContains(t, err, `line 2: "teleport"`)
	_, err = sim.ParseTrace("wait +soon")
	require.ErrorContains(t, err, "line 1")

	for _, impossible := range []string{"send", "wait", "Delay +1ms", "Lag Secret", "catch-up Pod", "kubelet Pod/shop/web-0", "LoseNode Node/n9",
		"schedule Pod/shop/web-0 @n2", "FailBind Pod/shop/web-0", "LostReply", "relent PodMigrationJob/a", "ScaleUp ReplicaSet/shop/web-v1"} {
		moves, err = sim.ParseTrace(impossible)
		require.NoError(t, err)
		assert.ErrorIs(t, world(t, ofDeployment("")).Apply(moves...), sim.ErrImpossible, impossible)
	}
}

func TestASeededViolationHasAShortTraceThatReplays(t *testing.T) {
	s := mixed(2)
	s.Objects = append(s.Objects, append(deployment("web", koord, "n2"), job("z", "web-0", migration.SurgeFirst))...)
	s.Config.MaxMigratingGlobally = 0
	allReady()(&s)
	s.Ignore = slices.DeleteFunc(sim.Invariants(), func(i sim.Invariant) bool { return i == sim.ReadyNeverDrops })
	v, ok := errors.AsType[*sim.Violation](world(t, s).Run())
	require.True(t, ok)
	assert.Less(t, len(v.Trace), 25)
	assert.ErrorIs(t, world(t, s).Apply(v.Trace...), sim.ReadyNeverDrops)

	s.Ignore = sim.Invariants()
	assert.NoError(t, world(t, s).Run())
}

func TestAControllerThatNeverRestsIsStopped(t *testing.T) {
	s := ofDeployment(migration.EvictDirectly)
	s.Ignore = []sim.Invariant{sim.AlwaysSaysWhy}
	s.Reconcile = func(_ sim.View, j *migration.Job) sim.Plan {
		return sim.Plan{Writes: []migration.Request{patch("/apis/scheduling.koordinator.sh/v1alpha1/podmigrationjobs/a",
			`{"metadata":{"labels":{"seen":"`+j.ResourceVersion+`"}}}`)}}
	}
	err := world(t, s).Run()
	require.ErrorIs(t, err, sim.AlwaysEnds)
	assert.Less(t, strings.Count(err.Error(), "\n"), 110)
	_, err = sim.Explore(s, sim.Bounds{Depth: 20})
	assert.ErrorIs(t, err, sim.AlwaysEnds)
}

func TestAQueuedJobHearsOfItsPod(t *testing.T) {
	s := pendingPod()
	s.Objects[len(s.Objects)-1].(*migration.Job).Spec.Paused = true
	s.Objects[0].(*kube.Node).Spec.Unschedulable, s.Objects[1].(*kube.Node).Spec.Unschedulable = true, true
	w := world(t, s)
	w.RunFor(20 * time.Second)
	require.NoError(t, w.Patch(kube.Key{Kind: kube.KindNode, Name: "n1"}, `{"spec":null}`))
	w.RunFor(0)
	assert.Equal(t, "Succeeded", ending(w.Job("a")))
}

func TestTheClock(t *testing.T) {
	s := ofDeployment(migration.ReservationFirst)
	s.StartDelay, s.StopDelay = 20*time.Second, time.Minute
	w := world(t, s)
	start := w.Now()
	w.RunFor(4 * time.Second)
	assert.Equal(t, start.Add(4*time.Second), w.Now())
	assert.Equal(t, "Running/WaitForBoundPodReady", ending(w.Job("a")))
	assert.NoError(t, w.Check())
	assert.True(t, w.RunUntil(func() bool { return w.Get(podKey("web-0")) == nil }))
	assert.Equal(t, start.Add(5*time.Second), w.Now(), "the grace period cuts the stop short")
	assert.False(t, w.RunUntil(func() bool { return false }))
	assert.Equal(t, start.Add(20*time.Second), w.Now())
}

func TestABrokenReplacementTimesTheJobOut(t *testing.T) {
	s := surgeOfOne(stock)
	s.Broken = func(*kube.Pod) bool { return true }
	w := run(t, s)
	assert.Equal(t, "Failed/Timeout", ending(w.Job("a")))
	require.Len(t, pods(w), 1)
	assert.Equal(t, "web-0", pods(w)[0].Name)
}

func TestEvictionsKeepToEvictQPS(t *testing.T) {
	s := twoJobs(migration.EvictDirectly, 2)
	s.Config.EvictQPS = new(migration.QPS(0.05))
	var at []time.Time
	s.OnChange = func(c sim.Change) {
		if c.Type == sim.Modified && c.Object.Meta().Terminating() {
			at = append(at, c.Time)
		}
	}
	run(t, s)
	require.Len(t, at, 2)
	assert.Equal(t, 20*time.Second, at[1].Sub(at[0]))
}

func TestASchedulingPolicyOfTheUsers(t *testing.T) {
	for node, want := range map[string]string{"n3": "Succeeded", "n1": "Failed/Timeout", "nowhere": "Failed/Timeout"} {
		s := scenario(append(nodes(3), deployment("web", koord, "n1", "n3")...), job("a", "web-0", ""))
		s.Schedule = func(*cluster.State, *kube.Pod, *cluster.Fit) string { return node }
		a := run(t, s).Job("a")
		assert.Equal(t, want, ending(a), node)
		assert.Equal(t, want == "Succeeded", a.Status.NodeName == node)
	}
}

func TestALoopOfTheUsers(t *testing.T) {
	for _, careless := range []bool{false, true} {
		s := ofDeployment(migration.ReservationFirst)
		s.Admit = func(sim.View, []*migration.Job) sim.Plan { return sim.Plan{} }
		s.Reconcile = func(sim.View, *migration.Job) sim.Plan { return sim.Plan{} }
		w := world(t, s)
		if careless {
			require.NoError(t, w.Send(eviction("web-0", "")))
			assert.ErrorIs(t, w.Check(), sim.RoomFirst)
			continue
		}
		for range 10 {
			v := sim.View{Config: s.Config, Now: w.Now(), Cache: w.Cluster(), Ledger: migration.Ledger{},
				Live: func(key kube.Key) (kube.Object, error) { return w.Get(key), nil }}
			for _, r := range slices.Concat(sim.Admit(v, w.Jobs()).Writes, sim.Reconcile(v, w.Job("a")).Writes) {
				require.NoError(t, w.Send(r))
			}
			w.RunFor(time.Second)
		}
		assert.NoError(t, w.Check())
		assert.Equal(t, "Succeeded", ending(w.Job("a")))
	}
}
