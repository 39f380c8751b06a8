package plan

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/podmove/podmove/migration/kube"
)

// This file finds the moves that bear on each other by more than the room they
// take. It decides nothing about fit: a tie too many costs only concurrency.

// A tie is a set of movers of which one, by moving, can change where another fits.
type tie struct {
	members []*mover
	drawn   []*mover // the members that must be near the others
	kind    tieKind
	ifTight bool // it binds only where room is short
}

type tieKind uint8

const (
	apart   tieKind = iota // they at most keep each other off a node, which comes to the same in any order
	ordered                // they must move in the order in which they were placed
	single                 // they could take each other's Reservations, so they move one at a time
)

func (m *mover) ordered() bool {
	return slices.ContainsFunc(m.ties, func(t *tie) bool { return t.kind == ordered })
}

func (t *tie) join(m *mover) {
	if !slices.Contains(m.ties, t) {
		t.members, m.ties = append(t.members, m), append(m.ties, t)
	}
}

// tieUp ties the classes by their inter-pod rules and host ports.
func tieUp(classes []*class) {
	byLabel := map[label][]*class{}
	for _, c := range classes {
		for key, value := range c.members[0].pod.Labels {
			byLabel[label{key, value}] = append(byLabel[label{key, value}], c)
		}
	}
	ties := map[watch]*tie{}
	for _, c := range classes {
		for w, selector := range watches(c.members[0].pod) {
			c.social = true
			t := ties[w]
			if t == nil {
				t = &tie{kind: w.kind}
				ties[w] = t
				for _, other := range candidates(selector, classes, byLabel) {
					if pod := other.members[0].pod; (w.namespace == "" || w.namespace == pod.Namespace) && selector.Matches(pod.Labels) {
						if other.join(t); w.attracts {
							other.draws = append(other.draws, t)
						}
					}
				}
			}
			if len(t.members) > 0 { // or else it watches only pods that stay where they are
				if c.join(t); w.attracts {
					t.drawn = append(t.drawn, c.members...)
				}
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
		for _, port := range hostPorts(c.members[0].model) {
			if ties[port] == nil {
				ties[port] = new(tie)
			}
			c.social = true
			c.join(ties[port])
		}
	}
}

// A watch is the pods whose places matter to some pod.
type watch struct {
	namespace string // empty for any
	selector  string
	kind      tieKind
	attracts  bool
}

// watches yields one for each of the pod's required inter-pod rules.
func watches(pod *kube.Pod) func(yield func(watch, *kube.LabelSelector) bool) {
	return func(yield func(watch, *kube.LabelSelector) bool) {
		more := true
		emit := func(namespace string, selector *kube.LabelSelector, kind tieKind, attracts bool) {
			text, _ := json.Marshal(selector) // strings always encode
			more = more && yield(watch{namespace, string(text), kind, attracts}, selector)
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
				kind := ordered
				if repels && term.TopologyKey == "kubernetes.io/hostname" {
					kind = apart
				}
				emit(namespace, term.LabelSelector, kind, !repels)
			}
		}
		if a := pod.Spec.Affinity; a != nil {
			terms(a.PodAffinity, false)
			terms(a.PodAntiAffinity, true)
		}
		for _, c := range pod.Spec.TopologySpreadConstraints {
			if c.WhenUnsatisfiable == kube.DoNotSchedule {
				emit(pod.Namespace, c.LabelSelector, ordered, false)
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
