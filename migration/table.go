package migration

import "hash/maphash"

// A key is a name with its hash. A [Round] asks for each of a job's names when it
// judges the job and again when it admits it, and so hashes them once.
type key struct {
	name string
	hash uint32
}

func keyOf(seed maphash.Seed, name string) key { return key{name, uint32(maphash.String(seed, name))} }

// A table is a map that only grows, and that holds its values in one block.
// Its keys must share a seed. The zero table is empty.
type table[V any] struct {
	slots []slot // open addressing; a power of two of them, at most half in use
	rows  []row[V]
}

type slot struct {
	hash uint32
	row  uint32 // counted from 1; 0 in a vacant slot
}

type row[V any] struct {
	name  string
	value V
}

// reserve makes room for n names in all.
func (t *table[V]) reserve(n int) {
	if n <= cap(t.rows) {
		return
	}
	size := 2
	for size < 2*n {
		size *= 2
	}
	old := t.slots
	t.slots, t.rows = make([]slot, size), append(make([]row[V], 0, n), t.rows...)
	for _, s := range old {
		if s.row != 0 {
			*t.probe(key{t.rows[s.row-1].name, s.hash}) = s
		}
	}
}

// probe returns the slot that has k, or else the one that would get it.
func (t *table[V]) probe(k key) *slot {
	for i := k.hash; ; i++ {
		s := &t.slots[i&uint32(len(t.slots)-1)]
		if s.row == 0 || s.hash == k.hash && t.rows[s.row-1].name == k.name {
			return s
		}
	}
}

// get returns the value of k, or the zero value.
func (t *table[V]) get(k key) (value V) {
	if len(t.rows) > 0 {
		if s := t.probe(k); s.row != 0 {
			return t.rows[s.row-1].value
		}
	}
	return value
}

// put returns the value of k for the caller to change, until the next put. The
// empty name names nothing, so what is written under it is lost.
func (t *table[V]) put(k key) *V {
	if k.name == "" {
		return new(V)
	}
	if len(t.rows) == cap(t.rows) {
		t.reserve(2*len(t.rows) + 1)
	}
	s := t.probe(k)
	if s.row == 0 {
		t.rows = append(t.rows, row[V]{name: k.name})
		*s = slot{k.hash, uint32(len(t.rows))}
	}
	return &t.rows[s.row-1].value
}
