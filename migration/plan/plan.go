package plan

import (
	"time"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

// Options say what to drain. Only Nodes is needed.
type Options struct {
	// Nodes names the nodes to drain. The plan takes them as cordoned.
	Nodes []string
	// Selector limits the drain to the pods that it matches. Nil means all.
	Selector *kube.LabelSelector
	// Mode is the only mode to use. Empty means the safest that works for each pod.
	Mode migration.Mode
	// Jobs are the stored jobs, finished ones too. They count against limits and
	// rates, and a pod that has an unfinished job gets no second one. The drain
	// waits for those that are about to move their pods.
	Jobs []*migration.Job
	// Startup is how long a replacement takes to become Ready. Default: 10s.
	Startup time.Duration
}

// A Plan says what becomes of each pod on the drained nodes. Each of them is in
// exactly one of Moves, Blocked, Staying and Leaving.
type Plan struct {
	// Nodes are the drained nodes, by name. Cordon them before creating the jobs.
	Nodes []string
	// Moves are ordered by wave, and then by namespace and name.
	Moves []Move
	// Blocked are the pods that should move and cannot, by namespace and name.
	Blocked []Blocked
	// Staying are the pods that a drain leaves alone, by namespace and name.
	Staying []Staying
	// Leaving are the pods that are terminating already, by namespace and name.
	Leaving []*kube.Pod
	// Waves is the wave of the last move.
	Waves int
	// Duration estimates the time from creating the jobs until the last pod is gone.
	Duration time.Duration
}

// A Move takes one pod off a drained node.
type Move struct {
	Pod *kube.Pod
	// From is the pod's node and To its replacement's. To is empty for a pod that
	// nothing recreates.
	From, To string
	Mode     migration.Mode
	// Forecast marks a move that reserves no room and so cannot be steered: To is
	// where the scheduler is expected to put the replacement.
	Forecast bool
	// Wave counts from 1. The moves of one wave may all be under way at once.
	Wave int
	// Start and End are estimates, counted from the creation of the jobs. The pod
	// may still be shutting down at End.
	Start, End time.Duration
	// Job makes the move. It has a name, and is ready to be created.
	Job *migration.Job
}

// A Blocked pod cannot be moved as things are.
type Blocked struct {
	Pod *kube.Pod
	// Code is one of this package's, of package migration or of package evict.
	Code evict.Code
	// Message names the blocker and what would lift it.
	Message string
}

// The codes that planning adds. A pod that has nowhere to go is blocked with
// [migration.CodeNoNodeFits].
const (
	// CodeComesBack blocks a pod that tolerates the cordon and cannot be steered.
	CodeComesBack = "ComesBack"
)

// A Staying pod is not meant to move.
type Staying struct {
	Pod    *kube.Pod
	Reason StayReason
}

// A StayReason says why a drain leaves a pod alone.
type StayReason string

// The reasons to stay.
const (
	DaemonSet   StayReason = "DaemonSet"   // a DaemonSet runs it on this very node
	Mirror      StayReason = "Mirror"      // it is a mirror or static pod, which the kubelet runs
	Finished    StayReason = "Finished"    // it has succeeded or failed, and takes no room
	NotSelected StayReason = "NotSelected" // [Options.Selector] does not match it
)

// Jobs returns the moves' jobs in the order in which to create them: a job comes
// after those that it waits for.
func (p *Plan) Jobs() []*migration.Job {
	jobs := make([]*migration.Job, len(p.Moves))
	for i := range p.Moves {
		jobs[i] = p.Moves[i].Job
	}
	return jobs
}
