package migrationtest

import (
	"cmp"
	"fmt"
	"time"

	"pgregory.net/rapid"

	"github.com/podmove/podmove/migration/kube"
)

// A workload is the choices from which a controller and its pods are built.
type workload struct {
	kind      string // empty for pods without a controller
	namespace string
	name      string
	replicas  int32
	template  kube.PodTemplateSpec
	budget    *kube.PodDisruptionBudgetSpec
	zonal     bool   // a StatefulSet's pods have volumes that one zone can reach
	first     string // what ails its first pod

	owners []*kube.Workload // outermost first
}

func drawWorkload(t *rapid.T) *workload {
	w := &workload{
		kind:      pick(t, "kind", kube.KindDeployment, kube.KindStatefulSet, kube.KindDeployment, kube.KindReplicaSet),
		namespace: pick(t, "namespace", namespaces...),
		replicas:  pick[int32](t, "replicas", 2, 4, 3, 1, 5),
		template:  drawTemplate(t),
		zonal:     chance(t, "volumes", often),
		first:     cmp.Or(unusual(t, "terminating", rarely, "terminating"), unusual(t, "unready", seldom, "unready")),
		budget: unusual(t, "budget", often,
			&kube.PodDisruptionBudgetSpec{MaxUnavailable: new(kube.Int(1))},
			&kube.PodDisruptionBudgetSpec{MinAvailable: new(kube.Int(1))},
			&kube.PodDisruptionBudgetSpec{MinAvailable: new(kube.Percent(100))},
			&kube.PodDisruptionBudgetSpec{MaxUnavailable: new(kube.Int(0)), UnhealthyPodEvictionPolicy: "AlwaysAllow"}),
	}
	if chance(t, "bare", rarely) {
		w.kind = ""
	}
	return w
}

// named builds the workload's controllers.
func (w *workload) named(name string) *workload {
	w.name, w.template.Labels[labelApp] = name, name
	if w.kind != "" {
		w.addOwner(w.kind, name)
	}
	if w.kind == kube.KindDeployment {
		const hash = "7d4b9c"
		w.template = clone(w.template)
		w.template.Labels[labelHash] = hash
		w.addOwner(kube.KindReplicaSet, name+"-"+hash)
	}
	return w
}

func (w *workload) addOwner(kind, name string) {
	owner := &kube.Workload{
		TypeMeta:   kube.TypeMeta{APIVersion: "apps/v1", Kind: kind},
		ObjectMeta: w.dependent(kind, name, 2*time.Hour),
		Spec: kube.WorkloadSpec{
			Replicas: new(w.replicas), Selector: &kube.LabelSelector{MatchLabels: clone(w.template.Labels)}, Template: clone(w.template),
		},
	}
	w.owners = append(w.owners, owner)
}

// dependent is the metadata of an object that the innermost owner so far controls.
func (w *workload) dependent(kind, name string, age time.Duration) kube.ObjectMeta {
	m := meta(kind, w.namespace, name, age)
	m.Labels = clone(w.template.Labels)
	if len(w.owners) > 0 {
		o := w.owners[len(w.owners)-1]
		m.OwnerReferences = []kube.OwnerReference{{APIVersion: o.APIVersion, Kind: o.Kind, Name: o.Name, UID: o.UID, Controller: new(true)}}
	}
	return m
}

// pod returns a pending pod.
func (w *workload) pod(ordinal int) *kube.Pod {
	template := clone(w.template)
	pod := &kube.Pod{
		TypeMeta:   kube.TypeMeta{APIVersion: "v1", Kind: kube.KindPod},
		ObjectMeta: w.dependent(kube.KindPod, fmt.Sprintf("%s-%d", w.name, ordinal), time.Hour+time.Duration(ordinal)*time.Second),
		Spec:       template.Spec,
		Status:     kube.PodStatus{Phase: kube.PodPending},
	}
	pod.Annotations = template.Annotations
	return pod.Defaulted()
}

// mount gives a pod a volume that only its node's zone can reach, or without a
// zone only its node.
func mount(pod *kube.Pod, node *kube.Node) []kube.Object {
	key, name := labelZone, "data-"+pod.Name
	if node.Labels[key] == "" {
		key = labelHost
	}
	pod.Spec.Volumes = append(pod.Spec.Volumes, kube.Volume{Name: "data", PersistentVolumeClaim: &kube.PersistentVolumeClaimVolumeSource{ClaimName: name}})
	return []kube.Object{
		&kube.PersistentVolumeClaim{
			TypeMeta:   kube.TypeMeta{APIVersion: "v1", Kind: kube.KindPersistentVolumeClaim},
			ObjectMeta: meta(kube.KindPersistentVolumeClaim, pod.Namespace, name, 2*time.Hour),
			Spec:       kube.PersistentVolumeClaimSpec{AccessModes: []string{"ReadWriteOnce"}, VolumeName: name},
			Status:     kube.PersistentVolumeClaimStatus{Phase: "Bound"},
		},
		&kube.PersistentVolume{
			TypeMeta:   kube.TypeMeta{APIVersion: "v1", Kind: kube.KindPersistentVolume},
			ObjectMeta: meta(kube.KindPersistentVolume, "", name, 2*time.Hour),
			Spec: kube.PersistentVolumeSpec{NodeAffinity: &kube.VolumeNodeAffinity{Required: &kube.NodeSelector{Terms: []kube.NodeSelectorTerm{{
				MatchExpressions: []kube.NodeSelectorRequirement{{Key: key, Operator: kube.NodeSelectorOpIn, Values: []string{node.Labels[key]}}},
			}}}}},
		},
	}
}

func (w *workload) disruptionBudget() *kube.PodDisruptionBudget {
	b := &kube.PodDisruptionBudget{
		TypeMeta:   kube.TypeMeta{APIVersion: "policy/v1", Kind: kube.KindPodDisruptionBudget},
		ObjectMeta: meta(kube.KindPodDisruptionBudget, w.namespace, w.name, 2*time.Hour),
		Spec:       *w.budget,
	}
	b.Spec.Selector = &kube.LabelSelector{MatchLabels: map[string]string{labelApp: w.name}}
	return b
}
