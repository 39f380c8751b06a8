package controller

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/podmove/podmove/migration"
)

// breath is the least pause between two sweeps over all jobs, and between two
// rounds of arbitration. It bounds their cost in a cluster that never rests.
const breath = 10 * time.Millisecond

// wakeJobs queues the jobs after every change. Which objects matter to which job
// is the library's knowledge, and a step that finds nothing new costs no I/O.
func (r *reconciler) wakeJobs(ctx context.Context, queue workqueue.TypedInterface[reconcile.Request]) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.mirror.jobsDue:
		}
		start := time.Now()
		for _, name := range r.sweep() {
			queue.Add(reconcile.Request{NamespacedName: types.NamespacedName{Name: name}})
		}
		time.Sleep(max(breath, 3*time.Since(start)))
	}
}

// sweep names the jobs that may have something to do. Ended ones can be many, so
// they are looked at here and spared the queue. They do need the look: the
// Reservation of a job may reach the mirror after the job's end has.
func (r *reconciler) sweep() (names []string) {
	m, now := r.mirror, r.now()
	m.Lock()
	defer m.Unlock()
	for name, t := range m.jobs {
		if t.stale() {
			continue
		}
		if t.done != t.job.ResourceVersion || migration.Step(r.cfg, t.job, migration.Observe(m.state, t.job), now).DeleteAt.IsZero() {
			names = append(names, name)
		}
	}
	return names
}
