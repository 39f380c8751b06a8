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

// A sibling is an admitted job whose replacement has not settled yet.
type sibling struct {
	job   *Job
	node  string
	open  bool // its replacement could come back to node
	mode  Mode
	holds bool // it has or will have a Reservation
	avoid []string

	// For a job of this round, whose grant can still change:
	grant       *grant
	pod         *kube.Pod
	destination string // a node that would take it, if one was looked for
}

func (r *Round) resumeSibling(job *Job, c *claim) {
	if c.controller.uid == "" || c.unscheduled || job.Status.PodRef != nil && (c.reservation == "" || job.reached(ConditionReservationBound)) {
		return
	}
	node := r.state.Node(c.node)
	s := &sibling{job: job, node: c.node, mode: c.mode, holds: c.reservation != "", avoid: job.list(annotationAvoid)}
	if pod := r.state.Pod(c.pod.scope, c.pod.name); pod != nil {
		s.open = !closedTo(node, pod)
	} else {
		s.open = node != nil && !node.Spec.Unschedulable
	}
	r.addSibling(c.controller.uid, s)
}

// addSibling keeps only the jobs that can matter to others, so that the drain of a
// large workload does not compare each job with each.
func (r *Round) addSibling(controllerUID string, s *sibling) {
	group := r.siblings[controllerUID]
	if !s.open && s.grant == nil {
		if i := slices.IndexFunc(group, s.resembles); i >= 0 {
			if compareNames(s.job, group[i].job) < 0 {
				group[i] = s
			}
			return
		}
	}
	r.siblings[controllerUID] = append(group, s)
}

func (s *sibling) resembles(t *sibling) bool {
	return !t.open && t.grant == nil && s.mode == t.mode && s.holds == t.holds && slices.Equal(s.avoid, t.avoid)
}

// blind reports whether a job can know its replacement only as the controller's newest pod.
func blind(mode Mode, holds bool) bool { return mode == SurgeFirst && !holds }

func (r *Round) siblingObstacles(pod *kube.Pod, c *candidate) []evict.Reason {
	group := r.siblings[c.controller.uid]
	if len(group) == 0 || c.unscheduled {
		return nil
	}
	var first *sibling
	object := func(s *sibling) {
		if first == nil || compareNames(s.job, first.job) < 0 {
			first = s
		}
	}
	open := c.follows() && !closedTo(r.state.Node(c.node), pod)
	avoid := leftBy(group)
	for _, s := range group {
		switch {
		case blind(s.mode, s.holds) || blind(c.mode, c.reservation != ""),
			s.holds && c.reservation != "" && !c.countsPods():
			object(s)
		case !open || !s.holds || s.node == c.node || slices.Contains(s.avoid, c.node):
		case s.grant == nil || !s.grant.own || len(s.avoid) >= maxAvoided || !r.canAvoid(s, c.node):
			object(s)
		}
	}
	if first == nil && c.reservation != "" {
		avoid = slices.DeleteFunc(avoid, func(node string) bool { return node == c.node })
		if len(avoid) > 0 && !r.findDestination(pod, c, avoid) {
			for _, s := range group {
				object(s)
			}
		}
	}
	if first == nil {
		return nil
	}
	return hold(CodeSiblingMoving, "job %s is moving another pod of %s %s, and the two replacements could be mixed up: waiting until its own is placed",
		first.job.Name, c.controller.scope, c.controller.name)
}

// leftBy lists, in order, the nodes that the siblings' replacements must not come back to.
func leftBy(group []*sibling) (nodes []string) {
	for _, s := range group {
		if s.open && s.mode != EvictDirectly {
			nodes = append(nodes, s.node)
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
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

// canAvoid reports whether a job of this round would have a destination without the node.
func (r *Round) canAvoid(s *sibling, node string) bool {
	if s.destination == "" || s.destination == node || slices.Contains(s.avoid, s.destination) {
		found := firstNode(r.state.FitMove(MoveOf(r.cfg, s.pod, s.mode)), append(slices.Clip(s.avoid), node))
		if found == nil {
			return false
		}
		s.destination = found.Name
	}
	return true
}

// joinSiblings makes a newly admitted job and the others of this round avoid each other's nodes.
func (r *Round) joinSiblings(job *Job, pod *kube.Pod, g *grant, destination string) {
	if g.controller.uid == "" || g.unscheduled {
		return
	}
	group := r.siblings[g.controller.uid]
	s := &sibling{
		job: job, node: g.node, open: !closedTo(r.state.Node(g.node), pod), mode: g.mode, holds: g.reservation != "",
		grant: g, pod: pod, destination: destination,
	}
	if g.own {
		s.avoid = slices.DeleteFunc(leftBy(group), func(node string) bool { return node == g.node })
		g.avoid = s.avoid
	}
	for _, other := range group {
		if s.open && g.follows() && other.grant != nil && other.grant.own && other.node != g.node && !slices.Contains(other.avoid, g.node) {
			other.avoid = append(slices.Clip(other.avoid), g.node)
			other.grant.avoid = other.avoid
		}
	}
	r.addSibling(g.controller.uid, s)
}
