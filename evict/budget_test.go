package evict_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/internal/testenv"
	"github.com/podmove/podmove/migration/kube"
)

type budgets = []*kube.PodDisruptionBudget

// replicasOf makes one pod for each change.
func replicasOf(t require.TestingT, changes ...string) (pods []*kube.Pod) {
	for i, change := range changes {
		pod := podOf(t, change)
		pod.Name = fmt.Sprint("web-", i)
		pods = append(pods, pod)
	}
	return pods
}

func scaleOf(replicas int) evict.ScaleFunc {
	return func(p *kube.Pod) (string, int, bool) {
		return p.Controller().UID, replicas, p.Controller().Kind != "DaemonSet"
	}
}

// budgetOver is a budget whose status counts the pods, of a workload of so many replicas.
func budgetOver(t require.TestingT, name, spec string, replicas int, pods []*kube.Pod) *kube.PodDisruptionBudget {
	b := overlay[kube.PodDisruptionBudget](t, `{"metadata": {"name": "`+name+`", "generation": 1}, "spec": {`+spec+`}}`)
	b.Status = new(evict.BudgetStatus(b, slices.Values(pods), scaleOf(replicas), now))
	return b
}

func TestBudgetStatus(t *testing.T) {
	const other = `{"metadata": {"ownerReferences": [{"uid": "other"}]}}`
	for _, c := range []struct {
		spec string
		pods []string
		want [4]int32 // expected, desired, healthy, allowed
	}{
		{`"minAvailable": 1`, pods("", "", unready, terminating), [4]int32{4, 1, 2, 1}},
		{`"minAvailable": 1`, pods(daemon, daemon), [4]int32{2, 1, 2, 1}},
		{`"minAvailable": 3`, pods("", ""), [4]int32{2, 3, 2, 0}},
		{`"minAvailable": "50%"`, pods("", "", ""), [4]int32{3, 2, 3, 1}},
		{`"maxUnavailable": "50%"`, pods("", "", ""), [4]int32{3, 1, 3, 2}},
		{`"maxUnavailable": 9`, pods("", ""), [4]int32{3, 0, 2, 2}},
		{`"maxUnavailable": 5`, pods("", "", other), [4]int32{6, 1, 3, 2}},
		{`"maxUnavailable": 1`, pods(bare), [4]int32{0, 0, 1, 0}},
		{``, pods("", ""), [4]int32{0, 0, 2, 0}},
	} {
		s := budgetOver(t, "web", c.spec, 3, replicasOf(t, c.pods...)).Status
		assert.Equal(t, c.want, [4]int32{s.ExpectedPods, s.DesiredHealthy, s.CurrentHealthy, s.DisruptionsAllowed}, c)
	}
}

func TestABudgetThatCannotBeCountedAllowsNothing(t *testing.T) {
	all := replicasOf(t, "", "", daemon, daemon)
	b := budgetOver(t, "web", `"maxUnavailable": 1`, 2, all[:2])
	require.EqualValues(t, 1, b.Status.DisruptionsAllowed)
	b.Status = new(evict.BudgetStatus(b, slices.Values(all), scaleOf(2), now))

	assert.Equal(t, 429, evict.Simulate(all[0], budgets{b}, now).Code)
	assert.Contains(t, evict.CheckBudgets(all[0], budgets{b}, 0, true).String(), "cannot count its pods", "a surge does not help")

	b = budgetOver(t, "web", `"maxUnavailable": 1`, 1, replicasOf(t, bare))
	assert.Contains(t, evict.CheckBudgets(all[0], budgets{b}, 0, true).String(), "cannot tell how many pods")

	malformed := budgetOver(t, "web", `"maxUnavailable": "1"`, 2, all[:2])
	assert.Equal(t, 429, evict.Simulate(all[0], budgets{malformed}, now).Code)
}

func TestAnEvictedPodCountsAsDisruptedForTwoMinutes(t *testing.T) {
	all := replicasOf(t, "", "")
	before := budgetOver(t, "web", `"minAvailable": 1`, 2, all)
	b := evict.Simulate(all[0], budgets{before}, now).Budget
	assert.Empty(t, before.Status.DisruptedPods)
	assert.Contains(t, evict.CheckBudgets(all[1], budgets{b}, 0, false).String(), "under way")

	soon := evict.BudgetStatus(b, slices.Values(all), scaleOf(2), now.Add(119*time.Second))
	assert.Zero(t, soon.DisruptionsAllowed)
	assert.Equal(t, map[string]kube.Time{"web-0": kube.At(now)}, soon.DisruptedPods)
	assert.Equal(t, *before.Status, evict.BudgetStatus(b, slices.Values(all), scaleOf(2), now.Add(2*time.Minute)))
}

func TestABadStatusHoldsThePod(t *testing.T) {
	all := replicasOf(t, "", "")
	for _, c := range []struct {
		change func(*kube.PodDisruptionBudget)
		code   int
		retry  time.Duration
	}{
		{func(b *kube.PodDisruptionBudget) { b.Status, b.Generation = nil, 0 }, 429, 10 * time.Second},
		{func(b *kube.PodDisruptionBudget) { b.Generation++ }, 429, 10 * time.Second},
		{func(b *kube.PodDisruptionBudget) { b.Status.DisruptionsAllowed = -1 }, 403, 0},
		{func(b *kube.PodDisruptionBudget) {
			b.Status.DisruptedPods = map[string]kube.Time{}
			for i := range 2001 {
				b.Status.DisruptedPods[fmt.Sprint(i)] = kube.At(now)
			}
		}, 403, 0},
	} {
		b := budgetOver(t, "web", `"minAvailable": 1`, 2, all)
		c.change(b)
		answer := evict.Simulate(all[0], budgets{b}, now)
		assert.Equal(t, c.code, answer.Code)
		assert.Equal(t, c.retry, answer.RetryAfter)
		assert.Equal(t, "Wait DisruptionBudget", summary(t, evict.CheckBudgets(all[0], budgets{b}, 0, true)))
	}
}

func TestASingleReplicaIsBlockedOrSurged(t *testing.T) {
	only := replicasOf(t, "")
	for _, spec := range []string{`"minAvailable": 1`, `"minAvailable": "100%"`, `"maxUnavailable": 0`} {
		b := budgets{budgetOver(t, "web", spec, 1, only)}
		assert.Equal(t, "the PodDisruptionBudget web needs 1 healthy and has 1: add a replica, or relax it", evict.CheckBudgets(only[0], b, 0, false).String())
		assert.Equal(t, evict.Allow, evict.CheckBudgets(only[0], b, 0, true).Verdict())
		assert.Equal(t, evict.Wait, evict.CheckBudgets(only[0], b, 1, true).Verdict())
	}
}

// An apiCheck is an eviction that was also put to a real API server. The first pod is the one to go.
type apiCheck struct {
	name, budget, spec string
	pods               []string
	code               int
}

func apiChecks() []apiCheck {
	checks := []apiCheck{
		{"PDB allows 0", "zero", `"minAvailable": 2`, pods("", ""), 429},
		{"wrong UID, PDB allows 0", "zero", `"minAvailable": 2`, pods("", ""), 429},
		{"two PDBs, both with budget", "a b", `"minAvailable": 1`, pods("", ""), 500},
		{"two PDBs, unready pod", "a b", `"minAvailable": 1`, pods(unready, ""), 500},
		{"two PDBs, Pending pod", "a b", `"minAvailable": 1`, pods(pending, ""), 201},
		{"Pending bound pod, PDB allows 0", "zero", `"minAvailable": 2`, pods(pending, ""), 201},
		{"terminating pod, PDB allows 0", "zero", `"minAvailable": 2`, pods(terminating, ""), 201},
		{"no PDB", "", ``, pods(""), 201},
	}
	for policy, short := range map[string]int{"": 429, "IfHealthyBudget": 429, "AlwaysAllow": 201} {
		name, spec := "unset", ""
		if policy != "" {
			name, spec = strings.ToLower(policy), `, "unhealthyPodEvictionPolicy": "`+policy+`"`
		}
		checks = append(checks,
			apiCheck{"unready pod, policy " + name + ", currentHealthy == desiredHealthy", name, `"minAvailable": 1` + spec, pods(unready, ""), 201},
			apiCheck{"unready pod, policy " + name + ", currentHealthy < desiredHealthy", name + "-short", `"minAvailable": 2` + spec, pods(unready, ""), short})
	}
	return checks
}

func (c apiCheck) build(t *testing.T) (*kube.Pod, budgets) {
	all := replicasOf(t, c.pods...)
	var selecting budgets
	for name := range strings.FieldsSeq(c.budget) {
		selecting = append(selecting, budgetOver(t, name, c.spec, len(all), all))
	}
	return all[0], selecting
}

func TestBudgetDecisions(t *testing.T) {
	for _, c := range apiChecks() {
		pod, selecting := c.build(t)
		assert.Equal(t, c.code, evict.Simulate(pod, selecting, now).Code, c.name)
		want := map[int]string{429: "Wait DisruptionBudget", 500: "Wait MultipleBudgets"}[c.code]
		assert.Equal(t, want, summary(t, evict.CheckBudgets(pod, selecting, 0, false)), c.name)
	}
}

func TestRecordedAnswers(t *testing.T) {
	data, err := os.ReadFile(testenv.Sample(t, "live/api-checks.json"))
	require.NoError(t, err)
	var records []struct {
		Check    string
		Code     int
		Response struct {
			Message string
			Details struct{ Causes []struct{ Message string } }
		}
	}
	require.NoError(t, json.Unmarshal(data, &records))
	recorded := map[string]evict.Answer{}
	for _, r := range records {
		answer := evict.Answer{Code: r.Code, Message: r.Response.Message}
		for _, cause := range r.Response.Details.Causes {
			answer.Cause = cause.Message
		}
		recorded[r.Check] = answer
	}
	for _, c := range apiChecks() {
		pod, selecting := c.build(t)
		assert.Equal(t, recorded["eviction: "+c.name], evict.Simulate(pod, selecting, now), c.name)
	}
}

func drawBudget(t *rapid.T) (spec string, all []*kube.Pod) {
	spec = fmt.Sprintf(`%q: %s, "unhealthyPodEvictionPolicy": %q`,
		rapid.SampledFrom([]string{"minAvailable", "maxUnavailable"}).Draw(t, "field"),
		rapid.SampledFrom([]string{`0`, `1`, `2`, `4`, `"30%"`, `"50%"`, `"100%"`}).Draw(t, "value"),
		rapid.SampledFrom([]string{"IfHealthyBudget", "AlwaysAllow"}).Draw(t, "policy"))
	return spec, replicasOf(t, rapid.SliceOfN(rapid.SampledFrom(pods("", "", "", unready, pending, terminating)), 1, 8).Draw(t, "pods")...)
}

func TestClaimsPredictARunOfEvictions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		spec, all := drawBudget(t)
		seen := budgetOver(t, "web", spec, len(all), all)
		stored, claimed, healthy := seen, 0, seen.Status.CurrentHealthy
		for _, pod := range all {
			answer, d := evict.Simulate(pod, budgets{stored}, now), evict.CheckBudgets(pod, budgets{seen}, claimed, false)
			require.Equal(t, answer.Code == 201, d.Verdict() == evict.Allow, summary(t, d))
			if answer.Code != 201 {
				continue
			}
			require.Equal(t, answer.Budget != nil, evict.SpendsBudget(pod, seen))
			if answer.Budget != nil {
				stored, claimed = answer.Budget, claimed+1
			}
			if pod.Ready() && !pod.Terminating() {
				healthy--
				require.GreaterOrEqual(t, healthy, seen.Status.DesiredHealthy)
			}
		}
	})
}

func TestASurgeIsJudgedWithItsReplacementReady(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		spec, all := drawBudget(t)
		today := budgets{budgetOver(t, "web", spec, len(all), all)}
		then := budgets{budgetOver(t, "web", spec, len(all), append(slices.Clone(all), podOf(t)))}
		for _, pod := range all {
			for claimed := range 3 {
				require.Equal(t, evict.CheckBudgets(pod, then, claimed, false).Verdict(), evict.CheckBudgets(pod, today, claimed, true).Verdict())
			}
		}
	})
}
