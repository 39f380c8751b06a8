package proptest_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/examples/proptest"
	"github.com/podmove/podmove/internal/testenv"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/migrationtest"
	"github.com/podmove/podmove/migration/sim"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// keepsTheGuarantees is the whole property.
func keepsTheGuarantees(reconcile func(sim.View, *migration.Job) sim.Plan) func(*rapid.T) {
	return func(t *rapid.T) {
		s := migrationtest.Scenario().Draw(t, "scenario")
		s.Reconcile, s.Faults = reconcile, sim.Crash
		migrationtest.Check(t, s)
	}
}

func TestCareful(t *testing.T) { rapid.Check(t, keepsTheGuarantees(proptest.Careful)) }

// TestNaive passes because the property fails.
func TestNaive(t *testing.T) {
	require.NoError(t, flag.Set("rapid.nofailfile", "true"))
	failure := &recorder{T: t}
	rapid.Check(failure, keepsTheGuarantees(proptest.Naive))

	report := failure.log.String()
	t.Log(report)
	require.Contains(t, report, "ForgetsNothing is broken")
	require.NotContains(t, report, "job-2", "the scenario has shrunk to one job")
}

// A recorder keeps what rapid says of its smallest failure, and does not fail.
type recorder struct {
	*testing.T
	log strings.Builder
}

func (r *recorder) Errorf(string, ...any) {}

func (r *recorder) Logf(format string, args ...any) {
	if !strings.HasPrefix(format, "[rapid]") {
		fmt.Fprintf(&r.log, format+"\n", args...)
	}
}

func (r *recorder) Log(args ...any) { fmt.Fprint(&r.log, args...) }

func (r *recorder) Fail() {}
