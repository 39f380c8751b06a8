package reservation_test

import (
	"fmt"
	"time"

	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

var api = &kube.Pod{
	ObjectMeta: kube.ObjectMeta{Namespace: "shop", Name: "api-x7k2p", UID: "6f1c", OwnerReferences: []kube.OwnerReference{
		{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "api", UID: "90ab", Controller: new(true)},
	}},
	Spec: kube.PodSpec{NodeName: "node-a", Containers: []kube.Container{
		{Name: "api", Resources: kube.ResourceRequirements{Requests: kube.ResourceList{"cpu": kube.Milli(500)}}},
	}},
}

func Example() {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	r, err := reservation.ForPod(api, reservation.Options{Name: "move-api", Now: now})
	if err != nil {
		panic(err)
	}
	fmt.Println(r.Usable(now))

	r = reservation.Bind(r, "node-b", now) // what the scheduler does
	fmt.Println(r.Usable(now), r.Holds(api.Successor()), r.Free())

	if r, err = reservation.Allocate(r, api.Successor(), now); err != nil {
		panic(err)
	}
	fmt.Println(r.Usable(now))
	// Output:
	// the Reservation has no room on a node yet
	// <nil> <nil> map[cpu:500m]
	// the Reservation has been taken
}

func ExampleParseTemplate() {
	urgent, err := reservation.ParseTemplate([]byte(`{"spec": {"ttl": "2m", "template": {"spec": {"priority": 1000}}}}`))
	if err != nil {
		panic(err)
	}
	r, err := reservation.ForPod(api, reservation.Options{Template: urgent})
	if err != nil {
		panic(err)
	}
	fmt.Println(r.Spec.TTL, *r.Spec.Template.Spec.Priority, r.Allocatable())
	// Output: 2m 1000 map[cpu:500m]
}

func ExampleReservation_Usable() {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	r := &reservation.Reservation{Status: reservation.Status{Phase: reservation.Available, NodeName: "node-b"}}
	r.DeletionTimestamp = kube.At(now)

	fmt.Println(r.Available())
	fmt.Println(r.Usable(now))
	// Output:
	// true
	// the Reservation is being deleted
}
