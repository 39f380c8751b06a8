package cluster

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// Get returns the object with this key, or nil.
func (s *State) Get(key kube.Key) kube.Object {
	_, obj := s.find(key)
	return obj
}

// All yields every object that was set, by kind, namespace and name.
func (s *State) All() iter.Seq[kube.Object] {
	return func(yield func(kube.Object) bool) {
		all := make([]other, 0, s.podCount+len(s.nodes)+len(s.holds.byName)+len(s.others))
		for _, ns := range s.namespaces {
			for _, p := range ns.pods[roleStored] {
				all = append(all, other{p.obj.Key(), p.obj})
			}
		}
		for n := range s.order.all {
			all = append(all, other{n.obj.Key(), n.obj})
		}
		for _, h := range s.holds.byName {
			all = append(all, other{h.obj.Key(), h.obj})
		}
		for _, o := range s.others {
			all = append(all, *o)
		}
		slices.SortFunc(all, func(a, b other) int { return compareKeys(a.key, b.key) })
		for _, o := range all {
			if !yield(o.obj) {
				return
			}
		}
	}
}

func compareKeys(a, b kube.Key) int {
	if c := strings.Compare(a.Kind, b.Kind); c != 0 {
		return c
	}
	if c := strings.Compare(a.Namespace, b.Namespace); c != 0 {
		return c
	}
	return strings.Compare(a.Name, b.Name)
}

// Pod returns the pod of that name, or nil.
func (s *State) Pod(namespace, name string) *kube.Pod {
	if p := s.stored(namespace, name); p != nil {
		return p.obj
	}
	return nil
}

// Node returns the node of that name, or nil.
func (s *State) Node(name string) *kube.Node {
	if n := s.nodes[name]; n != nil {
		return n.obj
	}
	return nil
}

// Reservation returns the Reservation of that name, or nil.
func (s *State) Reservation(name string) *reservation.Reservation {
	if h := s.holds.byName[name]; h != nil {
		return h.obj
	}
	return nil
}

// Namespace returns the Namespace of that name, or nil.
func (s *State) Namespace(name string) *kube.Namespace {
	obj, _ := s.Get(kube.Key{Kind: kube.KindNamespace, Name: name}).(*kube.Namespace)
	return obj
}

// PriorityClass returns the class of that name, or nil.
func (s *State) PriorityClass(name string) *kube.PriorityClass {
	obj, _ := s.Get(kube.Key{Kind: kube.KindPriorityClass, Name: name}).(*kube.PriorityClass)
	return obj
}

// Claim returns the PersistentVolumeClaim of that name, or nil.
func (s *State) Claim(namespace, name string) *kube.PersistentVolumeClaim {
	obj, _ := s.Get(kube.Key{Kind: kube.KindPersistentVolumeClaim, Namespace: namespace, Name: name}).(*kube.PersistentVolumeClaim)
	return obj
}

// Volume returns the PersistentVolume of that name, or nil.
func (s *State) Volume(name string) *kube.PersistentVolume {
	obj, _ := s.Get(kube.Key{Kind: kube.KindPersistentVolume, Name: name}).(*kube.PersistentVolume)
	return obj
}

// Nodes yields the nodes by name.
func (s *State) Nodes() iter.Seq[*kube.Node] {
	return func(yield func(*kube.Node) bool) { s.eachNode(yield) }
}

//go:noinline
func (s *State) eachNode(yield func(*kube.Node) bool) {
	walk(s, func() sorted[*node, byNodeName] { return s.order }, func(n *node) bool { return yield(n.obj) })
}

// PodsOn yields the pods that are bound to a node, by namespace and name.
// Finished pods are among them; assumed ones are not.
func (s *State) PodsOn(node string) iter.Seq[*kube.Pod] {
	return func(yield func(*kube.Pod) bool) { s.podsOn(node, yield) }
}

//go:noinline
func (s *State) podsOn(node string, yield func(*kube.Pod) bool) {
	walk(s, func() sorted[*pod, byPodName] { return s.nodes[node].list() }, func(p *pod) bool { return yield(p.obj) })
}

// Unscheduled yields the pods that have no node and have not finished, by
// namespace and name. Assumed pods are among them.
func (s *State) Unscheduled() iter.Seq[*kube.Pod] {
	return func(yield func(*kube.Pod) bool) { s.unscheduled(yield) }
}

//go:noinline
func (s *State) unscheduled(yield func(*kube.Pod) bool) {
	walk(s, func() sorted[*pod, byPodName] { return s.pending }, func(p *pod) bool { return yield(p.obj) })
}

// ReservationsOn yields the Reservations whose status names a node, in any
// phase, by name.
func (s *State) ReservationsOn(node string) iter.Seq[*reservation.Reservation] {
	return func(yield func(*reservation.Reservation) bool) { s.reservationsOn(node, yield) }
}

//go:noinline
func (s *State) reservationsOn(node string, yield func(*reservation.Reservation) bool) {
	walk(s, func() sorted[*hold, byHoldName] { return s.holds.byNode[node] },
		func(h *hold) bool { return yield(h.obj) })
}

// Services yields a namespace's Services by name.
func (s *State) Services(namespace string) iter.Seq[*kube.Service] {
	return func(yield func(*kube.Service) bool) { s.eachService(namespace, yield) }
}

//go:noinline
func (s *State) eachService(namespace string, yield func(*kube.Service) bool) {
	walk(s, func() sorted[*other, byKey] { return s.services[namespace] },
		func(o *other) bool { return yield(o.obj.(*kube.Service)) })
}

// Budgets returns the disruption budgets that select a pod, by name. One with an
// invalid selector selects none.
func (s *State) Budgets(p *kube.Pod) []*kube.PodDisruptionBudget {
	if p == nil {
		return nil
	}
	var found []*kube.PodDisruptionBudget
	s.budgets.candidates(p.Namespace, p.Labels, func(b *kube.PodDisruptionBudget) {
		if b.Spec.Selector.Matches(p.Labels) {
			found = append(found, b)
		}
	})
	slices.SortFunc(found, func(a, b *kube.PodDisruptionBudget) int { return cmp.Compare(a.Name, b.Name) })
	return found
}

// Select yields the pods of a namespace that a selector matches, by name, as
// they were when the loop began. A nil or invalid selector matches none.
func (s *State) Select(namespace string, selector *kube.LabelSelector) iter.Seq[*kube.Pod] {
	return func(yield func(*kube.Pod) bool) {
		if selector.Validate() != nil {
			return
		}
		var found []*kube.Pod
		s.namespaces[namespace].candidates(selector, func(p *pod) {
			if p.role == roleStored && selector.Matches(p.obj.Labels) {
				found = append(found, p.obj)
			}
		})
		slices.SortFunc(found, func(a, b *kube.Pod) int { return strings.Compare(a.Name, b.Name) })
		slices.Values(found)(yield)
	}
}

// Free returns how much of a resource is open to a pod that owns no Reservation
// on the node: in millicores for "cpu", in slots for "pods", else in whole units.
// It is negative on an overcommitted node, and 0 on an unknown one.
func (s *State) Free(node, resource string) int64 {
	n := s.node(node)
	r, ok := s.resources.lookup(resource)
	if n == nil || !ok {
		return 0
	}
	return n.free(r)
}
