package sim

import (
	"cmp"
	"maps"
	"slices"

	"github.com/podmove/podmove/migration/kube"
)

// A table is one part of a world's state. Everything that decides the future
// lives in tables or in [scalars], and values are immutable, so a search can
// save and restore a world by watching which entries change.
type table[K comparable, V any] struct {
	rows    map[K]V
	reindex func(old, now V) // keeps derived indexes right; may be nil
	tape    *tape            // nil outside a search
	slots   map[K]int
}

func (t *table[K, V]) get(k K) V { return t.rows[k] }

func (t *table[K, V]) has(k K) bool {
	_, ok := t.rows[k]
	return ok
}

func (t *table[K, V]) set(k K, v V) {
	t.touch(k)
	t.store(k, v, true)
}

func (t *table[K, V]) delete(k K) {
	if t.has(k) {
		var none V
		t.touch(k)
		t.store(k, none, false)
	}
}

func (t *table[K, V]) clear() {
	if len(t.rows) == 0 {
		return
	}
	for k := range t.rows {
		t.delete(k)
	}
	t.rows = nil // a map that was once large is slow to range over
}

func (t *table[K, V]) store(k K, v V, present bool) {
	if t.reindex != nil {
		t.reindex(t.rows[k], v)
	}
	switch {
	case !present:
		delete(t.rows, k)
	case t.rows == nil:
		t.rows = map[K]V{k: v}
	default:
		t.rows[k] = v
	}
}

// setList stores a list, or nothing for an empty one.
func setList[K comparable, E any](t *table[K, []E], k K, list []E) {
	if len(list) == 0 {
		t.delete(k)
	} else {
		t.set(k, list)
	}
}

// appended returns list with e added, in new memory.
func appended[E any](list []E, e E) []E { return append(slices.Clip(list), e) }

// An index groups keys under a name.
type index map[string]map[kube.Key]struct{}

func (x index) file(name string, k kube.Key, present bool) {
	switch {
	case !present:
		if delete(x[name], k); len(x[name]) == 0 {
			delete(x, name)
		}
	case x[name] == nil:
		x[name] = map[kube.Key]struct{}{k: {}}
	default:
		x[name][k] = struct{}{}
	}
}

func (x index) under(name string) []kube.Key { return sortedKeys(x[name]) }

func sortedKeys[V any](m map[kube.Key]V) []kube.Key {
	if len(m) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Keys(m), compareKeys)
}

func compareKeys(a, b kube.Key) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
