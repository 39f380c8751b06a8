package sim

import (
	"time"

	"github.com/podmove/podmove/migration"
)

// Run lets the world run until nothing more happens, short of Reservations
// expiring that no job waits for. It returns a [*Violation]
// if an invariant was broken, now or before; the run goes on to its end all the same.
func (w *World) Run() error {
	w.run(time.Time{}, nil)
	return w.Check()
}

// RunUntil runs until done, which is asked before the first move and after each,
// and reports whether that came before the world was at rest. Done may change the world.
func (w *World) RunUntil(done func() bool) bool { return w.run(time.Time{}, done) }

// RunFor runs until all that is due within d has happened, and leaves the clock d later.
func (w *World) RunFor(d time.Duration) {
	end := ceil(w.Now().Add(d))
	w.run(end, nil)
	w.waitUntil(end)
}

// Check returns the first [*Violation] so far, or nil. When the world is at rest,
// it also judges what must be true in the end.
func (w *World) Check() error {
	if w.violation == nil && w.atRest() {
		w.judgeRest()
	}
	return w.verdict()
}

func (w *World) atRest() bool {
	if !w.agenda.bypassed {
		return w.agenda.idle()
	}
	options, _ := w.options(nil)
	return len(options) == 0
}

func (w *World) verdict() error {
	if w.violation == nil {
		return nil
	}
	if !w.violation.final {
		w.shorten()
	}
	return w.violation
}

func (w *World) run(end time.Time, done func() bool) bool {
	a := w.agenda
	a.bypassed = false
	a.excuse()
	for done == nil || !done() {
		second := w.clock
		if !w.advance(end) {
			return false
		}
		if a.moves++; !end.IsZero() && w.clock > second { // the end is coming
			a.excuse()
		} else if a.restless() {
			w.violate(AlwaysEnds, "the world has made %d moves and does not come to rest", a.moves)
			a.abandon()
			return false
		}
	}
	return true
}

// advance makes the next move, unless there is none by the end.
func (w *World) advance(end time.Time) bool {
	a := w.agenda
	for {
		task := a.next()
		if task == nil {
			at, ok := a.nextAlarm()
			if !ok || end.IsZero() && !a.awaits() || !end.IsZero() && at.After(end) {
				return false
			}
			if w.waitUntil(at) {
				return true
			}
			a.ring()
			continue
		}
		m := task.move()
		t := w.turn(m)
		if t.evicts && !a.takeToken() {
			a.throttle(m.key)
			continue
		}
		a.looked(task, t)
		if t.do == nil {
			continue
		}
		if fault, do := a.chaos.draw(w, m); do != nil {
			a.enqueue(task)
			w.play(fault, do)
		} else {
			w.play(m, t.do)
		}
		return true
	}
}

func (w *World) waitUntil(t time.Time) bool {
	m := Move{verb: wait, span: t.Sub(w.Now()).Truncate(time.Second)} // the longest Duration has a fraction
	do := w.turn(m).do
	if do != nil {
		w.play(m, do)
	}
	return do != nil
}

// arbitrable lists the jobs that the arbiter is given.
func (w *World) arbitrable() (jobs []*migration.Job) {
	if w.agenda != nil {
		return w.agenda.recentJobs()
	}
	for _, k := range w.cachedJobKeys() {
		if job := w.cachedJob(k); job != nil {
			jobs = append(jobs, job)
		}
	}
	return jobs
}
