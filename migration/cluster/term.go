package cluster

import (
	"encoding/binary"
	"slices"

	"github.com/podmove/podmove/migration/kube"
)

// A term is a set of pods, as an affinity term or a spread constraint names it.
type term struct {
	selector          *kube.LabelSelector
	namespaceSelector *kube.LabelSelector
	listed            []string
	home              string // the namespace of the pod that declares the term
	wide              bool   // it covers a missing Namespace that its selector may match
}

func termOf(p *kube.Pod, t *kube.PodAffinityTerm) term {
	return term{selector: t.LabelSelector, namespaceSelector: t.NamespaceSelector, listed: t.Namespaces, home: p.Namespace}
}

// widened returns the term as it is if every Namespace in doubt is selected.
func (t term) widened() term {
	t.wide = t.needsLabels()
	return t
}

func (t *term) local() bool { return t.namespaceSelector == nil && len(t.listed) == 0 }

// covers reports whether the term applies to a namespace.
func (t *term) covers(s *State, namespace string) bool {
	if t.local() {
		return namespace == t.home
	}
	return slices.Contains(t.listed, namespace) || s.selectsNamespace(t, namespace)
}

// finds reports whether an incoming pod's term matches another pod. The scheduler
// tries its namespace selector on no labels as well as on the real ones, so one
// that only forbids labels covers every namespace.
func (t *term) finds(s *State, p *kube.Pod) bool {
	return (t.namespaceSelector.Matches(nil) || t.covers(s, p.Namespace)) && t.selector.Matches(p.Labels)
}

// bars reports whether another pod's term matches an incoming pod.
func (t term) bars(s *State, p *kube.Pod) bool {
	return t.covers(s, p.Namespace) && t.selector.Matches(p.Labels)
}

// shelves yields the namespaces under which to file the term in a selectorIndex.
func (t *term) shelves(yield func(string) bool) {
	switch {
	case t.namespaceSelector != nil:
		yield(everywhere)
	case t.local():
		yield(t.home)
	default:
		choice{many: t.listed}.all(yield)
	}
}

func (t *term) validate() error {
	for _, selector := range [...]*kube.LabelSelector{t.selector, t.namespaceSelector} {
		if selector != nil {
			if err := selector.Validate(); err != nil {
				return err
			}
		}
	}
	return nil
}

func affinityTerms(p *kube.Pod) []kube.PodAffinityTerm {
	if a := p.Spec.Affinity; a != nil && a.PodAffinity != nil {
		return a.PodAffinity.Required
	}
	return nil
}

func antiAffinityTerms(p *kube.Pod) []kube.PodAffinityTerm {
	if a := p.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		return a.PodAntiAffinity.Required
	}
	return nil
}

func selectsAll(selector *kube.LabelSelector) bool {
	return selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) == 0
}

// A digest spells out a rule without ambiguity, so that the pods of a workload,
// each with its own copy of the rule, share one index entry.
type digest []byte

func (d digest) number(n int) digest { return binary.AppendUvarint(d, uint64(n)) }

func (d digest) flag(b bool) digest {
	if b {
		return append(d, 1)
	}
	return append(d, 0)
}

func (d digest) text(s string) digest { return append(d.number(len(s)), s...) }

func (d digest) texts(list []string) digest {
	d = d.number(len(list))
	for _, s := range list {
		d = d.text(s)
	}
	return d
}

func (d digest) labels(labels map[string]string) digest {
	keys := make([]string, 0, 8)
	for key := range labels {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	d = d.number(len(keys))
	for _, key := range keys {
		d = d.text(key).text(labels[key])
	}
	return d
}

func (d digest) selector(selector *kube.LabelSelector) digest {
	if selector == nil {
		return d.number(0)
	}
	d = d.number(1 + len(selector.MatchExpressions))
	for _, r := range selector.MatchExpressions {
		d = d.text(r.Key).text(string(r.Operator)).texts(r.Values)
	}
	return d.labels(selector.MatchLabels)
}

func (d digest) term(t *term) digest {
	d = d.selector(t.selector).selector(t.namespaceSelector).texts(t.listed).flag(t.wide)
	if t.local() {
		d = d.text(t.home)
	}
	return d
}

// nodeSelector leaves out which node names the selector mentions.
func (d digest) nodeSelector(selector *kube.NodeSelector) digest {
	if selector == nil {
		return d.number(0)
	}
	d = d.number(1 + len(selector.Terms))
	for _, t := range selector.Terms {
		d = d.number(len(t.MatchExpressions)).flag(len(t.MatchFields) > 0)
		for _, r := range t.MatchExpressions {
			d = d.text(r.Key).text(string(r.Operator)).texts(r.Values)
		}
		for _, r := range t.MatchFields {
			if r.Key != "metadata.name" || len(r.Values) != 1 {
				d = d.flag(true).text(r.Key).text(string(r.Operator)).texts(r.Values)
			} else if r.Operator != kube.NodeSelectorOpNotIn {
				d = d.number(2).text(string(r.Operator))
			}
		}
		d = d.flag(false)
	}
	return d
}

func (d digest) tolerations(list []kube.Toleration) digest {
	d = d.number(len(list))
	for _, t := range list {
		d = d.text(t.Key).text(string(t.Operator)).text(t.Value).text(string(t.Effect))
	}
	return d
}
