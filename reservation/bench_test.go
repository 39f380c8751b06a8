package reservation_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/podmove/podmove/internal/fixture"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

func reserve(tb testing.TB, pod *kube.Pod) {
	if _, err := reservation.ForPod(pod, reservation.Options{Name: "move", TTL: 5 * time.Minute, Now: noon}); err != nil {
		tb.Fatal(err)
	}
}

func TestForPodAllocations(t *testing.T) {
	pod := fixture.Pod()
	assert.LessOrEqual(t, testing.AllocsPerRun(10, func() { reserve(t, pod) }), 10.0)
}

func BenchmarkReservationForPod(b *testing.B) {
	pod := fixture.Pod()
	b.ReportAllocs()
	for b.Loop() {
		reserve(b, pod)
	}
}
