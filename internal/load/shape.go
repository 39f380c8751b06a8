package load

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// A shape is what the decoder needs to know about a Go type, worked out once.
type shape struct {
	kind   reflect.Kind
	custom bool      // the type decodes itself
	elem   *shape    // of a pointer, slice or map
	fields [][]field // of a struct, by the length of the name
}

type field struct {
	name  string
	index []int
	bit   uint64 // for noticing a key that is given twice
	shape *shape
}

var shapes = struct {
	sync.Mutex
	byType map[reflect.Type]*shape
}{byType: map[reflect.Type]*shape{}}

func shapeOf(t reflect.Type) *shape {
	shapes.Lock()
	defer shapes.Unlock()
	return buildShape(t)
}

func buildShape(t reflect.Type) *shape {
	if sh := shapes.byType[t]; sh != nil {
		return sh
	}
	p := reflect.PointerTo(t)
	sh := &shape{
		kind:   t.Kind(),
		custom: p.Implements(reflect.TypeFor[json.Unmarshaler]()) || p.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()),
	}
	if t == reflect.TypeFor[json.Number]() {
		sh.kind = reflect.Float64 // left to encoding/json
	}
	shapes.byType[t] = sh
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		sh.elem = buildShape(t.Elem())
	case reflect.Struct:
		for i, f := range fieldsOf(t, nil) {
			f.bit = 1 << i
			for len(sh.fields) <= len(f.name) {
				sh.fields = append(sh.fields, nil)
			}
			sh.fields[len(f.name)] = append(sh.fields[len(f.name)], f)
		}
	}
	return sh
}

// fieldsOf lists the tagged fields of a struct and of the structs it inlines.
func fieldsOf(t reflect.Type, prefix []int) (fields []field) {
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		index := slices.Concat(prefix, f.Index)
		switch {
		case name == "" && f.Anonymous && f.Type.Kind() == reflect.Struct:
			fields = append(fields, fieldsOf(f.Type, index)...)
		case name != "" && name != "-":
			fields = append(fields, field{name: name, index: index, shape: buildShape(f.Type)})
		}
	}
	return fields
}

// field finds the field that a key names, in any letter case.
func (sh *shape) field(key string) *field {
	if len(key) >= len(sh.fields) {
		return nil
	}
	fields := sh.fields[len(key)]
	for i := range fields {
		if name := fields[i].name; name == key || name[0]|0x20 == key[0]|0x20 && strings.EqualFold(name, key) {
			return &fields[i]
		}
	}
	return nil
}

// unmodelled is the shape of a value about which nothing is known.
var unmodelled = &shape{}

// target looks through pointers.
func (sh *shape) target() *shape {
	for sh.kind == reflect.Pointer {
		sh = sh.elem
	}
	return sh
}

// child returns the shape of a struct's field, or of any element of a slice or map.
func (sh *shape) child(key string) *shape {
	if sh.elem != nil {
		return sh.elem.target()
	}
	if f := sh.field(key); f != nil {
		return f.shape.target()
	}
	return unmodelled
}
