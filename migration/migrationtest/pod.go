package migrationtest

import (
	"encoding/json"
	"time"

	"pgregory.net/rapid"

	"github.com/podmove/podmove/migration/kube"
)

// Pod draws a pod as the API server stores it. It may have any placement rule that
// podmove models, a sidecar, a host port, local storage or a protection; be
// pending, unready or terminating; and have any of several controllers, or none.
// It shrinks to a Ready pod of a Deployment that requests 500m of CPU.
func Pod() *rapid.Generator[*kube.Pod] {
	return rapid.Custom(func(t *rapid.T) *kube.Pod {
		w := drawWorkload(t).named(pick(t, "app", apps...))
		pod := w.pod(0)
		if node := pick(t, "node", nodeNames...); !chance(t, "pending", sometimes) {
			w.start(pod, node, 0)
		}
		return pod
	})
}

// A rule adds one thing to a pod template. Own selects the template's pods.
type rule func(spec *kube.PodSpec, own *kube.LabelSelector)

func affinityOf(spec *kube.PodSpec) *kube.Affinity {
	if spec.Affinity == nil {
		spec.Affinity = new(kube.Affinity)
	}
	return spec.Affinity
}

func apart(key string, labelKeys ...string) rule {
	return func(spec *kube.PodSpec, own *kube.LabelSelector) {
		affinityOf(spec).PodAntiAffinity = &kube.PodAffinity{Required: []kube.PodAffinityTerm{{LabelSelector: own, TopologyKey: key, MatchLabelKeys: labelKeys}}}
	}
}

func together(key string) rule {
	return func(spec *kube.PodSpec, own *kube.LabelSelector) {
		affinityOf(spec).PodAffinity = &kube.PodAffinity{Required: []kube.PodAffinityTerm{{LabelSelector: own, TopologyKey: key}}}
	}
}

func spread(key string, taints kube.NodeInclusionPolicy, labelKeys ...string) rule {
	return func(spec *kube.PodSpec, own *kube.LabelSelector) {
		spec.TopologySpreadConstraints = []kube.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: kube.DoNotSchedule, LabelSelector: own, NodeTaintsPolicy: taints, MatchLabelKeys: labelKeys,
		}}
	}
}

func requesting(cpu string) kube.ResourceRequirements {
	return kube.ResourceRequirements{Requests: kube.ResourceList{kube.ResourceCPU: kube.MustQuantity(cpu)}}
}

// drawTemplate returns a template whose labels are yet to be filled in: its rules
// select on the same map.
func drawTemplate(t *rapid.T) kube.PodTemplateSpec {
	main := kube.Container{Name: "main", Image: "example.com/app:1", Resources: requesting(pick(t, "cpu", "500m", "100m", "1", "1500m"))}
	switch unusual(t, "resources", sometimes, "none", "gpu", "port") {
	case "none":
		main.Resources = kube.ResourceRequirements{}
	case "gpu":
		main.Resources.Limits = kube.ResourceList{gpu: kube.Units(1)}
	case "port":
		main.Ports = []kube.ContainerPort{{ContainerPort: 80, HostPort: 8080}}
	}
	template := kube.PodTemplateSpec{Spec: kube.PodSpec{SchedulerName: "koord-scheduler", Priority: new(int32), Containers: []kube.Container{main}}}
	template.Labels = map[string]string{}
	spec := &template.Spec
	if chance(t, "default scheduler", rarely) {
		spec.SchedulerName = "default-scheduler"
	}
	if init := unusual(t, "init container", sometimes,
		kube.Container{Name: "setup", Image: main.Image, Resources: requesting("750m")},
		kube.Container{Name: "sidecar", Image: main.Image, Resources: requesting("100m"), RestartPolicy: "Always"}); init.Name != "" {
		spec.InitContainers = []kube.Container{init}
	}
	if selector := NodeSelector().Draw(t, "node affinity"); chance(t, "has node affinity", sometimes) && selector != nil {
		affinityOf(spec).NodeAffinity = &kube.NodeAffinity{Required: selector}
	}
	spec.NodeSelector = unusual(t, "nodeSelector", seldom, map[string]string{labelZone: zones[0]})
	spec.Tolerations = unusual(t, "tolerations", often,
		[]kube.Toleration{{Key: taintKey, Value: "batch"}}, []kube.Toleration{{Operator: kube.TolerationOpExists}})
	if add := unusual(t, "rule", often, apart(labelHost), spread(labelHost, ""), spread(labelZone, ""), apart(labelZone), together(labelZone),
		spread(labelHost, kube.NodeInclusionPolicyHonor), spread(labelZone, "", labelHash), apart(labelHost, labelHash)); add != nil {
		add(spec, &kube.LabelSelector{MatchLabels: template.Labels})
	}
	spec.Volumes = unusual(t, "emptyDir", seldom, []kube.Volume{{Name: "scratch", EmptyDir: new(kube.EmptyDirVolumeSource)}})
	spec.TerminationGracePeriodSeconds = unusual(t, "grace period", sometimes, new(int64(0)), new(int64(600)))
	template.Annotations = unusual(t, "annotation", often,
		map[string]string{"example.com/token": "not for other tenants"},
		map[string]string{annotationEvict: "true"})
	if chance(t, "protected", rarely) {
		set(&template.Annotations, "karpenter.sh/do-not-disrupt", "true")
	}
	return template
}

// clone keeps what one draw returns from sharing memory between its objects.
func clone[T any](v T) (copied T) {
	data, err := json.Marshal(v)
	if err == nil {
		err = json.Unmarshal(data, &copied)
	}
	if err != nil {
		panic(err) // of this package's own values
	}
	return copied
}

// start puts the workload's pod of this ordinal on a node.
func (w *workload) start(pod *kube.Pod, node string, ordinal int) {
	pod.Spec.NodeName = node
	pod.Status = kube.PodStatus{Phase: kube.PodRunning, StartTime: pod.CreationTimestamp, Conditions: ready(ordinal > 0 || w.first != "unready")}
	if ordinal == 0 && w.first == "terminating" {
		pod.DeletionTimestamp = kube.At(Now().Add(pod.GracePeriod()))
		pod.DeletionGracePeriodSeconds = new(int64(pod.GracePeriod() / time.Second))
	}
}
