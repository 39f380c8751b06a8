package sim

import (
	"fmt"
	"slices"
)

// An Invariant is one of podmove's guarantees, as the world judges it: from the
// writes that reached the API server and from what was true when the controller
// decided on them, never from what the controller says of itself.
type Invariant string

// The invariants. Every run and every search judges all of them, but for those in [Scenario.Ignore].
const (
	// RoomFirst means that a reserving job touches its pod only while its Reservation
	// is fit for the replacement, and keeps that room until the replacement has come.
	RoomFirst Invariant = "RoomFirst"
	// NoRoundTrip means that a job's own Reservation cannot land on the pod's node, and that no
	// pod is evicted while the cluster shows that its replacement could not run on the reserved node.
	NoRoundTrip Invariant = "NoRoundTrip"
	// ThatPodOnly means that a job touches only the pod whose UID was given or first
	// seen, and that a pod has at most one active job.
	ThatPodOnly Invariant = "ThatPodOnly"
	// HonestEnd means that a job succeeds only after its pod has left and a new one
	// was Ready on another node, and that a move which worked does not fail.
	HonestEnd Invariant = "HonestEnd"
	// FinalIsFinal means that the controller never changes a final phase, and never
	// decides to touch the pod of a job that has ended, is paused or is deleted.
	FinalIsFinal Invariant = "FinalIsFinal"
	// AlwaysEnds means that no job outlives its deadline, and that the world comes to rest.
	AlwaysEnds Invariant = "AlwaysEnds"
	// NoLeak means that a job that ends or is deleted gives up its own Reservation
	// and its finalizer, and deletes no other Reservation.
	NoLeak Invariant = "NoLeak"
	// LimitsHold means that no job starts beyond a limit, and that a limit holds back
	// neither a job that is exempt from it nor one with no other job running.
	LimitsHold Invariant = "LimitsHold"
	// AlwaysSaysWhy means that each failure, and each wait of over ten seconds, is on
	// the job with a reason and a message, as is a replacement that is bound but not Ready.
	AlwaysSaysWhy Invariant = "AlwaysSaysWhy"
	// ForgetsNothing means that a job never takes its own eviction for a missing pod.
	// [Explore] also requires that crashes lead to no new outcome, except those that
	// come between a round of arbitration and its writes.
	ForgetsNothing Invariant = "ForgetsNothing"
	// TellsNoSecrets means that a Reservation, which every tenant may read, carries
	// none of its pod's environment, commands, secrets or private annotations.
	TellsNoSecrets Invariant = "TellsNoSecrets"
	// BudgetsHold means that pods leave through the Eviction API, unless another method was asked for.
	BudgetsHold Invariant = "BudgetsHold"
	// ReadyNeverDrops means that a surge evicts only once a new pod is available on
	// another node, and never lowers its workload's count of Ready pods.
	ReadyNeverDrops Invariant = "ReadyNeverDrops"
	// NoPodLeftReleased means that a pod taken out of its ReplicaSet has an owner at
	// all times, and in the end is either evicted or back as it was.
	NoPodLeftReleased Invariant = "NoPodLeftReleased"
)

// Invariants lists all the invariants.
func Invariants() []Invariant {
	return []Invariant{RoomFirst, NoRoundTrip, ThatPodOnly, HonestEnd, FinalIsFinal, AlwaysEnds, NoLeak, LimitsHold,
		AlwaysSaysWhy, ForgetsNothing, TellsNoSecrets, BudgetsHold, ReadyNeverDrops, NoPodLeftReleased}
}

// Error lets [errors.Is] ask whether an error is a [Violation] of this invariant.
func (i Invariant) Error() string { return string(i) }

// A Violation is a broken invariant, with the way to it.
type Violation struct {
	Invariant Invariant
	// Message says what happened, and to which objects.
	Message string
	// Trace leads from a new world of the same scenario to the violation: give it to
	// [World.Apply], then call [World.Check]. What a test did to the world by
	// Create, Patch, Delete and Send is not in it.
	Trace []Move

	story []entry // the trace, with what each move did
	final bool    // the trace is as short as it will get
}

// Error gives the message, then the trace as [ParseTrace] reads it, with what
// each move did as a comment. Of a long trace it gives only the end.
func (v *Violation) Error() string {
	return fmt.Sprintf("# %s is broken: %s\n%s", v.Invariant, v.Message, tell(v.story))
}

// Unwrap returns the invariant.
func (v *Violation) Unwrap() error { return v.Invariant }

// A flaw is a violation that becomes real if the write that has it lands.
type flaw struct {
	invariant Invariant
	message   string
}

// violate records the first violation.
func (w *World) violate(invariant Invariant, format string, args ...any) {
	if w.violation != nil || slices.Contains(w.scenario.Ignore, invariant) {
		return
	}
	w.violation = &Violation{Invariant: invariant, Message: fmt.Sprintf(format, args...)}
	w.trace.end()
}
