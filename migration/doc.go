// Package migration moves a Kubernetes pod to another node without gambling on
// the outcome. It is the state machine of Koordinator's PodMigrationJob as pure
// functions: the caller does the I/O, and brings the time.
//
// A [Job] names a pod and a [Mode]. [Arbitrate] decides which jobs may start, under
// the protections, budgets and limits of a [Config]. [Step] then takes each job
// through its stages, one write at a time:
//
//	ReservationFirst   reserve room → evict → replacement bound → Ready
//	SurgeFirst         (reserve room) → release → replacement Ready → evict
//	EvictDirectly      evict → pod gone
//
// # Writing a controller
//
// Feed a [cluster.State] from your informers. In one serial loop, call
// [Ledger.Arbitrate] and send each admission's patch. For every job, whenever
// something changed:
//
//	obs := migration.Observe(state, job)
//	res := migration.Step(cfg, job, obs, now)
//
// and do what the [Result] says, in the order that it gives. [Patch] and [Action]
// encode themselves as API calls, so any HTTP client will do. The package's example
// is a whole loop.
//
// Nothing is kept between calls. What a restarted controller needs is on the job,
// every write to it is version-checked, and whatever cannot be undone is preceded
// by such a write and by a live read. Caches may lag and calls may fail.
//
// # Asking first
//
// A descheduler asks [Round.Check] whether a pod may move now, and creates the job
// from [NewJob] if so. A refusal is data: each reason has a stable code, and a
// message that names the way out.
//
// # Values
//
// No function here changes its input, and results may share memory with it, so
// treat objects as immutable once handed over. Times are whole seconds.
package migration
