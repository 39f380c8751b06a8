package migration

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// resourceOf says where the API server keeps a kind, and makes an empty object of it.
func resourceOf(kind string) (apiVersion, plural string, empty func() kube.Object) {
	workload := func() kube.Object { return new(kube.Workload) }
	switch kind {
	case kube.KindPod:
		return "v1", "pods", func() kube.Object { return new(kube.Pod) }
	case kube.KindNode:
		return "v1", "nodes", func() kube.Object { return new(kube.Node) }
	case kube.KindNamespace:
		return "v1", "namespaces", func() kube.Object { return new(kube.Namespace) }
	case kube.KindService:
		return "v1", "services", func() kube.Object { return new(kube.Service) }
	case kube.KindPersistentVolume:
		return "v1", "persistentvolumes", func() kube.Object { return new(kube.PersistentVolume) }
	case kube.KindPersistentVolumeClaim:
		return "v1", "persistentvolumeclaims", func() kube.Object { return new(kube.PersistentVolumeClaim) }
	case kube.KindReplicationController:
		return "v1", "replicationcontrollers", workload
	case kube.KindDeployment:
		return "apps/v1", "deployments", workload
	case kube.KindReplicaSet:
		return "apps/v1", "replicasets", workload
	case kube.KindStatefulSet:
		return "apps/v1", "statefulsets", workload
	case kube.KindDaemonSet:
		return "apps/v1", "daemonsets", workload
	case kube.KindJob:
		return "batch/v1", "jobs", workload
	case "CloneSet":
		return kruise + "/v1alpha1", "clonesets", workload
	case kube.KindPodDisruptionBudget:
		return "policy/v1", "poddisruptionbudgets", func() kube.Object { return new(kube.PodDisruptionBudget) }
	case kube.KindCSINode:
		return "storage.k8s.io/v1", "csinodes", func() kube.Object { return new(kube.CSINode) }
	case kube.KindPriorityClass:
		return "scheduling.k8s.io/v1", "priorityclasses", func() kube.Object { return new(kube.PriorityClass) }
	case reservation.Kind:
		return reservation.APIVersion, "reservations", func() kube.Object { return new(reservation.Reservation) }
	case Kind:
		return APIVersion, "podmigrationjobs", func() kube.Object { return new(Job) }
	}
	return "", "", nil
}

const kruise = "apps.kruise.io"

func groupOf(apiVersion string) string {
	if group, _, ok := strings.Cut(apiVersion, "/"); ok {
		return group
	}
	return ""
}

// NewObject returns an empty object to decode into, or nil for a kind that
// podmove does not use. A kind of the same name in another API group, such as
// Knative's Service, is not ours. An empty apiVersion stands for the usual one.
func NewObject(apiVersion, kind string) kube.Object {
	usual, _, empty := resourceOf(kind)
	group := groupOf(apiVersion)
	if empty != nil && (apiVersion == "" || group == groupOf(usual) || group == kruise && kind == kube.KindStatefulSet) {
		return empty()
	}
	return nil
}

// Decode reads one object from the API server's JSON. The error names the object
// and the field. A job with a malformed ttl or template still decodes: see [Job.Validate].
func Decode(data []byte) (kube.Object, error) {
	var head struct {
		kube.TypeMeta
		Metadata struct{ Namespace, Name string }
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return nil, explainJSON(err)
	}
	object := NewObject(head.APIVersion, head.Kind)
	if object == nil {
		return nil, fmt.Errorf("kind %q of %q is not one that podmove uses", head.Kind, head.APIVersion)
	}
	if err := json.Unmarshal(data, object); err != nil {
		key := kube.Key{Kind: head.Kind, Namespace: head.Metadata.Namespace, Name: head.Metadata.Name}
		return nil, fmt.Errorf("%v: %w", key, explainJSON(err))
	}
	return object, nil
}

// explainJSON words a type error by the field's path, without Go's type names.
func explainJSON(err error) error {
	e, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok || e.Field == "" {
		return err
	}
	return fmt.Errorf("%s: cannot read %s as %s", strings.TrimPrefix(e.Field, "Policy."), e.Value, e.Type)
}

// pathOf is the URL path of an object or, without a name, of its collection.
func pathOf(key kube.Key, subresource string) string {
	apiVersion, plural, _ := resourceOf(key.Kind)
	root, scope, slash := "/apis/", "", ""
	if apiVersion == "v1" {
		root = "/api/"
	}
	if key.Namespace != "" {
		scope = "/namespaces/"
	}
	if key.Name != "" {
		slash = "/"
	}
	return root + apiVersion + scope + url.PathEscape(key.Namespace) + "/" + plural + slash + url.PathEscape(key.Name) + subresource
}
