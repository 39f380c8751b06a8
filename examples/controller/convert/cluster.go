package convert

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/podmove/podmove/migration/kube"
)

// Node converts a node. Nil gives nil.
func Node(n *corev1.Node) *kube.Node {
	if n == nil {
		return nil
	}
	return &kube.Node{
		TypeMeta:   kube.TypeMeta{APIVersion: "v1", Kind: kube.KindNode},
		ObjectMeta: objectMeta(&n.ObjectMeta),
		Spec: kube.NodeSpec{
			Unschedulable: n.Spec.Unschedulable,
			Taints: each(n.Spec.Taints, func(t *corev1.Taint) kube.Taint {
				return kube.Taint{Key: t.Key, Value: t.Value, Effect: kube.TaintEffect(t.Effect)}
			}),
		},
		Status: kube.NodeStatus{
			Capacity: resourceList(n.Status.Capacity), Allocatable: resourceList(n.Status.Allocatable),
			Conditions: each(n.Status.Conditions, func(c *corev1.NodeCondition) kube.Condition {
				return kube.Condition{
					Type: string(c.Type), Status: kube.ConditionStatus(c.Status), Reason: c.Reason, Message: c.Message,
					LastTransitionTime: instant(&c.LastTransitionTime),
				}
			}),
		},
	}
}

func namespace(n *corev1.Namespace) *kube.Namespace {
	return &kube.Namespace{TypeMeta: kube.TypeMeta{APIVersion: "v1", Kind: kube.KindNamespace}, ObjectMeta: objectMeta(&n.ObjectMeta)}
}

func service(s *corev1.Service) *kube.Service {
	return &kube.Service{
		TypeMeta:   kube.TypeMeta{APIVersion: "v1", Kind: kube.KindService},
		ObjectMeta: objectMeta(&s.ObjectMeta),
		Spec:       kube.ServiceSpec{Selector: s.Spec.Selector},
	}
}

func priorityClass(c *schedulingv1.PriorityClass) *kube.PriorityClass {
	return &kube.PriorityClass{
		TypeMeta:   kube.TypeMeta{APIVersion: "scheduling.k8s.io/v1", Kind: kube.KindPriorityClass},
		ObjectMeta: objectMeta(&c.ObjectMeta),
		Value:      c.Value, GlobalDefault: c.GlobalDefault,
	}
}

func persistentVolume(v *corev1.PersistentVolume) *kube.PersistentVolume {
	return &kube.PersistentVolume{
		TypeMeta:   kube.TypeMeta{APIVersion: "v1", Kind: kube.KindPersistentVolume},
		ObjectMeta: objectMeta(&v.ObjectMeta),
		Spec: kube.PersistentVolumeSpec{
			NodeAffinity: optional(v.Spec.NodeAffinity, func(a *corev1.VolumeNodeAffinity) kube.VolumeNodeAffinity {
				return kube.VolumeNodeAffinity{Required: optional(a.Required, nodeSelector)}
			}),
			CSI: optional(v.Spec.CSI, func(c *corev1.CSIPersistentVolumeSource) kube.CSIPersistentVolumeSource {
				return kube.CSIPersistentVolumeSource{Driver: c.Driver, VolumeHandle: c.VolumeHandle}
			}),
			GCEPersistentDisk:    present(v.Spec.GCEPersistentDisk),
			AWSElasticBlockStore: present(v.Spec.AWSElasticBlockStore),
			AzureDisk:            present(v.Spec.AzureDisk),
			Cinder:               present(v.Spec.Cinder),
			PortworxVolume:       present(v.Spec.PortworxVolume),
		},
	}
}

func csiNode(n *storagev1.CSINode) *kube.CSINode {
	return &kube.CSINode{
		TypeMeta:   kube.TypeMeta{APIVersion: "storage.k8s.io/v1", Kind: kube.KindCSINode},
		ObjectMeta: objectMeta(&n.ObjectMeta),
		Spec: kube.CSINodeSpec{Drivers: each(n.Spec.Drivers, func(d *storagev1.CSINodeDriver) kube.CSINodeDriver {
			return kube.CSINodeDriver{Name: d.Name, Allocatable: (*kube.VolumeNodeResources)(d.Allocatable)}
		})},
	}
}

func claim(c *corev1.PersistentVolumeClaim) *kube.PersistentVolumeClaim {
	return &kube.PersistentVolumeClaim{
		TypeMeta:   kube.TypeMeta{APIVersion: "v1", Kind: kube.KindPersistentVolumeClaim},
		ObjectMeta: objectMeta(&c.ObjectMeta),
		Spec: kube.PersistentVolumeClaimSpec{
			AccessModes:      each(c.Spec.AccessModes, text),
			StorageClassName: c.Spec.StorageClassName, VolumeName: c.Spec.VolumeName,
		},
		Status: kube.PersistentVolumeClaimStatus{Phase: string(c.Status.Phase)},
	}
}

func budget(b *policyv1.PodDisruptionBudget) *kube.PodDisruptionBudget {
	status := &kube.PodDisruptionBudgetStatus{
		ObservedGeneration: b.Status.ObservedGeneration, DisruptionsAllowed: b.Status.DisruptionsAllowed,
		CurrentHealthy: b.Status.CurrentHealthy, DesiredHealthy: b.Status.DesiredHealthy, ExpectedPods: b.Status.ExpectedPods,
	}
	if n := len(b.Status.DisruptedPods); n > 0 {
		status.DisruptedPods = make(map[string]kube.Time, n)
		for name, at := range b.Status.DisruptedPods {
			status.DisruptedPods[name] = instant(&at)
		}
	}
	return &kube.PodDisruptionBudget{
		TypeMeta:   kube.TypeMeta{APIVersion: "policy/v1", Kind: kube.KindPodDisruptionBudget},
		ObjectMeta: objectMeta(&b.ObjectMeta),
		Spec: kube.PodDisruptionBudgetSpec{
			Selector:     labelSelector(b.Spec.Selector),
			MinAvailable: optional(b.Spec.MinAvailable, intOrPercent), MaxUnavailable: optional(b.Spec.MaxUnavailable, intOrPercent),
			UnhealthyPodEvictionPolicy: text(b.Spec.UnhealthyPodEvictionPolicy),
		},
		Status: status,
	}
}
