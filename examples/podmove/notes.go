package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

// noteInput says on standard error where the input is not taken as its author may expect.
func (s *session) noteInput() {
	s.noteLeftOut()
	s.noteMismatches()
	s.noteLostTargets()
}

// noteEach notes some things under one heading, if there are any.
func (s *session) noteEach(heading string, things []string) {
	if len(things) > 0 {
		s.note("%s: %s", heading, some(things, 3))
	}
}

func (s *session) noteLeftOut() {
	var kinds, repeated []string
	total := 0
	for _, kind := range slices.Sorted(maps.Keys(s.input.Skipped)) {
		kinds = append(kinds, fmt.Sprintf("%s %.63s", grouped(s.input.Skipped[kind]), kind))
		total += s.input.Skipped[kind]
	}
	if total > 0 {
		s.note("skipped %s of other kinds: %s", count(total, "object"), some(kinds, 8))
	}
	for _, key := range s.input.Repeated {
		repeated = append(repeated, key.String())
	}
	s.noteEach("given more than once, and the last counts", repeated)
}

func (s *session) noteMismatches() {
	var resized, short, empty []string
	for _, m := range s.input.Mismatches {
		switch {
		case m.Resized:
			resized = append(resized, fmt.Sprintf("%v (%d, not %d)", m.Workload, m.Given, m.Wants))
		case m.Given == 0:
			empty = append(empty, m.Workload.String())
		case m.Given < m.Wants:
			short = append(short, fmt.Sprintf("%v (%d of %d)", m.Workload, m.Given, m.Wants))
		}
	}
	s.noteEach("with no status given, replicas are taken to be the pods in the input", resized)
	s.noteEach("pods that the input leaves out count as unavailable", short)
	if len(empty) > 0 {
		s.note("no pod in the input belongs to %s: give the pods and their owners, since none is made from a template", some(empty, 3))
	}
}

func (s *session) noteLostTargets() {
	nodes := map[string]bool{"": true}
	for _, o := range s.input.Objects {
		if node, ok := o.(*kube.Node); ok {
			nodes[node.Name] = true
		}
	}
	var lost []string
	for _, job := range s.storedJobs() {
		if target := job.Annotations[migration.AnnotationTargetNode]; !nodes[target] && !job.Status.Phase.Final() {
			lost = append(lost, fmt.Sprintf("job %s (%.63q)", job.Name, target))
		}
	}
	s.noteEach(migration.AnnotationTargetNode+" names no node in the input, and has no effect", lost)
}
