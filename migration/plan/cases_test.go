package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/plan"
	"github.com/podmove/podmove/reservation"
)

const (
	deployment  = kube.KindDeployment
	statefulSet = kube.KindStatefulSet
)

// outline has a line for each pod: its move, its blocker's code, or why it stays.
func outline(p *plan.Plan) (lines []string) {
	for _, m := range p.Moves {
		line := fmt.Sprintf("wave %d: %s to %s by %s", m.Wave, m.Pod.Name, m.To, m.Mode)
		if m.Forecast {
			line += ", forecast"
		}
		lines = append(lines, line)
	}
	for _, b := range p.Blocked {
		lines = append(lines, fmt.Sprintf("%s blocked: %s", b.Pod.Name, b.Code))
	}
	for _, s := range p.Staying {
		lines = append(lines, fmt.Sprintf("%s stays: %s", s.Pod.Name, s.Reason))
	}
	for _, pod := range p.Leaving {
		lines = append(lines, pod.Name+" is leaving")
	}
	return lines
}

func lenient() *migration.Config {
	return &migration.Config{Policy: evict.Policy{SkipCheckExpectedReplicas: true, EvictAllBarePods: true}}
}

// Each case drains node a1 of a cluster that has a node of 4 CPUs in each of three zones.
func TestCases(t *testing.T) {
	for _, c := range []struct {
		name  string
		build func(*site)
		cfg   *migration.Config
		opts  plan.Options
		want  []string
		says  string // in the first blocker's message
	}{{
		name:  "one replica under minAvailable 1 is surged",
		build: func(s *site) { s.app(deployment, "web", 100, inZone("b")).on("a1").budget(1) },
		want:  []string{"wave 1: web-0 to b1 by SurgeFirst"},
	}, {
		name:  "one replica under minAvailable 1 that cannot be surged is blocked by its budget",
		build: func(s *site) { s.app(statefulSet, "db", 100).on("a1").budget(1) },
		cfg:   lenient(),
		want:  []string{"db-0 blocked: DisruptionBudget"},
	}, {
		name: "a nearly empty node lists each remaining pod with its blocker",
		build: func(s *site) {
			s.app(bare, "debug", 100).on("a1")
			s.app(deployment, "train", 100, annotated("karpenter.sh/do-not-disrupt", "true")).on("a1")
			s.app(deployment, "pinned", 100, inZone("a")).on("a1")
			s.app(statefulSet, "solo", 100).on("a1")
			s.app(kube.KindDaemonSet, "logs", 100, toleratesAll).on("a1", "b1", "c1")
			s.app(bare, "etcd", 100, annotated("kubernetes.io/config.mirror", "x")).on("a1")
			s.app(bare, "report", 100).on("a1").pods[0].Status = kube.PodStatus{Phase: kube.PodSucceeded}
			s.app(bare, "gone", 100).on("a1").pods[0].DeletionTimestamp = kube.At(now.Add(time.Second))
		},
		want: []string{
			"debug-0 blocked: BarePods", "pinned-0 blocked: NoNodeFits", "solo-0 blocked: ExpectedReplicas", "train-0 blocked: DoNotDisrupt",
			"etcd-0 stays: Mirror", "logs-0 stays: DaemonSet", "report-0 stays: Finished", "gone-0 is leaving",
		},
	}, {
		name: "a DaemonSet's pod stays even if it may be evicted",
		build: func(s *site) {
			s.app(kube.KindDaemonSet, "logs", 100, annotated("descheduler.alpha.kubernetes.io/evict", "true")).on("a1", "b1")
		},
		want: []string{"logs-0 stays: DaemonSet"},
	}, {
		name: "free room is counted once",
		build: func(s *site) {
			s.app(deployment, "big", 2000, inZone("b")).on("a1", "a1", "b1")
		},
		want: []string{"wave 1: big-0 to b1 by SurgeFirst", "big-1 blocked: NoNodeFits"},
		says: "1 too little cpu",
	}, {
		name: "a host port is given once",
		build: func(s *site) {
			s.app(deployment, "edge", 100, port(80), inZone("b")).on("a1")
			s.app(deployment, "proxy", 100, port(80), inZone("b")).on("a1")
		},
		want: []string{"wave 1: edge-0 to b1 by SurgeFirst", "proxy-0 blocked: NoNodeFits"},
		says: "add a node on which the host port is free",
	}, {
		name: "a pod that bars its own Reservation from its zone is evicted directly",
		build: func(s *site) {
			s.node("a2", "a", 4000)
			s.app(statefulSet, "zk", 100, avoids("zk", zone)).on("a1", "b1", "c1")
		},
		want: []string{"wave 1: zk-0 to a2 by EvictDirectly, forecast"},
	}, {
		name: "a ReplicaSet's replacement meets the pod that is still shutting down",
		build: func(s *site) {
			s.node("a2", "a", 4000)
			s.app(deployment, "web", 100, avoids("web", zone)).on("a1", "b1")
		},
		opts: plan.Options{Mode: migration.EvictDirectly},
		want: []string{"wave 1: web-0 to c1 by EvictDirectly, forecast"},
	}, {
		name:  "a replacement is drawn to a Reservation that was left behind",
		build: func(s *site) { leaveReservation(s, s.app(deployment, "web", 1000).on("a1"), "c1") },
		want:  []string{"wave 1: web-0 to c1 by SurgeFirst"},
	}, {
		name:  "such a Reservation serves one pod only",
		build: func(s *site) { leaveReservation(s, s.app(deployment, "web", 3000, inZone("c")).on("a1", "a1"), "c1") },
		want:  []string{"wave 1: web-0 to c1 by EvictDirectly, forecast", "web-1 blocked: NoNodeFits"},
	}, {
		name: "a forced mode that cannot work names the one that can",
		build: func(s *site) {
			s.node("a2", "a", 4000)
			s.app(statefulSet, "zk", 100, avoids("zk", zone)).on("a1", "b1", "c1")
		},
		opts: plan.Options{Mode: migration.ReservationFirst},
		want: []string{"zk-0 blocked: BlocksOwnReservation"},
		says: "use mode EvictDirectly",
	}, {
		name: "a budget stands between a pod and the only mode that finds it a node",
		build: func(s *site) {
			s.node("a2", "a", 4000)
			s.app(deployment, "web", 100, avoids("web", zone)).on("a1", "b1", "c1").budget(3)
		},
		want: []string{"web-0 blocked: NoNodeFits"},
		says: "mode EvictDirectly would find a node, but",
	}, {
		name: "a zonal volume in a full zone",
		build: func(s *site) {
			s.node("a2", "a", 500)
			s.app(statefulSet, "db", 1000).on("a1").volume("a").on("b1").volume("b")
		},
		want: []string{"db-0 blocked: NoNodeFits"},
		says: "where its volume can be mounted",
	}, {
		name:  "the emptied node is still a domain of a hostname spread",
		build: func(s *site) { s.app(statefulSet, "db", 100, spread(hostname, 1)).on("a1", "b1", "c1") },
		want:  []string{"db-0 blocked: NoNodeFits"},
		says:  "nodeTaintsPolicy",
	}, {
		name: "a pod follows the one that it must be near",
		build: func(s *site) {
			s.app(deployment, "api", 1000, near("cache", zone)).on("a1")
			s.app(deployment, "cache", 100, inZone("c")).on("a1")
		},
		want: []string{"wave 1: cache-0 to c1 by SurgeFirst", "wave 2: api-0 to c1 by SurgeFirst"},
	}, {
		name: "even if that one cannot be steered",
		build: func(s *site) {
			s.app(deployment, "api", 1000, near("cache", zone)).on("a1")
			s.app(deployment, "cache", 100, inZone("c"), stock).on("a1")
		},
		want: []string{"wave 1: cache-0 to c1 by SurgeFirst, forecast", "wave 2: api-0 to c1 by SurgeFirst"},
	}, {
		name: "the stock scheduler cannot be steered, and comes after the pods that can",
		build: func(s *site) {
			s.app(deployment, "api", 100, stock).on("a1")
			s.app(statefulSet, "db", 1000, inZone("b")).on("a1", "b1")
		},
		want: []string{"wave 1: db-0 to b1 by ReservationFirst", "wave 2: api-0 to c1 by SurgeFirst, forecast"},
	}, {
		name:  "a pod that tolerates the cordon could come back",
		build: func(s *site) { s.app(deployment, "agent", 100, stock, toleratesAll).on("a1") },
		want:  []string{"agent-0 blocked: ComesBack"},
		says:  "taint the drained nodes",
	}, {
		name:  "a Reservation leads such a pod away",
		build: func(s *site) { s.app(deployment, "agent", 100, toleratesAll, inZone("c")).on("a1") },
		want:  []string{"wave 1: agent-0 to c1 by SurgeFirst"},
	}, {
		name:  "a constraint that is not modelled blocks an eviction",
		build: func(s *site) { s.app(statefulSet, "gpu", 100, device).on("a1", "b1") },
		want:  []string{"gpu-0 blocked: FitUnknown"},
		says:  "ask for mode EvictDirectly",
	}, {
		name:  "but not one that is asked for",
		build: func(s *site) { s.app(statefulSet, "gpu", 100, device).on("a1", "b1") },
		opts:  plan.Options{Mode: migration.EvictDirectly},
		want:  []string{"wave 1: gpu-0 to c1 by EvictDirectly, forecast"},
	}, {
		name:  "bare pods spend their budget for good",
		build: func(s *site) { s.app(bare, "task", 100).on("a1", "a1", "a1").budget(2) },
		cfg:   lenient(),
		want:  []string{"wave 1: task-0 to  by EvictDirectly", "task-1 blocked: DisruptionBudget", "task-2 blocked: DisruptionBudget"},
	}, {
		name: "an unready sibling elsewhere holds a pod back",
		build: func(s *site) {
			s.app(statefulSet, "db", 100).on("a1", "b1", "c1").pods[1].Status.Conditions = nil
		},
		want: []string{"db-0 blocked: MaxUnavailablePerWorkload"},
	}, {
		name: "an unready sibling on the node goes first",
		build: func(s *site) {
			s.app(statefulSet, "db", 100, inZone("b")).on("a1", "a1", "b1").pods[1].Status.Conditions = nil
		},
		want: []string{"wave 1: db-1 to b1 by ReservationFirst", "wave 2: db-0 to b1 by ReservationFirst"},
	}, {
		name: "a pending pod takes its room first",
		build: func(s *site) {
			s.app(deployment, "web", 3000, inZone("b")).on("a1")
			s.app(deployment, "late", 3000, inZone("b")).on("")
		},
		want: []string{"web-0 blocked: NoNodeFits"},
	}, {
		name: "a selector narrows the drain",
		build: func(s *site) {
			s.app(deployment, "web", 100, inZone("b")).on("a1")
			s.app(deployment, "api", 100).on("a1")
		},
		opts: plan.Options{Selector: ofApp("web")},
		want: []string{"wave 1: web-0 to b1 by SurgeFirst", "api-0 stays: NotSelected"},
	}, {
		name:  "no node is left",
		build: func(s *site) { s.app(deployment, "web", 100).on("a1") },
		opts:  plan.Options{Nodes: []string{"b1", "c1", "a1"}},
		want:  []string{"web-0 blocked: NoNodeFits"},
		says:  "add a node",
	}} {
		t.Run(c.name, func(t *testing.T) {
			s := threeZones()
			c.build(s)
			c.opts.Nodes = append(c.opts.Nodes, "a1")
			p := comesTrue(t, c.cfg, s.objects, c.opts, now)
			require.Equal(t, c.want, outline(p))
			if c.says != "" {
				assert.Contains(t, p.Blocked[0].Message, c.says)
			}
		})
	}
}

func leaveReservation(s *site, a *app, node string) {
	r, err := reservation.ForPod(a.pods[0], reservation.Options{Name: "old", TTL: 24 * time.Hour, Now: now.Add(-time.Hour)})
	if err != nil {
		panic(err)
	}
	s.add(reservation.Bind(r, node, now))
}

func threeZones() *site {
	s := new(site)
	for _, z := range []string{"a", "b", "c"} {
		s.node(z+"1", z, 4000)
	}
	return s
}

var drainA1 = plan.Options{Nodes: []string{"a1"}}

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

func TestEstimate(t *testing.T) {
	for _, c := range []struct {
		kind string
		cfg  migration.Config
		want time.Duration
	}{
		{kind: deployment, want: (20 + 7 + 30) * time.Second},
		{kind: statefulSet, want: (30 + 20) * time.Second},
		{kind: kube.KindReplicaSet, want: 30 * time.Second},
		{kind: statefulSet, cfg: migration.Config{DefaultDeleteOptions: &kube.DeleteOptions{GracePeriodSeconds: new(int64(5))}}, want: (5 + 20) * time.Second},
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
