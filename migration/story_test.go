package migration_test

import (
	"flag"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

// stories are the ways in which a job succeeds. Each has a transcript in testdata.
var stories = map[string]func(t *testing.T) *rig{
	"deployment": func(t *testing.T) *rig {
		r, pod := evicted(t, kube.KindDeployment)
		r.replace(pod, "web-3", "c")
		r.pass(2)
		r.ready("web-3")
		r.expect("Succeeded", "web-3 is Ready on node c")
		assert.LessOrEqual(t, r.writes, 8)
		return r
	},
	"statefulset": func(t *testing.T) *rig {
		r, pod := evicted(t, kube.KindStatefulSet)
		r.pass(30)
		r.remove(pod)
		r.replace(pod, "web-0", "c")
		r.pass(2)
		r.ready("web-0")
		r.expect("Succeeded")
		return r
	},
	"evict-directly": func(t *testing.T) *rig {
		r := newRig(t)
		r.workload(kube.KindDeployment, "web", "a", "b")
		r.submit("job", "web-0", evictDirectly)
		r.expect("Running Evicting")
		r.pass(2)
		r.remove(r.pod("web-0"))
		r.expect("Succeeded", "is gone from node a")
		return r
	},
	"pending-pod": func(t *testing.T) *rig {
		r := newRig(t)
		r.workload(kube.KindDeployment, "web", "")
		r.submit("job", "web-0")
		r.expect("Running Reserving")
		r.pass(1)
		r.note("pod web-0 is bound to node d, without the Reservation")
		r.edit(r.pod("web-0"), `{"spec": {"nodeName": "d"}}`)
		r.expect("Succeeded", "scheduled to node d")
		return r
	},
	"surge": func(t *testing.T) *rig {
		r, pod := surging(t)
		r.replace(pod, "web-1", "b")
		r.pass(2)
		r.ready("web-1")
		r.expect("Succeeded")
		return r
	},
	"surge-reserved": func(t *testing.T) *rig {
		r, pod := reserving(t, kube.KindDeployment, surgeFirst)
		r.place("c")
		r.expect("Running Releasing")
		r.replace(pod, "web-3", "c")
		r.pass(2)
		r.ready("web-3")
		r.expect("Succeeded")
		return r
	},
}

func TestStories(t *testing.T) {
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			r, file := story(t), filepath.Join("testdata", name+".txt")
			assert.Nil(t, r.room(), "the Reservation is released")
			assert.Empty(t, r.job().Finalizers)
			assert.False(t, r.last.DeleteAt.IsZero(), "the job may be deleted")
			if *update {
				require.NoError(t, os.WriteFile(file, []byte(r.log.String()), 0o644))
			}
			want, err := os.ReadFile(file)
			require.NoError(t, err)
			assert.Empty(t, cmp.Diff(string(want), r.log.String()), "run with -update if this is meant")
		})
	}
}

// stageOf is the box that a job is in, in the manual's diagram.
func stageOf(job *migration.Job) string {
	condition := func(typ string) *kube.Condition { return kube.FindCondition(job.Status.Conditions, typ) }
	surge, evicting := condition(migration.ConditionPodReleased) != nil, condition(migration.ConditionEviction) != nil
	switch {
	case job.Status.Phase.Final():
		return string(job.Status.Phase)
	case job.Status.PodRef != nil && (!surge || !evicting):
		return "Bound"
	case evicting:
		return "Evicting"
	case surge:
		return "Released"
	case condition(migration.ConditionReservationCreated) != nil:
		return "Reserving"
	case job.Annotations["podmove/admitted"] != "":
		return "Admitted"
	}
	return "Waiting"
}

func TestTheDiagramShowsWhatJobsDo(t *testing.T) {
	taken := map[string]bool{}
	for _, story := range stories {
		stages := story(t).stages
		for i := range stages[1:] {
			taken[stages[i]+" --> "+stages[i+1]] = true
		}
	}
	page, err := os.ReadFile("../docs/state-machine.md")
	require.NoError(t, err)
	assert.ElementsMatch(t, slices.Collect(maps.Keys(taken)), regexp.MustCompile(`\w+ --> \w+`).FindAllString(string(page), -1))
}
