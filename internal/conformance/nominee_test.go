package conformance

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

// nominate adds a pod whose status names a node. It may no longer be waiting for it.
func (w *world) nominate(t *rapid.T, pod *corev1.Pod, node string) *corev1.Pod {
	pod.Name = fmt.Sprint("p", len(w.Pods))
	pod.UID = types.UID(pod.Name)
	pod = created(t, pod)
	pod.Status.NominatedNodeName = node
	switch below(t, 16) {
	case 12, 13:
		pod.DeletionTimestamp = new(metav1.NewTime(epoch))
	case 14:
		pod.Status.Phase = corev1.PodFailed
	case 15:
		pod.Spec.NodeName = pick(t, w.Nodes...).Name
	}
	w.Pods = append(w.Pods, pod)
	return pod
}

// drawRival draws a pod that few nodes reject for what they are.
func drawRival(t *rapid.T) *corev1.Pod {
	pod := drawPod(t, "new", 8)
	spec := &pod.Spec
	spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists})
	switch below(t, 4) {
	case 1:
		spec.TopologySpreadConstraints = some(t, 1, 2, drawSpread)
	case 2:
		spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: some(t, 1, 2, drawPodTerm)}
	case 3:
		spec.Volumes = some(t, 1, 1, drawMount)
	}
	return pod
}

// Most nodes have nominees here, so that each rule is tried against them.
func TestFitBesideNominatedPods(t *testing.T) {
	s, n := newScheduler(t), newShares()
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		var asking []*corev1.Pod
		w.CSINodes = nil
		for _, node := range w.Nodes {
			w.CSINodes = append(w.CSINodes, drawCSINode(t, node.Name, 1))
			node.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("8")
			for range below(t, 4) {
				if pod := w.nominate(t, drawRival(t), node.Name); asking == nil && pod.Spec.NodeName == "" {
					asking = append(asking, pod) // it does not yield to itself
				}
			}
		}
		s.see(t, w)
		state := cluster.New(w.objects(t)...)
		for range 5 {
			asking = append(asking, created(t, drawRival(t)))
		}
		for _, pod := range asking {
			n.compare(t, s, w, pod, state.Fit(as[kube.Pod](t, pod)), "")
		}
	})
	n.causes.expect(t, slices.Collect(maps.Values(causes))...)
}
