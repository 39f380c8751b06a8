package plan_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/internal/fixture"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/plan"
)

// A shape is a cluster with 30 pods of 600m on each node, a tenth of which is drained.
type shape struct {
	name     string
	milliCPU int // of a node
	replicas int // of a workload; 0 means twice the nodes
	options  func(app string, i int) []option
}

func (k shape) build(nodes int) (*cluster.State, plan.Options) {
	s, opts := new(site), plan.Options{}
	names := make([]string, nodes)
	for i := range names {
		names[i] = s.node(fmt.Sprintf("node-%04d", i), fmt.Sprint("z", i%3), k.milliCPU).Name
		if i%10 == 0 {
			opts.Nodes = append(opts.Nodes, names[i])
		}
	}
	for p, i := 0, 0; p < 30*nodes; i++ {
		name, replicas := fmt.Sprint("app", i), k.replicas
		if replicas == 0 {
			replicas = 2 * nodes
		}
		var options []option
		if k.options != nil {
			options = k.options(name, i)
		}
		a := s.app(deployment, name, 600, options...)
		for range replicas {
			a.on(names[p%nodes])
			p++
		}
	}
	return cluster.New(s.objects...), opts
}

func withRules(more ...option) func(string, int) []option {
	return func(app string, i int) []option {
		return append([][]option{{avoids(app, hostname)}, {spread(zone, 1)}, {avoids(app, hostname), spread(zone, 1)}, nil}[i%4], more...)
	}
}

func all(options ...option) func(string, int) []option {
	return func(string, int) []option { return options }
}

// BenchmarkPlan drains 500 of 5,000 nodes: the first, which hold whole workloads, or every tenth.
func BenchmarkPlan(b *testing.B) {
	c := fixture.Shape{Nodes: 5000, CPUs: 32}.Build()
	state := cluster.New(c.Objects()...)
	for _, step := range []int{1, 10} {
		b.Run(fmt.Sprint("Every", step), func(b *testing.B) {
			var opts plan.Options
			for i := range 500 {
				opts.Nodes = append(opts.Nodes, c.Nodes[i*step].Name)
			}
			benchmark(b, state, opts)
		})
	}
}

// BenchmarkPlanShapes has each shape at two sizes, to show how the time grows.
func BenchmarkPlanShapes(b *testing.B) {
	for _, k := range []shape{
		{"Plain", 32000, 30, nil},
		{"Rules", 32000, 30, withRules()},
		{"HugeWorkloads", 32000, 0, nil},
		{"HugeSpreadWorkloads", 32000, 0, all(spread(zone, 1))},
		{"Tight", 20400, 30, nil},
		{"TightWithRules", 20400, 30, withRules()},
		{"Overfull", 19500, 30, nil},
		{"NothingFits", 18000, 30, nil},
		{"NoNodeMatches", 32000, 30, all(inZone("none"))},
		{"Stock", 32000, 30, all(stock)},
		{"StockWithRules", 32000, 30, withRules(stock)},
		{"StockTight", 20400, 30, all(stock)},
	} {
		for _, nodes := range []int{500, 5000} {
			b.Run(fmt.Sprint(k.name, "/", nodes), func(b *testing.B) {
				state, opts := k.build(nodes)
				benchmark(b, state, opts)
			})
		}
	}
}

func benchmark(b *testing.B, state *cluster.State, opts plan.Options) {
	b.ReportAllocs()
	var p *plan.Plan
	for b.Loop() {
		var err error
		p, err = plan.Drain(nil, state, opts, fixture.Now())
		require.NoError(b, err)
	}
	b.ReportMetric(float64(len(p.Moves)), "moves")
	b.ReportMetric(float64(len(p.Blocked)), "blocked")
	b.ReportMetric(float64(p.Waves), "waves")
}
