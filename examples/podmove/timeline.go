package main

import (
	"slices"
	"strings"
	"time"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

// A stage is what a job spends its time on.
type stage string

const (
	queued    stage = "queued"
	reserving stage = "reserving"
	held      stage = "held"
	evicting  stage = "evicting"
	starting  stage = "starting"
	moving    stage = "moving" // a plan does not tell the last four apart
)

var (
	stages = []stage{queued, reserving, held, evicting, starting, moving}
	glyphs = map[stage]rune{queued: '·', reserving: '░', held: '=', evicting: '▒', starting: '█', moving: '█'}
)

// stageOf reads the stage of an unfinished job from its status.
func stageOf(job *migration.Job) stage {
	status := func(condition string) kube.ConditionStatus {
		if c := kube.FindCondition(job.Status.Conditions, condition); c != nil {
			return c.Status
		}
		return ""
	}
	switch eviction := status(migration.ConditionEviction); {
	case job.Status.Phase != migration.Running, status(migration.ConditionAdmitted) == kube.ConditionFalse:
		return queued
	case status(migration.ConditionEvictionAllowed) == kube.ConditionFalse:
		return held
	case eviction == kube.ConditionFalse && (job.Status.PodRef == nil || job.Spec.Mode == migration.SurgeFirst):
		return evicting
	case eviction != "", status(migration.ConditionPodReleased) != "":
		return starting
	}
	return reserving
}

// A span is a stretch of one stage, counted from the start of the plan or simulation.
type span struct {
	Stage      stage
	Start, End time.Duration
}

// Stages lists the stages that the timeline shows.
func (r *report) Stages() []stage {
	seen := map[stage]bool{}
	for _, row := range r.Rows {
		for _, s := range row.Spans {
			seen[s.Stage] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(stages), func(s stage) bool { return !seen[s] })
}

const barWidth = 24

// bar draws spans to scale. Each takes at least one column: if need be from the
// one before, provided that it took any time.
func bar(spans []span, length time.Duration) string {
	column := func(d time.Duration) int { return int(share(d, length) * barWidth) }
	line := []rune(strings.Repeat(" ", barWidth))
	for _, s := range spans {
		from := min(column(s.Start), barWidth-1)
		for i := from; i < max(from+1, column(s.End)); i++ {
			if s.End > s.Start || line[i] == ' ' {
				line[i] = glyphs[s.Stage]
			}
		}
	}
	return strings.TrimRight(string(line), " ")
}

func axis(length time.Duration) string {
	end := brief(length)
	return "0 " + strings.Repeat("─", max(1, barWidth-len(end)-3)) + " " + end
}

// share is part/whole, kept between 0 and 1.
func share[T time.Duration | int64](part, whole T) float64 {
	if whole <= 0 {
		return 0
	}
	return min(1, max(0, float64(part)/float64(whole)))
}
