package sim_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/sim"
)

func names(w *sim.World) (all []string) {
	for _, p := range pods(w) {
		all = append(all, p.Name)
	}
	return all
}

func TestAReplicaSetReleasesAndAdopts(t *testing.T) {
	s := scenario(nodes(2), deployment("web", stock, "n1")...)
	s.Broken = func(*kube.Pod) bool { return true }
	w := world(t, s)
	require.NoError(t, w.Patch(podKey("web-0"), `{"metadata":{"labels":{"pod-template-hash":null}}}`))
	require.NoError(t, w.Run())
	require.Len(t, pods(w), 2)
	assert.Empty(t, pods(w)[0].OwnerReferences)
	assert.Equal(t, "web-v1", pods(w)[1].Controller().Name)

	require.NoError(t, w.Patch(podKey("web-0"), `{"metadata":{"labels":{"pod-template-hash":"v1"}}}`))
	require.NoError(t, w.Run())
	require.Equal(t, []string{"web-0"}, names(w), "the unready pod is the one too many")
	assert.Equal(t, "web-v1", pods(w)[0].Controller().Name)
}

// Each row makes web-1 the victim by one of Kubernetes' rules, and web-0 by a later one.
func TestScaleDownVictims(t *testing.T) {
	now := time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)
	ago := func(d time.Duration) kube.Time { return kube.At(now.Add(-d)) }
	ready := func(p *kube.Pod, status kube.ConditionStatus, since time.Duration) {
		p.Status.Conditions = []kube.Condition{{Type: "Ready", Status: status, LastTransitionTime: ago(since)}}
	}
	cost := func(p *kube.Pod, text string) {
		p.Annotations = map[string]string{"controller.kubernetes.io/pod-deletion-cost": text}
	}
	for name, edit := range map[string]func(stays, goes, third *kube.Pod){
		"no node": func(stays, goes, _ *kube.Pod) {
			goes.Spec.NodeName, goes.Spec.NodeSelector, goes.Status = "", map[string]string{"no": "node"}, kube.PodStatus{}
			ready(stays, kube.ConditionFalse, time.Hour)
		},
		"phase": func(stays, goes, _ *kube.Pod) {
			goes.Status.Phase = "Unknown"
			ready(stays, kube.ConditionFalse, time.Hour)
		},
		"not ready": func(stays, goes, _ *kube.Pod) { ready(goes, kube.ConditionFalse, time.Hour); cost(stays, "-5") },
		"cheaper":   func(stays, goes, third *kube.Pod) { cost(goes, "-1"); third.Spec.NodeName = stays.Spec.NodeName },
		"malformed cost": func(stays, goes, third *kube.Pod) {
			cost(goes, "+9")
			cost(stays, "1")
			cost(third, "1")
		},
		"crowded": func(stays, goes, third *kube.Pod) {
			third.Spec.NodeName = goes.Spec.NodeName
			cost(third, "1")
			ready(stays, kube.ConditionTrue, time.Minute)
		},
		"ready later": func(stays, goes, _ *kube.Pod) {
			ready(goes, kube.ConditionTrue, time.Minute)
			stays.Status.ContainerStatuses = []kube.ContainerStatus{{RestartCount: 3}}
		},
		"ready about as long, and the lower UID": func(stays, goes, third *kube.Pod) {
			ready(stays, kube.ConditionTrue, 59*time.Minute)
			goes.UID = "0"
			cost(third, "1")
		},
		"restarts": func(stays, goes, _ *kube.Pod) {
			goes.Status.ContainerStatuses, stays.CreationTimestamp = []kube.ContainerStatus{{RestartCount: 1}}, ago(2*time.Hour)
		},
		"restarts of a sidecar": func(stays, goes, _ *kube.Pod) {
			goes.Spec.InitContainers = []kube.Container{{Name: "proxy", RestartPolicy: "Always"}}
			goes.Status.InitContainerStatuses = []kube.ContainerStatus{{Name: "proxy", RestartCount: 1}}
			stays.Status.InitContainerStatuses = []kube.ContainerStatus{{Name: "init", RestartCount: 5}}
		},
		"newer": func(_, goes, _ *kube.Pod) { goes.CreationTimestamp = ago(2 * time.Hour) },
	} {
		objects := deployment("web", stock, "n1", "n2", "n3")
		var p [3]*kube.Pod
		for i := range p {
			p[i] = objects[2+i].(*kube.Pod)
			p[i].UID, p[i].CreationTimestamp, p[i].Status.Phase = fmt.Sprint("uid-", i), ago(100*time.Hour), kube.PodRunning
			ready(p[i], kube.ConditionTrue, time.Hour)
		}
		edit(p[0], p[1], p[2])
		s := scenario(nodes(3), objects...)
		s.Start = now
		w := world(t, s)
		require.True(t, w.Inject(sim.ScaleDown, webKey))
		require.NoError(t, w.Run())
		assert.Equal(t, []string{"web-0", "web-2"}, names(w), name)
	}
}

func TestARolloutKeepsWithinItsStrategy(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		replicas := rapid.IntRange(1, 5).Draw(t, "replicas")
		surge, unavailable := rapid.IntRange(0, 2).Draw(t, "surge"), rapid.IntRange(0, 2).Draw(t, "unavailable")
		d := workload(kube.KindDeployment, "web", stock, replicas, map[string]string{"app": "web"})
		d.Spec.MinReadySeconds = rapid.Int32Range(0, 3).Draw(t, "minReady")
		d.Spec.Strategy.RollingUpdate = &kube.RollingUpdateDeployment{MaxSurge: new(kube.Int(int32(surge))), MaxUnavailable: new(kube.Int(int32(unavailable)))}
		recreate := rapid.Bool().Draw(t, "recreate")
		if recreate {
			d.Spec.Strategy, surge, unavailable = kube.DeploymentStrategy{Type: "Recreate"}, 0, replicas
		} else if surge+unavailable == 0 {
			unavailable = 1
		}
		w, err := sim.New(scenario(nodes(3)))
		require.NoError(t, err)
		_, err = w.Create(d)
		require.NoError(t, err)
		w.RunFor(time.Minute)
		require.Len(t, pods(w), replicas)
		old := pods(w)[0].Controller().UID

		require.True(t, w.Inject(sim.Rollout, webKey))
		w.RunUntil(func() bool {
			var ready, wanted int
			owners := map[string]bool{}
			for _, p := range pods(w) {
				if owners[p.Controller().UID] = true; p.Ready() && !p.Terminating() {
					ready++
				}
			}
			for rs := range w.Cluster().Children(w.Get(webKey).Meta().UID) {
				wanted += rs.Replicas()
			}
			require.GreaterOrEqual(t, ready, replicas-unavailable)
			require.LessOrEqual(t, wanted, replicas+surge)
			require.False(t, recreate && len(owners) > 1, "old and new pods side by side")
			return false
		})
		require.Len(t, pods(w), replicas)
		for _, p := range pods(w) {
			require.NotEqual(t, old, p.Controller().UID)
		}
	})
}

func TestAPausedDeploymentScalesAndDoesNotRoll(t *testing.T) {
	w := world(t, scenario(nodes(2), deployment("web", stock, "n1")...))
	require.NoError(t, w.Patch(webKey, `{"spec":{"paused":true,"replicas":2,"template":{"metadata":{"labels":{"v":"2"}}}}}`))
	require.NoError(t, w.Run())
	require.Len(t, pods(w), 2)
	for _, p := range pods(w) {
		assert.Equal(t, "web-v1", p.Controller().Name)
	}
}

func TestAStatefulSetWorksInOrder(t *testing.T) {
	var log []string
	s := scenario(nodes(2))
	s.OnChange = func(c sim.Change) {
		if p, ok := c.Object.(*kube.Pod); ok && c.Type != sim.Modified {
			log = append(log, fmt.Sprint(c.Time.Second()-1, " ", c.Type, " ", p.Name))
		}
	}
	w := world(t, s)
	after := func(err error, want ...string) {
		t.Helper()
		require.NoError(t, err)
		require.NoError(t, w.Run())
		assert.Equal(t, want, log)
		log = nil
	}
	set := workload(kube.KindStatefulSet, "db", stock, 3, map[string]string{"app": "db"})
	set.Spec.Ordinals.Start = 1
	_, err := w.Create(set)
	after(err, "0 ADDED db-1", "2 ADDED db-2", "4 ADDED db-3")
	after(w.Patch(dbKey, `{"spec":{"replicas":2}}`), "8 DELETED db-3")
	after(w.Patch(dbKey, `{"spec":{"template":{"metadata":{"labels":{"v":"2"}}}}}`), "10 DELETED db-2", "10 ADDED db-2", "14 DELETED db-1", "14 ADDED db-1")
	after(w.Patch(dbKey, `{"spec":{"replicas":4,"podManagementPolicy":"Parallel"}}`), "16 ADDED db-3", "16 ADDED db-4")
}

func TestAPartialInputIsNotRepaired(t *testing.T) {
	objects := deployment("web", koord, "n1", "n2", "n2", "n2")
	w := run(t, scenario(append(nodes(2), objects[:4]...)))
	assert.Equal(t, []string{"web-0", "web-1"}, names(w))
	require.NoError(t, w.Delete(podKey("web-0")))
	require.NoError(t, w.Run())
	assert.Len(t, pods(w), 2)
	require.NoError(t, w.Patch(webKey, `{"spec":{"replicas":0}}`))
	require.NoError(t, w.Run())
	assert.Empty(t, pods(w))
}

func TestASurplusInTheInputIsLeftStandingAndNotMadeGood(t *testing.T) {
	objects := deployment("web", koord, "n1", "n2", "n2")
	objects[1].(*kube.Workload).Spec.Replicas = new(int32(1))
	w := world(t, scenario(nodes(2), objects...))
	require.NoError(t, w.Delete(podKey("web-0")))
	require.NoError(t, w.Run())
	assert.Equal(t, []string{"web-1", "web-2"}, names(w))
}

func TestAnOwnerThatIsNotInTheInputReplacesItsPods(t *testing.T) {
	for _, kind := range []string{kube.KindReplicaSet, kube.KindStatefulSet, kube.KindJob, "CloneSet"} {
		owner := workload(kind, "web", koord, 2, map[string]string{"app": "web"})
		w := run(t, scenario(append(nodes(2), podsOf(owner, "web", []string{"n1", "n2"})...), job("a", "web-0", migration.ReservationFirst)))
		assert.Equal(t, "Succeeded", ending(w.Job("a")), kind)
		assert.Len(t, pods(w), 2, kind)
		assert.Equal(t, kind == kube.KindStatefulSet, w.Job("a").Status.PodRef.Name == "web-0", kind)
	}
}

func TestAJobWaitsAfterAnotherUntilItsPodHasGone(t *testing.T) {
	s := twoJobs(migration.ReservationFirst, 2)
	s.Objects[len(s.Objects)-1].Meta().Annotations = map[string]string{migration.AnnotationAfter: "a"}
	s.StopDelay = time.Minute
	w := world(t, s)
	require.True(t, w.RunUntil(func() bool { return w.Job("b").Status.Phase == migration.Running }))
	assert.Nil(t, w.Get(podKey("web-0")))
}
