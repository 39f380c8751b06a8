package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"github.com/podmove/podmove/internal/mergepatch"
)

// decode merges a request's JSON into the struct that target points to. It decodes
// only what the text names, in the exact letter case, and drops the fields that the
// type lacks, as a CRD's schema prunes them. Merging into a zero struct decodes it.
func decode(target any, body []byte) error {
	c := mergepatch.NewCursor(body)
	if !json.Valid(body) || c.Peek() != '{' {
		return errors.New("the body is not a JSON object")
	}
	return merge(reflect.ValueOf(target).Elem(), &c)
}

// merge sets v from the value at the cursor, and changes no memory that v refers to.
func merge(v reflect.Value, c *mergepatch.Cursor) error {
	switch first, kind := c.Peek(), v.Kind(); {
	case first == 'n':
		c.Value()
		v.SetZero()
	case kind == reflect.Pointer:
		next := reflect.New(v.Type().Elem())
		if !v.IsNil() {
			next.Elem().Set(v.Elem())
		}
		v.Set(next)
		return merge(next.Elem(), c)
	case first == '"' && kind == reflect.String:
		v.SetString(c.Text())
	case (first == 't' || first == 'f') && kind == reflect.Bool:
		c.Value()
		v.SetBool(first == 't')
	case first == '[' && kind == reflect.Slice:
		return replaceList(v, c)
	case first == '{' && kind == reflect.Map:
		return mergeMap(v, c)
	case first == '{' && kind == reflect.Struct:
		return mergeStruct(v, c)
	default:
		return replace(v, c.Value())
	}
	return nil
}

func mergeStruct(v reflect.Value, c *mergepatch.Cursor) error {
	fields := fieldsOf(v.Type())
	if fields == nil { // the type has an encoding of its own
		doc, _ := json.Marshal(v.Addr().Interface()) // Apply reports an empty document
		doc, err := mergepatch.Apply(doc, c.Value())
		if err != nil {
			return err
		}
		return replace(v, doc)
	}
	for c.Enter(); c.More(); {
		name := c.Text()
		if path, known := fields[name]; !known {
			c.Value()
		} else if err := merge(v.FieldByIndex(path), c); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func replace(v reflect.Value, data []byte) error {
	v.SetZero()
	if own, ok := v.Addr().Interface().(json.Unmarshaler); ok {
		return own.UnmarshalJSON(data)
	}
	return json.Unmarshal(data, v.Addr().Interface())
}

func replaceList(v reflect.Value, c *mergepatch.Cursor) error {
	was := v.Len()
	v.SetZero()
	for c.Enter(); c.More(); {
		i := v.Len()
		if i == 0 {
			v.Grow(was + 1) // a list that is sent again has mostly gained an element
		}
		v.Grow(1)
		v.SetLen(i + 1)
		if err := merge(v.Index(i), c); err != nil {
			return fmt.Errorf("element %d: %w", i, err)
		}
	}
	v.SetCap(v.Len()) // the list is shared from now on
	return nil
}

func mergeMap(v reflect.Value, c *mergepatch.Cursor) error {
	t := v.Type()
	next := reflect.MakeMapWithSize(t, v.Len())
	key, entry := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
	for it := v.MapRange(); it.Next(); {
		key.SetIterKey(it)
		entry.SetIterValue(it)
		next.SetMapIndex(key, entry)
	}
	for c.Enter(); c.More(); {
		if key.SetString(c.Text()); c.Peek() == 'n' {
			c.Value()
			next.SetMapIndex(key, reflect.Value{})
			continue
		}
		entry.SetZero() // the maps of these objects hold no objects to merge with
		if err := merge(entry, c); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		next.SetMapIndex(key, entry)
	}
	if v.SetZero(); next.Len() > 0 {
		v.Set(next)
	}
	return nil
}

var knownFields sync.Map // from reflect.Type to what fieldsOf returns

// fieldsOf finds a struct's fields by their JSON names. It is nil for a type that decodes itself.
func fieldsOf(t reflect.Type) map[string][]int {
	if known, ok := knownFields.Load(t); ok {
		return known.(map[string][]int)
	}
	var fields map[string][]int
	if !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		fields = map[string][]int{}
		for f := range t.Fields() {
			name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			if name != "" && name != "-" {
				fields[name] = f.Index
			} else if f.Anonymous {
				for name, path := range fieldsOf(f.Type) {
					fields[name] = append([]int{f.Index[0]}, path...)
				}
			}
		}
	}
	knownFields.Store(t, fields)
	return fields
}
