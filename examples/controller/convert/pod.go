package convert

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/podmove/podmove/migration/kube"
)

// Pod converts a pod. Nil gives nil.
func Pod(p *corev1.Pod) *kube.Pod {
	if p == nil {
		return nil
	}
	return &kube.Pod{
		TypeMeta:   kube.TypeMeta{APIVersion: "v1", Kind: kube.KindPod},
		ObjectMeta: objectMeta(&p.ObjectMeta),
		Spec:       podSpec(&p.Spec),
		Status: kube.PodStatus{
			Phase:                 kube.PodPhase(p.Status.Phase),
			Conditions:            each(p.Status.Conditions, podCondition),
			StartTime:             instant(p.Status.StartTime),
			QOSClass:              kube.QOSClass(p.Status.QOSClass),
			NominatedNodeName:     p.Status.NominatedNodeName,
			ContainerStatuses:     each(p.Status.ContainerStatuses, containerStatus),
			InitContainerStatuses: each(p.Status.InitContainerStatuses, containerStatus),
		},
	}
}

func podTemplate(t *corev1.PodTemplateSpec) kube.PodTemplateSpec {
	if t == nil {
		return kube.PodTemplateSpec{}
	}
	return kube.PodTemplateSpec{ObjectMeta: objectMeta(&t.ObjectMeta), Spec: podSpec(&t.Spec)}
}

func podSpec(s *corev1.PodSpec) kube.PodSpec {
	return kube.PodSpec{
		NodeName:       s.NodeName,
		SchedulerName:  s.SchedulerName,
		Containers:     each(s.Containers, container),
		InitContainers: each(s.InitContainers, container),
		Resources:      optional(s.Resources, requirements),
		Overhead:       resourceList(s.Overhead),
		ResourceClaims: each(s.ResourceClaims, func(c *corev1.PodResourceClaim) kube.PodResourceClaim {
			return kube.PodResourceClaim{Name: c.Name}
		}),
		Volumes:                   each(s.Volumes, volume),
		NodeSelector:              s.NodeSelector,
		Affinity:                  optional(s.Affinity, affinity),
		Tolerations:               each(s.Tolerations, toleration),
		TopologySpreadConstraints: each(s.TopologySpreadConstraints, spread),
		SchedulingGates: each(s.SchedulingGates, func(g *corev1.PodSchedulingGate) kube.PodSchedulingGate {
			return kube.PodSchedulingGate(*g)
		}),
		Priority:                      s.Priority,
		PriorityClassName:             s.PriorityClassName,
		PreemptionPolicy:              text(s.PreemptionPolicy),
		RestartPolicy:                 string(s.RestartPolicy),
		TerminationGracePeriodSeconds: s.TerminationGracePeriodSeconds,
		HostNetwork:                   s.HostNetwork,
	}
}

func container(c *corev1.Container) kube.Container {
	return kube.Container{
		Name: c.Name, Image: c.Image, Resources: requirements(&c.Resources), RestartPolicy: text(c.RestartPolicy),
		Ports: each(c.Ports, func(p *corev1.ContainerPort) kube.ContainerPort {
			return kube.ContainerPort{ContainerPort: p.ContainerPort, HostPort: p.HostPort, HostIP: p.HostIP, Protocol: string(p.Protocol)}
		}),
	}
}

func requirements(r *corev1.ResourceRequirements) kube.ResourceRequirements {
	return kube.ResourceRequirements{Requests: resourceList(r.Requests), Limits: resourceList(r.Limits)}
}

func volume(v *corev1.Volume) kube.Volume {
	return kube.Volume{
		Name:                  v.Name,
		PersistentVolumeClaim: (*kube.PersistentVolumeClaimVolumeSource)(v.PersistentVolumeClaim),
		EmptyDir: optional(v.EmptyDir, func(d *corev1.EmptyDirVolumeSource) kube.EmptyDirVolumeSource {
			return kube.EmptyDirVolumeSource{Medium: string(d.Medium)}
		}),
		HostPath: optional(v.HostPath, func(h *corev1.HostPathVolumeSource) kube.HostPathVolumeSource {
			return kube.HostPathVolumeSource{Path: h.Path}
		}),
		Ephemeral:            present(v.Ephemeral),
		GCEPersistentDisk:    present(v.GCEPersistentDisk),
		AWSElasticBlockStore: present(v.AWSElasticBlockStore),
		AzureDisk:            present(v.AzureDisk),
		Cinder:               present(v.Cinder),
		PortworxVolume:       present(v.PortworxVolume),
		RBD:                  present(v.RBD),
		ISCSI:                present(v.ISCSI),
	}
}

// present keeps only that a source is there.
func present[T any](source *T) *struct{} {
	return optional(source, func(*T) struct{} { return struct{}{} })
}

func podCondition(c *corev1.PodCondition) kube.Condition {
	return kube.Condition{
		Type: string(c.Type), Status: kube.ConditionStatus(c.Status), Reason: c.Reason, Message: c.Message,
		LastProbeTime: instant(&c.LastProbeTime), LastTransitionTime: instant(&c.LastTransitionTime),
	}
}

func containerStatus(s *corev1.ContainerStatus) kube.ContainerStatus {
	return kube.ContainerStatus{
		Name: s.Name, RestartCount: s.RestartCount,
		AllocatedResources: resourceList(s.AllocatedResources), Resources: optional(s.Resources, requirements),
	}
}
