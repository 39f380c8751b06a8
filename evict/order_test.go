package evict_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration/kube"
)

const deletionCost = "controller.kubernetes.io/pod-deletion-cost"

func TestOrderComparesItsKeysInTurn(t *testing.T) {
	extremes := rapid.SampledFrom([]int{math.MinInt32, -1, 0, 1, math.MaxInt32})
	ranked := func(t *rapid.T, key []int) evict.Rank {
		pod := podOf(t, fmt.Sprintf(`{"metadata": {"labels": {"koordinator.sh/priority-class": %q, "koordinator.sh/qosClass": %q}},
			"spec": {"priority": %d}, "status": {"qosClass": %q}}`,
			[]string{"koord-free", "koord-batch", "koord-mid", "koord-prod"}[key[0]], []string{"BE", "LS", "LSR", "LSE"}[key[3]],
			key[1], []string{"BestEffort", "Burstable", "Guaranteed"}[key[2]]),
			annotated(deletionCost, fmt.Sprint(key[4])), annotated(evictionCost, fmt.Sprint(key[5])))
		pod.CreationTimestamp = kube.At(now.Add(-time.Duration(key[6]) * time.Second))
		return evict.RankOf(pod)
	}
	keys := rapid.Custom(func(t *rapid.T) (key []int) {
		for _, g := range []*rapid.Generator[int]{rapid.IntRange(0, 3), extremes, rapid.IntRange(0, 2), rapid.IntRange(0, 3), extremes, extremes, rapid.IntRange(0, 2)} {
			key = append(key, g.Draw(t, "key"))
		}
		return key
	})
	rapid.Check(t, func(t *rapid.T) {
		a, b := keys.Draw(t, "a"), keys.Draw(t, "b")
		for i := range len(a) + 1 { // let each key in turn be the first that may differ
			copy(b, a[:i])
			require.Equal(t, slices.Compare(a, b), cmp.Compare(ranked(t, a).Compare(ranked(t, b)), 0))
		}
	})
}

func TestOrderFillsInWhatIsMissing(t *testing.T) {
	rank := func(changes ...string) evict.Rank { return evict.RankOf(podOf(t, changes...)) }
	label := func(key, value string) string {
		return fmt.Sprintf(`{"metadata": {"labels": {"koordinator.sh/%s": %q}}}`, key, value)
	}
	qos := func(class string) string { return `{"status": {"qosClass": "` + class + `"}}` }

	for priority, class := range map[int]string{
		2999: "koord-prod", 3000: "koord-free", 3999: "koord-free", 4000: "koord-prod", 5000: "koord-batch", 7999: "koord-mid", 9000: "koord-prod",
	} {
		p := fmt.Sprintf(`{"spec": {"priority": %d}}`, priority)
		assert.Equal(t, rank(p, qos("Burstable"), label("priority-class", class)), rank(p, qos("Burstable")), priority)
	}
	free := `{"spec": {"priority": 3000}}`
	assert.Equal(t, rank(free, label("priority-class", "koord-batch")), rank(free, label("priority-class", "odd")), "best effort is batch")
	for class, service := range map[string]string{"BestEffort": "BE", "Burstable": "LS", "Guaranteed": "LSR"} {
		assert.Equal(t, rank(qos(class), label("qosClass", service)), rank(qos(class), label("qosClass", "odd")), class)
	}
	assert.Equal(t, rank(label("qosClass", "LSE")), rank(label("qosClass", "SYSTEM")))
	for _, zero := range []string{"", "+1", "01", "1.5", "2147483648", "x"} {
		assert.Equal(t, rank(), rank(annotated(deletionCost, zero), annotated(evictionCost, zero)), zero)
	}
}
