package migrationtest

import (
	"bytes"
	"encoding/json"

	"github.com/podmove/podmove/migration/sim"
)

// T is the part of a *testing.T or a *rapid.T that [Check] uses.
type T interface {
	Helper()
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Check runs a scenario until nothing more happens, and returns the world for
// further assertions. It fails the test if an invariant is broken, or if the code
// under test wrote to one of the scenario's objects, which a cache shares.
//
// It logs the scenario as [Describe] words it, so that any later failure shows it.
func Check(t T, s sim.Scenario) *sim.World {
	t.Helper()
	w, err := sim.New(s)
	if err != nil {
		t.Fatalf("the scenario is invalid: %v", err)
		return nil
	}
	t.Logf("scenario:\n%s", Describe(s))
	stored := w.Objects()
	before := make([][]byte, len(stored))
	for i, o := range stored {
		before[i] = encode(o)
	}
	err = w.Run()
	for i, o := range stored {
		if after := encode(o); !bytes.Equal(before[i], after) {
			t.Fatalf("%v was changed in place: copy an object before you change it\nbefore: %s\nafter:  %s", o.Key(), before[i], after)
			return w
		}
	}
	if err != nil {
		t.Fatalf("\n%v", err)
	}
	return w
}

// encode is for comparing and showing, where an error's text does as well as JSON.
func encode[V any](v V) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		return []byte(err.Error())
	}
	return data
}
