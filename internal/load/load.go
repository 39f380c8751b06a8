// Package load reads Kubernetes objects from files: what kubectl prints as JSON
// or YAML, what the API server sends for a list or a watch, and what people type.
//
// A [Loader] reads any number of files and [Loader.Finish] gives the objects as
// an API server would store them. Input is streamed, so memory follows the
// objects and not the size of their text.
package load

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"time"

	"github.com/podmove/podmove/internal/apidefaults"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

// Limits on input. Each is well above what the largest clusters bring: the API
// server takes no object over 3 MiB and supports 150,000 pods.
const (
	MaxFile       = 4 << 30   // bytes in one file
	MaxObjects    = 1_000_000 // in all files
	MaxObject     = 8 << 20   // bytes of JSON in one object, white space included
	MaxYAMLObject = 3 << 20   // bytes of YAML in one object
	MaxDepth      = 200       // levels of nesting

	aliasAllowance = 32 << 20 // YAML aliases may expand to this many bytes,
	aliasRatio     = 20       // and to this many more for each byte read
	maxAnchored    = 500_000  // values under YAML anchors, which the parser keeps to the end
	listRatio      = 16       // a long list may take this many times more memory than text
)

var (
	// ErrLargeFile is the error for a file over [MaxFile].
	ErrLargeFile = fmt.Errorf("the file is larger than %d GiB", int64(MaxFile)>>30)

	errLarge     = fmt.Errorf("an object is larger than %d MiB", MaxObject>>20)
	errLargeYAML = fmt.Errorf(`an object is larger than %d MiB (a longer list must be UTF-8, and JSON or one "- " entry an object under "items:")`, MaxYAMLObject>>20)
	errAnchors   = fmt.Errorf("anchors hold more than %d values", maxAnchored)
	errHollow    = errors.New("the list is long, and most of its entries are empty")
	errMany      = fmt.Errorf("the input has more than %d objects", MaxObjects)
)

// A Loader collects objects from files. The zero value is ready to use.
type Loader struct {
	// KeepText keeps each object's text for [Input.JSON].
	KeepText bool

	entries  []entry
	index    map[kube.Key]int
	skipped  map[string]int
	repeated []kube.Key
	recent   *recent
	count    int
}

type entry struct {
	object kube.Object // nil once deleted
	text   []byte      // compact JSON
	file   string
	edited bool // the object no longer says the same as its text
}

// An Input is everything that was read.
type Input struct {
	Objects    []kube.Object          // in the order of first mention
	Now        time.Time              // the time given to Finish, or its default
	Skipped    map[string]int         // the number of objects of each kind that we do not use
	Repeated   []kube.Key             // objects given more than once; the last mention counts
	Mismatches []apidefaults.Mismatch // workloads that ask for other pods than were given

	sources  map[kube.Key]source
	siblings map[string]source // a pod of each controller, by the controller's UID
	recent   *recent
}

// Read adds the objects in r. Errors start with name, and go on with the line,
// the object and the field.
func (l *Loader) Read(name string, r io.Reader) error {
	if l.index == nil {
		l.index, l.skipped, l.recent = map[kube.Key]int{}, map[string]int{}, newRecent()
	}
	f := file{Loader: l, name: name}
	if err := f.read(r); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// A file is a Loader at work on one input.
type file struct {
	*Loader
	name string
}

func (f file) read(r io.Reader) error {
	w := &window{in: openText(r), line: 1}
	w.recent = f.recent
	for {
		isJSON, err := w.atJSON()
		if err != nil {
			return err
		}
		if !isJSON {
			return f.readYAML(w.rest())
		}
		if err := f.readJSON(w); err != nil {
			return w.locate(err)
		}
	}
}

// openText bounds a file's size and drops its byte-order mark.
func openText(r io.Reader) io.Reader {
	const mark = "\ufeff"
	in := bufio.NewReader(&capped{r, MaxFile})
	if start, _ := in.Peek(len(mark)); string(start) == mark { // an error comes again with the next read
		_, _ = in.Discard(len(mark))
	}
	return in
}

type capped struct {
	r    io.Reader
	left int64
}

func (c *capped) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	if c.left -= int64(n); c.left < 0 {
		return 0, ErrLargeFile
	}
	return n, err
}

// A change says what a mention of an object means.
type change uint8

const (
	given   change = iota // in a list or a document
	watched               // by a watch event, so repeats are expected
	deleted
)

// decode reads the object at pos, whose head is known, and records it.
func (f file) decode(d *decoder, h head, c change) error {
	if f.count++; f.count > MaxObjects {
		return errMany
	}
	start := d.scanner
	o := migration.NewObject(h.apiVersion, h.kind)
	if o == nil {
		f.skipped[h.kind]++
		return d.skip()
	}
	v := reflect.ValueOf(o).Elem()
	err := d.value(shapeOf(v.Type()), v)
	if err == nil {
		if err = validate(o); err != nil {
			d.pos = start.pos
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", describeText(h.kind, start), err)
	}
	e := entry{object: o, file: f.name}
	if f.KeepText {
		e.text = compact(d.data[start.pos:d.pos])
	}
	f.put(e, c)
	return nil
}

func (l *Loader) put(e entry, c change) {
	key := apidefaults.Key(e.object)
	i, known := l.index[key]
	switch {
	case c == deleted:
		if known && l.entries[i].object.Meta().UID == e.object.Meta().UID {
			l.entries[i] = entry{}
			delete(l.index, key)
		}
	case known:
		if c == given {
			l.repeated = append(l.repeated, key)
		}
		// An edit keeps the object's identity, as it does under kubectl apply.
		if old, m := l.entries[i].object.Meta(), e.object.Meta(); m.UID == "" && old.UID != "" {
			m.UID, m.CreationTimestamp = old.UID, old.CreationTimestamp
			e.edited = true
		}
		l.entries[i] = e
	default:
		if key.Name != "" { // objects with a generateName are all different
			l.index[key] = len(l.entries)
		}
		l.entries = append(l.entries, e)
	}
}

// Finish completes the objects as a cluster would at the given time. A zero
// time means that of the newest object. The Loader is empty afterwards.
func (l *Loader) Finish(now time.Time) (*Input, error) {
	entries := slices.DeleteFunc(l.entries, func(e entry) bool { return e.object == nil })
	objects := make([]kube.Object, len(entries))
	for i, e := range entries {
		objects[i] = e.object
	}
	in := &Input{Objects: objects, Now: now, Skipped: l.skipped, Repeated: l.repeated, recent: cmp.Or(l.recent, newRecent())}
	if now.IsZero() {
		in.Now = apidefaults.Now(objects)
	}
	in.Mismatches = apidefaults.Settle(objects, in.Now)
	if l.KeepText {
		in.remember(entries)
	}
	*l = Loader{KeepText: l.KeepText}

	byUID := make(map[string]int, len(objects))
	for i, o := range in.Objects {
		uid := o.Meta().UID
		if j, taken := byUID[uid]; taken {
			return nil, fmt.Errorf("%s: %s: metadata.uid: %s is also the UID of %s in %s; leave it out to get a new one",
				entries[i].file, o.Key(), uid, in.Objects[j].Key(), entries[j].file)
		}
		byUID[uid] = i
	}
	return in, nil
}
