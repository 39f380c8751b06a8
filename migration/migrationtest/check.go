package migrationtest

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/podmove/podmove/migration/sim"
)

// T is the part of a *testing.T or a *rapid.T that [Check] uses.
type T interface {
	Helper()
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// seeds is how many orders of faults Check tries. With one, nearly any step towards
// a smaller scenario would move the faults, lose the failure and end the shrinking.
const seeds = 8

// Check runs a scenario until nothing more happens, and returns the world for
// further assertions. It fails the test if an invariant is broken, or if the code
// under test wrote to one of the scenario's objects, which a cache shares.
//
// A scenario with faults is also run with the seven seeds after its own, without
// its OnChange, OnEvent and OnFault. The log shows the scenario, as [Describe]
// words it, with the seed that failed.
func Check(t T, s sim.Scenario) *sim.World {
	t.Helper()
	w, err := runSeeds(t, s)
	if err != nil {
		t.Fatalf("\n%v", err)
	}
	return w
}

func runSeeds(t T, s sim.Scenario) (*sim.World, error) {
	t.Helper()
	shown := s
	defer func() { // after a panic too
		t.Helper()
		t.Logf("scenario:\n%v", description(shown))
	}()
	w, err := runWatched(s)
	for i := uint64(1); i < seeds && s.Faults != 0 && err == nil; i++ {
		shown.Seed, shown.OnChange, shown.OnEvent, shown.OnFault = s.Seed+i, nil, nil, nil
		var other *sim.World
		if other, err = sim.New(shown); err == nil {
			err = other.Run()
		}
	}
	if err == nil {
		shown = s
	}
	return w, err
}

// A description is worded only if the log is kept.
type description sim.Scenario

func (d description) String() string { return Describe(sim.Scenario(d)) }

// runWatched also looks for writes to the objects that the world starts with.
func runWatched(s sim.Scenario) (*sim.World, error) {
	w, err := sim.New(s)
	if err != nil {
		return nil, fmt.Errorf("the scenario is invalid: %w", err)
	}
	stored := w.Objects()
	before := make([][]byte, len(stored))
	for i, o := range stored {
		before[i] = encode(o)
	}
	err = w.Run()
	for i, o := range stored {
		if after := encode(o); !bytes.Equal(before[i], after) {
			return w, fmt.Errorf("%v was changed in place: copy an object before you change it\nbefore: %s\nafter:  %s", o.Key(), before[i], after)
		}
	}
	return w, err
}

// encode is for comparing and showing, where an error's text does as well as JSON.
func encode[V any](v V) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		return []byte(err.Error())
	}
	return data
}
