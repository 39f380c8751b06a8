// Package mergepatch applies and computes JSON merge patches (RFC 7386).
//
// It splices the documents' own bytes, so numbers keep their precision and
// members their order. Of two members with one name, the last counts.
package mergepatch

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// maxDepth is how many objects may lie within each other on a path that is merged
// or compared.
const maxDepth = 100

var errDepth = fmt.Errorf("objects are nested more than %d deep", maxDepth)

// Apply returns doc with the patch merged in.
func Apply(doc, patch []byte) ([]byte, error) {
	doc, docErr := checked("document", doc)
	patch, patchErr := checked("patch", patch)
	if err := errors.Join(docErr, patchErr); err != nil {
		return nil, err
	}
	return merge(make([]byte, 0, len(doc)+len(patch)), doc, patch, 0)
}

// Diff returns a patch that turns before into after; for two equal objects, "{}".
// A merge patch cannot set a member to null, so such a member counts as absent.
func Diff(before, after []byte) ([]byte, error) {
	before, beforeErr := checked("old document", before)
	after, afterErr := checked("new document", after)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return nil, err
	}
	return diff(nil, before, after, 0)
}

// checked returns valid JSON without the space around it.
func checked(what string, data []byte) ([]byte, error) {
	if !json.Valid(data) {
		return nil, fmt.Errorf("%s: %w", what, json.Unmarshal(data, new(json.RawMessage)))
	}
	return bytes.TrimSpace(data), nil
}

func merge(out, doc, patch []byte, depth int) (_ []byte, err error) {
	if !isObject(patch) {
		return append(out, patch...), nil
	}
	if depth == maxDepth {
		return nil, errDepth
	}
	out = append(out, '{')
	for _, m := range pair(doc, patch) {
		switch {
		case m.right == nil:
			out = append(appendName(out, m.name), m.left...)
		case !isNull(m.right):
			if out, err = merge(appendName(out, m.name), m.left, m.right, depth+1); err != nil {
				return nil, err
			}
		}
	}
	return append(out, '}'), nil
}

func diff(out, before, after []byte, depth int) (_ []byte, err error) {
	if !isObject(before) || !isObject(after) {
		return append(out, after...), nil
	}
	if depth == maxDepth {
		return nil, errDepth
	}
	out = append(out, '{')
	for _, m := range pair(before, after) {
		switch {
		case bytes.Equal(m.left, m.right), isNull(m.left) && isNull(m.right):
		case isNull(m.right):
			out = append(appendName(out, m.name), "null"...)
		default:
			start := len(out)
			if out, err = diff(appendName(out, m.name), m.left, m.right, depth+1); err != nil {
				return nil, err
			}
			if isObject(m.left) && isObject(m.right) && out[len(out)-2] == '{' { // nothing differs
				out = out[:start]
			}
		}
	}
	return append(out, '}'), nil
}

func appendName(out, name []byte) []byte {
	if out[len(out)-1] != '{' {
		out = append(out, ',')
	}
	return append(append(out, name...), ':')
}

func isObject(value []byte) bool { return len(value) > 0 && value[0] == '{' }

// isNull is also true of a value that is absent.
func isNull(value []byte) bool { return len(value) == 0 || value[0] == 'n' }
