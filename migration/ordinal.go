package migration

import (
	"strconv"
	"strings"
	"time"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

// earlierPodUnready waits while an ordered StatefulSet is stuck before the pod, and
// so would leave it out for as long.
func earlierPodUnready(state *cluster.State, pod *kube.Pod, set *kube.Workload, known gaps, now time.Time) []evict.Reason {
	if set == nil || set.Spec.PodManagementPolicy == "Parallel" || groupOf(set.APIVersion) == kruise {
		return nil
	}
	if census := state.Census(set.UID); census.Active == set.Replicas() && census.Ready == census.Active && set.Spec.MinReadySeconds <= 0 {
		return nil
	}
	g := known.of(state, set, now)
	if g.ordinal >= ordinal(set, pod.Name) {
		return nil
	}
	lack := "is Ready: repair that pod first"
	if !g.until.IsZero() {
		lack = "has been Ready for minReadySeconds"
	}
	reasons := hold(CodeEarlierPodUnready, "StatefulSet %s would not recreate pod %s/%s before pod %s-%d %s",
		set.Name, pod.Namespace, pod.Name, set.Name, g.ordinal, lack)
	reasons[0].Until = g.until
	return reasons
}

// A gap is a StatefulSet's lowest ordinal that has no available pod.
type gap struct {
	ordinal int
	until   time.Time // zero unless its pod needs only more time
}

// gaps keeps what was found. A nil one keeps nothing.
type gaps map[*kube.Workload]gap

func (known gaps) of(state *cluster.State, set *kube.Workload, now time.Time) gap {
	g, ok := known[set]
	if ok {
		return g
	}
	for g.ordinal = int(set.Spec.Ordinals.Start); ; g.ordinal++ {
		p := state.Pod(set.Namespace, set.Name+"-"+strconv.Itoa(g.ordinal))
		if p == nil || !serving(p) {
			break
		}
		if _, at := available(p, time.Duration(set.Spec.MinReadySeconds)*time.Second, now); at.After(now) {
			g.until = at
			break
		}
	}
	if known != nil {
		known[set] = g
	}
	return g
}

// ordinal is the number in the name of a StatefulSet's pod, or 0.
func ordinal(set *kube.Workload, pod string) int {
	n, _ := strconv.Atoi(strings.TrimPrefix(pod, set.Name+"-"))
	return n
}
