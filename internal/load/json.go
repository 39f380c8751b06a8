package load

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
)

// A window is a decoder on a stream. After fill it holds the whole of the next
// object, so that only the loop over a list's items need think about reading.
type window struct {
	decoder
	in   io.Reader // nil at the end
	line int       // of data[0]
}

func (w *window) fill() error {
	if w.in == nil || len(w.data)-w.pos > MaxObject {
		return nil
	}
	w.line = w.lineAt()
	buf := bytes.NewBuffer(w.data[:copy(w.data, w.data[w.pos:])])
	_, err := io.CopyN(buf, w.in, int64(3*MaxObject-buf.Len()))
	if w.data, w.pos = buf.Bytes(), 0; errors.Is(err, io.EOF) {
		w.in, err = nil, nil
	}
	return err
}

func (w *window) lineAt() int { return w.line + bytes.Count(w.data[:w.pos], []byte("\n")) }

// atJSON reports whether JSON comes next. Anything else is left to YAML, which
// also covers a flow mapping such as {kind: Pod}.
func (w *window) atJSON() (bool, error) {
	if err := w.fill(); err != nil {
		return false, err
	}
	s := w.scanner
	if s.peek() == '[' {
		s.pos++
	}
	if s.peek() != '{' {
		return false, nil
	}
	s.pos++
	return s.peek() == '"', nil
}

// rest gives what has not been read, and the number of lines before it.
func (w *window) rest() (io.Reader, int) {
	var r io.Reader = bytes.NewReader(w.data[w.pos:])
	if w.in != nil {
		r = io.MultiReader(r, w.in)
	}
	return r, w.lineAt() - 1
}

func (w *window) locate(err error) error {
	if errors.Is(err, errShort) && w.in != nil {
		err = errLarge
	}
	return fmt.Errorf("line %d: %w", w.lineAt(), err)
}

// A head is what an object says about its type.
type head struct{ apiVersion, kind string }

func (h head) isList() bool { return strings.HasSuffix(h.kind, "List") }

// member reads or passes the value of one key of an object.
func (h *head) member(d *decoder, key []byte) error {
	var into *string
	switch string(key) {
	case "apiVersion":
		into = &h.apiVersion
	case "kind":
		into = &h.kind
	}
	if into == nil || d.peek() == 'n' {
		if err := d.skip(); err != nil {
			return within(string(key), err)
		}
		return nil
	}
	text, err := d.scalar()
	if err != nil {
		return within(string(key), err)
	}
	*into = d.intern(text)
	return nil
}

var errStop = errors.New("stop")

// readJSON reads the value at pos: an object, a list, an array or a watch event.
func (f file) readJSON(w *window) error {
	if w.peek() == '[' {
		var l list
		if err := f.items(w, &l); err != nil {
			return err
		}
		return f.closeList(&l)
	}
	return f.object(w, nil)
}

// object reads the object at pos, which is an item of parent if that is not nil.
func (f file) object(w *window, parent *list) error {
	if w.peek() != '{' {
		return w.mismatch("a Kubernetes object")
	}
	var (
		l             list
		hasItems      bool
		event, object []byte
	)
	start := w.scanner
	err := w.members(func(key []byte) (err error) {
		switch c := w.peek(); {
		case string(key) == "items" && c != 'n' && (l.isList() || l.kind == ""):
			hasItems = true
			if c != '[' {
				return within("items", w.mismatch("a list"))
			}
			return f.items(w, &l)
		case string(key) == "type" && c == '"':
			event, err = w.text()
		case string(key) == "object" && c == '{':
			object, err = w.raw()
		default:
			err = l.member(&w.decoder, key)
		}
		if err == nil && !hasItems && l.kind != "" && l.apiVersion != "" && !l.isList() {
			return errStop // most objects say this first, and the rest is then read only once
		}
		return err
	})
	switch {
	case err != nil && !errors.Is(err, errStop):
		return err
	case hasItems || l.isList():
		return f.closeList(&l)
	case l.kind == "" && parent == nil && event != nil && object != nil:
		return f.event(string(event), object)
	case l.kind == "" && parent != nil:
		return f.hold(parent, w.data[start.pos:w.pos])
	}
	w.scanner = start
	return f.whole(&w.decoder, l.head, parent.change())
}

// whole reads the single object at pos.
func (f file) whole(d *decoder, h head, c change) error {
	start := d.pos
	if h.kind == "" {
		return fmt.Errorf("%s: kind is missing", describeText("", d.scanner))
	}
	err := f.decode(d, h, c)
	if err == nil && d.pos-start > MaxObject {
		d.pos, err = start, errLarge
	}
	return err
}

// A list is a List or a typed list that is being read.
type list struct {
	head
	as   change
	n    int
	held []heldItem // items without a kind, until the list gives its own
}

type heldItem struct {
	text  []byte
	index int
}

func (l *list) change() change {
	if l == nil {
		return given
	}
	return l.as
}

func (f file) items(w *window, l *list) error {
	return w.elements(func() error {
		if err := w.fill(); err != nil {
			return err
		}
		if err := f.item(w, l); err != nil {
			return err
		}
		return w.fill()
	})
}

func (f file) item(w *window, l *list) error {
	l.n++
	if w.peek() == 'n' {
		return w.word("null")
	}
	return f.object(w, l)
}

// hold takes an item without a kind, as the API server sends them in a typed list.
func (f file) hold(l *list, text []byte) error {
	if len(l.held) == MaxObjects {
		return errMany
	}
	l.held = append(l.held, heldItem{compact(text), l.n - 1})
	if l.kind == "" || l.apiVersion == "" {
		return nil
	}
	return f.closeList(l)
}

func (f file) closeList(l *list) error {
	h := head{l.apiVersion, strings.TrimSuffix(l.kind, "List")}
	for i, item := range l.held {
		text := item.text
		if h.kind != "" {
			text = withHead(text, h)
		}
		if err := f.whole(&f.over(text).decoder, h, l.as); err != nil {
			return fmt.Errorf("items[%d]: %w", item.index, err)
		}
		l.held[i].text = nil
	}
	l.held = l.held[:0]
	return nil
}

// withHead writes apiVersion and kind into an object's text.
func withHead(text []byte, h head) []byte {
	m := membersOf(text)
	m["apiVersion"], m["kind"] = encode(h.apiVersion), encode(h.kind)
	return encode(m)
}

func (f file) event(kind string, object []byte) error {
	l := list{head: head{"v1", "List"}, as: watched}
	switch kind {
	case "ADDED", "MODIFIED":
	case "DELETED":
		l.as = deleted
	case "BOOKMARK":
		return nil
	default:
		return fmt.Errorf("type: a watch event is ADDED, MODIFIED or DELETED, not %.60q", kind)
	}
	return f.item(f.over(object), &l)
}

// over returns a window on text that is already in memory.
func (f file) over(text []byte) *window {
	return &window{decoder: decoder{scanner{data: text}, f.recent}}
}

// describeText names the object at pos for an error, as far as its text allows.
func describeText(kind string, s scanner) string {
	var namespace, name []byte
	_ = s.members(func(key []byte) error {
		if string(key) != "metadata" || s.peek() != '{' {
			return s.skip()
		}
		return cmp.Or(s.members(func(key []byte) (err error) {
			switch c := s.peek(); {
			case c == 'n' || c == '{' || c == '[':
				err = s.skip()
			case string(key) == "namespace":
				namespace, err = s.scalar()
			case string(key) == "name":
				name, err = s.scalar()
			default:
				err = s.skip()
			}
			return err
		}), errStop)
	})
	return describe(kind, string(namespace), string(name))
}

func describe(kind, namespace, name string) string {
	kind = cmp.Or(kind, "object")
	switch {
	case len(name) == 0:
		return kind
	case len(namespace) == 0:
		return fmt.Sprintf("%s %.253s", kind, name)
	}
	return fmt.Sprintf("%s %.63s/%.253s", kind, namespace, name)
}
