package migration

import (
	"slices"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration/kube"
)

// The pods of one controller own each other's Reservations, so one job's
// replacement may take another job's room. That is harmless unless the room is on
// the node that the replacement's predecessor left. Admission is the only place
// that sees all jobs in one order, so it rules this out: jobs admitted together
// avoid each other's nodes, and a later job waits while an earlier one could hold
// room on its node. A cordoned node needs none of this.
//
// Only a ReplicaSet replaces all its pods at once and says when it is done. Under
// other controllers, a job could take a sibling's replacement for its own and give
// up room that is still needed, so their jobs hold room one at a time.

// maxAvoided bounds the nodes that one job's Reservation avoids for its siblings' sake.
const maxAvoided = 32

// A family is the admitted jobs of one controller whose replacements have not settled yet.
type family struct {
	first   *Job       // by name
	blind   *Job       // the first that can know its replacement only as the controller's newest pod
	holding []*sibling // those that have or will have a Reservation
	leaving []string   // the nodes that a replacement must not and could come back to, in order
}

// A sibling is a job of a family that holds room.
type sibling struct {
	job   *Job
	node  string
	avoid []string

	// For a job of this round, whose grant can still change:
	grant       *grant
	pod         *kube.Pod
	destination string // a node that would take it, if one was looked for
}

func (c *claim) blind() bool { return c.mode == SurgeFirst && c.reservation == "" }

func firstByName(a, b *Job) *Job {
	if a == nil || compareNames(b, a) < 0 {
		return b
	}
	return a
}

// join adds a job to its family. open says that its replacement could come back.
func (r *Round) join(c *claim, open bool, s sibling) {
	f := r.siblings[c.controller.uid]
	if f == nil {
		f = new(family)
		r.siblings[c.controller.uid] = f
	}
	if f.first = firstByName(f.first, s.job); c.blind() {
		f.blind = firstByName(f.blind, s.job)
	}
	if c.reservation != "" {
		f.holding = append(f.holding, new(s))
	}
	if i, listed := slices.BinarySearch(f.leaving, c.node); open && c.follows() && !listed {
		f.leaving = slices.Insert(f.leaving, i, c.node)
	}
}

// leftByOthers lists the nodes for a job that leaves node to keep its Reservation off.
func (f *family) leftByOthers(node string) []string {
	return slices.DeleteFunc(slices.Clone(f.leaving), func(other string) bool { return other == node })
}

func (r *Round) resumeSibling(job *Job, c *claim) {
	if c.controller.uid == "" || c.unscheduled || job.Status.PodRef != nil && (c.reservation == "" || job.reached(ConditionReservationBound)) {
		return
	}
	node := r.state.Node(c.node)
	open := node != nil && !node.Spec.Unschedulable
	if pod := r.state.Pod(c.pod.scope, c.pod.name); pod != nil {
		open = !closedTo(node, pod)
	}
	r.join(c, open, sibling{job: job, node: c.node, avoid: job.list(annotationAvoid)})
}

func (r *Round) siblingObstacles(pod *kube.Pod, c *candidate) []evict.Reason {
	f := r.siblings[c.controller.uid]
	if f == nil || c.unscheduled {
		return nil
	}
	other := r.inTheWay(f, pod, c)
	if other == nil {
		return nil
	}
	return hold(CodeSiblingMoving, "job %s is moving another pod of %s %s, and the two replacements could be mixed up: waiting until its own is placed",
		other.Name, c.controller.scope, c.controller.name)
}

func (r *Round) inTheWay(f *family, pod *kube.Pod, c *candidate) *Job {
	switch {
	case f.blind != nil:
		return f.blind
	case c.blind():
		return f.first
	case len(f.holding) > 0 && c.reservation != "" && !c.countsPods():
		return f.holding[0].job
	}
	exposed := c.follows() && !closedTo(c.home, pod)
	threatens := func(s *sibling) bool { return s.node != c.node && !slices.Contains(s.avoid, c.node) }
	for i := 0; exposed && i < len(f.holding); i++ {
		if s := f.holding[i]; threatens(s) && (s.grant == nil || !s.grant.own || len(s.avoid) >= maxAvoided) {
			return s.job
		}
	}
	if c.reservation != "" {
		if avoid := f.leftByOthers(c.node); len(avoid) > 0 && !r.findDestination(pod, c, avoid) {
			return f.first
		}
	}
	for i := 0; exposed && i < len(f.holding); i++ {
		if s := f.holding[i]; threatens(s) && !r.canAvoid(s, pod, c) {
			return s.job
		}
	}
	return nil
}

// findDestination reports whether the candidate's Reservation can keep off the nodes.
func (r *Round) findDestination(pod *kube.Pod, c *candidate, avoid []string) bool {
	if !c.own {
		held := r.state.Reservation(c.reservation)
		return held != nil && held.Status.NodeName != "" && !slices.Contains(avoid, held.Status.NodeName)
	}
	if len(avoid) > maxAvoided {
		return false
	}
	node := firstNode(r.state.FitMove(MoveOf(r.cfg, pod, c.mode)), avoid)
	if node != nil {
		c.destination = node.Name
	}
	return node != nil
}

// canAvoid reports whether a job of this round would have a destination without the candidate's node.
func (r *Round) canAvoid(s *sibling, pod *kube.Pod, c *candidate) bool {
	node := c.node
	lacks := func() bool {
		return s.destination == "" || s.destination == node || s.destination == s.node || slices.Contains(s.avoid, s.destination)
	}
	if lacks() && plain(pod) && sameSize(pod, s.pod) { // such replicas fit on the same nodes
		s.destination = c.destination
	}
	if lacks() {
		found := firstNode(r.state.FitMove(MoveOf(r.cfg, s.pod, s.grant.mode)), append(slices.Clip(s.avoid), node))
		if found == nil {
			return false
		}
		s.destination = found.Name
	}
	return true
}

func sameSize(a, b *kube.Pod) bool {
	var x, y [4]kube.Request
	return slices.Equal(a.AppendRequests(x[:0]), b.AppendRequests(y[:0]))
}

// joinSiblings makes a newly admitted job and the others of this round avoid each other's nodes.
func (r *Round) joinSiblings(job *Job, pod *kube.Pod, g *grant, c *candidate) {
	if g.controller.uid == "" || g.unscheduled {
		return
	}
	f, open := r.siblings[g.controller.uid], !closedTo(c.home, pod)
	if f != nil && g.own {
		g.avoid = f.leftByOthers(g.node)
	}
	if f != nil && open && g.follows() {
		for _, other := range f.holding {
			if other.grant != nil && other.grant.own && other.node != g.node && !slices.Contains(other.avoid, g.node) {
				other.avoid = append(slices.Clip(other.avoid), g.node)
				other.grant.avoid = other.avoid
			}
		}
	}
	r.join(&g.claim, open, sibling{job: job, node: g.node, avoid: g.avoid, grant: g, pod: pod, destination: c.destination})
}
