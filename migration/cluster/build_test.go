package cluster_test

import (
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/podmove/podmove/internal/testenv"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// pairs reads "a=1 b=2".
func pairs(text string) map[string]string {
	m := map[string]string{}
	for pair := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(pair, "=")
		m[key] = value
	}
	return m
}

func resources(text string) kube.ResourceList {
	list := kube.ResourceList{}
	for name, q := range pairs(text) {
		list[name] = kube.MustQuantity(q)
	}
	return list
}

func selector(text string) *kube.LabelSelector {
	s, err := kube.ParseLabelSelector(text)
	if err != nil {
		panic(err)
	}
	return s
}

// node has 4 cpus, 10 slots, and its name as the label "host".
func node(name, labels string, edits ...func(*kube.Node)) *kube.Node {
	return with(&kube.Node{
		ObjectMeta: kube.ObjectMeta{Name: name, UID: name, Labels: pairs(labels + " host=" + name)},
		Status:     kube.NodeStatus{Allocatable: resources("cpu=4 memory=4Gi pods=10")},
	}, edits...)
}

func with[T any](x *T, edits ...func(*T)) *T {
	edited := *x
	for _, edit := range edits {
		edit(&edited)
	}
	return &edited
}

func cordoned(n *kube.Node) { n.Spec.Unschedulable = true }

func tainted(n *kube.Node) {
	n.Spec.Taints = []kube.Taint{{Key: "gpu", Effect: kube.TaintEffectNoSchedule}}
}

func offers(text string) func(*kube.Node) {
	return func(n *kube.Node) { n.Status.Allocatable = resources(text) }
}

type edit = func(*kube.Pod)

// pod requests 1 cpu. Its name up to a dash is its label "app" and its controller.
func pod(name, node string, edits ...edit) *kube.Pod {
	app, _, _ := strings.Cut(name, "-")
	p := &kube.Pod{
		ObjectMeta: kube.ObjectMeta{
			Namespace: "default", Name: name, UID: name, Labels: pairs("app=" + app),
			OwnerReferences: []kube.OwnerReference{{Kind: kube.KindReplicaSet, Name: app, UID: app, Controller: new(true)}},
		},
		Spec: kube.PodSpec{NodeName: node},
	}
	requests("cpu=1")(p)
	return with(p, edits...)
}

func requests(text string) edit {
	return func(p *kube.Pod) {
		p.Spec.Containers = []kube.Container{{Name: "c", Resources: kube.ResourceRequirements{Requests: resources(text)}}}
	}
}

func labelled(text string) edit { return func(p *kube.Pod) { p.Labels = pairs(text) } }

func inNamespace(name string) edit { return func(p *kube.Pod) { p.Namespace = name } }

func annotated(key, value string) edit {
	return func(p *kube.Pod) { p.Annotations = map[string]string{key: value} }
}

func wishes(text string) edit { return annotated(reservation.AnnotationAffinity, text) }

func guestOf(uid string) edit {
	return annotated(reservation.AnnotationAllocated, `{"uid":"`+uid+`"}`)
}

func ignoring(p *kube.Pod) {
	p.Labels = pairs(reservation.LabelIgnored + "=true app=" + p.Labels["app"])
}

func terminating(p *kube.Pod) { p.DeletionTimestamp = kube.At(now) }

func finished(p *kube.Pod) { p.Status.Phase = kube.PodSucceeded }

func ready(p *kube.Pod) {
	p.Status = kube.PodStatus{Phase: kube.PodRunning, Conditions: []kube.Condition{{Type: "Ready", Status: kube.ConditionTrue}}}
}

// operating makes a pod act as a Reservation for the pods of app "web".
func operating(p *kube.Pod) {
	ready(p)
	p.Labels = pairs(reservation.LabelOperatingMode + "=Reservation")
	p.Annotations = map[string]string{reservation.AnnotationOwners: `[{"labelSelector":{"matchLabels":{"app":"web"}}}]`}
}

func listens(address, protocol string) edit {
	return func(p *kube.Pod) {
		p.Spec.Containers[0].Ports = []kube.ContainerPort{{HostPort: 80, HostIP: address, Protocol: protocol}}
	}
}

func mounts(claim string) edit {
	return volume(kube.Volume{PersistentVolumeClaim: &kube.PersistentVolumeClaimVolumeSource{ClaimName: claim}})
}

func volume(v kube.Volume) edit {
	v.Name = "data"
	return func(p *kube.Pod) { p.Spec.Volumes = append(p.Spec.Volumes, v) }
}

func editAffinity(f func(*kube.Affinity)) edit {
	return func(p *kube.Pod) {
		if p.Spec.Affinity == nil {
			p.Spec.Affinity = new(kube.Affinity)
		}
		p.Spec.Affinity = with(p.Spec.Affinity, f)
	}
}

func near(key, pods string) kube.PodAffinityTerm {
	return kube.PodAffinityTerm{TopologyKey: key, LabelSelector: selector(pods)}
}

func seeks(terms ...kube.PodAffinityTerm) edit {
	return editAffinity(func(a *kube.Affinity) { a.PodAffinity = &kube.PodAffinity{Required: terms} })
}

func shuns(terms ...kube.PodAffinityTerm) edit {
	return editAffinity(func(a *kube.Affinity) { a.PodAntiAffinity = &kube.PodAffinity{Required: terms} })
}

func confined(to *kube.NodeSelector) edit {
	return editAffinity(func(a *kube.Affinity) { a.NodeAffinity = &kube.NodeAffinity{Required: to} })
}

func nodesWith(key string, op kube.NodeSelectorOperator, values ...string) *kube.NodeSelector {
	return &kube.NodeSelector{Terms: []kube.NodeSelectorTerm{{MatchExpressions: []kube.NodeSelectorRequirement{{Key: key, Operator: op, Values: values}}}}}
}

type constraint = kube.TopologySpreadConstraint

func spreads(key, pods string, edits ...func(*constraint)) edit {
	c := with(&constraint{MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: kube.DoNotSchedule, LabelSelector: selector(pods)}, edits...)
	return func(p *kube.Pod) { p.Spec.TopologySpreadConstraints = append(p.Spec.TopologySpreadConstraints, *c) }
}

func honoursTaints(c *constraint) { c.NodeTaintsPolicy = kube.NodeInclusionPolicyHonor }

type (
	room  = reservation.Reservation
	claim = kube.PersistentVolumeClaim
)

// reserve returns a Reservation that is the size and shape of a pod, is Available
// on that pod's node, and is owned by the pods of its app.
func reserve(name string, like *kube.Pod, edits ...func(*room)) *room {
	spec := like.Spec
	spec.NodeName = ""
	r := with(&room{
		ObjectMeta: kube.ObjectMeta{Name: name, UID: name, CreationTimestamp: kube.At(now)},
		Spec: reservation.Spec{
			Template: &kube.PodTemplateSpec{ObjectMeta: kube.ObjectMeta{Namespace: like.Namespace, Labels: like.Labels}, Spec: spec},
			Owners:   []reservation.Owner{{Controller: &reservation.Controller{UID: like.Controller().UID}}},
		},
	}, edits...)
	if like.Spec.NodeName == "" {
		return r
	}
	return reservation.Bind(r, like.Spec.NodeName, now)
}

func reusable(r *room) { r.Spec.AllocateOnce = new(false) }

func restricted(r *room) { r.Spec.AllocatePolicy = reservation.Restricted }

func ordered(n string) func(*room) {
	return func(r *room) { r.Labels = pairs(reservation.LabelOrder + "=" + n) }
}

func bound(name string, edits ...func(*claim)) *claim {
	return with(&claim{
		ObjectMeta: kube.ObjectMeta{Namespace: "default", Name: name},
		Spec:       kube.PersistentVolumeClaimSpec{VolumeName: name},
	}, edits...)
}

func exclusive(c *claim) { c.Spec.AccessModes = []string{"ReadWriteOncePod"} }

func disk(name, labels string, reach *kube.NodeSelector) *kube.PersistentVolume {
	return &kube.PersistentVolume{
		ObjectMeta: kube.ObjectMeta{Name: name, Labels: pairs(labels)},
		Spec:       kube.PersistentVolumeSpec{NodeAffinity: &kube.VolumeNodeAffinity{Required: reach}},
	}
}

func namespace(name, labels string) *kube.Namespace {
	return &kube.Namespace{ObjectMeta: kube.ObjectMeta{Name: name, Labels: pairs(labels)}}
}

func names[T kube.Object](objects iter.Seq[T]) (list []string) {
	for obj := range objects {
		list = append(list, obj.Meta().Name)
	}
	return list
}

// rules lists the rule that each node breaks, with "ok" for a node that fits.
func rules(f *cluster.Fit) string {
	var list []string
	for _, v := range f.All() {
		list = append(list, strings.Replace(v.Rule().String(), "None", "ok", 1))
	}
	return strings.Join(list, " ")
}

func nominee(f *cluster.Fit, node string) string {
	if r := f.Nominate(node); r != nil {
		return r.Name
	}
	return ""
}

func best(f *cluster.Fit) string {
	if n := f.Best(); n != nil {
		return n.Name
	}
	return ""
}

func nominatedTo(node string) edit { return func(p *kube.Pod) { p.Status.NominatedNodeName = node } }

func ranked(priority int32) edit { return func(p *kube.Pod) { p.Spec.Priority = &priority } }

// csiDisk is a volume of the driver "csi".
func csiDisk(name, handle string) *kube.PersistentVolume {
	return with(disk(name, "", nil), func(v *kube.PersistentVolume) {
		v.Spec.CSI = &kube.CSIPersistentVolumeSource{Driver: "csi", VolumeHandle: handle}
	})
}

func attaches(node, driver string, most int32) *kube.CSINode {
	return &kube.CSINode{
		ObjectMeta: kube.ObjectMeta{Name: node},
		Spec:       kube.CSINodeSpec{Drivers: []kube.CSINodeDriver{{Name: driver, Allocatable: &kube.VolumeNodeResources{Count: &most}}}},
	}
}
