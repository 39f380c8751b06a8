package kube

import (
	"maps"
	"slices"
	"strings"
)

// Defaulted returns the pod as the API server would store it, as far as placement
// goes. It returns p itself if nothing is missing, as in any pod that a cluster gave.
//
//   - A limit without a request becomes the request.
//   - A pod with resources of its own gets its containers' limits on huge pages.
//   - On the host's network, a container's port is a host port.
//   - matchLabelKeys and mismatchLabelKeys are merged into their selectors.
//
// Templates get none of this until a pod is made from them.
func (p *Pod) Defaulted() *Pod {
	next, changed := *p, false
	spec := &next.Spec
	container := func(c Container) (Container, bool) { return c.defaulted(spec.HostNetwork) }
	spec.Containers = rewrite(spec.Containers, container, &changed)
	spec.InitContainers = rewrite(spec.InitContainers, container, &changed)
	if own := spec.Resources; own != nil && len(own.Limits)+len(own.Requests) > 0 {
		if limits, filled := fill(own.Limits, spec.hugePageLimits()); filled {
			spec.Resources, changed = &ResourceRequirements{Requests: own.Requests, Limits: limits}, true
		}
	}
	if own := spec.Resources; own != nil && len(own.Limits) > 0 {
		if requests, filled := fill(own.Requests, next.podLevelDefaults()); filled {
			spec.Resources, changed = &ResourceRequirements{Requests: requests, Limits: own.Limits}, true
		}
	}
	spec.TopologySpreadConstraints = rewrite(spec.TopologySpreadConstraints, func(c TopologySpreadConstraint) (TopologySpreadConstraint, bool) {
		before := c.LabelSelector
		c.LabelSelector = c.Selector(p.Labels)
		return c, c.LabelSelector != before
	}, &changed)
	if a := spec.Affinity; a != nil {
		near, apart := a.PodAffinity.defaulted(p.Labels), a.PodAntiAffinity.defaulted(p.Labels)
		if near != a.PodAffinity || apart != a.PodAntiAffinity {
			spec.Affinity, changed = &Affinity{NodeAffinity: a.NodeAffinity, PodAffinity: near, PodAntiAffinity: apart}, true
		}
	}
	if !changed {
		return p
	}
	return new(next)
}

// rewrite applies edit to each element, and copies the list if edit changes any.
func rewrite[T any](list []T, edit func(T) (T, bool), changed *bool) []T {
	copied := false
	for i := range list {
		if next, edited := edit(list[i]); edited {
			if !copied {
				list, copied, *changed = slices.Clone(list), true, true
			}
			list[i] = next
		}
	}
	return list
}

func (c Container) defaulted(hostNetwork bool) (_ Container, changed bool) {
	c.Resources.Requests, changed = fill(c.Resources.Requests, c.Resources.Limits)
	c.Ports = rewrite(c.Ports, func(port ContainerPort) (ContainerPort, bool) {
		unset := hostNetwork && port.HostPort == 0 && port.ContainerPort != 0
		port.HostPort = port.ContainerPort
		return port, unset
	}, &changed)
	return c, changed
}

// fill returns the list with the defaults that it lacks, as a copy if there are any.
func fill(list, defaults ResourceList) (_ ResourceList, changed bool) {
	for name := range defaults {
		if _, ok := list[name]; !ok {
			filled := maps.Clone(defaults)
			maps.Copy(filled, list)
			return filled, true
		}
	}
	return list, false
}

// hugePageLimits sums the containers' limits, as requests are summed, on the huge
// pages that the pod as a whole does not request.
func (spec *PodSpec) hugePageLimits() ResourceList {
	asRequests := func(c Container) (Container, bool) {
		c.Resources.Requests = c.Resources.Limits
		return c, true
	}
	var p Pod
	p.Spec.Containers, p.Spec.InitContainers = rewrite(spec.Containers, asRequests, new(bool)), rewrite(spec.InitContainers, asRequests, new(bool))
	limits := p.Requests()
	maps.DeleteFunc(limits, func(name string, _ Quantity) bool {
		_, requested := spec.Resources.Requests[name]
		return requested || !strings.HasPrefix(name, "hugepages-")
	})
	return limits
}

// podLevelDefaults are the requests of a pod that has limits as a whole: what
// its containers ask for of cpu and memory, or else those limits.
func (p *Pod) podLevelDefaults() ResourceList {
	defaults := maps.Clone(p.Spec.Resources.Limits)
	maps.DeleteFunc(defaults, func(name string, _ Quantity) bool { return !podLevel(name) })
	for _, r := range (&Pod{Spec: p.Spec}).containerRequests(amounts{}).list {
		if r.Name == ResourceCPU || r.Name == ResourceMemory {
			defaults[r.Name] = r.Quantity
		}
	}
	return defaults
}

func (a *PodAffinity) defaulted(labels map[string]string) *PodAffinity {
	if a == nil {
		return nil
	}
	term := func(t PodAffinityTerm) (PodAffinityTerm, bool) {
		before := t.LabelSelector
		t.LabelSelector = before.narrowed(t.MatchLabelKeys, LabelSelectorOpIn, labels).narrowed(t.MismatchLabelKeys, LabelSelectorOpNotIn, labels)
		return t, t.LabelSelector != before
	}
	changed := false
	required := rewrite(a.Required, term, &changed)
	preferred := rewrite(a.Preferred, func(w WeightedPodAffinityTerm) (_ WeightedPodAffinityTerm, edited bool) {
		w.PodAffinityTerm, edited = term(w.PodAffinityTerm)
		return w, edited
	}, &changed)
	if !changed {
		return a
	}
	return &PodAffinity{Required: required, Preferred: preferred}
}

// Selector returns the pods that the constraint counts for a pod with these labels:
// LabelSelector, narrowed by MatchLabelKeys.
func (c *TopologySpreadConstraint) Selector(labels map[string]string) *LabelSelector {
	return c.LabelSelector.narrowed(c.MatchLabelKeys, LabelSelectorOpIn, labels)
}

// narrowed adds a requirement on the pod's own value of each key, unless s has it.
func (s *LabelSelector) narrowed(keys []string, op LabelSelectorOperator, labels map[string]string) *LabelSelector {
	for _, key := range keys {
		value, ok := labels[key]
		if s == nil || !ok || slices.ContainsFunc(s.MatchExpressions, func(r LabelSelectorRequirement) bool {
			return r.Key == key && r.Operator == op && len(r.Values) == 1 && r.Values[0] == value
		}) {
			continue
		}
		s = &LabelSelector{s.MatchLabels, append(slices.Clip(s.MatchExpressions), LabelSelectorRequirement{key, op, []string{value}})}
	}
	return s
}
