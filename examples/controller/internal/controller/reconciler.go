package controller

import (
	"context"
	"time"

	"golang.org/x/time/rate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

// A reconciler steps one job and does what the result says.
type reconciler struct {
	cfg       *migration.Config
	mirror    *mirror
	server    server
	evictions *turnstile
	now       func() time.Time
}

// A memo belongs to whichever worker has the job. The queue gives it to one at a time.
type memo struct {
	failure *migration.Failure
	// calls paces the steps that reach the API server. Any change in the cluster
	// wakes the job, and must not become a read or a retry each time.
	calls *rate.Limiter
	// turn is when the job may next ask to evict, unless it changes from version.
	turn    time.Time
	version string
}

const (
	// A migration that goes well fits into the burst.
	callsPerSecond, callBurst = 2, 16
	minRetry, maxRetry        = 100 * time.Millisecond, 5 * time.Second
)

func newReconciler(cfg *migration.Config, m *mirror, s server) *reconciler {
	return &reconciler{cfg: cfg, mirror: m, server: s, evictions: newTurnstile(cfg.Pace()), now: time.Now}
}

// Reconcile implements [reconcile.Reconciler].
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if ctx.Err() != nil { // shutting down: the rest of the queue is the next leader's
		return reconcile.Result{}, nil
	}
	wake, err := r.reconcile(ctx, request.Name)
	if err != nil || wake.IsZero() {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(wake.Sub(r.now()), time.Millisecond)}, nil
}

// reconcile returns when to come back if nothing changes.
func (r *reconciler) reconcile(ctx context.Context, name string) (time.Time, error) {
	t, job, obs, res := r.stepCached(name)
	if t == nil {
		return time.Time{}, nil
	}
	m, now := &t.memo, r.now()
	expired := !res.DeleteAt.IsZero() && !now.Before(res.DeleteAt)
	if !res.NeedLive && res.Patch == nil && res.Action == nil && !expired {
		return earlier(res.WakeAt, res.DeleteAt), nil
	}
	if m.version == job.ResourceVersion && now.Before(m.turn) {
		return m.turn, nil
	}
	if wait := m.pace(now); wait > 0 {
		return now.Add(wait), nil
	}
	if expired {
		return time.Time{}, r.server.delete(ctx, job)
	}
	if res.NeedLive {
		live := obs.Reread(func(key kube.Key) (kube.Object, error) { return r.server.get(ctx, key) })
		if ctx.Err() != nil { // a read that our own shutdown cut short is no news for the job
			return time.Time{}, nil
		}
		r.mirror.Lock()
		res = migration.Step(r.cfg, job, live, r.now())
		r.mirror.Unlock()
	}
	// Sleeping here would let the live read go stale, so a job that has to wait starts over.
	if res.Action != nil && res.Action.Evicts() {
		if turn, ok := r.evictions.pass(r.now(), m.version == job.ResourceVersion); !ok {
			m.turn, m.version = earlier(turn, job.Deadline()), job.ResourceVersion
			return m.turn, nil
		}
	}
	return earlier(res.WakeAt, res.DeleteAt), r.apply(ctx, job, res, m)
}

// stepCached steps a job on the mirror. t is nil if there is no current version of it.
func (r *reconciler) stepCached(name string) (t *tracked, job *migration.Job, obs migration.Observation, res migration.Result) {
	r.mirror.Lock()
	defer r.mirror.Unlock()
	if t = r.mirror.jobs[name]; t == nil || t.stale() {
		return nil, nil, obs, res
	}
	obs = migration.Observe(r.mirror.state, t.job)
	obs.Failure = t.memo.failure
	res, t.done = migration.Step(r.cfg, t.job, obs, r.now()), ""
	if !res.DeleteAt.IsZero() {
		t.done = t.job.ResourceVersion
	}
	return t, t.job, obs, res
}

// apply sends the patch and then the action. A shutdown does not come between the two.
func (r *reconciler) apply(ctx context.Context, job *migration.Job, res migration.Result, m *memo) error {
	ctx = context.WithoutCancel(ctx)
	if res.Patch != nil {
		if applied, err := write(ctx, r.server, r.mirror, job, res.Patch); !applied {
			return err
		}
	}
	if res.Action != nil {
		if m.failure = r.server.act(ctx, res.Action); m.failure != nil {
			r.mirror.jobsDue.send() // to put it on the job
		}
	}
	r.server.publish(job, res.Events)
	return nil
}

// pace takes one of the job's calls, or says how long until there is one.
func (m *memo) pace(now time.Time) time.Duration {
	if m.calls == nil {
		m.calls = rate.NewLimiter(callsPerSecond, callBurst)
	}
	if m.calls.AllowN(now, 1) {
		return 0
	}
	return time.Second / callsPerSecond
}

// write patches a job. Losing to another writer is no error: that one's event wakes the job.
func write(ctx context.Context, s server, m *mirror, job *migration.Job, patch *migration.Patch) (applied bool, err error) {
	version, err := s.patch(ctx, patch)
	if err != nil {
		return false, err
	}
	if version != job.ResourceVersion {
		m.supersede(job)
	}
	if phase := patch.Job.Status.Phase; version != "" && phase.Final() && !job.Status.Phase.Final() {
		jobsEnded.WithLabelValues(string(phase), patch.Job.Status.Reason).Inc()
	}
	return version != "", nil
}

// earlier treats the zero time as never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
