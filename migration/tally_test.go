package migration_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/podmove/podmove/migration/kube"
)

// turnOf arbitrates once, and steps no job.
func (r *rig) turnOf(name string) string {
	r.arbitrate()
	return r.outcome(name)
}

func TestABatchJobsEvictedPodIsUnavailableUntilItIsReplaced(t *testing.T) {
	r := newRig(t)
	r.configure(`{"maxMigratingPerWorkload": 3, "maxUnavailablePerWorkload": 1, ` + noRateLimit + `}`)
	r.workload(kube.KindJob, "web", "a", "b", "c", "d")
	r.edit(r.state.Workload("web-uid"), `{"spec": {"parallelism": 4}}`)
	pod := r.pod("web-0")
	r.submit("job", "web-0", evictDirectly)
	r.expect("Running Evicting")
	r.submit("other", "web-1", evictDirectly)
	assert.Equal(t, map[string]int{"Running Evicting": 1, "Pending MaxUnavailablePerWorkload": 1}, r.outcomes())

	r.replace(pod, "web-4", "a")
	r.ready("web-4")
	assert.Equal(t, map[string]int{"Running Evicting": 2}, r.outcomes())
}

func TestAJobCountsAgainstItsWorkloadWhateverIsLeftOfItsRecord(t *testing.T) {
	for name, annotations := range map[string]string{
		"whole":                      `{}`,
		"without the workload":       `{"podmove/workload": null}`,
		"without the mode":           `{"podmove/mode": null}`,
		"begun by Koordinator":       `null`,
		"ReplicaSet unseen at first": `{"podmove/workload": "web-1a-uid"}`,
	} {
		r, pod := evicted(t, kube.KindDeployment)
		r.configure(`{"maxMigratingPerWorkload": 1, "maxUnavailablePerWorkload": 2, ` + noRateLimit + `}`)
		r.remove(pod)
		r.edit(r.job(), `{"metadata": {"annotations": %s}}`, annotations)
		r.submit("other", "web-1", evictDirectly)
		assert.Equal(t, "Pending MaxMigratingPerWorkload", r.turnOf("other"), name)
	}
}

func TestAnAdmissionCountsAgainstADeploymentThatWasNotKnownThen(t *testing.T) {
	r := newRig(t)
	r.workload(kube.KindDeployment, "web", "a", "b", "c", "d")
	set := r.state.Workload("web-1a-uid")
	r.remove(set)
	r.submit("job", "web-0")
	r.expect("Running Reserving")
	r.edit(r.job(), abort)
	r.put(set)
	r.submit("other", "web-1")
	assert.Equal(t, "Pending WorkloadRateLimit", r.turnOf("other"))
}
