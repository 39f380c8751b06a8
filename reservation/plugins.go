package reservation

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/podmove/podmove/migration/kube"
)

// schedulingRequests are the annotations by which a pod asks Koordinator's CPU, NUMA
// and device plugins for something. They are the only ones that [ForPod] copies.
var schedulingRequests = [...]struct {
	key string
	// binding reports whether the value can keep the pod off a node that has room.
	binding func(value string) bool
}{
	{prefix + "resource-spec", requiresCPUs},
	{prefix + "numa-topology-spec", requiresNUMA},
	{prefix + "device-allocate-hint", saysAnything},
	{prefix + "device-joint-allocate", saysAnything},
	{prefix + "gpu-partition-spec", saysAnything},
}

func requiresCPUs(value string) bool {
	var spec struct{ RequiredCPUBindPolicy string }
	return json.Unmarshal([]byte(value), &spec) != nil || spec.RequiredCPUBindPolicy != ""
}

func requiresNUMA(value string) bool {
	var spec struct{ NUMATopologyPolicy, SingleNUMANodeExclusive string }
	return json.Unmarshal([]byte(value), &spec) != nil || spec.SingleNUMANodeExclusive == "Required" ||
		spec.NUMATopologyPolicy != "" && spec.NUMATopologyPolicy != "BestEffort"
}

func saysAnything(value string) bool {
	var spec map[string]json.RawMessage
	return json.Unmarshal([]byte(value), &spec) != nil || len(spec) > 0
}

const (
	labelGang            = "pod-group.scheduling.sigs.k8s.io"
	labelPodGroup        = "scheduling.x-k8s.io/pod-group"
	gangAnnotationPrefix = "gang.scheduling.koordinator.sh/"
	annotationGang       = gangAnnotationPrefix + "name"
)

// Unmodelled names the first label or annotation by which the pod asks the scheduler
// for more than room, or returns "" if there is none: membership of a gang, a required
// CPU bind policy or NUMA policy, or hints on devices. Whether a node meets such a
// demand cannot be told from pods, nodes and Reservations. A preference does not
// count; an annotation that cannot be read does.
func Unmodelled(pod *kube.Pod) string {
	for _, key := range [...]string{labelGang, labelGang + "/name", labelPodGroup} {
		if pod.Labels[key] != "" {
			return "the label " + key
		}
	}
	if len(pod.Annotations) == 0 {
		return ""
	}
	if pod.Annotations[annotationGang] != "" {
		return "the annotation " + annotationGang
	}
	for _, request := range &schedulingRequests {
		if value := pod.Annotations[request.key]; value != "" && request.binding(value) {
			return "the annotation " + request.key
		}
	}
	return ""
}

// requestsAmong returns the scheduling requests among a pod's annotations, or nil.
func requestsAmong(annotations map[string]string) (requests map[string]string) {
	for _, request := range &schedulingRequests {
		if value, ok := annotations[request.key]; ok {
			if requests == nil {
				requests = map[string]string{}
			}
			requests[request.key] = value
		}
	}
	return requests
}

// leaveGang removes the marks of a gang from meta, without changing its maps. As a
// member, a Reservation would wait for the others, or count towards their minimum.
func leaveGang(meta *kube.ObjectMeta) {
	meta.Labels, meta.Annotations = withoutGang(meta.Labels), withoutGang(meta.Annotations)
}

func withoutGang(marks map[string]string) map[string]string {
	kept := marks
	for key := range marks {
		if key == labelGang || key == labelPodGroup || strings.HasPrefix(key, labelGang+"/") || strings.HasPrefix(key, gangAnnotationPrefix) {
			if len(kept) == len(marks) {
				kept = maps.Clone(marks)
			}
			delete(kept, key)
		}
	}
	return kept
}
