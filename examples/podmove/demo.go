package main

import (
	_ "embed"
	"fmt"
	"strings"
	"time"

	"github.com/podmove/podmove/internal/load"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/sim"
	"github.com/podmove/podmove/reservation"
)

//go:embed cluster.yaml
var demoCluster string

// demo moves one pod of the built-in cluster in the simulator, and tells what happens.
func (c *console) demo() (exit, error) {
	var loader load.Loader
	if err := loader.Read("the built-in cluster", strings.NewReader(demoCluster)); err != nil {
		return exitBadInput, err
	}
	input, err := loader.Finish(time.Time{})
	if err != nil {
		return exitBadInput, err
	}
	var story narrator
	world, err := sim.New(sim.Scenario{Objects: input.Objects, OnChange: story.change, OnEvent: story.event})
	if err != nil {
		return exitBadInput, err
	}
	story.start = world.Now()
	pod := world.Cluster().Pod("shop", "web-7d4b9-a")
	created, err := world.Create(migration.NewJob(new(migration.Config), pod))
	if err != nil {
		return exitBadInput, err
	}
	if err := world.Run(); err != nil {
		return exitBadInput, err
	}
	status := world.Job(created.Meta().Name).Status

	c.out.line(strong, "Moving pod %s off %s, in a simulated cluster", podName(pod), pod.Spec.NodeName)
	c.out.line(normal, "Room is reserved on another node first, so the replacement is sure of a place.")
	c.out.gap()
	c.out.table("  ", story.rows)
	c.out.gap()
	if status.Phase != migration.Succeeded {
		c.out.line(bad, "%s: %s", status.Phase, status.Message)
		return exitHeldUp, nil
	}
	c.out.line(good, "%s: the replacement is Ready on %s, after %s.", status.Phase, status.NodeName, count(world.Writes(), "API write"))
	c.out.line(faint, `Run "podmove help" to plan, explain and simulate moves in your own cluster.`)
	return exitDone, nil
}

// A narrator puts into words what the controller says and what the cluster does.
type narrator struct {
	start time.Time
	rows  [][]cell
}

func (n *narrator) say(at time.Time, who string, t tone, format string, args ...any) {
	n.rows = append(n.rows, []cell{{brief(at.Sub(n.start)), faint}, {who, t}, {fmt.Sprintf(format, args...), normal}})
}

func (n *narrator) event(e sim.Event) {
	n.say(e.Time, "podmove", strong, "%s: %s", e.Reason, e.Message)
}

func (n *narrator) change(c sim.Change) {
	switch o := c.Object.(type) {
	case *migration.Job:
		if c.Type == sim.Added {
			n.say(c.Time, "you", normal, "create the PodMigrationJob %s", o.Name)
		}
	case *reservation.Reservation:
		old, _ := c.Old.(*reservation.Reservation)
		if c.Type == sim.Added {
			n.say(c.Time, "podmove", strong, "creates a Reservation that may go anywhere but the pod's node")
		} else if old != nil && old.Status.NodeName != o.Status.NodeName {
			n.say(c.Time, "scheduler", normal, "places the Reservation on %s", o.Status.NodeName)
		}
	case *kube.Pod:
		old, _ := c.Old.(*kube.Pod)
		switch {
		case c.Type == sim.Added:
			n.say(c.Time, "ReplicaSet", normal, "creates the replacement %s", o.Name)
		case c.Type == sim.Deleted:
			n.say(c.Time, "kubelet", normal, "has stopped %s", o.Name)
		case o.Terminating() && !old.Terminating():
			n.say(c.Time, "API server", normal, "checks the disruption budget and evicts %s", o.Name)
		case o.Spec.NodeName != old.Spec.NodeName:
			n.say(c.Time, "scheduler", normal, "binds %s to %s", o.Name, o.Spec.NodeName)
		case o.Ready() && !old.Ready():
			n.say(c.Time, "kubelet", normal, "reports %s Ready", o.Name)
		}
	}
}
