package reservation_test

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/internal/testenv"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// recording returns the Reservation's versions and the pods' from a watch of a real cluster.
func recording(t *testing.T, name string) (versions []*reservation.Reservation, seen []*kube.Pod) {
	file, err := os.Open(testenv.Sample(t, "live/"+name+".jsonl"))
	require.NoError(t, err)
	defer file.Close()
	for events := json.NewDecoder(file); events.More(); {
		var event struct{ Object json.RawMessage }
		require.NoError(t, events.Decode(&event))
		switch text := string(event.Object); build[kube.TypeMeta](t, text).Kind {
		case reservation.Kind:
			versions = append(versions, build[reservation.Reservation](t, text))
		case kube.KindPod:
			seen = append(seen, build[kube.Pod](t, text))
		}
	}
	return versions, seen
}

func TestLifecycleWritesWhatKoordinatorWrote(t *testing.T) {
	for _, name := range []string{"deployment", "statefulset", "pending-pod-bound"} {
		versions, seen := recording(t, name)
		r := versions[0]
		for _, want := range versions[1:] {
			last := want.Status.Conditions[len(want.Status.Conditions)-1]
			switch now := last.LastProbeTime.Time(); want.Status.Phase {
			case reservation.Pending:
				r = reservation.MarkUnschedulable(r, last.Message, now)
			case reservation.Available:
				r = reservation.Bind(r, want.Status.NodeName, now)
			default:
				i := slices.IndexFunc(seen, func(p *kube.Pod) bool { return p.Spec.NodeName == want.Status.NodeName })
				r = reservation.Sync(r, new(kube.Node), pods(seen[0], seen[i]), now)
			}
			require.Empty(t, cmp.Diff(want.Status, r.Status), name)
		}
		require.Equal(t, reservation.Succeeded, r.Status.Phase, name)
	}
}

func TestForPodAsksForWhatKoordinatorAskedFor(t *testing.T) {
	for _, name := range []string{"deployment", "statefulset", "pending-pod"} {
		versions, seen := recording(t, name)
		want := versions[0]
		i := slices.IndexFunc(seen, func(p *kube.Pod) bool { return p.Ready() || name == "pending-pod" })
		got, _ := stored(t, seen[i], reservation.Options{})
		require.Empty(t, cmp.Diff(want.Allocatable(), got.Allocatable()), name)
		require.Empty(t, cmp.Diff(want.Spec.Owners[0].Controller, got.Spec.Owners[0].Controller), name)
		theirs, ours := want.ReservePod(), got.ReservePod()
		require.Equal(t, theirs.Namespace, ours.Namespace)
		for _, p := range []*kube.Pod{theirs, ours} { // what scheduling does not read
			p.Spec.Containers, p.Spec.RestartPolicy, p.Spec.TerminationGracePeriodSeconds = nil, "", nil
			p.Spec.Volumes = slices.DeleteFunc(p.Spec.Volumes, func(v kube.Volume) bool { return v.PersistentVolumeClaim == nil })
		}
		require.JSONEq(t, encode(t, theirs.Spec), encode(t, ours.Spec), name)
	}
}
