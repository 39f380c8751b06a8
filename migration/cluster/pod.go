package cluster

import (
	"cmp"
	"strings"

	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// pod is the entry of a pod, or of something that stands on a node as a pod does.
type pod struct {
	obj         *kube.Pod
	created     kube.Time // obj's, at hand for sorting
	role        role
	resident    bool       // it takes room: it has a node and has not finished
	nodeName    string     // differs from obj's for an assumed pod
	node        *node      // right while linked; nil if nodeName is empty
	namespace   *namespace // right while linked
	seat        int        // its index in node.pods
	serial      uint64     // the version of the State that linked it, which no other pod shares
	requests    amounts
	allocatedTo string   // the UID of the Reservation that it draws on
	hold        *hold    // the Reservation that it is, as a reserve pod or in operating mode
	guards      []*guard // its anti-affinity terms, while linked and resident
}

type role uint8

const (
	roleStored  role = iota // came through Set
	roleAssumed             // came through Assume
	roleReserve             // holds a Reservation's room
	roles                   // how many there are
)

// id tells apart the pods of one namespace and role.
func (p *pod) id() string {
	switch p.role {
	case roleAssumed:
		return assumedID(p.obj)
	case roleReserve:
		return p.hold.obj.Name
	}
	return p.obj.Name
}

func assumedID(p *kube.Pod) string { return cmp.Or(p.UID, p.Name) }

// bySerial is the cheapest order: a newcomer goes last, and no name is read.
type bySerial struct{}

func (bySerial) compare(a, b *pod) int { return cmp.Compare(a.serial, b.serial) }

// byPodName orders stored pods.
type byPodName struct{}

func (byPodName) compare(a, b *pod) int {
	if a == b {
		return 0
	}
	if c := strings.Compare(a.obj.Namespace, b.obj.Namespace); c != 0 {
		return c
	}
	return strings.Compare(a.obj.Name, b.obj.Name)
}

func (s *State) stored(namespace, name string) *pod {
	if ns := s.namespaces[namespace]; ns != nil {
		return ns.pods[roleStored][name]
	}
	return nil
}

func (s *State) compilePod(obj *kube.Pod) *pod {
	p := &pod{obj: obj, created: obj.CreationTimestamp, nodeName: obj.Spec.NodeName}
	if p.resident = p.nodeName != "" && !obj.Finished(); p.resident {
		p.requests = s.resources.requests(obj)
		_, p.allocatedTo = reservation.AllocatedTo(obj)
	} else if p.nominated() {
		p.requests = s.resources.requests(obj)
	}
	p.hold = s.compileOperating(p)
	return p
}

func (s *State) acquireNamespace(name string) *namespace {
	ns := s.namespaces[name]
	if ns == nil {
		ns = new(namespace)
		put(&s.namespaces, name, ns)
	}
	return ns
}

// link looks up the pod's namespace and node unless it has them already. One that
// is empty has left the State for good.
func (p *pod) link(s *State) {
	if p.namespace == nil || p.namespace.size() == 0 {
		p.namespace = s.acquireNamespace(p.obj.Namespace)
	}
	p.serial = s.version
	p.namespace.add(p)
	s.podCount++
	if p.role == roleStored {
		s.editOwner(controllerUID(&p.obj.ObjectMeta), func(o *owner) {
			o.pods.add(p)
			o.count(p.obj, +1)
		})
	}
	if p.nodeName != "" {
		if p.node == nil || p.node.empty() {
			p.node = s.acquireNode(p.nodeName)
		}
		p.node.add(p)
	} else if !p.obj.Finished() {
		s.pending.add(p)
		s.enterNominee(p)
	}
	if p.resident {
		p.node.seat(p)
		s.raiseGuards(p)
		s.count(p, +1)
		if p.hold != nil && p.hold.matchable {
			p.hold.open(s)
		}
		s.settle(p.node)
	}
}

func (p *pod) unlink(s *State) {
	if p.hold != nil && p.hold.matchable {
		p.hold.close(s)
	}
	if n := p.node; n != nil {
		n.remove(p)
		if p.resident {
			s.count(p, -1)
			s.lowerGuards(p)
			n.unseat(p)
			s.settle(n)
		}
		s.releaseNode(n)
	} else {
		s.pending.remove(p)
		s.removeNominee(p)
	}
	if p.role == roleStored {
		s.editOwner(controllerUID(&p.obj.ObjectMeta), func(o *owner) {
			o.pods.remove(p)
			o.count(p.obj, -1)
		})
	}
	s.podCount--
	if p.namespace.remove(p); p.namespace.size() == 0 {
		delete(s.namespaces, p.obj.Namespace)
	}
}
