package sim_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/internal/testenv"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/sim"
	"github.com/podmove/podmove/reservation"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	koord = "koord-scheduler"
	stock = "default-scheduler"
)

func podKey(name string) kube.Key { return kube.Key{Kind: kube.KindPod, Namespace: "shop", Name: name} }

var (
	jobA   = kube.Key{Kind: migration.Kind, Name: "a"}
	webKey = kube.Key{Kind: kube.KindDeployment, Namespace: "shop", Name: "web"}
	dbKey  = kube.Key{Kind: kube.KindStatefulSet, Namespace: "shop", Name: "db"}
)

// nodes returns n1, n2 and so on, with room for four pods each.
func nodes(n int) (objects []kube.Object) {
	for i := range n {
		objects = append(objects, &kube.Node{
			ObjectMeta: kube.ObjectMeta{Name: fmt.Sprint("n", i+1)},
			Status:     kube.NodeStatus{Allocatable: kube.ResourceList{"cpu": kube.Units(4)}},
		})
	}
	return objects
}

func template(scheduler string, labels map[string]string) kube.PodTemplateSpec {
	return kube.PodTemplateSpec{
		ObjectMeta: kube.ObjectMeta{Labels: labels, Annotations: map[string]string{"example.com/token": "hunter2"}},
		Spec: kube.PodSpec{SchedulerName: scheduler, TerminationGracePeriodSeconds: new(int64(5)), Containers: []kube.Container{{
			Name: "app", Resources: kube.ResourceRequirements{Requests: kube.ResourceList{"cpu": kube.Units(1)}},
		}}},
	}
}

func workload(kind, name, scheduler string, replicas int, labels map[string]string) *kube.Workload {
	return &kube.Workload{
		TypeMeta:   kube.TypeMeta{APIVersion: "apps/v1", Kind: kind},
		ObjectMeta: kube.ObjectMeta{Namespace: "shop", Name: name, UID: "uid-" + name},
		Spec: kube.WorkloadSpec{
			Replicas: new(int32(replicas)), Selector: &kube.LabelSelector{MatchLabels: labels}, Template: template(scheduler, labels),
		},
	}
}

func ownedBy(w *kube.Workload) []kube.OwnerReference {
	return []kube.OwnerReference{{APIVersion: w.APIVersion, Kind: w.Kind, Name: w.Name, UID: w.UID, Controller: new(true)}}
}

// podsOf returns the pods prefix-0, prefix-1 and so on, one on each of the nodes.
func podsOf(owner *kube.Workload, prefix string, on []string) (objects []kube.Object) {
	for i, node := range on {
		p := &kube.Pod{ObjectMeta: owner.Spec.Template.ObjectMeta, Spec: owner.Spec.Template.Spec}
		p.Namespace, p.Name, p.OwnerReferences, p.Spec.NodeName = "shop", fmt.Sprint(prefix, "-", i), ownedBy(owner), node
		objects = append(objects, p)
	}
	return objects
}

// deployment returns a Deployment, its ReplicaSet and its pods.
func deployment(name, scheduler string, on ...string) []kube.Object {
	d := workload(kube.KindDeployment, name, scheduler, len(on), map[string]string{"app": name})
	rs := workload(kube.KindReplicaSet, name+"-v1", scheduler, len(on), map[string]string{"app": name, "pod-template-hash": "v1"})
	rs.OwnerReferences = ownedBy(d)
	return append([]kube.Object{d, rs}, podsOf(rs, name, on)...)
}

func statefulSet(name string, on ...string) []kube.Object {
	set := workload(kube.KindStatefulSet, name, koord, len(on), map[string]string{"app": name})
	return append([]kube.Object{set}, podsOf(set, name, on)...)
}

func budget(app string, minAvailable int32) *kube.PodDisruptionBudget {
	return &kube.PodDisruptionBudget{
		ObjectMeta: kube.ObjectMeta{Namespace: "shop", Name: app},
		Spec: kube.PodDisruptionBudgetSpec{
			Selector: &kube.LabelSelector{MatchLabels: map[string]string{"app": app}}, MinAvailable: new(kube.Int(minAvailable)),
		},
	}
}

func job(name, pod string, mode migration.Mode) *migration.Job {
	return &migration.Job{
		TypeMeta:   kube.TypeMeta{APIVersion: migration.APIVersion, Kind: migration.Kind},
		ObjectMeta: kube.ObjectMeta{Name: name},
		Spec:       migration.Spec{PodRef: kube.ObjectReference{Namespace: "shop", Name: pod}, Mode: mode, TTL: "90s"},
	}
}

// supplied returns a Reservation on n2 for the app's pods, and makes the job refer to it.
func supplied(j *migration.Job, app string) *reservation.Reservation {
	j.Spec.ReservationOptions.ReservationRef = &kube.ObjectReference{Name: "room"}
	return reservation.Bind(&reservation.Reservation{
		TypeMeta:   kube.TypeMeta{APIVersion: reservation.APIVersion, Kind: reservation.Kind},
		ObjectMeta: kube.ObjectMeta{Name: "room"},
		Spec: reservation.Spec{
			Template: new(template(koord, nil)),
			Owners:   []reservation.Owner{{LabelSelector: &kube.LabelSelector{MatchLabels: map[string]string{"app": app}}}},
		},
	}, "n2", time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
}

func scenario(base []kube.Object, more ...kube.Object) sim.Scenario {
	return sim.Scenario{Objects: slices.Concat(base, more), Config: new(migration.Config)}
}

// unpaced turns the default rate limit off, and lets the workload have so many moves at once.
func unpaced(s sim.Scenario, atOnce int32) sim.Scenario {
	s.Config = &migration.Config{Policy: evict.Policy{
		ObjectLimiters:          evict.ObjectLimiters{Workload: &evict.RateLimit{Duration: "0s"}},
		MaxMigratingPerWorkload: new(kube.Int(atOnce)), MaxUnavailablePerWorkload: new(kube.Int(atOnce)),
	}}
	return s
}

// The scenarios that the searches and the mutants share. In each, job a moves the first pod off n1.

func ofDeployment(mode migration.Mode) sim.Scenario {
	return scenario(append(nodes(2), deployment("web", koord, "n1", "n2")...), job("a", "web-0", mode))
}

func ofStatefulSet(mode migration.Mode) sim.Scenario {
	return scenario(append(nodes(2), statefulSet("db", "n1", "n2")...), job("a", "db-0", mode))
}

func underBudget() sim.Scenario {
	s := ofDeployment(migration.ReservationFirst)
	return scenario(s.Objects, budget("web", 1))
}

func withSuppliedRoom() sim.Scenario {
	a := job("a", "web-0", migration.ReservationFirst)
	return scenario(append(nodes(2), deployment("web", koord, "n1", "n2")...), a, supplied(a, "web"))
}

func surgeOfOne(scheduler string) sim.Scenario {
	return scenario(append(nodes(2), deployment("web", scheduler, "n1")...), budget("web", 1), job("a", "web-0", migration.SurgeFirst))
}

func pendingPod() sim.Scenario {
	return scenario(append(nodes(2), deployment("web", koord, "", "n2")...), job("a", "web-0", migration.ReservationFirst))
}

func withMethod(method migration.Method) sim.Scenario {
	s := ofDeployment(migration.ReservationFirst)
	s.Config.EvictionPolicy = method
	return s
}

// twoJobs has two pods of one workload move, so many at once.
func twoJobs(mode migration.Mode, atOnce int32) sim.Scenario {
	objects := append(nodes(3), deployment("web", koord, "n1", "n2", "n3")...)
	objects[3].(*kube.Workload).Spec.Strategy.RollingUpdate = &kube.RollingUpdateDeployment{MaxSurge: new(kube.Int(2))}
	return unpaced(scenario(objects, job("a", "web-0", mode), job("b", "web-1", mode)), atOnce)
}

func twoMembers(atOnce int32) sim.Scenario {
	return unpaced(scenario(append(nodes(3), statefulSet("db", "n1", "n2", "n3")...),
		job("a", "db-0", migration.ReservationFirst), job("b", "db-1", migration.ReservationFirst)), atOnce)
}

// steered leaves the scheduler only its best choice.
func steered(s sim.Scenario) sim.Scenario {
	s.Schedule = sim.Schedule
	return s
}

// twoJobsOnePod gives the pod's UID. Without it, a job whose first write is lost may mean the pod's namesake.
func twoJobsOnePod() sim.Scenario {
	a, b := job("a", "db-0", migration.ReservationFirst), job("b", "db-0", migration.EvictDirectly)
	set := statefulSet("db", "n1", "n2")
	set[1].Meta().UID, a.Spec.PodRef.UID, b.Spec.PodRef.UID = "uid-db-0", "uid-db-0", "uid-db-0"
	return unpaced(scenario(append(nodes(2), set...), a, b), 1)
}

func world(t testing.TB, s sim.Scenario) *sim.World {
	t.Helper()
	w, err := sim.New(s)
	require.NoError(t, err)
	return w
}

func run(t testing.TB, s sim.Scenario) *sim.World {
	t.Helper()
	w := world(t, s)
	require.NoError(t, w.Run())
	return w
}

// ending is a job's phase and reason.
func ending(j *migration.Job) string {
	if j.Status.Reason == "" {
		return string(j.Status.Phase)
	}
	return string(j.Status.Phase) + "/" + j.Status.Reason
}

func pods(w *sim.World) (all []*kube.Pod) {
	for _, o := range w.Objects() {
		if p, ok := o.(*kube.Pod); ok {
			all = append(all, p)
		}
	}
	return all
}
