package load

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/internal/load/loadtest"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

func objectsOf(tb testing.TB, dump []byte) []kube.Object {
	var l Loader
	require.NoError(tb, l.Read("dump", bytes.NewReader(dump)))
	in, err := l.Finish(time.Time{})
	require.NoError(tb, err)
	return in.Objects
}

func benchmarkLoad(b *testing.B, dump []byte) {
	b.SetBytes(int64(len(dump)))
	b.ReportAllocs()
	for b.Loop() {
		require.NotNil(b, cluster.New(objectsOf(b, dump)...).Pod("ns-0", "app-0-5d8f7-0"))
	}
}

// BenchmarkLoad reads and indexes a JSON dump of 150,000 pods.
func BenchmarkLoad(b *testing.B) { benchmarkLoad(b, loadtest.JSON(5000)) }

// BenchmarkLoadYAML reads and indexes a YAML dump of 15,000 pods.
func BenchmarkLoadYAML(b *testing.B) {
	dump, err := loadtest.YAML(500)
	require.NoError(b, err)
	benchmarkLoad(b, dump)
}

func TestDumpsAgreeAndReplicasShareMemory(t *testing.T) {
	dump := loadtest.JSON(4)
	asYAML, err := loadtest.YAML(4)
	require.NoError(t, err)
	assert.Equal(t, objectsOf(t, dump), objectsOf(t, asYAML))
	assert.Less(t, testing.AllocsPerRun(1, func() { objectsOf(t, dump) })/(4*loadtest.Replicas), 45.0, "allocations a pod")
}
