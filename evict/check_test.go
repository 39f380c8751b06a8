package evict_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration/kube"
)

const (
	doNotDisrupt = "karpenter.sh/do-not-disrupt"
	safeToEvict  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	safeVolumes  = safeToEvict + "-local-volumes"
	evictionCost = "scheduling.koordinator.sh/eviction-cost"
	preferToStay = "descheduler.alpha.kubernetes.io/prefer-no-eviction"
	fastOnly     = `{"podProtections": {"extraEnabled": ["PodsWithPVC"], "config": {"PodsWithPVC": {"protectedStorageClasses": [{"name": "fast"}]}}}}`
	byTeam       = `{"namespaceLabelSelector": {"matchLabels": {"team": "a"}}}`
)

// A protection is a row of the table that both the test and the generators read.
type protection struct {
	name, policy string
	pod          []string
	facts        string
	want         string
}

func pods(changes ...string) []string { return changes }

func classed(class string) string {
	return `{"Claims": [{"metadata": {"name": "data"}, "spec": {"storageClassName": ` + class + `}}]}`
}

var protections = []protection{
	{name: "a plain replica"},
	{name: "mirror", pod: pods(annotated("kubernetes.io/config.mirror", "")), want: "Deny MirrorPod"},
	{name: "static", pod: pods(annotated("kubernetes.io/config.source", "file")), want: "Deny StaticPod"},
	{name: "from the API", pod: pods(annotated("kubernetes.io/config.source", "api"))},
	{name: "terminating", pod: pods(terminating), want: "Deny Terminating"},

	{name: "bare", pod: pods(bare), want: "Deny BarePods"},
	{name: "bare, allowed", policy: `{"evictAllBarePods": true}`, pod: pods(bare)},
	{name: "bare and running", policy: `{"evictFailedBarePods": true}`, pod: pods(bare), want: "Deny BarePods"},
	{name: "bare and failed", pod: pods(bare, failed), want: "Deny BarePods"},
	{name: "bare and failed, allowed", policy: `{"evictFailedBarePods": true}`, pod: pods(bare, failed)},
	{name: "bare and failed, listed", policy: `{"podProtections": {"defaultDisabled": ["FailedBarePods"]}}`, pod: pods(bare, failed)},
	{name: "daemon", pod: pods(daemon), want: "Deny DaemonSet"},
	{name: "daemon, allowed", policy: `{"evictDaemonSetPods": true}`, pod: pods(daemon)},
	{name: "daemon, listed", policy: `{"podProtections": {"defaultDisabled": ["DaemonSetPods"]}}`, pod: pods(daemon)},

	{name: "critical", pod: pods(critical), want: "Deny SystemCritical"},
	{name: "just below critical", pod: pods(`{"spec": {"priority": 1999999999}}`)},
	{name: "critical, allowed", policy: `{"evictSystemCriticalPods": true, "priorityThreshold": {"value": 5}}`, pod: pods(critical)},
	{name: "critical, skipped", policy: `{"skipEvictionGates": ["SystemCritical"], "priorityThreshold": {"value": 5}}`, pod: pods(critical)},
	{name: "critical, listed", policy: `{"podProtections": {"defaultDisabled": ["SystemCriticalPods"]}}`, pod: pods(critical)},
	{name: "at the threshold", policy: `{"priorityThreshold": {"value": 5}}`, pod: pods(`{"spec": {"priority": 5}}`), want: "Deny PriorityThreshold"},
	{name: "below the threshold", policy: `{"priorityThreshold": {"value": 5}}`, pod: pods(`{"spec": {"priority": 4}}`)},
	{name: "no priority", policy: `{"priorityThreshold": {"value": -5}}`},
	{name: "threshold by name", policy: `{"priorityThreshold": {"name": "high"}}`, pod: pods(`{"spec": {"priority": 5}}`),
		facts: `{"PriorityClass": {"metadata": {"name": "high"}, "value": 5}}`, want: "Deny PriorityThreshold"},
	{name: "below a named threshold", policy: `{"priorityThreshold": {"name": "high"}}`, pod: pods(`{"spec": {"priority": 5}}`),
		facts: `{"PriorityClass": {"metadata": {"name": "high"}, "value": 6}}`},
	{name: "missing class", policy: `{"priorityThreshold": {"name": "high"}}`, pod: pods(`{"spec": {"priority": 5}}`), want: "Wait PriorityThreshold"},

	{name: "emptyDir", pod: pods(scratch), want: "Deny LocalStorage"},
	{name: "hostPath", pod: pods(`{"spec": {"volumes": [{"name": "h", "hostPath": {}}]}}`), want: "Deny LocalStorage"},
	{name: "emptyDir, allowed", policy: `{"evictLocalStoragePods": true}`, pod: pods(scratch)},
	{name: "emptyDir, listed", policy: `{"podProtections": {"defaultDisabled": ["PodsWithLocalStorage"]}}`, pod: pods(scratch)},
	{name: "emptyDir, safe pod", pod: pods(scratch, annotated(safeToEvict, "true"))},
	{name: "emptyDir, safe volume", pod: pods(scratch, annotated(safeVolumes, "cache,tmp"))},
	{name: "emptyDir, other volume", pod: pods(scratch, annotated(safeVolumes, "tmp2")), want: "Deny LocalStorage"},
	{name: "a safe pod is still bare", pod: pods(bare, annotated(safeToEvict, "true")), want: "Deny BarePods"},

	{name: "claim", pod: pods(claiming)},
	{name: "claim, protected", policy: `{"ignorePvcPods": true}`, pod: pods(claiming), facts: classed(`"slow"`), want: "Deny PVC"},
	{name: "protected class", policy: fastOnly, pod: pods(claiming), facts: classed(`"fast"`), want: "Deny PVC"},
	{name: "other class", policy: fastOnly, pod: pods(claiming), facts: classed(`"slow"`)},
	{name: "empty class", policy: fastOnly, pod: pods(claiming), facts: classed(`""`), want: "Deny PVC"},
	{name: "no class", policy: fastOnly, pod: pods(claiming), facts: classed(`null`), want: "Deny PVC"},
	{name: "missing claim", policy: fastOnly, pod: pods(claiming), want: "Deny PVC"},
	{name: "devices", policy: `{"podProtections": {"extraEnabled": ["PodsWithResourceClaims"]}}`,
		pod: pods(`{"spec": {"resourceClaims": [{"name": "gpu"}]}}`), want: "Deny ResourceClaims"},
	{name: "no budget", policy: `{"ignorePodsWithoutPDB": true}`, want: "Deny NoBudget"},
	{name: "no budget, listed", policy: `{"podProtections": {"extraEnabled": ["PodsWithoutPDB"]}}`, want: "Deny NoBudget"},
	{name: "a budget", policy: `{"ignorePodsWithoutPDB": true}`, facts: `{"Budgeted": true}`},

	{name: "selected", policy: `{"labelSelector": {"matchLabels": {"app": "web"}}}`},
	{name: "not selected", policy: `{"labelSelector": {"matchLabels": {"app": "db"}}}`, want: "Deny LabelSelector"},
	{name: "included", policy: `{"namespaces": {"include": ["shop"]}}`},
	{name: "not included", policy: `{"namespaces": {"include": ["lab"]}}`, want: "Deny Namespaces"},
	{name: "excluded", policy: `{"namespaces": {"exclude": ["shop"]}}`, want: "Deny Namespaces"},
	{name: "namespace selected", policy: byTeam, facts: `{"Namespace": {"metadata": {"labels": {"team": "a"}}}}`},
	{name: "namespace not selected", policy: byTeam, facts: `{"Namespace": {}}`, want: "Deny Namespaces"},
	{name: "namespace unknown", policy: byTeam, want: "Wait Namespaces"},
	{name: "the pod's annotation leaves namespace labels", policy: byTeam, facts: `{"Namespace": {}, "Waiver": 1}`, want: "Deny Namespaces"},

	{name: "one replica", facts: `{"Replicas": 1}`, want: "Deny ExpectedReplicas"},
	{name: "scaled to zero", facts: `{"Replicas": 0}`, want: "Deny ExpectedReplicas"},
	{name: "one replica, surged", facts: `{"Replicas": 1, "StaysUp": true}`},
	{name: "one replica, allowed", policy: `{"skipCheckExpectedReplicas": true}`, facts: `{"Replicas": 1}`},
	{name: "two replicas", facts: `{"Replicas": 2}`},
	{name: "all may migrate", policy: `{"maxMigratingPerWorkload": "100%"}`, want: "Deny ExpectedReplicas"},
	{name: "all may be down", policy: `{"maxUnavailablePerWorkload": 9}`, want: "Deny ExpectedReplicas"},
	{name: "enough replicas", policy: `{"minReplicas": 5}`},
	{name: "too few replicas", policy: `{"minReplicas": 6}`, want: "Deny MinReplicas"},
	{name: "a replica is missing", policy: `{"minReplicas": 5}`, facts: `{"Pods": 4}`, want: "Wait MinReplicas"},

	{name: "old enough", policy: `{"minPodAge": "1h"}`},
	{name: "too young", policy: `{"minPodAge": "61m"}`, want: "Wait MinPodAge"},
	{name: "not started", policy: `{"minPodAge": "1s"}`, pod: pods(unstarted), want: "Wait MinPodAge"},

	{name: "greatest cost", pod: pods(annotated(evictionCost, "2147483647")), want: "Deny EvictionCost"},
	{name: "great cost", pod: pods(annotated(evictionCost, "2147483646"))},
	{name: "prefers to stay", pod: pods(annotated(preferToStay, ""))},
	{name: "must stay", policy: `{"noEvictionPolicy": "Mandatory"}`, pod: pods(annotated(preferToStay, "")), want: "Deny PreferNoEviction"},
	{name: "do not disrupt", pod: pods(annotated(doNotDisrupt, "true")), want: "Deny DoNotDisrupt"},
	{name: "do not disrupt, finished", pod: pods(annotated(doNotDisrupt, "true"), failed)},
	{name: "do not disrupt, false", pod: pods(annotated(doNotDisrupt, "false"))},
	{name: "do not disrupt yet", pod: pods(annotated(doNotDisrupt, "2h")), want: "Wait DoNotDisrupt"},
	{name: "do not disrupt, lapsed", pod: pods(annotated(doNotDisrupt, "1h"))},
	{name: "do not disrupt, not started", pod: pods(annotated(doNotDisrupt, "1s"), unstarted), want: "Wait DoNotDisrupt"},
	{name: "do not disrupt, negative", pod: pods(annotated(doNotDisrupt, "-1h"), unstarted)},
	{name: "do not disrupt the node", facts: `{"Node": ` + annotated(doNotDisrupt, "true") + `}`, want: "Deny DoNotDisrupt"},
	{name: "a node takes no duration", facts: `{"Node": ` + annotated(doNotDisrupt, "9h") + `}`},
	{name: "not safe", pod: pods(annotated(safeToEvict, "false")), want: "Deny SafeToEvict"},
	{name: "safe on completion", pod: pods(annotated(safeToEvict, "on-completion")), want: "Wait SafeToEvict"},
	{name: "completed", pod: pods(annotated(safeToEvict, "on-completion"), failed)},

	{name: "every reason", policy: `{"minPodAge": "2h"}`, pod: pods(daemon, critical, scratch),
		want: "Deny DaemonSet, Deny SystemCritical, Deny LocalStorage, Wait MinPodAge"},
}

// combine lays the rows over one another.
func combine(t require.TestingT, rows ...protection) (*evict.Policy, *kube.Pod, evict.Facts) {
	base, err := json.Marshal(factsOf(5))
	require.NoError(t, err)
	policies, changes, facts := []string{}, []string{}, []string{string(base)}
	for _, row := range rows {
		policies, changes, facts = append(policies, row.policy), append(changes, row.pod...), append(facts, row.facts)
	}
	return overlay[evict.Policy](t, policies...), podOf(t, changes...), *overlay[evict.Facts](t, facts...)
}

func TestProtections(t *testing.T) {
	for _, row := range protections {
		t.Run(row.name, func(t *testing.T) {
			policy, pod, facts := combine(t, row)
			require.NoError(t, policy.Validate())
			assert.Equal(t, row.want, summary(t, evict.Check(policy, pod, facts)))
		})
	}
}

func drawCase(t *rapid.T) (*evict.Policy, *kube.Pod, evict.Facts) {
	return combine(t, rapid.SliceOfN(rapid.SampledFrom(protections), 3, 25).Draw(t, "rows")...)
}

func without(d evict.Decision, drop func(evict.Code) bool) evict.Decision {
	return evict.Decision{Reasons: slices.DeleteFunc(slices.Clone(d.Reasons), func(r evict.Reason) bool { return drop(r.Code) })}
}

func TestSkippingAGateDropsItsReasonsAndNoOthers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		policy, pod, facts := drawCase(t)
		all := evict.Check(policy, pod, facts)
		for _, gate := range []evict.Code{evict.CodeBarePods, evict.CodeSystemCritical, evict.CodePriorityThreshold, evict.CodeLocalStorage,
			evict.CodePVC, evict.CodeLabelSelector, evict.CodeNamespaces, evict.CodeExpectedReplicas, evict.CodeDoNotDisrupt, evict.CodeSafeToEvict} {
			skipping := *policy
			skipping.SkipEvictionGates = append(slices.Clone(policy.SkipEvictionGates), gate)
			want := without(all, func(c evict.Code) bool {
				return c == gate || gate == evict.CodeSystemCritical && c == evict.CodePriorityThreshold
			})
			require.Equal(t, summary(t, want), summary(t, evict.Check(&skipping, pod, facts)), gate)
		}
	})
}

func TestAWaiverLeavesOnlyThePodsThatCannotMove(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		policy, pod, facts := drawCase(t)
		want := without(evict.Check(policy, pod, facts), func(c evict.Code) bool {
			return c != evict.CodeMirrorPod && c != evict.CodeStaticPod && c != evict.CodeTerminating
		})
		facts.Waiver = evict.WaiveAll
		require.Equal(t, summary(t, want), summary(t, evict.Check(policy, pod, facts)))
		facts.Waiver, policy.NamespaceLabelSelector = evict.WaiveProtections, nil
		require.Equal(t, summary(t, want), summary(t, evict.Check(policy, pod, facts)))
	})
}

// A message that changed with the clock would be written to its job on every round.
func TestOnlyUntilChangesADecisionOverTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		policy, pod, facts := drawCase(t)
		before := evict.Check(policy, pod, facts)
		for _, later := range []time.Duration{time.Second, time.Minute - time.Second, time.Minute, time.Hour - time.Second, time.Hour} {
			facts.Now = now.Add(later)
			want := slices.DeleteFunc(slices.Clone(before.Reasons), func(r evict.Reason) bool { return !r.Until.IsZero() && !facts.Now.Before(r.Until) })
			require.Equal(t, fmt.Sprint(want), fmt.Sprint(evict.Check(policy, pod, facts).Reasons))
		}
	})
}

func TestBypass(t *testing.T) {
	meta := func(value string) *kube.ObjectMeta {
		return &kube.ObjectMeta{Annotations: map[string]string{evict.AnnotationEvict: value}}
	}
	assert.Equal(t, evict.WaiveNothing, evict.Bypass(nil, nil))
	assert.Equal(t, evict.WaiveNothing, evict.Bypass(&kube.ObjectMeta{}, &kube.ObjectMeta{}))
	for _, yes := range []string{"", "true", "no", "0", " false"} {
		assert.Equal(t, evict.WaiveProtections, evict.Bypass(meta(yes), nil), yes)
		assert.Equal(t, evict.WaiveProtections, evict.Bypass(meta(yes), meta("false")), yes)
		assert.Equal(t, evict.WaiveAll, evict.Bypass(meta("false"), meta(yes)), yes)
		assert.Equal(t, evict.WaiveAll, evict.Bypass(meta(yes), meta(yes)), yes)
	}
	for _, no := range []string{"false", "False", "FALSE"} {
		assert.Equal(t, evict.WaiveNothing, evict.Bypass(meta(no), meta(no)), no)
	}
}

func TestOwnChecks(t *testing.T) {
	policy := &evict.Policy{Checks: []evict.CheckFunc{
		func(*kube.Pod, evict.Facts) evict.Reason { return evict.Reason{} },
		nil,
		func(p *kube.Pod, f evict.Facts) evict.Reason {
			return evict.NewReason(evict.Wait, "Leader", fmt.Sprintf("%s leads %d, 100%%[1]s", p.Name, f.Replicas))
		},
	}}
	require.ErrorContains(t, policy.Validate(), "a check is nil")
	d := evict.Check(policy, podOf(t, scratch), factsOf(5))
	require.Equal(t, "Deny LocalStorage, Wait Leader", summary(t, d))
	assert.Equal(t, "Leader: web-1 leads 5, 100%[1]s", d.Reasons[1].String(), "a caller's text is no format")

	facts := factsOf(5)
	facts.Waiver = evict.WaiveProtections
	assert.Empty(t, evict.Check(policy, podOf(t), facts).Reasons)
}

func TestDecision(t *testing.T) {
	var d evict.Decision
	assert.Equal(t, evict.Allow, d.Verdict())
	assert.Equal(t, "allowed", d.String())

	d.Reasons = []evict.Reason{evict.NewReason(evict.Wait, "A", "a"), evict.NewReason(evict.Deny, "B", "b"), evict.NewReason(evict.Deny, "C", "c")}
	assert.Equal(t, evict.Deny, d.Verdict())
	assert.Equal(t, evict.Code("B"), d.First().Code)
	assert.Equal(t, "b; c; a", d.String())

	text, err := json.Marshal([]evict.Verdict{evict.Allow, evict.Wait, evict.Deny, 7})
	require.NoError(t, err)
	assert.JSONEq(t, `["Allow", "Wait", "Deny", "Verdict(7)"]`, string(text))
}

func TestValidateNamesTheKey(t *testing.T) {
	for text, key := range map[string]string{
		`{"priorityThreshold": {"value": 1, "name": "high"}}`:                            "priorityThreshold",
		`{"namespaces": {"include": ["a"], "exclude": ["b"]}}`:                           "namespaces",
		`{"labelSelector": {"matchExpressions": [{"key": "a", "operator": "Near"}]}}`:    "labelSelector",
		`{"namespaceLabelSelector": {"matchLabels": {"a b": "c"}}}`:                      "namespaceLabelSelector",
		`{"nodeSelector": "a in ("}`:                                                     "nodeSelector",
		`{"minReplicas": -1}`:                                                            "minReplicas",
		`{"minPodAge": "1 day"}`:                                                         "minPodAge",
		`{"minPodAge": "-1s"}`:                                                           "minPodAge",
		`{"noEvictionPolicy": "mandatory"}`:                                              "noEvictionPolicy",
		`{"podProtections": {"defaultDisabled": ["PodsWithPVC"]}}`:                       "podProtections.defaultDisabled[0]",
		`{"podProtections": {"extraEnabled": ["PodsWithPVC", "DaemonSetPods"]}}`:         "podProtections.extraEnabled[1]",
		strings.Replace(fastOnly, `["PodsWithPVC"]`, `[]`, 1):                            "podProtections.config.PodsWithPVC.protectedStorageClasses",
		strings.Replace(fastOnly, `fast`, `Fast`, 1):                                     "podProtections.config.PodsWithPVC.protectedStorageClasses[0].name",
		`{"priorityThreshold": {"name": "high "}}`:                                       "priorityThreshold.name",
		`{"namespaces": {"exclude": ["data", "Data"]}}`:                                  "namespaces.exclude[1]",
		`{"namespaces": {"exclude": ["data "]}}`:                                         "namespaces.exclude[0]",
		`{"namespaces": {"exclude": ["kube-*"]}}`:                                        "namespaces.exclude[0]",
		`{"namespaces": {"include": ["da.ta"]}}`:                                         "namespaces.include[0]",
		`{"namespaces": {"include": [""]}}`:                                              "namespaces.include[0]",
		`{"maxMigratingGlobally": -1}`:                                                   "maxMigratingGlobally",
		`{"maxMigratingPerNamespace": -1}`:                                               "maxMigratingPerNamespace",
		`{"maxMigratingPerNode": -1}`:                                                    "maxMigratingPerNode",
		`{"maxMigratingPerWorkload": "5"}`:                                               "maxMigratingPerWorkload",
		`{"maxUnavailablePerWorkload": "-1%"}`:                                           "maxUnavailablePerWorkload",
		`{"objectLimiters": {"workload": {"maxMigrating": 1}}}`:                          "objectLimiters.workload.duration",
		`{"objectLimiters": {"workload": {"duration": "5"}}}`:                            "objectLimiters.workload.duration",
		`{"objectLimiters": {"workload": {"duration": "5m", "burst": -1}}}`:              "objectLimiters.workload.burst",
		`{"objectLimiters": {"workload": {"duration": "5m", "maxMigrating": -1}}}`:       "objectLimiters.workload.maxMigrating",
		`{"objectLimiters": {"namespace": {"duration": "5m"}}}`:                          "objectLimiters.namespace.maxMigrating",
		`{"objectLimiters": {"namespace": {"duration": "5m", "maxMigrating": "10%"}}}`:   "objectLimiters.namespace.maxMigrating",
		`{"skipEvictionGates": ["NodeFit", "MaxMigratingGlobally", "DisruptionBudget"]}`: "skipEvictionGates[2]",
	} {
		err := overlay[evict.Policy](t, text).Validate()
		if assert.Error(t, err, text) {
			assert.True(t, strings.HasPrefix(err.Error(), key+": "), "%s: %v", text, err)
		}
	}
}

func TestAMalformedPolicyErrsTowardsHolding(t *testing.T) {
	policy := overlay[evict.Policy](t, `{"minPodAge": "soon", "maxMigratingPerWorkload": "few", "objectLimiters": {"workload": {"duration": "long"}}}`)
	assert.Equal(t, "Wait MinPodAge", summary(t, evict.Check(policy, podOf(t), factsOf(5))))
	assert.Equal(t, "Wait MaxMigratingPerWorkload, Wait WorkloadRateLimit",
		summary(t, evict.CheckLimits(policy, podOf(t), factsOf(5), evict.Load{WorkloadStarts: []time.Time{now}})))
}
