package migration_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/internal/fixture"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

func jobsFor(cfg *migration.Config, pods ...*kube.Pod) (jobs []*migration.Job) {
	for i, pod := range pods {
		job := migration.NewJob(cfg, pod)
		job.Name, job.UID = fmt.Sprint("job-", i), fmt.Sprintf("%08d-0000-4000-8000-000000000000", i)
		job.ResourceVersion, job.CreationTimestamp = "1234567", kube.At(fixture.Now())
		jobs = append(jobs, job)
	}
	return jobs
}

// A film is one job in a Deployment of 30, with the cluster as it is at the start,
// with the Reservation pending, and after each of the world's four moves.
type film struct {
	job, waiting *migration.Job
	frames       []*cluster.State
}

func shoot(tb testing.TB) film {
	c, r := fixture.Shape{Nodes: 30, Pods: 30}.Build(), newRig(tb)
	r.state, r.now = cluster.New(c.Objects()...), fixture.Now()
	pod := c.Pods[0]
	f := film{job: jobsFor(r.cfg, pod)[0]}
	r.jobs[f.job.Name] = f.job
	room := func() *reservation.Reservation { return r.state.Reservation(f.job.UID) }
	for i, move := range []func(){
		func() {},
		func() { f.waiting = r.jobs[f.job.Name] },
		func() { r.put(reservation.Bind(room(), fixture.NodeName(1), r.now)) },
		func() { r.remove(pod) },
		func() { r.replace(pod, "next", fixture.NodeName(1)) },
		func() { r.edit(r.state.Pod(pod.Namespace, "next"), `{`+readyStatus+`}`, kube.At(r.now)) },
	} {
		move()
		r.freeze()
		f.frames, r.cache = append(f.frames, r.cache), nil
		r.run()
		require.Equal(tb, i == 5, r.jobs[f.job.Name].Status.Phase.Final(), r.log.String())
	}
	return f
}

// play admits the job and steps it once in each frame. It encodes every patch,
// and with actions every action too.
func (f film) play(cfg *migration.Config, actions bool) (job *migration.Job, writes int) {
	now := fixture.Now()
	patch := migration.Arbitrate(cfg, f.frames[0], []*migration.Job{f.job}, now)[0].Patch()
	sink, job, writes = patch.Request(), patch.Job, 1
	for _, state := range f.frames {
		obs := migration.Observe(state, job)
		result := migration.Step(cfg, job, obs, now)
		if result.NeedLive {
			obs = obs.Reread(func(key kube.Key) (kube.Object, error) { return state.Get(key), nil })
			result = migration.Step(cfg, job, obs, now)
		}
		if result.Patch != nil {
			sink, job, writes = result.Patch.Request(), result.Patch.Job, writes+1
		}
		if result.Action != nil {
			if writes++; actions {
				sink = result.Action.Request()
			}
		}
	}
	return job, writes
}

var sink migration.Request

func (f film) wait(cfg *migration.Config) migration.Result {
	return migration.Step(cfg, f.waiting, migration.Observe(f.frames[1], f.waiting), fixture.Now())
}

func TestTheCostOfAJob(t *testing.T) {
	f, cfg := shoot(t), new(migration.Config)
	job, writes := f.play(cfg, true)
	assert.Equal(t, migration.Succeeded, job.Status.Phase)
	assert.Equal(t, 8, writes)
	assert.NotEmpty(t, sink.Body)
	assert.Nil(t, f.wait(cfg).Patch)
	assert.LessOrEqual(t, testing.AllocsPerRun(20, func() { f.play(cfg, true) }), 250.0)
	assert.Zero(t, testing.AllocsPerRun(20, func() { f.wait(cfg) }))
}

func BenchmarkStepWaiting(b *testing.B) {
	f, cfg := shoot(b), new(migration.Config)
	b.ReportAllocs()
	for b.Loop() {
		f.wait(cfg)
	}
}

func BenchmarkWholeJob(b *testing.B) {
	f, cfg := shoot(b), new(migration.Config)
	for _, encoded := range []string{"patches", "patches+actions"} {
		b.Run(encoded, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				f.play(cfg, encoded != "patches")
			}
		})
	}
}

func arbitrationConfig(tb testing.TB, capped bool) *migration.Config {
	cfg, err := migration.ParseConfig([]byte(`{` + noRateLimit + `}`))
	require.NoError(tb, err)
	if capped {
		cfg.MaxMigratingGlobally, cfg.MaxMigratingPerNamespace = 500, 50
	}
	return cfg
}

// The counts are those that Koordinator admits from the same jobs.
func TestAdmittedCounts(t *testing.T) {
	for nodes, rows := range map[int][][3]int{500: {{100, 99, 99}, {1000, 712, 500}}, 5000: {{1000, 997, 500}, {10000, 7148, 500}}} {
		c := fixture.Shape{Nodes: nodes}.Build()
		state := cluster.New(c.Objects()...)
		for _, row := range rows {
			for i, want := range row[1:] {
				cfg := arbitrationConfig(t, i == 1)
				admissions := migration.Arbitrate(cfg, state, jobsFor(cfg, c.Picks(row[0])...), fixture.Now())
				admitted := slices.DeleteFunc(admissions, func(a migration.Admission) bool { return a.Decision.Verdict() != evict.Allow })
				assert.Equal(t, want, len(admitted), "%d nodes, %d jobs", nodes, row[0])
			}
		}
	}
}

func benchmarkArbitrate(b *testing.B, shape fixture.Shape, n int, change func(*migration.Config)) {
	c := shape.Build()
	state := cluster.New(c.Objects()...)
	for _, limits := range []string{"default", "capped"} {
		b.Run(limits, func(b *testing.B) {
			cfg := arbitrationConfig(b, limits == "capped")
			change(cfg)
			jobs := jobsFor(cfg, c.Picks(n)...)
			b.ReportAllocs()
			for b.Loop() {
				migration.Arbitrate(cfg, state, jobs, fixture.Now())
			}
		})
	}
}

func asItIs(*migration.Config) {}

func BenchmarkArbitrate1k(b *testing.B) {
	benchmarkArbitrate(b, fixture.Shape{Nodes: 5000}, 1000, asItIs)
}
func BenchmarkArbitrate10k(b *testing.B) {
	benchmarkArbitrate(b, fixture.Shape{Nodes: 5000}, 10000, asItIs)
}

// aQueue has 500 jobs under way, and the others waiting with their reasons written.
// Each call of again is a controller's round that finds nothing to write.
func aQueue(tb testing.TB, nodes int) (again func()) {
	c, cfg := fixture.Shape{Nodes: nodes}.Build(), arbitrationConfig(tb, true)
	state, jobs := cluster.New(c.Objects()...), jobsFor(cfg, c.Picks(2*nodes)...)
	for range 2 { // the second round counts all 500 against each waiting job
		written := map[*migration.Job]*migration.Patch{}
		for _, a := range migration.Arbitrate(cfg, state, jobs, fixture.Now()) {
			written[a.Job] = a.Patch()
		}
		for i, job := range jobs {
			if patch := written[job]; patch != nil {
				jobs[i] = patch.Job
			}
		}
	}
	var ledger migration.Ledger
	return func() {
		for _, a := range ledger.Arbitrate(cfg, state, jobs, fixture.Now()) {
			if a.Patch() != nil {
				tb.Fatalf("job %s is written again: %v", a.Job.Name, a.Decision)
			}
		}
	}
}

func TestTheCostOfAQueue(t *testing.T) {
	assert.LessOrEqual(t, testing.AllocsPerRun(3, aQueue(t, 500)), 4000.0)
}

func BenchmarkArbitrateAgain(b *testing.B) {
	again := aQueue(b, 5000)
	b.ReportAllocs()
	for b.Loop() {
		again()
	}
}

// BenchmarkArbitrateShapes has two jobs a node, on clusters that make admission look at placement.
func BenchmarkArbitrateShapes(b *testing.B) {
	for _, nodes := range []int{500, 5000} {
		for _, c := range []struct {
			name   string
			shape  fixture.Shape
			change func(*migration.Config)
		}{
			{"plain", fixture.Shape{}, asItIs},
			{"anti-affinity", fixture.Shape{Edit: fixture.AntiAffinity}, asItIs},
			{"spread", fixture.Shape{Edit: fixture.Spread}, asItIs},
			{"one-workload", fixture.Shape{Replicas: 2 * nodes, Pods: 2 * nodes}, asItIs},
			{"full", fixture.Shape{CPUs: 18}, asItIs},
			{"node-fit", fixture.Shape{}, func(c *migration.Config) {
				c.NodeFit, c.NodeSelector = true, fixture.Hostname+"="+fixture.NodeName(nodes-1)
			}},
			{"surge", fixture.Shape{}, func(c *migration.Config) { c.DefaultJobMode = migration.SurgeFirst }},
		} {
			c.shape.Nodes = nodes
			b.Run(fmt.Sprint(c.name, "/", nodes), func(b *testing.B) { benchmarkArbitrate(b, c.shape, 2*nodes, c.change) })
		}
	}
}
