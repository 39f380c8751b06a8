package sim_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/internal/fixture"
	"github.com/podmove/podmove/migration"
)

// BenchmarkSimulator moves one pod of each of 5,000 Deployments of 30, on 5,000
// nodes, under the default limits and with every invariant judged. Building the
// world is not timed.
func BenchmarkSimulator(b *testing.B) {
	const jobs, replicas = 5000, 30
	c := fixture.Shape{Nodes: 5000, Pods: jobs * replicas, Replicas: replicas, Namespaces: 50, CPUs: 32}.Build()
	s := scenario(c.Objects())
	s.Config.DefaultJobTTL, s.Start = "30m", fixture.Now()
	for i := range jobs {
		j := migration.NewJob(s.Config, c.Pods[i*replicas+i*replicas/5000%replicas])
		j.Name = fmt.Sprint("move-", i)
		s.Objects = append(s.Objects, j)
	}
	s.Config.EvictQPS = new(migration.QPS(1000))
	b.ReportAllocs()
	for b.Loop() {
		b.StopTimer()
		w := world(b, s)
		b.StartTimer()
		err := w.Run()
		b.StopTimer()
		require.NoError(b, err)
		for _, j := range w.Jobs() {
			require.Equal(b, "Succeeded", ending(j), j.Status.Message)
		}
		b.StartTimer()
	}
	b.ReportMetric(float64(b.N*jobs)/b.Elapsed().Seconds(), "migrations/s")
}
