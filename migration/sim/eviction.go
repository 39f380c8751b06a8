package sim

import (
	"maps"
	"time"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

const conditionDisrupted = "DisruptionTarget"

// evict is the Eviction API.
func (w *World) evict(key kube.Key, body []byte) error {
	var request struct {
		Metadata      kube.ObjectMeta    `json:"metadata"`
		DeleteOptions kube.DeleteOptions `json:"deleteOptions"`
	}
	if err := decode(&request, body); err != nil {
		return refuse(statusBadRequest, "evict %v: %v", key, err)
	}
	if request.Metadata.Name != key.Name {
		return refuse(statusBadRequest, "name in URL does not match name in Eviction object")
	}
	pod, _ := w.Get(key).(*kube.Pod)
	if pod == nil {
		return notFound(key)
	}
	answer := evict.Simulate(pod, w.cluster.Budgets(pod), w.Now())
	if answer.Code != statusCreated {
		return refuse(answer.Code, "%s", answer.Message)
	}
	// The disruption is spent even if a precondition then fails.
	if spent := answer.Budget; spent != nil && len(request.DeleteOptions.DryRun) == 0 {
		w.write(w.Get(spent.Key()), spent)
	}
	return w.delete(key, &request.DeleteOptions,
		kube.Condition{Type: conditionDisrupted, Status: kube.ConditionTrue, Reason: "EvictionByEvictionAPI", Message: "Eviction API: evicting"})
}

// recount is the disruption controller.
func (w *World) recount(key kube.Key) turn {
	old, _ := w.Get(key).(*kube.PodDisruptionBudget)
	if old == nil {
		return turn{}
	}
	var t turn
	next := migration.CountBudget(w.cluster, old, w.Now())
	for _, at := range next.Status.DisruptedPods {
		const patience = 2 * time.Minute // for an evicted pod that does not go
		// A budget that cannot be counted keeps its entries past their time.
		if lapse := at.Time().Add(patience + time.Second); lapse.After(w.Now()) {
			t.wake = earlier(t.wake, lapse)
		}
	}
	if a, b := old.Status, next.Status; a == nil || !maps.Equal(a.DisruptedPods, b.DisruptedPods) ||
		a.ObservedGeneration != b.ObservedGeneration || a.DisruptionsAllowed != b.DisruptionsAllowed ||
		a.CurrentHealthy != b.CurrentHealthy || a.DesiredHealthy != b.DesiredHealthy || a.ExpectedPods != b.ExpectedPods {
		t.do = func() { w.write(old, next) }
	}
	return t
}
