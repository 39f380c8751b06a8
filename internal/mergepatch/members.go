package mergepatch

import (
	"bytes"
	"encoding/json"
	"iter"
	"unicode/utf8"
)

// A member is a name with its value in each of two objects, nil where it has none.
type member struct {
	name        []byte // as written, in quotes
	left, right []byte
}

// pair lines up the members of two valid JSON values, in the order first seen.
// A value that is no object has no members.
func pair(left, right []byte) []member {
	list := make([]member, 0, 8)
	index := map[string]int{}
	at := func(name []byte) *member {
		key := unquote(name)
		i, ok := index[string(key)]
		if !ok {
			i = len(list)
			index[string(key)] = i
			list = append(list, member{name: name})
		}
		return &list[i]
	}
	for name, value := range members(left) {
		at(name).left = value
	}
	for name, value := range members(right) {
		at(name).right = value
	}
	return list
}

func unquote(name []byte) []byte {
	var s string
	if bytes.IndexByte(name, '\\') < 0 && utf8.Valid(name) || json.Unmarshal(name, &s) != nil {
		return name[1 : len(name)-1]
	}
	return []byte(s)
}

// Members yields the names and values of an object, which must be valid JSON
// without space before it. Any other value has none.
func Members(object []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for name, value := range members(object) {
			if !yield(string(unquote(name)), value) {
				return
			}
		}
	}
}

// members yields the names as they are written.
func members(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		if !isObject(object) {
			return
		}
		for i := skip(object, 1); object[i] != '}'; {
			colon := endOfString(object, i)
			start := skip(object, colon)
			end := endOfValue(object, start)
			if !yield(object[i:colon], object[start:end]) {
				return
			}
			i = skip(object, end)
		}
	}
}

// skip passes over space and separators.
func skip(data []byte, i int) int {
	for data[i] <= ' ' || data[i] == ',' || data[i] == ':' {
		i++
	}
	return i
}

func endOfString(data []byte, i int) int {
	for i++; data[i] != '"'; i++ {
		if data[i] == '\\' {
			i++
		}
	}
	return i + 1
}

// endOfValue finds the end of the member's value that starts at i.
func endOfValue(data []byte, i int) int {
	for depth := 0; ; i++ {
		switch c := data[i]; {
		case c == '"':
			i = endOfString(data, i) - 1
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (c == ',' || c == '}' || c <= ' '):
			return i
		case c == '}' || c == ']':
			depth--
		}
	}
}
