// Package cluster indexes a cluster's objects and says where a pod can run.
//
// # Keeping the index
//
// A [State] is the one mutable thing in podmove. Hand it each informer event with
// [State.Set] and [State.Delete], in any order: its answers depend only on the
// objects that it holds. It has no lock of its own, and even queries need the
// caller's exclusive one.
//
// # Asking where a pod fits
//
// [State.Fit] applies the scheduler's filters to a new pod, [State.FitReservation]
// to a Reservation, and [State.FitMove] to the replacement of a running pod. Each
// returns a [Fit], which gives a [Verdict] for a node, the nodes that fit, or a
// summary such as "0/6 nodes: 3 too little cpu, 3 cordoned".
//
// A verdict fits, is rejected by a [Rule], or is unknown: no rule is broken, but
// the pod has a constraint that the package does not model, such as a device claim
// or a gang, or a rule turns on the labels of a Namespace that the State lacks.
//
// # Reservations
//
// An available Reservation stands on its node as a pod does. A pod that matches it
// may use its room, and is charged once. Between choosing a node and hearing of the
// bind, [State.Assume] keeps that room from being given away again.
//
// # What if
//
// [State.Try] runs a function and undoes its changes, at the cost of those changes
// rather than of a copy of the cluster.
//
// # Nil
//
// A nil object is one that does not exist: it fits nowhere, and Set ignores it. A
// State, a Fit and a function must not be nil.
package cluster
