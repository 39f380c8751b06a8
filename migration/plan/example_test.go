package plan_test

import (
	"fmt"
	"log"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/plan"
)

// shop is a small cluster. A controller has its state from informers.
func shop() *cluster.State {
	s := threeZones()
	s.app(kube.KindDeployment, "web", 2000).on("a1").budget(1)
	s.app(kube.KindStatefulSet, "queue", 500).on("a1", "b1", "b1")
	s.app(kube.KindDeployment, "mail", 250, stock).on("a1")
	s.app(kube.KindStatefulSet, "db", 250).on("a1").volume("a").on("c1").volume("c")
	s.app(kube.KindDaemonSet, "logs", 100).on("a1", "b1", "c1")
	return cluster.New(s.objects...)
}

func ExampleDrain() {
	p, err := plan.Drain(nil, shop(), plan.Options{Nodes: []string{"a1"}}, now)
	if err != nil {
		log.Fatal(err)
	}
	for _, m := range p.Moves {
		fmt.Printf("wave %d: %s to %s by %s (forecast: %t)\n", m.Wave, m.Pod.Name, m.To, m.Mode, m.Forecast)
	}
	for _, b := range p.Blocked {
		fmt.Printf("%s: %s\n", b.Code, b.Message)
	}
	for _, s := range p.Staying {
		fmt.Printf("%s stays: %s\n", s.Pod.Name, s.Reason)
	}
	fmt.Println("about", p.Duration)
	// Output:
	// wave 1: queue-0 to b1 by ReservationFirst (forecast: false)
	// wave 1: web-0 to c1 by SurgeFirst (forecast: false)
	// wave 2: mail-0 to b1 by SurgeFirst (forecast: true)
	// NoNodeFits: pod shop/db-0 has no node to go to (0/3 nodes: 2 outside the node affinity of volume data-db-0, 1 the pod's own node): add room where its volume can be mounted, or move the volume
	// logs-0 stays: DaemonSet
	// about 1m20s
}

func ExamplePlan_Jobs() {
	p, err := plan.Drain(nil, shop(), plan.Options{Nodes: []string{"a1"}}, now)
	if err != nil {
		log.Fatal(err)
	}
	// Cordon p.Nodes, and then create these in order.
	for _, job := range p.Jobs() {
		fmt.Printf("%s ttl=%s target=%q after=%q\n", job.Name, job.Spec.TTL,
			job.Annotations[migration.AnnotationTargetNode], job.Annotations[migration.AnnotationAfter])
	}
	// Output:
	// drain-queue-0-c4f4ac5c38 ttl=10m30s target="b1" after=""
	// drain-web-0-95218cf7f1 ttl=10m0s target="c1" after=""
	// drain-mail-0-8744aa15f1 ttl=10m0s target="" after="drain-web-0-95218cf7f1,drain-queue-0-c4f4ac5c38"
}
