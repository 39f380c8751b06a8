package load

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"reflect"
	"strconv"
	"strings"

	"github.com/podmove/podmove/migration/kube"
)

// A fieldError says where in an object something is wrong.
type fieldError struct {
	path string
	err  error
}

func (e *fieldError) Error() string { return strings.TrimPrefix(e.path, ".") + ": " + e.err.Error() }
func (e *fieldError) Unwrap() error { return e.err }

// within puts a step, such as ".spec" or "[2]", in front of an error's path. Nil stays nil.
func within(step string, err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*fieldError](err); ok {
		return &fieldError{step + e.path, e.err}
	}
	return &fieldError{step, err}
}

var errTwice = errors.New("the key is given twice")

// A decoder fills Go values from JSON in one pass. Unlike encoding/json it
// gives the whole path of a bad field, takes a number or a boolean where a
// string is wanted, and lets equal strings and maps share their memory, of
// which the replicas of a workload have many. FuzzDecode holds the two together.
type decoder struct {
	scanner
	*recent
}

// recent remembers values by the hash of their text. A collision costs a copy.
type recent struct {
	seed    maphash.Seed
	strings [1 << 13]string
	maps    [1 << 11]recentMap
}

type recentMap struct {
	shape *shape
	text  []byte
	value reflect.Value
}

func newRecent() *recent { return &recent{seed: maphash.MakeSeed()} }

func (r *recent) intern(text []byte) string {
	slot := &r.strings[maphash.Bytes(r.seed, text)%uint64(len(r.strings))]
	if *slot != string(text) {
		*slot = string(text)
	}
	return *slot
}

// value decodes the value at pos into v, which is zero and addressable.
func (d *decoder) value(sh *shape, v reflect.Value) error {
	c := d.peek()
	switch {
	case c == 'n':
		return d.word("null")
	case sh.custom:
		return d.custom(v)
	}
	switch sh.kind {
	case reflect.String:
		text, err := d.scalar()
		v.SetString(d.intern(text))
		return err
	case reflect.Bool:
		if c != 't' && c != 'f' {
			return d.mismatch("true or false")
		}
		v.SetBool(c == 't')
		return d.skip()
	case reflect.Int, reflect.Int32, reflect.Int64:
		return d.integer(v)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.value(sh.elem, v.Elem())
	case reflect.Slice:
		if c != '[' {
			return d.mismatch("a list")
		}
		return d.slice(sh, v)
	case reflect.Struct, reflect.Map:
		if c != '{' {
			return d.mismatch("a mapping")
		}
		if sh.kind == reflect.Map {
			return d.sharedMap(sh, v)
		}
		return d.structure(sh, v)
	}
	return d.custom(v)
}

func (d *decoder) custom(v reflect.Value) error {
	raw, err := d.raw()
	if err != nil {
		return err
	}
	if raw[0] == '{' { // a template keeps its text, which should not depend on the file's layout
		raw = compact(raw)
	}
	if u, ok := reflect.TypeAssert[json.Unmarshaler](v.Addr()); ok {
		err = u.UnmarshalJSON(raw)
	} else {
		err = json.Unmarshal(raw, v.Addr().Interface())
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && forms[e.Type] != "" {
		return fmt.Errorf("want %s, found %s", forms[e.Type], e.Value)
	}
	return err
}

// forms tells people how to write the types that decode themselves.
var forms = map[reflect.Type]string{
	reflect.TypeFor[kube.Quantity]():     "a quantity such as 500m, 2 or 4Gi",
	reflect.TypeFor[kube.Time]():         "a time such as 2026-01-31T09:00:00Z",
	reflect.TypeFor[kube.IntOrPercent](): `a whole number or a percentage such as "25%"`,
}

func (d *decoder) integer(v reflect.Value) error {
	start := d.pos
	raw, err := d.raw()
	if err != nil {
		return err
	}
	n, err := strconv.ParseInt(string(raw), 10, v.Type().Bits())
	if err != nil {
		d.pos = start
		return d.mismatch(fmt.Sprintf("a whole number of up to %d bits, without quotes", v.Type().Bits()))
	}
	v.SetInt(n)
	return nil
}

func (d *decoder) slice(sh *shape, v reflect.Value) error {
	start, size := d.pos, int(v.Type().Elem().Size())
	err := d.elements(func() error {
		i := v.Len()
		if i > 64 && i*size > listRatio*(d.pos-start) {
			return errHollow
		}
		v.Grow(1)
		v.SetLen(i + 1)
		if err := d.value(sh.elem, v.Index(i)); err != nil {
			return within("["+strconv.Itoa(i)+"]", err)
		}
		return nil
	})
	if v.IsNil() { // an empty list of terms matches nothing, an absent one everything
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	}
	return err
}

func (d *decoder) structure(sh *shape, v reflect.Value) error {
	var seen uint64
	return d.members(func(key []byte) (err error) {
		switch f := sh.field(string(key)); {
		case f == nil:
			err = d.skip()
		case f.name != string(key):
			err = fmt.Errorf("Kubernetes spells this field %q", f.name) //nolint:staticcheck // a proper name
		case seen&f.bit != 0:
			err = errTwice
		default:
			seen |= f.bit
			err = d.value(f.shape, v.FieldByIndex(f.index))
		}
		if err != nil {
			return within("."+string(key), err)
		}
		return nil
	})
}

func (d *decoder) sharedMap(sh *shape, v reflect.Value) error {
	const worthKeeping = 4 << 10
	start := d.pos
	raw, err := d.raw()
	if err != nil {
		return err
	}
	slot := &d.maps[maphash.Bytes(d.seed, raw)%uint64(len(d.maps))]
	if slot.shape == sh && bytes.Equal(slot.text, raw) {
		v.Set(slot.value)
		return nil
	}
	d.pos = start
	t := v.Type()
	m, k, e := reflect.MakeMap(t), reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
	err = d.members(func(key []byte) error {
		k.SetString(d.intern(key))
		e.SetZero()
		size := m.Len()
		err := d.value(sh.elem, e)
		if m.SetMapIndex(k, e); err == nil && m.Len() == size {
			err = errTwice
		}
		if err != nil {
			return within("["+string(key)+"]", err)
		}
		return nil
	})
	v.Set(m)
	if err == nil && len(raw) <= worthKeeping {
		*slot = recentMap{sh, append(slot.text[:0], raw...), m}
	}
	return err
}
