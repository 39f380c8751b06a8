package evict_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration/kube"
)

// replica is a Ready pod of the ReplicaSet web.
func replica(name string) *kube.Pod {
	pod := &kube.Pod{ObjectMeta: kube.ObjectMeta{
		Namespace: "shop", Name: name,
		OwnerReferences: []kube.OwnerReference{{Kind: "ReplicaSet", Name: "web"}},
	}}
	pod.Status.Conditions = []kube.Condition{{Type: "Ready", Status: kube.ConditionTrue}}
	return pod
}

func ExampleCheck() {
	pod := replica("web-1")
	pod.Annotations = map[string]string{"karpenter.sh/do-not-disrupt": "2h"}
	pod.Status.StartTime = kube.At(time.Date(2026, 3, 1, 11, 0, 0, 0, time.UTC))
	policy := &evict.Policy{Namespaces: evict.Namespaces{Exclude: []string{"shop"}}}

	d := evict.Check(policy, pod, evict.Facts{Now: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)})
	fmt.Println(d.Verdict())
	for _, r := range d.Reasons {
		fmt.Println(r.Verdict, r)
	}
	// Output:
	// Deny
	// Deny Namespaces: pod shop/web-1 is in a namespace that namespaces.exclude lists
	// Wait DoNotDisrupt: the annotation karpenter.sh/do-not-disrupt protects pod shop/web-1 until 2026-03-01T13:00:00Z
}

func ExampleCheckFunc() {
	leaderStays := func(pod *kube.Pod, _ evict.Facts) evict.Reason {
		if pod.Labels["role"] == "leader" {
			return evict.NewReason(evict.Wait, "Leader", pod.Name+" is the leader: hand over first")
		}
		return evict.Reason{}
	}
	pod := replica("web-1")
	pod.Labels = map[string]string{"role": "leader"}

	fmt.Println(evict.Check(&evict.Policy{Checks: []evict.CheckFunc{leaderStays}}, pod, evict.Facts{}))
	// Output: web-1 is the leader: hand over first
}

func ExampleCheckBudgets() {
	pods := []*kube.Pod{replica("web-1"), replica("web-2"), replica("web-3")}
	budget := &kube.PodDisruptionBudget{ObjectMeta: kube.ObjectMeta{Name: "web"}}
	budget.Status = &kube.PodDisruptionBudgetStatus{DisruptionsAllowed: 2}

	claimed := 0
	for _, pod := range pods {
		d := evict.CheckBudgets(pod, []*kube.PodDisruptionBudget{budget}, claimed, false)
		if d.Verdict() == evict.Allow && evict.SpendsBudget(pod, budget) {
			claimed++
		}
		fmt.Println(pod.Name, d)
	}
	// Output:
	// web-1 allowed
	// web-2 allowed
	// web-3 the PodDisruptionBudget web lets 2 go, and other moves have claimed 2
}

func ExampleCheckLimits() {
	noon := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	facts := evict.Facts{Now: noon.Add(time.Minute), Workload: kube.Key{Kind: "Deployment", Namespace: "shop", Name: "web"}, Replicas: 30}

	// By default 30 replicas may start 3 moves in 5 minutes, evenly spaced.
	d := evict.CheckLimits(&evict.Policy{}, replica("web-2"), facts, evict.Load{Workload: 1, WorkloadStarts: []time.Time{noon}})
	fmt.Println(d.Verdict(), d.First().Code, d.First().Until.Format(time.TimeOnly))
	// Output: Wait WorkloadRateLimit 12:01:40
}

func ExampleRankOf() {
	pods := []*kube.Pod{replica("leader"), replica("follower")}
	pods[0].Annotations = map[string]string{"controller.kubernetes.io/pod-deletion-cost": "100"}

	slices.SortFunc(pods, func(a, b *kube.Pod) int { return evict.RankOf(a).Compare(evict.RankOf(b)) })
	fmt.Println(pods[0].Name, "moves first")
	// Output: follower moves first
}
