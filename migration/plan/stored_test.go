package plan_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/plan"
)

var allModes = []migration.Mode{migration.SurgeFirst, migration.ReservationFirst, migration.EvictDirectly}

func storedJob(pod *kube.Pod, mode migration.Mode) *migration.Job {
	job := migration.NewJob(new(migration.Config), pod)
	job.Name, job.UID, job.CreationTimestamp, job.Spec.Mode = "move-"+pod.Name, "uid-move-"+pod.Name, kube.At(now), mode
	return job
}

func drainBeside(t *testing.T, s *site, jobs ...*migration.Job) *plan.Plan {
	t.Helper()
	return comesTrue(t, lenient(), s.objects, plan.Options{Nodes: []string{"a1"}, Jobs: jobs}, now)
}

func TestAStoredJobTakesItsRoomFirst(t *testing.T) {
	for _, mode := range allModes {
		t.Run(string(mode), func(t *testing.T) {
			s := threeZones()
			job := storedJob(s.app(deployment, "old", 3000, inZone("b")).on("a1").pods[0], mode)
			s.app(deployment, "web", 3000, inZone("b")).on("a1")
			assert.Equal(t, []string{"old-0 blocked: PodBusy", "web-0 blocked: NoNodeFits"}, outline(drainBeside(t, s, job)))
		})
	}
}

func TestTheDrainWaitsForTheRoomThatAStoredJobFrees(t *testing.T) {
	s := threeZones()
	s.node("d1", "d", 8000)
	job := storedJob(s.app(deployment, "old", 3000).on("b1").pods[0], migration.ReservationFirst)
	job.Annotations = map[string]string{migration.AnnotationTargetNode: "c1"}
	s.app(deployment, "web", 3000, inZone("b")).on("a1")
	s.app(deployment, "api", 3000, inZone("c")).on("a1")
	p := drainBeside(t, s, job)
	require.Equal(t, []string{"wave 1: web-0 to b1 by SurgeFirst", "api-0 blocked: NoNodeFits"}, outline(p))
	assert.Equal(t, job.Name, p.Moves[0].Job.Annotations[migration.AnnotationAfter])
	assert.Positive(t, p.Moves[0].Start)
}

func TestAStoredJobsReservationIsCountedOnce(t *testing.T) {
	s := threeZones()
	old := s.app(deployment, "old", 2000, inZone("b")).on("a1")
	leaveReservation(s, old, "b1")
	job := storedJob(old.pods[0], migration.ReservationFirst)
	job.Spec.ReservationOptions.ReservationRef = &kube.ObjectReference{Name: "old"}
	s.app(deployment, "web", 2000, inZone("b")).on("a1")
	assert.Equal(t, []string{"wave 1: web-0 to b1 by SurgeFirst", "old-0 blocked: PodBusy"}, outline(drainBeside(t, s, job)))
}

func TestAStoredJobThatCannotStartTakesNoRoom(t *testing.T) {
	for name, hold := range map[string]func(*app, *migration.Job){
		"paused": func(_ *app, job *migration.Job) { job.Spec.Paused = true },
		"held":   func(a *app, _ *migration.Job) { a.budget(1) },
	} {
		t.Run(name, func(t *testing.T) {
			s := threeZones()
			old := s.app(deployment, "old", 3000, inZone("b")).on("a1")
			job := storedJob(old.pods[0], migration.ReservationFirst)
			hold(old, job)
			s.app(deployment, "web", 3000, inZone("b")).on("a1")
			p := drainBeside(t, s, job)
			require.Equal(t, []string{"wave 1: web-0 to b1 by SurgeFirst", "old-0 blocked: PodBusy"}, outline(p))
			assert.NotContains(t, p.Moves[0].Job.Annotations, migration.AnnotationAfter)
		})
	}
}

func TestAStoredJobSpendsWhatItsPodsSiblingsNeed(t *testing.T) {
	s := threeZones()
	task, sum := s.app(bare, "task", 100).on("a1", "b1"), s.app(kube.KindJob, "sum", 100).on("a1", "b1")
	task.budget(1)
	sum.owners[0].Spec.BackoffLimit = new(int32(1))
	p := drainBeside(t, s, storedJob(task.pods[1], migration.EvictDirectly), storedJob(sum.pods[1], migration.ReservationFirst))
	assert.Equal(t, []string{"sum-0 blocked: JobWouldFail", "task-0 blocked: DisruptionBudget"}, outline(p))
}

func TestAPendingPodTakesTheRoomThatAStoredJobFrees(t *testing.T) {
	s := threeZones()
	job := storedJob(s.app(deployment, "old", 3000).on("b1").pods[0], migration.SurgeFirst)
	s.app(deployment, "late", 3000, inZone("b")).on("")
	s.app(deployment, "web", 3000, inZone("b")).on("a1")
	assert.Equal(t, []string{"web-0 blocked: NoNodeFits"}, outline(drainBeside(t, s, job)))
}

func TestAReplacementThatAStoredJobStrandsCountsAsUnavailable(t *testing.T) {
	s := threeZones()
	s.node("a2", "a", 4000)
	sum := s.app(kube.KindJob, "sum", 100, inZone("a"), avoids("sum", zone)).on("a1", "b1")
	p := drainBeside(t, s, storedJob(sum.pods[1], migration.EvictDirectly))
	assert.Equal(t, []string{"sum-0 blocked: MaxUnavailablePerWorkload"}, outline(p))
}

func TestManyStoredJobsAreNamedOnce(t *testing.T) {
	s := threeZones()
	var jobs []*migration.Job
	for i := range 9 {
		jobs = append(jobs, storedJob(s.app(deployment, fmt.Sprint("old", i), 100).on("b1").pods[0], migration.SurgeFirst))
	}
	s.app(deployment, "api", 200).on("a1")
	s.app(deployment, "web", 100).on("a1")
	moves := drainBeside(t, s, jobs...).Moves
	require.Len(t, moves, 2)
	assert.Regexp(t, `^(move-old\d-0,?){9}$`, moves[0].Job.Annotations[migration.AnnotationAfter])
	assert.Equal(t, moves[0].Job.Name, moves[1].Job.Annotations[migration.AnnotationAfter])
}

func TestPlansComeTrueBesideAStoredJob(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawDrain(t, 6, 4)
		var pods []*kube.Pod
		for _, o := range d.objects {
			// A stored job is free to put a pod that tolerates the cordon on a drained node.
			if pod, ok := o.(*kube.Pod); ok && pod.Spec.NodeName != "" && pod.Spec.Tolerations == nil {
				pods = append(pods, pod)
			}
		}
		if len(pods) == 0 {
			t.Skip("no pod fitted")
		}
		pod := pods[rapid.IntRange(0, len(pods)-1).Draw(t, "pod")]
		d.opts.Jobs = []*migration.Job{storedJob(pod, rapid.SampledFrom(allModes).Draw(t, "storedMode"))}
		cordoned := cluster.New(d.objects...)
		for _, name := range d.opts.Nodes {
			cordoned.Set(cordon(*cordoned.Node(name)))
		}
		if migration.NewRound(d.cfg, cordoned, nil, now).Check(d.opts.Jobs[0]).Verdict() == evict.Wait {
			t.Skip("the plan does not foresee a job that its own moves set free")
		}
		comesTrue(t, d.cfg, d.objects, d.opts, now)
	})
}
