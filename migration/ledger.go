package migration

import (
	"maps"
	"slices"
	"time"

	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

// A Ledger remembers, by job name, the admissions that a lagging cache does not
// show yet, so that their slots are not given out twice. Make one with
// Ledger{} when the controller starts: a freshly listed cache needs no memory.
type Ledger map[string]Admission

// Arbitrate is [Arbitrate] with the remembered admissions counted in. The caller
// need not say what became of the patches. An admission is forgotten once the
// cache shows any later version of its job, which either holds the admission or
// has made it impossible; until then it is repeated every few seconds.
func (l Ledger) Arbitrate(cfg *Config, state *cluster.State, jobs []*Job, now time.Time) []Admission {
	var unseen []Admission
	if len(l) > 0 {
		jobs = slices.Clone(jobs)
		remembered := maps.Clone(l)
		clear(l)
		for i, job := range jobs {
			a, ok := remembered[job.Name]
			if !ok || a.Job.UID != job.UID || a.Job.ResourceVersion != job.ResourceVersion || job.admitted() {
				continue
			}
			due := !now.Before(a.WakeAt)
			if due { // rate limits count from the write that lands
				again := *a.grant
				again.at = kube.At(now)
				a.grant, a.WakeAt = &again, again.at.Time().Add(minBackOff)
			}
			l[job.Name], jobs[i] = a, a.grant.record(job)
			if !due {
				a.grant = nil
			}
			unseen = append(unseen, a)
		}
		slices.SortFunc(unseen, func(a, b Admission) int { return compareNames(a.Job, b.Job) })
	}
	admissions := Arbitrate(cfg, state, jobs, now)
	for i := range admissions {
		if a := &admissions[i]; a.grant != nil {
			a.WakeAt = a.now.Time().Add(minBackOff)
			l[a.Job.Name] = *a
		}
	}
	return append(admissions, unseen...)
}
