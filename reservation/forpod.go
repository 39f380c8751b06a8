package reservation

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/migration/kube"
)

// Options adjust what [ForPod] builds. The zero Options are valid.
type Options struct {
	// Name defaults to the template's name, and then to the pod's UID.
	Name string
	// Template is laid over what comes from the pod, as a JSON merge patch is.
	Template *Template
	// TTL applies unless the template has one. Zero leaves the API's default of 24 hours.
	TTL time.Duration
	// Now becomes [LabelOrder], so that the older of two Reservations is taken first.
	Now time.Time
	// Exclude names nodes to stay off, besides the pod's own.
	Exclude []string
	// Only, unless empty, names the nodes to choose from.
	Only []string
	// OwnerReferences and Annotations are added to the Reservation's metadata.
	OwnerReferences []kube.OwnerReference
	Annotations     map[string]string
}

// ForPod builds a Reservation that holds room for the pod's replacement on another
// node or, if the pod is on no node, for the pod itself.
//
// A Reservation can be read from any namespace, so it gets only what scheduling
// needs: labels, requests and limits, host ports, volume claims, placement rules,
// priority and, of the annotations, only Koordinator's resource-spec,
// numa-topology-spec, device-allocate-hint, device-joint-allocate and
// gpu-partition-spec.
//
// Whatever a template says, the result is allocate-once, avoids the pod's node and
// is a member of no gang. A nodeName in the template becomes node affinity. The
// result shares memory with the pod and the options.
func ForPod(pod *kube.Pod, o Options) (*Reservation, error) {
	if pod == nil {
		return nil, errors.New("no pod to reserve room for")
	}
	own := new(parts)
	r := &own.reservation
	r.APIVersion, r.Kind, r.Spec.Template = APIVersion, Kind, &own.template
	describe(r.Spec.Template, pod)
	r.Labels = map[string]string{labelCreatedBy: "podmove"}
	if !o.Now.IsZero() {
		r.Labels[LabelOrder] = strconv.FormatInt(o.Now.UnixMilli(), 10)
	}
	if o.TTL < 0 {
		return nil, fmt.Errorf("%v: the Reservation's TTL is negative: %v", pod.Key(), o.TTL)
	} else if o.TTL > 0 {
		r.Spec.TTL = kube.DurationOf(o.TTL)
	}
	if o.Template != nil {
		var err error
		if r, err = o.Template.over(r); err != nil {
			return nil, fmt.Errorf("%v: Reservation template: %w", pod.Key(), err)
		}
	}
	if r.Name = cmp.Or(o.Name, r.Name, pod.UID); r.Name == "" {
		return nil, fmt.Errorf("%v: metadata.uid is empty, so the Reservation needs a name", pod.Key())
	}
	if len(r.Spec.Owners) == 0 {
		if err := own.setOwner(pod); err != nil {
			return nil, err
		}
		r.Spec.Owners = own.owners[:]
	}
	r.OwnerReferences = append(r.OwnerReferences, o.OwnerReferences...)
	if len(o.Annotations) > 0 {
		r.Annotations = overlay(r.Annotations, o.Annotations)
	}
	leaveGang(&r.ObjectMeta)
	leaveGang(&r.Spec.Template.ObjectMeta)
	own.once, r.Spec.AllocateOnce = true, &own.once
	own.steer(&r.Spec.Template.Spec, pod.Spec.NodeName, &o)
	return r, nil
}

// parts is a Reservation with what it points to, so as to be one allocation.
type parts struct {
	reservation  Reservation
	template     kube.PodTemplateSpec
	owners       [1]Owner
	controller   Controller
	affinity     kube.Affinity
	nodeAffinity kube.NodeAffinity
	once         bool
}

func (own *parts) setOwner(pod *kube.Pod) error {
	if pod.Spec.NodeName == "" {
		// With an apiVersion the scheduler would match nothing: its pods have none.
		own.owners[0].Object = &kube.ObjectReference{Kind: kube.KindPod, Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
		return nil
	}
	c := pod.Controller()
	if c == nil {
		return fmt.Errorf("%v: metadata.ownerReferences has no controller that would replace the pod: give spec.owners in a template", pod.Key())
	}
	own.controller = Controller{APIVersion: c.APIVersion, Kind: c.Kind, Name: c.Name, UID: c.UID, Controller: c.Controller, Namespace: pod.Namespace}
	own.owners[0].Controller = &own.controller
	return nil
}

// steer narrows the nodes that spec allows. It changes nothing that spec points to.
func (own *parts) steer(spec *kube.PodSpec, home string, o *Options) {
	required := affinity.Required(spec)
	if spec.NodeName != "" && spec.NodeName != home { // a template may be a copy of the pod
		required = affinity.OnlyNodes(required, spec.NodeName)
	}
	spec.NodeName = ""
	if len(o.Only) > 0 {
		required = affinity.OnlyNodes(required, o.Only...)
	}
	if required = affinity.ExcludeNodes(required, append([]string{home}, o.Exclude...)...); required == nil {
		return
	}
	if spec.Affinity != nil {
		own.affinity = *spec.Affinity
	}
	if own.affinity.NodeAffinity != nil {
		own.nodeAffinity = *own.affinity.NodeAffinity
	}
	own.nodeAffinity.Required, own.affinity.NodeAffinity, spec.Affinity = required, &own.nodeAffinity, &own.affinity
}

// describe names each field that it copies, so that one added to kube.Pod stays private.
func describe(t *kube.PodTemplateSpec, pod *kube.Pod) {
	from, to := &pod.Spec, &t.Spec
	t.Namespace, t.Labels, t.Annotations = pod.Namespace, pod.Labels, requestsAmong(pod.Annotations)
	to.SchedulerName, to.PreemptionPolicy = from.SchedulerName, from.PreemptionPolicy
	to.Priority, to.PriorityClassName = from.Priority, from.PriorityClassName
	to.NodeSelector, to.Affinity = from.NodeSelector, from.Affinity
	to.Tolerations, to.TopologySpreadConstraints = from.Tolerations, from.TopologySpreadConstraints
	to.InitContainers, to.Containers = containers(from.InitContainers), containers(from.Containers)
	to.Resources, to.Overhead = from.Resources, from.Overhead
	for i := range from.Volumes {
		if v := &from.Volumes[i]; v.PersistentVolumeClaim != nil {
			t.Spec.Volumes = append(t.Spec.Volumes, kube.Volume{Name: v.Name, PersistentVolumeClaim: v.PersistentVolumeClaim})
		}
	}
}

func containers(from []kube.Container) []kube.Container {
	if len(from) == 0 {
		return nil
	}
	list := make([]kube.Container, len(from))
	for i := range from {
		c := &from[i]
		list[i] = kube.Container{Name: c.Name, Resources: c.Resources, RestartPolicy: c.RestartPolicy}
		if slices.ContainsFunc(c.Ports, func(p kube.ContainerPort) bool { return p.HostPort > 0 }) {
			list[i].Ports = slices.DeleteFunc(slices.Clone(c.Ports), func(p kube.ContainerPort) bool { return p.HostPort <= 0 })
		}
	}
	return list
}
