package migrationtest

import (
	"fmt"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/sim"
	"github.com/podmove/podmove/reservation"
)

// Scenario draws a cluster of up to 5 nodes and 3 workloads with up to 3 new jobs
// each, a configuration, and the faults that may strike. Each pod runs where the
// scheduler could have put it, or is pending. There may be disruption budgets,
// zonal volumes, supplied Reservations, and two jobs for one pod.
//
// It shrinks to two nodes, one Deployment of two pods, one job and no faults. Set
// the result's fields to bring your own controller, or to choose the faults.
func Scenario() *rapid.Generator[sim.Scenario] {
	return rapid.Custom(func(t *rapid.T) sim.Scenario {
		// No list's elements depend on another's length, so each can shrink alone.
		nodes := rapid.SliceOfN(rapid.Custom(drawNode), 2, len(nodeNames)-1).Draw(t, "nodes")
		if chance(t, "spare node", evenly) { // or too many pods would have nowhere to go
			nodes = append(nodes, plainNode())
		}
		tenants := rapid.SliceOfN(rapid.Custom(drawTenant), 1, len(apps)).Draw(t, "workloads")

		b := builder{state: cluster.New()}
		var cordoned []*kube.Node
		for i, n := range nodes {
			if named(n, nodeNames[i]).Spec.Unschedulable { // as in a drain, it has pods from before
				cordoned = append(cordoned, n)
				open := *n
				open.Spec.Unschedulable = false
				n = &open
			}
			b.state.Set(n)
			b.objects = append(b.objects, nodes[i])
		}
		for i, w := range tenants {
			w.pods = b.addWorkload(w.named(apps[i]))
		}
		for _, n := range cordoned {
			b.state.Set(n)
		}
		for _, w := range tenants {
			for _, r := range w.requests {
				b.addJob(r, w.pods[r.pod%len(w.pods)])
			}
		}
		if b.jobs == 0 {
			b.addJob(request{order: order{spec: migration.Spec{TTL: "5m"}}}, tenants[0].pods[0])
		}
		return sim.Scenario{
			Objects: b.objects, Start: Now(), Config: Config().Draw(t, "config"),
			Faults:     drawFaults(t),
			Seed:       rapid.Uint64Range(0, 1<<16).Draw(t, "seed"),
			StartDelay: unusual(t, "slow start", sometimes, 45*time.Second),
			StopDelay:  unusual(t, "slow stop", sometimes, 25*time.Second),
		}
	})
}

// drawFaults favours a few kinds at a time, each of which then strikes more often.
func drawFaults(t *rapid.T) sim.Fault {
	faults := unusual(t, "many faults", often, sim.ControllerFaults, sim.AllFaults)
	for range 4 {
		faults |= unusual(t, "fault", often, sim.AllFaults.Split()...)
	}
	return faults
}

// A tenant is a workload with the jobs for its pods, so that they shrink away together.
type tenant struct {
	*workload
	requests []request
	pods     []*kube.Pod
}

func drawTenant(t *rapid.T) *tenant {
	return &tenant{workload: drawWorkload(t), requests: rapid.SliceOfN(rapid.Custom(drawRequest), 0, 3).Draw(t, "jobs")}
}

// A request is a job's choices within a scenario.
type request struct {
	order
	pod      int
	supplied bool
	room     room
	node     string // where the search for a place for the supplied Reservation starts
	follows  bool
	insists  bool // on a mode that cannot work
}

func drawRequest(t *rapid.T) request {
	return request{
		order:    drawOrder(t),
		pod:      rapid.IntRange(0, 4).Draw(t, "pod"),
		supplied: chance(t, "supplied", often),
		room:     drawRoom(t),
		node:     pick(t, "node", nodeNames[1], nodeNames[2], nodeNames[0]),
		follows:  chance(t, "after", seldom),
		insists:  chance(t, "insists", sometimes),
	}
}

// A builder adds objects to a cluster in which they fit.
type builder struct {
	state      *cluster.State
	objects    []kube.Object
	pods, jobs int // so far
}

func (b *builder) add(objects ...kube.Object) {
	for _, o := range objects {
		b.state.Set(o)
	}
	b.objects = append(b.objects, objects...)
}

func (b *builder) addWorkload(w *workload) (pods []*kube.Pod) {
	for _, owner := range w.owners {
		b.add(owner)
	}
	for i := range int(w.replicas) {
		pod := w.pod(i)
		if nodes := slices.Collect(b.state.Fit(pod).Nodes()); len(nodes) > 0 {
			node := nodes[b.pods%len(nodes)]
			w.start(pod, node.Name, i)
			if w.zonal && w.kind == kube.KindStatefulSet {
				b.add(mount(pod, node)...)
			}
		}
		b.add(pod)
		pods, b.pods = append(pods, pod), b.pods+1
	}
	if w.budget != nil {
		b.add(w.disruptionBudget())
	}
	return pods
}

func (b *builder) addJob(r request, pod *kube.Pod) {
	b.jobs++
	number := b.jobs
	job := r.job(pod, number)
	if job.Spec.Mode == migration.SurgeFirst && pod.Labels[labelHash] == "" && !r.insists {
		job.Spec.Mode = "" // only a Deployment's pod can surge
	}
	if r.follows && number > 1 {
		set(&job.Annotations, migration.AnnotationAfter, jobName(number-1))
	}
	if r.supplied {
		room, node := r.room.pending(pod, fmt.Sprintf("room-%d", number)), ""
		for n := range b.state.FitReservation(room).NodesFrom(r.node) {
			node = n.Name
			break
		}
		b.add(r.room.place(room, pod, node))
		job.Spec.ReservationOptions = migration.ReservationOptions{ReservationRef: &kube.ObjectReference{Kind: reservation.Kind, Name: room.Name}}
	}
	b.objects = append(b.objects, job)
}
