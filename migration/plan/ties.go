package plan

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/podmove/podmove/migration/kube"
)

// This file finds the moves that bear on each other by more than the room they
// take. It decides nothing about fit: a tie too many costs only concurrency.

// A class is the movers of one controller that the scheduler cannot tell apart.
type class struct {
	members  []*mover
	requests kube.ResourceList
	picky    bool // more than room decides where it can go

	// These are made anew by each pass.
	need    []int64 // by the room's resources
	size    float64
	choices int
}

// A tie is a set of movers of which one, by moving, can change where another fits.
type tie struct {
	members []*mover
	// Under an ordered tie the order of the moves matters. Otherwise its members
	// at most keep each other off a node, which comes to the same in any order.
	ordered bool
}

func (m *mover) ordered() bool {
	return slices.ContainsFunc(m.ties, func(t *tie) bool { return t.ordered })
}

func (t *tie) join(m *mover) {
	if !slices.Contains(m.ties, t) {
		t.members, m.ties = append(t.members, m), append(m.ties, t)
	}
}

func (p *planner) tieUp() {
	classes := p.classify()
	byLabel := map[label][]*class{}
	for _, c := range classes {
		for key, value := range c.members[0].pod.Labels {
			byLabel[label{key, value}] = append(byLabel[label{key, value}], c)
		}
	}
	ties := map[watch]*tie{}
	for _, c := range classes {
		for w, selector := range watches(c.members[0].pod) {
			c.picky = true
			t := ties[w]
			if t == nil {
				t = &tie{ordered: w.ordered}
				ties[w] = t
				for _, other := range candidates(selector, classes, byLabel) {
					if pod := other.members[0].pod; (w.namespace == "" || w.namespace == pod.Namespace) && selector.Matches(pod.Labels) {
						other.join(t)
					}
				}
			}
			if len(t.members) > 0 { // or else it watches only pods that stay where they are
				c.join(t)
			}
		}
	}
	tiePorts(classes)
}

func (c *class) join(t *tie) {
	for _, m := range c.members {
		t.join(m)
	}
}

// lookBack bounds the classes of a controller that a pod is compared with.
const lookBack = 4

// classify sorts the movers into classes. A controller's pods may take each
// other's Reservations, so if they differ they are tied to move one by one.
func (p *planner) classify() (classes []*class) {
	families := map[string][]*class{}
	for _, m := range p.movers {
		var controller string
		if m.recreated() {
			controller = m.pod.Controller().UID
		}
		family, requests := families[controller], m.pod.Successor().Requests()
		for _, c := range family[max(len(family)-lookBack, 0):] {
			if maps.Equal(c.requests, requests) && alike(c.members[0].pod, m.pod) {
				m.class = c
			}
		}
		if m.class == nil {
			spec := &m.pod.Spec
			m.class = &class{requests: requests, picky: len(spec.NodeSelector) > 0 || spec.Affinity != nil || claims(m.pod)}
			classes = append(classes, m.class)
			if controller != "" {
				families[controller] = append(family, m.class)
			}
		}
		m.class.members = append(m.class.members, m)
	}
	for _, first := range classes {
		if m := first.members[0]; m.recreated() {
			if family := families[m.pod.Controller().UID]; len(family) > 1 && family[0] == first {
				t := &tie{ordered: true}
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
		reflect.DeepEqual(x.Affinity, y.Affinity) && reflect.DeepEqual(x.Tolerations, y.Tolerations) &&
		reflect.DeepEqual(x.TopologySpreadConstraints, y.TopologySpreadConstraints)
}

// claims reports whether the pod has a disk or device, which may be its very own.
func claims(pod *kube.Pod) bool {
	return len(pod.Spec.ResourceClaims) > 0 || slices.ContainsFunc(pod.Spec.Volumes, func(v kube.Volume) bool {
		return v.PersistentVolumeClaim != nil || v.Ephemeral != nil || v.InlineDisk()
	})
}

func hostPorts(pod *kube.Pod) (ports []int32) {
	for _, containers := range [...][]kube.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			for _, port := range containers[i].Ports {
				if port.HostPort > 0 {
					ports = append(ports, port.HostPort)
				}
			}
		}
	}
	return ports
}

func tiePorts(classes []*class) {
	ties := map[int32]*tie{}
	for _, c := range classes {
		for _, port := range hostPorts(c.members[0].pod) {
			if ties[port] == nil {
				ties[port] = new(tie)
			}
			c.picky = true
			c.join(ties[port])
		}
	}
}

// A watch is the pods whose places matter to some pod.
type watch struct {
	namespace string // empty for any
	selector  string
	ordered   bool
}

// watches yields one for each of the pod's required inter-pod rules.
func watches(pod *kube.Pod) func(yield func(watch, *kube.LabelSelector) bool) {
	return func(yield func(watch, *kube.LabelSelector) bool) {
		more := true
		emit := func(namespace string, selector *kube.LabelSelector, ordered bool) {
			text, _ := json.Marshal(selector) // strings always encode
			more = more && yield(watch{namespace, string(text), ordered}, selector)
		}
		terms := func(a *kube.PodAffinity, repels bool) {
			if a == nil {
				return
			}
			for _, term := range a.Required {
				namespace := pod.Namespace
				if len(term.Namespaces) > 0 || term.NamespaceSelector != nil {
					namespace = ""
				}
				emit(namespace, term.LabelSelector, !repels || term.TopologyKey != "kubernetes.io/hostname")
			}
		}
		if a := pod.Spec.Affinity; a != nil {
			terms(a.PodAffinity, false)
			terms(a.PodAntiAffinity, true)
		}
		for _, c := range pod.Spec.TopologySpreadConstraints {
			if c.WhenUnsatisfiable == kube.DoNotSchedule {
				emit(pod.Namespace, c.LabelSelector, true)
			}
		}
	}
}

type label struct{ key, value string }

// candidates returns a list that holds every class that the selector matches.
func candidates(selector *kube.LabelSelector, all []*class, byLabel map[label][]*class) []*class {
	if selector == nil {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		if list := byLabel[label{key, selector.MatchLabels[key]}]; len(list) < len(all) {
			all = list
		}
	}
	for _, r := range selector.MatchExpressions {
		if r.Operator == "In" {
			var list []*class
			for _, value := range r.Values {
				list = append(list, byLabel[label{r.Key, value}]...)
			}
			if len(list) < len(all) {
				all = list
			}
		}
	}
	return all
}
