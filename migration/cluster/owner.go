package cluster

import (
	"iter"

	"github.com/podmove/podmove/migration/kube"
)

// owner is all that is known under one UID: the workload that has it, and what
// names it as controller.
type owner struct {
	// What Scale reads comes first, and is copied here to spare it cache misses.
	census    Census
	family    Census         // of the owners whose parent this is
	replicas  int            // what those owners ask for
	wants     int            // workload's replicas
	workload  *kube.Workload // the first of workloads
	parent    *owner         // set if workload is a ReplicaSet that has a controller
	parentRef struct{ kind, name, uid string }

	workloads sorted[*other, byKey] // one, unless the input repeats a UID
	children  sorted[*other, byKey]
	pods      sorted[*pod, newestFirst]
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
	Known    bool // the State holds the workload, or ReplicaSets that stand in for it
	Census        // over all its ReplicaSets, for a Deployment
}

type newestFirst struct{}

func (newestFirst) compare(a, b *pod) int {
	if c := b.created.Compare(a.created); c != 0 {
		return c
	}
	return byPodName{}.compare(a, b)
}

// Workload returns the workload with this UID, or nil.
func (s *State) Workload(uid string) *kube.Workload {
	if o := s.owners[uid]; o != nil {
		return o.workload
	}
	return nil
}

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
// controller of its own, that one. If the State lacks that one, as it does an Argo
// Rollout, it asks for what its ReplicaSets ask for together. A missing Deployment
// is gone, and is not Known. The result is zero for a pod that has no controller.
func (s *State) Scale(p *kube.Pod) Scale {
	if p == nil {
		return Scale{}
	}
	ref := p.Controller()
	if ref == nil {
		return Scale{}
	}
	scale := Scale{Key: kube.Key{Kind: ref.Kind, Namespace: p.Namespace, Name: ref.Name}, UID: ref.UID}
	o := s.owners[ref.UID]
	viaSet := o != nil && o.parent != nil
	if viaSet {
		scale.Key.Kind, scale.Key.Name, scale.UID = o.parentRef.kind, o.parentRef.name, o.parentRef.uid
		o = o.parent
	}
	if o == nil {
		return scale
	}
	scale.Census = o.census
	scale.add(o.family, +1)
	scale.Replicas = scale.Active
	if o.workload != nil {
		scale.Replicas, scale.Known = o.wants, true
	} else if viaSet && scale.Key.Kind != kube.KindDeployment {
		scale.Replicas, scale.Known = o.replicas+o.census.Active, true
	}
	return scale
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
	s.editOwner(controllerUID(w.obj.Meta()), func(o *owner) { o.children.add(w) })
	s.editOwner(w.obj.Meta().UID, func(o *owner) {
		o.workloads.add(w)
		s.reparent(o)
	})
}

func (s *State) unlinkWorkload(w *other) {
	s.editOwner(w.obj.Meta().UID, func(o *owner) {
		o.workloads.remove(w)
		s.reparent(o)
	})
	s.editOwner(controllerUID(w.obj.Meta()), func(o *owner) { o.children.remove(w) })
}

// reparent must follow a change to an owner's workloads.
func (s *State) reparent(o *owner) {
	if o.parent != nil {
		o.parent.adopt(o, -1)
	}
	o.workload, o.parent = nil, nil
	if o.workloads.empty() {
		return
	}
	o.workload = o.workloads.first().obj.(*kube.Workload)
	o.wants = o.workload.Replicas()
	if ref := o.workload.Controller(); ref != nil && ref.UID != "" && o.workload.Kind == kube.KindReplicaSet {
		o.parent = s.owners[ref.UID]
		o.parentRef.kind, o.parentRef.name, o.parentRef.uid = ref.Kind, ref.Name, ref.UID
		o.parent.adopt(o, +1)
	}
}

// adopt enters a ReplicaSet in its controller's sums, or takes it out.
func (o *owner) adopt(set *owner, delta int) {
	o.family.add(set.census, delta)
	o.replicas += delta * set.wants
}

// count enters a pod in the census, or takes it out.
func (o *owner) count(p *kube.Pod, delta int) {
	if p.Finished() || p.Terminating() {
		return
	}
	one := Census{Active: 1}
	if p.Ready() {
		one.Ready = 1
	}
	if o.census.add(one, delta); o.parent != nil {
		o.parent.family.add(one, delta)
	}
}

func (c *Census) add(other Census, times int) {
	c.Active += times * other.Active
	c.Ready += times * other.Ready
}
