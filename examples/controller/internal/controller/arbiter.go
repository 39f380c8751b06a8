package controller

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration"
)

// An arbiter decides, one round after another, which jobs may start.
type arbiter struct {
	cfg    *migration.Config
	mirror *mirror
	server server
	ledger migration.Ledger
	now    func() time.Time
}

const (
	// explanations is how many jobs a round tells why they wait. The rest hear it in
	// the next rounds, so that a long queue does not hold up an admission.
	explanations = 4
	// explainEvery is how soon a waiting job's explanation may be replaced. In a
	// busy queue, the limit that holds a job back changes with each job that ends.
	explainEvery = 10 * time.Second
)

func newArbiter(cfg *migration.Config, m *mirror, s server) *arbiter {
	return &arbiter{cfg: cfg, mirror: m, server: s, ledger: migration.Ledger{}, now: time.Now}
}

// run holds a round after every change. It sets a timer only while a job waits.
func (a *arbiter) run(ctx context.Context) {
	for ctx.Err() == nil {
		wake, err := a.round(ctx)
		pause := breath
		if err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "could not write to a waiting job")
			pause = minRetry
		}
		time.Sleep(pause)
		var timer <-chan time.Time
		if !wake.IsZero() {
			timer = time.After(wake.Sub(a.now()))
		}
		select {
		case <-ctx.Done():
		case <-a.mirror.roundDue:
		case <-timer:
		}
	}
}

// round returns when the next one is due if nothing changes.
func (a *arbiter) round(ctx context.Context) (time.Time, error) {
	answers, wake := a.decide()
	var writes errgroup.Group
	writes.SetLimit(max(a.cfg.Pace().Workers, explanations))
	for _, answer := range answers {
		if ctx.Err() != nil {
			break
		}
		writes.Go(func() error {
			// An admission must have landed, or not, before the next leader lists the jobs.
			applied, err := write(context.WithoutCancel(ctx), a.server, a.mirror, answer.Job, answer.patch)
			if applied {
				a.server.publish(answer.Job, answer.Events())
			}
			return err
		})
	}
	return wake, writes.Wait()
}

type answer struct {
	migration.Admission
	patch *migration.Patch
}

// decide returns the answers that are to be written, verdicts before explanations.
func (a *arbiter) decide() (answers []answer, wake time.Time) {
	m := a.mirror
	m.Lock()
	defer m.Unlock()
	jobs := make([]*migration.Job, 0, len(m.jobs))
	for _, t := range m.jobs {
		jobs = append(jobs, t.job)
	}
	now := a.now()
	admissions := a.ledger.Arbitrate(a.cfg, m.state, jobs, now)
	if len(admissions) > 0 {
		wake = now.Add(a.cfg.Pace().Interval)
	}
	var waits []answer
	for _, admission := range admissions {
		wake = earlier(wake, admission.WakeAt)
		t, waiting := m.jobs[admission.Job.Name], admission.Decision.Verdict() == evict.Wait
		recent := t.job.Status.Reason != "" && now.Sub(t.explained) < explainEvery
		if t.stale() || waiting && (recent || len(waits) == explanations) {
			continue
		}
		switch patch := admission.Patch(); {
		case patch == nil:
		case waiting:
			waits, t.explained = append(waits, answer{admission, patch}), now
		default:
			answers = append(answers, answer{admission, patch})
		}
	}
	return append(answers, waits...), wake
}
