package load

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/migration/kube"
)

func seed(f *testing.F) {
	for _, text := range slices.Concat(slices.Sorted(maps.Values(spellings)), slices.Sorted(maps.Keys(mistakes)), []string{podJSON}) {
		f.Add(text)
	}
}

// FuzzScan holds the scanner to encoding/json's idea of valid JSON.
func FuzzScan(f *testing.F) {
	seed(f)
	f.Add(`[-0.5e+3, "\u00e9\n", false, null, {}]`)
	f.Fuzz(func(t *testing.T, text string) {
		s := scanner{data: []byte(text)}
		err := s.skip()
		s.peek()
		if !errors.Is(err, errDeep) {
			require.Equal(t, json.Valid([]byte(text)), err == nil && s.pos == len(text), "%v", err)
		}
	})
}

// FuzzDecode checks that what both the decoder and encoding/json accept, they read alike.
func FuzzDecode(f *testing.F) {
	seed(f)
	f.Add(`{"metadata":{"labels":{"a":"b","c":null},"creationTimestamp":null},"spec":{"volumes":[{"emptyDir":{}}],"tolerations":[],"overhead":{"cpu":1.5}}}`)
	memory := newRecent()
	f.Fuzz(func(t *testing.T, text string) {
		var got, want kube.Pod
		d := decoder{scanner{data: []byte(text)}, memory}
		err := d.value(shapeOf(reflect.TypeFor[kube.Pod]()), reflect.ValueOf(&got).Elem())
		// encoding/json takes these two for s and k in a key, and Kubernetes does not.
		folds := strings.ContainsAny(text, "\u017f\u212a") || strings.Contains(strings.ToLower(text), `\u017f`) || strings.Contains(strings.ToLower(text), `\u212a`)
		if err == nil && !folds && json.Unmarshal([]byte(text), &want) == nil {
			require.Equal(t, want, got)
		}
	})
}

// FuzzRead checks that no file panics, and that what was read can be printed and read again.
func FuzzRead(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = Config("c", strings.NewReader(text))
		in, err := read(text)
		if err != nil {
			return
		}
		var printed bytes.Buffer
		for _, o := range in.Objects {
			line, err := in.JSON(o)
			require.NoError(t, err)
			require.True(t, json.Valid(line), "%s", line)
			printed.Write(line)
		}
		again, err := read(printed.String())
		require.NoError(t, err, "%s", &printed)
		require.Len(t, again.Objects, len(in.Objects))
		for i, o := range in.Objects {
			require.Equal(t, o.Key(), again.Objects[i].Key())
			require.Equal(t, o.Meta().UID, again.Objects[i].Meta().UID)
		}
	})
}
