package controller

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

// A rig is both loops on a fake server and a fake clock. The mirror lags until catchUp.
type rig struct {
	t      *testing.T
	clock  time.Time
	mirror *mirror
	*arbiter
	*reconciler

	mu        sync.Mutex
	stored    map[kube.Key]kube.Object
	version   int
	calls     []string
	patchErr  error
	onPatch   func()
	loseReply bool
	refusal   *migration.Failure
	action    *migration.Action // the last one
}

func newRig(t *testing.T, config string, jobs int) *rig {
	cfg, err := migration.ParseConfig([]byte(config))
	require.NoError(t, err)
	r := &rig{t: t, clock: time.Unix(1e9, 0), mirror: newMirror(func(*entry) {}), stored: map[kube.Key]kube.Object{}}
	r.arbiter, r.reconciler = newArbiter(cfg, r.mirror, r), newReconciler(cfg, r.mirror, r)
	r.arbiter.now = func() time.Time { return r.clock }
	r.reconciler.now = r.arbiter.now
	for i := range jobs {
		pod := &kube.Pod{ObjectMeta: kube.ObjectMeta{Namespace: "shop", Name: fmt.Sprint("pod", i), UID: fmt.Sprint("p", i)}}
		pod.Spec.NodeName = fmt.Sprint("node", i)
		job := migration.NewJob(cfg, pod)
		job.Name, job.UID, job.CreationTimestamp = fmt.Sprint("job", i), fmt.Sprint("j", i), kube.At(r.clock)
		r.store(pod)
		r.store(job)
	}
	r.catchUp()
	return r
}

const direct = `"defaultJobMode": "EvictDirectly", "evictAllBarePods": true`

func (r *rig) store(object kube.Object) {
	r.version++
	object.Meta().ResourceVersion = strconv.Itoa(r.version)
	r.stored[object.Key()] = object
}

func (r *rig) catchUp() {
	for _, object := range r.stored {
		r.mirror.OnAdd(entryOf(object), false)
	}
}

func entryOf(object kube.Object) *entry {
	e := &entry{object: object}
	e.UID = types.UID(object.Meta().UID)
	return e
}

func (r *rig) job(name string) *migration.Job {
	return r.stored[kube.Key{Kind: migration.Kind, Name: name}].(*migration.Job)
}

// admit holds a round, lets the mirror see it, and forgets its calls.
func (r *rig) admit() {
	_, err := r.round(r.t.Context())
	require.NoError(r.t, err)
	r.catchUp()
	r.calls = nil
}

// step reconciles a job, and returns the calls that this made and how soon it is to come back.
func (r *rig) step(name string) ([]string, time.Duration) {
	r.calls = nil
	wake, err := r.reconcile(r.t.Context(), name)
	require.NoError(r.t, err)
	return r.calls, wake.Sub(r.clock)
}

func (r *rig) get(ctx context.Context, key kube.Key) (kube.Object, error) {
	r.calls = append(r.calls, "get")
	return r.stored[key], ctx.Err()
}

func (r *rig) patch(_ context.Context, p *migration.Patch) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.calls = append(r.calls, "patch"); r.onPatch != nil {
		r.onPatch()
	}
	if r.patchErr != nil || r.job(p.Job.Name).ResourceVersion != p.Job.ResourceVersion {
		return "", r.patchErr
	}
	next := *p.Job
	if r.store(&next); r.loseReply {
		return "", errors.New("no answer")
	}
	return next.ResourceVersion, nil
}

func (r *rig) act(ctx context.Context, a *migration.Action) *migration.Failure {
	require.NoError(r.t, ctx.Err())
	r.calls, r.action = append(r.calls, string(a.Kind)), a
	return r.refusal
}

func (r *rig) delete(context.Context, *migration.Job) error {
	r.calls = append(r.calls, "delete")
	return nil
}

func (r *rig) publish(*migration.Job, []migration.Event) {}

var eviction = []string{"get", "patch", "EvictPod"}

func TestReadsThenPatchesThenActs(t *testing.T) {
	r := newRig(t, "{"+direct+"}", 1)
	r.admit()
	calls, _ := r.step("job0")
	assert.Equal(t, eviction, calls)
	r.clock = r.clock.Add(time.Minute)
	calls, _ = r.step("job0")
	assert.Empty(t, calls, "until the mirror shows the patch")
}

func TestNoActionWithoutItsPatch(t *testing.T) {
	r := newRig(t, "{"+direct+`, "evictBurst": 2}`, 1)
	r.admit()
	r.patchErr = errors.New("down")
	_, err := r.reconcile(t.Context(), "job0")
	require.ErrorIs(t, err, r.patchErr)
	assert.Equal(t, []string{"get", "patch"}, r.calls)

	aborted := *r.job("job0")
	aborted.Status.Phase, r.patchErr = migration.Aborted, nil
	r.store(&aborted)
	calls, _ := r.step("job0")
	assert.Equal(t, []string{"get", "patch"}, calls)
}

func TestShutdownDoesNotPartPatchAndAction(t *testing.T) {
	r := newRig(t, "{"+direct+"}", 1)
	r.admit()
	ctx, cancel := context.WithCancel(t.Context())
	r.onPatch = cancel
	_, err := r.reconcile(ctx, "job0")
	require.NoError(t, err)
	assert.Equal(t, eviction, r.calls)
}

func TestShutdownIsNoFailedRead(t *testing.T) {
	r := newRig(t, "{"+direct+"}", 1)
	r.admit()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := r.reconcile(ctx, "job0")
	require.NoError(t, err)
	assert.Equal(t, []string{"get"}, r.calls)
}

func TestFailureReachesTheJob(t *testing.T) {
	r := newRig(t, "{"+direct+"}", 1)
	r.admit()
	r.refusal = &migration.Failure{Action: migration.EvictPod, Code: 429, Message: "budget web"}
	r.step("job0")
	r.catchUp()
	_, wake := r.step("job0")
	assert.Equal(t, migration.ReasonFailedEvict, r.job("job0").Status.Reason)
	assert.Contains(t, r.job("job0").Status.Message, "budget web")

	r.catchUp()
	r.clock = r.clock.Add(wake)
	calls, _ := r.step("job0")
	assert.Equal(t, eviction, calls, "the retry, at the wake time")
}

func TestEvictQPS(t *testing.T) {
	r := newRig(t, "{"+direct+`, "evictQPS": 0.5}`, 3)
	r.admit()
	calls, _ := r.step("job0")
	assert.Equal(t, eviction, calls)
	for i, name := range []string{"job1", "job2"} {
		calls, wake := r.step(name)
		assert.Equal(t, []string{"get"}, calls)
		assert.Equal(t, time.Duration(i+1)*2*time.Second, wake)
	}
	r.clock = r.clock.Add(2 * time.Second)
	calls, _ = r.step("job2")
	assert.Empty(t, calls, "before its turn")
	calls, _ = r.step("job1")
	assert.Equal(t, eviction, calls, "on a new live read")
}

func TestChurnDoesNotBecomeCalls(t *testing.T) {
	r := newRig(t, "{"+direct+"}", 1)
	r.mirror.OnDelete(entryOf(r.stored[kube.Key{Kind: kube.KindPod, Namespace: "shop", Name: "pod0"}])) // the live read finds it
	reads := 0
	for range 100 {
		calls, _ := r.step("job0")
		reads += len(calls)
	}
	assert.Equal(t, callBurst, reads)
}

func TestEndedJobIsDeletedInTime(t *testing.T) {
	r := newRig(t, "{"+direct+"}", 1)
	r.job("job0").Status.Phase = migration.Aborted
	calls, wake := r.step("job0")
	assert.Empty(t, calls)
	r.clock = r.clock.Add(wake)
	calls, _ = r.step("job0")
	assert.Equal(t, []string{"delete"}, calls)
}

func TestLateReservationWakesEndedJob(t *testing.T) {
	r := newRig(t, `{"schedulerNames": ["default-scheduler"], "skipCheckExpectedReplicas": true}`, 1)
	r.stored[kube.Key{Kind: kube.KindPod, Namespace: "shop", Name: "pod0"}].Meta().OwnerReferences = []kube.OwnerReference{
		{APIVersion: "apps/v1", Kind: kube.KindReplicaSet, Name: "web", UID: "web", Controller: new(true)},
	}
	r.admit()
	calls, _ := r.step("job0")
	require.Equal(t, []string{"patch", "CreateReservation"}, calls)
	aborted := *r.job("job0")
	aborted.Status.Phase = migration.Aborted
	r.store(&aborted)
	r.catchUp()
	r.step("job0")
	assert.Empty(t, r.sweep())

	r.store(r.action.Reservation)
	r.catchUp()
	assert.Equal(t, []string{"job0"}, r.sweep())
	calls, _ = r.step("job0")
	assert.Contains(t, calls, "DeleteReservation")
}

func TestUnseenAdmissionKeepsItsSlot(t *testing.T) {
	r := newRig(t, "{"+direct+`, "maxMigratingGlobally": 1}`, 1)
	r.loseReply = true
	_, err := r.round(t.Context())
	require.Error(t, err)

	// An older job turns up, which would go first.
	pod := &kube.Pod{ObjectMeta: kube.ObjectMeta{Namespace: "shop", Name: "a", UID: "a"}, Spec: kube.PodSpec{NodeName: "other"}}
	job := migration.NewJob(r.arbiter.cfg, pod)
	job.Name, job.UID, job.CreationTimestamp = "a", "ja", kube.At(r.clock.Add(-time.Second))
	r.store(job)
	r.mirror.OnAdd(entryOf(pod), false)
	r.mirror.OnAdd(entryOf(job), false)
	r.loseReply = false
	r.admit()
	assert.Equal(t, "MaxMigratingGlobally", r.job("a").Status.Reason)
}

func TestLongQueueIsExplainedBitByBit(t *testing.T) {
	r := newRig(t, "{"+direct+`, "maxMigratingGlobally": 1}`, 1+2*explanations)
	for _, want := range []int{1 + explanations, explanations, 0} {
		r.calls = nil
		wake, err := r.round(t.Context())
		require.NoError(t, err)
		assert.Len(t, r.calls, want)
		assert.False(t, wake.IsZero())
	}
	wake, err := newRig(t, "{}", 0).round(t.Context())
	require.NoError(t, err)
	assert.True(t, wake.IsZero(), "no timer while no job waits")
}

func TestExplanationIsNotRewrittenAtOnce(t *testing.T) {
	r := newRig(t, "{"+direct+`, "maxMigratingGlobally": 1}`, 2)
	r.job("job1").Spec.Paused = true
	r.admit()
	resumed := *r.job("job1")
	resumed.Spec.Paused = false
	r.store(&resumed)
	r.catchUp()
	r.admit()
	assert.Equal(t, migration.CodePaused, r.job("job1").Status.Reason)
	r.clock = r.clock.Add(explainEvery)
	r.admit()
	assert.Equal(t, "MaxMigratingGlobally", r.job("job1").Status.Reason)
}

func TestTurnstileKeepsOrder(t *testing.T) {
	gate, start := newTurnstile(migration.Pace{EvictQPS: 1, EvictBurst: 1}), time.Unix(1e9, 0)
	for _, step := range []struct {
		at      float64
		hasTurn bool
		turn    float64 // equal to at for one that passes
	}{
		{0, false, 0}, {0, false, 1}, {0, false, 2},
		{1.25, false, 3}, // there is a token, but it is spoken for
		{1.5, true, 1.5},
		{2, true, 2.5}, // the one before was late
		{2.5, true, 2.5},
	} {
		turn, ok := gate.pass(start.Add(time.Duration(step.at*float64(time.Second))), step.hasTurn)
		assert.Equal(t, step.turn, turn.Sub(start).Seconds(), "%+v", step)
		assert.Equal(t, step.turn == step.at, ok, "%+v", step)
	}
}

func TestMirror(t *testing.T) {
	warnings := 0
	m := newMirror(func(*entry) { warnings++ })
	pod := &kube.Pod{ObjectMeta: kube.ObjectMeta{Namespace: "shop", Name: "web", UID: "1"}}
	good, bad := entryOf(pod), entryOf(pod)
	bad.object, bad.err = nil, errors.New("malformed")
	m.OnAdd(good, true)
	m.OnUpdate(good, bad)
	m.OnUpdate(bad, bad)
	assert.Same(t, pod, m.state.Pod("shop", "web"), "the last readable version stays")
	assert.Equal(t, 2, warnings)
	m.OnDelete(toolscache.DeletedFinalStateUnknown{Obj: bad})
	assert.Nil(t, m.state.Pod("shop", "web"))
	assert.Empty(t, m.unreadable)

	first := entryOf(&migration.Job{ObjectMeta: kube.ObjectMeta{Name: "job", UID: "2"}})
	m.OnAdd(first, true)
	m.jobs["job"].memo.failure = new(migration.Failure)
	m.OnUpdate(first, entryOf(&migration.Job{ObjectMeta: kube.ObjectMeta{Name: "job", UID: "3"}}))
	assert.Nil(t, m.jobs["job"].memo.failure, "a namesake inherits nothing")
}

func TestFirstListIsCurrent(t *testing.T) {
	var asked []string
	lw := current(&toolscache.ListWatch{ListWithContextFunc: func(_ context.Context, o metav1.ListOptions) (runtime.Object, error) {
		asked = append(asked, o.ResourceVersion)
		return new(metav1.List), nil
	}})
	for _, version := range []string{"0", "42"} {
		_, err := lw.ListWithContext(t.Context(), metav1.ListOptions{ResourceVersion: version})
		require.NoError(t, err)
	}
	assert.Equal(t, []string{"", "42"}, asked)
}
