package migration_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/internal/mergepatch"
	"github.com/podmove/podmove/internal/testenv"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var start = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// A rig is a controller on a cluster in which nothing happens by itself. The test
// plays everyone else, one move at a time, and so can stop at any awkward moment.
type rig struct {
	t     require.TestingT
	cfg   *migration.Config
	state *cluster.State
	cache *cluster.State // nil while the controller's cache is current
	jobs  map[string]*migration.Job
	now   time.Time

	refuse     map[migration.ActionKind]int // the HTTP status that such actions get
	failures   map[string]*migration.Failure
	unreadable error // what live reads give
	last       migration.Result

	actions []migration.ActionKind
	writes  int
	stages  []string // that the job named "job" went through
	log     strings.Builder
	serial  int
}

// newRig has the nodes a to d, each with 4 CPUs and in a zone of its own.
func newRig(t require.TestingT) *rig {
	r := &rig{
		t: t, cfg: new(migration.Config), state: cluster.New(), now: start, jobs: map[string]*migration.Job{},
		refuse: map[migration.ActionKind]int{}, failures: map[string]*migration.Failure{},
	}
	for _, name := range []string{"a", "b", "c", "d"} {
		r.add(`{"kind": "Node", "metadata": {"name": %q, "labels": {"zone": %[1]q}}, "status": {"allocatable": {"cpu": 4, "pods": 110}}}`, name)
	}
	return r
}

func (r *rig) configure(text string) {
	cfg, err := migration.ParseConfig([]byte(text))
	require.NoError(r.t, err)
	r.cfg = cfg
}

func (r *rig) note(format string, args ...any) {
	fmt.Fprintf(&r.log, "%3.0fs "+format+"\n", append([]any{r.now.Sub(start).Seconds()}, args...)...)
}

func (r *rig) add(format string, args ...any) kube.Object {
	object, err := migration.Decode(fmt.Appendf(nil, format, args...))
	require.NoError(r.t, err)
	return r.create(object)
}

func (r *rig) create(object kube.Object) kube.Object {
	m := object.Meta()
	m.UID = cmp.Or(m.UID, m.Name+"-uid")
	if m.CreationTimestamp.IsZero() {
		m.CreationTimestamp = kube.At(r.now)
	}
	return r.put(object)
}

func (r *rig) put(object kube.Object) kube.Object {
	r.serial++
	object.Meta().ResourceVersion = strconv.Itoa(r.serial)
	if job, ok := object.(*migration.Job); ok {
		r.jobs[job.Name] = job
		if s := stageOf(job); job.Name == "job" && (r.stages == nil || r.stages[len(r.stages)-1] != s) {
			r.stages = append(r.stages, s)
		}
	}
	r.state.Set(object)
	return object
}

func marshal[T any](t require.TestingT, value T) []byte {
	data, err := json.Marshal(value)
	require.NoError(t, err)
	return data
}

// patched applies a merge patch to a copy of the object.
func patched[T kube.Object](t require.TestingT, object T, patch string) T {
	data, err := mergepatch.Apply(marshal(t, object), []byte(patch))
	require.NoError(t, err)
	next := reflect.New(reflect.TypeOf(object).Elem()).Interface().(T)
	require.NoError(t, json.Unmarshal(data, next), string(data))
	return next
}

func (r *rig) edit(object kube.Object, format string, args ...any) {
	r.put(patched(r.t, object, fmt.Sprintf(format, args...)))
}

const readyStatus = `"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": %q}]}`

// workload adds a controller with one Ready pod of 1 CPU on each of the nodes,
// named name-0, name-1 and so on. A Deployment's ReplicaSet is name-1a.
func (r *rig) workload(kind, name string, nodes ...string) {
	old, owner, labels := kube.At(start.Add(-time.Hour)), name, fmt.Sprintf(`"app": %q`, name)
	const object = `{"kind": %q, "metadata": {"namespace": "shop", "name": %q, "ownerReferences": [%s]}, "spec": {"replicas": %d, "selector": {"matchLabels": {%s}}}}`
	const reference = `{"apiVersion": "apps/v1", "kind": %q, "name": %q, "uid": "%[2]s-uid", "controller": true}`
	r.add(object, kind, name, "", len(nodes), labels)
	if kind == kube.KindDeployment {
		kind, owner, labels = kube.KindReplicaSet, name+"-1a", labels+`, "pod-template-hash": "1a"`
		r.add(object, kind, owner, fmt.Sprintf(reference, kube.KindDeployment, name), len(nodes), labels)
	}
	for i, node := range nodes {
		r.add(`{"kind": "Pod", "metadata": {"namespace": "shop", "name": "%s-%d", "creationTimestamp": %q, "labels": {%s}, "ownerReferences": [%s]},
			"spec": {"nodeName": %q, "schedulerName": "koord-scheduler", "containers": [{"name": "main", "resources": {"requests": {"cpu": 1}}}]}, `+readyStatus+`}`,
			name, i, old, labels, fmt.Sprintf(reference, kind, owner), node, old)
	}
}

// submit creates a job for the pod, with a ttl of 5 minutes unless a patch says otherwise.
func (r *rig) submit(name, pod string, patches ...string) {
	job := r.add(`{"kind": "PodMigrationJob", "metadata": {"name": %q}, "spec": {"ttl": "5m", "podRef": {"namespace": "shop", "name": %q}}}`, name, pod)
	for _, patch := range patches {
		job = r.put(patched(r.t, job, patch))
	}
}

func (r *rig) pod(name string) *kube.Pod { return r.state.Pod("shop", name) }

func (r *rig) job() *migration.Job { return r.jobs["job"] }

func (r *rig) all() []*migration.Job {
	return slices.SortedFunc(maps.Values(r.jobs), func(a, b *migration.Job) int { return cmp.Compare(a.Name, b.Name) })
}

// room is the Reservation that the job made.
func (r *rig) room() *reservation.Reservation { return r.state.Reservation("job-uid") }

// freeze makes the controller's cache stop at the present.
func (r *rig) freeze() { r.cache = cluster.New(slices.Collect(r.state.All())...) }

// run lets the controller work until it has nothing left to do at this time.
func (r *rig) run() {
	for round := 0; ; round++ {
		require.Less(r.t, round, 20, "the controller does not come to rest:\n%s", &r.log)
		before := r.serial
		r.arbitrate()
		for _, job := range r.all() {
			r.apply(job, r.step(job))
		}
		if r.serial == before {
			return
		}
	}
}

// pass lets time go by, second by second.
func (r *rig) pass(seconds int) {
	for range seconds {
		r.now = r.now.Add(time.Second)
		r.run()
	}
}

func (r *rig) arbitrate() {
	for _, a := range migration.Arbitrate(r.cfg, cmp.Or(r.cache, r.state), r.all(), r.now) {
		r.write(a.Patch(), a.Events())
	}
}

func (r *rig) step(job *migration.Job) migration.Result {
	obs := migration.Observe(cmp.Or(r.cache, r.state), job)
	obs.Failure = r.failures[job.Name]
	if r.last = migration.Step(r.cfg, job, obs, r.now); r.last.NeedLive {
		obs = obs.Reread(func(key kube.Key) (kube.Object, error) { return r.state.Get(key), r.unreadable })
		r.last = migration.Step(r.cfg, job, obs, r.now)
		require.False(r.t, r.last.NeedLive, "a live read did not suffice")
	}
	return r.last
}

// write applies the patch's bytes, which must give the job that it promises.
func (r *rig) write(p *migration.Patch, events []migration.Event) {
	if p == nil {
		for _, e := range events {
			require.Equal(r.t, migration.ReasonFailedCleanUp, e.Reason, "other events come with a patch")
		}
		return
	}
	stored, request := r.jobs[p.Job.Name], p.Request()
	require.Contains(r.t, string(request.Body), fmt.Sprintf(`"uid":%q,"resourceVersion":%q`, stored.UID, stored.ResourceVersion))
	require.Equal(r.t, p.Status, strings.HasSuffix(request.Path, "/status"))
	next := patched(r.t, stored, string(request.Body))
	require.Equal(r.t, string(marshal(r.t, p.Job)), string(marshal(r.t, next)))
	require.Equal(r.t, "application/merge-patch+json", request.ContentType)
	if stored.Status.Phase.Final() {
		require.Equal(r.t, marshal(r.t, stored.Status), marshal(r.t, next.Status))
	}
	r.writes++
	r.put(next)
	if p.Status {
		r.note("  patch status: %s", r.outcome(next.Name))
	} else {
		r.note("  patch metadata")
	}
	for _, e := range events {
		r.note("    %s: %s", e.Reason, e.Message)
	}
}

func (r *rig) apply(job *migration.Job, result migration.Result) {
	r.write(result.Patch, result.Events)
	a := result.Action
	if a == nil {
		return
	}
	request := a.Request()
	r.writes++
	r.actions = append(r.actions, a.Kind)
	r.note("  %s %s", request.Method, request.Path)
	delete(r.failures, job.Name)
	if code, refused := r.refuse[a.Kind]; refused {
		r.failures[job.Name] = &migration.Failure{Action: a.Kind, Code: code, Message: "not now"}
		return
	}
	target := r.state.Get(a.Target)
	if a.Kind != migration.CreateReservation {
		require.Contains(r.t, string(request.Body), fmt.Sprintf(`"uid":%q`, a.UID))
	}
	switch {
	case a.Kind == migration.CreateReservation && target == nil:
		r.add(`%s`, marshal(r.t, patched(r.t, a.Reservation, fmt.Sprintf(`{"metadata": {"uid": "room-%d"}}`, len(r.actions)))))
	case target == nil || target.Meta().UID != a.UID:
		r.failures[job.Name] = &migration.Failure{Action: a.Kind, Code: 409, Message: "conflict"}
	case request.Method == "PATCH":
		r.edit(target, `%s`, request.Body)
	case a.Kind == migration.DeleteReservation && len(target.Meta().Finalizers) == 0:
		r.remove(target)
	default:
		r.terminate(target)
	}
}

func (r *rig) terminate(object kube.Object) {
	r.edit(object, `{"metadata": {"deletionTimestamp": %q}}`, kube.At(r.now))
}

func (r *rig) remove(object kube.Object) {
	r.note("%v is gone", object.Key())
	r.serial++
	r.state.Delete(object)
}

// place binds the job's Reservation.
func (r *rig) place(node string) {
	r.note("the Reservation is placed on node %s", node)
	r.put(reservation.Bind(r.room(), node, r.now))
}

// replace creates a pod like old on a node, in the Reservation if one is free there.
func (r *rig) replace(old *kube.Pod, name, node string) {
	r.note("pod %s is created on node %q", name, node)
	pod := old.Successor()
	pod.Name, pod.UID, pod.Spec.NodeName, pod.Status.Phase = name, name+"-new", node, kube.PodPending
	for _, room := range slices.Collect(r.state.ReservationsOn(node)) {
		if taken, err := reservation.Allocate(room, pod, r.now); err == nil {
			pod = reservation.Assign(pod, room)
			r.put(taken)
			break
		}
	}
	r.create(pod)
}

func (r *rig) ready(name string) {
	r.note("pod %s is Ready", name)
	r.edit(r.pod(name), `{`+readyStatus+`}`, kube.At(r.now))
}

// outcome is a job's phase and reason.
func (r *rig) outcome(name string) string {
	status := r.jobs[name].Status
	return strings.TrimSpace(string(status.Phase) + " " + status.Reason)
}

// expect runs the controller, and checks the job's phase, reason and parts of its message.
func (r *rig) expect(outcome string, message ...string) {
	if h, ok := r.t.(interface{ Helper() }); ok {
		h.Helper()
	}
	r.run()
	require.Equal(r.t, outcome, r.outcome("job"), r.log.String())
	for _, part := range message {
		require.Contains(r.t, r.job().Status.Message, part, r.log.String())
	}
}

func (r *rig) count(kind migration.ActionKind) (n int) {
	for _, k := range r.actions {
		if k == kind {
			n++
		}
	}
	return n
}

func (r *rig) budget(app, spec string) kube.Object {
	return r.add(`{"kind": "PodDisruptionBudget", "metadata": {"namespace": "shop", "name": "%s-budget"}, "spec": {"selector": {"matchLabels": {"app": %[1]q}}, %s}}`, app, spec)
}

// The following start a job for web-0, on node a, and stop at a stage. They return that pod.

func reserving(t require.TestingT, kind string, patches ...string) (*rig, *kube.Pod) {
	r := newRig(t)
	r.workload(kind, "web", "a", "b", "b")
	pod := r.pod("web-0")
	r.submit("job", "web-0", patches...)
	r.expect("Running Reserving")
	return r, pod
}

func evicted(t require.TestingT, kind string) (*rig, *kube.Pod) {
	r, pod := reserving(t, kind)
	r.place("c")
	r.expect("Running Evicting")
	require.True(t, r.pod("web-0").Terminating())
	return r, pod
}

// surging has released the only pod of a Deployment, on the stock scheduler.
func surging(t require.TestingT) (*rig, *kube.Pod) {
	r, pod := single(t)
	r.submit("job", "web-0", surgeFirst)
	r.expect("Running Releasing")
	require.Nil(t, r.pod("web-0").Controller())
	return r, pod
}

func single(t require.TestingT) (*rig, *kube.Pod) {
	r := newRig(t)
	r.workload(kube.KindDeployment, "web", "a")
	r.budget("web", `"minAvailable": 1`)
	r.edit(r.pod("web-0"), `{"spec": {"schedulerName": null}}`)
	return r, r.pod("web-0")
}

const (
	surgeFirst    = `{"spec": {"mode": "SurgeFirst"}}`
	evictDirectly = `{"spec": {"mode": "EvictDirectly"}}`
	waived        = `{"metadata": {"annotations": {"descheduler.alpha.kubernetes.io/evict": "true"}}}`
	softly        = `{"metadata": {"labels": {"koordinator.sh/evict-policy": "SoftEviction"}}}`
	unready       = `{"status": {"conditions": null}}`
	abort         = `{"status": {"phase": "Aborted"}}`
)
