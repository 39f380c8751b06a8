package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// A tree is an object with every field that it has.
type tree = map[string]any

func parse(t *testing.T, data []byte) (object tree) {
	require.NoError(t, json.Unmarshal(data, &object))
	return object
}

// stored reads an object, less the server's own record of its writes.
func (p *plane) stored(t *testing.T, key kube.Key) tree {
	object := parse(t, p.must(t, migration.GetRequest(key)))
	for _, field := range []string{"resourceVersion", "generation", "managedFields"} {
		unstructured.RemoveNestedField(object, "metadata", field)
	}
	return object
}

// assertWithin expects every value in part to be at the same place in whole.
func assertWithin(t *testing.T, part, whole any, path string) {
	t.Helper()
	switch part := part.(type) {
	case tree:
		other, _ := whole.(tree)
		for key, value := range part {
			assertWithin(t, value, other[key], path+"."+key)
		}
	case []any:
		other, _ := whole.([]any)
		if assert.GreaterOrEqual(t, len(other), len(part), "length of %s", path) {
			for i := range part {
				assertWithin(t, part[i], other[i], fmt.Sprintf("%s[%d]", path, i))
			}
		}
	default:
		assert.Equal(t, part, whole, path)
	}
}

// surgeKeepsFields has the controller patch a pod twice and a job at every stage.
func surgeKeepsFields(t *testing.T, p *plane) {
	s := newScene(t, realWorld{p, t}, 2)
	s.workload(kube.KindDeployment, "web", 1, podSpec(stock, "hostAliases: [{ip: 192.0.2.1, hostnames: [db]}], securityContext: {runAsUser: 7}"))
	pod := s.settled("web", 1)[0]
	s.patch(pod.Key(), "", `{"metadata":{"annotations":{"example.com/note":"<&>"},"labels":{"team":"a"}}}`)
	podBefore := p.stored(t, pod.Key())
	s.cordon(pod.Spec.NodeName)
	s.keepUnready(s.ns)

	job := s.move("job", pod, "labels: {team: a}, annotations: {example.com/note: kept}, finalizers: [example.com/hold]",
		"mode: SurgeFirst, paused: true, deleteOptions: {ignoreStoreReadErrorWithClusterBreakingPotential: false}")
	s.patch(job, "", `{"spec":{"podRef":{"fieldPath":"spec.containers{app}"}}}`)
	s.patch(job, "/status", `{"status":{"preemptedPodsRef":[{"name":"other"}],"conditions":[{"type":"Audited","status":"True"}]}}`)
	jobBefore := p.stored(t, job)
	require.Contains(t, jobBefore["status"], "preemptedPodsRef")
	delete(jobBefore["spec"].(tree), "paused")
	jobBefore["status"] = parse(t, []byte(`{"preemptedPodsRef":[{"name":"other"}],"conditions":[{"type":"Audited","status":"True"}]}`))

	s.patch(job, "", `{"spec":{"paused":null}}`)
	s.await("the replacement to be reported", func() bool { return s.job(job).Status.PodRef != nil })
	s.patch(job, "", `{"spec":{"ttl":"1s"}}`)
	s.ends(job, migration.Failed, migration.ReasonTimeout)
	s.settled("web", 1)
	assert.Equal(t, podBefore, p.stored(t, pod.Key()))
	assertWithin(t, jobBefore, p.stored(t, job), "job")
	s.patch(job, "", `{"metadata":{"finalizers":null}}`)
}

// templateKeepsFields expects what a user wrote in a template on the job and in its Reservation.
func templateKeepsFields(t *testing.T, p *plane) {
	s := newScene(t, realWorld{p, t}, 2)
	pod := s.deploy("web", 3, koord)[0]
	const template = `{metadata: {labels: {team: a}, finalizers: [example.com/hold]}, spec: {template: {spec: {dnsPolicy: Default, securityContext: {runAsUser: 7}}}}}`
	job := s.move("job", pod, "", "reservationOptions: {preemptionOptions: {}, template: "+template+"}")
	s.await("the job's end", func() bool { return s.job(job).Status.Phase.Final() })

	want, key := parse(t, toJSON(t, template)), kube.Key{Kind: reservation.Kind, Name: s.job(job).UID}
	assertWithin(t, want, p.stored(t, key), "reservation")
	assertWithin(t, tree{"preemptionOptions": tree{}, "template": want}, p.stored(t, job)["spec"].(tree)["reservationOptions"], "job")
	s.patch(key, "", `{"metadata":{"finalizers":null}}`)
	s.moved(job, pod)
}

func observability(t *testing.T, p *plane, c *process) {
	s := newScene(t, realWorld{p, t}, 2)
	job := s.move("job", s.deploy("web", 3, stock)[0], "", "mode: EvictDirectly")
	s.ends(job, migration.Succeeded, "")
	eventually(t, "the job's Events", func() bool {
		events := string(p.must(t, migration.Request{Method: "GET", Path: "/api/v1/namespaces/default/events?fieldSelector=involvedObject.name%3D" + job.Name}))
		return strings.Contains(events, `"Admitted"`) && strings.Contains(events, `"Evicting"`) && strings.Contains(events, `"Complete"`)
	})
	metrics := fetch(c.metrics, "/metrics")
	assert.Regexp(t, `podmove_jobs\{phase="Succeeded"\} [1-9]`, metrics)
	assert.Regexp(t, `podmove_jobs_ended_total\{phase="Succeeded",reason=""\} [1-9]`, metrics)
	assert.Regexp(t, `podmove_api_calls_total\{call="EvictPod",code="201"\} [1-9]`, metrics)
	assert.Regexp(t, `PHASE +STATUS +AGE +NODE +RESERVATION +PODNAMESPACE +POD +NEWPOD +TTL\n\S+ +Succeeded +Complete`,
		string(p.kubectl(t, nil, "get", "podmigrationjobs", job.Name)))
}

func leastPrivilege(t *testing.T, p *plane) {
	for _, right := range []struct {
		verb, group, resource string
		allowed               bool
	}{
		{"create", "", "pods", false}, {"update", "", "pods", false}, {"patch", "", "pods", true},
		{"list", "", "secrets", false}, {"list", "", "configmaps", false}, {"patch", "", "nodes", false},
		{"patch", "apps", "deployments", false}, {"delete", "policy", "poddisruptionbudgets", false},
		{"create", "scheduling.koordinator.sh", "podmigrationjobs", false}, {"update", "coordination.k8s.io", "leases", false},
	} {
		review := parse(t, p.must(t, post("/apis/authorization.k8s.io/v1/subjectaccessreviews", fmt.Appendf(nil,
			`{"spec":{"user":"system:serviceaccount:podmove:podmove","resourceAttributes":{"namespace":"kube-system","verb":%q,"group":%q,"resource":%q}}}`,
			right.verb, right.group, right.resource))))
		assert.Equal(t, right.allowed, review["status"].(tree)["allowed"], "%s %s", right.verb, right.resource)
	}
}

// TestUnreadableObjects starts the controller, with the shipped configuration, beside
// a job and a Reservation that the CRDs accept and no decoder does.
func TestUnreadableObjects(t *testing.T) {
	p := controlPlane(t, true)
	s := newScene(t, realWorld{p, t}, 2)
	pod := s.deploy("web", 1, koord)[0]
	p.must(t, post(collection(reservation.Kind, ""), fmt.Appendf(nil,
		`{"apiVersion":%q,"kind":"Reservation","metadata":{"name":%q},"spec":{"owners":[{"object":{"name":"none"}}],"template":{"spec":{"containers":7}}}}`, reservation.APIVersion, s.ns)))
	bad := s.move("bad", pod, "", "")
	s.patch(bad, "/status", `{"status":{"conditions":[{"type":"Audited","status":"True","lastProbeTime":"2020-01-01t00:00:00z"}]}}`)

	shipped, err := os.ReadFile("../deploy/config.yaml")
	require.NoError(t, err)
	c := p.start(t, launch{config: string(shipped)})
	good := s.move("good", pod, "", "")
	s.moved(good, pod)
	assert.Equal(t, migration.SurgeFirst, s.job(good).Spec.Mode, "the file's defaultJobMode")
	assert.Contains(t, fetch(c.metrics, "/metrics"), "podmove_unreadable_objects 2\n")
	eventually(t, "a warning on the job", func() bool {
		return strings.Contains(string(p.must(t, migration.Request{
			Method: "GET", Path: "/api/v1/namespaces/default/events?fieldSelector=involvedObject.name%3D" + bad.Name,
		})), `"Unreadable"`)
	})

	s.delete(bad)
	s.delete(kube.Key{Kind: reservation.Kind, Name: s.ns})
	eventually(t, "the count to fall", func() bool { return strings.Contains(fetch(c.metrics, "/metrics"), "podmove_unreadable_objects 0\n") })
}
