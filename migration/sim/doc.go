// Package sim is a Kubernetes cluster in virtual time, with a migration controller
// running in it. It is deterministic, needs no server, and runs the real
// [migration.Step] and [migration.Arbitrate] on the bytes of their real requests.
//
// Give [New] a [Scenario] with the objects of a cluster and some jobs, then call
// [World.Run]. The world plays the API server with its Eviction API and garbage
// collector, Koordinator's scheduler and the stock one, the controllers of
// Reservations, budgets, ReplicaSets, Deployments and StatefulSets, and the kubelets.
// A batch Job replaces lost pods up to its backoffLimit. Of any other owner the
// world knows only that it replaces them.
// An input may be partial: the world does not add the pods that it leaves out.
//
// # Faults and invariants
//
// All that happens is a [Move], and a [Fault] is one more kind of move: a crash, a
// lagging cache, a lost reply, a lost node, a user who aborts the job. After each
// move the world judges every [Invariant] from what happened in it. A [Violation]
// comes with a short trace, which [World.Apply] replays.
//
// There are three ways to choose the moves:
//
//   - [World.Run] takes them in order of time, with faults drawn from a seed.
//   - [Explore] takes all of them in every order, up to a number of faults.
//   - [World.Moves] and [World.Apply] leave the choice to you.
//
// # Your own controller or scheduler
//
// [Scenario.Reconcile] and [Scenario.Admit] replace podmove's controller with any
// function from a [View] to a [Plan] of API requests, and [Scenario.Schedule]
// replaces the choice of a node. They meet the same faults and invariants.
//
// # What it leaves out
//
// Schedulers do not preempt, and taints evict no pods. The status of a workload is
// not kept up to date, but for a batch Job's failures. Finished jobs and Reservations are kept.
package sim
