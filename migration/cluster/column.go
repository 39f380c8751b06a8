package cluster

import (
	"math/bits"
	"slices"
)

// maxColumns bounds the label keys that are indexed at one time.
const maxColumns = 256

// bitset is a set of node slots.
type bitset []uint64

func newBitset(n int) bitset { return make(bitset, (n+63)/64) }

func (b bitset) has(i int32) bool { return int(i>>6) < len(b) && b[i>>6]&(1<<(i&63)) != 0 }
func (b bitset) flip(i int32)     { b[i>>6] ^= 1 << (i & 63) }

// cleared returns an empty set of n slots, in the memory of b if that will do.
func (b bitset) cleared(n int) bitset {
	words := (n + 63) / 64
	b = slices.Grow(b[:0], words)[:words]
	clear(b)
	return b
}

func (b bitset) unite(other bitset) {
	for i := range b {
		b[i] |= other[i]
	}
}

func (b bitset) intersect(other bitset) {
	for i := range b {
		b[i] &= other[i]
	}
}

func (b bitset) all(yield func(int32) bool) {
	for i, word := range b {
		for ; word != 0; word &= word - 1 {
			if !yield(int32(i<<6 + bits.TrailingZeros64(word))) {
				return
			}
		}
	}
}

// column indexes the nodes by one label key, both ways.
type column struct {
	key    string
	ids    map[string]int32
	values []labelValue // by id; id 0 stands for the lack of the label
	bySlot []int32
}

type labelValue struct {
	text  string
	nodes []word // a bitset without its empty words, so all values together take O(nodes)
}

type word struct {
	index int32
	bits  uint64
}

// dropCaches drops the three together: a tally rests on its region, and both on
// the columns, which show what labels matter to them.
func (s *State) dropCaches() { s.columns, s.regions, s.tallies = nil, nil, tallyIndex{} }

// trimColumns bounds the columns. It runs between queries.
func (s *State) trimColumns() {
	if len(s.columns) > maxColumns {
		s.dropCaches()
	}
}

// column returns the column of a key, which it builds on first use.
func (s *State) column(key string) *column {
	if c := s.columns[key]; c != nil {
		return c
	}
	c := &column{key: key, values: make([]labelValue, 1, 4), bySlot: make([]int32, len(s.slots))}
	for _, n := range s.slots {
		if n != nil {
			c.add(n)
		}
	}
	put(&s.columns, key, c)
	return c
}

func (c *column) add(n *node) {
	var id int32
	if text, ok := n.obj.Labels[c.key]; ok {
		if id = c.ids[text]; id == 0 {
			id = int32(len(c.values))
			put(&c.ids, text, id)
			c.values = append(c.values, labelValue{text: text})
		}
	}
	if int(n.slot) == len(c.bySlot) {
		c.bySlot = append(c.bySlot, 0)
	}
	c.bySlot[n.slot] = id
	v := &c.values[id]
	i, found := v.find(n.slot)
	if !found {
		v.nodes = slices.Insert(v.nodes, i, word{index: n.slot >> 6})
	}
	v.nodes[i].bits |= 1 << (n.slot & 63)
}

func (c *column) remove(n *node) {
	v := &c.values[c.bySlot[n.slot]]
	i, _ := v.find(n.slot)
	if v.nodes[i].bits &^= 1 << (n.slot & 63); v.nodes[i].bits == 0 {
		v.nodes = slices.Delete(v.nodes, i, i+1)
	}
}

func (v *labelValue) find(slot int32) (int, bool) {
	return slices.BinarySearchFunc(v.nodes, slot>>6, func(w word, index int32) int { return int(w.index - index) })
}

// addTo adds the nodes that have this value to a set.
func (v *labelValue) addTo(set bitset) {
	for _, w := range v.nodes {
		set[w.index] |= w.bits
	}
}

// meets reports whether a node of the set has this value.
func (v *labelValue) meets(set bitset) bool {
	return slices.ContainsFunc(v.nodes, func(w word) bool { return set[w.index]&w.bits != 0 })
}

// domains returns how many values the nodes of a set have.
func (c *column) domains(set bitset) (n int) {
	for id := 1; id < len(c.values); id++ {
		if c.values[id].meets(set) {
			n++
		}
	}
	return n
}

// gain returns how many more domains a set has now that a node, which has the
// label, has joined or left it.
func (c *column) gain(set bitset, n *node) int {
	for _, w := range c.values[c.bySlot[n.slot]].nodes {
		if w.index == n.slot>>6 {
			w.bits &^= 1 << (n.slot & 63)
		}
		if set[w.index]&w.bits != 0 {
			return 0
		}
	}
	if set.has(n.slot) {
		return +1
	}
	return -1
}
