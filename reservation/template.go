package reservation

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/podmove/podmove/internal/mergepatch"
)

// maxTemplateSize is a little below what etcd stores as one object.
const maxTemplateSize = 1 << 20

// A Template is a Reservation's metadata and spec as a user wrote them, for
// [ForPod] to complete. It keeps its JSON, so no field is lost on the way.
//
// Decoding a Template never fails, so that one malformed job does not spoil the
// list that it came in. Ask [Template.Err]. A nil or zero Template sets nothing.
type Template struct {
	text string // as written
	set  []byte // metadata and spec, without nulls
	name string
	err  error
}

// ParseTemplate reads a template from JSON. The error is that of [Template.Err].
func ParseTemplate(data []byte) (*Template, error) {
	t := &Template{text: string(data)}
	t.err = t.parse(data)
	return t, t.err
}

// notInherited removes what the API server fills in, or refuses in a new object.
const notInherited = `{"apiVersion":null,"kind":null,"status":null,"metadata":{"namespace":null,"generateName":null,
	"uid":null,"resourceVersion":null,"generation":null,"creationTimestamp":null,"deletionTimestamp":null,
	"deletionGracePeriodSeconds":null,"managedFields":null,"selfLink":null}}`

func (t *Template) parse(data []byte) error {
	if len(data) > maxTemplateSize {
		return fmt.Errorf("%d bytes is more than the limit of %d", len(data), maxTemplateSize)
	}
	if !json.Valid(data) {
		return json.Unmarshal(data, new(json.RawMessage))
	}
	if bytes.TrimSpace(data)[0] != '{' {
		return errors.New("must be an object with metadata and spec")
	}
	// Merging into nothing drops the nulls, which Go clients write for what is unset.
	set, err := mergepatch.Apply([]byte("{}"), data)
	if err != nil {
		return err
	}
	if _, err := decode(set); err != nil {
		return err
	}
	if set, err = mergepatch.Apply(set, []byte(notInherited)); err != nil {
		return err
	}
	r, err := decode(set)
	if err != nil {
		return err
	}
	if i := slices.Index(r.Spec.Owners, Owner{}); i >= 0 {
		return fmt.Errorf("spec.owners[%d]: needs object, controller or labelSelector", i)
	}
	t.set, t.name = set, r.Name
	return r.flaw()
}

// decode words a type error by the field's path.
func decode(data []byte) (*Reservation, error) {
	r := new(Reservation)
	err := json.Unmarshal(data, r)
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("%s: cannot read %s as %s", e.Field, e.Value, e.Type)
	}
	return r, err
}

// Err says what is wrong with the template, naming the field, or is nil. A
// template may be up to 1 MiB long, with objects nested up to 100 deep.
func (t *Template) Err() error {
	if t == nil {
		return nil
	}
	return t.err
}

// Name returns the template's metadata.name, which may be empty.
func (t *Template) Name() string {
	if t == nil {
		return ""
	}
	return t.name
}

// Equal reports whether the two templates were written alike.
func (t *Template) Equal(other *Template) bool {
	return t == other || t != nil && other != nil && t.text == other.text
}

// UnmarshalJSON keeps the data and returns nil.
func (t *Template) UnmarshalJSON(data []byte) error {
	parsed, _ := ParseTemplate(data) // Err keeps the error
	*t = *parsed
	return nil
}

// MarshalJSON returns the template as it was written.
func (t Template) MarshalJSON() ([]byte, error) { return []byte(cmp.Or(t.text, "{}")), nil }

// modelled encodes only what a Reservation's structs hold.
type modelled Reservation

// MarshalJSON encodes r over r.Source, if it has one. A field that the structs
// lack is kept, unless it is inside a list that has since been changed.
func (r Reservation) MarshalJSON() ([]byte, error) {
	now, err := json.Marshal((*modelled)(&r))
	if err != nil || r.Source == nil {
		return now, err
	}
	source, err := decode(r.Source)
	if err != nil {
		return nil, err
	}
	then, err := json.Marshal((*modelled)(source))
	if err != nil {
		return nil, err
	}
	changes, err := mergepatch.Diff(then, now)
	if err != nil {
		return nil, err
	}
	return mergepatch.Apply(r.Source, changes)
}

// over lays the template over what was taken from the pod.
func (t *Template) over(base *Reservation) (*Reservation, error) {
	if t.err != nil || t.set == nil {
		return base, t.err
	}
	own, err := decode(t.set)
	if err != nil {
		return nil, err
	}
	spec := &base.Spec.Template.Spec
	if written := own.Spec.Template; written != nil && len(written.Spec.Containers) > 0 {
		spec.InitContainers, spec.Resources = nil, nil // the user's containers give the size
	}
	if own.Labels[labelPriority] != "" {
		spec.Priority = nil // it would outrank the label
	}
	source, err := json.Marshal((*modelled)(base))
	if err != nil {
		return nil, err
	}
	if source, err = mergepatch.Apply(source, t.set); err != nil {
		return nil, err
	}
	r, err := decode(source)
	if err != nil {
		return nil, err
	}
	r.Source = source
	r.Spec.Template = cmp.Or(r.Spec.Template, base.Spec.Template)
	if len(r.Spec.Template.Spec.Containers) == 0 {
		r.Spec.Template.Spec.Containers = spec.Containers
	}
	return r, nil
}
