package cluster

import (
	"cmp"
	"slices"
	"strings"

	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// hold is the entry of a Reservation, or the part of an operating-mode pod that
// acts as one.
type hold struct {
	obj     *reservation.Reservation
	reserve *pod // what stands for it on its node; nil unless it is available

	// The rest is set only if the scheduler offers the Reservation to pods.
	matchable  bool
	restricted bool
	order      int64
	size       amounts    // without slots
	inner      amounts    // the part of size that owners cannot have
	tracked    []resource // what guests are charged for
	maxGuests  int64      // negative if there is no limit

	// While it is open:
	guests    []*pod
	allocated amounts // by the guests, of tracked resources
}

type byHoldName struct{}

func (byHoldName) compare(a, b *hold) int {
	if c := strings.Compare(a.obj.Name, b.obj.Name); c != 0 || a == b {
		return c
	}
	return cmp.Or(strings.Compare(a.obj.Namespace, b.obj.Namespace), cmp.Compare(a.role(), b.role()))
}

func (h *hold) role() role {
	if h.reserve == nil {
		return roleReserve
	}
	return h.reserve.role
}

func (s *State) compileReservation(obj *reservation.Reservation) *hold {
	h := &hold{obj: obj}
	if obj.Available() {
		stand := obj.ReservePod()
		h.reserve = &pod{
			obj: stand, role: roleReserve, resident: true, nodeName: obj.Status.NodeName,
			requests: s.resources.requests(stand), hold: h,
		}
		s.measure(h)
	}
	return h
}

// compileOperating returns the Reservation that a resident acts as, if any.
func (s *State) compileOperating(p *pod) *hold {
	if !p.resident {
		return nil
	}
	obj := reservation.FromPod(p.obj)
	if obj == nil || !obj.Available() {
		return nil
	}
	h := &hold{obj: obj, reserve: p}
	s.measure(h)
	return h
}

func (s *State) measure(h *hold) {
	r := h.obj
	all := r.Allocatable()
	h.size = s.resources.compile(all)
	h.maxGuests, h.size.common[slots] = h.size.common[slots], 0
	for name, n := range h.size.all {
		*h.reserve.requests.at(name) = n
	}
	if h.matchable = r.Matchable(); !h.matchable {
		return
	}
	h.restricted, h.order = r.Spec.AllocatePolicy == reservation.Restricted, r.Order()
	if _, limited := all[commonNames[slots]]; !limited || !h.restricted {
		h.maxGuests = -1
	}
	h.inner = s.resources.compile(r.Inner())
	for _, name := range r.Tracked() {
		if id, ok := s.resources.lookup(name); ok && id != slots {
			h.tracked = append(h.tracked, id)
		}
	}
}

func (h *hold) link(s *State) {
	put(&s.holds.byName, h.obj.Name, h)
	if node := h.obj.Status.NodeName; node != "" {
		s.holds.byNode.add(node, h)
	}
	if h.reserve != nil {
		h.reserve.link(s)
	}
}

func (h *hold) unlink(s *State) {
	if h.reserve != nil {
		h.reserve.unlink(s)
	}
	s.holds.byNode.remove(h.obj.Status.NodeName, h)
	delete(s.holds.byName, h.obj.Name)
}

// open offers the Reservation to pods, once its reserve pod is on the node.
func (h *hold) open(s *State) {
	n := h.reserve.node
	i, _ := slices.BinarySearchFunc(n.holds, h, byHoldName{}.compare)
	n.holds = slices.Insert(n.holds, i, h)
	for p := range n.residents {
		h.admit(p)
	}
	s.holds.file(h)
}

func (h *hold) close(s *State) {
	s.holds.unfile(h)
	n := h.reserve.node
	n.holds = without(n.holds, h)
	h.guests, h.allocated = nil, amounts{}
}

// admit makes a resident a guest if it draws on this Reservation.
func (h *hold) admit(p *pod) {
	if p.allocatedTo != "" && p.allocatedTo == h.obj.UID && p != h.reserve {
		h.guests = append(h.guests, p)
		h.charge(p)
	}
}

func (h *hold) charge(p *pod) {
	for _, r := range h.tracked {
		sum := h.allocated.at(r)
		*sum = plus(*sum, p.requests.get(r))
	}
}

func (h *hold) dismiss(p *pod) {
	if p.allocatedTo != h.obj.UID {
		return
	}
	h.guests, h.allocated = without(h.guests, p), amounts{}
	for _, guest := range h.guests {
		h.charge(guest)
	}
}

// shared returns what both the reserve pod and its guests are counted for. What
// guests take beyond the Reservation's size comes from the node, and stays counted.
func (h *hold) shared(r resource) int64 { return min(h.allocated.get(r), h.size.get(r)) }

// free returns what one more guest can have.
func (h *hold) free(r resource) int64 {
	return max(0, h.size.get(r)-h.shared(r)-h.inner.get(r))
}

// consumed reports whether the one pod that the Reservation takes has come,
// though its status does not say so yet.
func (h *hold) consumed() bool { return len(h.guests) > 0 && h.obj.AllocatesOnce() }

// holdIndex finds Reservations by name, by node and by owner.
type holdIndex struct {
	byName map[string]*hold
	byNode groups[string, *hold, byHoldName]

	// Each owner entry of a matchable Reservation is filed in one of these.
	byOwner groups[ownerKey, *hold, byHoldName]
	byLabel selectorIndex[*hold]
}

// ownerKey is something that a pod must have to match an owner entry. The zero
// key stands for entries that demand nothing of the kind.
type ownerKey struct {
	part ownerPart
	text string
}

type ownerPart uint8

const (
	anyPod ownerPart = iota
	podUID
	podName
	ownerUID
	ownerName
)

func keyOf(o *reservation.Owner) ownerKey {
	switch {
	case o.Object != nil && o.Object.UID != "":
		return ownerKey{podUID, o.Object.UID}
	case o.Controller != nil && o.Controller.UID != "":
		return ownerKey{ownerUID, o.Controller.UID}
	case o.Object != nil && o.Object.Name != "":
		return ownerKey{podName, o.Object.Name}
	case o.Controller != nil && o.Controller.Name != "":
		return ownerKey{ownerName, o.Controller.Name}
	}
	return ownerKey{}
}

func (ix *holdIndex) file(h *hold) {
	for i := range h.obj.Spec.Owners {
		o := &h.obj.Spec.Owners[i]
		if key := keyOf(o); key.part != anyPod || o.LabelSelector == nil {
			ix.byOwner.add(key, h)
		} else {
			ix.byLabel.add(everywhere, o.LabelSelector, h)
		}
	}
}

func (ix *holdIndex) unfile(h *hold) {
	for i := range h.obj.Spec.Owners {
		o := &h.obj.Spec.Owners[i]
		if key := keyOf(o); key.part != anyPod || o.LabelSelector == nil {
			ix.byOwner.remove(key, h)
		} else {
			ix.byLabel.remove(everywhere, o.LabelSelector, h)
		}
	}
}

// candidates appends, by name, the matchable Reservations that may name a pod as owner.
func (ix *holdIndex) candidates(found []*hold, p *kube.Pod) []*hold {
	if len(ix.byOwner)+len(ix.byLabel) == 0 {
		return found
	}
	look := func(part ownerPart, text string) {
		for _, chunk := range ix.byOwner[ownerKey{part, text}].chunks {
			found = append(found, chunk...)
		}
	}
	look(anyPod, "")
	look(podUID, p.UID)
	look(podName, p.Name)
	for i := range p.OwnerReferences {
		look(ownerUID, p.OwnerReferences[i].UID)
		look(ownerName, p.OwnerReferences[i].Name)
	}
	ix.byLabel.candidates(everywhere, p.Labels, func(h *hold) { found = append(found, h) })
	slices.SortFunc(found, byHoldName{}.compare)
	return slices.Compact(found)
}

// ReservationsFor returns, by name, the Reservations that a pod matches and that
// are not used up, whether or not they have room enough for it. A pod in
// operating mode appears as [reservation.FromPod] shows it.
func (s *State) ReservationsFor(p *kube.Pod) []*reservation.Reservation {
	if p == nil {
		return nil
	}
	demand, _ := reservation.DemandOf(p) // a malformed one matches none
	var found []*reservation.Reservation
	for _, h := range s.holds.candidates(make([]*hold, 0, 8), p) {
		if !h.consumed() && demand.Matches(h.obj, h.reserve.node.obj) {
			found = append(found, h.obj)
		}
	}
	return found
}
