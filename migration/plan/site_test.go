package plan_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/podmove/podmove/internal/testenv"
	"github.com/podmove/podmove/migration/kube"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var now = time.Date(2026, time.June, 1, 12, 0, 0, 0, time.UTC)

const (
	hostname = "kubernetes.io/hostname"
	zone     = "topology.kubernetes.io/zone"
	bare     = "" // as a kind of workload
)

// A site is a cluster under construction.
type site struct {
	objects []kube.Object
	nodes   []*kube.Node
	apps    []*app
}

func (s *site) add(o kube.Object) {
	meta := o.Meta()
	meta.UID, meta.CreationTimestamp = "uid-"+o.Key().Kind+"-"+meta.Name, kube.At(now.Add(-time.Hour))
	s.objects = append(s.objects, o)
}

func resources(milliCPU, mebibytes int) kube.ResourceList {
	return kube.ResourceList{"cpu": kube.Milli(int64(milliCPU)), "memory": kube.Units(int64(mebibytes) << 20)}
}

func (s *site) node(name, inZone string, milliCPU int) *kube.Node {
	n := &kube.Node{ObjectMeta: kube.ObjectMeta{Name: name, Labels: map[string]string{hostname: name, zone: inZone}}}
	n.Status.Allocatable = resources(milliCPU, 64<<10)
	n.Status.Allocatable["pods"] = kube.Units(110)
	n.Status.Conditions = ready()
	s.add(n)
	s.nodes = append(s.nodes, n)
	return n
}

func ready() []kube.Condition {
	return []kube.Condition{{Type: "Ready", Status: kube.ConditionTrue, LastTransitionTime: kube.At(now.Add(-time.Hour))}}
}

// An app is a workload and its pods.
type app struct {
	site     *site
	name     string
	template kube.PodTemplateSpec
	owners   []*kube.Workload // outermost first
	pods     []*kube.Pod
}

// An option changes a pod template.
type option func(*kube.PodTemplateSpec)

func (s *site) app(kind, name string, milliCPU int, options ...option) *app {
	a := &app{site: s, name: name}
	s.apps = append(s.apps, a)
	a.template.Labels = map[string]string{"app": name}
	a.template.Spec = kube.PodSpec{SchedulerName: "koord-scheduler", Containers: []kube.Container{
		{Name: "main", Image: "app:1", Resources: kube.ResourceRequirements{Requests: resources(milliCPU, 64)}},
	}}
	for _, o := range options {
		o(&a.template)
	}
	if kind != bare {
		a.own(kind, name)
	}
	if kind == kube.KindDeployment {
		a.template.Labels = maps.Clone(a.template.Labels)
		a.template.Labels["pod-template-hash"] = "5d9c"
		a.own(kube.KindReplicaSet, name+"-5d9c")
	}
	return a
}

func (a *app) own(kind, name string) {
	w := &kube.Workload{
		TypeMeta:   kube.TypeMeta{APIVersion: "apps/v1", Kind: kind},
		ObjectMeta: kube.ObjectMeta{Namespace: "shop", Name: name, OwnerReferences: a.references()},
		Spec:       kube.WorkloadSpec{Replicas: new(int32), Selector: &kube.LabelSelector{MatchLabels: a.template.Labels}, Template: a.template},
	}
	w.Spec.Parallelism = w.Spec.Replicas
	a.site.add(w)
	a.owners = append(a.owners, w)
}

func (a *app) references() []kube.OwnerReference {
	if len(a.owners) == 0 {
		return nil
	}
	w := a.owners[len(a.owners)-1]
	return []kube.OwnerReference{{APIVersion: w.APIVersion, Kind: w.Kind, Name: w.Name, UID: w.UID, Controller: new(true)}}
}

// next is the pod that on would add.
func (a *app) next() *kube.Pod {
	return &kube.Pod{Spec: a.template.Spec, ObjectMeta: kube.ObjectMeta{
		Namespace: "shop", Name: fmt.Sprint(a.name, "-", len(a.pods)),
		Labels: a.template.Labels, Annotations: a.template.Annotations, OwnerReferences: a.references(),
	}}
}

// on adds a Ready replica on each node, or a pending one for "".
func (a *app) on(nodes ...string) *app {
	for _, node := range nodes {
		p := a.next()
		p.Spec.NodeName, p.Status.Phase = node, kube.PodPending
		if node != "" {
			p.Status = kube.PodStatus{Phase: kube.PodRunning, Conditions: ready(), StartTime: kube.At(now.Add(-time.Hour))}
		}
		a.site.add(p)
		a.pods = append(a.pods, p)
		for _, w := range a.owners {
			*w.Spec.Replicas++
		}
	}
	return a
}

func (a *app) budget(minAvailable int32) {
	a.site.add(&kube.PodDisruptionBudget{
		ObjectMeta: kube.ObjectMeta{Namespace: "shop", Name: a.name},
		Spec:       kube.PodDisruptionBudgetSpec{Selector: ofApp(a.name), MinAvailable: new(kube.Int(minAvailable))},
	})
}

// volume gives the newest pod a claim that can be mounted only in one zone.
func (a *app) volume(inZone string) *app {
	p := a.pods[len(a.pods)-1]
	name := "data-" + p.Name
	p.Spec.Volumes = []kube.Volume{{Name: "data", PersistentVolumeClaim: &kube.PersistentVolumeClaimVolumeSource{ClaimName: name}}}
	a.site.add(&kube.PersistentVolumeClaim{
		ObjectMeta: kube.ObjectMeta{Namespace: "shop", Name: name},
		Spec:       kube.PersistentVolumeClaimSpec{VolumeName: name, AccessModes: []string{"ReadWriteOnce"}},
		Status:     kube.PersistentVolumeClaimStatus{Phase: "Bound"},
	})
	within := kube.NodeSelectorTerm{MatchExpressions: []kube.NodeSelectorRequirement{{Key: zone, Operator: kube.NodeSelectorOpIn, Values: []string{inZone}}}}
	a.site.add(&kube.PersistentVolume{
		ObjectMeta: kube.ObjectMeta{Name: name},
		Spec: kube.PersistentVolumeSpec{
			CSI:          &kube.CSIPersistentVolumeSource{Driver: "disks", VolumeHandle: name},
			NodeAffinity: &kube.VolumeNodeAffinity{Required: &kube.NodeSelector{Terms: []kube.NodeSelectorTerm{within}}},
		},
	})
	return a
}

// attaches limits the volumes of a node.
func (s *site) attaches(node string, count int32) {
	s.add(&kube.CSINode{
		ObjectMeta: kube.ObjectMeta{Name: node},
		Spec:       kube.CSINodeSpec{Drivers: []kube.CSINodeDriver{{Name: "disks", Allocatable: &kube.VolumeNodeResources{Count: &count}}}},
	})
}

func ofApp(name string) *kube.LabelSelector {
	return &kube.LabelSelector{MatchLabels: map[string]string{"app": name}}
}

func stock(t *kube.PodTemplateSpec) { t.Spec.SchedulerName = "" }

func toleratesAll(t *kube.PodTemplateSpec) {
	t.Spec.Tolerations = []kube.Toleration{{Operator: kube.TolerationOpExists}}
}

func device(t *kube.PodTemplateSpec) { t.Spec.ResourceClaims = []kube.PodResourceClaim{{Name: "gpu"}} }

func memory(mebibytes int) option { return request("memory", int64(mebibytes)<<20) }

func request(name string, units int64) option {
	return func(t *kube.PodTemplateSpec) { t.Spec.Containers[0].Resources.Requests[name] = kube.Units(units) }
}

func annotated(key, value string) option {
	return func(t *kube.PodTemplateSpec) { t.Annotations = map[string]string{key: value} }
}

func inZone(name string) option {
	return func(t *kube.PodTemplateSpec) { t.Spec.NodeSelector = map[string]string{zone: name} }
}

func port(n int32) option {
	return func(t *kube.PodTemplateSpec) {
		t.Spec.Containers[0].Ports = []kube.ContainerPort{{ContainerPort: n, HostPort: n}}
	}
}

func term(app, key string) *kube.PodAffinity {
	return &kube.PodAffinity{Required: []kube.PodAffinityTerm{{LabelSelector: ofApp(app), TopologyKey: key}}}
}

// avoidsAnywhere says the same as avoids by other means.
func avoidsAnywhere(app, key string) option {
	return func(t *kube.PodTemplateSpec) {
		avoids(app, key)(t)
		term := &t.Spec.Affinity.PodAntiAffinity.Required[0]
		term.NamespaceSelector = new(kube.LabelSelector)
		term.LabelSelector = &kube.LabelSelector{MatchExpressions: []kube.LabelSelectorRequirement{{Key: "app", Operator: "In", Values: []string{app, "none"}}}}
	}
}

func avoids(app, key string) option {
	return func(t *kube.PodTemplateSpec) { t.Spec.Affinity = &kube.Affinity{PodAntiAffinity: term(app, key)} }
}

func near(app string) option {
	return func(t *kube.PodTemplateSpec) { t.Spec.Affinity = &kube.Affinity{PodAffinity: term(app, zone)} }
}

func spread(key string, maxSkew int32) option {
	return func(t *kube.PodTemplateSpec) {
		if slices.ContainsFunc(t.Spec.TopologySpreadConstraints, func(c kube.TopologySpreadConstraint) bool { return c.TopologyKey == key }) {
			return
		}
		t.Spec.TopologySpreadConstraints = append(t.Spec.TopologySpreadConstraints, kube.TopologySpreadConstraint{
			MaxSkew: maxSkew, TopologyKey: key, WhenUnsatisfiable: kube.DoNotSchedule, LabelSelector: ofApp(t.Labels["app"]),
		})
	}
}
