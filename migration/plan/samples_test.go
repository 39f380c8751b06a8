package plan_test

import (
	"compress/gzip"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/internal/load"
	"github.com/podmove/podmove/internal/testenv"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/plan"
)

func sample(t *testing.T, name string) *load.Input {
	t.Helper()
	file, err := os.Open(testenv.Sample(t, name))
	require.NoError(t, err)
	defer file.Close()
	var r io.Reader = file
	if strings.HasSuffix(name, ".gz") {
		r, err = gzip.NewReader(file)
		require.NoError(t, err)
	}
	var loader load.Loader
	require.NoError(t, loader.Read(name, r))
	in, err := loader.Finish(time.Time{})
	require.NoError(t, err)
	return in
}

func TestCapturedCluster(t *testing.T) {
	in := sample(t, "live/snapshot.json")
	objects := slices.DeleteFunc(in.Objects, func(o kube.Object) bool { return o.Key().Kind == migration.Kind })
	for _, o := range objects {
		if node, ok := o.(*kube.Node); ok {
			p, took := timeDrain(t, nil, objects, plan.Options{Nodes: []string{node.Name}}, in.Now)
			t.Logf("%s: %d moves, %d blocked; estimated %v, simulated %v", node.Name, len(p.Moves), len(p.Blocked), p.Duration, took)
			if node.Name != "node-b2" {
				continue
			}
			for _, app := range []string{"admin", "payments"} { // their budgets allow no disruption
				assert.True(t, slices.ContainsFunc(p.Moves, func(m plan.Move) bool {
					return strings.HasPrefix(m.Pod.Name, app) && m.Mode == migration.SurgeFirst
				}), "%s is not surged", app)
			}
		}
	}
}

func TestGPUCluster(t *testing.T) {
	in := sample(t, "gpu-cluster.json.gz")
	var nodes []string
	for _, o := range in.Objects {
		if node, ok := o.(*kube.Node); ok {
			nodes = append(nodes, node.Name)
		}
	}
	seeds := uint64(1)
	if os.Getenv("PODMOVE_LONG") != "" {
		seeds = 20
	}
	for seed := range seeds {
		rand.New(rand.NewPCG(seed, 1)).Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
		p, took := timeDrain(t, nil, in.Objects, plan.Options{Nodes: nodes[:100]}, in.Now)
		t.Logf("%d moves in %d waves, %d blocked; estimated %v, simulated %v", len(p.Moves), p.Waves, len(p.Blocked), p.Duration, took)
		assert.InEpsilon(t, took.Seconds(), p.Duration.Seconds(), 0.5)
		assert.Greater(t, len(p.Moves), 4*len(p.Blocked))
	}
}
