// Embedding runs one migration in the simulator, restarts the controller at the
// worst moment, and prints what happens.
//
//	go run ./examples/embedding
package main

import (
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/sim"
)

func main() {
	world, err := sim.New(sim.Scenario{
		Objects: []kube.Object{node("node-a"), node("node-b"), node("node-c")},
		OnEvent: func(e sim.Event) { fmt.Println(e.Time.Format(time.TimeOnly), e.Message) },
	})
	check(err)

	// The simulator's own controllers and scheduler start the workload's pods.
	_, err = world.Create(database())
	check(err)
	check(world.Run())

	pod := world.Cluster().Pod("shop", "db-0")
	fmt.Println("db-0 runs on", pod.Spec.NodeName)
	job, err := world.Create(migration.NewJob(new(migration.Config), pod))
	check(err)
	name := job.Meta().Name

	// The job says that the pod is being evicted, but the request has not gone out.
	world.RunUntil(func() bool {
		next := world.Sending(name)
		return len(next) > 0 && strings.HasSuffix(next[0].Path, "/eviction")
	})
	if world.Inject(sim.Crash, kube.Key{}) {
		fmt.Println("the controller crashes")
	}

	check(world.Run()) // an error would name the guarantee that was broken
	fmt.Printf("%s: db-0 runs on %s\n", world.Job(name).Status.Phase, world.Cluster().Pod("shop", "db-0").Spec.NodeName)
}

func node(name string) *kube.Node {
	return &kube.Node{
		ObjectMeta: kube.ObjectMeta{Name: name},
		Status:     kube.NodeStatus{Allocatable: kube.ResourceList{"cpu": kube.Units(4)}},
	}
}

func database() *kube.Workload {
	return &kube.Workload{
		TypeMeta:   kube.TypeMeta{APIVersion: "apps/v1", Kind: kube.KindStatefulSet},
		ObjectMeta: kube.ObjectMeta{Namespace: "shop", Name: "db"},
		Spec: kube.WorkloadSpec{Replicas: new(int32(2)), Template: kube.PodTemplateSpec{
			ObjectMeta: kube.ObjectMeta{Labels: map[string]string{"app": "db"}},
			Spec: kube.PodSpec{SchedulerName: "koord-scheduler", Containers: []kube.Container{
				{Name: "db", Resources: kube.ResourceRequirements{Requests: kube.ResourceList{"cpu": kube.Units(3)}}},
			}},
		}},
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
