package sim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/podmove/podmove/internal/mergepatch"
	"github.com/podmove/podmove/migration/kube"
)

// merged applies a JSON merge patch to a copy of an object. It decodes only what
// the patch names, and drops the fields that the object's type lacks, as a CRD's
// schema prunes them.
func merged(old kube.Object, patch []byte) (kube.Object, error) {
	if patch = bytes.TrimSpace(patch); !json.Valid(patch) || patch[0] != '{' {
		return nil, errors.New("the patch is not a JSON object")
	}
	next := shallow(old)
	return next, merge(reflect.ValueOf(next).Elem(), patch)
}

// merge sets v, and changes no memory that v refers to.
func merge(v reflect.Value, patch []byte) error {
	t := v.Type()
	switch {
	case patch[0] == 'n':
		v.SetZero()
	case patch[0] == '"' && t.Kind() == reflect.String && bytes.IndexByte(patch, '\\') < 0 && utf8.Valid(patch):
		v.SetString(string(patch[1 : len(patch)-1]))
	case patch[0] != '{':
		return replace(v, patch)
	case t.Kind() == reflect.Pointer:
		next := reflect.New(t.Elem())
		if !v.IsNil() {
			next.Elem().Set(v.Elem())
		}
		v.Set(next)
		return merge(next.Elem(), patch)
	case t.Kind() == reflect.Map:
		return mergeMap(v, patch)
	case t.Kind() == reflect.Struct && fieldsOf(t) != nil:
		fields := fieldsOf(t)
		for name, value := range mergepatch.Members(patch) {
			if path, known := fields[name]; known {
				if err := merge(v.FieldByIndex(path), value); err != nil {
					return fmt.Errorf("%s: %w", name, err)
				}
			}
		}
	default: // the type has an encoding of its own
		doc, _ := json.Marshal(v.Addr().Interface()) // Apply reports an empty document
		doc, err := mergepatch.Apply(doc, patch)
		if err != nil {
			return err
		}
		return replace(v, doc)
	}
	return nil
}

func replace(v reflect.Value, data []byte) error {
	v.SetZero()
	err := json.Unmarshal(data, v.Addr().Interface())
	if v.Kind() == reflect.Slice && v.Len() == 0 {
		v.SetZero()
	}
	return err
}

func mergeMap(v reflect.Value, patch []byte) error {
	t := v.Type()
	next := reflect.MakeMapWithSize(t, v.Len()+bytes.Count(patch, []byte{','})+1)
	key, entry := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
	for it := v.MapRange(); it.Next(); {
		key.SetIterKey(it)
		entry.SetIterValue(it)
		next.SetMapIndex(key, entry)
	}
	for name, value := range mergepatch.Members(patch) {
		if key.SetString(name); value[0] == 'n' {
			next.SetMapIndex(key, reflect.Value{})
			continue
		}
		entry.SetZero() // the maps of these objects hold no objects to merge with
		if err := merge(entry, value); err != nil {
			return fmt.Errorf("%s: %w", name, err)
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
