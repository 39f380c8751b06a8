package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

type traceLine struct {
	Time   time.Time
	Type   string
	Object json.RawMessage
}

// podChanges calls f for each line of a trace that is about a pod.
func podChanges(t *testing.T, trace string, f func(change string, pod *kube.Pod)) {
	t.Helper()
	var last time.Time
	for text := range strings.Lines(trace) {
		line := parse[traceLine](t, text)
		require.False(t, line.Time.Before(last))
		last = line.Time
		o, err := migration.Decode(line.Object)
		require.NoError(t, err)
		if pod, ok := o.(*kube.Pod); ok {
			f(line.Type, pod)
		}
	}
}

func TestOutputIsValidInput(t *testing.T) {
	first := podmove("", "simulate -f cluster.yaml --drain node-1 -o json").exits(t, exitDone)
	assert.Equal(t, kube.TypeMeta{APIVersion: "v1", Kind: "List"}, parse[kube.TypeMeta](t, first))
	assert.True(t, itemsOf[*kube.Node](t, first)["node-1"].Spec.Unschedulable)
	assert.Len(t, itemsOf[*migration.Job](t, first), 4)
	assert.Equal(t, first, podmove(first, "simulate -f - -o json").exits(t, exitDone))

	r := podmove(first, "simulate -f - --drain node-3 -o json")
	second := r.exits(t, exitHeldUp) // queue-2 has no node left
	assert.Contains(t, r.err, "leaves 1 blocked pod")
	assert.Greater(t, len(itemsOf[*migration.Job](t, second)), 4)
}

func TestSeedReplays(t *testing.T) {
	play := func(seed int) string {
		trace, page := scratch(t, "trace"), scratch(t, "page")
		r := podmove("", "simulate -f cluster.yaml --drain node-1 --faults -o json --seed", fmt.Sprint(seed), "--trace", trace, "--html", page)
		require.NotEqual(t, exitBadInput, r.status, r.err)
		return r.out + contents(t, trace) + contents(t, page)
	}
	seen := map[string]bool{}
	for seed := range 5 {
		played := play(seed)
		require.Equal(t, played, play(seed))
		seen[strings.ReplaceAll(played, fmt.Sprint("seed ", seed), "")] = true
	}
	assert.Len(t, seen, 5)
}

func TestSingleReplicaStaysUp(t *testing.T) {
	const job = `{kind: PodMigrationJob, metadata: {name: j}, spec: {mode: SurgeFirst, podRef: {namespace: shop, name: checkout-5c6f8-a}}}`
	for _, scheduler := range []string{"default-scheduler", "koord-scheduler"} {
		t.Run(scheduler, func(t *testing.T) {
			const containers = "    containers: [{name: checkout"
			require.Contains(t, demoCluster, containers)
			input := strings.Replace(demoCluster, containers, "    schedulerName: "+scheduler+"\n"+containers, 1) + "---\n" + job
			path := scratch(t, "trace")
			out := podmove(input, "simulate -f - -o json --trace", path).exits(t, exitDone)
			status := itemsOf[*migration.Job](t, out)["j"].Status
			require.Equal(t, migration.Succeeded, status.Phase)
			assert.NotEqual(t, "node-1", itemsOf[*kube.Pod](t, out)[status.PodRef.Name].Spec.NodeName)
			assert.Equal(t, scheduler == "koord-scheduler", strings.Contains(contents(t, path), `"kind":"Reservation"`))

			ready := map[string]bool{"checkout-5c6f8-a": true}
			var ending []string
			podChanges(t, contents(t, path), func(change string, pod *kube.Pod) {
				if ready[pod.Name] = true; !pod.Ready() || pod.Terminating() || change == "DELETED" {
					delete(ready, pod.Name)
				}
				require.NotEmpty(t, ready)
				if pod.Terminating() {
					ending = append(ending, change)
				}
			})
			assert.Equal(t, []string{"MODIFIED", "DELETED"}, slices.Compact(ending))
		})
	}
}

func TestPlannedJobsComeTrue(t *testing.T) {
	path := scratch(t, "jobs.yaml")
	p := parse[planJSON](t, podmove("", "plan -f cluster.yaml --drain node-1 -o json --jobs", path).exits(t, exitDone))
	cordoned := strings.Replace(demoCluster, "{name: node-1},", "{name: node-1}, spec: {unschedulable: true},", 1)
	jobs := itemsOf[*migration.Job](t, podmove(cordoned, "simulate -o json -f -", path).exits(t, exitDone))
	require.Len(t, jobs, len(p.Moves))
	for _, job := range jobs {
		i := slices.IndexFunc(p.Moves, func(m moveJSON) bool { return m.Pod == "shop/"+job.Spec.PodRef.Name })
		assert.Equal(t, p.Moves[i].Mode, job.Spec.Mode)
		if job.Spec.ReservationOptions.ReservationRef != nil {
			assert.Equal(t, p.Moves[i].To, job.Status.NodeName)
		}
	}
}

func TestNowSetsTheClock(t *testing.T) {
	path := scratch(t, "trace")
	podmove("", "simulate -f cluster.yaml --drain node-1 --now 2031-05-06T09:00:00+02:00 --trace", path).exits(t, exitDone)
	assert.Regexp(t, `^\{"time":"2031-05-06T07:00:0\dZ"`, contents(t, path))
}

func TestDrainCountsOnTheJobsThatExist(t *testing.T) {
	const job = `{kind: PodMigrationJob, metadata: {name: mine}, spec: {podRef: {namespace: shop, name: queue-0}}}`
	out := podmove(job, "simulate -f cluster.yaml -f - --drain node-1").exits(t, exitDone)
	assert.Contains(t, out, "4 succeeded, 0 blocked")
}

func TestADrainTaintsTheNodesThatItCordons(t *testing.T) {
	const spread = `
- kind: Pod
  metadata: {name: db-%[1]s, labels: {app: db}, ownerReferences: [{kind: ReplicaSet, name: db}]}
  spec:
    nodeName: %[1]s
    containers: [{name: c}]
    topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: host, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Honor, labelSelector: {matchLabels: {app: db}}}
- {kind: Node, metadata: {name: %[1]s, labels: {host: %[1]s}}}`
	input := "- {kind: ReplicaSet, metadata: {name: db}, spec: {selector: {matchLabels: {app: db}}}}" + fmt.Sprintf(spread, "a") + fmt.Sprintf(spread, "b")
	assert.Regexp(t, `db-a +a +b +EvictDirectly +Succeeded`, podmove(input, "simulate -f - --drain a").exits(t, exitDone))
}
