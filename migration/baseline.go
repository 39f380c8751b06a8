package migration

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

// A baseline tells the pods that a controller made after a job's admission from
// those it had before. It compares the API server's timestamps only with each
// other, so the controller's clock does not come into it.
type baseline struct {
	since  kube.Time // no new pod is older
	except []string  // the UIDs of old pods of just that age
}

// newPods yields the controller's new pods that still count, newest first.
func (b baseline) newPods(state *cluster.State, controllerUID string) iter.Seq[*kube.Pod] {
	return func(yield func(*kube.Pod) bool) {
		for p := range state.Owned(controllerUID) {
			if p.CreationTimestamp.Compare(b.since) < 0 {
				return
			}
			if !slices.Contains(b.except, p.UID) && !p.Terminating() && !p.Finished() && !yield(p) {
				return
			}
		}
	}
}

// takeBaseline encodes the baseline of a job that is admitted now. It is empty
// in the usual case, where all the controller's pods are older than the job.
func takeBaseline(state *cluster.State, job *Job, controllerUID string) string {
	const most = 20
	var fields []string
	var newest kube.Time
	for p := range state.Owned(controllerUID) {
		if fields == nil && p.CreationTimestamp.Compare(job.CreationTimestamp) >= 0 {
			newest = p.CreationTimestamp
			fields = []string{newest.String()}
		}
		if fields == nil || p.CreationTimestamp != newest {
			break
		}
		if len(fields) > most { // a burst: count that whole second as old
			return kube.At(newest.Time().Add(time.Second)).String()
		}
		fields = append(fields, p.UID)
	}
	return strings.Join(fields, ",")
}

func (j *Job) baseline() baseline {
	if fields := j.list(annotationNewestPods); len(fields) > 0 {
		if t, err := time.Parse(time.RFC3339, fields[0]); err == nil {
			return baseline{kube.At(t), fields[1:]}
		}
	}
	return baseline{since: j.CreationTimestamp}
}
