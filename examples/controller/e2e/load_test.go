package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

const (
	loadApps, loadReplicas, loadNodes = 20, 10, 10

	loadConfig = config + `
maxMigratingGlobally: 12
maxMigratingPerNode: 2
maxMigratingPerWorkload: 2
maxUnavailablePerWorkload: 2
evictQPS: 100
evictBurst: 12
`
)

// peaks are the most moves that were under way at once, and the most pods that a workload lacked.
type peaks struct{ global, node, workload, unavailable int }

// admitted reports whether a job that makes its own Reservation has had its turn.
func admitted(job *migration.Job) bool { return job.Spec.ReservationOptions.ReservationRef != nil }

// watchLimits counts, at every change, from what is stored. The scene's pods must be Ready.
func watchLimits(s *scene) func() peaks {
	pods, missing := map[string]*kube.Pod{}, map[string]int{}
	for _, pod := range s.pods("") {
		pods[pod.Name] = pod
		missing[pod.Labels["app"]]++
	}
	var (
		mu     sync.Mutex
		peak   peaks
		moving = map[string]int{}
	)
	count := func(key string, by int, peak *int) {
		moving[key] += by
		*peak = max(*peak, moving[key])
	}
	add := func(object kube.Object, by int) {
		switch o := object.(type) {
		case *migration.Job:
			if pod := pods[o.Spec.PodRef.Name]; o.Spec.PodRef.Namespace == s.ns && admitted(o) && !o.Status.Phase.Final() {
				count("", by, &peak.global)
				count("node "+pod.Spec.NodeName, by, &peak.node)
				count("app "+pod.Labels["app"], by, &peak.workload)
			}
		case *kube.Pod:
			if o.Namespace == s.ns && serves(o) {
				missing[o.Labels["app"]] -= by
			}
		}
	}
	s.watch(func(old, next kube.Object) {
		mu.Lock()
		defer mu.Unlock()
		add(old, -1)
		add(next, +1)
		if pod, ok := old.(*kube.Pod); ok && pod.Namespace == s.ns {
			peak.unavailable = max(peak.unavailable, missing[pod.Labels["app"]])
		}
	})
	return func() peaks {
		mu.Lock()
		defer mu.Unlock()
		return peak
	}
}

// moveAll gives each of 200 pods a job, calls begin, and expects every move to work within the limits.
func moveAll(s *scene, begin func()) {
	for i := range loadApps {
		s.workload(kube.KindDeployment, fmt.Sprint("app", i), loadReplicas, podSpec(koord, ""))
	}
	pods := s.settled("", loadApps*loadReplicas)
	peak := watchLimits(s)
	s.swaps = true
	var jobs []kube.Key
	for i, pod := range pods {
		jobs = append(jobs, s.move(fmt.Sprint(i), pod, "", ""))
	}
	begin()
	// One wait for each step forward, so that a slow machine does not run out of patience.
	for ended := 0; ended < len(jobs); {
		before := ended
		s.await("another job to end", func() bool {
			ended = 0
			for _, job := range jobs {
				if s.job(job).Status.Phase.Final() {
					ended++
				}
			}
			return ended > before
		})
	}
	for i, job := range jobs {
		s.moved(job, pods[i])
	}
	got := peak()
	s.t.Logf("at once, at most: %d moves of 12, %d of 2 from a node, %d of 2 in a workload, %d of 2 pods unavailable",
		got.global, got.node, got.workload, got.unavailable)
	assert.Equal(s.t, 12, got.global, "the global limit is reached, and not passed")
	assert.Equal(s.t, 2, got.node, "so is the limit of a node")
	assert.LessOrEqual(s.t, got.workload, 2)
	assert.LessOrEqual(s.t, got.unavailable, 2)
}

// TestLoad starts the controller on 200 jobs. It reports the delays, and does not judge them.
func TestLoad(t *testing.T) {
	t.Run("simulated", func(t *testing.T) {
		w := simulate(t, loadConfig, true)
		moveAll(newScene(t, w, loadNodes), func() {})
		t.Logf("%.2f writes a job", float64(w.Writes())/(loadApps*loadReplicas))
	})
	t.Run("real", func(t *testing.T) {
		p := controlPlane(t, true)
		s := newScene(t, realWorld{p, t}, loadNodes)
		cues := watchCues(s)
		var c *process
		moveAll(s, func() { c = p.start(t, launch{config: loadConfig, args: []string{"--leader-elect=false"}}) })
		c.stop(t)

		assert.Equal(t, loadApps*loadReplicas, len(c.made(call.evicts)), "one eviction a job")
		reportWrites(t, c)
		reportDelays(s, c, cues)
		state := c.cmd.ProcessState
		t.Logf("the controller used %v of CPU", (state.UserTime() + state.SystemTime()).Round(10*time.Millisecond))
	})
}

// TestEvictQPS has four jobs that no other limit holds back.
func TestEvictQPS(t *testing.T) {
	p := controlPlane(t, true)
	c := p.start(t, launch{config: config + "evictQPS: 1", args: []string{"--leader-elect=false"}})
	s := newScene(t, realWorld{p, t}, 4)
	pods := s.deploy("web", 4, stock)
	c.awaitReady(t)
	start := time.Now()
	for i, pod := range pods {
		s.move(fmt.Sprint(i), pod, `annotations: {descheduler.alpha.kubernetes.io/evict: "true"}`, "mode: EvictDirectly")
	}
	s.await("four evictions", func() bool { return len(c.made(call.evicts)) == len(pods) })
	evictions := slices.SortedFunc(slices.Values(c.made(call.evicts)), func(a, b call) int { return a.at.Compare(b.at) })
	for i, eviction := range evictions {
		assert.GreaterOrEqual(t, eviction.at.Sub(start), time.Duration(i)*time.Second, "eviction %d", i)
	}
	for _, job := range s.jobs() {
		s.ends(job.Key(), migration.Succeeded, "")
	}
}

// TestOneAtATime reports the delays on a control plane that has nothing else to do.
func TestOneAtATime(t *testing.T) {
	p := controlPlane(t, true)
	c := p.start(t, launch{config: config, args: []string{"--leader-elect=false"}})
	s := newScene(t, realWorld{p, t}, 4)
	cues, pods := watchCues(s), s.deploy("web", 6, koord)
	c.awaitReady(t)
	for i, pod := range pods {
		s.moved(s.move(fmt.Sprint(i), pod, "", ""), pod)
	}
	reportWrites(t, c)
	reportDelays(s, c, cues)

	// With nothing to do, the controller calls nothing: it does not poll.
	eventually(t, "four seconds without a call", func() bool {
		calls := c.made(func(call) bool { return true })
		return time.Since(calls[len(calls)-1].at) > 4*time.Second
	})
}

func reportWrites(t *testing.T, c *process) {
	count, jobs := map[string]int{}, 0
	for _, call := range c.made(func(c call) bool { return !c.lease() }) {
		switch status := statusOf(call); {
		case call.event():
			count["Events"]++
		case call.reads():
			count["live reads"]++
		case !call.writes():
		case call.code >= http.StatusBadRequest:
			count["refused writes"]++
		case status.Status == migration.ConditionAdmitted:
			count["writes that explain a wait"]++
		default:
			count["writes of the move"]++
			if status.Phase == migration.Succeeded {
				jobs++
			}
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(count)) {
		t.Logf("%5.2f %s a job", float64(count[kind])/float64(jobs), kind)
	}
}

// A cue is something that a job waits for, by what happened and to which UID.
type cue struct{ what, uid string }

// watchCues notes when the tests' own watch first shows each cue.
func watchCues(s *scene) *sync.Map {
	cues := new(sync.Map)
	note := func(what, uid string, happened bool) {
		if happened {
			cues.LoadOrStore(cue{what, uid}, time.Now())
		}
	}
	s.watch(func(_, next kube.Object) {
		switch o := next.(type) {
		case *migration.Job:
			note("admitted", o.UID, admitted(o))
		case *reservation.Reservation:
			note("reserved", o.Name, o.Available()) // it is named after the job's UID
		case *kube.Pod:
			note("bound", o.UID, o.Spec.NodeName != "")
			note("ready", o.UID, o.Ready())
		}
	})
	return cues
}

// reportDelays measures from a cue to the moment when the write that answers it leaves the controller.
func reportDelays(s *scene, c *process, cues *sync.Map) {
	for _, stage := range []struct {
		name, cue string
		answer    func(migration.Status) bool
	}{
		{"admitted -> reserving", "admitted", func(st migration.Status) bool { return st.Reason == migration.ReasonReserving }},
		{"room reserved -> evicting", "reserved", func(st migration.Status) bool { return st.Reason == migration.ReasonEvicting }},
		{"replacement bound -> reported", "bound", func(st migration.Status) bool { return st.PodRef != nil }},
		{"replacement Ready -> Succeeded", "ready", func(st migration.Status) bool { return st.Phase == migration.Succeeded }},
	} {
		answers := map[string]time.Time{}
		for _, call := range c.made(func(c call) bool { return c.code == http.StatusOK && stage.answer(statusOf(c)) }) {
			answers[call.path] = cmp.Or(answers[call.path], call.at)
		}
		var delays []time.Duration
		for _, job := range s.jobs() {
			uid := job.UID
			if stage.cue == "bound" || stage.cue == "ready" {
				uid = job.Status.PodRef.UID
			}
			at, cued := cues.Load(cue{stage.cue, uid})
			answer, answered := answers[migration.GetRequest(job.Key()).Path+"/status"]
			if cued && answered {
				// The controller's watch may be ahead of ours.
				delays = append(delays, max(answer.Sub(at.(time.Time)), 0).Round(100*time.Microsecond))
			}
		}
		require.NotEmpty(s.t, delays, stage.name)
		slices.Sort(delays)
		s.t.Logf("%-31s median %v, 95th percentile %v, longest %v, of %d",
			stage.name, delays[len(delays)/2], delays[len(delays)*95/100], delays[len(delays)-1], len(delays))
	}
}
