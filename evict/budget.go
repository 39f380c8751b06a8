package evict

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/podmove/podmove/migration/kube"
)

// CheckBudgets says whether the Eviction API would let the pod go. selecting are
// the budgets that select it, and claimed is how many disruptions of that budget
// are promised to other moves and not yet made. With surge, the budget is judged
// as it will be once the replacement is Ready. A budget without a status allows
// nothing: see [BudgetStatus]. All the reasons wait.
func CheckBudgets(pod *kube.Pod, selecting []*kube.PodDisruptionBudget, claimed int, surge bool) Decision {
	o := objections{pod: pod}
	switch rule(pod, selecting, claimed, surge) {
	case free, spends:
	case ambiguous:
		names := make([]string, len(selecting))
		for i, b := range selecting {
			names[i] = b.Name
		}
		slices.Sort(names)
		o.add(Wait, CodeMultipleBudgets, "the PodDisruptionBudgets %[2]s select pod %[1]s, and the Eviction API takes only one: narrow their selectors").
			about(strings.Join(names, ", "))
	case stale:
		o.add(Wait, CodeDisruptionBudget, "Kubernetes has not counted the pods of the PodDisruptionBudget %[2]s since it changed: "+
			"if that lasts, give it a whole number as minAvailable").about(selecting[0].Name)
	case corrupt:
		o.add(Wait, CodeDisruptionBudget, "the PodDisruptionBudget %[2]s has a status that the Eviction API refuses: check that the disruption controller runs").
			about(selecting[0].Name)
	case spent:
		o.spent(selecting[0], claimed)
	}
	return Decision{o.reasons}
}

func (o *objections) spent(b *kube.PodDisruptionBudget, claimed int) {
	var w wording
	count, limit := int(b.Status.CurrentHealthy), int(b.Status.DesiredHealthy)
	switch {
	case b.Status.DisruptionsAllowed > 0:
		w, count, limit = "the PodDisruptionBudget %[2]s lets %[4]d go, and other moves have claimed %[3]d", claimed, int(b.Status.DisruptionsAllowed)
	case b.Status.ExpectedPods <= 0:
		w = "the PodDisruptionBudget %[2]s cannot tell how many pods to expect: give it a whole number as minAvailable"
	case count > limit:
		w = "the PodDisruptionBudget %[2]s allows no disruption: an eviction is under way, or Kubernetes cannot count its pods"
	default:
		w = "the PodDisruptionBudget %[2]s needs %[4]d healthy and has %[3]d: add a replica, or relax it"
	}
	o.add(Wait, CodeDisruptionBudget, w).about(b.Name).numbers(count, limit)
}

// SpendsBudget reports whether evicting the pod takes a disruption from b, which selects it.
func SpendsBudget(pod *kube.Pod, b *kube.PodDisruptionBudget) bool {
	return guarded(pod) && !excused(pod, b, statusOf(b).CurrentHealthy)
}

// An Answer is the Eviction API's, as far as budgets decide it.
type Answer struct {
	// Code is the HTTP status: 201 when the eviction may go on, else 403, 429 or 500.
	Code int
	// Message is the API server's for a refusal. Cause is, for a 429, that of
	// its cause of type DisruptionBudget.
	Message, Cause string
	// RetryAfter is the pause that a 429 asks for, if any.
	RetryAfter time.Duration
	// Budget, unless nil, is the budget with the disruption spent. The API server
	// stores it before it checks the request's preconditions.
	Budget *kube.PodDisruptionBudget
}

// Simulate answers a request to evict the pod as the API server does. It is for
// simulators and fake servers, and shares its rules with [CheckBudgets].
func Simulate(pod *kube.Pod, selecting []*kube.PodDisruptionBudget, now time.Time) Answer {
	const violates = "Cannot evict pod as it would violate the pod's disruption budget."
	r := rule(pod, selecting, 0, false)
	if r == free {
		return Answer{Code: 201}
	}
	b := *selecting[0]
	switch r {
	case ambiguous:
		return Answer{Code: 500, Message: "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support."}
	case stale:
		return Answer{Code: 429, Message: violates, RetryAfter: 10 * time.Second,
			Cause: "The disruption budget " + b.Name + " is still being processed by the server."}
	case corrupt:
		problem := "DisruptedPods map too big - too many evictions not confirmed by PDB controller"
		if b.Status.DisruptionsAllowed < 0 {
			problem = "pdb disruptions allowed is negative"
		}
		return Answer{Code: 403, Message: fmt.Sprintf("poddisruptionbudget.policy %q is forbidden: %s", b.Name, problem)}
	case spent:
		cause := "does not allow evicting pods currently"
		if b.Status.CurrentHealthy <= b.Status.DesiredHealthy {
			cause = fmt.Sprintf("needs %d healthy pods and has %d currently", b.Status.DesiredHealthy, b.Status.CurrentHealthy)
		}
		return Answer{Code: 429, Message: violates, Cause: "The disruption budget " + b.Name + " " + cause}
	}
	status := *b.Status
	status.DisruptionsAllowed--
	status.DisruptedPods = make(map[string]kube.Time, len(status.DisruptedPods)+1)
	maps.Copy(status.DisruptedPods, b.Status.DisruptedPods)
	status.DisruptedPods[pod.Name] = kube.At(now)
	b.Status = &status
	return Answer{Code: 201, Budget: &b}
}

// A ruling is what the Eviction API makes of a pod's budgets.
type ruling uint8

const (
	free      ruling = iota // the pod goes, at no cost
	spends                  // it goes, for one disruption
	ambiguous               // several budgets select it
	stale                   // the status is missing, or of an older spec
	corrupt                 // the status is out of bounds
	spent                   // no disruption is left
)

// maxDisrupted is the API server's bound on status.disruptedPods.
const maxDisrupted = 2000

func rule(pod *kube.Pod, selecting []*kube.PodDisruptionBudget, claimed int, surge bool) ruling {
	switch {
	case len(selecting) == 0 || !guarded(pod):
		return free
	case len(selecting) > 1:
		return ambiguous
	}
	b := selecting[0]
	status := statusOf(b)
	healthy, allowed := status.CurrentHealthy, int(status.DisruptionsAllowed)
	if surge {
		if allowed > 0 || allowed == 0 && healthy == status.DesiredHealthy && status.ExpectedPods > 0 {
			allowed++
		}
		healthy++
	}
	switch {
	case excused(pod, b, healthy):
		return free
	case b.Status == nil || status.ObservedGeneration < b.Generation:
		return stale
	case allowed < 0 || len(status.DisruptedPods) > maxDisrupted:
		return corrupt
	case allowed <= max(claimed, 0):
		return spent
	}
	return spends
}

// guarded reports whether budgets apply to the pod at all.
func guarded(pod *kube.Pod) bool {
	return !pod.Finished() && !pod.Terminating() && pod.Status.Phase != kube.PodPending
}

// excused reports whether b lets the pod go for being unready.
func excused(pod *kube.Pod, b *kube.PodDisruptionBudget, healthy int32) bool {
	desired := statusOf(b).DesiredHealthy
	return !pod.Ready() && (b.Spec.UnhealthyPodEvictionPolicy == "AlwaysAllow" || healthy >= desired && desired > 0)
}
