package cluster

import (
	"iter"

	"github.com/podmove/podmove/migration/kube"
)

// owner is all that is known under one UID: the workload that has it, and what
// names it as controller.
type owner struct {
	workloads sorted[*other, byKey] // one, unless the input repeats a UID
	children  sorted[*other, byKey]
	pods      sorted[*pod, newestFirst]
	census    Census
}

// Census counts the pods of a controller.
type Census struct {
	Active int // neither finished nor terminating
	Ready  int // active and Ready
}

// Scale describes the workload that a pod is a replica of.
type Scale struct {
	Key      kube.Key
	UID      string
	Replicas int  // what the workload asks for or, if it is not Known, its active pods
	Known    bool // the State holds the workload
	Census        // over all its ReplicaSets, for a Deployment
}

type newestFirst struct{}

func (newestFirst) compare(a, b *pod) int {
	if c := b.obj.CreationTimestamp.Compare(a.obj.CreationTimestamp); c != 0 {
		return c
	}
	return byPodName{}.compare(a, b)
}

// Workload returns the workload with this UID, or nil.
func (s *State) Workload(uid string) *kube.Workload { return s.owners[uid].workload() }

// Owned yields the pods that a controller owns, newest first and then by name.
// Reaching the first takes constant time.
func (s *State) Owned(controllerUID string) iter.Seq[*kube.Pod] {
	return func(yield func(*kube.Pod) bool) { s.owned(controllerUID, yield) }
}

//go:noinline
func (s *State) owned(controllerUID string, yield func(*kube.Pod) bool) {
	walk(s, func() (l sorted[*pod, newestFirst]) {
		if o := s.owners[controllerUID]; o != nil {
			l = o.pods
		}
		return l
	}, func(p *pod) bool { return yield(p.obj) })
}

// Children yields the workloads that a controller owns, such as a Deployment's
// ReplicaSets, by kind and name.
func (s *State) Children(uid string) iter.Seq[*kube.Workload] {
	return func(yield func(*kube.Workload) bool) { s.children(uid, yield) }
}

//go:noinline
func (s *State) children(uid string, yield func(*kube.Workload) bool) {
	walk(s, func() (l sorted[*other, byKey]) {
		if o := s.owners[uid]; o != nil {
			l = o.children
		}
		return l
	}, func(o *other) bool { return yield(o.obj.(*kube.Workload)) })
}

// Census counts the pods that a controller owns directly, in constant time.
func (s *State) Census(controllerUID string) Census {
	if o := s.owners[controllerUID]; o != nil {
		return o.census
	}
	return Census{}
}

// Scale describes a pod's controller or, when that is a ReplicaSet with a
// controller of its own, that one. It is zero for a pod that has no controller.
func (s *State) Scale(p *kube.Pod) Scale {
	if p == nil || p.Controller() == nil {
		return Scale{}
	}
	ref := p.Controller()
	o := s.owners[ref.UID]
	if w := o.workload(); w != nil && w.Kind == kube.KindReplicaSet && controllerUID(&w.ObjectMeta) != "" {
		ref = w.Controller()
		o = s.owners[ref.UID]
	}
	scale := Scale{Key: kube.Key{Kind: ref.Kind, Namespace: p.Namespace, Name: ref.Name}, UID: ref.UID}
	if o == nil {
		return scale
	}
	scale.Census = o.census
	for child := range o.children.all {
		if child.key.Kind == kube.KindReplicaSet {
			c := s.Census(child.obj.Meta().UID)
			scale.Active += c.Active
			scale.Ready += c.Ready
		}
	}
	scale.Replicas = scale.Active
	if w := o.workload(); w != nil {
		scale.Replicas, scale.Known = w.Replicas(), true
	}
	return scale
}

func (o *owner) workload() *kube.Workload {
	if o == nil || o.workloads.empty() {
		return nil
	}
	return o.workloads.first().obj.(*kube.Workload)
}

func controllerUID(meta *kube.ObjectMeta) string {
	if ref := meta.Controller(); ref != nil {
		return ref.UID
	}
	return ""
}

// editOwner calls edit on the record of a UID, which exists only while it holds
// something. The empty UID has none.
func (s *State) editOwner(uid string, edit func(*owner)) {
	if uid == "" {
		return
	}
	o := s.owners[uid]
	if o == nil {
		o = new(owner)
		put(&s.owners, uid, o)
	}
	edit(o)
	if o.pods.empty() && o.workloads.empty() && o.children.empty() {
		delete(s.owners, uid)
	}
}

func (s *State) linkWorkload(w *other) {
	s.editOwner(w.obj.Meta().UID, func(o *owner) { o.workloads.add(w) })
	s.editOwner(controllerUID(w.obj.Meta()), func(o *owner) { o.children.add(w) })
}

func (s *State) unlinkWorkload(w *other) {
	s.editOwner(w.obj.Meta().UID, func(o *owner) { o.workloads.remove(w) })
	s.editOwner(controllerUID(w.obj.Meta()), func(o *owner) { o.children.remove(w) })
}

func (c *Census) add(p *kube.Pod, delta int) {
	if p.Finished() || p.Terminating() {
		return
	}
	c.Active += delta
	if p.Ready() {
		c.Ready += delta
	}
}
