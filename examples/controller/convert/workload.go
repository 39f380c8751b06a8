package convert

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/podmove/podmove/migration/kube"
)

func deployment(d *appsv1.Deployment) *kube.Workload {
	return &kube.Workload{
		TypeMeta:   kube.TypeMeta{APIVersion: "apps/v1", Kind: kube.KindDeployment},
		ObjectMeta: objectMeta(&d.ObjectMeta),
		Spec: kube.WorkloadSpec{
			Replicas: d.Spec.Replicas, Selector: labelSelector(d.Spec.Selector), Template: podTemplate(&d.Spec.Template),
			MinReadySeconds: d.Spec.MinReadySeconds, Paused: d.Spec.Paused,
			Strategy: kube.DeploymentStrategy{
				Type: string(d.Spec.Strategy.Type),
				RollingUpdate: optional(d.Spec.Strategy.RollingUpdate, func(u *appsv1.RollingUpdateDeployment) kube.RollingUpdateDeployment {
					return kube.RollingUpdateDeployment{
						MaxSurge: optional(u.MaxSurge, intOrPercent), MaxUnavailable: optional(u.MaxUnavailable, intOrPercent),
					}
				}),
			},
		},
		Status: kube.WorkloadStatus{
			ObservedGeneration: d.Status.ObservedGeneration, Replicas: d.Status.Replicas, UpdatedReplicas: d.Status.UpdatedReplicas,
			ReadyReplicas: d.Status.ReadyReplicas, AvailableReplicas: d.Status.AvailableReplicas,
		},
	}
}

func replicaSet(r *appsv1.ReplicaSet) *kube.Workload {
	return &kube.Workload{
		TypeMeta:   kube.TypeMeta{APIVersion: "apps/v1", Kind: kube.KindReplicaSet},
		ObjectMeta: objectMeta(&r.ObjectMeta),
		Spec: kube.WorkloadSpec{
			Replicas: r.Spec.Replicas, Selector: labelSelector(r.Spec.Selector), Template: podTemplate(&r.Spec.Template),
			MinReadySeconds: r.Spec.MinReadySeconds,
		},
		Status: kube.WorkloadStatus{
			ObservedGeneration: r.Status.ObservedGeneration, Replicas: r.Status.Replicas,
			ReadyReplicas: r.Status.ReadyReplicas, AvailableReplicas: r.Status.AvailableReplicas,
		},
	}
}

func replicationController(r *corev1.ReplicationController) *kube.Workload {
	w := &kube.Workload{
		TypeMeta:   kube.TypeMeta{APIVersion: "v1", Kind: kube.KindReplicationController},
		ObjectMeta: objectMeta(&r.ObjectMeta),
		Spec:       kube.WorkloadSpec{Replicas: r.Spec.Replicas, Template: podTemplate(r.Spec.Template), MinReadySeconds: r.Spec.MinReadySeconds},
		Status: kube.WorkloadStatus{
			ObservedGeneration: r.Status.ObservedGeneration, Replicas: r.Status.Replicas,
			ReadyReplicas: r.Status.ReadyReplicas, AvailableReplicas: r.Status.AvailableReplicas,
		},
	}
	if len(r.Spec.Selector) > 0 { // a plain map, which the library does not model: see [kube.Workload.Selector]
		w.Spec.Selector = new(kube.LabelSelector)
	}
	return w
}

func statefulSet(s *appsv1.StatefulSet) *kube.Workload {
	var ordinals kube.StatefulSetOrdinals
	if s.Spec.Ordinals != nil {
		ordinals.Start = s.Spec.Ordinals.Start
	}
	return &kube.Workload{
		TypeMeta:   kube.TypeMeta{APIVersion: "apps/v1", Kind: kube.KindStatefulSet},
		ObjectMeta: objectMeta(&s.ObjectMeta),
		Spec: kube.WorkloadSpec{
			Replicas: s.Spec.Replicas, Selector: labelSelector(s.Spec.Selector), Template: podTemplate(&s.Spec.Template),
			MinReadySeconds: s.Spec.MinReadySeconds, PodManagementPolicy: string(s.Spec.PodManagementPolicy), Ordinals: ordinals,
		},
		Status: kube.WorkloadStatus{
			ObservedGeneration: s.Status.ObservedGeneration, Replicas: s.Status.Replicas, UpdatedReplicas: s.Status.UpdatedReplicas,
			ReadyReplicas: s.Status.ReadyReplicas, AvailableReplicas: s.Status.AvailableReplicas,
		},
	}
}

func daemonSet(d *appsv1.DaemonSet) *kube.Workload {
	return &kube.Workload{
		TypeMeta:   kube.TypeMeta{APIVersion: "apps/v1", Kind: kube.KindDaemonSet},
		ObjectMeta: objectMeta(&d.ObjectMeta),
		Spec: kube.WorkloadSpec{
			Selector: labelSelector(d.Spec.Selector), Template: podTemplate(&d.Spec.Template), MinReadySeconds: d.Spec.MinReadySeconds,
		},
		Status: kube.WorkloadStatus{ObservedGeneration: d.Status.ObservedGeneration, DesiredNumberScheduled: d.Status.DesiredNumberScheduled},
	}
}

func batchJob(j *batchv1.Job) *kube.Workload {
	return &kube.Workload{
		TypeMeta:   kube.TypeMeta{APIVersion: "batch/v1", Kind: kube.KindJob},
		ObjectMeta: objectMeta(&j.ObjectMeta),
		Spec: kube.WorkloadSpec{
			Parallelism: j.Spec.Parallelism, Selector: labelSelector(j.Spec.Selector), Template: podTemplate(&j.Spec.Template),
			BackoffLimit: j.Spec.BackoffLimit, BackoffLimitPerIndex: j.Spec.BackoffLimitPerIndex,
			PodFailurePolicy: optional(j.Spec.PodFailurePolicy, func(p *batchv1.PodFailurePolicy) kube.PodFailurePolicy {
				return kube.PodFailurePolicy{Rules: each(p.Rules, failureRule)}
			}),
		},
		Status: kube.WorkloadStatus{Failed: j.Status.Failed},
	}
}

func failureRule(r *batchv1.PodFailurePolicyRule) kube.PodFailurePolicyRule {
	return kube.PodFailurePolicyRule{
		Action: string(r.Action),
		OnPodConditions: each(r.OnPodConditions, func(c *batchv1.PodFailurePolicyOnPodConditionsPattern) kube.Condition {
			return kube.Condition{Type: string(c.Type), Status: kube.ConditionStatus(c.Status)}
		}),
	}
}
