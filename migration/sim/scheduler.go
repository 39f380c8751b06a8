package sim

import (
	"slices"
	"time"

	"github.com/podmove/podmove/internal/cow"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// Schedule is the default scheduling policy: the node of the pod's best
// Reservation, or else the least allocated one. A constraint that package cluster
// does not model is taken to be met.
func Schedule(_ *cluster.State, _ *kube.Pod, fit *cluster.Fit) string {
	if node := fit.Best(); node != nil {
		return node.Name
	}
	return ""
}

// unplaced reports whether o, which may be nil, waits for a scheduler.
func unplaced(o kube.Object) bool {
	switch o := o.(type) {
	case *kube.Pod:
		return o.Spec.NodeName == "" && active(o)
	case *reservation.Reservation:
		return o.Status.NodeName == "" && holdsRoom(o)
	}
	return false
}

// fit is nil for an object that no scheduler is going to place.
func (w *World) fit(o kube.Object) *cluster.Fit {
	if !unplaced(o) {
		return nil
	}
	if pod, ok := o.(*kube.Pod); ok {
		if !w.knowsReservations(pod) {
			blind := *pod
			blind.Labels = cow.With(pod.Labels, reservation.LabelIgnored, "true")
			pod = &blind
		}
		return w.cluster.Fit(pod)
	}
	if names := w.scenario.Config.SchedulerNames; names != nil && len(names) == 0 {
		return nil
	}
	return w.cluster.FitReservation(o.(*reservation.Reservation))
}

// choices lists the nodes that a scheduler may pick. "" leaves it to the scenario's policy.
func (w *World) choices(o kube.Object) (nodes []string) {
	fit := w.fit(o)
	if fit == nil {
		return nil
	}
	if w.scenario.Schedule == nil {
		for node := range fit.Nodes() {
			nodes = append(nodes, node.Name)
		}
	}
	if nodes == nil {
		return []string{""}
	}
	return nodes
}

// pick asks the policy, and returns "" unless it names a node that will do.
func (w *World) pick(o kube.Object, fit *cluster.Fit) string {
	pod, isPod := o.(*kube.Pod)
	if w.scenario.Schedule == nil {
		return Schedule(w.cluster, pod, fit)
	}
	if !isPod {
		pod = o.(*reservation.Reservation).ReservePod()
	}
	if node := w.scenario.Schedule(w.cluster, pod, fit); !fit.On(node).Rejected() {
		return node
	}
	return ""
}

// schedule plays both schedulers. They share one fit, and differ in that only a
// scheduler that knows Reservations keeps their room and lets a pod take one. Neither preempts.
func (w *World) schedule(key kube.Key, node string) func() {
	o := w.Get(key)
	fit := w.fit(o)
	if fit == nil || node != "" && fit.On(node).Rejected() {
		return nil
	}
	if node == "" {
		node = w.pick(o, fit)
	}
	if r, ok := o.(*reservation.Reservation); ok {
		if node == "" {
			return w.storing(r, reservation.MarkUnschedulable(r, fit.Summary(), w.Now()))
		}
		return w.storing(r, reservation.Bind(r, node, w.Now()))
	}
	pod := o.(*kube.Pod)
	if node != "" {
		room := w.nominate(pod, fit, node)
		return func() { w.bind(pod, node, room) }
	}
	if c := kube.FindCondition(pod.Status.Conditions, "PodScheduled"); c != nil && c.Status == kube.ConditionFalse {
		return nil
	}
	why := fit.Summary()
	return func() {
		edit(w, pod, func(p *kube.Pod) { w.mark(p, "PodScheduled", kube.ConditionFalse, "Unschedulable", why) })
	}
}

func (w *World) nominate(pod *kube.Pod, fit *cluster.Fit, node string) *reservation.Reservation {
	if !w.knowsReservations(pod) {
		return nil
	}
	return fit.Nominate(node)
}

// knowsReservations reports whether the pod's scheduler does, which is exactly where a surge reserves.
func (w *World) knowsReservations(pod *kube.Pod) bool {
	return migration.MoveOf(w.scenario.Config, &kube.Pod{Spec: kube.PodSpec{SchedulerName: pod.Spec.SchedulerName}}, migration.SurgeFirst).Reserved
}

func (w *World) bind(pod *kube.Pod, node string, room *reservation.Reservation) {
	edit(w, pod, func(p *kube.Pod) {
		p.Annotations, p.Spec.NodeName = reservation.Assign(pod, room).Annotations, node
		w.mark(p, "PodScheduled", kube.ConditionTrue, "", "")
	})
}

// failBind leaves the traces of a binding that did not go through: the pod's
// record of its Reservation comes and goes.
func (w *World) failBind(o kube.Object) func() {
	pod, _ := o.(*kube.Pod)
	if pod == nil || !unplaced(pod) {
		return nil
	}
	fit := w.fit(pod)
	node := w.pick(pod, fit)
	if node == "" {
		return nil
	}
	room := w.nominate(pod, fit, node)
	return func() {
		assumed := edit(w, pod, func(p *kube.Pod) { p.Annotations = reservation.Assign(pod, room).Annotations })
		edit(w, assumed, func(p *kube.Pod) {
			p.Annotations = reservation.Assign(assumed, nil).Annotations
			w.mark(p, "PodScheduled", kube.ConditionFalse, "SchedulerError", "binding to node "+node+" failed")
		})
	}
}

// mark sets a condition on a pod that is being edited.
func (w *World) mark(p *kube.Pod, typ string, status kube.ConditionStatus, reason, message string) {
	all := append(make([]kube.Condition, 0, len(p.Status.Conditions)+1), p.Status.Conditions...)
	p.Status.Conditions = append(slices.DeleteFunc(all, func(c kube.Condition) bool { return c.Type == typ }),
		kube.Condition{Type: typ, Status: status, Reason: reason, Message: message, LastTransitionTime: w.stamp()})
}

// storing returns the write from one version of a Reservation to the next, or nil if they are the same.
func (w *World) storing(old, next *reservation.Reservation) func() {
	if next == old {
		return nil
	}
	return func() { w.write(old, next) }
}

// upkeep is the Reservation controller.
func (w *World) upkeep(key kube.Key) turn {
	r, _ := w.Get(key).(*reservation.Reservation)
	if r == nil || !r.Available() {
		return turn{}
	}
	takers := slices.Values(w.podsUnder(w.takers, r.UID))
	t := turn{do: w.storing(r, reservation.Sync(r, w.cluster.Node(r.Status.NodeName), takers, w.Now()))}
	if at := r.ExpiresAt(); !at.IsZero() {
		t.wake = at.Truncate(time.Second).Add(time.Second)
	}
	return t
}
