package main

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/podmove/podmove/internal/testenv"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

func TestSnapshotJobsEnd(t *testing.T) {
	path := testenv.Sample(t, "live/snapshot.json")
	r := podmove("", "simulate -o json -f", path)
	out := r.exits(t, exitHeldUp)
	assert.Empty(t, r.err)
	assert.JSONEq(t, out, podmove("", "simulate -o json -f", testenv.Sample(t, "live/snapshot.yaml")).exits(t, exitHeldUp))

	jobs := itemsOf[*migration.Job](t, out)
	require.Len(t, jobs, 28)
	for name, job := range jobs {
		assert.True(t, job.Status.Phase.Final(), name)
	}
	type list struct{ Items []map[string]any }
	after, finished := parse[list](t, out).Items, 0
	for _, item := range parse[list](t, contents(t, path)).Items {
		status, _ := item["status"].(map[string]any)
		if phase, _ := status["phase"].(string); item["kind"] == migration.Kind && migration.Phase(phase).Final() {
			finished++
			assert.True(t, slices.ContainsFunc(after, func(o map[string]any) bool { return reflect.DeepEqual(o, item) }), "%v", item["metadata"])
		}
	}
	assert.Positive(t, finished)
	assert.Equal(t, out, podmove(out, "simulate -f - -o json").exits(t, exitDone))
}

// snapshotWithoutJobs is the captured cluster, less its jobs and their Reservations.
func snapshotWithoutJobs(t *testing.T) string {
	list := parse[struct{ Items []json.RawMessage }](t, contents(t, testenv.Sample(t, "live/snapshot.json")))
	text, err := json.Marshal(map[string][]json.RawMessage{"items": slices.DeleteFunc(list.Items, func(item json.RawMessage) bool {
		return parse[kube.TypeMeta](t, string(item)).APIVersion == migration.APIVersion
	})})
	require.NoError(t, err)
	return string(text)
}

func TestSnapshotDrainMovesAdminAndPayments(t *testing.T) {
	input := snapshotWithoutJobs(t)
	onB2 := func(list string) (names []string) {
		for _, pod := range itemsOf[*kube.Pod](t, list) {
			if pod.Spec.NodeName == "node-b2" {
				names = append(names, podName(pod))
			}
		}
		return names
	}
	out := podmove(input, "simulate -f - --drain node-b2 -o json").exits(t, exitHeldUp)
	for _, app := range []string{"/admin-", "/payments-"} {
		assert.Contains(t, strings.Join(onB2(input), " "), app)
		assert.NotContains(t, strings.Join(onB2(out), " "), app)
	}
	p := parse[planJSON](t, podmove(input, "plan -f - --drain node-b2 -o json").exits(t, exitHeldUp))
	left := p.Staying
	for _, b := range p.Blocked {
		left = append(left, b.Pod)
	}
	assert.ElementsMatch(t, left, onB2(out))
	jobs := itemsOf[*migration.Job](t, out)
	assert.Len(t, jobs, len(p.Moves))
	for name, job := range jobs {
		assert.Equal(t, migration.Succeeded, job.Status.Phase, name)
	}
}

func TestSnapshotSurgesAdminAndPaymentsBesideItsOwnJobs(t *testing.T) {
	path := testenv.Sample(t, "live/snapshot.json")
	var names, manifests []string
	for name, pod := range itemsOf[*kube.Pod](t, contents(t, path)) {
		if app := pod.Labels["app"]; pod.Spec.NodeName == "node-b2" && (app == "admin" || app == "payments") {
			names = append(names, name)
			manifests = append(manifests, "{kind: PodMigrationJob, metadata: {name: "+name+"}, spec: {mode: SurgeFirst, podRef: {namespace: shop, name: "+name+"}}}")
		}
	}
	require.Len(t, names, 2)
	out := podmove(strings.Join(manifests, "\n---\n"), "simulate -o json -f -", path).exits(t, exitHeldUp)
	jobs, pods := itemsOf[*migration.Job](t, out), itemsOf[*kube.Pod](t, out)
	for _, name := range names {
		require.Equal(t, migration.Succeeded, jobs[name].Status.Phase, jobs[name].Status.Message)
		assert.NotContains(t, pods, name)
		assert.NotEqual(t, "node-b2", pods[jobs[name].Status.PodRef.Name].Spec.NodeName)
	}
}

// A schema is the part of OpenAPI that the CRD uses.
type schema struct {
	Type       string
	Required   []string
	Enum       []any
	Properties map[string]*schema
	Additional *schema `yaml:"additionalProperties"`
	Items      *schema
}

func (s *schema) check(t *testing.T, path string, value any) {
	require.NotNil(t, s, "%s is not in the CRD", path)
	if s.Enum != nil {
		assert.Contains(t, s.Enum, value, path)
	}
	types := map[reflect.Kind]string{reflect.Map: "object", reflect.Slice: "array", reflect.String: "string", reflect.Int: "integer", reflect.Bool: "boolean"}
	assert.Equal(t, s.Type, types[reflect.ValueOf(value).Kind()], path)
	switch value := value.(type) {
	case []any:
		for _, v := range value {
			s.Items.check(t, path+"[]", v)
		}
	case map[string]any:
		assert.Subset(t, slices.Collect(maps.Keys(value)), s.Required, path)
		for key, v := range value {
			if s.Additional != nil {
				s.Additional.check(t, path+"."+key, v)
			} else if s.Properties != nil {
				s.Properties[key].check(t, path+"."+key, v)
			}
		}
	}
}

func TestJobsAreValidUnderTheCRD(t *testing.T) {
	var crd struct {
		Spec struct {
			Versions []struct{ Schema map[string]*schema }
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(contents(t, testenv.Sample(t, "crds/scheduling.koordinator.sh_podmigrationjobs.yaml"))), &crd))
	path := scratch(t, "jobs.yaml")
	p := parse[planJSON](t, podmove(snapshotWithoutJobs(t), "plan -f - --drain node-b2 -o json --jobs", path).exits(t, exitHeldUp))
	require.NotEmpty(t, p.Moves)
	documents := strings.Split(contents(t, path), "\n---\n")[1:]
	require.Len(t, documents, len(p.Moves))
	for _, text := range documents {
		var job map[string]any
		require.NoError(t, yaml.Unmarshal([]byte(text), &job))
		crd.Spec.Versions[0].Schema["openAPIV3Schema"].check(t, "job", job)
		assert.Regexp(t, `^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$`, job["metadata"].(map[string]any)["name"])
		assert.NotContains(t, job["metadata"], "uid")
	}
}
