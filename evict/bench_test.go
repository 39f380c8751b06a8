package evict_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/internal/fixture"
	"github.com/podmove/podmove/migration/kube"
)

// checking reads the waiver and applies the default protections.
func checking(tb testing.TB, pod *kube.Pod, want evict.Verdict) func() {
	policy, job, facts := new(evict.Policy), new(kube.ObjectMeta), factsOf(30)
	facts.Node = fixture.Node(0, 64)
	return func() {
		facts.Waiver = evict.Bypass(&pod.ObjectMeta, job)
		if d := evict.Check(policy, pod, facts); d.Verdict() != want {
			tb.Fatal(d)
		}
	}
}

func measure(b *testing.B, f func()) {
	b.ReportAllocs()
	for b.Loop() {
		f()
	}
}

func BenchmarkCheckAllowed(b *testing.B) { measure(b, checking(b, fixture.Pod(), evict.Allow)) }
func BenchmarkCheckRefused(b *testing.B) { measure(b, checking(b, fixture.RefusedPod(), evict.Deny)) }

func TestAllocations(t *testing.T) {
	assert.Zero(t, testing.AllocsPerRun(100, checking(t, fixture.Pod(), evict.Allow)))
	assert.LessOrEqual(t, testing.AllocsPerRun(100, checking(t, fixture.RefusedPod(), evict.Deny)), 1.0)

	policy, all := new(evict.Policy), replicasOf(t, "", "")
	selecting := budgets{budgetOver(t, "web", `"minAvailable": 1`, 2, all)}
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		evict.CheckLimits(policy, all[0], factsOf(30), evict.Load{})
		evict.CheckBudgets(all[0], selecting, 0, false)
		evict.RankOf(all[0])
	}))
}
