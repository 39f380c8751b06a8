package plan

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// A class is movers that the scheduler cannot tell apart, so that what is found
// out about one holds for all.
type class struct {
	members  []*mover
	requests []kube.Request
	draws    []*tie // by which others must be near it
	disks    int64  // the volumes of one member that may count against an attach limit
	social   bool   // it has inter-pod rules or host ports
	provided bool   // there is a Reservation that it could take
	plain    bool   // other pods matter to it only by the room that they take, and it to them

	// These are made anew by each pass.
	need    []int64 // by the room's resources
	size    float64
	choices int
	// These equal room.freed while it is known that no host has the resources, that
	// none takes a Reservation, and that none takes a replacement.
	fullAt, unreservedAt, unscheduledAt int
}

// picky reports whether more than room decides where the class can go.
func (c *class) picky() bool {
	spec := &c.members[0].model.Spec
	return !c.plain || len(spec.NodeSelector) > 0 || spec.Affinity != nil && spec.Affinity.NodeAffinity != nil && spec.Affinity.NodeAffinity.Required != nil
}

// classify sorts the movers into classes, first by controller and then, where
// their labels turn out not to matter, across controllers.
func (p *planner) classify() {
	classes := p.siblings()
	tieUp(classes)
	byShape := map[string]*class{}
	for _, c := range classes {
		m := c.members[0]
		next := m.model.Successor()
		demand, err := reservation.DemandOf(next)
		c.provided = demand.Ignores() || len(p.state.ReservationsFor(next)) > 0
		c.plain = err == nil && !demand.Required() && !c.provided && !c.social && !claims(next) && !p.state.Repelled(next) &&
			!slices.ContainsFunc(m.ties, func(t *tie) bool { return t.kind != single })
		if c.plain {
			key := c.shape()
			if same := byShape[key]; same != nil {
				for _, m := range c.members {
					m.class, same.members = same, append(same.members, m)
				}
				continue
			}
			byShape[key] = c
		}
		p.classes = append(p.classes, c)
	}
}

// shape is equal for two plain classes that fit on the same nodes.
func (c *class) shape() string {
	spec := &c.members[0].model.Spec
	text, _ := json.Marshal(struct { // these types always encode
		Requests []kube.Request
		Spec     kube.PodSpec
	}{c.requests, kube.PodSpec{
		SchedulerName: spec.SchedulerName, SchedulingGates: spec.SchedulingGates, Priority: spec.Priority,
		NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Tolerations: spec.Tolerations,
	}})
	return string(text)
}

// lookBack bounds the classes of a controller that a pod is compared with.
const lookBack = 4

// maxInLine is the most equal pods that move one by one as a precaution.
const maxInLine = 32

// siblings makes classes within each controller. Its pods may take each other's
// Reservations. If they are alike and each is replaced at once, the worst that
// comes of it is that one of them reserves again, perhaps on another node.
func (p *planner) siblings() (classes []*class) {
	families := map[string][]*class{}
	var requests []kube.Request
	for _, m := range p.movers {
		var controller string
		if m.recreated() {
			controller = m.pod.Controller().UID
		}
		family := families[controller]
		requests = m.model.Successor().AppendRequests(requests[:0])
		for _, c := range family[max(len(family)-lookBack, 0):] {
			if slices.Equal(c.requests, requests) && alike(c.members[0].model, m.model) {
				m.class = c
			}
		}
		if m.class == nil {
			m.class = &class{requests: slices.Clone(requests), disks: disks(m.model)}
			classes = append(classes, m.class)
			if controller != "" {
				families[controller] = append(family, m.class)
			}
		}
		m.class.members = append(m.class.members, m)
	}
	for _, first := range classes {
		if m := first.members[0]; m.recreated() {
			family := families[m.pod.Controller().UID]
			t := &tie{kind: single, ifTight: len(family) == 1 && m.replacedAtOnce()}
			if family[0] == first && (!t.ifTight || len(first.members) <= maxInLine) {
				for _, c := range family {
					c.join(t)
				}
			}
		}
	}
	return classes
}

func alike(a, b *kube.Pod) bool {
	x, y := &a.Spec, &b.Spec
	return a.Namespace == b.Namespace && a.Scheduler() == b.Scheduler() && !claims(a) && !claims(b) &&
		maps.Equal(a.Labels, b.Labels) && maps.Equal(x.NodeSelector, y.NodeSelector) && slices.Equal(hostPorts(a), hostPorts(b)) &&
		slices.EqualFunc(x.Tolerations, y.Tolerations, sameToleration) && reflect.DeepEqual(x.Affinity, y.Affinity) &&
		reflect.DeepEqual(&x.TopologySpreadConstraints, &y.TopologySpreadConstraints) && reflect.DeepEqual(x.Priority, y.Priority)
}

func sameToleration(a, b kube.Toleration) bool {
	a.TolerationSeconds, b.TolerationSeconds = nil, nil // it has no bearing on fit
	return a == b
}

// claims reports whether the pod has a disk, a device or a demand that is not
// modelled, any of which may be its very own.
func claims(pod *kube.Pod) bool {
	return len(pod.Spec.ResourceClaims) > 0 || reservation.Unmodelled(pod) != "" || disks(pod) > 0
}

// disks counts the pod's volumes that may have to be attached to its node.
func disks(pod *kube.Pod) (n int64) {
	for i := range pod.Spec.Volumes {
		if v := &pod.Spec.Volumes[i]; v.PersistentVolumeClaim != nil || v.Ephemeral != nil || v.InlineDisk() {
			n++
		}
	}
	return n
}
