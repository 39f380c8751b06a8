package plan_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/plan"
	"github.com/podmove/podmove/migration/sim"
)

// comesTrue plans a drain, runs it in the simulator, and compares the two.
func comesTrue(t require.TestingT, cfg *migration.Config, objects []kube.Object, opts plan.Options, at time.Time) *plan.Plan {
	p, _ := timeDrain(t, cfg, objects, opts, at)
	return p
}

// timeDrain is comesTrue, and also says how long it took until the last pod was gone.
func timeDrain(t require.TestingT, cfg *migration.Config, objects []kube.Object, opts plan.Options, at time.Time) (*plan.Plan, time.Duration) {
	state := cluster.New(objects...)
	before := slices.Collect(state.All())
	p, err := plan.Drain(cfg, state, opts, at)
	require.NoError(t, err)
	require.True(t, slices.Equal(before, slices.Collect(state.All())), "Drain changed the state")

	objects = slices.Clone(objects)
	for i, o := range objects {
		if n, ok := o.(*kube.Node); ok && slices.Contains(p.Nodes, n.Name) {
			objects[i] = cordon(*n)
		}
	}
	for _, job := range opts.Jobs {
		objects = append(objects, job)
	}
	// As slow as the plan assumes: the default startup, and the whole grace period.
	last := at
	world, err := sim.New(sim.Scenario{
		Objects: objects, Config: cfg, Start: at, StartDelay: 10 * time.Second, StopDelay: time.Hour,
		OnChange: func(c sim.Change) {
			if c.Object.Key().Kind == kube.KindPod {
				last = c.Time
			}
		},
	})
	require.NoError(t, err)
	world.RunFor(0)
	waiting := len(slices.Collect(world.Cluster().Unscheduled())) + len(p.Leaving)
	for _, job := range opts.Jobs {
		if job.Spec.Mode == migration.EvictDirectly { // it does not look for room first
			waiting++
		}
	}
	for _, job := range p.Jobs() {
		_, err := world.Create(job)
		require.NoError(t, err)
	}
	require.NoError(t, world.Run(), story{p, world})

	// Siblings may take each other's Reservations, so destinations count by controller.
	owed := map[[2]string]int{}
	// A Reservation may go anywhere if it is made again, or if a stuck job keeps it off its node.
	strayed := slices.ContainsFunc(opts.Jobs, func(j *migration.Job) bool { return world.Job(j.Name).Status.Phase == migration.Failed })
	for _, m := range p.Moves {
		job := world.Job(m.Job.Name)
		strayed = strayed || job.Annotations["podmove/discarded-reservations"] != ""
		require.Equal(t, migration.Succeeded, job.Status.Phase, "%s\n%v", m.Pod.Name, story{p, world})
		if !m.Forecast && m.To != "" {
			owed[[2]string{m.Pod.Controller().Name, m.To}]++
		}
	}
	for key, n := range owed {
		for pod := range world.Cluster().PodsOn(key[1]) {
			if old := state.Pod(pod.Namespace, pod.Name); (old == nil || old.UID != pod.UID) && pod.Controller().Name == key[0] {
				n--
			}
		}
		require.True(t, n <= 0 || strayed, "%s lacks a pod on %s\n%v", key[0], key[1], story{p, world})
	}
	require.LessOrEqual(t, len(slices.Collect(world.Cluster().Unscheduled())), waiting, "a replacement has no node\n%v", story{p, world})

	var want, left []string
	for _, b := range p.Blocked {
		require.NotEmpty(t, b.Code)
		require.NotEmpty(t, b.Message)
		if strings.Contains(b.Message, "has no node to go to") && b.Pod.Spec.Tolerations == nil {
			require.Contains(t, b.Message, "(0/", "a pod is blocked though a node takes it\n%v", story{p, world})
		}
		if still := world.Cluster().Pod(b.Pod.Namespace, b.Pod.Name); b.Code != migration.CodePodBusy || still != nil && still.UID == b.Pod.UID {
			want = append(want, b.Pod.UID)
		}
	}
	for _, s := range p.Staying {
		want = append(want, s.Pod.UID)
	}
	for _, node := range p.Nodes {
		for pod := range world.Cluster().PodsOn(node) {
			left = append(left, pod.UID)
		}
	}
	require.ElementsMatch(t, want, left, story{p, world})
	return p, last.Sub(at)
}

// cordon does to a node what kubectl cordon and then the node lifecycle controller do.
func cordon(n kube.Node) *kube.Node {
	n.Spec.Unschedulable = true
	n.Spec.Taints = append(slices.Clip(n.Spec.Taints), kube.Taint{Key: "node.kubernetes.io/unschedulable", Effect: kube.TaintEffectNoSchedule})
	return &n
}

// A story tells a plan and what became of it, when a test fails.
type story struct {
	plan  *plan.Plan
	world *sim.World
}

func (s story) String() string {
	var b strings.Builder
	for _, m := range s.plan.Moves {
		st := s.world.Job(m.Job.Name).Status
		fmt.Fprintf(&b, "wave %d %s %s>%s %s forecast=%t after=%s: %s %s %s %s\n", m.Wave, m.Pod.Name, m.From, m.To, m.Mode, m.Forecast,
			m.Job.Annotations[migration.AnnotationAfter], st.Phase, st.NodeName, st.Reason, st.Message)
	}
	for _, job := range s.world.Jobs() {
		if !strings.HasPrefix(job.Name, "drain-") {
			fmt.Fprintf(&b, "stored %s %s: %s %s %s\n", job.Name, job.Spec.Mode, job.Status.Phase, job.Status.NodeName, job.Status.Message)
		}
	}
	for _, x := range s.plan.Blocked {
		fmt.Fprintf(&b, "blocked %s: %s\n", x.Code, x.Message)
	}
	for pod := range s.world.Cluster().Unscheduled() {
		fmt.Fprintf(&b, "pending %s: %s\n", pod.Name, s.world.Cluster().Fit(pod).Summary())
	}
	return b.String()
}

// A drain is a generated cluster and what to do with it.
type drain struct {
	*site
	cfg  *migration.Config
	opts plan.Options
}

func oneIn(t *rapid.T, n int, label string) bool { return rapid.IntRange(1, n).Draw(t, label) == n }

// drawDrain builds a cluster in which each pod runs where it fitted.
func drawDrain(t *rapid.T, maxNodes, maxApps int) drain {
	s, zones := new(site), []string{"a", "b", "c"}
	var nodes []string
	zoneOf := map[string]string{}
	for i := range rapid.IntRange(maxNodes/2, maxNodes).Draw(t, "nodes") {
		n := s.node(fmt.Sprint("n", i), rapid.SampledFrom(zones).Draw(t, "zone"), 1000*rapid.IntRange(2, 12).Draw(t, "cpus"))
		if oneIn(t, 10, "tainted") {
			n.Spec.Taints = []kube.Taint{{Key: "dedicated", Effect: kube.TaintEffectNoSchedule}}
		}
		nodes, zoneOf[n.Name] = append(nodes, n.Name), n.Labels[zone]
	}
	state := cluster.New(s.objects...)
	kinds := []string{kube.KindDeployment, kube.KindDeployment, kube.KindStatefulSet, kube.KindReplicaSet, kube.KindJob, bare}
	for i := range rapid.IntRange(maxApps/2, maxApps).Draw(t, "apps") {
		name, kind := fmt.Sprint("app", i), rapid.SampledFrom(kinds).Draw(t, "kind")
		other := fmt.Sprint("app", rapid.IntRange(0, i).Draw(t, "other"))
		rules := []option{
			memory(64), memory(20 << 10), stock, port(80), inZone("a"), avoids(name, hostname), avoids(name, zone), avoids(other, hostname),
			avoidsAnywhere(other, zone), near(other), spread(zone, 1), spread(hostname, 2), toleratesAll, annotated("karpenter.sh/do-not-disrupt", "true"),
		}
		var options []option
		if oneIn(t, 2, "linked") { // these make the order matter
			options = append(options, []option{avoids(other, zone), near(other), spread(zone, 1)}[rapid.IntRange(0, 2).Draw(t, "link")])
		}
		for _, k := range rapid.SliceOfNDistinct(rapid.IntRange(0, len(rules)-1), 0, 2, rapid.ID).Draw(t, "rules") {
			options = append(options, rules[k])
		}
		if oneIn(t, 3, "stock") {
			options = append(options, stock)
		}
		a := s.app(kind, name, 250*rapid.IntRange(1, 8).Draw(t, "size"), options...)
		if kind == kube.KindJob {
			a.owners[0].Spec.BackoffLimit = new(int32(6 - rapid.IntRange(0, 6).Draw(t, "failures")))
		}
		volumes := kind == kube.KindStatefulSet && rapid.Bool().Draw(t, "volumes")
		for range rapid.IntRange(1, 6).Draw(t, "replicas") {
			fits := slices.Collect(state.Fit(a.next()).Nodes())
			if len(fits) == 0 {
				break
			}
			node := fits[rapid.IntRange(0, len(fits)-1).Draw(t, "node")].Name
			if a.on(node); volumes {
				a.volume(zoneOf[node])
			}
			pod := a.pods[len(a.pods)-1]
			if oneIn(t, 20, "unready") {
				pod.Status.Conditions = []kube.Condition{{Type: "Ready", Status: kube.ConditionFalse}}
			}
			state.Set(pod)
		}
		if oneIn(t, 3, "budget") {
			a.budget(int32(rapid.IntRange(0, len(a.pods)).Draw(t, "minAvailable")))
		}
	}
	if oneIn(t, 4, "pending") {
		s.app(kube.KindDeployment, "late", 250*rapid.IntRange(1, 16).Draw(t, "size")).on("")
	}
	d := drain{cfg: drawConfig(t), site: s}
	d.opts.Nodes = nodes[:len(nodes)/2-rapid.IntRange(0, len(nodes)/2-1).Draw(t, "spared")]
	if oneIn(t, 3, "forced") {
		d.opts.Mode = rapid.SampledFrom([]migration.Mode{migration.SurgeFirst, migration.ReservationFirst, migration.EvictDirectly}).Draw(t, "mode")
	}
	return d
}

func drawConfig(t *rapid.T) *migration.Config {
	cfg := new(migration.Config)
	cfg.SkipCheckExpectedReplicas, cfg.EvictAllBarePods = !oneIn(t, 3, "checkReplicas"), rapid.Bool().Draw(t, "bare")
	cfg.MaxMigratingGlobally = int32(rapid.IntRange(0, 3).Draw(t, "global"))
	cfg.MaxMigratingPerNode = new(int32(rapid.IntRange(0, 3).Draw(t, "perNode")))
	cfg.NodeFit = oneIn(t, 8, "nodeFit")
	if rapid.Bool().Draw(t, "fast") {
		cfg.ObjectLimiters.Workload = &evict.RateLimit{Duration: rapid.SampledFrom([]kube.Duration{"0s", "20s"}).Draw(t, "window")}
		cfg.MaxMigratingPerWorkload, cfg.MaxUnavailablePerWorkload = new(kube.Int(3)), new(kube.Int(3))
	}
	if oneIn(t, 5, "namespaceRate") {
		cfg.ObjectLimiters.Namespace = &evict.RateLimit{Duration: "10m", MaxMigrating: new(kube.Int(2))}
	}
	return cfg
}

func TestPlansComeTrue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawDrain(t, 7, 7)
		comesTrue(t, d.cfg, d.objects, d.opts, now)
	})
}

func TestLargePlansComeTrue(t *testing.T) {
	if os.Getenv("PODMOVE_LONG") == "" {
		t.Skip("PODMOVE_LONG is not set")
	}
	rapid.Check(t, func(t *rapid.T) {
		d := drawDrain(t, 80, 60)
		comesTrue(t, d.cfg, d.objects, d.opts, now)
	})
}

func TestPlanDependsOnlyOnItsInput(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawDrain(t, 7, 7)
		first, err := plan.Drain(d.cfg, cluster.New(d.objects...), d.opts, now)
		require.NoError(t, err)
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "shuffle"), 0))
		random.Shuffle(len(d.objects), func(i, j int) { d.objects[i], d.objects[j] = d.objects[j], d.objects[i] })
		slices.Reverse(d.opts.Nodes)
		second, err := plan.Drain(d.cfg, cluster.New(d.objects...), d.opts, now)
		require.NoError(t, err)
		require.Equal(t, first, second)
	})
}

// The limits are counted here by plain arithmetic, apart from the arbitration.
func TestWavesKeepToTheLimits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawDrain(t, 7, 7)
		p, err := plan.Drain(d.cfg, cluster.New(d.objects...), d.opts, now)
		require.NoError(t, err)
		workloadLimit, waveOf, counts := 2, map[string]int{}, map[string]int{}
		if d.cfg.MaxMigratingPerWorkload != nil {
			workloadLimit = 3
		}
		for i, m := range p.Moves {
			within := func(limit int, scope string) {
				key := fmt.Sprint(scope, " in wave ", m.Wave)
				counts[key]++
				require.True(t, limit == 0 || counts[key] <= limit, key)
			}
			within(int(d.cfg.MaxMigratingGlobally), "all")
			within(int(*d.cfg.MaxMigratingPerNode), m.From)
			if c := m.Pod.Controller(); c != nil {
				within(workloadLimit, c.Name)
			}
			for _, earlier := range p.Moves[:i] {
				require.True(t, earlier.Wave == m.Wave || earlier.End <= m.Start, "waves overlap")
				if d.cfg.ObjectLimiters.Namespace != nil {
					require.GreaterOrEqual(t, (m.Start - earlier.Start).Abs(), 5*time.Minute)
				}
			}
			for name := range strings.FieldsFuncSeq(m.Job.Annotations[migration.AnnotationAfter], func(r rune) bool { return r == ',' }) {
				require.True(t, 0 < waveOf[name] && waveOf[name] < m.Wave, "%s waits for %s", m.Job.Name, name)
			}
			waveOf[m.Job.Name] = m.Wave
			ttl, err := m.Job.Spec.TTL.Parse()
			require.NoError(t, err)
			require.Greater(t, ttl, p.Duration)
			require.NoError(t, m.Job.Validate())
		}
	})
}
