package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

// typed is two nodes and a Deployment, with one pod on node a and as little as people write.
func typed(replicas int, nodeB string) string {
	return fmt.Sprintf(`
- {kind: Node, metadata: {name: a}, status: {capacity: {cpu: 4, memory: 1Gi}}}
- {kind: Node, metadata: {name: b}, status: {capacity: {cpu: 4, memory: 1Gi}, %[2]s}}
- {kind: Deployment, metadata: {name: w}, spec: {replicas: %[1]d, selector: {matchLabels: {app: w}}}}
- {kind: ReplicaSet, metadata: {name: w-h, ownerReferences: [{kind: Deployment, name: w}]}, spec: {replicas: %[1]d}}
- kind: Pod
  metadata: {name: w-0, labels: {app: w, pod-template-hash: h}, ownerReferences: [{kind: ReplicaSet, name: w-h}]}
  spec: {nodeName: a, containers: [{name: c, resources: {requests: {cpu: 1}}}]}
`, replicas, nodeB)
}

func TestAPartlyTypedDeploymentIsSurged(t *testing.T) {
	r := podmove(typed(5, ""), "simulate -f - --drain a")
	assert.Regexp(t, `w-0 +a +b +SurgeFirst +Succeeded`, r.exits(t, exitDone))
	assert.Contains(t, r.err, "replicas are taken to be the pods in the input: Deployment default/w (1, not 5)")
	assert.Empty(t, podmove(typed(1, ""), "simulate -f - --drain a").err)
}

func TestANodeThatIsNotReadyTakesNoPod(t *testing.T) {
	out := podmove(typed(1, `conditions: [{type: Ready, status: "False"}]`), "plan -f - --drain a -o json").exits(t, exitHeldUp)
	assert.Contains(t, out, "node.kubernetes.io/not-ready")
}

func TestNotesOnInput(t *testing.T) {
	for more, want := range map[string]string{
		`{kind: Deployment, metadata: {name: idle}}`: "no pod in the input belongs to Deployment default/idle",
		`{kind: PodMigrationJob, metadata: {name: j, annotations: {podmove/target-node: x}}, spec: {podRef: {namespace: default, name: w-0}}}`: `names no node in the input, and has no effect: job j ("x")`,
		`{kind: StatefulSet, metadata: {name: db}, spec: {replicas: 3}}
- {kind: Pod, metadata: {name: db-0, ownerReferences: [{kind: StatefulSet, name: db}]}, spec: {nodeName: b}}`: "unavailable: StatefulSet default/db (1 of 3)",
	} {
		assert.Contains(t, podmove(typed(1, "")+"- "+more, "plan -f - --drain a").err, want)
	}
}

func TestAPlanWarnsOfDryRun(t *testing.T) {
	assert.Contains(t, podmove("dryRun: true", "plan -f cluster.yaml --config - --drain node-1").err, "dryRun is set")
	assert.Empty(t, podmove("dryRun: false", "plan -f cluster.yaml --config - --drain node-1").err)
}

func TestAnEvictionShowsWhereTheReplacementWent(t *testing.T) {
	const job = `
- kind: PodMigrationJob
  metadata: {name: j, annotations: {descheduler.alpha.kubernetes.io/evict: "true"}}
  spec: {mode: EvictDirectly, podRef: {namespace: default, name: w-0}}`
	cordon := func(node string) string {
		return "\n- {kind: Node, metadata: {name: " + node + "}, spec: {unschedulable: true}}"
	}
	for more, want := range map[string]string{
		cordon("a"):               `b`,
		cordon("b"):               `a \(same node\)`,
		cordon("a") + cordon("b"): `\(pending\)`,
	} {
		out := podmove(typed(1, "")+job+more, "simulate -f -").exits(t, exitDone)
		assert.Regexp(t, `w-0 +a +`+want+` +EvictDirectly +Succeeded`, out)
	}
}

func TestADrainOfANodeThatDoesNotAnswerComesTrue(t *testing.T) {
	input := `
- {kind: Node, metadata: {name: a}, status: {conditions: [{type: Ready, status: Unknown}]}}
- {kind: Node, metadata: {name: b}, status: {capacity: {cpu: 3}}}
- {kind: StatefulSet, metadata: {name: db}}
- kind: Pod
  metadata: {name: db-0, deletionTimestamp: "2026-01-01T00:00:00Z", ownerReferences: [{kind: StatefulSet, name: db}]}
  spec: {nodeName: a, containers: [{name: c, resources: {requests: {cpu: 3}}}]}`
	for name, scheduler := range map[string]string{"web": "default-scheduler", "api": "koord-scheduler"} {
		input += fmt.Sprintf(`
- {kind: Deployment, metadata: {name: %[1]s}, spec: {selector: {matchLabels: {app: %[1]s}}}}
- {kind: ReplicaSet, metadata: {name: %[1]s-h, ownerReferences: [{kind: Deployment, name: %[1]s}]}}
- kind: Pod
  metadata: {name: %[1]s-0, labels: {app: %[1]s, pod-template-hash: h}, ownerReferences: [{kind: ReplicaSet, name: %[1]s-h}]}
  spec: {nodeName: a, schedulerName: %[2]s, containers: [{name: c, resources: {requests: {cpu: 1}}}]}`, name, scheduler)
	}
	assert.Contains(t, podmove(input, "simulate -f - --drain a").exits(t, exitDone), "2 succeeded")
}

func TestADrainWaitsOutMinReadySeconds(t *testing.T) {
	input := `
- {kind: Node, metadata: {name: a}}
- {kind: Node, metadata: {name: b}}
- {kind: StatefulSet, metadata: {name: db}, spec: {replicas: 2, minReadySeconds: 10}}
- {kind: Pod, metadata: {name: db-0, ownerReferences: [{kind: StatefulSet, name: db}]}, spec: {nodeName: b}}
- {kind: Pod, metadata: {name: db-1, ownerReferences: [{kind: StatefulSet, name: db}]}, spec: {nodeName: a}}`
	assert.Contains(t, podmove(input, "simulate -f - --drain a").exits(t, exitDone), "1 succeeded")
}

func TestABatchJobReplacesAPodThatIsTerminatingInTheInput(t *testing.T) {
	input := `
- {kind: Node, metadata: {name: a}}
- {kind: Job, apiVersion: batch/v1, metadata: {name: sum}}
- {kind: Pod, metadata: {name: sum-0, deletionTimestamp: "2026-01-01T00:00:00Z", ownerReferences: [{kind: Job, name: sum}]}, spec: {nodeName: a}}`
	assert.Contains(t, podmove(input, "simulate -f - -o json").exits(t, exitDone), `"sum-"`)
}
