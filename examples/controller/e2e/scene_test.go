package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// The schedulers that a pod may name.
const (
	stock = "default-scheduler"
	koord = "koord-scheduler"
)

// A scene is one scenario's part of a world: a namespace and nodes of its own.
type scene struct {
	world
	t  *testing.T
	ns string
	// swaps is set where jobs of one workload run at once. Their replacements may
	// then take each other's room, and timing decides which jobs say MovedElsewhere.
	swaps bool
}

// newScene makes nodes 0 to n-1. Even ones are in zone a, and odd ones in zone b.
func newScene(t *testing.T, w world, n int) *scene {
	s := &scene{world: w, t: t, ns: "scene"}
	if _, shared := w.(realWorld); shared {
		s.ns = fmt.Sprintf("scene-%08x", rand.Uint32())
	}
	s.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}`)
	for i := range n {
		s.apply(`
apiVersion: v1
kind: Node
metadata:
  name: $NS-%[1]d
  labels: {scene: $NS, kubernetes.io/hostname: $NS-%[1]d, topology.kubernetes.io/zone: %[2]c}
status:
  capacity: &room {cpu: "16", memory: 64Gi, pods: "110"}
  allocatable: *room
  conditions: [{type: Ready, status: "True"}]`, i, 'a'+i%2)
	}
	return s
}

// manifests splits a YAML or JSON file into its objects, as JSON.
func manifests(t *testing.T, file []byte) (objects [][]byte) {
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(file)); ; {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return objects
		}
		require.NoError(t, err, "%s", file)
		var list struct{ Items []json.RawMessage }
		if len(raw) == 0 || json.Unmarshal(raw, &list) != nil {
			continue
		}
		if list.Items == nil {
			objects = append(objects, raw)
		}
		for _, item := range list.Items {
			objects = append(objects, item)
		}
	}
}

func toJSON(t *testing.T, document string) []byte { return manifests(t, []byte(document))[0] }

// apply creates an object from YAML, in which $NS is the scene's name.
func (s *scene) apply(format string, args ...any) {
	s.create(toJSON(s.t, strings.ReplaceAll(fmt.Sprintf(format, args...), "$NS", s.ns)))
}

func (s *scene) await(what string, done func() bool) {
	s.t.Helper()
	if s.until(done) {
		return
	}
	jobs := s.jobs()
	for _, job := range jobs[:min(len(jobs), 10)] {
		s.t.Logf("job %s: %s, %s: %s", job.Name, job.Status.Phase, job.Status.Reason, job.Status.Message)
	}
	s.t.Fatalf("gave up waiting for %s", what)
}

// podSpec is the spec of a small pod that stays on the scene's nodes, in YAML's flow style.
func podSpec(scheduler, more string) string {
	return fmt.Sprintf(`{schedulerName: %s, nodeSelector: {scene: $NS}, terminationGracePeriodSeconds: 5,
  containers: [{name: app, image: app, env: [{name: PASSWORD, value: hush}], resources: {requests: {cpu: 100m, memory: 64Mi}}}], %s}`, scheduler, more)
}

// workload creates a Deployment or a StatefulSet.
func (s *scene) workload(kind, app string, replicas int, spec string) {
	s.apply(`{apiVersion: apps/v1, kind: %[1]s, metadata: {namespace: $NS, name: %[2]s, labels: &labels {app: %[2]s, scene: $NS}},
  spec: {replicas: %[3]d, selector: {matchLabels: {app: %[2]s}}, template: {metadata: {labels: *labels}, spec: %[4]s}}}`, kind, app, replicas, spec)
}

// deploy creates a Deployment and returns its pods once they are Ready.
func (s *scene) deploy(app string, replicas int, scheduler string) []*kube.Pod {
	s.workload(kube.KindDeployment, app, replicas, podSpec(scheduler, ""))
	return s.settled(app, replicas)
}

// settled waits until the app has just n pods, all Ready.
func (s *scene) settled(app string, n int) (pods []*kube.Pod) {
	s.t.Helper()
	s.await(fmt.Sprintf("%d Ready pods of %s", n, app), func() bool {
		pods = s.pods(app)
		return len(pods) == n && !slices.ContainsFunc(pods, func(p *kube.Pod) bool { return !serves(p) })
	})
	return pods
}

func serves(p *kube.Pod) bool { return p != nil && p.Ready() && !p.Terminating() }

func list[T kube.Object](w world, match func(T) bool) (found []T) {
	for _, object := range w.all() {
		if o, ok := object.(T); ok && match(o) {
			found = append(found, o)
		}
	}
	slices.SortFunc(found, func(a, b T) int { return cmp.Compare(a.Meta().Name, b.Meta().Name) })
	return found
}

// pods lists an app's pods or, for "", all of the scene's.
func (s *scene) pods(app string) []*kube.Pod {
	return list(s, func(p *kube.Pod) bool { return p.Namespace == s.ns && (app == "" || p.Labels["app"] == app) })
}

func (s *scene) jobs() []*migration.Job {
	return list(s, func(j *migration.Job) bool { return j.Spec.PodRef.Namespace == s.ns })
}

// pod is the pod's current version, or nil once it is gone.
func (s *scene) pod(p *kube.Pod) *kube.Pod {
	if now, _ := s.get(p.Key()).(*kube.Pod); now != nil && now.UID == p.UID {
		return now
	}
	return nil
}

func (s *scene) job(key kube.Key) *migration.Job {
	if job, _ := s.get(key).(*migration.Job); job != nil {
		return job
	}
	return new(migration.Job)
}

// move creates a job for the pod. meta and spec are more of its fields, in YAML's flow style.
func (s *scene) move(name string, pod *kube.Pod, meta, spec string) kube.Key {
	s.apply(`{apiVersion: %s, kind: PodMigrationJob, metadata: {name: $NS-%s, %s}, spec: {podRef: {namespace: $NS, name: %s}, %s}}`,
		migration.APIVersion, name, meta, pod.Name, spec)
	return kube.Key{Kind: migration.Kind, Name: s.ns + "-" + name}
}

// ends is the comparison between the two worlds: both must give this phase and reason.
func (s *scene) ends(key kube.Key, phase migration.Phase, reason string) *migration.Job {
	s.t.Helper()
	s.await("the end of "+key.Name, func() bool { return s.job(key).Status.Phase.Final() })
	job := s.job(key)
	if s.swaps && job.Status.Reason == migration.ReasonMovedElsewhere {
		reason = job.Status.Reason
	}
	require.Equal(s.t, string(phase)+"/"+reason, string(job.Status.Phase)+"/"+job.Status.Reason, "%s: %s", key.Name, job.Status.Message)
	s.await("the clean-up after "+key.Name, func() bool {
		return !slices.ContainsFunc(s.job(key).Finalizers, func(f string) bool { return strings.HasPrefix(f, "podmove") }) &&
			s.get(kube.Key{Kind: reservation.Kind, Name: job.UID}) == nil
	})
	return job
}

// moved expects the job to succeed, with the old pod gone and a new one Ready where the job says.
func (s *scene) moved(key kube.Key, old *kube.Pod) *kube.Pod {
	s.t.Helper()
	job := s.ends(key, migration.Succeeded, "")
	require.NotNil(s.t, job.Status.PodRef)
	wanted := &kube.Pod{ObjectMeta: kube.ObjectMeta{Namespace: s.ns, Name: job.Status.PodRef.Name, UID: job.Status.PodRef.UID}}
	s.await("the replacement alone", func() bool { return s.pod(old) == nil && serves(s.pod(wanted)) })
	next := s.pod(wanted)
	assert.Equal(s.t, job.Status.NodeName, next.Spec.NodeName)
	assert.NotEqual(s.t, old.Spec.NodeName, next.Spec.NodeName)
	return next
}

// refused expects the job to fail on the rule with this code.
func (s *scene) refused(key kube.Key, code string) {
	s.t.Helper()
	job := s.ends(key, migration.Failed, migration.ReasonForbidden)
	c := kube.FindCondition(job.Status.Conditions, migration.ConditionAdmitted)
	require.NotNil(s.t, c)
	assert.Equal(s.t, code, c.Reason)
}

// cordon closes a node, and gives the schedulers' caches a moment to learn of it.
func (s *scene) cordon(node string) {
	s.patch(kube.Key{Kind: kube.KindNode, Name: node}, "", `{"spec":{"unschedulable":true}}`)
	s.idle(time.Second)
}

// fewestReady follows every change to an app's pods, from now on.
func (s *scene) fewestReady(app string) func() int {
	ready := map[string]bool{}
	var fewest atomic.Int64
	fewest.Store(1 << 30)
	s.watch(func(old, next kube.Object) {
		pod, ok := cmp.Or(next, old).(*kube.Pod)
		if !ok || pod.Namespace != s.ns || pod.Labels["app"] != app {
			return
		}
		if next != nil && serves(pod) {
			ready[pod.UID] = true
		} else {
			delete(ready, pod.UID)
		}
		if old != nil {
			fewest.Store(min(fewest.Load(), int64(len(ready))))
		}
	})
	return func() int { return int(fewest.Load()) }
}
