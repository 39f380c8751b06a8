package few_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/internal/few"
)

func TestSortAgreesWithSlices(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for n := range 400 {
		list := make([]int, n)
		for i := range list {
			list[i] = random.IntN(n)
		}
		want := slices.Clone(list)
		slices.Sort(want)
		few.Sort(list, cmp.Compare)
		require.Equal(t, want, list)
	}
}

func TestALongListIsNotQuadratic(t *testing.T) {
	const n = 20000
	list, compared := rand.New(rand.NewPCG(1, 2)).Perm(n), 0
	few.Sort(list, func(a, b int) int { compared++; return a - b })
	require.True(t, slices.IsSorted(list))
	require.Less(t, compared, 30*n)
}
