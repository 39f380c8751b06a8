// Package e2e tests the controller program against a real etcd, API server,
// controller manager and scheduler. Run it through .ci/e2e, which starts them.
//
// The tests supply the rest: a kubelet that only reports, and a scheduler for
// Reservations and for the pods that name koord-scheduler. Each scenario is written
// once, against an interface, and must end the same way in the simulator. That half
// also runs under a plain go test.
package e2e
