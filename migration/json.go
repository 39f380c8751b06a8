package migration

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/podmove/podmove/migration/kube"
)

// A document is a JSON object in the making. A merge patch tells a key that is
// absent from one that is null, which struct tags say only through pointers, so
// patches are written key by key.
type document []byte

func newDocument(size int) document { return append(make(document, 0, size), '{') }

// next begins an element of the innermost object or list.
func (d document) next() document {
	if last := d[len(d)-1]; last != '{' && last != '[' {
		d = append(d, ',')
	}
	return d
}

func (d document) key(key string) document { return append(d.next().quote(key), ':') }

func (d document) open(key string) document { return append(d.key(key), '{') }

func (d document) close() document { return append(d, '}') }

// verbatim holds for the bytes that stand for themselves in a JSON string.
var verbatim = func() (table [256]bool) {
	for c := ' '; c <= '~'; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

func (d document) quote(s string) document {
	for i := range len(s) {
		if !verbatim[s[i]] {
			return append(d, encode(s)...)
		}
	}
	return append(append(append(d, '"'), s...), '"')
}

// text leaves out an empty value.
func (d document) text(key, value string) document {
	if value == "" {
		return d
	}
	return d.key(key).quote(value)
}

// textOrNull makes an empty value remove the key.
func (d document) textOrNull(key, value string) document {
	if value == "" {
		return append(d.key(key), "null"...)
	}
	return d.text(key, value)
}

// time leaves out the zero time.
func (d document) time(key string, t kube.Time) document {
	if t.IsZero() {
		return d
	}
	return append(t.Time().AppendFormat(append(d.key(key), '"'), time.RFC3339), '"')
}

// changes writes what turns one map into the other, if anything, in the order of the keys.
func (d document) changes(key string, before, after map[string]string) document {
	keys := make([]string, 0, 16)
	for k := range before {
		if _, kept := after[k]; !kept {
			keys = append(keys, k)
		}
	}
	for k, value := range after {
		if old, had := before[k]; !had || old != value {
			keys = append(keys, k)
		}
	}
	if len(keys) == 0 {
		return d
	}
	slices.Sort(keys)
	d = d.open(key)
	for _, k := range keys {
		if value, kept := after[k]; kept {
			d = d.key(k).quote(value)
		} else {
			d = d.textOrNull(k, "")
		}
	}
	return d.close()
}

// encode is for this package's own types, which hold nothing that JSON cannot.
// Were it to fail all the same, the server would refuse the body.
func encode[T any](value T) []byte {
	data, _ := json.Marshal(value)
	return data
}
