package reservation

import (
	"fmt"

	"github.com/podmove/podmove/migration/kube"
)

// An Owner describes pods that may take a Reservation. A pod must match every
// part that is set, and within a part every field that is set.
type Owner struct {
	// Object is compared with the pod's UID, name, namespace and apiVersion.
	Object *kube.ObjectReference `json:"object,omitempty"`
	// Controller must match one of the pod's own ownerReferences.
	Controller *Controller `json:"controller,omitempty"`
	// LabelSelector is matched against the pod's labels, in any namespace.
	LabelSelector *kube.LabelSelector `json:"labelSelector,omitempty"`
}

// A Controller describes a pod's direct owner: its ReplicaSet, not its Deployment.
type Controller struct {
	// The API server requires these four keys, even when they are empty.
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
	// Controller, if set, must be set and equal in the pod's reference.
	Controller *bool `json:"controller,omitempty"`
	// Namespace is the pod's.
	Namespace string `json:"namespace,omitempty"`
}

// Owns reports whether the pod matches one of r's owners. One invalid selector
// among them shuts out every pod, as it does in the scheduler.
func (r *Reservation) Owns(pod *kube.Pod) bool {
	if r == nil || pod == nil {
		return false
	}
	for i := range r.Spec.Owners {
		if r.Spec.Owners[i].matches(pod) {
			return r.ownersFlaw() == nil
		}
	}
	return false
}

func (r *Reservation) ownersFlaw() error {
	for i, o := range r.Spec.Owners {
		if o.LabelSelector != nil {
			if err := o.LabelSelector.Validate(); err != nil {
				return fmt.Errorf("spec.owners[%d].labelSelector: %w", i, err)
			}
		}
	}
	return nil
}

func (o *Owner) matches(pod *kube.Pod) bool {
	if o.Object != nil && !refersTo(o.Object, pod) {
		return false
	}
	if o.Controller != nil && !o.Controller.owns(pod) {
		return false
	}
	return o.LabelSelector == nil || o.LabelSelector.Matches(pod.Labels)
}

func refersTo(ref *kube.ObjectReference, pod *kube.Pod) bool {
	return allows(ref.UID, pod.UID) && allows(ref.Name, pod.Name) && allows(ref.Namespace, pod.Namespace) && allows(ref.APIVersion, pod.APIVersion)
}

func (c *Controller) owns(pod *kube.Pod) bool {
	for i := range pod.OwnerReferences {
		if c.matches(&pod.OwnerReferences[i]) {
			return allows(c.Namespace, pod.Namespace)
		}
	}
	return false
}

func (c *Controller) matches(ref *kube.OwnerReference) bool {
	return allows(c.UID, ref.UID) && allows(c.Name, ref.Name) && allows(c.Kind, ref.Kind) && allows(c.APIVersion, ref.APIVersion) &&
		(c.Controller == nil || ref.Controller != nil && *ref.Controller == *c.Controller)
}

func allows(want, got string) bool { return want == "" || want == got }
