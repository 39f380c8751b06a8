package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

// newJob names the job after its pod. The suffix tells apart namesakes in other
// namespaces, and the jobs of a plan that is made at another time.
func (p *planner) newJob(pod *kube.Pod) *migration.Job {
	const longest = 46 // which makes 63 in all, so that the name can be a label's value
	sum := sha256.Sum256([]byte(pod.Namespace + "/" + pod.Name + "/" + pod.UID + "/" +
		strconv.FormatInt(p.now.Unix(), 10) + "/" + strconv.Itoa(len(p.opts.Jobs))))
	stem := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, pod.Name)
	job := migration.NewJob(p.cfg, pod)
	job.GenerateName, job.Name = "", "drain-"+stem[:min(len(stem), longest)]+"-"+hex.EncodeToString(sum[:5])
	return job
}

// finalJob writes on m's job what the plan has decided.
func (p *planner) finalJob(m *mover, slack time.Duration) *migration.Job {
	job := m.job
	own, _ := job.Spec.TTL.Parse() // NewJob wrote it
	job.Spec.Mode, job.Spec.TTL = m.mode, kube.DurationOf(min(own, longestWait)+slack)
	names := slices.Clone(m.awaits)
	for _, before := range m.after {
		names = append(names, before.job.Name)
	}
	if m.stage == steered || len(names) > 0 {
		job.Annotations = map[string]string{}
	}
	if m.stage == steered {
		job.Annotations[migration.AnnotationTargetNode] = m.host.node.Name
	}
	if len(names) > 0 {
		job.Annotations[migration.AnnotationAfter] = strings.Join(names, ",")
	}
	return job
}

// These keep sums of durations from overflowing on absurd input.
const (
	longestStep = 7 * 24 * time.Hour
	longestWait = 20 * 365 * 24 * time.Hour
)

// slack is what each job gets on top of its own ttl. The controller admits a job
// as soon as it can and not by waves, so any job may be the last; doubling allows
// for that order, and a minute a wave for pods that are slow to start.
func (p *planner) slack(plan *Plan) time.Duration {
	var others time.Duration // until the stored jobs have ended
	for _, job := range p.opts.Jobs {
		if !job.Status.Phase.Final() {
			others = max(others, job.Deadline().Sub(p.now))
		}
	}
	return (2*min(plan.Duration, longestWait) + time.Duration(plan.Waves)*time.Minute + min(others, longestWait) + time.Minute - 1).Truncate(time.Minute)
}

// lasts estimates the time from admission until the move frees its place under
// the limits, and until the pod is gone as well.
func (p *planner) lasts(m *mover) (end, gone time.Duration) {
	grace := m.pod.GracePeriod()
	if o := p.cfg.DefaultDeleteOptions; o != nil && o.GracePeriodSeconds != nil {
		grace = time.Duration(min(*o.GracePeriodSeconds, 1<<31)) * time.Second
	}
	grace = min(max(grace, 0), longestStep)
	var minReady time.Duration
	if w := p.state.Workload(m.workload); w != nil && w.Spec.PodManagementPolicy != "Parallel" {
		minReady = min(time.Duration(max(w.Spec.MinReadySeconds, 0))*time.Second, longestStep)
	}
	switch {
	case m.host == nil:
		return max(grace, time.Second), max(grace, time.Second)
	case m.mode == migration.SurgeFirst:
		return p.opts.Startup + minReady, p.opts.Startup + minReady + grace
	case !m.replacedAtOnce():
		// The next move of a StatefulSet may have to wait until this pod is available.
		end = grace + p.opts.Startup + minReady
		return end, end
	case m.mode == migration.EvictDirectly:
		return max(p.opts.Startup, grace), max(p.opts.Startup, grace)
	}
	return p.opts.Startup, max(p.opts.Startup, grace)
}

// queueing is how long an eviction waits for evictQPS behind so many others.
func (p *planner) queueing(ahead int) time.Duration {
	pace := p.cfg.Pace()
	seconds := float64(max(ahead+1-pace.EvictBurst, 0)) / cmp.Or(pace.EvictQPS, 1)
	return time.Duration(min(seconds, longestStep.Seconds())) * time.Second
}
