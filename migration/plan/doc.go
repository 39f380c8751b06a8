// Package plan works out which jobs drain some nodes, in what order, and what
// blocks the rest.
//
// [Drain] is a pure function of a [cluster.State]. To carry a [Plan] out, cordon
// its nodes and create its jobs; the controller needs no knowledge of the plan.
//
// # Destinations
//
// Each move is tried on the cluster as the stored jobs and the moves before it
// leave it, so room, host ports, spread and anti-affinity are never counted twice.
// The pods with the fewest choices go first.
//
// For a pod that then fits nowhere, pods that are planned
// already are swapped to other nodes. Packing is a hard problem and the search is
// bounded, so in a very full cluster it can miss a way that exists.
//
// # Modes
//
// Each pod gets the first of SurgeFirst, ReservationFirst and EvictDirectly that
// the rules allow and for which there is a node. A move that reserves room is
// steered to its node by [migration.AnnotationTargetNode]. Any other is marked
// [Move.Forecast]: the scheduler chooses, and the plan can only foresee that.
//
// # Order and time
//
// Where the order of two moves matters, the later job names the earlier in
// [migration.AnnotationAfter]. All else is left to arbitration. The waves come
// from putting the jobs before a [migration.Round], so they keep to the limits,
// rates and budgets that the controller applies. The controller does not wait for
// a wave to end, and is mostly faster than the estimate.
//
// A plan assumes that the cluster changes only by its moves, and that each
// replacement becomes Ready. If that proves wrong the jobs are as safe as any
// other, since each checks again before it evicts.
package plan
