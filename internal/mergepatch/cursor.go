package mergepatch

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"
)

// A Cursor walks a JSON text once, from left to right. The text must be valid.
// In an object, a member is two values: its name, and then what it holds.
type Cursor struct {
	data []byte
	text string // a copy of data, made when Text first needs it
	at   int
}

// NewCursor stands before the text's value.
func NewCursor(data []byte) Cursor { return Cursor{data: data} }

// Peek passes space and separators, and returns the next byte.
func (c *Cursor) Peek() byte {
	for c.data[c.at] <= ' ' || c.data[c.at] == ',' || c.data[c.at] == ':' {
		c.at++
	}
	return c.data[c.at]
}

// Enter steps into an object or a list.
func (c *Cursor) Enter() {
	c.Peek()
	c.at++
}

// More reports whether the object or list holds more, and steps out of it if not.
func (c *Cursor) More() bool {
	if next := c.Peek(); next != '}' && next != ']' {
		return true
	}
	c.at++
	return false
}

// Value passes the next value, and returns it as it is written.
func (c *Cursor) Value() []byte {
	first, start := c.Peek(), c.at
	switch first {
	case '"':
		c.passString()
	case '{', '[':
		for c.Enter(); c.More(); {
			c.Value()
		}
	default:
		for c.at < len(c.data) && c.data[c.at] > ' ' && c.data[c.at] != ',' && c.data[c.at] != '}' && c.data[c.at] != ']' {
			c.at++
		}
	}
	return c.data[start:c.at]
}

// Text passes the next value, which must be a string, and returns what it stands
// for. The strings of one cursor share one copy of its text.
func (c *Cursor) Text() string {
	c.Peek()
	start := c.at
	if !c.passString() {
		return string(unquote(c.data[start:c.at]))
	}
	if c.text == "" {
		c.text = string(c.data)
	}
	return c.text[start+1 : c.at-1]
}

// passString reports whether the string was ASCII without escapes.
func (c *Cursor) passString() (plain bool) {
	data, i := c.data, c.at+1
	for plain = true; data[i] != '"'; i++ {
		if data[i] == '\\' {
			i++
			plain = false
		} else if data[i] >= utf8.RuneSelf {
			plain = false
		}
	}
	c.at = i + 1
	return plain
}

func unquote(written []byte) []byte {
	var s string
	if bytes.IndexByte(written, '\\') < 0 && utf8.Valid(written) || json.Unmarshal(written, &s) != nil {
		return written[1 : len(written)-1]
	}
	return []byte(s)
}
