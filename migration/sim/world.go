package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

// A Scenario is everything that a world is made from. Only Objects is needed.
type Scenario struct {
	// Objects are the cluster and its jobs. They are not changed. What they lack
	// of UID, namespace, creation time and status is filled in on copies.
	Objects []kube.Object
	// Config is the controller's. Nil means the defaults.
	Config *migration.Config
	// Start is the time on the clock. The world starts no earlier than a second
	// after the newest object, so that all it creates is newer.
	Start time.Time

	// Faults are those that may strike. None by default.
	Faults Fault
	// FaultsPerJob is how many [World.Run] injects for a job at most. Default: 4.
	FaultsPerJob int
	// Seed decides the faults, and with them the order of moves. Equal scenarios run alike.
	Seed uint64

	// StartDelay is the time from a pod's binding to Ready, and StopDelay from its
	// deletion to its going, which a shorter grace period cuts short. Default: 2s each.
	StartDelay, StopDelay time.Duration
	// Broken reports the pods that start but never become Ready. Nil means none.
	Broken func(*kube.Pod) bool

	// Admit and Reconcile are the controller under test. Nil means podmove's:
	// [Admit] and [Reconcile]. They must be pure functions of their arguments.
	Admit     func(View, []*migration.Job) Plan
	Reconcile func(View, *migration.Job) Plan
	// Schedule picks a node for a pod, or for the pod that stands for a Reservation.
	// A node that does not fit, or "", leaves it pending. Nil means [Schedule].
	Schedule func(*cluster.State, *kube.Pod, *cluster.Fit) string

	// Ignore lists the invariants not to judge, such as those that another
	// controller does not promise.
	Ignore []Invariant

	// OnChange, OnEvent and OnFault hear what happens, in order. They may be nil,
	// must not change the world, and are not called by [Explore].
	OnChange func(Change)
	OnEvent  func(Event)
	OnFault  func(time.Time, Move)
}

// A Change is a write to a stored object, as a watch would report it.
type Change struct {
	Time time.Time  `json:"time"`
	Type ChangeType `json:"type"`
	// Object is the new version, or the last one of an object that is deleted.
	Object kube.Object `json:"object"`
	// Old is the version before, and nil for an object that is added.
	Old kube.Object `json:"-"`
}

// ChangeType is the type of a watch event.
type ChangeType string

// The types of change. A pod that has a node is first Modified, with a
// deletionTimestamp, and then Deleted.
const (
	Added    ChangeType = "ADDED"
	Modified ChangeType = "MODIFIED"
	Deleted  ChangeType = "DELETED"
)

// An Event is what the controller published about a job.
type Event struct {
	Time time.Time
	Job  string
	migration.Event
}

// A World is a cluster in virtual time, with a migration controller running in
// it. It is not safe for concurrent use. The objects that it hands out are
// shared and must not be changed.
type World struct {
	scenario Scenario
	given    given

	scalars
	objects   table[kube.Key, kube.Object]
	serials   table[kube.Key, int]         // how many objects were made under a name or a generateName
	vacancies table[kube.Key, []*kube.Pod] // by owner: the pods that it has lost and not yet replaced
	stirred   table[string, bool]          // by UID: Deployments whose ReplicaSet was changed by another, and whether one was deleted
	backlog   table[kube.Key, []change]    // by kind: what the controller's cache has yet to see
	outbox    table[kube.Key, outbox]      // by job: the writes that the controller has decided on
	failures  table[kube.Key, *migration.Failure]
	backedOff table[kube.Key, bool] // jobs not to retry until the next second or the next news
	ledger    table[struct{}, migration.Ledger]
	history   history

	// These follow from the tables.
	cluster    *cluster.State
	dependents index // by owner UID, leaving out pods under their controller
	orphans    index // pods without a controller, by their shelves
	adopters   index // ReplicaSets, by their shelf
	strays     index // pods that their ReplicaSet's selector misses, by its UID
	classes    index // the priority classes, under ""
	takers     index // pods that record having taken a Reservation, by its UID
	jobs       map[string]*migration.Job

	live func(kube.Key) (kube.Object, error) // made once, to spare an allocation a call

	agenda    *agenda // nil in a search
	trace     *trace  // likewise
	writes    int
	violation *Violation

	revisions map[*kube.Workload]string // spares encoding a template again
	patched   map[patchKey]patchResult  // in a search, which sends the same patch on many paths
	published kindSet                   // the kinds whose latest changes went straight to the cache
	external  bool                      // the controller runs outside, and so is not known to be idle
	surging   bool                      // the write being served is a surge's eviction
}

type scalars struct {
	clock   int64 // Unix seconds
	lagging kindSet
}

func (w *World) tables() []taped {
	return append(w.history.tables(), &w.objects, &w.serials, &w.vacancies, &w.stirred, &w.backlog, &w.outbox, &w.failures, &w.backedOff, &w.ledger)
}

// New builds a world. Nothing happens in it until it is run.
func New(s Scenario) (*World, error) {
	s.Config = cmp.Or(s.Config, new(migration.Config))
	if err := s.Config.Validate(); err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	if s.StartDelay < 0 || s.StopDelay < 0 || s.FaultsPerJob < 0 {
		return nil, errors.New("scenario: StartDelay, StopDelay and FaultsPerJob may not be negative")
	}
	s.StartDelay, s.StopDelay = cmp.Or(s.StartDelay, 2*time.Second), cmp.Or(s.StopDelay, 2*time.Second)
	s.FaultsPerJob = cmp.Or(s.FaultsPerJob, 4)
	w := &World{scenario: s, cluster: cluster.New(), dependents: index{}, orphans: index{}, adopters: index{}, strays: index{}, takers: index{}, classes: index{},
		jobs: map[string]*migration.Job{}}
	w.objects.reindex = w.reindex
	w.live = func(key kube.Key) (kube.Object, error) { return w.Get(key), nil }
	w.revisions = map[*kube.Workload]string{}
	w.initHistory()
	w.agenda, w.trace = newAgenda(w), new(trace)
	if err := w.populate(s.Objects, s.Start); err != nil {
		return nil, err
	}
	return w, nil
}

// Now is the time on the world's clock, in whole seconds.
func (w *World) Now() time.Time { return time.Unix(w.clock, 0).UTC() }

func (w *World) stamp() kube.Time { return kube.At(w.Now()) }

// Get returns a stored object, or nil.
func (w *World) Get(key kube.Key) kube.Object { return w.objects.get(key) }

// Job returns a stored job, or nil.
func (w *World) Job(name string) *migration.Job { return w.jobs[name] }

// Jobs lists the stored jobs by name.
func (w *World) Jobs() []*migration.Job {
	jobs := make([]*migration.Job, 0, len(w.jobs))
	for _, name := range slices.Sorted(maps.Keys(w.jobs)) {
		jobs = append(jobs, w.jobs[name])
	}
	return jobs
}

// Objects lists all stored objects by kind, namespace and name.
func (w *World) Objects() []kube.Object {
	objects := make([]kube.Object, 0, len(w.objects.rows))
	for _, k := range sortedKeys(w.objects.rows) {
		objects = append(objects, w.Get(k))
	}
	return objects
}

// Cluster is the index of the stored objects, for reading only.
func (w *World) Cluster() *cluster.State { return w.cluster }

// Writes counts the API writes that the controller has sent, refused ones too.
// Events are not among them.
func (w *World) Writes() int { return w.writes }

// Create stores a copy of the object as a user's request would, and returns it
// with its name, UID and defaults. A workload created so gets all its pods.
func (w *World) Create(object kube.Object) (kube.Object, error) {
	if err := usable(object); err != nil {
		return nil, fmt.Errorf("create: the object %w", err)
	}
	w.agenda.excuse()
	created, err := w.create(shallow(object))
	if err == nil {
		w.given.noteAbsentOwners(w, created)
	}
	return created, err
}

// Patch applies a JSON merge patch as a user's request would, such as
// {"spec":{"paused":true}}. It may also change the status, and the parts of a
// spec that the API server holds immutable.
func (w *World) Patch(key kube.Key, patch string) error {
	w.agenda.excuse()
	return w.patch(key, wholeObject, []byte(patch))
}

// Delete deletes an object as a user's request would: a running pod terminates
// first, finalizers hold the object back, and its dependents follow it, as do a node's pods.
func (w *World) Delete(key kube.Key) error {
	w.agenda.excuse()
	return w.delete(key, new(kube.DeleteOptions))
}

// Inject makes one fault strike now, whatever the scenario allows, and reports
// whether it could. The key is the fault's target: see [Fault].
func (w *World) Inject(fault Fault, key kube.Key) bool {
	return !errors.Is(w.Apply(Move{fault: fault, key: key}), ErrImpossible)
}

// Sending lists the writes that the controller has decided on for a job and not
// yet sent. With [World.RunUntil] it finds the moment for a fault.
func (w *World) Sending(job string) []migration.Request {
	var requests []migration.Request
	for _, r := range w.outbox.get(jobKey(job)).writes {
		requests = append(requests, r.Request)
	}
	return requests
}
