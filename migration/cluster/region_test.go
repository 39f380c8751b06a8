package cluster_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

// Each zone is one node or two, so that each change bears on the domains, and the
// nodes that come take the count past a word of a bitset.
func TestSpreadFollowsTheNodes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := rolled(func(d dice) dice { return d }).Draw(t, "dice")
		s := cluster.New()
		for i := range pick(d, 0, 62) {
			s.Set(node(fmt.Sprint("idle-", i), ""))
		}
		for i := range 8 {
			s.Set(pod(fmt.Sprint("web-", i), pick(d, nodeNames...)))
		}
		p := pod("web-9", "", spreads("zone", "app=web", honoursTaints), confined(d.nodeSelector()))
		for range 16 {
			if n := with(d.node(), some(d, 3, tainted)...); d.IntN(6) == 0 {
				s.Delete(n)
			} else if old := s.Node(n.Name); old != nil && d.IntN(2) == 0 {
				s.Set(with(old, func(old *kube.Node) { old.Spec.Taints = n.Spec.Taints }))
			} else {
				s.Set(n)
			}
			require.Equal(t, rules(cluster.New(slices.Collect(s.All())...).Fit(p)), rules(s.Fit(p)))
		}
	})
}

func TestCountsOutlastTheirDroppedRegion(t *testing.T) {
	s := threeNodes(pod("web-0", "a"))
	spread := spreads("zone", "app=web", honoursTaints)
	f := s.Fit(pod("web-9", "", spread))
	for i := range 4110 {
		s.Fit(pod("web-8", "", spread, func(p *kube.Pod) { p.Spec.Tolerations = []kube.Toleration{{Key: fmt.Sprint(i)}} })).On("a")
		if i > 4050 { // around the bound
			s.Set(node("a", "zone=1", tainted))
			require.Equal(t, "Taint ok ok", rules(f))
			s.Set(node("a", "zone=1"))
			require.Equal(t, "Spread Spread ok", rules(f))
		}
	}
}
