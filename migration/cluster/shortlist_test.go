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

func TestRepeatedSearchesMissNoNode(t *testing.T) {
	forAll(t, 2, func(t *rapid.T, d dice, s *cluster.State) {
		for i := range 80 {
			if i%40 == 39 {
				s.Set(d.object())
			}
			size := fmt.Sprintf("cpu=%d memory=%d", d.IntN(6), d.IntN(2))
			f := s.Fit(with(pick(d, d.newcomer(), pod("probe", "")), requests(size)))
			from := pick(d, "", d.node().Name)
			var want, wrapped []string
			for n, v := range f.All() {
				wrapped, want = appendIf(wrapped, n.Name, v.Fits() && n.Name < from), appendIf(want, n.Name, v.Fits() && n.Name >= from)
			}
			require.Equal(t, slices.Concat(want, wrapped), names(f.NodesFrom(from)))
		}
	})
}

func TestRoomThatAppearsDuringARepeatedSearchIsFound(t *testing.T) {
	filler := pod("db-0", "b", requests("cpu=4"))
	s := cluster.New(node("a", ""), node("b", ""), filler)
	for range 10 {
		require.Equal(t, []string{"a"}, names(s.Fit(pod("web", "")).Nodes()))
	}
	var found []*kube.Node
	for n := range s.Fit(pod("web", "")).Nodes() {
		found = append(found, n)
		s.Delete(filler)
	}
	require.Len(t, found, 2)
}
