// Package convert turns the objects of k8s.io/api into podmove's, field by field.
//
// The result is what [migration.Decode] gives for the object's JSON, at a fraction
// of the cost. It shares maps, slices and pointers with the input, so change
// neither afterwards. Objects from an informer are under that rule already.
package convert

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

// Object converts any kind that podmove uses. Jobs, Reservations and other custom
// resources come as [unstructured.Unstructured], and those do go through JSON.
// The error is for one of them that is malformed, for another kind, or for nil.
func Object(object runtime.Object) (kube.Object, error) {
	switch o := object.(type) {
	case *corev1.Pod:
		return with(o, Pod)
	case *corev1.Node:
		return with(o, Node)
	case *corev1.Namespace:
		return with(o, namespace)
	case *corev1.Service:
		return with(o, service)
	case *corev1.PersistentVolume:
		return with(o, persistentVolume)
	case *corev1.PersistentVolumeClaim:
		return with(o, claim)
	case *corev1.ReplicationController:
		return with(o, replicationController)
	case *appsv1.Deployment:
		return with(o, deployment)
	case *appsv1.ReplicaSet:
		return with(o, replicaSet)
	case *appsv1.StatefulSet:
		return with(o, statefulSet)
	case *appsv1.DaemonSet:
		return with(o, daemonSet)
	case *batchv1.Job:
		return with(o, batchJob)
	case *policyv1.PodDisruptionBudget:
		return with(o, budget)
	case *schedulingv1.PriorityClass:
		return with(o, priorityClass)
	case *storagev1.CSINode:
		return with(o, csiNode)
	case *unstructured.Unstructured:
		if o != nil {
			return decode(o)
		}
	}
	return nil, fmt.Errorf("cannot convert %T: it is nil, or not a kind that podmove uses", object)
}

func with[In any, Out kube.Object](in *In, convert func(*In) Out) (kube.Object, error) {
	if in == nil {
		return nil, fmt.Errorf("cannot convert a nil %T", in)
	}
	return convert(in), nil
}

func decode(u *unstructured.Unstructured) (kube.Object, error) {
	data, err := u.MarshalJSON()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", u.GetKind(), u.GetName(), err)
	}
	return migration.Decode(data)
}

// each converts a list. An empty one becomes nil, as it does when JSON omits it.
func each[In, Out any](in []In, convert func(*In) Out) []Out {
	if len(in) == 0 {
		return nil
	}
	out := make([]Out, len(in))
	for i := range in {
		out[i] = convert(&in[i])
	}
	return out
}

// optional converts what a pointer points to, if anything.
func optional[In, Out any](in *In, convert func(*In) Out) *Out {
	if in == nil {
		return nil
	}
	return new(convert(in))
}

// text is an optional string, with "" for none.
func text[S ~string](s *S) string {
	if s == nil {
		return ""
	}
	return string(*s)
}
