package sim

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"time"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// A View is all that a controller can see and remember. It is valid for one call.
type View struct {
	Config *migration.Config
	Now    time.Time
	// Cache is what the controller's informers show, which may be stale. A call
	// must leave it as it was.
	Cache *cluster.State
	// Live reads an object past the cache. It gives nil, nil for an absent one.
	Live func(kube.Key) (kube.Object, error)
	// Failure is how the job's last write to another object failed, if it did.
	// It is given to Reconcile only, and a crash loses it.
	Failure *migration.Failure
	// Ledger is the memory of admissions. It is given to Admit only, which may
	// change it, and a crash empties it.
	Ledger migration.Ledger
}

// A Plan is what a controller has decided. The world moves on, and faults may
// strike, before each write.
type Plan struct {
	// Writes are sent in order. When one of Reconcile's fails, the rest are dropped.
	Writes []migration.Request
	// Events are Reconcile's only. They are published once the first write has succeeded.
	Events []migration.Event
	// WakeAt is when to be called again even if nothing changes. Zero means never.
	WakeAt time.Time
}

// Admit is podmove's arbitration, for use in a [Scenario]. It is called at most
// once a second, and less often while evictions queue for evictQPS. It is given
// the unfinished jobs and those that a limit may still count.
func Admit(v View, jobs []*migration.Job) Plan {
	var plan Plan
	for _, admission := range v.Ledger.Arbitrate(v.Config, v.Cache, jobs, v.Now) {
		if patch := admission.Patch(); patch != nil {
			plan.Writes = append(plan.Writes, patch.Request())
		}
		plan.WakeAt = earlier(plan.WakeAt, admission.WakeAt)
	}
	return plan
}

// Reconcile is podmove's handling of one job, for use in a [Scenario]. It keeps
// finished jobs, however old.
func Reconcile(v View, job *migration.Job) Plan {
	seen := migration.Observe(v.Cache, job)
	seen.Failure = v.Failure
	result := migration.Step(v.Config, job, seen, v.Now)
	if result.NeedLive {
		result = migration.Step(v.Config, job, seen.Reread(v.Live), v.Now)
	}
	plan := Plan{Events: result.Events, WakeAt: result.WakeAt}
	if result.Patch != nil {
		plan.Writes = append(plan.Writes, result.Patch.Request())
	}
	if result.Action != nil {
		plan.Writes = append(plan.Writes, result.Action.Request())
	}
	return plan
}

// earlier treats the zero time as never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// An outbox is a plan on its way. The arbiter's is under the empty key.
type outbox struct {
	writes []write
	events []migration.Event
}

// A write is a request, with what was true when the controller decided on it.
type write struct {
	migration.Request
	job         *migration.Job // as the controller saw it; nil if the write is for none
	key         kube.Key
	subresource string
	action      migration.ActionKind // empty for a write to a job
	occasion
}

func (w *World) view() View {
	return View{Config: w.scenario.Config, Now: w.Now(), Cache: w.cluster, Live: w.live}
}

func (w *World) admit() turn {
	if w.outbox.has(kube.Key{}) {
		return turn{}
	}
	jobs, v, before := w.arbitrable(), w.view(), w.ledger.get(struct{}{})
	v.Ledger = migration.Ledger{}
	maps.Copy(v.Ledger, before)
	var plan Plan
	decide := w.scenario.Admit
	if decide == nil {
		decide = Admit
	}
	w.asCached(func() { plan = decide(v, jobs) })
	if len(plan.Writes) == 0 && len(before) == len(v.Ledger) && (len(before) == 0 || reflect.DeepEqual(before, v.Ledger)) {
		return turn{wake: plan.WakeAt}
	}
	if len(plan.Writes) > 0 && w.backedOff.has(kube.Key{}) {
		return turn{wake: v.Now.Add(time.Second)}
	}
	return turn{wake: plan.WakeAt, do: func() {
		if len(v.Ledger) == 0 {
			w.ledger.delete(struct{}{})
		} else {
			w.ledger.set(struct{}{}, v.Ledger)
		}
		if len(plan.Writes) > 0 {
			w.outbox.set(kube.Key{}, outbox{writes: w.address(plan.Writes, nil)})
		}
	}}
}

func (w *World) reconcile(key kube.Key) turn {
	job := w.cachedJob(key)
	if job == nil || w.outbox.has(key) {
		return turn{}
	}
	v := w.view()
	if w.backedOff.has(key) {
		return turn{wake: v.Now.Add(time.Second)}
	}
	v.Failure = w.failures.get(key)
	plan := w.consult(v, job)
	if len(plan.Writes) == 0 {
		return turn{wake: plan.WakeAt}
	}
	writes := w.address(plan.Writes, job)
	t := turn{wake: plan.WakeAt, do: func() {
		w.outbox.set(key, outbox{writes: writes, events: plan.Events})
	}}
	for i := range writes {
		t.evicts = t.evicts || writes[i].evicts()
	}
	return t
}

func (w *World) consult(v View, job *migration.Job) (plan Plan) {
	decide := w.scenario.Reconcile
	if decide == nil {
		decide = Reconcile
	}
	w.asCached(func() { plan = decide(v, job) })
	return plan
}

// address works out what each request is. Job is nil for the arbiter's.
func (w *World) address(requests []migration.Request, job *migration.Job) []write {
	writes := make([]write, len(requests))
	for i, request := range requests {
		r := &writes[i]
		r.Request = request
		r.key, r.subresource = route(request.Path)
		r.action = w.actionOf(r)
		if r.job = job; job == nil && r.key.Kind == migration.Kind {
			r.job = w.cachedJob(r.key)
		}
		r.occasion = w.occasionOf(r, r.job)
	}
	return writes
}

// actionOf names a write by what it would do, whatever the controller meant.
func (w *World) actionOf(r *write) migration.ActionKind {
	switch {
	case r.key.Kind == reservation.Kind && r.Method == "POST":
		return migration.CreateReservation
	case r.key.Kind == reservation.Kind && r.Method == "DELETE":
		return migration.DeleteReservation
	case r.key.Kind != kube.KindPod:
		return ""
	case r.subresource == "eviction":
		return migration.EvictPod
	case r.Method == "DELETE":
		return migration.DeletePod
	case r.Method != "PATCH":
		return ""
	}
	var patch struct {
		Metadata struct{ Labels, Annotations map[string]*string }
	}
	if json.Unmarshal(r.Body, &patch) != nil {
		return ""
	}
	switch hash, touched := patch.Metadata.Labels[labelHash]; {
	case patch.Metadata.Annotations[annotationSoftEviction] != nil:
		return migration.SoftEvictPod
	case touched && hash == nil:
		return migration.ReleasePod
	case touched:
		return migration.RestorePod
	}
	return ""
}

func (r *write) evicts() bool { return (&migration.Action{Kind: r.action}).Evicts() }

// advances reports whether only a job that has started may send the write.
func (r *write) advances() bool {
	return r.evicts() || r.action == migration.CreateReservation || r.action == migration.ReleasePod
}

// send lets the next write of an outbox reach the server, or meet a fault on the way.
func (w *World) send(key kube.Key, fault Fault) func() {
	box := w.outbox.get(key)
	if len(box.writes) == 0 {
		return nil
	}
	return func() {
		r, rest := &box.writes[0], outbox{box.writes[1:], box.events}
		w.writes++
		changed, err := false, fault.refusal()
		if err == nil {
			changed, err = w.land(r)
		} else if fault == LostReply {
			changed, _ = w.land(r)
		}
		w.trace.answer(r, err)
		if err == nil {
			w.announce(key.Name, rest.events)
			rest.events = nil
		} else if key != (kube.Key{}) {
			rest.writes = nil
		}
		if len(rest.writes) == 0 {
			w.outbox.delete(key)
		} else {
			w.outbox.set(key, rest)
		}
		w.digest(key, r, changed, err)
	}
}

// digest keeps an action's failure for the job's next reconcile, which comes at
// once. Any other write that came to nothing backs off, as a work queue would.
func (w *World) digest(key kube.Key, r *write, changed bool, err error) {
	failure, failed := errors.AsType[*StatusError](err)
	if !changed && (!failed || r.action == "" || w.failures.has(key)) {
		w.backedOff.set(key, true)
	}
	if failed && r.action != "" {
		w.failures.set(key, &migration.Failure{Action: r.action, Code: failure.Code, Message: failure.Message})
	} else if r.action != "" {
		w.failures.delete(key)
	}
}

func (w *World) announce(job string, events []migration.Event) {
	if w.scenario.OnEvent != nil {
		for _, e := range events {
			w.scenario.OnEvent(Event{Time: w.Now(), Job: job, Event: e})
		}
	}
}

// crash restarts the controller. It forgets all, and lists everything anew.
func (w *World) crash() {
	w.outbox.clear()
	w.failures.clear()
	w.backedOff.clear()
	w.ledger.clear()
	for _, kind := range watched {
		if catchUp := w.deliver(kind, maxBacklog); catchUp != nil {
			catchUp()
		}
	}
}
