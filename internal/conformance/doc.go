// Package conformance holds podmove's answers against those of Kubernetes' and the
// descheduler's own code, on generated input. It is a module of its own, so that
// the library depends on neither. It has only tests and benchmarks.
package conformance
