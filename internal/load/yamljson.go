package load

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
)

var errAliases = fmt.Errorf("aliases expand to more than %d MiB in one object, or to more than %d MiB plus %d times the file",
	MaxObject>>20, aliasAllowance>>20, aliasRatio)

// A converter writes YAML as JSON. The shape of the Go type decides what an
// unquoted scalar is, so the label "version: 1.10" keeps its text.
type converter struct {
	out    []byte
	depth  int
	spent  int64 // bytes written and keys merged, over all objects
	limit  int64 // for spent
	line   int   // of the node looked at last
	failed int   // the line at which convert gave up
}

// convert returns JSON that is valid until the next call.
func (c *converter) convert(n *yaml.Node, sh *shape) ([]byte, error) {
	c.out = c.out[:0]
	err := c.node(n, sh)
	c.spent += int64(len(c.out))
	c.failed = c.line
	if errors.Is(err, errDeep) || errors.Is(err, errAliases) {
		if e, ok := errors.AsType[*fieldError](err); ok {
			err = &fieldError{shorten(e.path), e.err}
		}
	}
	return c.out, err
}

// descend guards each step into a node; the caller lowers depth afterwards.
func (c *converter) descend() error {
	if c.depth++; c.depth > MaxDepth {
		return errDeep
	}
	if len(c.out) > MaxObject || c.spent+int64(len(c.out)) > c.limit {
		return errAliases
	}
	return nil
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func (c *converter) node(n *yaml.Node, sh *shape) error {
	c.line = n.Line
	err := c.descend()
	if err == nil {
		switch n = resolve(n); n.Kind {
		case yaml.MappingNode:
			err = c.mapping(n, sh)
		case yaml.SequenceNode:
			err = c.sequence(n, sh)
		default:
			err = c.scalar(n, sh)
		}
	}
	c.depth--
	return err
}

func (c *converter) sequence(n *yaml.Node, sh *shape) error {
	c.out = append(c.out, '[')
	for i, e := range n.Content {
		if i > 0 {
			c.out = append(c.out, ',')
		}
		if err := c.node(e, sh.child("")); err != nil {
			return within("["+strconv.Itoa(i)+"]", err)
		}
	}
	c.out = append(c.out, ']')
	return nil
}

func (c *converter) mapping(n *yaml.Node, sh *shape) error {
	pairs, err := c.pairs(n)
	if err != nil {
		return err
	}
	c.out = append(c.out, '{')
	for i := 0; i < len(pairs); i += 2 {
		if i > 0 {
			c.out = append(c.out, ',')
		}
		key := resolve(pairs[i]).Value
		c.out = append(appendString(c.out, key), ':')
		if err := c.node(pairs[i+1], sh.child(key)); err != nil {
			return within("."+key, err)
		}
	}
	c.out = append(c.out, '}')
	return nil
}

// pairs returns a mapping's keys and values in turn, with "<<" carried out.
func (c *converter) pairs(n *yaml.Node) ([]*yaml.Node, error) {
	seen := map[string]bool{}
	merge := -1
	for i := 0; i < len(n.Content); i += 2 {
		key := resolve(n.Content[i])
		c.line = n.Content[i].Line
		switch {
		case key.Kind != yaml.ScalarNode:
			return nil, errors.New("a key is a mapping or a list; is this a template that was not rendered?")
		case seen[key.Value] && (key.Value == "apiVersion" || key.Value == "kind"):
			return nil, within("."+key.Value, fmt.Errorf("%w; is a --- missing between two objects?", errTwice))
		case seen[key.Value]:
			return nil, within("."+key.Value, errTwice)
		case key.Tag == "!!merge":
			merge = i
		}
		seen[key.Value] = true
	}
	if merge < 0 {
		return n.Content, nil
	}
	pairs := slices.Concat(n.Content[:merge], n.Content[merge+2:])
	sources := n.Content[merge+1 : merge+2]
	if list := resolve(sources[0]); list.Kind == yaml.SequenceNode {
		sources = list.Content
	}
	for _, source := range sources {
		more, err := c.merged(resolve(source))
		if err != nil {
			return nil, err
		}
		for i := 0; i < len(more); i += 2 {
			if key := resolve(more[i]).Value; !seen[key] {
				seen[key] = true
				pairs = append(pairs, more[i], more[i+1])
			}
		}
	}
	return pairs, nil
}

func (c *converter) merged(source *yaml.Node) (pairs []*yaml.Node, err error) {
	if source.Kind != yaml.MappingNode {
		return nil, errors.New("<< takes a mapping or a list of mappings")
	}
	if err = c.descend(); err == nil {
		pairs, err = c.pairs(source)
	}
	c.depth--
	c.spent += int64(8 + 4*len(pairs))
	return pairs, err
}

func (c *converter) scalar(n *yaml.Node, sh *shape) error {
	switch {
	case n.Tag == "!!null":
		c.out = append(c.out, "null"...)
	case sh.kind == reflect.String:
		c.out = appendString(c.out, n.Value)
	case n.Tag == "!!bool", n.Style == 0 && sh.kind == reflect.Bool:
		var b bool
		if n.Decode(&b) != nil { // the parser takes yes and no for a bool, as kubectl does
			return fmt.Errorf("want true or false, found %.60q", n.Value)
		}
		c.out = strconv.AppendBool(c.out, b)
	case n.Tag == "!!int", n.Tag == "!!float":
		c.number(n)
	default:
		c.out = appendString(c.out, n.Value)
	}
	return nil
}

// number keeps a number's text if JSON allows it, and rewrites 0644, 1_000 and .5.
func (c *converter) number(n *yaml.Node) {
	if json.Valid([]byte(n.Value)) {
		c.out = append(c.out, n.Value...)
		return
	}
	var f float64
	if n.Decode(&f) == nil {
		if text, err := json.Marshal(f); err == nil {
			c.out = append(c.out, text...)
			return
		}
	}
	c.out = appendString(c.out, n.Value)
}

func appendString(out []byte, s string) []byte { return append(out, encode(s)...) }

func shorten(path string) string {
	if len(path) > 80 {
		return fmt.Sprintf("%.80s...", path)
	}
	return path
}
