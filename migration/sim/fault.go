package sim

import (
	"math/bits"
	"strings"
)

// A Fault is a way in which the world can turn against the controller, or a set
// of such ways joined with |. Each fault has a target, which is the key of its [Move].
type Fault uint32

// The faults.
const (
	// Crash restarts the controller. It loses its unsent writes and its memory, and lists anew. No target.
	Crash Fault = 1 << iota
	// Lag stalls the cache of one kind. It then takes the changes one by one, or all at
	// once and so misses the states between. The target has only a kind.
	Lag
	// Delay moves the clock on while work is pending, as if everything were slow. No target.
	Delay

	// Conflict answers a job's next write with 409. The target of this and the
	// next three is the job, or none for a write of the arbiter.
	Conflict
	// TooManyRequests answers the next write with 429.
	TooManyRequests
	// ServerError answers the next write with 500.
	ServerError
	// LostReply carries out the next write, and loses the answer.
	LostReply

	// FailBind makes the binding of a pending pod fail after the scheduler has chosen its place.
	FailBind
	// LoseNode removes a node, and its pods with it.
	LoseNode

	// ExpireReservation makes a Reservation that has a node expire.
	ExpireReservation
	// DeleteReservation deletes a Reservation.
	DeleteReservation
	// TerminateReservation deletes a Reservation that a finalizer holds for a while.
	TerminateReservation
	// TakeReservation binds another pod to a Reservation: a stranger if that can
	// own it, and otherwise one more replica of the workload that does.
	TakeReservation

	// DeletePod deletes a pod gracefully.
	DeletePod
	// Namesake removes a pod at once, and puts another of the same name in its place.
	Namesake
	// NeverReady keeps a pod that is starting from ever being Ready.
	NeverReady

	// Rollout changes the pod template of a Deployment or a StatefulSet.
	Rollout
	// ScaleUp adds a replica to a Deployment, a StatefulSet or a ReplicaSet.
	ScaleUp
	// ScaleDown takes a replica away.
	ScaleDown
	// DeleteWorkload deletes a workload, and the garbage collector its pods.
	DeleteWorkload

	// EditJob changes a label of a job, so that every copy of it is stale.
	EditJob
	// RetargetJob points a job at another pod of the same controller.
	RetargetJob
	// PauseJob sets spec.paused, which the user clears again later.
	PauseJob
	// AbortJob writes the phase Aborted.
	AbortJob
	// DeleteJob deletes a job.
	DeleteJob
)

// Sets of faults.
const (
	// ControllerFaults disturb only what the controller sees and sends. Given time, every job gets past them.
	ControllerFaults = Crash | Lag | Delay | sendFaults
	// AllFaults is every fault.
	AllFaults = DeleteJob<<1 - 1

	sendFaults = Conflict | TooManyRequests | ServerError | LostReply
)

var faultNames = [...]string{"Crash", "Lag", "Delay", "Conflict", "TooManyRequests", "ServerError", "LostReply",
	"FailBind", "LoseNode", "ExpireReservation", "DeleteReservation", "TerminateReservation", "TakeReservation",
	"DeletePod", "Namesake", "NeverReady", "Rollout", "ScaleUp", "ScaleDown", "DeleteWorkload",
	"EditJob", "RetargetJob", "PauseJob", "AbortJob", "DeleteJob"}

// Split lists the single faults of a set.
func (f Fault) Split() []Fault {
	var single []Fault
	for f &= AllFaults; f != 0; f &= f - 1 {
		single = append(single, f&-f)
	}
	return single
}

// String names the faults, as in "Crash|Lag".
func (f Fault) String() string {
	var names []string
	for _, single := range f.Split() {
		names = append(names, faultNames[bits.TrailingZeros32(uint32(single))])
	}
	if names == nil {
		return "none"
	}
	return strings.Join(names, "|")
}

func faultNamed(name string) Fault {
	for i, known := range faultNames {
		if name == known {
			return 1 << i
		}
	}
	return 0
}

// refusal is what the controller hears of a write that meets the fault.
func (f Fault) refusal() error {
	switch f {
	case Conflict:
		return refuse(statusConflict, "the object has been modified")
	case TooManyRequests:
		return refuse(statusTooManyRequests, "the server has too many requests")
	case ServerError:
		return refuse(statusInternalServerError, "the server has an internal error")
	case LostReply:
		return refuse(0, "the connection was lost")
	}
	return nil
}
