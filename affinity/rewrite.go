package affinity

import (
	"slices"

	"github.com/podmove/podmove/migration/kube"
)

// ExcludeNodes returns a selector that matches a node exactly when the given one
// does and the node is none of those named. Doing it twice changes nothing.
//
// Each name becomes its own "metadata.name NotIn" requirement in every term, since
// the API server takes only one value in each. Empty names are ignored. The
// selector is not changed, and may share memory with the result.
func ExcludeNodes(selector *kube.NodeSelector, names ...string) *kube.NodeSelector {
	if names = distinct(names); len(names) == 0 {
		return selector
	}
	exclude := func(fields []kube.NodeSelectorRequirement) []kube.NodeSelectorRequirement {
		var has []string
		for i := range fields {
			if f := &fields[i]; f.Operator == "NotIn" && testsName(f) {
				has = append(has, f.Values[0])
			}
		}
		slices.Sort(has)
		fields = append(make([]kube.NodeSelectorRequirement, 0, len(fields)+len(names)), fields...)
		for i, name := range names {
			if _, found := slices.BinarySearch(has, name); !found {
				fields = append(fields, kube.NodeSelectorRequirement{Key: nameField, Operator: "NotIn", Values: names[i : i+1 : i+1]})
			}
		}
		return fields
	}
	if selector == nil {
		both := new(struct { // one allocation
			selector kube.NodeSelector
			terms    [1]kube.NodeSelectorTerm
		})
		both.terms[0].MatchFields, both.selector.Terms = exclude(nil), both.terms[:]
		return &both.selector
	}
	terms := slices.Clone(selector.Terms)
	for i := range terms {
		if !empty(&terms[i]) { // a requirement would make an empty term match
			terms[i].MatchFields = exclude(terms[i].MatchFields)
		}
	}
	return &kube.NodeSelector{Terms: terms}
}

// OnlyNodes returns a selector that matches a node exactly when the given one does
// and the node is one of those named. Doing it twice changes nothing.
//
// Each term is repeated for each name, so keep the list short. Empty names are
// ignored. The selector is not changed, and may share memory with the result.
func OnlyNodes(selector *kube.NodeSelector, names ...string) *kube.NodeSelector {
	names = distinct(names)
	var terms []kube.NodeSelectorTerm
	pin := func(term kube.NodeSelectorTerm) {
		for i := range term.MatchFields {
			if f := &term.MatchFields[i]; f.Operator == "In" && testsName(f) { // it names one node already
				if _, found := slices.BinarySearch(names, f.Values[0]); found {
					terms = append(terms, term)
				}
				return
			}
		}
		fields := slices.Clip(term.MatchFields)
		for i := range names {
			term.MatchFields = slices.Concat(fields, []kube.NodeSelectorRequirement{{Key: nameField, Operator: "In", Values: names[i : i+1 : i+1]}})
			terms = append(terms, term)
		}
	}
	if selector == nil {
		pin(kube.NodeSelectorTerm{})
	} else {
		for _, term := range selector.Terms {
			if !empty(&term) {
				pin(term)
			}
		}
	}
	if terms == nil { // the API server takes an empty term, but no empty list
		terms = []kube.NodeSelectorTerm{{}}
	}
	return &kube.NodeSelector{Terms: terms}
}

func empty(t *kube.NodeSelectorTerm) bool { return len(t.MatchExpressions)+len(t.MatchFields) == 0 }

func testsName(f *kube.NodeSelectorRequirement) bool { return f.Key == nameField && len(f.Values) == 1 }

// distinct returns a sorted copy of names, without repeats or the empty name.
func distinct(names []string) []string {
	names = slices.Clone(names)
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > 0 && names[0] == "" {
		return names[1:]
	}
	return names
}
