package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/podmove/podmove/internal/testenv"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

func at(object any, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object.(tree), path...)
	return value
}

// firstOf is the first object of a kind in a file of watch events.
func firstOf(t *testing.T, file, kind string) tree {
	data, err := os.ReadFile(testenv.Sample(t, file))
	require.NoError(t, err)
	for line := range strings.Lines(string(data)) {
		if object := parse(t, []byte(line))["object"].(tree); object["kind"] == kind {
			return object
		}
	}
	t.Fatalf("%s has no %s", file, kind)
	return nil
}

// TestCapturedReservations moves copies of the captured pods, and compares each
// Reservation with the one that koord-descheduler made and koord-scheduler accepted.
func TestCapturedReservations(t *testing.T) {
	testenv.Sample(t, "live")
	p := controlPlane(t, true)
	c := p.start(t, launch{config: config, args: []string{"--leader-elect=false"}})
	for file, kind := range map[string]string{"deployment": kube.KindDeployment, "statefulset-no-limiter": kube.KindStatefulSet} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			theirs := firstOf(t, "live/"+file+".jsonl", reservation.Kind)
			s := newScene(t, realWorld{p, t}, 4)
			spec := at(firstOf(t, "live/"+file+".jsonl", kube.KindPod), "spec").(tree)
			spec["nodeSelector"] = tree{"scene": s.ns}
			var claims []any
			for _, volume := range spec["volumes"].([]any) {
				if claim, ok := at(volume, "persistentVolumeClaim", "claimName").(string); ok {
					s.zonalVolume(claim)
					claims = append(claims, volume)
				}
			}
			text, err := json.Marshal(spec)
			require.NoError(t, err)
			s.workload(kind, "app", 2, string(text))
			pod := s.settled("app", 2)[0]
			job := s.move("job", pod, "", "")
			s.moved(job, pod)

			sent := c.made(func(c call) bool {
				return c.method == http.MethodPost && c.writes() && strings.Contains(string(c.body), s.job(job).UID)
			})
			require.Len(t, sent, 1)
			ours := parse(t, sent[0].body)
			for _, path := range []string{
				"apiVersion", "kind", "spec.allocateOnce", "spec.template.spec.schedulerName", "spec.template.spec.priority",
				"spec.template.spec.preemptionPolicy", "spec.template.spec.tolerations", "spec.template.spec.nodeName",
			} {
				assert.Equal(t, at(theirs, strings.Split(path, ".")...), at(ours, strings.Split(path, ".")...), path)
			}
			podSpec := func(r tree, field string) any { return at(r, "spec", "template", "spec", field) }
			assert.Equal(t, at(podSpec(theirs, "containers").([]any)[0], "resources"), at(podSpec(ours, "containers").([]any)[0], "resources"))
			assert.ElementsMatch(t, claims, podSpec(ours, "volumes"))
			assert.Equal(t, s.ns, at(ours, "spec", "template", "metadata", "namespace"))
			assert.Regexp(t, `^\d{13}$`, at(ours, "metadata", "labels", reservation.LabelOrder))

			// The rest is equal once the names are exchanged.
			affinity := podSpec(theirs, "affinity")
			terms := at(affinity, "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms").([]any)
			at(terms[0], "matchFields").([]any)[0].(tree)["values"] = []any{pod.Spec.NodeName}
			assert.Equal(t, affinity, podSpec(ours, "affinity"))
			owner := at(at(theirs, "spec", "owners").([]any)[0], "controller").(tree)
			owner["namespace"], owner["name"], owner["uid"] = s.ns, pod.Controller().Name, pod.Controller().UID
			delete(owner, "blockOwnerDeletion") // the scheduler does not match on it
			assert.Equal(t, at(theirs, "spec", "owners"), at(ours, "spec", "owners"))
		})
	}
}

// TestCapturedCRD expects our definition to pass for Koordinator's.
func TestCapturedCRD(t *testing.T) {
	read := func(path string) (crd tree) {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, yaml.Unmarshal(data, &crd))
		return crd
	}
	theirs, ours := read(testenv.Sample(t, "crds/scheduling.koordinator.sh_podmigrationjobs.yaml")), read("../deploy/crd.yaml")
	for _, field := range []string{"group", "names", "scope"} {
		assert.Equal(t, at(theirs, "spec", field), at(ours, "spec", field), field)
	}
	version := func(crd tree) any { return at(crd, "spec", "versions").([]any)[0] }
	assert.Equal(t, migration.APIVersion, at(ours, "spec", "group").(string)+"/"+at(version(ours), "name").(string))
	columns := at(version(theirs), "additionalPrinterColumns").([]any)
	for _, column := range columns {
		delete(column.(tree), "description")
	}
	assert.Equal(t, columns, at(version(ours), "additionalPrinterColumns"))
}
