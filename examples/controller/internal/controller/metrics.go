package controller

import (
	"cmp"
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/podmove/podmove/migration"
)

var (
	jobsEnded = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "podmove_jobs_ended_total", Help: "Jobs that this process gave a final phase.",
	}, []string{"phase", "reason"})
	apiCalls = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "podmove_api_calls_total", Help: "Live reads, patches and actions, by HTTP status. 0 means no answer.",
	}, []string{"call", "code"})

	jobsStored        = prometheus.NewDesc("podmove_jobs", "Stored jobs.", []string{"phase"}, nil)
	objectsUnreadable = prometheus.NewDesc("podmove_unreadable_objects", "Stored objects that do not decode.", nil, nil)
)

func register(m *mirror) error {
	return errors.Join(metrics.Registry.Register(jobsEnded), metrics.Registry.Register(apiCalls), metrics.Registry.Register(m))
}

// Describe implements [prometheus.Collector].
func (m *mirror) Describe(out chan<- *prometheus.Desc) {
	out <- jobsStored
	out <- objectsUnreadable
}

// Collect implements [prometheus.Collector].
func (m *mirror) Collect(out chan<- prometheus.Metric) {
	count := map[migration.Phase]float64{}
	m.Lock()
	for _, t := range m.jobs {
		count[cmp.Or(t.job.Status.Phase, migration.Pending)]++
	}
	unreadable := len(m.unreadable)
	m.Unlock()
	// A user can write any phase, and must not be able to make up label values.
	for _, phase := range []migration.Phase{migration.Pending, migration.Running, migration.Succeeded, migration.Failed, migration.Aborted} {
		out <- prometheus.MustNewConstMetric(jobsStored, prometheus.GaugeValue, count[phase], string(phase))
	}
	out <- prometheus.MustNewConstMetric(objectsUnreadable, prometheus.GaugeValue, float64(unreadable))
}
