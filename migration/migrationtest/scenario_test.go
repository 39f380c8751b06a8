package migrationtest_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/internal/testenv"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/migrationtest"
	"github.com/podmove/podmove/migration/sim"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestPodmoveKeepsItsGuaranteesInAnyScenario(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for _, job := range migrationtest.Check(t, migrationtest.Scenario().Draw(t, "scenario")).Jobs() {
			require.True(t, job.Status.Phase.Final(), job.Name)
		}
	})
}

func TestNoDrawnNodeIsOverfull(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		state := cluster.New(migrationtest.Scenario().Draw(t, "scenario").Objects...)
		for node := range state.Nodes() {
			for resource := range node.Status.Allocatable {
				var used kube.Quantity
				for pod := range state.PodsOn(node.Name) {
					used = used.Add(pod.Requests()[resource])
				}
				for r := range state.ReservationsOn(node.Name) {
					if r.Available() {
						used = used.Add(r.Allocatable()[resource])
					}
				}
				require.LessOrEqual(t, used.Cmp(node.Status.Allocatable[resource]), 0, "%s of %s", resource, node.Name)
			}
		}
	})
}

func TestScenariosReachEveryKindOfEnd(t *testing.T) {
	ends := func(phase migration.Phase, reason string, mode migration.Mode) func([]*migration.Job) bool {
		return func(jobs []*migration.Job) bool {
			return slices.ContainsFunc(jobs, func(j *migration.Job) bool {
				return j.Status.Phase == phase && j.Status.Reason == reason && (mode == "" || j.Spec.Mode == mode)
			})
		}
	}
	ended := rapid.Map(migrationtest.Scenario(), func(s sim.Scenario) []*migration.Job {
		w, err := sim.New(s)
		require.NoError(t, err)
		w.RunFor(time.Hour)
		return w.Jobs()
	})
	reaches(t, ended, map[string]func([]*migration.Job) bool{
		"reserved":   ends(migration.Succeeded, "", migration.ReservationFirst),
		"surged":     ends(migration.Succeeded, "", migration.SurgeFirst),
		"evicted":    ends(migration.Succeeded, "", migration.EvictDirectly),
		"timed out":  ends(migration.Failed, "Timeout", ""),
		"forbidden":  ends(migration.Failed, "ForbiddenMigratePod", ""),
		"pod absent": ends(migration.Failed, "MissingPod", ""),
	})
}

// A recorder stands in for a test that is meant to fail.
type recorder struct {
	*testing.T
	failure string
}

func (r *recorder) Logf(string, ...any)               {}
func (r *recorder) Errorf(string, ...any)             {}
func (r *recorder) Fatalf(format string, args ...any) { r.failure = fmt.Sprintf(format, args...) }

// smallest shrinks a property that fails for all that is not allowed.
func smallest[V any](t *testing.T, g *rapid.Generator[V], allowed func(V) bool) (last V) {
	require.NoError(t, flag.Set("rapid.nofailfile", "true"))
	rapid.Check(&recorder{T: t}, func(t *rapid.T) {
		if last = g.Draw(t, "value"); !allowed(last) {
			t.Fail()
		}
	})
	return last
}

func plainScenario(t *testing.T) sim.Scenario {
	return smallest(t, migrationtest.Scenario(), func(sim.Scenario) bool { return false })
}

func TestScenariosShrinkToThePlainest(t *testing.T) {
	assert.Equal(t, strings.Join([]string{
		"Node node-a: {cpu:8,memory:16Gi,pods:110}, labels {topology.kubernetes.io/zone:east}",
		"Node node-b: {cpu:8,memory:16Gi,pods:110}, labels {topology.kubernetes.io/zone:east}",
		"Deployment shop/api: replicas 2, requests {cpu:500m}, {schedulerName:koord-scheduler}",
		"ReplicaSet shop/api-7d4b9c: replicas 2",
		"Pod shop/api-0: on node-a",
		"Pod shop/api-1: on node-b",
		"PodMigrationJob job-1: {podRef:{namespace:shop,name:api-0},ttl:5m}",
		"faults none",
	}, "\n"), migrationtest.Describe(plainScenario(t)))
}

func TestCheckFailsWhenItShould(t *testing.T) {
	plain := plainScenario(t)
	for want, spoil := range map[string]func(*sim.Scenario){
		"AlwaysEnds is broken": func(s *sim.Scenario) {
			s.Reconcile = func(sim.View, *migration.Job) sim.Plan { return sim.Plan{} }
		},
		"Node node-a was changed in place": func(s *sim.Scenario) {
			s.Reconcile = func(v sim.View, job *migration.Job) sim.Plan {
				v.Cache.Node("node-a").Labels["seen"] = "true"
				return sim.Reconcile(v, job)
			}
		},
		"the scenario is invalid": func(s *sim.Scenario) { s.Objects = []kube.Object{nil} },
	} {
		s, r := plain, &recorder{T: t}
		spoil(&s)
		migrationtest.Check(r, s)
		assert.Contains(t, r.failure, want)
		delete(plain.Objects[0].Meta().Labels, "seen")
	}
}
