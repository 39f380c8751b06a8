package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

// everyMode moves one pod in each way there is. between is called again and again until all have ended.
func everyMode(s *scene, between func()) {
	s.workload(kube.KindDeployment, "reserved", 3, podSpec(koord, ""))
	s.workload(kube.KindStatefulSet, "named", 2, podSpec(koord, ""))
	s.workload(kube.KindDeployment, "direct", 3, podSpec(stock, ""))
	s.workload(kube.KindDeployment, "surged", 1, podSpec(koord, ""))
	reserved, named := s.settled("reserved", 3), s.settled("named", 2)
	direct, surged := s.settled("direct", 3), s.settled("surged", 1)
	fewest := s.fewestReady("surged")
	jobs := []kube.Key{
		s.move("reserved", reserved[0], "", ""), s.move("named", named[0], "", ""),
		s.move("direct", direct[0], "", "mode: EvictDirectly"), s.move("surged", surged[0], "", "mode: SurgeFirst"),
	}
	s.world = restarting{s.world, between}
	s.moved(jobs[0], reserved[0])
	s.moved(jobs[1], named[0])
	s.ends(jobs[2], migration.Succeeded, "")
	s.moved(jobs[3], surged[0])
	assert.Equal(s.t, 1, fewest(), "the fewest Ready pods of the surge")
	for _, pod := range []*kube.Pod{reserved[1], reserved[2], named[1], direct[1], direct[2]} {
		assert.True(s.t, serves(s.pod(pod)), "%s has no job, and stays", pod.Name)
	}
}

// restarting is a world in which something else is tended to during every wait.
type restarting struct {
	world
	between func()
}

func (w restarting) until(done func() bool) bool {
	return w.world.until(func() bool { w.between(); return done() })
}

// fewestStages is the 28 writes that the four jobs cannot do without, less the
// last one of each, which may still be on its way when the scenario ends.
const fewestStages = 24

// TestRestartAtEachStage kills the controller after each kind of write that each job
// needs, before it hears the answer. So every intent is once left without its
// action, and every action once without its record.
func TestRestartAtEachStage(t *testing.T) {
	t.Run("simulated", func(t *testing.T) {
		w := simulate(t, config, true)
		s := newScene(t, w, 4)
		stages, writes, last := map[string]bool{}, 0, ""
		w.watch(func(old, next kube.Object) {
			last = fmt.Sprint(cmp.Or(next, old).Key(), next == nil, next != nil && next.Meta().Terminating())
			if job, ok := next.(*migration.Job); ok {
				last += fmt.Sprint(job.Status.Phase, job.Status.Reason, job.Finalizers)
			}
		})
		everyMode(s, func() {
			if w.Writes() > writes && !stages[last] {
				stages[last] = true
				w.crash()
			}
			writes = w.Writes()
		})
		assert.GreaterOrEqual(t, len(stages), fewestStages)
	})
	t.Run("real", func(t *testing.T) {
		p := controlPlane(t, true)
		var stages sync.Map
		var reached, lives atomic.Int32
		l := launch{config: config, args: []string{"--leader-elect=false"}, fatal: func(c call) bool {
			_, again := stages.LoadOrStore(stageOf(c), true)
			if !again {
				reached.Add(1)
			}
			return !again
		}}
		var c *process
		everyMode(newScene(t, realWorld{p, t}, 4), func() {
			if c == nil || !c.running() {
				require.True(t, c == nil || c.cmd.ProcessState.ExitCode() == -1, "the controller exited by itself")
				c = p.start(t, l)
				lives.Add(1)
			}
		})
		c.kill() // it may be too young to handle SIGTERM
		t.Logf("killed at %d stages, in %d lives", reached.Load(), lives.Load())
		assert.GreaterOrEqual(t, int(reached.Load()), fewestStages)
	})
}

// stageOf is the same for a write and for its retries.
func stageOf(c call) string {
	var body struct {
		Metadata struct {
			Name       string
			Finalizers []string
		}
		Status struct{ Phase, Reason string }
	}
	_ = json.Unmarshal(c.body, &body) // the path is enough for a body of another form
	return fmt.Sprint(c.method, c.path, body)
}

// changeLeaders moves three pods that may only go one at a time, and changes the
// leader while each of the first two jobs is the one under way.
func changeLeaders(s *scene, change func(graceful bool)) {
	pods := s.deploy("web", 3, koord)
	peak := watchLimits(s)
	var jobs []kube.Key
	for i, pod := range pods {
		jobs = append(jobs, s.move(fmt.Sprint(i), pod, "", ""))
	}
	for n, graceful := range []bool{false, true} {
		s.await("another job to start", func() bool {
			return len(list(s, func(j *migration.Job) bool { return j.Spec.PodRef.Namespace == s.ns && admitted(j) })) > n
		})
		change(graceful)
	}
	for i, job := range jobs {
		s.moved(job, pods[i])
	}
	assert.Equal(s.t, 1, peak().workload, "moves at once")
}

func TestChangeOfLeader(t *testing.T) {
	t.Run("simulated", func(t *testing.T) {
		w := simulate(t, config, true)
		changeLeaders(newScene(t, w, 4), func(bool) { w.crash() })
	})
	t.Run("real", func(t *testing.T) {
		p := controlPlane(t, true)
		l := launch{config: config, args: []string{"--lease-duration=9s"}}
		// The first leader dies as its first eviction lands.
		leader := p.start(t, launch{config: l.config, args: l.args, fatal: call.evicts})
		leader.awaitReady(t)
		standby := p.start(t, l)
		changeLeaders(newScene(t, realWorld{p, t}, 4), func(graceful bool) {
			eventually(t, "the standby's probes", func() bool {
				return fetch(standby.health, "/healthz") != "" && fetch(standby.health, "/readyz") != ""
			})
			if graceful {
				require.False(t, standby.leads(), "two leaders")
				leader.stop(t)
				renewals := leader.made(call.lease)
				host, err := os.Hostname() // the start of the holder's identity
				require.NoError(t, err)
				assert.NotContains(t, string(renewals[len(renewals)-1].body), host+"_", "the Lease is given up")
			} else {
				eventually(t, "the leader's death", func() bool { return !leader.running() })
			}
			standby.awaitReady(t)
			last := leader.made(func(c call) bool { return !c.lease() && !c.event() })
			first := standby.made(func(c call) bool { return c.writes() || strings.HasSuffix(c.path, "/podmigrationjobs") })
			assert.True(t, last[len(last)-1].at.Before(first[0].at), "the two worked at the same time")
			if leader = standby; !graceful {
				standby = p.start(t, l)
			}
		})
	})
}
