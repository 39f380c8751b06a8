package evict

import (
	"cmp"
	"strconv"

	"github.com/podmove/podmove/migration/kube"
)

// A Rank is a pod's place in the order of moves, worked out once so that sorting is cheap.
type Rank struct {
	standing uint64 // class, priority, QoS class and Koordinator QoS class, the weightiest first
	costs    uint64 // deletion cost and eviction cost
	created  kube.Time
}

// RankOf ranks pods as Koordinator does: by its priority class, then by priority,
// QoS class, its own QoS class, deletion cost and eviction cost, the lowest of
// each first, and last the newest first.
func RankOf(pod *kube.Pod) Rank {
	var priority int32
	if pod.Spec.Priority != nil {
		priority = *pod.Spec.Priority
	}
	qos, service := qosOf(pod)
	return Rank{
		standing: classOf(pod, priority, service)<<40 | unsigned(priority)<<8 | qos<<4 | service,
		costs:    unsigned(cost(pod.Annotations[annotationDeletionCost]))<<32 | unsigned(cost(pod.Annotations[annotationEvictionCost])),
		created:  pod.CreationTimestamp,
	}
}

// Compare is negative when r's pod moves before other's, and 0 when they tie.
func (r Rank) Compare(other Rank) int {
	switch {
	case r.standing != other.standing:
		return cmp.Compare(r.standing, other.standing)
	case r.costs != other.costs:
		return cmp.Compare(r.costs, other.costs)
	}
	return other.created.Compare(r.created)
}

// unsigned keeps the order of int32 in 32 bits.
func unsigned(n int32) uint64 { return uint64(int64(n) + 1<<31) }

// Koordinator's QoS classes. Kubernetes' three map to the first three.
const (
	serviceBE = iota
	serviceLS
	serviceLSR
	serviceLSE
)

func qosOf(pod *kube.Pod) (qos, service uint64) {
	switch pod.QOS() {
	case kube.QOSBurstable:
		qos = serviceLS
	case kube.QOSGuaranteed:
		qos = serviceLSR
	}
	switch pod.Labels["koordinator.sh/qosClass"] {
	case "BE":
		return qos, serviceBE
	case "LS":
		return qos, serviceLS
	case "LSR":
		return qos, serviceLSR
	case "LSE", "SYSTEM":
		return qos, serviceLSE
	}
	return qos, qos
}

// classOf is the place of the pod's Koordinator priority class.
func classOf(pod *kube.Pod, priority int32, service uint64) uint64 {
	const batch, prod = 1, 3
	label, labelled := pod.Labels["koordinator.sh/priority-class"]
	for i, name := range [...]string{"koord-free", "koord-batch", "koord-mid", "koord-prod"} {
		if lowest := int32(3000 + 2000*i); label == name || !labelled && lowest <= priority && priority < lowest+1000 {
			return uint64(i)
		}
	}
	if service == serviceBE {
		return batch
	}
	return prod
}

// cost reads a cost annotation as Kubernetes does: "+1", "01" and what is no int32 count as 0.
func cost(value string) int32 {
	if value == "" || value[0] == '+' || value[0] == '0' {
		return 0
	}
	n, err := strconv.ParseInt(value, 10, 32)
	if err != nil {
		return 0
	}
	return int32(n)
}
