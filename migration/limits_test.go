package migration_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

// limits is the policy in plain numbers, with a naive reading of it to compare with.
type limits struct {
	global, namespace, node, workload, unavailable int
	pause                                          time.Duration  // between two starts in a workload
	budgets                                        map[string]int // maxUnavailable, by app
	admittedAt                                     map[string]time.Time
}

func drawCluster(t *rapid.T) (*rig, *limits) {
	between := func(low, high int, label string) int { return rapid.IntRange(low, high).Draw(t, label) }
	r, l := newRig(t), &limits{
		global: between(0, 5, "global"), namespace: between(0, 5, "namespace"), node: between(0, 3, "node"),
		workload: between(1, 3, "workload"), unavailable: between(1, 3, "unavailable"),
		pause:   time.Duration(between(0, 1, "pause")) * 20 * time.Second,
		budgets: map[string]int{}, admittedAt: map[string]time.Time{},
	}
	r.configure(fmt.Sprintf(`{"maxMigratingGlobally": %d, "maxMigratingPerNamespace": %d, "maxMigratingPerNode": %d, "maxMigratingPerWorkload": %d,
		"maxUnavailablePerWorkload": %d, "objectLimiters": {"workload": {"duration": %q, "maxMigrating": 1}}}`,
		l.global, l.namespace, l.node, l.workload, l.unavailable, l.pause))
	for _, app := range []string{"api", "db", "web"} {
		r.workload(kube.KindDeployment, app, rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "d"}), 4, 4).Draw(t, "nodes")...)
		if n := between(-2, 2, "budget"); n >= 0 {
			l.budgets[app] = n
			r.budget(app, fmt.Sprintf(`"maxUnavailable": %d`, n))
		} else if n == -1 {
			r.edit(r.pod(app+"-3"), unready)
		}
	}
	return r, l
}

// broken reports whether job breaks a rule beside the jobs that have been admitted.
func (l *limits) broken(r *rig, job *migration.Job) bool {
	pod := r.pod(job.Spec.PodRef.Name)
	app := pod.Labels["app"]
	var global, node, workload int
	down := map[string]bool{}
	if last := r.pod(app + "-3"); !last.Ready() && last != pod {
		down[last.Name] = true
	}
	for name, at := range l.admittedAt {
		other := r.pod(r.jobs[name].Spec.PodRef.Name)
		sibling := other.Labels["app"] == app
		if sibling && r.now.Sub(at) < l.pause {
			return true
		}
		if r.jobs[name].Status.Phase.Final() {
			continue
		}
		if global++; other == pod {
			return true
		}
		if other.Spec.NodeName == pod.Spec.NodeName {
			node++
		}
		if sibling {
			workload++
			down[other.Name] = true
		}
	}
	reached := func(count, limit int) bool { return limit > 0 && count >= limit }
	budget, budgeted := l.budgets[app]
	return reached(global, l.global) || reached(global, l.namespace) || reached(node, l.node) ||
		reached(workload, l.workload) || reached(len(down), l.unavailable) || budgeted && workload >= budget
}

func answers(admissions []migration.Admission) (lines []string) {
	for _, a := range admissions {
		line := fmt.Sprint(a.Job.Name, a.Decision, a.WakeAt)
		if p := a.Patch(); p != nil {
			line += string(p.Request().Body)
		}
		lines = append(lines, line)
	}
	return lines
}

// stream creates, ends and arbitrates jobs, and shows each round to check before it is written.
func stream(t *rapid.T, r *rig, modes []string, check func([]migration.Admission)) {
	for i := range rapid.IntRange(5, 25).Draw(t, "jobs") {
		pod := fmt.Sprint(rapid.SampledFrom([]string{"api-", "db-", "web-"}).Draw(t, "app"), rapid.IntRange(0, 3).Draw(t, "pod"))
		r.submit(fmt.Sprint("job", i), pod, rapid.SampledFrom(modes).Draw(t, "mode"), `{"spec": {"ttl": "1h"}}`)
		switch rapid.IntRange(0, 3).Draw(t, "then") {
		case 0:
			continue
		case 1:
			r.edit(rapid.SampledFrom(r.all()).Draw(t, "ended"), abort)
		}
		r.now = r.now.Add(time.Duration(rapid.IntRange(0, 15).Draw(t, "seconds")) * time.Second)
		admissions := migration.Arbitrate(r.cfg, r.state, r.all(), r.now)
		check(admissions)
		for _, a := range admissions {
			r.write(a.Patch(), a.Events())
		}
	}
}

func TestAJobIsAdmittedExactlyWhenItBreaksNoRule(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, l := drawCluster(t)
		stream(t, r, []string{evictDirectly}, func(admissions []migration.Admission) {
			for _, a := range admissions {
				admitted := a.Decision.Verdict() == evict.Allow
				require.Equal(t, !l.broken(r, a.Job), admitted, "%s: %v", a.Job.Name, a.Decision)
				if admitted {
					l.admittedAt[a.Job.Name] = r.now
				}
			}
		})
	})
}

func TestNoModeExceedsALimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, l := drawCluster(t)
		stream(t, r, []string{`{}`, evictDirectly}, func(admissions []migration.Admission) {
			for _, a := range admissions {
				if a.Decision.Verdict() == evict.Allow {
					require.False(t, l.broken(r, a.Job), a.Job.Name)
					l.admittedAt[a.Job.Name] = r.now
				} else if !l.broken(r, a.Job) {
					require.EqualValues(t, migration.CodeSiblingMoving, a.Decision.First().Code)
				}
			}
		})
	})
}

func TestNeitherOrderNorARestartChangesAnAnswer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, _ := drawCluster(t)
		stream(t, r, []string{`{}`, evictDirectly, surgeFirst}, func(want []migration.Admission) {
			jobs := rapid.Permutation(r.all()).Draw(t, "order")
			for i, job := range jobs {
				stored, err := migration.Decode(marshal(t, job))
				require.NoError(t, err)
				jobs[i] = stored.(*migration.Job)
			}
			objects := slices.Collect(r.state.All())
			slices.Reverse(objects)
			require.Equal(t, answers(want), answers(migration.Arbitrate(r.cfg, cluster.New(objects...), jobs, r.now)))
		})
	})
}
