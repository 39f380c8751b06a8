package cluster_test

import (
	"fmt"
	"maps"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/internal/fixture"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

// Each workload returns one operation, which checks its own result. Benchmarks
// time it, and TestAllocations counts its allocations on a small cluster.

func matchNodes(tb testing.TB, nodes, want int) func() {
	s := cluster.New(fixture.Shape{Nodes: nodes, Pods: 1}.Build().Objects()...)
	m, _ := affinity.Compile(fixture.Selector())
	return func() {
		got := 0
		for range s.Matching(m) {
			got++
		}
		if got != want {
			tb.Fatalf("%d nodes match", got)
		}
	}
}

func fitNone(tb testing.TB, nodes int) func() {
	c := fixture.Shape{Nodes: nodes, CPUs: 18}.Build()
	s, p := cluster.New(c.Objects()...), c.Pods[0].Successor()
	class := new(kube.PriorityClass)
	s.Set(class)
	return func() {
		s.Try(func() bool { s.Delete(class); return false }) // so that nothing is known from the last search
		for n := range s.Fit(p).Nodes() {
			tb.Fatalf("%s fits", n.Name)
		}
	}
}

func reserved(reservations int, byLabel bool) (*cluster.State, *kube.Pod, *room) {
	c := fixture.Shape{Nodes: (reservations + 1) / 2, Pods: reservations, Replicas: 1}.Build()
	s := cluster.New(c.Objects()...)
	for i := range reservations {
		s.Set(c.Reservation(i, byLabel))
	}
	p := c.Pods[reservations/2].Successor()
	p.Name, p.UID = "next", "next"
	return s, p, c.Reservation(reservations/2, byLabel)
}

func assumeForget(tb testing.TB, reservations int) func() {
	s, p, r := reserved(reservations, false)
	now := fixture.Now()
	return func() {
		if err := s.Assume(p, r.Status.NodeName, r.UID, now); err != nil {
			tb.Fatal(err)
		}
		s.Forget(p)
	}
}

func findReservation(tb testing.TB, reservations int, byLabel bool) func() {
	s, p, r := reserved(reservations, byLabel)
	return func() {
		if found := s.ReservationsFor(p); len(found) != 1 || found[0].Name != r.Name {
			tb.Fatalf("found %v", found)
		}
	}
}

func TestAllocations(t *testing.T) {
	assert.Zero(t, testing.AllocsPerRun(10, matchNodes(t, 60, 28)), "MatchNodes")
	assert.LessOrEqual(t, testing.AllocsPerRun(10, fitNone(t, 60)), 1.0, "FitNone")
	assert.Zero(t, testing.AllocsPerRun(10, assumeForget(t, 60)), "AssumeForget")
	assert.LessOrEqual(t, testing.AllocsPerRun(10, findReservation(t, 60, false)), 1.0, "FindReservation by controller")
	assert.LessOrEqual(t, testing.AllocsPerRun(10, findReservation(t, 60, true)), 1.0, "FindReservation by label")
}

func TestLoopsDoNotAllocate(t *testing.T) {
	s, seen := threeNodes(pod("web-0", "a"), pod("web-1", ""), reserve("r", pod("web", "a"))), 0
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		n := 0
		for range s.Nodes() {
			n++
		}
		for range s.PodsOn("a") {
			n++
		}
		for range s.ReservationsOn("a") {
			n++
		}
		for range s.Owned("web") {
			n++
		}
		for range s.Children("web") {
			n++
		}
		for range s.Unscheduled() {
			n++
		}
		for range s.Services("default") {
			n++
		}
		seen = n
	}))
	assert.Equal(t, 8, seen)
}

func measure(b *testing.B, op func()) {
	op()
	runtime.GC()
	b.ReportAllocs()
	for b.Loop() {
		op()
	}
}

func BenchmarkMatchNodes(b *testing.B)   { measure(b, matchNodes(b, 5000, 2333)) }
func BenchmarkFitNone(b *testing.B)      { measure(b, fitNone(b, 5000)) }
func BenchmarkAssumeForget(b *testing.B) { measure(b, assumeForget(b, 10000)) }

func BenchmarkFindReservation(b *testing.B) {
	b.Run("controller", func(b *testing.B) { measure(b, findReservation(b, 10000, false)) })
	b.Run("label", func(b *testing.B) { measure(b, findReservation(b, 10000, true)) })
}

// A shape is a cluster that is hard in one way.
type shape struct {
	name  string
	build func(nodes int) (*fixture.Cluster, []kube.Object)
}

func plain(s fixture.Shape) (*fixture.Cluster, []kube.Object) {
	c := s.Build()
	return c, c.Objects()
}

func sociable(d int, t *kube.PodTemplateSpec) {
	fixture.AntiAffinity(d, t)
	fixture.Spread(d, t)
}

var shapes = []shape{
	{"plain", func(n int) (*fixture.Cluster, []kube.Object) { return plain(fixture.Shape{Nodes: n}) }},
	{"sociable", func(n int) (*fixture.Cluster, []kube.Object) { return plain(fixture.Shape{Nodes: n, Edit: sociable}) }},
	{"replicas", func(n int) (*fixture.Cluster, []kube.Object) {
		return plain(fixture.Shape{Nodes: n, Replicas: 2 * n, Edit: func(d int, t *kube.PodTemplateSpec) {
			fixture.Spread(d, t)
			honoursTaints(&t.Spec.TopologySpreadConstraints[1]) // or the drained nodes hold the others back
		}})
	}},
	{"honouring", func(n int) (*fixture.Cluster, []kube.Object) {
		return plain(fixture.Shape{Nodes: n, Edit: func(d int, t *kube.PodTemplateSpec) {
			fixture.Spread(d, t)
			honoursTaints(&t.Spec.TopologySpreadConstraints[0])
			honoursTaints(&t.Spec.TopologySpreadConstraints[1])
		}})
	}},
	{"budgets", func(n int) (*fixture.Cluster, []kube.Object) {
		c, all := plain(fixture.Shape{Nodes: n, Namespaces: 1})
		for _, d := range c.Deployments {
			all = append(all, &kube.PodDisruptionBudget{ObjectMeta: d.ObjectMeta, Spec: kube.PodDisruptionBudgetSpec{Selector: selector("env=prod,app=" + d.Name)}})
		}
		return c, all
	}},
	{"resources", func(n int) (*fixture.Cluster, []kube.Object) {
		device := func(i int) string { return fmt.Sprint("example.com/device-", i%50) }
		c, all := plain(fixture.Shape{Nodes: n, Edit: func(d int, t *kube.PodTemplateSpec) {
			for i := range 5 {
				t.Spec.Containers[0].Resources.Requests[device(d+7*i)] = kube.Units(1)
			}
		}})
		room := maps.Clone(c.Nodes[0].Status.Allocatable)
		for i := range 50 {
			room[device(i)] = kube.Units(100)
		}
		for _, node := range c.Nodes {
			node.Status.Allocatable = room
		}
		return c, all
	}},
}

// BenchmarkShapes does work in proportion to the cluster, at two sizes, so that
// the times can be compared directly.
func BenchmarkShapes(b *testing.B) {
	for _, shape := range shapes {
		for _, nodes := range []int{500, 5000} {
			b.Run(fmt.Sprintf("%s/%d", shape.name, nodes), func(b *testing.B) {
				c, all := shape.build(nodes)
				b.Run("Index", func(b *testing.B) { measure(b, func() { cluster.New(all...) }) })
				s := cluster.New(all...)
				b.Run("Drain", func(b *testing.B) { measure(b, drain(b, s, c)) })
				b.Run("Churn", func(b *testing.B) { measure(b, informerChurn(s, c)) })
				b.Run("Turnover", func(b *testing.B) { measure(b, turnover(s, c)) })
				b.Run("Taint", func(b *testing.B) { measure(b, taintAndAsk(s, c)) })
			})
		}
	}
}

// drain moves the pods of a tenth of the nodes, and undoes it.
func drain(tb testing.TB, s *cluster.State, c *fixture.Cluster) func() {
	var leaving []*kube.Node
	for i := 0; i < len(c.Nodes); i += 10 {
		leaving = append(leaving, with(c.Nodes[i], cordoned, tainted))
	}
	return func() {
		s.Try(func() bool {
			moved := 0
			for _, n := range leaving {
				s.Set(n)
			}
			from := ""
			for _, n := range leaving {
				for p := range s.PodsOn(n.Name) {
					s.Budgets(p)
					for to := range s.FitMove(cluster.Move{Pod: p, Reserved: true}).NodesFrom(from) {
						s.Set(with(p, func(p *kube.Pod) { p.Spec.NodeName = to.Name }))
						from, moved = to.Name, moved+1
						break
					}
				}
			}
			if moved != 30*len(leaving) {
				tb.Fatalf("moved %d pods", moved)
			}
			return false
		})
	}
}

// informerChurn reports on each node, relabels one in 50, updates a pod for each
// node and replaces it, and asks between events where a pod would go.
func informerChurn(s *cluster.State, c *fixture.Cluster) func() {
	picks := c.Picks(len(c.Nodes))
	var updates, successors []*kube.Pod
	var reports []*kube.Node
	for i, p := range picks {
		n := with(c.Nodes[i])
		if i%50 == 0 {
			n.Labels = maps.Clone(n.Labels)
			n.Labels["gen"] = "next"
		}
		updates, successors, reports = append(updates, with(p, ready)), append(successors, p.Successor()), append(reports, n)
	}
	return func() {
		for i, p := range picks {
			s.Set(reports[i])
			s.Set(updates[i])
			s.Delete(p)
			s.Fit(successors[i]).Best()
			s.Set(p)
			s.Set(c.Nodes[i])
		}
	}
}

// turnover takes away and brings back a tenth of the nodes, one at a time, and asks
// after each event where a pod would go.
func turnover(s *cluster.State, c *fixture.Cluster) func() {
	picks := c.Picks(len(c.Nodes) / 10)
	return func() {
		for i, p := range picks {
			fit := s.Fit(p.Successor())
			s.Delete(c.Nodes[10*i])
			fit.Best()
			s.Set(c.Nodes[10*i])
			fit.Best()
		}
	}
}

// taintAndAsk taints a tenth of the nodes, and lifts the taints. Each time it asks
// where as many pods would go.
func taintAndAsk(s *cluster.State, c *fixture.Cluster) func() {
	picks := c.Picks(len(c.Nodes) / 10)
	ask := func() {
		for _, p := range picks {
			s.Fit(p.Successor()).Best()
		}
	}
	return func() {
		s.Try(func() bool {
			for i := range picks {
				s.Set(with(c.Nodes[10*i], tainted))
			}
			ask()
			return false
		})
		ask()
	}
}
