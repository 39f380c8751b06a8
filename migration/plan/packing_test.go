package plan_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/plan"
)

// A packing describes clusters in which every pod of the drained nodes is known
// to have a place: each was made for a host, and each host is 10% larger than its pods.
type packing struct {
	name        string
	hosts, pods int  // pods is the most on a host
	rules       bool // zones, host ports and a third resource
	skewed      bool // a host's pods lean towards cpu or towards memory
	options     []option
}

func (k packing) build(seed uint64) (*site, []string) {
	s, random := new(site), rand.New(rand.NewPCG(seed, 7))
	var sources []string
	for i := range k.hosts {
		sources = append(sources, s.node(fmt.Sprint("old-", i), "old", 1<<30).Name)
	}
	for _, i := range random.Perm(k.hosts) {
		host := s.node(fmt.Sprint("new-", i), fmt.Sprint("z", i%3), 0)
		total := map[string]int64{}
		for j := range 2 + random.IntN(k.pods-1) {
			cpu, mebibytes := 100*(1+random.IntN(40)), 256*(1+random.IntN(40))
			if k.skewed && i%2 == 0 {
				cpu *= 4
			} else if k.skewed {
				mebibytes *= 4
			}
			total["cpu"], total["memory"] = total["cpu"]+int64(cpu), total["memory"]+int64(mebibytes)<<20
			options := append(slices.Clone(k.options), memory(mebibytes))
			if k.rules && random.IntN(3) == 0 {
				options = append(options, inZone(host.Labels[zone]))
			}
			if k.rules && random.IntN(4) == 0 {
				options = append(options, port(int32(8000+j)))
			}
			if k.rules && i%4 == 0 && random.IntN(2) == 0 {
				options = append(options, request("example.com/gpu", 1))
				total["example.com/gpu"]++
			}
			// Names are random, so that their order tells nothing.
			s.app(kube.KindDeployment, fmt.Sprintf("app-%x", random.Uint64()), cpu, options...).on(sources[random.IntN(k.hosts)])
		}
		for name, units := range total {
			host.Status.Allocatable[name] = kube.Units(units * 11 / 10)
		}
		host.Status.Allocatable["cpu"] = kube.Milli(total["cpu"] * 11 / 10)
	}
	return s, sources
}

// firstFit counts the pods that find a node when each in turn takes the first that fits.
func firstFit(s *site, sources []string) (placed int) {
	state := cluster.New(s.objects...)
	for _, name := range sources {
		state.Delete(state.Node(name))
	}
	for _, name := range sources {
		for _, pod := range slices.Collect(state.PodsOn(name)) {
			for node := range state.FitMove(cluster.Move{Pod: pod}).Nodes() {
				moved := *pod
				moved.Spec.NodeName = node.Name
				state.Set(&moved)
				placed++
				break
			}
		}
	}
	return placed
}

// shares returns the percentages that the plan and first fit place, of at least so many pods.
func (k packing) shares(t *testing.T, enough int) (planned, firstFitted float64) {
	t.Helper()
	var pods, placed, naive int
	for seed := uint64(1); pods < enough; seed++ {
		s, sources := k.build(seed)
		p, err := plan.Drain(nil, cluster.New(s.objects...), plan.Options{Nodes: sources}, now)
		require.NoError(t, err)
		requireFits(t, s, p)
		pods, placed, naive = pods+len(p.Moves)+len(p.Blocked), placed+len(p.Moves), naive+firstFit(s, sources)
	}
	planned, firstFitted = 100*float64(placed)/float64(pods), 100*float64(naive)/float64(pods)
	t.Logf("of %d pods, the plan places %.2f%% and first fit %.2f%%", pods, planned, firstFitted)
	return planned, firstFitted
}

func TestKnownPackings(t *testing.T) {
	enough := 400
	if os.Getenv("PODMOVE_LONG") != "" {
		enough = 10000
	}
	for _, k := range []packing{
		{name: "ten hosts", hosts: 10, pods: 8},
		{name: "few pods a host", hosts: 50, pods: 4},
		{name: "lopsided pods", hosts: 50, pods: 12, skewed: true},
		{name: "few lopsided pods", hosts: 20, pods: 3, skewed: true},
		{name: "lopsided pods with rules", hosts: 10, pods: 6, skewed: true, rules: true},
		{name: "zones, ports and devices", hosts: 50, pods: 8, rules: true},
		{name: "large", hosts: 200, pods: 3, skewed: true},
	} {
		t.Run(k.name, func(t *testing.T) {
			placed, naive := k.shares(t, enough)
			require.GreaterOrEqual(t, placed, 99.5)
			require.Less(t, naive, 99.0, "the instances are too easy to show anything")
		})
	}
}

// Pods that cannot be steered can only be put in a good order.
func TestKnownPackingsOnTheStockScheduler(t *testing.T) {
	var pods, placed, naive int
	for seed := range uint64(4) {
		s, sources := packing{hosts: 10, pods: 8, options: []option{stock}}.build(seed)
		p := comesTrue(t, nil, s.objects, plan.Options{Nodes: sources}, now)
		pods, placed, naive = pods+len(p.Moves)+len(p.Blocked), placed+len(p.Moves), naive+firstFit(s, sources)
	}
	t.Logf("of %d pods, the plan places %d and first fit %d", pods, placed, naive)
	require.Greater(t, placed, naive)
}

func TestLopsidedPackingsOnTheStockScheduler(t *testing.T) {
	if os.Getenv("PODMOVE_LONG") == "" {
		t.Skip("PODMOVE_LONG is not set")
	}
	for _, k := range []packing{{hosts: 50, pods: 12}, {hosts: 20, pods: 3}, {hosts: 10, pods: 6, rules: true}} {
		k.skewed, k.options = true, []option{stock}
		placed, naive := k.shares(t, 1500)
		require.Greater(t, placed, naive)
	}
}

func TestATightPackingComesTrue(t *testing.T) {
	s, sources := packing{hosts: 12, pods: 6, skewed: true, rules: true}.build(1)
	require.Empty(t, comesTrue(t, nil, s.objects, plan.Options{Nodes: sources}, now).Blocked)
}

// requireFits replays the moves on a state of its own.
func requireFits(t *testing.T, s *site, p *plan.Plan) {
	t.Helper()
	state := cluster.New(s.objects...)
	for _, m := range p.Moves {
		require.NotContains(t, p.Nodes, m.To)
		v := state.FitMove(cluster.Move{Pod: m.Pod}).On(m.To)
		require.True(t, v.Fits(), "%s on %s: %v", m.Pod.Name, m.To, v)
		moved := *m.Pod
		moved.Spec.NodeName = m.To
		state.Set(&moved)
	}
}

// With nothing to spare, only an exact packing places every pod.
func TestASmallClusterBlocksNoPodThatHasAWay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := new(site)
		s.node("old", "old", 1<<20)
		unsteered := rapid.IntRange(0, 4).Draw(t, "unsteered") // the one app on the stock scheduler, if there are as many
		for i := range rapid.IntRange(2, 3).Draw(t, "hosts") {
			host, total := s.node(fmt.Sprint("new-", i), fmt.Sprint("z", i%2), 0), 0
			for j := range rapid.IntRange(1, 3).Draw(t, "pods") {
				cpu := 100 * rapid.IntRange(1, 9).Draw(t, "cpu")
				rule := []option{memory(64), port(int32(80 + j)), inZone(host.Labels[zone])}[rapid.IntRange(0, 2).Draw(t, "rule")]
				options := []option{rule}
				if len(s.apps) == unsteered {
					options = append(options, stock)
				}
				s.app(kube.KindDeployment, fmt.Sprint("app-", j, "-", i), cpu, options...).on("old")
				total += cpu
			}
			host.Status.Allocatable["cpu"] = kube.Milli(int64(total))
		}
		p, err := plan.Drain(nil, cluster.New(s.objects...), plan.Options{Nodes: []string{"old"}}, now)
		require.NoError(t, err)
		require.Empty(t, p.Blocked)
	})
}
