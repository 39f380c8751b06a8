package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// config lifts the rate limit, which would space the moves of a workload minutes apart.
const config = `
objectLimiters: {workload: {duration: 0s}}
maxConcurrentReconciles: 8
`

// A scenario plays on a scene of four nodes.
type scenario func(*scene)

// play runs the scenarios in the simulator, and then side by side under one controller.
func play(t *testing.T, reservations bool, scenarios map[string]scenario, more func(*testing.T, *plane, *process)) {
	t.Run("simulated", func(t *testing.T) {
		for name, run := range scenarios {
			t.Run(name, func(t *testing.T) { run(newScene(t, simulate(t, config, reservations), 4)) })
		}
	})
	t.Run("real", func(t *testing.T) {
		p := controlPlane(t, reservations)
		c := p.start(t, launch{config: config, args: []string{"--leader-elect=false"}})
		c.awaitReady(t)
		for name, run := range scenarios {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				run(newScene(t, realWorld{p, t}, 4))
			})
		}
		more(t, p, c)
	})
}

// TestStockCluster has our own CRD, no Reservations, and kube-scheduler alone.
func TestStockCluster(t *testing.T) {
	play(t, false, map[string]scenario{
		"EvictDirectly":               evictDirectly,
		"single-replica surge":        singleReplicaSurge,
		"surge undone by a timeout":   undoSurge(migration.Failed, migration.ReasonTimeout, "", `{"spec":{"ttl":"1s"}}`),
		"surge undone by the user":    undoSurge(migration.Aborted, "ByHand", "/status", `{"status":{"phase":"Aborted","reason":"ByHand"}}`),
		"surge undone by deletion":    deleteSurge,
		"ReservationFirst is refused": reservationFirstRefused,
		"malformed job":               malformedJob,
	}, func(t *testing.T, p *plane, c *process) {
		t.Run("unmodelled fields", func(t *testing.T) { t.Parallel(); surgeKeepsFields(t, p) })
		t.Run("events and metrics", func(t *testing.T) { t.Parallel(); observability(t, p, c) })
		t.Run("least privilege", func(t *testing.T) { t.Parallel(); leastPrivilege(t, p) })
	})
}

// TestReservations has the Reservation CRD, which is Koordinator's own if there are samples.
func TestReservations(t *testing.T) {
	play(t, true, map[string]scenario{
		"Deployment":                      deployment,
		"StatefulSet with a zonal volume": zonalStatefulSet,
		"surge into a Reservation":        reservedSurge,
		"annotated job":                   annotatedJob,
		"terminating Reservation":         terminatingReservation,
		"budget blocks and is lifted":     budgetLifted,
		"drain from a plan":               drain,
		"malformed job":                   malformedJob,
	}, func(t *testing.T, p *plane, _ *process) {
		t.Run("unmodelled fields", func(t *testing.T) { t.Parallel(); templateKeepsFields(t, p) })
	})
}

func deployment(s *scene) {
	pod := s.deploy("web", 3, koord)[0]
	job := s.move("job", pod, "", "")
	name, _ := reservation.AllocatedTo(s.moved(job, pod))
	assert.Equal(s.t, s.job(job).UID, name, "the Reservation that the replacement took")
}

// zonalVolume makes a claim that is bound to a volume in zone b.
func (s *scene) zonalVolume(claim string) {
	s.apply(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS-%[1]s}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  claimRef: {namespace: $NS, name: %[1]s}
  hostPath: {path: /data}
  nodeAffinity:
    required:
      nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [b]}]}]`, claim)
	s.apply(`
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {namespace: $NS, name: %[1]s}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, volumeName: $NS-%[1]s}`, claim)
}

func zonalStatefulSet(s *scene) {
	s.zonalVolume("data-db-0")
	s.zonalVolume("data-db-1")
	// The simulator reads no volumeClaimTemplates, so the pod template names a claim
	// too. Kubernetes puts each pod's own claim in its place.
	s.apply(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {namespace: $NS, name: db}, spec: {
  replicas: 2, selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}, spec: %s},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`,
		podSpec(koord, "volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-1}}]"))
	pod := s.settled("db", 2)[1]
	next := s.moved(s.move("job", pod, "", ""), pod)
	assert.Equal(s.t, pod.Name, next.Name)
	assert.ElementsMatch(s.t, []string{s.ns + "-1", s.ns + "-3"}, []string{pod.Spec.NodeName, next.Spec.NodeName}, "the nodes of zone b")
}

func evictDirectly(s *scene) {
	pod := s.deploy("web", 3, stock)[0]
	s.ends(s.move("job", pod, "", "mode: EvictDirectly"), migration.Succeeded, "")
	s.await("the pod to go", func() bool { return s.pod(pod) == nil })
	s.settled("web", 3)
}

func annotatedJob(s *scene) {
	s.workload(kube.KindDeployment, "cache", 3, podSpec(koord, "volumes: [{name: scratch, emptyDir: {}}]"))
	pod := s.settled("cache", 3)[0]
	s.refused(s.move("plain", pod, "", ""), string(evict.CodeLocalStorage))
	s.moved(s.move("annotated", pod, `annotations: {descheduler.alpha.kubernetes.io/evict: "true"}`, ""), pod)
}

func terminatingReservation(s *scene) {
	pod := s.deploy("web", 3, koord)[0]
	s.apply(`{apiVersion: %s, kind: Reservation, metadata: {name: $NS, finalizers: [example.com/hold]}, spec: {
  owners: [{labelSelector: {matchLabels: {scene: $NS}}}], template: {metadata: {namespace: $NS}, spec: %s}}}`,
		reservation.APIVersion, podSpec(koord, `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
  {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: NotIn, values: [`+pod.Spec.NodeName+`]}]}]}}}`))
	key := kube.Key{Kind: reservation.Kind, Name: s.ns}
	s.await("the Reservation to be placed", func() bool {
		r, _ := s.get(key).(*reservation.Reservation)
		return r != nil && r.Available()
	})
	s.delete(key)
	s.ends(s.move("job", pod, "", "reservationOptions: {reservationRef: {name: $NS}}"), migration.Failed, migration.ReasonReservationTerminating)
	assert.True(s.t, serves(s.pod(pod)), "the pod stays")
	s.patch(key, "", `{"metadata":{"finalizers":null}}`)
}

// budget makes a disruption budget that allows nothing, and waits until it says so.
func (s *scene) budget(app string, replicas int) kube.Key {
	s.apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {namespace: $NS, name: %[1]s},
  spec: {minAvailable: %[2]d, selector: {matchLabels: {app: %[1]s}}}}`, app, replicas)
	key := kube.Key{Kind: "PodDisruptionBudget", Namespace: s.ns, Name: app}
	s.await("the budget's status", func() bool {
		b, _ := s.get(key).(*kube.PodDisruptionBudget)
		return b != nil && b.Status != nil && int(b.Status.CurrentHealthy) == replicas
	})
	return key
}

func budgetLifted(s *scene) {
	pod := s.deploy("web", 3, koord)[0]
	budget := s.budget("web", 3)
	job := s.move("job", pod, "", "")
	s.await("the job to name the budget", func() bool { return s.job(job).Status.Reason == string(evict.CodeDisruptionBudget) })
	s.idle(2 * time.Second)
	require.True(s.t, serves(s.pod(pod)), "the pod stays while the budget holds")
	s.patch(budget, "", `{"spec":{"minAvailable":2}}`)
	s.moved(job, pod)
}

func singleReplicaSurge(s *scene) {
	pod := s.deploy("web", 1, stock)[0]
	s.budget("web", 1)
	s.cordon(pod.Spec.NodeName)
	fewest := s.fewestReady("web")
	s.moved(s.move("job", pod, "", "mode: SurgeFirst"), pod)
	assert.Equal(s.t, 1, fewest(), "the fewest Ready pods at any moment")
}

func reservedSurge(s *scene) {
	pod := s.deploy("web", 1, koord)[0]
	fewest := s.fewestReady("web")
	s.moved(s.move("job", pod, "", "mode: SurgeFirst"), pod)
	assert.Equal(s.t, 1, fewest(), "the fewest Ready pods at any moment")
}

// stallSurge starts a surge of the app "web" whose replacement never gets Ready.
func (s *scene) stallSurge(pod *kube.Pod, meta, spec string) kube.Key {
	s.cordon(pod.Spec.NodeName)
	s.keepUnready(s.ns)
	job := s.move("job", pod, meta, "mode: SurgeFirst, "+spec)
	s.await("the replacement to be reported", func() bool { return s.job(job).Status.PodRef != nil })
	s.await("the release", func() bool { return s.pod(pod).Controller() == nil })
	return job
}

// restored expects the pod to be back in its ReplicaSet, and alone there.
func (s *scene) restored(pod *kube.Pod) {
	s.await("the pod to be put back", func() bool { return s.pod(pod) == nil || s.pod(pod).Controller() != nil })
	now := s.settled("web", 1)[0]
	assert.Equal(s.t, pod.UID, now.UID)
	assert.Equal(s.t, pod.Labels, now.Labels)
	assert.Equal(s.t, pod.OwnerReferences, now.OwnerReferences)
}

func undoSurge(phase migration.Phase, reason, subresource, patch string) scenario {
	return func(s *scene) {
		pod := s.deploy("web", 1, stock)[0]
		fewest := s.fewestReady("web")
		job := s.stallSurge(pod, "", "")
		s.patch(job, subresource, patch)
		s.ends(job, phase, reason)
		s.restored(pod)
		assert.Equal(s.t, 1, fewest(), "the fewest Ready pods at any moment")
	}
}

func deleteSurge(s *scene) {
	pod := s.deploy("web", 1, stock)[0]
	job := s.stallSurge(pod, "", "")
	s.delete(job)
	s.await("the job to go", func() bool { return s.get(job) == nil })
	s.restored(pod)
}

func reservationFirstRefused(s *scene) {
	s.refused(s.move("stock", s.deploy("web", 3, stock)[0], "", "mode: ReservationFirst"), migration.CodeSchedulerUnsupported)
	// Naming the scheduler does not make a cluster know Reservations.
	s.workload(kube.KindDeployment, "api", 3, podSpec(koord, "nodeName: $NS-0"))
	s.refused(s.move("koord", s.settled("api", 3)[0], "", "mode: ReservationFirst"), migration.CodeSchedulerUnsupported)
}

func malformedJob(s *scene) {
	pods := s.deploy("web", 3, stock)
	bad := s.move("bad", pods[0], "", "mode: EvictDirectly, ttl: 1d")
	good := s.move("good", pods[1], "", "mode: EvictDirectly, ttl: 24h")
	assert.Contains(s.t, s.ends(bad, migration.Failed, migration.ReasonInvalidSpec).Status.Message, "spec.ttl")
	s.ends(good, migration.Succeeded, "")
	assert.True(s.t, serves(s.pod(pods[0])), "the malformed job's pod stays")
}

func drain(s *scene) {
	// All six pods start on node 0.
	for _, node := range []string{"-1", "-2", "-3"} {
		s.patch(kube.Key{Kind: kube.KindNode, Name: s.ns + node}, "", `{"spec":{"unschedulable":true}}`)
	}
	s.await("the cordons", func() bool { return s.cordoned() == 3 })
	s.deploy("web", 4, koord)
	s.deploy("api", 2, koord)
	for _, node := range []string{"-1", "-2", "-3"} {
		s.patch(kube.Key{Kind: kube.KindNode, Name: s.ns + node}, "", `{"spec":{"unschedulable":false}}`)
	}

	dir := s.t.TempDir()
	dump, settings, jobs := filepath.Join(dir, "dump.json"), filepath.Join(dir, "config.yaml"), filepath.Join(dir, "jobs.yaml")
	require.NoError(s.t, os.WriteFile(dump, s.dump(s.ns), 0o600))
	require.NoError(s.t, os.WriteFile(settings, []byte(config), 0o600))
	out, err := exec.Command(podmoveProgram(s.t), "plan", "-f", dump, "--config", settings, "--drain", s.ns+"-0", "--jobs", jobs).CombinedOutput()
	require.NoError(s.t, err, "%s", out)
	file, err := os.ReadFile(jobs)
	require.NoError(s.t, err)

	s.cordon(s.ns + "-0")
	s.swaps = true
	s.createAll(file)
	s.await("six jobs", func() bool { return len(s.jobs()) == 6 })
	for _, job := range s.jobs() {
		s.ends(job.Key(), migration.Succeeded, "")
	}
	for _, pod := range append(s.settled("web", 4), s.settled("api", 2)...) {
		assert.NotEqual(s.t, s.ns+"-0", pod.Spec.NodeName, pod.Name)
	}
}

func (s *scene) cordoned() int {
	return len(list(s, func(n *kube.Node) bool { return n.Labels["scene"] == s.ns && n.Spec.Unschedulable }))
}
