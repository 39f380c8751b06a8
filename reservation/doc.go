// Package reservation models Koordinator's Reservation: room on a node, held for
// pods that are yet to come. Its functions do no I/O and change no argument; one
// that returns a Reservation returns a copy, or the same pointer if nothing changed.
//
// # Making one
//
// [ForPod] builds the Reservation for moving a pod: as large as the pod, owned by
// its controller, kept off its node, and holding nothing that scheduling does not
// need. A user's [Template] can override any part of it.
//
// # Relying on one
//
// Three questions are easily confused:
//
//   - Does it hold room? [Reservation.Available]. One that is being deleted still does.
//   - Could a pod take it now? [Reservation.Usable]. One that is being deleted
//     cannot be taken, and an eviction that counts on it strands the pod.
//   - Is it right for this pod? [Reservation.Holds].
//
// [FromPod] lets you ask the same of a pod in Koordinator's operating mode.
//
// # Playing the scheduler
//
// The rest predicts what Koordinator's scheduler does. It fits the
// [Reservation.ReservePod] to a node, and records the outcome with [Bind] or
// [MarkUnschedulable]. For each pod it reads a [Demand] and tries it against every
// [Reservation.Matchable] one. [Allocate] and [Assign] record the choice on the two
// objects, and [Sync] keeps the status current until the Reservation ends:
//
//	Pending ── Bind ──▶ Available ── Allocate, Sync ──▶ Succeeded
//	                        └─────── Sync, Expire ────▶ Failed
//
// Choosing among nodes and Reservations needs the whole cluster, and is the work
// of package cluster.
//
// # Nil
//
// A nil Reservation is one that does not exist, as a lookup returns it. It is not
// available, matchable or usable, and owns, holds and matches no pod. [Allocate]
// refuses it, and Bind, MarkUnschedulable, Expire and Sync return nil for it. Anywhere else,
// a pointer must not be nil unless the function's comment says so.
package reservation
