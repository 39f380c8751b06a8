package cluster

import (
	"slices"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/internal/cow"
	"github.com/podmove/podmove/migration/kube"
)

// Recreated returns a running pod with the demands that its replacement will make.
// A pod knows what admission added to it, but it may have been resized in place, or
// be older than its controller's template. So the result has the larger of each
// request, the template's other containers and nodeSelector, and the template's
// nodeName as node affinity. In the usual case it is p itself.
func (s *State) Recreated(p *kube.Pod) *kube.Pod {
	w := s.Workload(controllerUID(&p.ObjectMeta))
	if w == nil || p.Spec.NodeName == "" {
		return p
	}
	t, spec := &w.Spec.Template.Spec, p.Spec
	var changed [4]bool
	spec.Containers, changed[0] = grown(spec.Containers, t.Containers)
	spec.InitContainers, changed[1] = grown(spec.InitContainers, t.InitContainers)
	for key, value := range t.NodeSelector {
		if own, ok := spec.NodeSelector[key]; !ok || own != value {
			spec.NodeSelector, changed[2] = cow.With(spec.NodeSelector, key, value), true
		}
	}
	if changed[3] = t.NodeName != ""; changed[3] {
		var all kube.Affinity
		if spec.Affinity != nil {
			all = *spec.Affinity
		}
		all.NodeAffinity = &kube.NodeAffinity{Required: affinity.OnlyNodes(affinity.Required(&p.Spec), t.NodeName)}
		spec.Affinity = &all
	}
	if changed == [4]bool{} {
		return p
	}
	next := *p
	next.Spec = spec
	return &next
}

// grown raises the containers' requests to those of their namesakes in a template,
// where a limit stands in for a missing request.
func grown(own, template []kube.Container) (_ []kube.Container, changed bool) {
	edit := func() {
		if !changed {
			own, changed = slices.Clone(own), true
		}
	}
	for at := range template {
		t, i := &template[at], at
		if i >= len(own) || own[i].Name != t.Name {
			i = slices.IndexFunc(own, func(c kube.Container) bool { return c.Name == t.Name })
		}
		if i < 0 {
			edit()
			own, i = append(own, *t), len(own)
		}
		for _, list := range [...]kube.ResourceList{t.Resources.Requests, t.Resources.Limits} {
			for name, q := range list {
				if request, ok := t.Resources.Requests[name]; ok {
					q = request
				}
				if q.Cmp(own[i].Resources.Requests[name]) > 0 {
					edit()
					own[i].Resources.Requests = cow.With(own[i].Resources.Requests, name, q)
				}
			}
		}
	}
	return own, changed
}
