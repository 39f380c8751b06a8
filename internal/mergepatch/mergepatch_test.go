package mergepatch_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/internal/mergepatch"
	"github.com/podmove/podmove/internal/testenv"
)

// maxDepth is the nesting that the package promises to take.
const maxDepth = 100

func TestMain(m *testing.M) { testenv.Main(m) }

func decode(t require.TestingT, data []byte) (v any) {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	require.NoError(t, d.Decode(&v), "%s", data)
	return v
}

// merged is the RFC's algorithm on decoded values.
func merged(doc, patch any) any {
	changes, ok := patch.(map[string]any)
	if !ok {
		return patch
	}
	old, _ := doc.(map[string]any)
	out := map[string]any{}
	maps.Copy(out, old)
	for name, value := range changes {
		if value == nil {
			delete(out, name)
		} else {
			out[name] = merged(old[name], value)
		}
	}
	return out
}

// document draws JSON text with odd spacing, repeated names and escapes.
func document(t *rapid.T, depth int) string {
	space := rapid.SampledFrom([]string{"", " ", "\r\n\t"}).Draw(t, "space")
	kind := rapid.IntRange(0, 3).Draw(t, "kind")
	if depth == 0 || kind == 3 {
		return space + rapid.SampledFrom([]string{`null`, `1`, `true`, `-1.5e3`, `9007199254740993`, `""`, `"}{"`, `"\\"`, `"a\",:"`}).Draw(t, "leaf") + space
	}
	parts := make([]string, rapid.IntRange(0, 3).Draw(t, "size"))
	for i := range parts {
		if kind != 2 {
			parts[i] = rapid.SampledFrom([]string{`"a"`, `"b"`, `"\u0061"`, `"{"`, `"\""`, `""`}).Draw(t, "name") + space + ":"
		}
		parts[i] += document(t, depth-1)
	}
	if kind == 2 {
		return "[" + strings.Join(parts, ",") + "]"
	}
	return space + "{" + space + strings.Join(parts, ",") + "}" + space
}

func checkLaws(t require.TestingT, a, b []byte) {
	got, err := mergepatch.Apply(a, b)
	require.NoError(t, err)
	require.Equal(t, merged(decode(t, a), decode(t, b)), decode(t, got))

	patch, err := mergepatch.Diff(a, b)
	require.NoError(t, err)
	got, err = mergepatch.Apply(a, patch)
	require.NoError(t, err)
	require.Equal(t, merged(nil, decode(t, b)), merged(nil, decode(t, got)), "nulls aside, the diff %s leads to the new document", patch)
}

func TestApplyFollowsTheRFCAndUndoesDiff(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { checkLaws(t, []byte(document(t, 3)), []byte(document(t, 3))) })
}

func FuzzApplyAndDiff(f *testing.F) {
	f.Add([]byte(`{"a":{"b":1,"c":[{}]}}`), []byte(`{"a":{"b":null},"d":"\""}`))
	f.Add([]byte(`{"a":`), []byte(`{}`))
	f.Fuzz(func(t *testing.T, a, b []byte) {
		if !json.Valid(a) || !json.Valid(b) {
			_, err := mergepatch.Apply(a, b)
			require.Error(t, err)
			_, err = mergepatch.Diff(a, b)
			require.Error(t, err)
		} else if bytes.Count(b, []byte("{")) <= maxDepth {
			checkLaws(t, a, b)
		}
	})
}

func TestDiffHoldsOnlyWhatChanged(t *testing.T) {
	for _, c := range [][3]string{
		{`{"a":1,"b":{"c":2}}`, `{"b": {"c": 2}, "a":1}`, `{}`},
		{`{"a":1,"b":{"c":2,"d":3}}`, `{"a":1,"b":{"c":4}}`, `{"b":{"c":4,"d":null}}`},
		{`{"a":[1,2]}`, `{"a":[1],"b":{}}`, `{"a":[1],"b":{}}`},
	} {
		patch, err := mergepatch.Diff([]byte(c[0]), []byte(c[1]))
		require.NoError(t, err)
		require.Equal(t, c[2], string(patch))
	}
}

func TestNestingIsLimited(t *testing.T) {
	nested := func(depth int, leaf string) []byte {
		return []byte(strings.Repeat(`{"a":`, depth) + leaf + strings.Repeat("}", depth))
	}
	_, err := mergepatch.Apply([]byte("{}"), nested(maxDepth, "1"))
	require.NoError(t, err)
	_, err = mergepatch.Apply([]byte("{}"), nested(maxDepth+1, "1"))
	require.ErrorContains(t, err, "nested more than 100 deep")
	_, err = mergepatch.Diff(nested(maxDepth+1, "1"), nested(maxDepth+1, "2"))
	require.ErrorContains(t, err, "nested more than 100 deep")
}

// read builds the value at the cursor as encoding/json would.
func read(t require.TestingT, c *mergepatch.Cursor) any {
	switch c.Peek() {
	case '{':
		object := map[string]any{}
		for c.Enter(); c.More(); {
			name := c.Text()
			object[name] = read(t, c)
		}
		return object
	case '[':
		list := []any{}
		for c.Enter(); c.More(); {
			list = append(list, read(t, c))
		}
		return list
	case '"':
		return c.Text()
	}
	return decode(t, c.Value())
}

func TestACursorFindsWhatDecodingFinds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := []byte(document(t, 2))
		whole, walking := mergepatch.NewCursor(text), mergepatch.NewCursor(text)
		require.Equal(t, bytes.TrimSpace(text), whole.Value())
		require.Equal(t, decode(t, text), read(t, &walking))
	})
}
