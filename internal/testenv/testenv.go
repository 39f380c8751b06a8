// Package testenv gives every test package the same seed and the same way to
// find the optional captured samples.
package testenv

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	_ "pgregory.net/rapid" // registers the flag that Main sets
)

// Main runs a package's tests with a fixed rapid seed, so that a run repeats.
// The flag -rapid.seed overrides it; 0 picks a random seed.
func Main(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// Sample returns the path of a file under $PODMOVE_SAMPLES, a folder of objects
// captured from real clusters. It skips the test when the variable is unset.
func Sample(tb testing.TB, name string) string {
	tb.Helper()
	dir := os.Getenv("PODMOVE_SAMPLES")
	if dir == "" {
		tb.Skip("PODMOVE_SAMPLES is not set")
	}
	return filepath.Join(dir, filepath.FromSlash(name))
}
