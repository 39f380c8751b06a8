package affinity_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/internal/fixture"
	"github.com/podmove/podmove/migration/kube"
)

func manyNodes() []*kube.Node {
	nodes := make([]*kube.Node, 5000)
	for i := range nodes {
		nodes[i] = fixture.Node(i, 18)
	}
	return nodes
}

func countMatches(m affinity.Matcher, nodes []*kube.Node) (n int) {
	for _, node := range nodes {
		if m.Matches(node) {
			n++
		}
	}
	return n
}

func TestAllocations(t *testing.T) {
	selector, nodes := fixture.Selector(), manyNodes()
	var m affinity.Matcher
	assert.LessOrEqual(t, testing.AllocsPerRun(1, func() { m, _ = affinity.Compile(selector) }), 2.0)
	var matched int
	assert.Zero(t, testing.AllocsPerRun(1, func() { matched = countMatches(m, nodes) }))
	assert.Equal(t, 2333, matched)
}

// BenchmarkMatchOne compiles a selector and matches one node.
func BenchmarkMatchOne(b *testing.B) {
	selector, node := fixture.Selector(), fixture.Node(4, 18)
	b.ReportAllocs()
	for b.Loop() {
		if m, err := affinity.Compile(selector); err != nil || !m.Matches(node) {
			b.Fatal("the node should match", err)
		}
	}
}

// BenchmarkMatchNodes matches 5,000 nodes one by one.
func BenchmarkMatchNodes(b *testing.B) {
	m, err := affinity.Compile(fixture.Selector())
	require.NoError(b, err)
	nodes := manyNodes()
	b.ReportAllocs()
	for b.Loop() {
		if n := countMatches(m, nodes); n != 2333 {
			b.Fatal(n, "nodes match")
		}
	}
}
