package migration

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestATableAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Few hashes, so that names collide, and large ones, so that probes wrap around.
		hashes := rapid.SliceOfN(rapid.Uint32(), 1, 8).Draw(t, "hashes")
		var got table[int]
		want := map[string]int{}
		for _, name := range rapid.SliceOfN(rapid.StringMatching(`[a-e]{0,2}`), 20, 80).Draw(t, "names") {
			sum := 0
			for _, c := range name {
				sum += int(c)
			}
			k := key{name, ^hashes[sum%len(hashes)]}
			require.Equal(t, want[name], got.get(k), name)
			if rapid.IntRange(0, 9).Draw(t, "reserve") == 0 {
				got.reserve(rapid.IntRange(0, 40).Draw(t, "room"))
			}
			if *got.put(k)++; name != "" {
				want[name]++
			}
		}
		require.Len(t, got.rows, len(want))
	})
}
