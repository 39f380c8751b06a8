package cluster

import (
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// State is an index of a cluster's objects. The zero value is an empty cluster.
//
// It is not safe for concurrent use: every method, and every method of a [Fit],
// needs the caller's exclusive lock, because queries build indexes on demand.
// Objects are kept by pointer and must not change once handed over.
type State struct {
	version uint64 // rises with every change
	shape   uint64 // rises when a node comes, goes, or changes its labels
	storage uint64 // rises when a claim, a volume or a CSINode changes

	namespaces map[string]*namespace
	nodes      map[string]*node
	order      sorted[*node, byNodeName] // those whose Node is known
	slots      []*node                   // the same, by node.slot; nil where vacant
	vacant     []int32
	present    bitset                  // the slots that are not vacant
	pending    sorted[*pod, byPodName] // pods that wait for a node
	owners     map[string]*owner       // by UID
	others     map[kube.Key]*other
	services   groups[string, *other, byKey] // by namespace
	budgets    selectorIndex[*kube.PodDisruptionBudget]
	claimUsers map[claimName]int32
	resources  resourceTable
	holds      holdIndex
	guards     guardIndex

	namespaceLabels map[string]map[string]string // of each Namespace object

	// Caches, filled by Fit.
	columns map[string]*column
	regions map[string]*region
	tallies tallyIndex
	ranks   ranks

	shortlists shortlists

	podCount int
	csiNodes int
	scratch  []byte    // for the keys of guards, regions and tallies
	buffers  [3]bitset // for match
	wants    []amount  // for Assume
	spare    *pod      // for Assume: the entry of the last pod that was forgotten
	log      []change
	tries    int // how many calls of Try are running
}

// An entry is one object, compiled. It can be linked again after it has been
// unlinked, so that undoing a change compiles nothing.
type entry interface {
	link(*State)
	unlink(*State)
}

// A change replaces one entry with another. Either may be nil.
type change struct{ before, after entry }

// New returns a State that holds the objects. Their order does not matter,
// except that a later object replaces an earlier one of the same kind and name.
func New(objects ...kube.Object) *State {
	s := new(State)
	// Nodes go first, which spares counting their pods a second time.
	for _, obj := range objects {
		if n, ok := obj.(*kube.Node); ok {
			s.Set(n)
		}
	}
	for _, obj := range objects {
		if _, ok := obj.(*kube.Node); !ok {
			s.Set(obj)
		}
	}
	return s
}

// Set adds an object, or replaces the one of the same kind and name. Objects may
// arrive in any order: a pod before its node, its owner or its Reservation.
// A nil object, and a kind that has no bearing on placement, is ignored.
func (s *State) Set(obj kube.Object) {
	if !indexed(obj) {
		return
	}
	before, old := s.find(obj.Key())
	if old == obj {
		return
	}
	var after entry
	switch obj := obj.(type) {
	case *kube.Pod:
		if old != nil && old.Meta().UID != obj.UID {
			s.Forget(old.(*kube.Pod))
		}
		if obj.Spec.NodeName != "" || obj.Finished() {
			s.Forget(obj)
		}
		after = s.compilePod(obj)
	case *kube.Node:
		after = s.compileNode(obj)
	case *reservation.Reservation:
		after = s.compileReservation(obj)
	default:
		after = &other{key: obj.Key(), obj: obj}
	}
	s.change(before, after)
}

// Delete removes an object. A namesake with another UID stays, so a late event
// about a pod cannot remove the pod that replaced it.
func (s *State) Delete(obj kube.Object) {
	if !indexed(obj) {
		return
	}
	if p, ok := obj.(*kube.Pod); ok {
		s.Forget(p)
	}
	if e, old := s.find(obj.Key()); old != nil && old.Meta().UID == obj.Meta().UID {
		s.change(e, nil)
	}
}

// Try runs f and, unless f returns true, undoes every Set, Delete, Assume and
// Forget that it made. It also undoes them when f panics. Calls nest: what an
// inner call keeps, an outer one can still undo. The cost is that of the
// changes, whatever the size of the cluster.
func (s *State) Try(f func() (keep bool)) {
	mark, keep := len(s.log), false
	s.tries++
	defer func() {
		s.tries--
		for i := len(s.log) - 1; i >= mark && !keep; i-- {
			s.swap(s.log[i].after, s.log[i].before)
		}
		if !keep || s.tries == 0 {
			clear(s.log[mark:])
			s.log = s.log[:mark]
		}
	}()
	keep = f()
}

func (s *State) change(before, after entry) {
	if s.tries > 0 {
		s.log = append(s.log, change{before, after})
	}
	s.swap(before, after)
}

func (s *State) swap(before, after entry) {
	s.version++
	if spec, ok := after.(*nodeSpec); ok && before != nil {
		spec.update(s)
		return
	}
	if before != nil {
		before.unlink(s)
	}
	if after != nil {
		after.link(s)
	}
}

// find returns the entry with this key and its object, or two nils.
func (s *State) find(key kube.Key) (entry, kube.Object) {
	switch key.Kind {
	case kube.KindPod:
		if p := s.stored(key.Namespace, key.Name); p != nil {
			return p, p.obj
		}
	case kube.KindNode:
		if n := s.node(key.Name); n != nil {
			return n.spec, n.obj
		}
	case reservation.Kind:
		if h := s.holds.byName[key.Name]; h != nil {
			return h, h.obj
		}
	default:
		if o := s.others[key]; o != nil {
			return o, o.obj
		}
	}
	return nil, nil
}

// indexed reports whether obj is a non-nil object of a kind that a State keeps.
func indexed(obj kube.Object) bool {
	switch obj := obj.(type) {
	case *kube.Pod:
		return obj != nil
	case *kube.Node:
		return obj != nil && obj.Name != "" // which is how a pod says that it has no node
	case *reservation.Reservation:
		return obj != nil
	case *kube.Workload:
		// A workload's kind is data, and must not pass for one that has its own index.
		return obj != nil && obj.Kind != kube.KindPod && obj.Kind != kube.KindNode && obj.Kind != reservation.Kind
	case *kube.PodDisruptionBudget:
		return obj != nil
	case *kube.PersistentVolume:
		return obj != nil
	case *kube.PersistentVolumeClaim:
		return obj != nil
	case *kube.CSINode:
		return obj != nil
	case *kube.Namespace:
		return obj != nil
	case *kube.PriorityClass:
		return obj != nil
	case *kube.Service:
		return obj != nil
	}
	return false
}

// other is the entry of every kind that takes no room on a node.
type other struct {
	key kube.Key
	obj kube.Object
}

type byKey struct{}

func (byKey) compare(a, b *other) int { return compareKeys(a.key, b.key) }

func (o *other) link(s *State) {
	put(&s.others, o.key, o)
	switch obj := o.obj.(type) {
	case *kube.Workload:
		s.linkWorkload(o)
	case *kube.PodDisruptionBudget:
		if obj.Spec.Selector.Validate() == nil { // else it selects no pod
			s.budgets.add(obj.Namespace, obj.Spec.Selector, obj)
		}
	case *kube.Service:
		s.services.add(obj.Namespace, o)
	case *kube.Namespace:
		put(&s.namespaceLabels, obj.Name, labelsOf(obj))
		s.tallies.dropSelectingNamespaces()
	default:
		s.restock(obj, +1)
	}
}

func (o *other) unlink(s *State) {
	delete(s.others, o.key)
	switch obj := o.obj.(type) {
	case *kube.Workload:
		s.unlinkWorkload(o)
	case *kube.PodDisruptionBudget:
		s.budgets.remove(obj.Namespace, obj.Spec.Selector, obj)
	case *kube.Service:
		s.services.remove(obj.Namespace, o)
	case *kube.Namespace:
		delete(s.namespaceLabels, obj.Name)
		s.tallies.dropSelectingNamespaces()
	default:
		s.restock(obj, -1)
	}
}
