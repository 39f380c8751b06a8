package cluster

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/podmove/podmove/migration/kube"
)

// node is everything known under one node name. It exists before the Node does
// if a pod names it, and goes when nothing does. What a scan reads comes first.
type node struct {
	slot     int32 // its index in bitsets and columns, while obj is set
	cordoned bool
	taints   []kube.Taint
	holds    []*hold       // the matchable Reservations that have room here, by name
	room     [common]int64 // what reckon gives
	nominees []*pod        // the pending pods that are nominated to it, in no order
	attached *attachments  // a cache, filled by Fit
	capacity amounts
	used     amounts // by residents, reserve pods among them
	obj      *kube.Node
	name     string
	ports    []usedPort
	pods     []*pod                   // in no order; pod.seat is the index
	listed   *sorted[*pod, byPodName] // the stored ones, once PodsOn has asked
	spec     *nodeSpec
	rank     rank
}

// nodeSpec is the entry of a Node.
type nodeSpec struct {
	obj      *kube.Node
	capacity amounts
}

type byNodeName struct{}

func (byNodeName) compare(a, b *node) int { return strings.Compare(a.name, b.name) }

// node returns the node of that name if its Node is known.
func (s *State) node(name string) *node {
	if n := s.nodes[name]; n != nil && n.obj != nil {
		return n
	}
	return nil
}

func (s *State) acquireNode(name string) *node {
	n := s.nodes[name]
	if n == nil {
		n = &node{name: name}
		put(&s.nodes, name, n)
	}
	return n
}

func (n *node) empty() bool { return n.obj == nil && len(n.pods)+len(n.nominees) == 0 }

func (s *State) releaseNode(n *node) {
	if n.empty() {
		delete(s.nodes, n.name)
	}
}

func (s *State) compileNode(obj *kube.Node) *nodeSpec {
	return &nodeSpec{obj, s.resources.compile(obj.Status.Allocatable)}
}

func (spec *nodeSpec) link(s *State) {
	n := s.acquireNode(spec.obj.Name)
	if last := len(s.vacant) - 1; last >= 0 {
		n.slot, s.vacant = s.vacant[last], s.vacant[:last]
		s.slots[n.slot] = n
	} else {
		n.slot, s.slots = int32(len(s.slots)), append(s.slots, n)
		if n.slot%64 == 0 {
			s.present = append(s.present, 0)
		}
	}
	s.present.flip(n.slot)
	n.adopt(s, spec)
	s.order.add(n)
	s.enter(n)
}

func (spec *nodeSpec) unlink(s *State) {
	n := s.nodes[spec.obj.Name]
	s.leave(n)
	s.order.remove(n)
	s.unrank(n)
	s.present.flip(n.slot)
	s.slots[n.slot], s.vacant = nil, append(s.vacant, n.slot)
	n.spec, n.obj = nil, nil
	s.releaseNode(n)
}

func (spec *nodeSpec) update(s *State) {
	n := s.nodes[spec.obj.Name]
	if s.relabels(n, spec.obj.Labels) || s.retaints(n, spec.obj.Spec.Taints) {
		s.leave(n)
		n.adopt(s, spec)
		s.enter(n)
	} else {
		n.adopt(s, spec)
	}
}

// relabels notes a node's new labels, and reports whether any count rests on one that differs.
func (s *State) relabels(n *node, now map[string]string) bool {
	was := n.obj.Labels
	if maps.Equal(was, now) {
		return false
	}
	s.shape++
	differs := func(key string) bool {
		before, had := was[key]
		after, has := now[key]
		return before != after || had != has
	}
	for key := range s.columns {
		if differs(key) {
			return true
		}
	}
	for _, p := range n.pods {
		for _, g := range p.guards {
			if differs(g.topologyKey) {
				return true
			}
		}
	}
	return false
}

// retaints reports whether new taints may move a node into a region or out of one.
func (s *State) retaints(n *node, now []kube.Taint) bool {
	if !slices.Equal(n.taints, now) {
		for _, r := range s.regions {
			if r.taints {
				return true
			}
		}
	}
	return false
}

func (n *node) adopt(s *State, spec *nodeSpec) {
	n.spec, n.obj, n.capacity = spec, spec.obj, spec.capacity
	n.cordoned, n.taints = spec.obj.Spec.Unschedulable, spec.obj.Spec.Taints
	s.settle(n)
}

// enter puts a node, with its residents, in the domains that its labels name.
func (s *State) enter(n *node) {
	s.shape++
	for _, c := range s.columns {
		if c.add(n); len(c.values) > 2*len(s.slots)+64 {
			s.dropCaches() // most of its values are no longer in use
		}
	}
	for _, r := range s.regions {
		r.enter(s, n)
	}
	for p := range n.residents {
		s.count(p, +1)
	}
}

// leave undoes enter.
func (s *State) leave(n *node) {
	s.shape++
	for p := range n.residents {
		s.count(p, -1)
	}
	for _, r := range s.regions {
		r.leave(s, n)
	}
	for _, c := range s.columns {
		c.remove(n)
	}
}

func (n *node) add(p *pod) {
	p.seat, n.pods = len(n.pods), append(n.pods, p)
	if n.listed != nil && p.role == roleStored {
		n.listed.add(p)
	}
}

func (n *node) remove(p *pod) {
	last := len(n.pods) - 1
	n.pods[p.seat], n.pods[last].seat = n.pods[last], p.seat
	n.pods[last], n.pods = nil, n.pods[:last]
	if n.listed != nil && p.role == roleStored {
		n.listed.remove(p)
	}
}

// list returns the stored pods by name. n may be nil.
func (n *node) list() (l sorted[*pod, byPodName]) {
	if n == nil {
		return l
	}
	if n.listed == nil {
		n.listed = new(l)
		for _, p := range n.pods {
			if p.role == roleStored {
				n.listed.add(p)
			}
		}
	}
	return *n.listed
}

// residents yields the pods that take room on the node.
func (n *node) residents(yield func(*pod) bool) {
	for _, p := range n.pods {
		if p.resident && !yield(p) {
			return
		}
	}
}

// free returns the room that is open to a pod which matches no Reservation here.
func (n *node) free(r resource) int64 {
	if r < common {
		return n.room[r]
	}
	return n.reckon(r)
}

// reckon charges a Reservation and its guests once for what they share.
func (n *node) reckon(r resource) int64 {
	used := n.used.get(r)
	if used < math.MaxInt64 { // else the sum is not known
		for _, h := range n.holds {
			if len(h.guests) > 0 {
				used -= h.shared(r)
			}
		}
	}
	return n.capacity.get(r) - used
}

// settle must follow every change to a node's capacity, residents or Reservations.
func (s *State) settle(n *node) {
	for r := range common {
		n.room[r] = n.reckon(r)
	}
	n.attached = nil
	s.rerank(n)
}

// seat gives a resident its room.
func (n *node) seat(p *pod) {
	n.used.add(&p.requests)
	for port := range hostPorts(p.obj) {
		n.ports = append(n.ports, usedPort{port, p})
	}
	if p.allocatedTo != "" {
		for _, h := range n.holds {
			h.admit(p)
		}
	}
}

// unseat undoes seat, for a pod that has already left n.pods.
func (n *node) unseat(p *pod) {
	if !n.used.subtract(&p.requests) {
		n.used = amounts{}
		for other := range n.residents {
			n.used.add(&other.requests)
		}
	}
	if len(n.ports) > 0 {
		n.ports = slices.DeleteFunc(n.ports, func(u usedPort) bool { return u.pod == p })
	}
	if p.allocatedTo != "" {
		for _, h := range n.holds {
			h.dismiss(p)
		}
	}
}
