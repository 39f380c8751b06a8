package load

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/podmove/podmove/migration/kube"
)

// A source is an object as it was given.
type source struct {
	object kube.Object // as Finish returned it
	text   json.RawMessage
	exact  bool // the text says all that the object does
}

// members is a JSON object taken apart one level deep.
type members map[string]json.RawMessage

func (in *Input) remember(entries []entry) {
	in.sources, in.siblings = make(map[kube.Key]source, len(entries)), map[string]source{}
	for i, o := range in.Objects {
		s := source{o, entries[i].text, o == entries[i].object && !entries[i].edited}
		in.sources[o.Key()] = s
		if pod, ok := o.(*kube.Pod); ok && pod.Controller() != nil {
			in.siblings[pod.Controller().UID] = s
		}
	}
}

// JSON returns o on one line; the caller must not change the bytes. If
// [Loader.KeepText] was set, nothing that the input said and we do not model is
// lost: an object of the input comes out as it went in, a later version of one
// differs only in what changed, and a new pod has the rest of the spec of a pod
// with the same controller.
func (in *Input) JSON(o kube.Object) ([]byte, error) {
	if s := in.sources[o.Key()]; s.exact && s.object == o {
		return s.text, nil
	}
	after, err := json.Marshal(o)
	text := in.textFor(o)
	if err != nil || text == nil {
		return after, err
	}
	modelled := reflect.New(reflect.TypeOf(o).Elem()).Elem()
	d := decoder{scanner{data: text}, in.recent}
	if err := d.value(shapeOf(modelled.Type()), modelled); err != nil {
		return nil, fmt.Errorf("%s: %w", o.Key(), err)
	}
	before, err := json.Marshal(modelled.Addr().Interface())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.Key(), err)
	}
	return overlay(text, before, after), nil
}

// textFor finds what the input said of o or, for a new pod, the spec of its
// namesake or of a sibling.
func (in *Input) textFor(o kube.Object) json.RawMessage {
	s, known := in.sources[o.Key()]
	if known && s.object.Meta().UID == o.Meta().UID {
		return s.text
	}
	pod, ok := o.(*kube.Pod)
	if !ok || pod.Controller() == nil {
		return nil
	}
	if !known {
		s = in.siblings[pod.Controller().UID]
	}
	if spec := membersOf(s.text)["spec"]; spec != nil {
		return encode(members{"spec": spec})
	}
	return nil
}

// overlay makes in text the changes that turn before into after, where before
// is the part of text that we model. A merge patch would not do: it replaces a
// list whole, and with it every container's image and environment.
func overlay(text, before, after json.RawMessage) json.RawMessage {
	switch {
	case text == nil:
		return after
	case bytes.Equal(before, after):
		return text
	case text[0] == '{' && (after == nil || after[0] == '{'):
		result := overlayMembers(membersOf(text), membersOf(before), membersOf(after))
		if len(result) == 0 && after == nil {
			return nil
		}
		return encode(result)
	case text[0] == '[' && after != nil && after[0] == '[':
		return encode(overlayElements(elementsOf(text), elementsOf(before), elementsOf(after)))
	}
	return after
}

func overlayMembers(text, before, after members) members {
	result := members{}
	for key, value := range text {
		if value = overlay(value, before[key], after[key]); value != nil {
			result[key] = value
		}
	}
	for key, value := range after {
		if text[key] == nil && !bytes.Equal(value, before[key]) {
			result[key] = value
		}
	}
	return result
}

// overlayElements pairs the entries of a list by their name, type or content.
func overlayElements(text, before, after []json.RawMessage) []json.RawMessage {
	identity := func(element json.RawMessage) string {
		m := membersOf(element)
		if m["name"] == nil && m["type"] == nil {
			return string(element)
		}
		return string(m["name"]) + string(m["type"])
	}
	places := map[string][]int{}
	for i, element := range before[:min(len(before), len(text))] {
		id := identity(element)
		places[id] = append(places[id], i)
	}
	for i, element := range after {
		id := identity(element)
		if p := places[id]; len(p) > 0 {
			after[i], places[id] = overlay(text[p[0]], before[p[0]], element), p[1:]
		}
	}
	return after
}

// membersOf takes valid JSON apart. Anything but an object has no members.
func membersOf(text json.RawMessage) (m members) {
	_ = json.Unmarshal(text, &m)
	return m
}

// elementsOf is [membersOf] for an array.
func elementsOf(text json.RawMessage) (elements []json.RawMessage) {
	_ = json.Unmarshal(text, &elements)
	return elements
}

// encode marshals what cannot fail to: strings, and parts of valid JSON.
func encode[T string | members | []json.RawMessage](v T) json.RawMessage {
	text, _ := json.Marshal(v)
	return text
}

// compact copies valid JSON without the white space between its tokens.
func compact(text []byte) []byte {
	var b bytes.Buffer
	_ = json.Compact(&b, text)
	return bytes.Clone(b.Bytes())
}
