package main

import (
	"slices"

	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/sim"
)

// successors finds out where the replacements of pods went, which an EvictDirectly
// job does not wait to see. A new pod stands for its namesake, or else for the
// first pod to have left its controller.
type successors struct {
	watched map[string]*succession   // by the UID of a pod that is yet to leave
	vacant  map[string][]*succession // by the controller's UID
	coming  map[string]*succession   // by the UID of a new pod that has no node yet
}

// A succession is one pod giving way to another.
type succession struct {
	pod      *kube.Pod
	replaced bool
	node     string // the replacement's
}

func newSuccessors() successors {
	return successors{map[string]*succession{}, map[string][]*succession{}, map[string]*succession{}}
}

// watch returns a record that is filled in as the pod is replaced.
func (s successors) watch(pod *kube.Pod) *succession {
	if s.watched[pod.UID] == nil {
		s.watched[pod.UID] = &succession{pod: pod}
	}
	return s.watched[pod.UID]
}

func (s successors) note(c sim.Change, pod *kube.Pod) {
	owner := pod.Controller()
	if old := s.watched[pod.UID]; old != nil && (c.Type == sim.Deleted || pod.Terminating() || owner == nil) {
		if delete(s.watched, pod.UID); old.pod.Controller() != nil {
			uid := old.pod.Controller().UID
			s.vacant[uid] = append(s.vacant[uid], old)
		}
	}
	if c.Type == sim.Added && owner != nil && len(s.vacant[owner.UID]) > 0 {
		open := s.vacant[owner.UID]
		i := max(slices.IndexFunc(open, func(old *succession) bool { return old.pod.Name == pod.Name }), 0)
		s.coming[pod.UID], open[i].replaced = open[i], true
		s.vacant[owner.UID] = slices.Delete(open, i, i+1)
	}
	if old := s.coming[pod.UID]; old != nil && pod.Spec.NodeName != "" {
		old.node = pod.Spec.NodeName
		delete(s.coming, pod.UID)
	}
}
