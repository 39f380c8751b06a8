// Package conformance holds podmove's answers against those of Kubernetes' and the
// descheduler's own code, on generated input. It is a module of its own, so that
// the library depends on neither. It has only tests and benchmarks.
//
// The other side is always the real thing, run in process: apimachinery and
// component-helpers, the API server's pod defaulting and eviction handler, the
// disruption controller, kube-scheduler's filter plugins and the descheduler's
// DefaultEvictor. Where we differ on purpose, the test says so.
//
// From this folder:
//
//	go test .                                        # 1,000 draws a test
//	go test -v -run 'TestFit$' -rapid.checks=20000   # 100,000 pod-and-cluster cases
//	go test -timeout 1h -rapid.checks=20000 -rapid.seed=0
//	go test -run '^$' -bench . -cpu 1                # each peer beside ours
//
// Two sides that rejected everything would agree. So the tests also count their
// outcomes, print the counts under -v, and fail if one has become rare. That
// needs the default number of draws, or more.
package conformance
