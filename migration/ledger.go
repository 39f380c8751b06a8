package migration

import (
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/podmove/podmove/migration/cluster"
)

// A Ledger remembers, by job name, the admissions that a lagging cache does not
// show yet, so that their slots are not given out twice. The zero Ledger is
// right for a controller that starts: a freshly listed cache needs no memory.
type Ledger map[string]Admission

// Arbitrate is [Arbitrate] with the remembered admissions counted in. The caller
// need not say what became of the patches. An admission is forgotten once the
// cache shows any later version of its job, which either holds the admission or
// has made it impossible. Until then it is repeated every few seconds or, if the
// job may no longer start, answered by a write that says so.
func (l *Ledger) Arbitrate(cfg *Config, state *cluster.State, jobs []*Job, now time.Time) []Admission {
	var unseen []Admission
	if *l == nil {
		*l = Ledger{}
	} else if len(*l) > 0 {
		jobs = slices.Clone(jobs)
		unseen = l.recall(cfg, state, jobs, now)
	}
	admissions := Arbitrate(cfg, state, jobs, now)
	for i := range admissions {
		if a := &admissions[i]; a.grant != nil {
			a.WakeAt = a.now.Time().Add(minBackOff)
			(*l)[a.Job.Name] = *a
		}
	}
	return append(admissions, unseen...)
}

// recall writes the unseen admissions onto the jobs, and returns the answers to those jobs.
func (l Ledger) recall(cfg *Config, state *cluster.State, jobs []*Job, now time.Time) (answers []Admission) {
	remembered := maps.Clone(l)
	clear(l)
	var due []int
	for i, job := range jobs {
		switch a, ok := remembered[job.Name]; {
		case !ok || a.Job.UID != job.UID || a.Job.ResourceVersion != job.ResourceVersion || job.admitted():
		case now.Before(a.WakeAt):
			l[job.Name], jobs[i] = a, a.grant.record(job)
			answers = append(answers, Admission{Job: job, WakeAt: a.WakeAt})
		default:
			due = append(due, i)
		}
	}
	sort.Slice(answers, func(i, j int) bool { return answers[i].Job.Name < answers[j].Job.Name })
	if due == nil {
		return answers
	}
	sort.Slice(due, func(i, j int) bool { return jobs[due[i]].Name < jobs[due[j]].Name })
	round := NewRound(cfg, state, jobs, now)
	for _, i := range due {
		kept, answer := remembered[jobs[i].Name], round.Admit(jobs[i])
		answer.withdrawn = answer.grant == nil
		if !answer.withdrawn {
			// The first grant may have landed, so it is the one to repeat. Rate limits count from this write.
			again := *kept.grant
			again.at = round.now
			kept.grant, answer.grant = &again, &again
		}
		kept.WakeAt = round.now.Time().Add(minBackOff)
		answer.WakeAt = kept.WakeAt
		l[answer.Job.Name], jobs[i] = kept, kept.grant.record(answer.Job)
		answers = append(answers, answer)
	}
	return answers
}
