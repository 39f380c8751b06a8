// Package evict decides whether a pod may move, and says why not.
//
// It takes plain facts and never a cluster. Package migration gathers the facts
// and keeps the counts; use this package alone when you have your own.
//
// There are three questions, and each is answered by a [Decision] that holds
// every [Reason] against the move, not only the first:
//
//   - [Check]: is this pod protected? It applies the rules of Koordinator and of
//     the descheduler's DefaultEvictor, Karpenter's and the cluster autoscaler's
//     annotations, and the caller's own [CheckFunc] values.
//   - [CheckBudgets]: would the Eviction API let it go, after the moves that have
//     been promised already?
//   - [CheckLimits]: is one more move within the limits and the rate limits?
//
// A reason is [Deny] when someone has to change something, and [Wait] when the
// obstacle may go away by itself; [Reason.Until] says when, where that is known.
// Programs switch on its [Code]. Its message is for people, and is formatted only
// when asked for.
//
// A [Policy] configures all of this, and its zero value is safe. [Bypass] reads
// the annotation that waives rules for one pod or one job. When more pods want to
// move than may, [RankOf] says which go first.
//
// [BudgetStatus] and [Simulate] stand in for the disruption controller and the
// Eviction API, where there is no cluster to ask.
//
// Every function is pure, and changes none of its arguments. A nil Policy means the
// defaults. A pointer to a pod or a budget, in a list too, must not be nil unless
// the function's comment says so.
package evict
