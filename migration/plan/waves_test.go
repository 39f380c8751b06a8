package plan_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/plan"
)

func starts(p *plan.Plan) (times []time.Duration) {
	for _, m := range p.Moves {
		times = append(times, m.Start)
	}
	slices.Sort(times)
	return times
}

func TestTenPodsOnOneNodeGoTwoByTwo(t *testing.T) {
	s := threeZones()
	for i := range 10 {
		s.app(deployment, fmt.Sprint("app", i), 100).on("a1")
	}
	p := comesTrue(t, nil, s.objects, drainA1, now)
	for i, m := range p.Moves {
		assert.Equal(t, i/2+1, m.Wave)
	}
	assert.Equal(t, 5, p.Waves)
	assert.Equal(t, (5*10+30)*time.Second, p.Duration)
}

func TestRateLimitSpacesTheWaves(t *testing.T) {
	s := threeZones()
	s.app(statefulSet, "db", 100).on(slices.Repeat([]string{"a1"}, 6)...)
	cfg := &migration.Config{Policy: evict.Policy{
		MaxMigratingPerNode: new(int32(5)), MaxMigratingPerWorkload: new(kube.Int(5)), MaxUnavailablePerWorkload: new(kube.Int(5)),
		ObjectLimiters: evict.ObjectLimiters{Workload: &evict.RateLimit{Duration: "5m", MaxMigrating: new(kube.Int(1))}},
	}}
	times := starts(comesTrue(t, cfg, s.objects, drainA1, now))
	require.Len(t, times, 6)
	for i, at := range times {
		assert.InDelta(t, i*300, at.Seconds(), float64(i))
	}
}

func TestAFastRateFillsOneWave(t *testing.T) {
	s := threeZones()
	s.app(deployment, "web", 10).on(slices.Repeat([]string{"a1"}, 4)...).on(slices.Repeat([]string{"b1"}, 36)...)
	cfg := &migration.Config{Policy: evict.Policy{
		MaxMigratingPerNode: new(int32(0)), ObjectLimiters: evict.ObjectLimiters{Workload: &evict.RateLimit{Duration: "8s"}},
	}}
	p := comesTrue(t, cfg, s.objects, drainA1, now)
	assert.Equal(t, 1, p.Waves)
	assert.Equal(t, []time.Duration{0, 2 * time.Second, 4 * time.Second, 6 * time.Second}, starts(p))
}

func TestBarePodsCountAgainstANamespaceRate(t *testing.T) {
	s, cfg := threeZones(), lenient()
	s.app(bare, "task", 100).on("a1", "a1")
	cfg.ObjectLimiters.Namespace = &evict.RateLimit{Duration: "10m", MaxMigrating: new(kube.Int(1))}
	times := starts(comesTrue(t, cfg, s.objects, drainA1, now))
	require.Len(t, times, 2)
	assert.GreaterOrEqual(t, times[1], 10*time.Minute)
}

func TestAnAbsurdRateBlocks(t *testing.T) {
	s, cfg := threeZones(), new(migration.Config)
	s.app(deployment, "web", 100).on("a1", "a1", "a1")
	cfg.ObjectLimiters.Workload = &evict.RateLimit{Duration: "2500000h"}
	p, err := plan.Drain(cfg, cluster.New(s.objects...), drainA1, now)
	require.NoError(t, err)
	assert.Len(t, p.Moves, 1)
	require.Len(t, p.Blocked, 2)
	assert.Equal(t, evict.CodeWorkloadRateLimit, p.Blocked[1].Code)
}

func TestEstimate(t *testing.T) {
	for _, c := range []struct {
		kind string
		cfg  migration.Config
		want time.Duration
	}{
		{kind: deployment, want: (20 + 7 + 30) * time.Second},
		{kind: statefulSet, want: (30 + 20 + 7) * time.Second},
		{kind: kube.KindReplicaSet, want: 30 * time.Second},
		{kind: statefulSet, cfg: migration.Config{DefaultDeleteOptions: &kube.DeleteOptions{GracePeriodSeconds: new(int64(5))}}, want: (5 + 20 + 7) * time.Second},
	} {
		s := threeZones()
		s.app(c.kind, "app", 100).on("a1", "b1").owners[0].Spec.MinReadySeconds = 7
		p, err := plan.Drain(&c.cfg, cluster.New(s.objects...), plan.Options{Nodes: []string{"a1"}, Startup: 20 * time.Second}, now)
		require.NoError(t, err)
		assert.Equal(t, c.want, p.Duration, c.kind)
	}
}

func TestStoredJobsCount(t *testing.T) {
	s, cfg := threeZones(), new(migration.Config)
	pods := s.app(statefulSet, "db", 100).on("a1", "a1", "b1").pods
	state := cluster.New(s.objects...)
	job := migration.NewJob(cfg, pods[0])
	job.Name, job.UID, job.CreationTimestamp = "earlier", "uid-earlier", kube.At(now)
	job = migration.Arbitrate(cfg, state, []*migration.Job{job}, now)[0].Patch().Job

	p, err := plan.Drain(cfg, state, plan.Options{Nodes: []string{"a1"}, Jobs: []*migration.Job{job}}, now)
	require.NoError(t, err)
	require.Len(t, p.Moves, 1)
	assert.GreaterOrEqual(t, p.Moves[0].Start, 5*time.Minute, "the stored job has used up the workload's rate")
	assert.Equal(t, evict.Code(migration.CodePodBusy), p.Blocked[0].Code)
	assert.Contains(t, p.Blocked[0].Message, "job earlier")
	assert.Empty(t, job.Status.Phase, "the job was changed")
}

func TestJobNamesAreValidAndDistinct(t *testing.T) {
	s := threeZones()
	for _, name := range []string{strings.Repeat("x", 200) + "1", strings.Repeat("x", 200) + "2", "a.b", "a,<B>"} {
		s.app(deployment, "app"+fmt.Sprint(len(s.objects)), 100).on("a1").pods[0].Name = name
	}
	names := map[string]bool{}
	for _, at := range []time.Time{now, now.Add(time.Second)} {
		p, err := plan.Drain(nil, cluster.New(s.objects...), drainA1, at)
		require.NoError(t, err)
		for _, job := range p.Jobs() {
			assert.Regexp(t, `^[a-z][-a-z0-9]{0,61}[a-z0-9]$`, job.Name)
			names[job.Name] = true
		}
	}
	assert.Len(t, names, 8)
}

// The API server refuses an object with more than 256 KiB of annotations.
func TestALargeStageIsAwaitedThroughFewNames(t *testing.T) {
	s := new(site)
	for i := range 40 {
		s.node(fmt.Sprint("n", i), "a", 64000)
	}
	const steered = 2500
	for i := range steered {
		s.app(deployment, fmt.Sprint("app", i), 10).on("n0")
	}
	s.app(deployment, "last", 10, stock).on("n0")
	cfg := &migration.Config{Policy: evict.Policy{MaxMigratingPerNode: new(int32(0))}}
	p, err := plan.Drain(cfg, cluster.New(s.objects...), plan.Options{Nodes: []string{"n0"}}, now)
	require.NoError(t, err)
	require.Len(t, p.Moves, steered+1)

	awaited := map[string]bool{p.Moves[steered].Job.Name: true}
	for _, job := range slices.Backward(p.Jobs()) {
		require.True(t, awaited[job.Name], "the forecast move does not wait for %s", job.Name)
		names := strings.Split(job.Annotations[migration.AnnotationAfter], ",")
		require.LessOrEqual(t, len(names), 1000)
		for _, name := range names {
			awaited[name] = true
		}
	}
}

func TestBadInput(t *testing.T) {
	state, nodes := cluster.New(threeZones().objects...), []string{"a1"}
	for want, opts := range map[string]plan.Options{
		"nodes: name at least one":           {},
		`nodes: the cluster has no node "x"`: {Nodes: []string{"a1", "x"}},
		`mode: "Fast" is not a mode`:         {Nodes: nodes, Mode: "Fast"},
		"selector: ":                         {Nodes: nodes, Selector: &kube.LabelSelector{MatchLabels: map[string]string{"a b": ""}}},
		"jobs: job 0 is nil":                 {Nodes: nodes, Jobs: []*migration.Job{nil}},
		"startup: -1s":                       {Nodes: nodes, Startup: -time.Second},
	} {
		_, err := plan.Drain(nil, state, opts, now)
		assert.ErrorContains(t, err, want)
	}
	_, err := plan.Drain(&migration.Config{DefaultJobTTL: "soon"}, state, drainA1, now)
	assert.ErrorContains(t, err, "config: defaultJobTTL")
	_, err = plan.Drain(nil, nil, drainA1, now)
	assert.ErrorContains(t, err, "no node")
}

// The planner forgets the starts that no longer matter. Here arbitration hears of all.
func TestEveryStartKeepsToTheRates(t *testing.T) {
	rate := rapid.Ptr(rapid.Custom(func(t *rapid.T) evict.RateLimit {
		return evict.RateLimit{
			Duration:     rapid.SampledFrom([]kube.Duration{"7s", "50s", "10m"}).Draw(t, "window"),
			MaxMigrating: new(kube.Int(rapid.Int32Range(1, 7).Draw(t, "count"))), Burst: rapid.Int32Range(0, 3).Draw(t, "burst"),
		}
	}), true)
	rapid.Check(t, func(t *rapid.T) {
		s, cfg := threeZones(), lenient()
		cfg.ObjectLimiters.Workload, cfg.ObjectLimiters.Namespace = rate.Draw(t, "workload"), rate.Draw(t, "namespace")
		for i := range 3 {
			s.app(deployment, fmt.Sprint("app", i), 10).on(slices.Repeat([]string{"a1"}, rapid.IntRange(1, 12).Draw(t, "replicas"))...)
		}
		state := cluster.New(s.objects...)
		p, err := plan.Drain(cfg, state, drainA1, now)
		require.NoError(t, err)
		require.Empty(t, p.Blocked)
		slices.SortStableFunc(p.Moves, func(a, b plan.Move) int { return cmp.Compare(a.Start, b.Start) })
		var ended []*migration.Job
		for _, m := range p.Moves {
			a := migration.NewRound(cfg, state, ended, now.Add(m.Start)).Admit(m.Job)
			require.Empty(t, a.Decision.Reasons, "%s at %v", m.Pod.Name, m.Start)
			job := a.Patch().Job
			job.Status.Phase, job.Finalizers = migration.Succeeded, nil
			ended = append(ended, job)
		}
	})
}
