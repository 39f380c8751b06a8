package load

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/podmove/podmove/migration"
)

// A yamlStream gives the documents of a file, with the file's own line numbers.
type yamlStream struct {
	converter
	split  *splitter
	parser *yaml.Decoder
	before int // lines of the file that precede the stream

	anchors  map[string]int // the number of values under each
	anchored int            // and their sum
}

func newYAMLStream(r io.Reader, before int) *yamlStream {
	split := &splitter{in: bufio.NewReader(r), start: 1}
	return &yamlStream{split: split, parser: yaml.NewDecoder(split), before: before, anchors: map[string]int{}}
}

var parserLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// next returns the next document that is not empty, or nil at the end.
func (y *yamlStream) next() (*yaml.Node, error) {
	for {
		var doc yaml.Node
		err := y.parser.Decode(&doc)
		y.limit = aliasAllowance + aliasRatio*y.split.total
		y.weigh(&doc)
		switch {
		case y.anchored > maxAnchored:
			return nil, y.at(doc.Line, errAnchors)
		case err == nil && (len(doc.Content) == 0 || doc.Content[0].Tag == "!!null"):
			continue
		case err == nil:
			return resolve(doc.Content[0]), nil
		case y.split.err != nil && !errors.Is(y.split.err, io.EOF):
			return nil, y.at(y.split.start, y.split.err)
		case errors.Is(err, io.EOF):
			return nil, nil
		}
		m := parserLine.FindStringSubmatch(err.Error())
		if m == nil {
			return nil, err
		}
		line, _ := strconv.Atoi(m[1]) // the parser names no line for the first one, or for a bad byte
		if s, ok := y.split.suspectNear(line); ok {
			return nil, y.at(s.line, errors.New("bad YAML: "+s.cause))
		}
		err = errors.New("bad YAML: " + strings.TrimPrefix(err.Error(), m[0]))
		if line > 0 {
			err = y.at(line, err)
		}
		return nil, err
	}
}

// weigh counts the values under n, and takes note of the anchors among them.
func (y *yamlStream) weigh(n *yaml.Node) int {
	size := 1
	for _, child := range n.Content {
		size += y.weigh(child)
	}
	if n.Anchor != "" {
		y.anchored += size - y.anchors[n.Anchor]
		y.anchors[n.Anchor] = size
	}
	return size
}

func (y *yamlStream) at(line int, err error) error {
	return fmt.Errorf("line %d: %w", y.before+y.split.original(line), err)
}

// lookup returns the value of a key of a mapping, or an empty node.
func (y *yamlStream) lookup(n *yaml.Node, key string) *yaml.Node {
	if n.Kind == yaml.MappingNode {
		pairs, _ := y.pairs(n) // converting the mapping reports the error
		if pairs == nil {
			pairs = n.Content
		}
		for i := 0; i < len(pairs); i += 2 {
			if resolve(pairs[i]).Value == key {
				return resolve(pairs[i+1])
			}
		}
	}
	return &yaml.Node{}
}

// readHead fills in what a mapping says of its type.
func (y *yamlStream) readHead(n *yaml.Node, h head) head {
	if v := y.lookup(n, "apiVersion"); v.Value != "" {
		h.apiVersion = v.Value
	}
	if v := y.lookup(n, "kind"); v.Value != "" {
		h.kind = v.Value
	}
	return h
}

func (f file) readYAML(r io.Reader, before int) error {
	y := newYAMLStream(r, before)
	var l list // the list that the splitter is handing over in parts
	for {
		doc, err := y.next()
		if err != nil {
			return err
		}
		if doc == nil || doc.Tag != tagItem && doc.Tag != tagRest {
			// kubectl prints the kind last, and nothing else shows that YAML is incomplete.
			if l.apiVersion != "" && l.kind == "" {
				return errors.New("a list has an apiVersion and no kind; was the file cut short?")
			}
			if err := f.closeList(&l); err != nil || doc == nil {
				return err
			}
			l = list{}
		}
		items := y.lookup(doc, "items")
		switch {
		case doc.Kind == yaml.SequenceNode:
			items = doc
		case doc.Tag == tagRest && (items.Kind != 0 || l.kind != "" && y.lookup(doc, "kind").Kind != 0 ||
			l.apiVersion != "" && y.lookup(doc, "apiVersion").Kind != 0):
			return y.at(doc.Line+1, errors.New("a key of the list is given twice; is a --- missing between two objects?"))
		case doc.Tag == tagRest, items.Kind == yaml.SequenceNode, items.Tag == "!!null":
			if _, err := y.pairs(doc); err != nil {
				return y.at(y.line, err)
			}
			l.head = y.readHead(doc, l.head)
		default:
			if err := f.yamlObject(y, doc, nil); err != nil {
				return err
			}
			continue
		}
		for _, item := range items.Content {
			if err := f.yamlObject(y, resolve(item), &l); err != nil {
				return err
			}
		}
	}
}

func (f file) yamlObject(y *yamlStream, n *yaml.Node, parent *list) error {
	var h head
	if parent != nil {
		h = head{parent.apiVersion, strings.TrimSuffix(parent.kind, "List")}
	}
	h = y.readHead(n, h)
	sh := unmodelled
	if o := migration.NewObject(h.apiVersion, h.kind); o != nil {
		sh = shapeOf(reflect.TypeOf(o).Elem())
	}
	text, err := y.convert(n, sh)
	if err != nil {
		meta := y.lookup(n, "metadata")
		name := describe(h.kind, y.lookup(meta, "namespace").Value, y.lookup(meta, "name").Value)
		return y.at(y.failed, fmt.Errorf("%s: %w", name, err))
	}
	if w := f.over(text); parent == nil {
		err = f.object(w, nil)
	} else {
		err = f.item(w, parent)
	}
	if err != nil {
		return y.at(y.lineOf(n, err), err)
	}
	return nil
}

// lineOf follows the path of a field's error from the object n, as far as it leads.
func (y *yamlStream) lineOf(n *yaml.Node, err error) int {
	line := n.Line
	if e, ok := errors.AsType[*fieldError](err); ok {
		for step := range strings.FieldsFuncSeq(e.path, func(r rune) bool { return slices.Contains([]rune(".[]"), r) }) {
			if i, err := strconv.Atoi(step); err == nil && n.Kind == yaml.SequenceNode && i >= 0 && i < len(n.Content) {
				n = resolve(n.Content[i])
			} else if n = y.lookup(n, step); n.Kind == 0 {
				break
			}
			line = n.Line
		}
	}
	return line
}
