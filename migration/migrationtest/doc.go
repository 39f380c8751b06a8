// Package migrationtest has generators and a check for property tests, written
// with [rapid], of anything that moves pods.
//
// A whole test of a controller is:
//
//	func TestMyController(t *testing.T) {
//		rapid.Check(t, func(t *rapid.T) {
//			s := migrationtest.Scenario().Draw(t, "scenario")
//			s.Reconcile = myReconcile
//			migrationtest.Check(t, s)
//		})
//	}
//
// [Scenario] draws a small cluster with jobs, a configuration and faults. [Check]
// runs it in package sim, which judges every guarantee. If one is broken, rapid
// shrinks the scenario, and the failure shows it with the moves that led there.
//
// [Pod], [Node], [NodeSelector], [LabelSelector], [Reservation], [Job] and [Config]
// draw single values. All that is drawn is valid, is made anew for each draw and
// may be changed. Names and labels come from one small vocabulary, so that
// separate draws often match each other. The awkward cases, such as an empty
// selector term or a terminating Reservation, are frequent, and each generator
// shrinks to its plainest value.
//
// Import this package from tests only: rapid registers command-line flags.
package migrationtest
