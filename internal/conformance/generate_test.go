package conformance

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
)

// The generators of clusters draw from few names and values, so that things collide.

const (
	gpu   = "example.com/gpu"
	huge  = "hugepages-2Mi"
	zone  = corev1.LabelTopologyZone
	host  = corev1.LabelHostname
	racks = "rack"
)

var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

func drawResources(t *rapid.T) corev1.ResourceList {
	list := corev1.ResourceList{}
	add := func(n int, name corev1.ResourceName, amounts ...string) {
		if oneIn(t, n) {
			list[name] = resource.MustParse(pick(t, amounts...))
		}
	}
	add(2, corev1.ResourceCPU, "0", "500m", "1", "1.5")
	add(4, corev1.ResourceMemory, "1Gi", "1G", "512Mi", "1073741823500m")
	if oneIn(t, 4) {
		add(2, gpu, "1", "2")
		add(4, huge, "2Mi", "4Mi")
		add(4, corev1.ResourceEphemeralStorage, "1Gi", "3Gi")
		add(4, "unchecked", "1")
	}
	return list
}

func drawRequirements(t *rapid.T) (r corev1.ResourceRequirements) {
	switch below(t, 4) {
	case 1, 2:
		r.Requests = drawResources(t)
	case 3:
		r.Requests, r.Limits = pick(t, nil, drawResources(t)), drawResources(t)
	}
	return r
}

func drawContainer(t *rapid.T) corev1.Container {
	c := corev1.Container{Image: "app", Resources: drawRequirements(t)}
	if oneIn(t, 4) {
		c.Ports = []corev1.ContainerPort{{
			ContainerPort: 80, HostPort: pick[int32](t, 0, 80, 80, 81),
			Protocol: pick[corev1.Protocol](t, "", "", "TCP", "UDP"), HostIP: pick(t, "", "", "", "0.0.0.0", "10.0.0.1", "10.0.0.1", "10.0.0.2", "::"),
		}}
	}
	return c
}

func drawContainers(t *rapid.T, spec *corev1.PodSpec) {
	spec.Containers = some(t, 1, 2, drawContainer)
	for i := range spec.Containers {
		spec.Containers[i].Name = fmt.Sprint("c", i)
	}
	if oneIn(t, 4) {
		spec.InitContainers = some(t, 1, 3, drawContainer)
	}
	for i := range spec.InitContainers {
		spec.InitContainers[i].Name = fmt.Sprint("i", i)
		spec.InitContainers[i].RestartPolicy = pick(t, nil, new(corev1.ContainerRestartPolicyAlways))
	}
	if oneIn(t, 8) {
		spec.Overhead = drawResources(t)
	}
	if oneIn(t, 8) {
		spec.Resources = new(drawRequirements(t))
	}
	spec.HostNetwork = oneIn(t, 8)
}

// drawResize gives a running pod the status of a resize that is under way.
func drawResize(t *rapid.T, pod *corev1.Pod) {
	statuses := func(containers []corev1.Container) (list []corev1.ContainerStatus) {
		for _, c := range containers {
			s := corev1.ContainerStatus{Name: c.Name, AllocatedResources: drawResources(t)}
			if !oneIn(t, 4) {
				s.Resources = &corev1.ResourceRequirements{Requests: drawResources(t)}
			}
			list = append(list, s)
		}
		return list
	}
	pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses = statuses(pod.Spec.Containers), statuses(pod.Spec.InitContainers)
	if reason := pick(t, "", corev1.PodReasonDeferred, corev1.PodReasonInfeasible); reason != "" {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodResizePending, Status: corev1.ConditionTrue, Reason: reason})
	}
}

func drawApp(t *rapid.T) string       { return pick(t, "web", "db") }
func drawZone(t *rapid.T) string      { return pick(t, "z0", "z1", "z2") }
func drawNamespace(t *rapid.T) string { return pick(t, "shop", "shop", "shop", "lab") }
func drawTopology(t *rapid.T) string  { return pick(t, zone, zone, host, racks) }

func drawPodSelector(t *rapid.T) *metav1.LabelSelector {
	switch below(t, 16) {
	case 15:
		return nil
	case 14:
		return &metav1.LabelSelector{}
	case 13, 12:
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: pick(t, "app", "tier"), Operator: pick[metav1.LabelSelectorOperator](t, "Exists", "DoesNotExist")}}}
	case 11, 10, 9:
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: "app", Operator: pick[metav1.LabelSelectorOperator](t, "In", "NotIn"), Values: some(t, 1, 2, drawApp)}}}
	case 8:
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": drawApp(t), "tier": "front"}}
	}
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": drawApp(t)}}
}

func drawPodTerm(t *rapid.T) corev1.PodAffinityTerm {
	term := corev1.PodAffinityTerm{TopologyKey: drawTopology(t), LabelSelector: drawPodSelector(t)}
	if oneIn(t, 4) {
		term.Namespaces = some(t, 1, 2, drawNamespace)
	}
	if oneIn(t, 4) {
		term.NamespaceSelector = &metav1.LabelSelector{MatchLabels: pick(t, nil, map[string]string{"team": "a"})}
	}
	switch below(t, 8) {
	case 6:
		term.MatchLabelKeys = []string{"hash"}
	case 7:
		term.MismatchLabelKeys = []string{"hash"}
	}
	return term
}

func drawNodeSelector(t *rapid.T) *corev1.NodeSelector {
	type requirement = corev1.NodeSelectorRequirement
	expression := func(t *rapid.T) requirement {
		switch operator := pick[corev1.NodeSelectorOperator](t, "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"); operator {
		case "In", "NotIn":
			return requirement{Key: zone, Operator: operator, Values: some(t, 1, 2, drawZone)}
		case "Gt", "Lt":
			return requirement{Key: racks, Operator: operator, Values: []string{pick(t, "0", "1", "2", "x")}}
		default:
			return requirement{Key: pick(t, zone, racks, "ssd"), Operator: operator}
		}
	}
	return &corev1.NodeSelector{NodeSelectorTerms: some(t, 1, 2, func(t *rapid.T) (term corev1.NodeSelectorTerm) {
		term.MatchExpressions = some(t, 0, 2, expression)
		if oneIn(t, 4) {
			term.MatchFields = []requirement{{Key: "metadata.name", Operator: pick[corev1.NodeSelectorOperator](t, "In", "NotIn"), Values: []string{anyName(t)}}}
		}
		return term
	})}
}

func drawSpread(t *rapid.T) corev1.TopologySpreadConstraint {
	policy := func() *corev1.NodeInclusionPolicy {
		return pick(t, nil, new(corev1.NodeInclusionPolicyHonor), new(corev1.NodeInclusionPolicyIgnore))
	}
	c := corev1.TopologySpreadConstraint{
		MaxSkew: pick[int32](t, 1, 1, 1, 2), TopologyKey: drawTopology(t), WhenUnsatisfiable: corev1.DoNotSchedule,
		LabelSelector: drawPodSelector(t), NodeAffinityPolicy: policy(), NodeTaintsPolicy: policy(),
	}
	switch below(t, 8) {
	case 4, 5:
		c.MinDomains = new(pick[int32](t, 2, 3, 4))
	case 6:
		c.MatchLabelKeys = []string{"hash"}
	case 7:
		c.WhenUnsatisfiable = corev1.ScheduleAnyway
	}
	return c
}

// drawPod draws a pod as it is submitted. Each kind of constraint is on one in rarity pods.
func drawPod(t *rapid.T, name string, rarity int) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Name: name, Namespace: drawNamespace(t), UID: types.UID(name), Labels: map[string]string{"app": drawApp(t)},
	}}
	if oneIn(t, 2) {
		pod.Labels["tier"], pod.Labels["hash"] = pick(t, "front", "back"), pick(t, "1", "2")
	}
	spec := &pod.Spec
	drawContainers(t, spec)
	spec.Priority = pick(t, nil, new(int32(0)), new(int32(-1)), new(int32(1)))
	if oneIn(t, 2) {
		spec.Tolerations = some(t, 1, 3, anyToleration)
	}
	if oneIn(t, 2*rarity) {
		spec.NodeSelector = pick(t, map[string]string{zone: drawZone(t)}, map[string]string{"ssd": ""})
	}
	spec.Affinity = &corev1.Affinity{}
	if oneIn(t, rarity) {
		spec.Affinity = requiring(drawNodeSelector(t)).Spec.Affinity
	}
	if oneIn(t, rarity) {
		spec.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: some(t, 1, 2, drawPodTerm)}
	}
	if oneIn(t, rarity) {
		spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: some(t, 1, 2, drawPodTerm)}
	}
	if oneIn(t, rarity) {
		spec.TopologySpreadConstraints = some(t, 1, 2, drawSpread)
	}
	if oneIn(t, rarity) {
		spec.Volumes = some(t, 1, 2, drawMount)
	}
	return pod
}

func drawNode(t *rapid.T, name string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: map[string]string{host: name}}}
	if !oneIn(t, 8) {
		node.Labels[zone] = drawZone(t)
	}
	if !oneIn(t, 4) {
		node.Labels[racks] = pick(t, "1", "1", "2", "")
	}
	if oneIn(t, 2) {
		node.Labels["ssd"] = ""
	}
	if oneIn(t, 4) {
		node.Spec.Taints = some(t, 1, 2, anyTaint)
	}
	node.Spec.Unschedulable = oneIn(t, 8)
	amount := func(options ...string) resource.Quantity { return resource.MustParse(pick(t, options...)) }
	node.Status.Allocatable = corev1.ResourceList{
		corev1.ResourcePods: amount("110", "110", "110", "3"), corev1.ResourceCPU: amount("8", "4", "3", "1500m"),
		corev1.ResourceMemory: amount("8Gi", "2Gi"), corev1.ResourceEphemeralStorage: amount("8Gi", "3Gi"),
	}
	if !oneIn(t, 4) {
		node.Status.Allocatable[gpu], node.Status.Allocatable[huge] = amount("4", "2"), amount("8Mi", "4Mi")
	}
	return node
}

var claimNames = []string{"v0", "v1", "v2"}

func drawMount(t *rapid.T) corev1.Volume {
	name := pick(t, claimNames...)
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}}
}

// drawStorage draws a claim and its volume. Either may be missing, and the claim unusable.
func drawStorage(t *rapid.T, namespace, name string) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume) {
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: namespace + name, UID: types.UID("pv" + namespace + name)}}
	switch below(t, 4) {
	case 1:
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: drawNodeSelector(t)}
	case 2:
		volume.Labels = map[string]string{pick(t, zone, corev1.LabelFailureDomainBetaZone): pick(t, "z0", "z1", "z0__z2", "z1__z2")}
	}
	if !oneIn(t, 4) {
		volume.Spec.CSI = drawCSI(t)
	}
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name, UID: types.UID(namespace + name), Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"},
		},
		Spec: corev1.PersistentVolumeClaimSpec{
			VolumeName: volume.Name, AccessModes: []corev1.PersistentVolumeAccessMode{pick(t, corev1.ReadWriteOnce, corev1.ReadWriteMany, corev1.ReadWriteOncePod, corev1.ReadWriteOncePod)},
		},
		Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound},
	}
	if oneIn(t, 8) {
		switch below(t, 5) {
		case 0:
			return nil, volume
		case 1:
			return claim, nil
		case 2:
			claim.Status.Phase = corev1.ClaimLost
		case 3:
			claim.DeletionTimestamp = new(metav1.NewTime(epoch))
		case 4:
			claim.Annotations, claim.Spec.VolumeName, claim.Status.Phase = nil, "", corev1.ClaimPending
		}
	}
	return claim, volume
}

// A world is a cluster in Kubernetes' own types.
type world struct {
	Namespaces []*corev1.Namespace
	Nodes      []*corev1.Node
	Pods       []*corev1.Pod
	Claims     []*corev1.PersistentVolumeClaim
	Volumes    []*corev1.PersistentVolume
	CSINodes   []*storagev1.CSINode
	Classes    []*storagev1.StorageClass // which only Kubernetes is shown
}

func drawWorld(t *rapid.T) (w world) {
	for _, name := range []string{"shop", "lab"} {
		w.Namespaces = append(w.Namespaces, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: types.UID(name), Labels: map[string]string{"team": pick(t, "a", "b")},
		}})
		for _, claimName := range claimNames {
			claim, volume := drawStorage(t, name, claimName)
			if claim != nil {
				w.Claims = append(w.Claims, claim)
			}
			if volume != nil {
				w.Volumes = append(w.Volumes, volume)
			}
		}
	}
	for i := range 2 + below(t, 4) {
		node := drawNode(t, fmt.Sprint("n", i))
		w.Nodes = append(w.Nodes, node)
		for range below(t, 4) {
			pod := created(t, drawPod(t, fmt.Sprint("p", len(w.Pods)), 6))
			pod.Spec.NodeName, pod.Status.Phase = node.Name, corev1.PodRunning
			switch below(t, 16) {
			case 11, 12:
				drawResize(t, pod)
			case 13, 14:
				pod.DeletionTimestamp = new(metav1.NewTime(epoch))
			case 15:
				pod.Status.Phase = pick(t, corev1.PodSucceeded, corev1.PodFailed)
			}
			w.Pods = append(w.Pods, pod)
		}
		if oneIn(t, 2) {
			w.CSINodes = append(w.CSINodes, drawCSINode(t, node.Name, 0, 1, 1, 2))
		}
		if oneIn(t, 4) {
			w.nominate(t, drawPod(t, "", 6), node.Name)
		}
	}
	return w
}
