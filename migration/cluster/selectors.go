package cluster

import (
	"slices"

	"github.com/podmove/podmove/migration/kube"
)

// everywhere stands for all namespaces in a selectorIndex. It is no valid name.
const everywhere = "\x00"

// selectorIndex finds, among things that select pods, those that may select a
// given pod. Each is filed under one label that its selector demands.
type selectorIndex[T any] map[string]*shelf[T] // by namespace

type shelf[T any] struct {
	keys map[string]*drawer[T]
	rest []T // selectors that demand no label
}

type drawer[T any] struct {
	values map[string][]T
	exists []T
}

// demands yields each label that a pod must have to match: a key with the values
// allowed, or with none when any value will do.
func demands(selector *kube.LabelSelector, yield func(key string, values choice)) {
	for key, value := range selector.MatchLabels {
		yield(key, choice{one: value, single: true})
	}
	for _, r := range selector.MatchExpressions {
		switch {
		case r.Operator == kube.LabelSelectorOpIn && len(r.Values) > 0:
			yield(r.Key, choice{many: r.Values})
		case r.Operator == kube.LabelSelectorOpExists:
			yield(r.Key, choice{})
		}
	}
}

// choice is a set of label values. The zero choice allows every value.
type choice struct {
	one    string
	single bool
	many   []string
}

func (c choice) open() bool { return !c.single && c.many == nil }

// all yields each value once.
func (c choice) all(yield func(string) bool) {
	switch {
	case c.single:
		yield(c.one)
	case len(c.many) == 1:
		yield(c.many[0])
	default:
		for _, v := range slices.Compact(slices.Sorted(slices.Values(c.many))) {
			if !yield(v) {
				return
			}
		}
	}
}

// add files x under the least crowded label that its selector demands, so that
// a label which thousands of selectors share draws few of them.
func (ix *selectorIndex[T]) add(namespace string, selector *kube.LabelSelector, x T) {
	if selector == nil {
		return
	}
	sh := (*ix)[namespace]
	if sh == nil {
		sh = new(shelf[T])
		put(ix, namespace, sh)
	}
	var key string
	var values choice
	least := -1
	demands(selector, func(k string, c choice) {
		if crowd := sh.keys[k].crowd(c); least < 0 || crowd < least || crowd == least && k < key {
			key, values, least = k, c, crowd
		}
	})
	if least < 0 {
		sh.rest = append(sh.rest, x)
		return
	}
	d := sh.keys[key]
	if d == nil {
		d = new(drawer[T])
		put(&sh.keys, key, d)
	}
	if values.open() {
		d.exists = append(d.exists, x)
	}
	for v := range values.all {
		put(&d.values, v, append(d.values[v], x))
	}
}

func (d *drawer[T]) crowd(c choice) (n int) {
	if d == nil {
		return 0
	}
	for v := range c.all {
		n += len(d.values[v])
	}
	return n + len(d.exists)
}

func (ix *selectorIndex[T]) remove(namespace string, selector *kube.LabelSelector, x T) {
	sh := (*ix)[namespace]
	if sh == nil || selector == nil {
		return
	}
	filed := false
	demands(selector, func(key string, values choice) {
		filed = true
		d := sh.keys[key]
		if d == nil {
			return
		}
		if values.open() {
			d.exists = without(d.exists, x)
		}
		for v := range values.all {
			if rest := without(d.values[v], x); len(rest) > 0 {
				d.values[v] = rest
			} else {
				delete(d.values, v)
			}
		}
		if len(d.values) == 0 && len(d.exists) == 0 {
			delete(sh.keys, key)
		}
	})
	if !filed {
		sh.rest = without(sh.rest, x)
	}
	if len(sh.keys) == 0 && len(sh.rest) == 0 {
		delete(*ix, namespace)
	}
}

// candidates visits, in no fixed order and once for each add, everything filed
// under this namespace whose selector may match the labels.
func (ix *selectorIndex[T]) candidates(namespace string, labels map[string]string, visit func(T)) {
	sh := (*ix)[namespace]
	if sh == nil {
		return
	}
	each := func(items []T) {
		for _, x := range items {
			visit(x)
		}
	}
	each(sh.rest)
	if len(sh.keys) < len(labels) {
		for key, d := range sh.keys {
			if value, ok := labels[key]; ok {
				each(d.values[value])
				each(d.exists)
			}
		}
		return
	}
	for key, value := range labels {
		if d := sh.keys[key]; d != nil {
			each(d.values[value])
			each(d.exists)
		}
	}
}
