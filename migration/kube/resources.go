package kube

import (
	"slices"
	"strings"
)

// The names of the resources that every node has.
const (
	ResourceCPU              = "cpu"
	ResourceMemory           = "memory"
	ResourceEphemeralStorage = "ephemeral-storage"
	ResourcePods             = "pods"
)

// A ResourceList holds amounts by the resource's name.
type ResourceList map[string]Quantity

// ResourceRequirements are what a container, or a pod as a whole, asks for and may use.
type ResourceRequirements struct {
	Requests ResourceList `json:"requests,omitempty"`
	Limits   ResourceList `json:"limits,omitempty"`
}

// A Request is an amount of one resource.
type Request struct {
	Name     string
	Quantity Quantity
}

// Requests returns what the pod takes on a node, as the scheduler counts it: the
// containers and sidecars together or the greediest init step, unless the pod has
// requests of its own, and the overhead on top. A pod on a node that is being
// resized takes the larger of the old and the new.
func (p *Pod) Requests() ResourceList {
	requests := p.AppendRequests(make([]Request, 0, 8))
	list := make(ResourceList, len(requests))
	for _, r := range requests {
		list[r.Name] = r.Quantity
	}
	return list
}

// AppendRequests appends [Pod.Requests] to dst, sorted by name. Given room, it
// allocates nothing for a pod of up to 8 resources.
func (p *Pod) AppendRequests(dst []Request) []Request {
	total := p.containerRequests(dst[len(dst):])
	if own := p.Spec.Resources; own != nil {
		for name, q := range own.Requests {
			if podLevel(name) {
				total = total.merge(name, q, latter)
			}
		}
	}
	return append(dst, total.mergeList(p.Spec.Overhead, Quantity.Add)...)
}

// podLevel reports whether a pod may ask for the resource as a whole.
func podLevel(name string) bool {
	return name == ResourceCPU || name == ResourceMemory || strings.HasPrefix(name, "hugepages-")
}

func (p *Pod) containerRequests(total amounts) amounts {
	var buffers [3][8]Request
	one, sidecars, peak := amounts(buffers[0][:0]), amounts(buffers[1][:0]), amounts(buffers[2][:0])
	for i := range p.Spec.Containers {
		one = p.held(one[:0], &p.Spec.Containers[i], p.Status.ContainerStatuses)
		total = total.mergeAll(one, Quantity.Add)
	}
	for i := range p.Spec.InitContainers {
		c := &p.Spec.InitContainers[i]
		if c.Sidecar() {
			one = p.held(one[:0], c, p.Status.InitContainerStatuses)
			total, sidecars = total.mergeAll(one, Quantity.Add), sidecars.mergeAll(one, Quantity.Add)
			continue
		}
		for name, q := range c.Resources.Requests {
			if j, ok := sidecars.find(name); ok {
				q = q.Add(sidecars[j].Quantity)
			}
			peak = peak.merge(name, q, larger)
		}
	}
	return total.mergeAll(peak, larger)
}

// held is what a container that runs for the pod's whole life keeps from others.
func (p *Pod) held(a amounts, c *Container, statuses []ContainerStatus) amounts {
	for i := range statuses {
		if s := &statuses[i]; s.Name == c.Name && s.Resources != nil && p.Spec.NodeName != "" {
			if resize := FindCondition(p.Status.Conditions, "PodResizePending"); resize == nil || resize.Reason != "Infeasible" {
				a = a.mergeList(c.Resources.Requests, larger)
			}
			return a.mergeList(s.Resources.Requests, larger).mergeList(s.AllocatedResources, larger)
		}
	}
	return a.mergeList(c.Resources.Requests, larger)
}

// amounts are sorted by name.
type amounts []Request

func (a amounts) find(name string) (int, bool) {
	low, high := 0, len(a)
	for low < high {
		if mid := (low + high) / 2; a[mid].Name < name {
			low = mid + 1
		} else {
			high = mid
		}
	}
	return low, low < len(a) && a[low].Name == name
}

func (a amounts) merge(name string, q Quantity, combine func(old, next Quantity) Quantity) amounts {
	i, ok := a.find(name)
	if ok {
		a[i].Quantity = combine(a[i].Quantity, q)
		return a
	}
	a = append(a, Request{})
	copy(a[i+1:], a[i:])
	a[i] = Request{name, q}
	return a
}

func (a amounts) mergeAll(b amounts, combine func(old, next Quantity) Quantity) amounts {
	for _, r := range b {
		a = a.merge(r.Name, r.Quantity, combine)
	}
	return a
}

func (a amounts) mergeList(list ResourceList, combine func(old, next Quantity) Quantity) amounts {
	if len(list) == 0 {
		return a
	}
	for name, q := range list {
		a = a.merge(name, q, combine)
	}
	return a
}

func larger(a, b Quantity) Quantity {
	if b.Cmp(a) > 0 {
		return b
	}
	return a
}

func latter(_, b Quantity) Quantity { return b }

// QOSClass ranks pods by how firm their resources are.
type QOSClass string

// The classes, from the first to go to the last.
const (
	QOSBestEffort QOSClass = "BestEffort"
	QOSBurstable  QOSClass = "Burstable"
	QOSGuaranteed QOSClass = "Guaranteed"
)

// QOS returns the class in the pod's status, or the one that the API server would put there.
func (p *Pod) QOS() QOSClass {
	if p.Status.QOSClass != "" {
		return p.Status.QOSClass
	}
	var requests, limits [2]Quantity
	bounded := true
	count := func(r *ResourceRequirements) {
		for i, name := range [...]string{ResourceCPU, ResourceMemory} {
			requests[i] = requests[i].Add(larger(Quantity{}, r.Requests[name]))
			limits[i] = limits[i].Add(larger(Quantity{}, r.Limits[name]))
			bounded = bounded && r.Limits[name].Sign() > 0
		}
	}
	if p.Spec.Resources != nil {
		count(p.Spec.Resources)
	} else {
		for _, containers := range [...][]Container{p.Spec.Containers, p.Spec.InitContainers} {
			for i := range containers {
				count(&containers[i].Resources)
			}
		}
	}
	switch {
	case requests[0].IsZero() && requests[1].IsZero() && limits[0].IsZero() && limits[1].IsZero():
		return QOSBestEffort
	case bounded && slices.EqualFunc(requests[:], limits[:], Quantity.Equal):
		return QOSGuaranteed
	}
	return QOSBurstable
}
