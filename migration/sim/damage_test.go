package sim_test

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/sim"
)

// damaged replaces one value within a decoded JSON document, mostly by another of its type.
func damaged(t *rapid.T, v any, words []string) any {
	if v != nil && rapid.IntRange(0, 11).Draw(t, "drop") == 11 {
		return nil
	}
	switch v := v.(type) {
	case map[string]any:
		if len(v) > 0 {
			name := rapid.SampledFrom(slices.Sorted(maps.Keys(v))).Draw(t, "member")
			v[name] = damaged(t, v[name], words)
		}
	case []any:
		i := rapid.IntRange(0, len(v)).Draw(t, "element")
		if i == len(v) {
			return slices.Concat(v, v)
		}
		v[i] = damaged(t, v[i], words)
	case string:
		return rapid.SampledFrom(words).Draw(t, "word")
	case float64:
		return rapid.SampledFrom([]int{0, -1, 1, 7, 1<<31 - 1, -1 << 31}).Draw(t, "number")
	case bool:
		return !v
	}
	return v
}

// A dump may be cut, edited or inconsistent. It may break an invariant, but the world comes to rest.
func TestNoDamageToItsObjectsMakesAWorldPanicOrHang(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := mixed(rapid.Uint64().Draw(t, "seed"))
		busy, err := sim.New(s)
		require.NoError(t, err)
		moves := rapid.IntRange(0, 80).Draw(t, "moves")
		busy.RunUntil(func() bool { moves--; return moves < 0 })
		s.Objects, s.Start = busy.Objects(), busy.Now()

		words := []string{"", "a/b c", "Unknown", "Failed", "Running", "Job", "DaemonSet", "0001-01-01T00:00:01Z", "9999-12-31T23:59:59Z", "2562047h", "-1s", "100%"}
		for _, o := range s.Objects {
			words = append(words, o.Key().Kind, o.Key().Name, o.Meta().UID)
		}
		draw := func() (int, string) {
			i := rapid.IntRange(0, len(s.Objects)-1).Draw(t, "object")
			var doc any
			require.NoError(t, json.Unmarshal([]byte(encoded(t, s.Objects[i])), &doc))
			return i, encoded(t, damaged(t, doc, words))
		}
		for range rapid.IntRange(0, 8).Draw(t, "damages") {
			i, text := draw()
			var o kube.Object = new(kube.Workload)
			if known := migration.NewObject("", s.Objects[i].Key().Kind); known != nil {
				o = known
			}
			if json.Unmarshal([]byte(text), o) == nil {
				s.Objects[i] = o
			}
		}
		w, err := sim.New(s)
		if err != nil {
			return
		}
		for range rapid.IntRange(0, 4).Draw(t, "requests") {
			i, text := draw()
			if o := s.Objects[i]; w.Patch(o.Key(), text) != nil && w.Delete(o.Key()) == nil {
				_, _ = w.Create(o) // the name may still be taken
			}
			w.RunFor(time.Second)
		}
		if err := w.Run(); err != nil {
			require.NotContains(t, err.Error(), "does not come to rest")
		}
	})
}
