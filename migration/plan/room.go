package plan

import (
	"maps"
	"slices"

	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

// room is what the other nodes have free of the resources that the movers ask
// for. It ranks nodes and guides the search; whether a pod fits is for
// [cluster.Fit] alone to say.
type room struct {
	state     *cluster.State
	resources []string
	hosts     []*host // by name
	byNode    map[*kube.Node]*host
	total     []float64 // free on all hosts together
	weight    []float64 // of one unit: the scarcer, the heavier
	tight     bool      // the movers need much of what is free
	freed     int       // rises whenever a host gains room
	cursor    int       // the host at which the next search begins
}

// A host is a node that is not drained.
type host struct {
	node   *kube.Node
	index  int
	free   []int64
	guests []*mover
}

// tightShare is the share of a resource's free room from which packing matters.
const tightShare = 0.5

// measure sizes up the hosts and the movers.
func (p *planner) measure() *room {
	r := &room{state: p.state, freed: 1, byNode: map[*kube.Node]*host{}}
	for node := range p.state.Nodes() {
		if !p.drains(node.Name) {
			h := &host{node: node, index: len(r.hosts)}
			r.hosts, r.byNode[node] = append(r.hosts, h), h
		}
	}
	asked := map[string]bool{"pods": true}
	for _, c := range p.classes {
		for _, request := range c.requests {
			asked[request.Name] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(asked)) {
		// Of another name that has nothing free, only fit knows whether it counts.
		if name == "pods" || name == "cpu" || name == "memory" || slices.ContainsFunc(r.hosts, func(h *host) bool { return p.state.Free(h.node.Name, name) > 0 }) {
			r.resources = append(r.resources, name)
		}
	}
	n := len(r.resources)
	r.total, r.weight = make([]float64, n), make([]float64, n)
	free := make([]int64, n*len(r.hosts))
	for i, h := range r.hosts {
		h.free = free[i*n:][:n]
		r.refresh(h)
	}

	demand := make([]float64, n)
	for _, c := range p.classes {
		c.need, c.fullAt, c.unreservedAt, c.unscheduledAt = r.amounts(c.requests), 0, 0, 0
		for d, units := range c.need {
			demand[d] += float64(units) * float64(len(c.members))
		}
	}
	for d, total := range r.total {
		total = max(total, 1)
		pressure := demand[d] / total
		r.weight[d], r.tight = min(pressure, 1)/total, r.tight || pressure > tightShare
	}
	for _, c := range p.classes {
		c.size = 0
		for d, units := range c.need {
			c.size += float64(float64(units) * r.weight[d])
		}
	}
	return r
}

// amounts converts requests to the units of [cluster.State.Free].
func (r *room) amounts(requests []kube.Request) []int64 {
	need := make([]int64, len(r.resources))
	for _, request := range requests {
		if d := slices.Index(r.resources, request.Name); d >= 0 && request.Name == "cpu" {
			need[d] = max(request.Quantity.MilliValue(), 0)
		} else if d >= 0 {
			need[d] = max(request.Quantity.Value(), 0)
		}
	}
	need[slices.Index(r.resources, "pods")] = 1
	return need
}

func (r *room) refresh(h *host) {
	for d, name := range r.resources {
		free := max(r.state.Free(h.node.Name, name), 0)
		r.total[d] += float64(free - h.free[d])
		h.free[d] = free
	}
}

// seat and unseat follow a change that has been made in the state.
func (r *room) seat(m *mover) {
	m.host.guests = append(m.host.guests, m)
	r.refresh(m.host)
}

func (r *room) unseat(m *mover) {
	i := slices.Index(m.host.guests, m)
	m.host.guests = slices.Delete(m.host.guests, i, i+1)
	r.freed++
	r.refresh(m.host)
}

// slots is how many more pods h may run.
func (r *room) slots(h *host) int64 { return h.free[slices.Index(r.resources, "pods")] }

// attachments is how many more disks h takes at the least, or false if it has no limit.
func (r *room) attachments(h *host) (left int64, limited bool) {
	if n, ok := r.state.Get(kube.Key{Kind: kube.KindCSINode, Name: h.node.Name}).(*kube.CSINode); ok {
		for _, driver := range n.Spec.Drivers {
			if a := driver.Allocatable; a != nil && a.Count != nil && (!limited || int64(*a.Count) < left) {
				left, limited = int64(*a.Count), true
			}
		}
	}
	if limited {
		for pod := range r.state.PodsOn(h.node.Name) {
			left -= disks(pod)
		}
	}
	return left, limited
}

// exhausted reports whether the hosts together have less than c needs.
func (r *room) exhausted(c *class) bool {
	for d, units := range c.need {
		if float64(units) > r.total[d] {
			return true
		}
	}
	return false
}

// full reports whether no host has what c needs. It spares the question to each.
func (r *room) full(c *class) bool {
	if c.fullAt == r.freed {
		return true
	}
	if slices.ContainsFunc(r.hosts[r.cursor:], c.fitsIn) || slices.ContainsFunc(r.hosts[:r.cursor], c.fitsIn) {
		return false
	}
	c.fullAt = r.freed
	return true
}

func (c *class) fitsIn(h *host) bool {
	for d, units := range c.need {
		if units > h.free[d] {
			return false
		}
	}
	return true
}

// spare says how much of the scarce resources h would have left with c on it.
// Squares make a lopsided rest count for more than an even one.
func (r *room) spare(h *host, c *class) (sum float64) {
	for d, free := range h.free {
		left := float64(free-c.need[d]) * r.weight[d]
		sum += float64(left * left) // the conversion keeps CPUs that fuse operations from differing
	}
	return sum
}
