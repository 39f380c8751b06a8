package load

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// errShort means that a value runs past the bytes at hand: the input is
// truncated or the value is too large, and only the caller knows which.
var errShort = errors.New("the input ends in the middle of an object")

var errDeep = fmt.Errorf("nested more than %d levels deep", MaxDepth)

// A scanner checks and walks JSON text in place.
type scanner struct {
	data  []byte
	pos   int
	depth int
}

// peek skips white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for i, c := range s.data[s.pos:] {
		if c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			s.pos += i
			return c
		}
	}
	s.pos = len(s.data)
	return 0
}

func (s *scanner) unexpected(want string) error {
	if s.pos >= len(s.data) {
		return errShort
	}
	r, _ := utf8.DecodeRune(s.data[s.pos:])
	if r == '/' || r == '#' {
		return errors.New("JSON has no comments: remove them, or write YAML")
	}
	return fmt.Errorf("bad JSON: want %s, found %q", want, r)
}

// plain marks the bytes that stand for themselves in a string.
var plain = func() (t [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		t[c] = c != '"' && c != '\\'
	}
	return t
}()

// quoted passes the string at pos, and reports whether it is all plain bytes.
func (s *scanner) quoted() (simple bool, err error) {
	data, i := s.data, s.pos+1
	for simple = true; ; simple = false {
		for i < len(data) && plain[data[i]] {
			i++
		}
		s.pos = i
		switch {
		case i >= len(data):
			return false, errShort
		case data[i] == '"':
			s.pos++
			return simple, nil
		case data[i] < ' ':
			return false, s.unexpected("a closing quote")
		case data[i] == '\\':
			if err := s.escape(); err != nil {
				return false, err
			}
			i = s.pos
		default:
			i++
		}
	}
}

func (s *scanner) escape() error {
	s.pos++
	if s.accept(`"\/bfnrt`) {
		return nil
	}
	if !s.accept("u") {
		return s.unexpected("an escape such as \\n")
	}
	for range 4 {
		if !s.accept("0123456789abcdefABCDEF") {
			return s.unexpected("a hexadecimal digit")
		}
	}
	return nil
}

// text returns the content of the string at pos. It may point into data.
func (s *scanner) text() ([]byte, error) {
	start := s.pos
	simple, err := s.quoted()
	if err != nil {
		return nil, err
	}
	if simple {
		return s.data[start+1 : s.pos-1], nil
	}
	var text string
	err = json.Unmarshal(s.data[start:s.pos], &text)
	return []byte(text), err
}

func (s *scanner) accept(oneOf string) bool {
	if s.pos < len(s.data) && strings.IndexByte(oneOf, s.data[s.pos]) >= 0 {
		s.pos++
		return true
	}
	return false
}

func (s *scanner) digits() bool {
	start := s.pos
	for s.pos < len(s.data) && s.data[s.pos]-'0' <= 9 {
		s.pos++
	}
	return s.pos > start
}

func (s *scanner) number() error {
	s.accept("-")
	ok := s.accept("0") || s.digits()
	if ok && s.accept(".") {
		ok = s.digits()
	}
	if ok && s.accept("eE") {
		s.accept("+-")
		ok = s.digits()
	}
	if !ok {
		return s.unexpected("a value")
	}
	return nil
}

func (s *scanner) word(w string) error {
	for i := range len(w) {
		if s.pos >= len(s.data) || s.data[s.pos] != w[i] {
			return s.unexpected(w)
		}
		s.pos++
	}
	return nil
}

// enter passes an opening bracket and reports whether anything stands before
// the closing one.
func (s *scanner) enter(closer byte) (more bool, err error) {
	if s.depth++; s.depth > MaxDepth {
		return false, errDeep
	}
	s.pos++
	if s.peek() == closer {
		return s.next(closer)
	}
	return true, nil
}

// next passes a comma or the closing bracket, and reports whether more follows.
func (s *scanner) next(closer byte) (more bool, err error) {
	switch s.peek() {
	case ',':
		s.pos++
		if s.peek() == closer {
			return false, fmt.Errorf("bad JSON: a trailing comma stands before %q", closer)
		}
		return true, nil
	case closer:
		s.pos++
		s.depth--
		return false, nil
	}
	return false, s.unexpected(fmt.Sprintf("',' or %q", closer))
}

// members calls f with pos at the value of each member of the object at pos.
func (s *scanner) members(f func(key []byte) error) error {
	more, err := s.enter('}')
	for ; more; more, err = s.next('}') {
		if s.peek() != '"' {
			return s.unexpected("a key in double quotes")
		}
		key, err := s.text()
		if err != nil {
			return err
		}
		if s.peek() != ':' {
			return s.unexpected("':'")
		}
		s.pos++
		if err := f(key); err != nil {
			return err
		}
	}
	return err
}

// elements calls f with pos at each element of the array at pos.
func (s *scanner) elements(f func() error) error {
	more, err := s.enter(']')
	for ; more; more, err = s.next(']') {
		if err := f(); err != nil {
			return err
		}
	}
	return err
}

// skip passes one value.
func (s *scanner) skip() error {
	switch s.peek() {
	case '"':
		_, err := s.quoted()
		return err
	case '{':
		return s.members(func([]byte) error { return s.skip() })
	case '[':
		return s.elements(s.skip)
	case 't':
		return s.word("true")
	case 'f':
		return s.word("false")
	case 'n':
		return s.word("null")
	}
	return s.number()
}

// raw passes one value and returns its text.
func (s *scanner) raw() ([]byte, error) {
	s.peek()
	start := s.pos
	err := s.skip()
	return s.data[start:s.pos], err
}

// scalar returns the text of a string, a number or a boolean.
func (s *scanner) scalar() ([]byte, error) {
	switch s.peek() {
	case '"':
		return s.text()
	case '{', '[':
		return nil, s.mismatch("a string")
	}
	return s.raw()
}

// mismatch describes the value at pos, which is not what the field takes.
func (s *scanner) mismatch(want string) error {
	switch s.peek() {
	case '{':
		return fmt.Errorf("want %s, found a mapping", want)
	case '[':
		return fmt.Errorf("want %s, found a list", want)
	}
	raw, err := s.raw()
	if err != nil {
		return err
	}
	return fmt.Errorf("want %s, found %.60s", want, raw)
}
