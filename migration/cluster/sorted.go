package cluster

import "slices"

// chunkSize bounds how many items one insertion or removal moves.
const chunkSize = 128

// An order is a strict total order on T. It is a type, not a value, so that the
// zero sorted is ready for use.
type order[T any] interface{ compare(a, b T) int }

// sorted is a set kept in order O, as a row of short slices. Its zero value is
// empty.
type sorted[T any, O order[T]] struct {
	chunks [][]T // none is empty
}

func (l *sorted[T, O]) empty() bool { return len(l.chunks) == 0 }

func (l *sorted[T, O]) len() (n int) {
	for _, chunk := range l.chunks {
		n += len(chunk)
	}
	return n
}

// first returns the least item of a set that is not empty.
func (l *sorted[T, O]) first() T { return l.chunks[0][0] }

// seek returns the place of the least item that is not before x. When there is
// none, that is just past the end of the last chunk.
func (l *sorted[T, O]) seek(x T) (chunk, i int, found bool) {
	if l.empty() {
		return 0, 0, false
	}
	var o O
	lo, hi := 0, len(l.chunks)-1
	if last := l.chunks[hi]; o.compare(last[len(last)-1], x) < 0 {
		return hi, len(last), false // listings arrive in order
	}
	for lo < hi {
		mid := (lo + hi) / 2
		if c := l.chunks[mid]; o.compare(c[len(c)-1], x) < 0 {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	i, found = slices.BinarySearchFunc(l.chunks[lo], x, o.compare)
	return lo, i, found
}

func (l *sorted[T, O]) add(x T) {
	if l.empty() {
		// One allocation serves the many sets that stay small.
		seed := new(struct {
			chunks [1][]T
			items  [4]T
		})
		seed.chunks[0] = append(seed.items[:0], x)
		l.chunks = seed.chunks[:]
		return
	}
	c, i, found := l.seek(x)
	if found {
		return
	}
	items := slices.Insert(l.chunks[c], i, x)
	if len(items) == chunkSize {
		l.chunks = slices.Insert(l.chunks, c+1, slices.Clone(items[chunkSize/2:]))
		items = slices.Delete(items, chunkSize/2, chunkSize)
	}
	l.chunks[c] = items
}

func (l *sorted[T, O]) remove(x T) {
	c, i, found := l.seek(x)
	if !found {
		return
	}
	if l.chunks[c] = slices.Delete(l.chunks[c], i, i+1); len(l.chunks[c]) == 0 {
		l.chunks = slices.Delete(l.chunks, c, c+1)
	}
}

// all yields the items in order. The set must not change meanwhile.
func (l *sorted[T, O]) all(yield func(T) bool) {
	for _, chunk := range l.chunks {
		for _, x := range chunk {
			if !yield(x) {
				return
			}
		}
	}
}

// A cursor steps through a set that may change between steps, as the version of
// the State tells. It then goes on after the last item that it gave.
type cursor[T any, O order[T]] struct {
	chunk, index int
	version      uint64
	last         T
}

func (c *cursor[T, O]) next(version uint64, l *sorted[T, O]) (x T, ok bool) {
	if version != c.version {
		var found bool
		if c.chunk, c.index, found = l.seek(c.last); found {
			c.index++
		}
		c.version = version
	}
	for ; c.chunk < len(l.chunks); c.chunk, c.index = c.chunk+1, 0 {
		if items := l.chunks[c.chunk]; c.index < len(items) {
			c.last = items[c.index]
			c.index++
			return c.last, true
		}
	}
	return x, false
}

// walk yields in order the items of the set that get returns, and lets yield
// change the State. Its callers are not to be inlined: in another package the
// compiler cannot see that yield does not escape, and each loop would allocate.
func walk[T any, O order[T]](s *State, get func() sorted[T, O], yield func(T) bool) {
	l, c := get(), cursor[T, O]{version: s.version}
	for {
		if c.version != s.version {
			l = get()
		}
		if x, ok := c.next(s.version, &l); !ok || !yield(x) {
			return
		}
	}
}

// groups holds a sorted set for each key, and no empty ones.
type groups[K comparable, T any, O order[T]] map[K]sorted[T, O]

func (g *groups[K, T, O]) add(key K, x T) {
	l := (*g)[key]
	l.add(x)
	put(g, key, l)
}

func (g *groups[K, T, O]) remove(key K, x T) {
	l := (*g)[key]
	if l.remove(x); l.empty() {
		delete(*g, key)
	} else {
		(*g)[key] = l
	}
}

// put stores into a map that is made on first use, which keeps a small State cheap.
func put[M ~map[K]V, K comparable, V any](m *M, key K, value V) {
	if *m == nil {
		*m = make(M)
	}
	(*m)[key] = value
}

// bump adds delta to a count, drops it at zero, and returns the new count.
func bump[K comparable](m *map[K]int32, key K, delta int32) int32 {
	n := (*m)[key] + delta
	if n == 0 {
		delete(*m, key)
	} else {
		put(m, key, n)
	}
	return n
}

// without removes the first x from items, which are pointers. Were T declared
// comparable, here or in selectorIndex, the code would be compiled for each type.
func without[T any](items []T, x T) []T {
	for i := range items {
		if any(items[i]) == any(x) {
			return slices.Delete(items, i, i+1)
		}
	}
	return items
}
