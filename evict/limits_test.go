package evict_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/evict"
)

func TestLimits(t *testing.T) {
	const capped = `{"maxMigratingGlobally": 9, "maxMigratingPerNamespace": 4}`
	full := evict.Load{Global: 9, Namespace: 4, Node: 2, Workload: 2, Unavailable: 2}
	for name, c := range map[string]struct {
		policy string
		pod    string
		waiver evict.Waiver
		load   evict.Load
		want   string
	}{
		"just within": {policy: capped, load: evict.Load{Global: 8, Namespace: 3, Node: 1, Workload: 1, Unavailable: 1}},
		"all reached": {policy: capped, load: full, want: "Wait MaxMigratingGlobally, Wait MaxMigratingPerNamespace, " +
			"Wait MaxMigratingPerNode, Wait MaxMigratingPerWorkload, Wait MaxUnavailablePerWorkload"},
		"all skipped": {load: full, policy: `{"maxMigratingGlobally": 9, "maxMigratingPerNamespace": 4, "skipEvictionGates": [
			"MaxMigratingGlobally", "MaxMigratingPerNamespace", "MaxMigratingPerNode", "MaxMigratingPerWorkload", "MaxUnavailablePerWorkload"]}`},
		"waived by the job":     {policy: capped, load: full, waiver: evict.WaiveAll},
		"not waived by the pod": {load: evict.Load{Node: 2}, waiver: evict.WaiveProtections, want: "Wait MaxMigratingPerNode"},
		"0 is no limit":         {policy: `{"maxMigratingPerNode": 0}`, load: evict.Load{Global: 999, Namespace: 999, Node: 999}},
		"no node":               {pod: `{"spec": {"nodeName": ""}}`, load: evict.Load{Node: 2}},
		"one unready sibling":   {policy: `{"maxUnavailablePerWorkload": 1}`, load: evict.Load{Unavailable: 1}, want: "Wait MaxUnavailablePerWorkload"},
		"a surge":               {policy: `{"maxUnavailablePerWorkload": 0}`, load: evict.Load{Unavailable: 3, Surge: true}},
		"a surge still counts":  {load: evict.Load{Workload: 2, Surge: true}, want: "Wait MaxMigratingPerWorkload"},
		"rate limit off":        {policy: `{"objectLimiters": {"workload": {"duration": "0s"}}}`, load: evict.Load{WorkloadStarts: []time.Time{now}}},
		"no namespace rate":     {load: evict.Load{NamespaceStarts: []time.Time{now}}},
	} {
		facts := factsOf(5)
		facts.Waiver = c.waiver
		assert.Equal(t, c.want, summary(t, evict.CheckLimits(policyOf(t, c.policy), podOf(t, c.pod), facts, c.load)), name)
	}
}

// concurrent is how many moves of one workload the policy admits together.
func concurrent(t require.TestingT, policy string, replicas int) int {
	p, pod, n := policyOf(t, policy), podOf(t), 0
	for evict.CheckLimits(p, pod, factsOf(replicas), evict.Load{Workload: n}).Verdict() == evict.Allow {
		n++
	}
	return n
}

func TestWorkloadLimit(t *testing.T) {
	for _, c := range []struct {
		limit          string
		replicas, want int
	}{
		{"null", 0, 1}, {"null", 3, 1}, {"null", 4, 2}, {"null", 11, 2}, {"null", 29, 2}, {"null", 30, 3},
		{"0", 9, 0}, {`"0%"`, 9, 0}, {`"1%"`, 9, 1}, {`"50%"`, 9, 4}, {"3", 9, 3}, {"30", 9, 9}, {`"200%"`, 9, 9},
	} {
		assert.Equal(t, c.want, concurrent(t, `{"maxMigratingPerWorkload": `+c.limit+`}`, c.replicas), "%+v", c)
	}
}

func TestAWorkloadLimitNeverShrinksAsReplicasGrow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		policy := `{"maxMigratingPerWorkload": ` + rapid.SampledFrom([]string{"null", "3", `"7%"`, `"50%"`}).Draw(t, "limit") + `}`
		replicas := rapid.IntRange(1, 60).Draw(t, "replicas")
		n := concurrent(t, policy, replicas)
		require.LessOrEqual(t, n, replicas)
		require.LessOrEqual(t, n, concurrent(t, policy, replicas+1))
	})
}

func TestTenMovesFromOneNode(t *testing.T) {
	var load evict.Load
	var waits []string
	for range 10 {
		if d := evict.CheckLimits(&evict.Policy{}, podOf(t), factsOf(5), load); d.Verdict() == evict.Allow {
			load.Node++
		} else {
			waits = append(waits, d.String())
		}
	}
	assert.Equal(t, slices.Repeat([]string{"node n1 has 2 moving, and maxMigratingPerNode is 2"}, 8), waits)
}

// eager starts a move among 6 replicas whenever it may, and returns the seconds at which it did.
func eager(t *testing.T, policy string, seconds int) (started []int) {
	p, pod, facts := policyOf(t, policy), podOf(t), factsOf(6)
	var load evict.Load
	for s := range seconds {
		facts.Now = now.Add(time.Duration(s) * time.Second)
		for evict.CheckLimits(p, pod, facts, load).Verdict() == evict.Allow {
			load.WorkloadStarts, started = append(load.WorkloadStarts, facts.Now), append(started, s)
		}
	}
	return started
}

func TestRateLimits(t *testing.T) {
	assert.Equal(t, []int{0, 150, 300, 450}, eager(t, ``, 600), "the default")
	assert.Equal(t, []int{0, 300, 600}, eager(t,
		`{"maxMigratingPerWorkload": 5, "objectLimiters": {"workload": {"duration": "5m", "maxMigrating": 1}}}`, 900), "one a window")
	assert.Equal(t, []int{0, 20, 40}, eager(t,
		`{"maxMigratingPerWorkload": 3, "objectLimiters": {"workload": {"duration": "1m", "maxMigrating": 0}}}`, 60), "0 inherits")
	assert.Equal(t, []int{0, 0, 20, 60, 60, 80}, eager(t,
		`{"objectLimiters": {"workload": {"duration": "1m", "maxMigrating": "50%", "burst": 2}}}`, 120), "a burst stays within the window")
}

func TestBarePodsCountAgainstTheirNamespace(t *testing.T) {
	policy := policyOf(t, `{"objectLimiters": {"namespace": {"duration": "1m", "maxMigrating": 1}}}`)
	starts := []time.Time{now}
	d := evict.CheckLimits(policy, podOf(t, bare), evict.Facts{Now: now}, evict.Load{Workload: 9, NamespaceStarts: starts, WorkloadStarts: starts})
	assert.Equal(t, "namespace shop may start its next move at 2026-03-01T12:01:00Z, as objectLimiters.namespace allows 1 in each duration", d.String())
	assert.Equal(t, now.Add(time.Minute), d.First().Until)
}

func TestRateWindow(t *testing.T) {
	for policy, want := range map[string]time.Duration{
		``:                                     5 * time.Minute,
		`{"objectLimiters": {}}`:               5 * time.Minute,
		`{"objectLimiters": {"workload": {}}}`: 0,
		`{"objectLimiters": {"namespace": {"duration": "1m", "maxMigrating": 1}}}`:                                 time.Minute,
		`{"objectLimiters": {"namespace": {"duration": "1m", "maxMigrating": 1}, "workload": {"duration": "1h"}}}`: time.Hour,
	} {
		assert.Equal(t, want, policyOf(t, policy).RateWindow(), policy)
	}
}

// The model is a running bucket with a count of the window. The limit under test
// keeps no state, and is shown only the starts that RateWindow asks for.
func TestARateLimitIsABucketWithinAWindow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		window, count, burst := rapid.IntRange(1, 60).Draw(t, "window"), rapid.IntRange(1, 7).Draw(t, "count"), rapid.IntRange(1, 9).Draw(t, "burst")
		policy := policyOf(t, fmt.Sprintf(`{"objectLimiters": {"namespace": {"duration": "%ds", "maxMigrating": %d, "burst": %d}}}`, window, count, burst))
		pod, at := podOf(t), now
		ask := func(at time.Time, starts []time.Time) evict.Decision {
			kept := slices.DeleteFunc(slices.Clone(starts), func(s time.Time) bool { return s.Before(at.Add(-policy.RateWindow())) })
			return evict.CheckLimits(policy, pod, evict.Facts{Now: at}, evict.Load{NamespaceStarts: kept})
		}
		var starts []time.Time
		level := burst * window // a token is worth window, and each second adds count
		for _, pause := range rapid.SliceOfN(rapid.IntRange(0, 20), 20, 60).Draw(t, "pauses") {
			at, level = at.Add(time.Duration(pause)*time.Second), min(level+pause*count, burst*window)
			recent := 0
			for _, s := range starts {
				if at.Sub(s) < time.Duration(window)*time.Second {
					recent++
				}
			}
			d := ask(at, starts)
			require.Equal(t, level >= window && recent < count, d.Verdict() == evict.Allow, d)
			if d.Verdict() == evict.Allow {
				starts, level = append(starts, at), level-window
				continue
			}
			until := d.First().Until
			require.Equal(t, d.String(), ask(until.Add(-time.Second), starts).String())
			require.Equal(t, evict.Allow, ask(until, starts).Verdict())
		}
	})
}

func TestANilPolicyIsTheDefaults(t *testing.T) {
	var none *evict.Policy
	pod, load := podOf(t, scratch), evict.Load{Node: 2, WorkloadStarts: []time.Time{now}}
	assert.NoError(t, none.Validate())
	assert.False(t, none.Skips(evict.CodeLocalStorage))
	assert.Equal(t, 5*time.Minute, none.RateWindow())
	assert.Equal(t, "Deny LocalStorage", summary(t, evict.Check(none, pod, factsOf(3))))
	assert.Equal(t, "Wait MaxMigratingPerNode, Wait WorkloadRateLimit", summary(t, evict.CheckLimits(none, pod, factsOf(3), load)))
}

func TestAControlledPodIsProtectedWithoutFacts(t *testing.T) {
	load := evict.Load{Workload: 1, Unavailable: 1, WorkloadStarts: []time.Time{now}}
	assert.Equal(t, "Deny ExpectedReplicas", summary(t, evict.Check(nil, podOf(t), evict.Facts{})))
	assert.Equal(t, "Wait MaxMigratingPerWorkload, Wait MaxUnavailablePerWorkload, Wait WorkloadRateLimit",
		summary(t, evict.CheckLimits(nil, podOf(t), evict.Facts{}, load)))
	assert.Empty(t, summary(t, evict.Check(nil, podOf(t), evict.Facts{Replicas: 3})))
}

func TestAnyLimiterReplacesTheDefault(t *testing.T) {
	load := evict.Load{WorkloadStarts: []time.Time{now}}
	for limiters, want := range map[string]string{
		`{}`:               "Wait WorkloadRateLimit",
		`{"workload": {}}`: "",
		`{"namespace": {"duration": "1m", "maxMigrating": 1}}`: "",
	} {
		policy := policyOf(t, `{"objectLimiters": `+limiters+`}`)
		assert.Equal(t, want, summary(t, evict.CheckLimits(policy, podOf(t), factsOf(3), load)), limiters)
	}
}
