//go:build unix

package conformance

import (
	"encoding/json"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/internal/fixture"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

// measure times one side, and checks that it counts what the other must. It also
// reports CPU time, which a busy machine disturbs less.
func measure(b *testing.B, side string, want int, count func() int) {
	b.Run(side, func(b *testing.B) {
		require.Equal(b, want, count())
		b.ReportAllocs()
		start := cpuTime(b)
		for b.Loop() {
			count()
		}
		b.ReportMetric(float64(cpuTime(b)-start)/float64(b.N), "cpu-ns/op")
	})
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func BenchmarkMatchOne(b *testing.B) {
	selector, nodes := fixture.Selector(), []*kube.Node{fixture.Node(4, 64)}
	theirSelector, theirNodes := as[corev1.NodeSelector](b, selector), *as[[]*corev1.Node](b, nodes)
	measure(b, "kubernetes", 1, func() int {
		s, _ := nodeaffinity.NewNodeSelector(theirSelector)
		return countIf(theirNodes, s.Match)
	})
	measure(b, "podmove", 1, func() int {
		m, _ := affinity.Compile(selector)
		return countIf(nodes, m.Matches)
	})
}

func BenchmarkMatchNodes(b *testing.B) {
	const matching = 2333
	c := fixture.Shape{Nodes: benchNodes, Pods: 1}.Build()
	theirs, err := nodeaffinity.NewNodeSelector(as[corev1.NodeSelector](b, fixture.Selector()))
	require.NoError(b, err)
	ours, err := affinity.Compile(fixture.Selector())
	require.NoError(b, err)
	// Both sides get nodes as a decoder lays them out.
	theirNodes, nodes, state := *as[[]*corev1.Node](b, c.Nodes), *as[[]*kube.Node](b, c.Nodes), cluster.New(c.Objects()...)

	measure(b, "kubernetes", matching, func() int { return countIf(theirNodes, theirs.Match) })
	measure(b, "podmove", matching, func() int { return countIf(nodes, ours.Matches) })
	measure(b, "podmove-index", matching, func() (n int) {
		for range state.Matching(ours) {
			n++
		}
		return n
	})
}

// A trial is a cluster of 5,000 nodes and 150,000 pods, and a new replica of its
// first Deployment that one rule keeps off some of the nodes.
type trial struct {
	rule    cluster.Rule
	fits    int
	shape   fixture.Shape
	prepare func(*fixture.Cluster, *kube.Pod)
	volume  string       // as JSON, of a claim that the pod mounts
	world   func(*world) // adds storage
}

func everyOtherNode(spec kube.NodeSpec) func(*fixture.Cluster, *kube.Pod) {
	return func(c *fixture.Cluster, _ *kube.Pod) {
		for i := 0; i < len(c.Nodes); i += 2 {
			c.Nodes[i].Spec = spec
		}
	}
}

func withAffinity(a kube.Affinity) func(*fixture.Cluster, *kube.Pod) {
	return func(_ *fixture.Cluster, pod *kube.Pod) { pod.Spec.Affinity = &a }
}

// oneDiskEach lets each node attach one volume, and gives each namespace the claim "old".
func oneDiskEach(w *world) {
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "old"}}
	volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: "csi", VolumeHandle: "old"}
	w.Volumes = append(w.Volumes, volume)
	seen := map[string]bool{}
	for _, p := range w.Pods {
		if !seen[p.Namespace] {
			seen[p.Namespace] = true
			w.Claims = append(w.Claims, &corev1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: "old"}, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "old"},
			})
		}
	}
	for _, n := range w.Nodes {
		w.CSINodes = append(w.CSINodes, &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: n.Name}, Spec: storagev1.CSINodeSpec{
			Drivers: []storagev1.CSINodeDriver{{Name: "csi", Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(1))}}},
		}})
	}
}

func trials(b *testing.B) []trial {
	siblings := &kube.PodAffinity{Required: []kube.PodAffinityTerm{
		{LabelSelector: &kube.LabelSelector{MatchLabels: map[string]string{"app": "app-00000"}}, TopologyKey: fixture.Hostname},
	}}
	return []trial{
		{rule: cluster.RuleCordoned, fits: 2500, prepare: everyOtherNode(kube.NodeSpec{Unschedulable: true})},
		{rule: cluster.RuleTaint, fits: 2500, prepare: everyOtherNode(kube.NodeSpec{Taints: []kube.Taint{{Key: "dedicated", Effect: kube.TaintEffectNoSchedule}}})},
		{rule: cluster.RuleNodeAffinity, fits: 2333, prepare: withAffinity(kube.Affinity{NodeAffinity: &kube.NodeAffinity{Required: fixture.Selector()}})},
		{rule: cluster.RuleHostPort, fits: 2000, shape: fixture.Shape{Edit: func(d int, t *kube.PodTemplateSpec) {
			if d < 100 {
				t.Spec.Containers[0].Ports[0].HostPort = 8080
			}
		}}},
		{rule: cluster.RuleVolumeAffinity, fits: 2333, volume: `{"spec": {"nodeAffinity": {"required": ` + text(b, fixture.Selector()) + `}}}`},
		{rule: cluster.RuleVolumeZone, fits: 1667, volume: `{"metadata": {"labels": {"` + fixture.Zone + `": "z0"}}}`},
		{rule: cluster.RuleVolumeLimit, fits: 2000, volume: `{"spec": {"csi": {"driver": "csi", "volumeHandle": "new"}}}`, world: oneDiskEach,
			shape: fixture.Shape{Edit: func(d int, t *kube.PodTemplateSpec) {
				if d < 100 {
					t.Spec.Volumes = []kube.Volume{{Name: "old", PersistentVolumeClaim: &kube.PersistentVolumeClaimVolumeSource{ClaimName: "old"}}}
				}
			}}},
		{rule: cluster.RuleSpread, fits: 4970, shape: fixture.Shape{Edit: fixture.Spread}, prepare: func(_ *fixture.Cluster, pod *kube.Pod) {
			pod.Spec.TopologySpreadConstraints[1].MaxSkew = 1
		}},
		{rule: cluster.RulePodAffinity, fits: 30, prepare: withAffinity(kube.Affinity{PodAffinity: siblings})},
		{rule: cluster.RulePodAntiAffinity, fits: 4970, prepare: withAffinity(kube.Affinity{PodAntiAffinity: siblings})},
		{rule: cluster.RuleExistingAntiAffinity, fits: 4970, shape: fixture.Shape{Edit: fixture.AntiAffinity}, prepare: withAffinity(kube.Affinity{})},
	}
}

// theirWorld converts a cluster. Replicas share memory on this side as they do on ours.
func theirWorld(b *testing.B, c *fixture.Cluster) world {
	w := world{Nodes: *as[[]*corev1.Node](b, c.Nodes)}
	var first *corev1.Pod
	for _, p := range c.Pods {
		if first == nil || first.GenerateName != p.GenerateName {
			first = as[corev1.Pod](b, p)
		}
		pod := *first
		pod.Name, pod.UID, pod.Spec.NodeName = p.Name, types.UID(p.UID), p.Spec.NodeName
		w.Pods = append(w.Pods, &pod)
	}
	return w
}

// run times a verdict on every node, from the pod alone. The plugins run on one
// goroutine, and stop at a node's first rejection as they do in the scheduler.
func (tr trial) run(b *testing.B) {
	tr.shape.Nodes = benchNodes
	c := tr.shape.Build()
	pod := c.Pods[0].Successor()
	if tr.prepare != nil {
		tr.prepare(c, pod)
	}
	w, state := theirWorld(b, c), cluster.New(c.Objects()...)
	if tr.volume != "" {
		pod.Spec.Volumes = []kube.Volume{{Name: "data", PersistentVolumeClaim: &kube.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}
		w.Volumes = []*corev1.PersistentVolume{as[corev1.PersistentVolume](b, json.RawMessage(tr.volume))}
		w.Volumes[0].Name = "disk"
		w.Claims = []*corev1.PersistentVolumeClaim{{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: "data", Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"}},
			Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: "disk"},
		}}
	}
	if tr.world != nil {
		tr.world(&w)
	}
	for _, o := range (world{Claims: w.Claims, Volumes: w.Volumes, CSINodes: w.CSINodes}).objects(b) {
		state.Set(o)
	}
	s, theirPod := newScheduler(b), as[corev1.Pod](b, pod)
	s.see(b, w)

	measure(b, "kubernetes", benchNodes-tr.fits, func() (rejected int) {
		cycles := s.start(theirPod)
		for _, node := range s.nodes {
			for i := range cycles {
				if !cycles[i].judge(node).IsSuccess() {
					rejected++
					break
				}
			}
		}
		return rejected
	})
	measure(b, "podmove", benchNodes-tr.fits, func() (rejected int) {
		for _, v := range state.Fit(pod).All() {
			if v.Rule() == tr.rule {
				rejected++
			}
		}
		return rejected
	})
}

func BenchmarkFitNone(b *testing.B) {
	trial{rule: cluster.RuleResources, shape: fixture.Shape{CPUs: 18}}.run(b)
}

func BenchmarkFitRule(b *testing.B) {
	for _, tr := range trials(b) {
		b.Run(tr.rule.String(), tr.run)
	}
}
