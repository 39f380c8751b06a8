package migrationtest_test

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/migrationtest"
	"github.com/podmove/podmove/reservation"
)

func survivesTheWire(t require.TestingT, o kube.Object) {
	data, err := json.Marshal(o)
	require.NoError(t, err)
	decoded, err := migration.Decode(data)
	require.NoError(t, err)
	require.Empty(t, cmp.Diff(o, decoded, cmpopts.EquateEmpty()))
	require.NotEmpty(t, o.Meta().UID)
}

func TestAllThatIsDrawnIsValid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pod := migrationtest.Pod().Draw(t, "pod")
		require.Same(t, pod, pod.Defaulted())
		_, err := affinity.ForPod(pod)
		require.NoError(t, err)
		_, err = affinity.Compile(migrationtest.NodeSelector().Draw(t, "node selector"))
		require.NoError(t, err)
		require.NoError(t, migrationtest.LabelSelector().Draw(t, "label selector").Validate())
		require.NoError(t, migrationtest.Config().Draw(t, "config").Validate())

		job := migrationtest.Job(pod).Draw(t, "job")
		require.NoError(t, job.Validate())
		r := migrationtest.Reservation(pod).Draw(t, "reservation")
		require.NotErrorIs(t, r.Usable(migrationtest.Now()), reservation.ErrMalformed)

		job.Spec.ReservationOptions.Template = nil // encoding compacts its text
		for _, o := range []kube.Object{pod, job, r, migrationtest.Node().Draw(t, "node")} {
			survivesTheWire(t, o)
		}
	})
}

// reaches requires each corner in at least 1 of 50 draws.
func reaches[V any](t *testing.T, g *rapid.Generator[V], corners map[string]func(V) bool) {
	t.Helper()
	const draws = 300
	hits := map[string]int{}
	for seed := range draws {
		v := g.Example(seed)
		for name, is := range corners {
			if is(v) {
				hits[name]++
			}
		}
	}
	for name := range corners {
		assert.GreaterOrEqual(t, hits[name], draws/50, name)
	}
}

func TestTheCornersAreFrequent(t *testing.T) {
	reaches(t, migrationtest.Node(), map[string]func(*kube.Node) bool{
		"cordoned": func(n *kube.Node) bool { return n.Spec.Unschedulable },
		"tainted":  func(n *kube.Node) bool { return affinity.Untolerated(nil, n.Spec.Taints) != nil },
		"no zone":  func(n *kube.Node) bool { return n.Labels["topology.kubernetes.io/zone"] == "" },
	})
	hasTerm := func(is func(kube.NodeSelectorTerm) bool) func(*kube.NodeSelector) bool {
		return func(s *kube.NodeSelector) bool { return s != nil && slices.ContainsFunc(s.Terms, is) }
	}
	reaches(t, migrationtest.NodeSelector(), map[string]func(*kube.NodeSelector) bool{
		"nil":        func(s *kube.NodeSelector) bool { return s == nil },
		"empty term": hasTerm(func(t kube.NodeSelectorTerm) bool { return len(t.MatchExpressions)+len(t.MatchFields) == 0 }),
		"fields":     hasTerm(func(t kube.NodeSelectorTerm) bool { return len(t.MatchFields) > 0 }),
	})
	reaches(t, migrationtest.Pod(), map[string]func(*kube.Pod) bool{
		"pending":       func(p *kube.Pod) bool { return p.Spec.NodeName == "" },
		"unready":       func(p *kube.Pod) bool { return p.Spec.NodeName != "" && !p.Ready() },
		"spread":        func(p *kube.Pod) bool { return len(p.Spec.TopologySpreadConstraints) > 0 },
		"anti-affinity": func(p *kube.Pod) bool { return p.Spec.Affinity != nil && p.Spec.Affinity.PodAntiAffinity != nil },
	})
	states := map[string]func(*reservation.Reservation) bool{}
	for _, want := range []error{reservation.ErrTerminating, reservation.ErrTaken, reservation.ErrExpired, reservation.ErrNotAvailable, reservation.ErrUnschedulable} {
		states[want.Error()] = func(r *reservation.Reservation) bool { return errors.Is(r.Usable(migrationtest.Now()), want) }
	}
	reaches(t, migrationtest.Reservation(), states)
	reaches(t, migrationtest.Job(), map[string]func(*migration.Job) bool{
		"no ttl":   func(j *migration.Job) bool { return j.Spec.TTL == "" },
		"template": func(j *migration.Job) bool { return j.Spec.ReservationOptions.Template != nil },
		"surge":    func(j *migration.Job) bool { return j.Spec.Mode == migration.SurgeFirst },
	})
}
