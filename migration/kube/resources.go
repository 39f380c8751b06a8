package kube

import (
	"slices"
	"strings"

	"github.com/podmove/podmove/internal/few"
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
	total := p.containerRequests(amounts{list: dst[len(dst):]})
	if own := p.Spec.Resources; own != nil {
		for name, q := range own.Requests {
			if podLevel(name) {
				total = total.merge(name, q, latter)
			}
		}
	}
	if len(p.Spec.Overhead) > 0 {
		total = total.mergeList(p.Spec.Overhead, Quantity.Add)
	}
	list := total.list
	few.Sort(list, func(a, b Request) int { return strings.Compare(a.Name, b.Name) })
	return append(dst, list...)
}

// podLevel reports whether a pod may ask for the resource as a whole.
func podLevel(name string) bool {
	return name == ResourceCPU || name == ResourceMemory || strings.HasPrefix(name, "hugepages-")
}

func (p *Pod) containerRequests(total amounts) amounts {
	for i := range p.Spec.Containers {
		total = p.addHeld(total, &p.Spec.Containers[i], p.Status.ContainerStatuses)
	}
	if len(p.Spec.InitContainers) == 0 {
		return total
	}
	sidecars, peak := amounts{list: make([]Request, 0, 8)}, amounts{list: make([]Request, 0, 8)}
	for i := range p.Spec.InitContainers {
		c := &p.Spec.InitContainers[i]
		if c.Sidecar() {
			total, sidecars = p.addHeld(total, c, p.Status.InitContainerStatuses), p.addHeld(sidecars, c, p.Status.InitContainerStatuses)
			continue
		}
		for name, q := range c.Resources.Requests {
			if j, ok := sidecars.find(name); ok {
				q = q.Add(sidecars.list[j].Quantity)
			}
			peak = peak.merge(name, q, larger)
		}
	}
	return total.mergeAll(peak, larger)
}

// addHeld adds what a container that runs for the pod's whole life keeps from others.
func (p *Pod) addHeld(sum amounts, c *Container, statuses []ContainerStatus) amounts {
	for i := range statuses {
		if s := &statuses[i]; s.Name == c.Name && s.Resources != nil && p.Spec.NodeName != "" {
			held := amounts{list: make([]Request, 0, 8)}
			if resize := FindCondition(p.Status.Conditions, "PodResizePending"); resize == nil || resize.Reason != "Infeasible" {
				held = held.mergeList(c.Resources.Requests, larger)
			}
			return sum.mergeAll(held.mergeList(s.Resources.Requests, larger).mergeList(s.AllocatedResources, larger), Quantity.Add)
		}
	}
	return sum.mergeList(c.Resources.Requests, Quantity.Add)
}

// amounts hold one quantity for each name, in no order.
type amounts struct {
	list  []Request
	index map[string]int // of the entries after the first maxScanned
}

// maxScanned is how many names are quicker to compare than to hash.
const maxScanned = 16

func (a amounts) find(name string) (int, bool) {
	for i := range min(len(a.list), maxScanned) {
		if a.list[i].Name == name {
			return i, true
		}
	}
	if a.index == nil {
		return 0, false
	}
	i, ok := a.index[name]
	return i, ok
}

func (a amounts) merge(name string, q Quantity, combine func(old, next Quantity) Quantity) amounts {
	if i, ok := a.find(name); ok {
		a.list[i].Quantity = combine(a.list[i].Quantity, q)
		return a
	}
	if len(a.list) == maxScanned {
		a.index = map[string]int{}
	}
	if a.index != nil {
		a.index[name] = len(a.list)
	}
	a.list = append(a.list, Request{name, q})
	return a
}

func (a amounts) mergeAll(b amounts, combine func(old, next Quantity) Quantity) amounts {
	for _, r := range b.list {
		a = a.merge(r.Name, r.Quantity, combine)
	}
	return a
}

func (a amounts) mergeList(list ResourceList, combine func(old, next Quantity) Quantity) amounts {
	// Most lists have only these two, and looking them up is cheaper than ranging over a map.
	rest := len(list)
	for _, name := range [...]string{ResourceCPU, ResourceMemory} {
		if q, ok := list[name]; ok {
			a, rest = a.merge(name, q, combine), rest-1
		}
	}
	if rest == 0 {
		return a
	}
	for name, q := range list {
		if name != ResourceCPU && name != ResourceMemory {
			a = a.merge(name, q, combine)
		}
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
