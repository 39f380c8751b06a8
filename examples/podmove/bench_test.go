package main

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/internal/load/loadtest"
)

// BenchmarkCommand runs each subcommand from JSON to text, on clusters of 30 pods
// a node. A drain takes every tenth node, and 50 at most for simulate.
func BenchmarkCommand(b *testing.B) {
	for _, nodes := range []int{10, 500, 5000} {
		var drain []string
		for i := 0; i < nodes; i += 10 {
			drain = append(drain, fmt.Sprint("--drain=node-", i))
		}
		for _, args := range [][]string{
			{"explain", "--pod=ns-0/app-0-5d8f7-0"},
			slices.Concat([]string{"plan"}, drain),
			slices.Concat([]string{"simulate"}, drain[:min(len(drain), 50)]),
		} {
			b.Run(fmt.Sprint(args[0], "/", nodes), func(b *testing.B) {
				dump := loadtest.JSON(nodes)
				for b.Loop() {
					require.Equal(b, exitDone, run(append(args, "-f", "-"), bytes.NewReader(dump), io.Discard, io.Discard))
				}
			})
		}
	}
}
