package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/sim"
)

// A jobLog follows the jobs of a world through their stages.
type jobLog struct {
	world   *sim.World
	mode    migration.Mode // of a job that names none
	start   time.Time
	rows    []row
	open    map[string]int // the rows of unfinished jobs, by UID
	earlier int            // jobs that had ended before the start

	successors successors
	replaced   map[int]*succession // by row
}

func newJobLog(w *sim.World, cfg *migration.Config) *jobLog {
	l := &jobLog{world: w, mode: cmp.Or(cfg.DefaultJobMode, migration.ReservationFirst), start: w.Now(), open: map[string]int{}}
	l.successors, l.replaced = newSuccessors(), map[int]*succession{}
	for _, job := range w.Jobs() {
		if job.Status.Phase.Final() {
			l.earlier++
		} else {
			l.add(job, job.Name, 0)
		}
	}
	return l
}

func (l *jobLog) add(job *migration.Job, name string, at time.Duration) {
	ref := job.Spec.PodRef
	r := row{Job: name, Pod: cmp.Or(strings.Trim(ref.Namespace+"/"+ref.Name, "/"), "-"), From: "-", Spans: []span{{stageOf(job), at, at}}}
	if pod := l.world.Cluster().Pod(ref.Namespace, ref.Name); pod != nil {
		r.From = cmp.Or(pod.Spec.NodeName, "-")
		l.replaced[len(l.rows)] = l.successors.watch(pod)
	}
	l.describe(&r, job)
	l.open[job.UID] = len(l.rows)
	l.rows = append(l.rows, r)
}

func (l *jobLog) note(c sim.Change) {
	if pod, ok := c.Object.(*kube.Pod); ok {
		l.successors.note(c, pod)
	}
	job, ok := c.Object.(*migration.Job)
	if !ok {
		return
	}
	at := c.Time.Sub(l.start)
	if c.Type == sim.Added {
		l.add(job, "", at)
	}
	i, ok := l.open[job.UID]
	if !ok {
		return
	}
	r := &l.rows[i]
	l.describe(r, job)
	last := &r.Spans[len(r.Spans)-1]
	last.End = at
	switch next := stageOf(job); {
	case job.Status.Phase.Final():
		delete(l.open, job.UID)
	case c.Type == sim.Deleted:
		r.Result, r.Reason, r.Message = "Deleted", "", "the job was deleted before it ended"
		delete(l.open, job.UID)
	case next == last.Stage:
	case last.Start == last.End: // a stage that took no time leaves no mark
		last.Stage = next
	default:
		r.Spans = append(r.Spans, span{next, at, at})
	}
}

func (l *jobLog) describe(r *row, job *migration.Job) {
	status := &job.Status
	r.Mode, r.To = cmp.Or(job.Spec.Mode, l.mode), status.NodeName
	r.Result, r.Reason, r.Message = string(cmp.Or(status.Phase, migration.Pending)), status.Reason, status.Message
	switch status.Phase {
	case migration.Succeeded:
		r.Tone = good
	case migration.Failed:
		r.Tone = bad
	default:
		r.Tone = wary
	}
	// Every refusal has the same reason, and the rule's own code is on a condition.
	if c := kube.FindCondition(status.Conditions, status.Status); c != nil && status.Reason == migration.ReasonForbidden {
		r.Reason = cmp.Or(c.Reason, r.Reason)
	}
}

func (l *jobLog) status() string {
	return fmt.Sprintf("simulating: %s of %s ended after %s",
		grouped(len(l.rows)-len(l.open)), count(len(l.rows), "job"), brief(l.world.Now().Sub(l.start)))
}

// close returns the rows, with those of unfinished jobs drawn up to now.
func (l *jobLog) close() []row {
	for _, i := range l.open {
		spans := l.rows[i].Spans
		spans[len(spans)-1].End = l.world.Now().Sub(l.start)
	}
	for i, s := range l.replaced {
		if r := &l.rows[i]; r.Mode == migration.EvictDirectly && r.Tone == good && s.replaced {
			r.To, r.Stranded = s.node, s.node == ""
		}
	}
	return l.rows
}
