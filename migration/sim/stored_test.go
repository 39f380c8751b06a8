package sim_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/sim"
)

// Each file in testdata/stored is a migration as a release stored it, one write a
// line. The files are never rewritten: a new format adds new ones.

// moments returns the cluster as it stood after each write of a recording, from the first admission on.
func moments(t *testing.T, file string) (all [][]kube.Object) {
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	var objects []kube.Object
	for line := range bytes.Lines(data) {
		var change struct {
			Type   sim.ChangeType
			Object json.RawMessage
		}
		require.NoError(t, json.Unmarshal(line, &change))
		object, err := migration.Decode(change.Object)
		require.NoError(t, err)
		objects = slices.DeleteFunc(slices.Clone(objects), func(o kube.Object) bool { return o.Key() == object.Key() })
		if change.Type != sim.Deleted {
			objects = append(objects, object)
		}
		_, midEviction := object.(*kube.PodDisruptionBudget)
		if !midEviction && (all != nil || change.Type == sim.Modified) {
			all = append(all, objects)
		}
	}
	return all
}

func TestStoredJobsSurviveAnUpgrade(t *testing.T) {
	files, err := filepath.Glob("testdata/stored/*.jsonl")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		for i, objects := range moments(t, file) {
			t.Run(fmt.Sprint(filepath.Base(file), "/", i), func(t *testing.T) {
				s := unpaced(scenario(objects), 2)
				s.Config.SkipCheckExpectedReplicas = true
				s.Start = time.Date(2027, 1, 1, 0, 0, 5, 0, time.UTC)
				if strings.Contains(file, "soft") {
					s.Config.EvictionPolicy = migration.SoftEviction
				}
				w := run(t, s)
				for _, o := range objects {
					if before, ok := o.(*migration.Job); ok {
						after := w.Job(before.Name)
						assert.Equal(t, "Succeeded", ending(after), after.Status.Message)
						assert.Subset(t, after.Annotations, before.Annotations, "it is not admitted anew")
						assert.Empty(t, after.Finalizers)
					}
				}
			})
		}
	}
}

func TestAStoredReleaseCanBeUndone(t *testing.T) {
	all := moments(t, "testdata/stored/surge.jsonl")
	original := world(t, scenario(all[0])).Get(podKey("web-0")).Meta()
	released := slices.IndexFunc(all, func(objects []kube.Object) bool {
		return slices.ContainsFunc(objects, func(o kube.Object) bool { return o.Key() == podKey("web-0") && o.Meta().Controller() == nil })
	})
	w := world(t, scenario(all[released]))
	require.NoError(t, w.Patch(jobA, `{"status": {"phase": "Aborted"}}`))
	require.NoError(t, w.Run())
	restored := w.Get(podKey("web-0")).Meta()
	assert.Equal(t, original.Labels, restored.Labels)
	assert.Equal(t, original.Annotations, restored.Annotations)
	assert.Equal(t, original.OwnerReferences, restored.OwnerReferences)
}
