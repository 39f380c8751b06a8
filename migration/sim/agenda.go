package sim

import (
	"math"
	"time"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

// An agenda decides which move [World.Run] makes next. It holds the moves that
// may have something to do, so that a run costs what changes, not what exists.
// A search has no agenda, and the methods that hear of changes accept nil.
type agenda struct {
	w     *World
	chaos *chaos // nil without faults

	tasks  map[chore]*task
	queue  []*task
	alarms calendar

	open      roster // jobs to reconcile when anything changes
	recent    roster // jobs that arbitration must see
	throttled roster // jobs that wait for a token of evictQPS
	unplaced  roster // pods and Reservations to schedule when anything changes

	byPod map[kube.Key][]kube.Key // the jobs that have ever named each pod

	news, newRoom, newsForArbiter bool
	nextRound, soonestRound       int64     // no arbitration before this second; before that one for a new job
	tokensAt                      time.Time // when the bucket of evictQPS is full again
	pace                          migration.Pace

	moves, jobs int
	excused     int  // the writes that had been sent when moves was 0
	bypassed    bool // moves were applied from outside since the last run
}

func newAgenda(w *World) *agenda {
	return &agenda{w: w, chaos: newChaos(&w.scenario), tasks: map[chore]*task{}, alarms: calendar{tasks: map[int64][]*task{}},
		byPod: map[kube.Key][]kube.Key{}, pace: w.scenario.Config.Pace()}
}

// restless reports whether a run has gone far beyond what its jobs and objects can
// need. Writes have a bound of their own, since each may make more objects.
func (a *agenda) restless() bool {
	patience := 50_000 + 10_000*a.jobs
	return a.w.writes-a.excused > patience || a.moves > patience+50_000+20*len(a.w.objects.rows)
}

// excuse starts that count anew, since the world has been given a reason to move.
func (a *agenda) excuse() { a.moves, a.excused = 0, a.w.writes }

func (a *agenda) abandon() {
	*a = *newAgenda(a.w)
}

func (a *agenda) task(v verb, key kube.Key) *task {
	t := a.tasks[chore{v, key}]
	if t == nil {
		t = &task{chore: chore{v, key}}
		a.tasks[t.chore] = t
	}
	return t
}

func (a *agenda) push(v verb, key kube.Key) { a.enqueue(a.task(v, key)) }

func (a *agenda) enqueue(t *task) {
	if !t.queued {
		t.queued, a.queue = true, append(a.queue, t)
	}
}

func (a *agenda) idle() bool {
	return !a.awaits() && len(a.queue) == 0 && !a.news && !a.newRoom && !a.newsForArbiter
}

// awaits reports whether anything is due later, other than the expiry of a Reservation.
func (a *agenda) awaits() bool { return a.alarms.awaited > 0 || len(a.throttled.members) > 0 }

// next takes a task that is due, or nil. The passes over waiting things come last, so
// that one pass serves many changes.
func (a *agenda) next() *task {
	for len(a.queue) == 0 {
		if !a.refill() {
			return nil
		}
	}
	if a.chaos != nil {
		i := a.chaos.rand.IntN(len(a.queue))
		a.queue[0], a.queue[i] = a.queue[i], a.queue[0]
	}
	t := a.queue[0]
	a.queue, t.queued = a.queue[1:], false
	return t
}

func (a *agenda) refill() bool {
	switch {
	case len(a.throttled.members) > 0 && !a.tokenDue().After(a.w.Now()):
		a.push(reconcile, a.throttled.pop())
	case a.newRoom:
		a.newRoom = false
		for _, k := range a.unplaced.list(func(k kube.Key) bool { return !unplaced(a.w.Get(k)) }) {
			if t := a.task(schedule, k); t.rested > a.w.clock {
				a.alarms.arm(t, t.rested)
			} else {
				a.enqueue(t)
			}
		}
	case a.news:
		a.news = false
		for _, k := range a.open.list(nil) {
			if !a.throttled.members[k] {
				a.push(reconcile, k)
			}
		}
	case a.newsForArbiter:
		a.newsForArbiter = false
		a.alarm(admit, kube.Key{}, a.nextRound)
		a.ring()
	default:
		return false
	}
	return true
}

// longestBackOff is kube-scheduler's, in seconds. What has long found no node is
// tried less often, since each try judges every node.
const longestBackOff = 10

// looked hears what a task's turn was.
func (a *agenda) looked(m *task, t turn) {
	switch m.verb {
	case admit:
		// While jobs queue for evictQPS, admitting more gains nothing. A longer
		// queue of jobs may pause for longer, so that the rounds cost no more than the moves.
		pause := min(float64(len(a.throttled.members))/a.pace.EvictQPS/2, max(longestSilence, float64(len(a.recent.order))/200))
		a.soonestRound = ceil(a.w.Now().Add(a.pace.Interval)).Unix()
		a.nextRound = max(a.soonestRound, a.w.clock+int64(pause))
	case schedule:
		m.rested = a.w.clock + min((a.w.clock-m.since)/8, longestBackOff)
	}
	if t.wake.IsZero() {
		a.alarms.disarm(m)
	} else {
		a.alarms.arm(m, max(ceil(t.wake).Unix(), a.w.clock+1))
	}
	if m.verb == reconcile && t.do == nil && !a.w.outbox.has(m.key) {
		if job := a.w.cachedJob(m.key); t.wake.IsZero() && a.w.settled(job) || a.w.queues(job) {
			a.open.drop(m.key)
		}
	}
}

// queues reports whether a job waits for podmove to admit it. Until then, only
// news of the job or of its pod is news to its reconciler.
func (w *World) queues(job *migration.Job) bool {
	return w.scenario.Reconcile == nil && job != nil && !job.Status.Phase.Final() && w.history.jobs.get(job.UID).startedAt == 0
}

// settled reports whether only a change to the job or its Reservation could
// give the controller more to do for it.
func (w *World) settled(job *migration.Job) bool {
	if job == nil {
		return true
	}
	r := w.reservationOf(job)
	return job.Status.Phase.Final() && len(job.Finalizers) == 0 && (r == nil || !holdsRoom(r) || w.history.makers.get(r.UID).jobUID != job.UID)
}

// played queues what must follow a move, beyond what its changes call for.
func (a *agenda) played(m Move) {
	if a == nil {
		return
	}
	switch {
	case m.verb == admit || m.verb == reconcile || m.verb == send || m.fault&sendFaults != 0:
		switch {
		case a.w.outbox.has(m.key):
			a.pushSend(m.key)
		case m.key != (kube.Key{}):
			a.push(reconcile, m.key)
		case m.verb != admit:
			a.newsForArbiter = true
		}
	case m.fault == Crash:
		a.news, a.newsForArbiter = true, true
	case m.fault == Lag:
		a.alarm(catchUp, m.key, a.w.clock+a.chaos.seconds(4))
	case m.fault == FailBind:
		a.push(schedule, m.key)
	case m.fault&(PauseJob|TerminateReservation) != 0:
		a.alarm(relent, m.key, a.w.clock+a.chaos.seconds(15))
	case m.verb == wait || m.fault == Delay:
		a.ring()
	}
}

// pushSend puts a write first in line, unless faults are to come between.
func (a *agenda) pushSend(key kube.Key) {
	a.push(send, key)
	if last := len(a.queue) - 1; a.chaos == nil {
		a.queue[0], a.queue[last] = a.queue[last], a.queue[0]
	}
}

// recentJobs lists the cached jobs that can still matter to arbitration.
func (a *agenda) recentJobs() []*migration.Job {
	window := int64(a.w.scenario.Config.RateWindow() / time.Second)
	jobs := make([]*migration.Job, 0, len(a.recent.order))
	a.recent.list(func(k kube.Key) bool {
		job := a.w.cachedJob(k)
		if job != nil {
			jobs = append(jobs, job)
		}
		if job != nil && !job.Status.Phase.Final() || a.open.members[k] {
			return false
		} else if _, unfinished := a.w.history.unfinished[k]; unfinished || job == nil {
			return !unfinished
		}
		d := a.w.history.jobs.get(job.UID)
		if pod := a.w.podOf(&d); d.startedAt+window >= a.w.clock || pod != nil && pod.Terminating() {
			return false
		}
		jobs = jobs[:len(jobs)-1]
		return true
	})
	return jobs
}

// tokenDue is the second in which the bucket of evictQPS next has a token.
func (a *agenda) tokenDue() time.Time {
	return a.tokensAt.Add(-time.Duration(min(float64(a.pace.EvictBurst-1)*float64(a.tokenGap()), 1<<60))).Truncate(time.Second)
}

func (a *agenda) tokenGap() time.Duration {
	return time.Duration(min(float64(time.Second)/a.pace.EvictQPS, 1<<60))
}

func (a *agenda) takeToken() bool {
	now := a.w.Now()
	if a.tokenDue().After(now) {
		return false
	}
	if a.tokensAt.Before(now) {
		a.tokensAt = now
	}
	a.tokensAt = a.tokensAt.Add(a.tokenGap())
	return true
}

func (a *agenda) throttle(key kube.Key) {
	a.throttled.add(key)
	if deadline := a.w.cachedJob(key).Deadline().Unix(); deadline > a.w.clock {
		a.alarm(reconcile, key, deadline)
	}
}

func (a *agenda) alarm(v verb, key kube.Key, at int64) {
	a.alarms.arm(a.task(v, key), max(at, a.w.clock))
}

func (a *agenda) nextAlarm() (at time.Time, ok bool) {
	if t := a.alarms.first(math.MaxInt64); t != nil {
		at = time.Unix(t.due, 0)
	}
	if len(a.throttled.members) > 0 {
		at = earlier(at, a.tokenDue())
	}
	return at, !at.IsZero()
}

// ring queues the tasks whose time has come.
func (a *agenda) ring() {
	for t := a.alarms.first(a.w.clock); t != nil; t = a.alarms.first(a.w.clock) {
		a.alarms.disarm(t)
		a.enqueue(t)
	}
}
