package sim

import (
	"hash/maphash"
	"math"
	"reflect"
	"slices"
	"unsafe"
)

// A snapshot is a whole world in a few bytes: for each slot, the number of the
// value that it holds, or 0 for none.
type snapshot []uint32

// A tape saves and restores one world. Each table entry that ever changes gets
// a slot, and each distinct value is kept once, so a move costs only what it
// changes.
type tape struct {
	slots   []slot
	values  []any // by number; values[0] is nil
	numbers map[uint64]uint32
	current snapshot // what the world held before the dirty slots changed
	dirty   []int
	hasher  hasher
}

type slot struct {
	read  func() any // nil when the entry is absent
	write func(any)
}

// record starts taping a world.
func record(w *World) *tape {
	t := &tape{values: []any{nil}, numbers: map[uint64]uint32{}, hasher: hasher{seed: maphash.MakeSeed(), known: map[pointer]uint64{}}}
	t.add(slot{func() any { return w.scalars }, func(v any) { w.scalars = v.(scalars) }})
	for _, table := range w.tables() {
		table.attach(t)
	}
	return t
}

type taped interface{ attach(*tape) }

func (t *table[K, V]) attach(to *tape) {
	t.tape, t.slots = to, map[K]int{}
}

// touch tells the tape that an entry is about to change.
func (t *table[K, V]) touch(k K) {
	if t.tape == nil {
		return
	}
	i, ok := t.slots[k]
	if !ok {
		i = t.tape.add(slot{
			read: func() any {
				if v, ok := t.rows[k]; ok {
					return v
				}
				return nil
			},
			write: func(value any) {
				v, present := value.(V)
				t.store(k, v, present)
			},
		})
		t.slots[k] = i
	}
	if !slices.Contains(t.tape.dirty, i) {
		t.tape.dirty = append(t.tape.dirty, i)
	}
}

// add makes a slot. Its number 0 stands for the value that it has held from the
// start, so snapshots taken before it existed stay valid.
func (t *tape) add(s slot) int {
	i, first := len(t.slots), s.read()
	t.numbers[t.hasher.sum(i, first)] = 0
	t.hasher.keep()
	t.slots = append(t.slots, slot{s.read, func(v any) {
		if v == (initial{}) {
			v = first
		}
		s.write(v)
	}})
	t.values[0] = initial{}
	t.current = append(t.current, 0)
	return i
}

type initial struct{}

// save appends the world's present state to buf.
func (t *tape) save(buf snapshot) snapshot {
	start := len(buf)
	buf = append(buf, t.current...)
	buf[start] = t.number(0)
	for _, i := range t.dirty {
		buf[start+i] = t.number(i)
	}
	for len(buf) > start && buf[len(buf)-1] == 0 {
		buf = buf[:len(buf)-1]
	}
	return buf
}

func (t *tape) number(i int) uint32 {
	v := t.slots[i].read()
	sum := t.hasher.sum(i, v)
	n, ok := t.numbers[sum]
	if !ok {
		n = uint32(len(t.values))
		t.values, t.numbers[sum] = append(t.values, v), n
		t.hasher.keep()
	}
	return n
}

// load puts the world into a saved state.
func (t *tape) load(s snapshot) {
	for _, i := range t.dirty {
		t.current[i] = math.MaxUint32
	}
	t.current[0], t.dirty = math.MaxUint32, t.dirty[:0]
	for i, have := range t.current {
		var want uint32
		if i < len(s) {
			want = s[i]
		}
		if have != want {
			t.slots[i].write(t.values[want])
			t.current[i] = want
		}
	}
}

func (s snapshot) sum() uint64 {
	var h uint64
	for _, n := range s {
		h = mix(h, uint64(n))
	}
	return h
}

// A hasher gives equal values equal sums, whatever memory they share. It
// remembers the sums of the structs that kept values point to.
type hasher struct {
	seed  maphash.Seed
	known map[pointer]uint64
	fresh []summed
}

type pointer struct {
	at unsafe.Pointer
	to reflect.Type
}

type summed struct {
	pointer
	sum uint64
}

func (h *hasher) sum(slot int, v any) uint64 {
	h.fresh = h.fresh[:0]
	return h.walk(mix(0, uint64(slot)), reflect.ValueOf(v))
}

// keep says that the value last summed will stay in use.
func (h *hasher) keep() {
	for _, f := range h.fresh {
		h.known[f.pointer] = f.sum
	}
}

func (h *hasher) walk(sum uint64, v reflect.Value) uint64 {
	switch v.Kind() {
	case reflect.String:
		if v.Len() == 0 {
			return mix(sum, 0)
		}
		return mix(sum, maphash.String(h.seed, v.String()))
	case reflect.Struct:
		for i := range v.NumField() {
			sum = h.walk(sum, v.Field(i))
		}
		return sum
	case reflect.Slice, reflect.Array:
		if v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8 {
			return mix(sum, maphash.Bytes(h.seed, v.Bytes()))
		}
		for i := range v.Len() {
			sum = h.walk(sum, v.Index(i))
		}
		return mix(sum, uint64(v.Len()))
	case reflect.Map:
		var entries uint64
		if v.Len() > 0 {
			for it := v.MapRange(); it.Next(); {
				entries += h.walk(h.walk(1, it.Key()), it.Value())
			}
		}
		return mix(sum, entries)
	case reflect.Interface:
		return h.walk(sum, v.Elem())
	case reflect.Pointer:
		if v.IsNil() {
			return mix(sum, 0)
		}
		p := pointer{v.UnsafePointer(), v.Type()}
		target, ok := h.known[p]
		if !ok {
			target = h.walk(1, v.Elem())
			h.fresh = append(h.fresh, summed{p, target})
		}
		return mix(sum, target)
	case reflect.Bool:
		if v.Bool() {
			return mix(sum, 1)
		}
	}
	switch {
	case v.CanInt():
		return mix(sum, uint64(v.Int()))
	case v.CanUint():
		return mix(sum, v.Uint())
	}
	return mix(sum, 0)
}

// mix folds x into h with the SplitMix64 finaliser.
func mix(h, x uint64) uint64 {
	h = h*0x9e3779b97f4a7c15 + x + 0x632be59bd9b4e019
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return h ^ h>>31
}
