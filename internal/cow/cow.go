// Package cow changes maps by copying them, since objects share theirs.
package cow

import "maps"

// With returns a copy of m, which may be nil, with one entry set.
func With[M ~map[string]V, V any](m M, key string, value V) M {
	next := make(M, len(m)+1)
	maps.Copy(next, m)
	next[key] = value
	return next
}

// Without returns a copy of m that lacks the keys.
func Without[M ~map[string]V, V any](m M, keys ...string) M {
	next := maps.Clone(m)
	for _, key := range keys {
		delete(next, key)
	}
	return next
}
