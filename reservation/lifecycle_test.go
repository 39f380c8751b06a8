package reservation_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

var nodeB = &kube.Node{ObjectMeta: kube.ObjectMeta{Name: "b"}}

func pods(list ...*kube.Pod) func(func(*kube.Pod) bool) { return slices.Values(list) }

// tenant is a pod on node b that records having taken r.
func tenant(t require.TestingT, r *reservation.Reservation, id int, patches ...string) *kube.Pod {
	identity := fmt.Sprintf(`{"metadata": {"name": "api-%d", "uid": "pod-%d"}, "spec": {"nodeName": "b"}}`, id, id)
	return reservation.Assign(pod(t, append([]string{identity}, patches...)...), r)
}

func TestLifeOfAReservation(t *testing.T) {
	r := reservation.MarkUnschedulable(room(t, pending), "no room", noon)
	assert.Same(t, r, reservation.MarkUnschedulable(r, "no room", noon.Add(time.Second)))
	assert.Same(t, r, reservation.Sync(r, nil, pods(), noon.Add(100*time.Hour)), "one that is not placed never expires")
	r = reservation.MarkUnschedulable(r, "still none", noon.Add(time.Second))
	assert.JSONEq(t, `{"phase": "Pending", "conditions": [{"type": "Scheduled", "status": "False", "reason": "Unschedulable",
		"message": "still none", "lastProbeTime": "2026-03-01T12:00:01Z", "lastTransitionTime": "2026-03-01T12:00:00Z"}]}`, encode(t, r.Status))

	r = reservation.Bind(r, "b", noon.Add(time.Minute))
	require.NoError(t, r.Usable(noon))

	taken := reservation.Sync(r, nodeB, pods(tenant(t, r, 2)), noon.Add(time.Hour))
	assert.JSONEq(t, `{"phase": "Succeeded", "nodeName": "b", "allocatable": {"cpu": "2"}, "allocated": {"cpu": "1"},
		"currentOwners": [{"namespace": "shop", "name": "api-2", "uid": "pod-2"}], "conditions": [
		{"type": "Scheduled", "status": "True", "reason": "Scheduled", "lastProbeTime": "2026-03-01T12:01:00Z", "lastTransitionTime": "2026-03-01T12:01:00Z"},
		{"type": "Ready", "status": "False", "reason": "Succeeded", "lastProbeTime": "2026-03-01T13:00:00Z", "lastTransitionTime": "2026-03-01T12:01:00Z"}]}`,
		encode(t, taken.Status))

	late := reservation.Sync(r, nodeB, pods(tenant(t, r, 2)), noon.Add(25*time.Hour))
	assert.Equal(t, reservation.Failed, late.Status.Phase)
	assert.Empty(t, late.Status.CurrentOwners, "expiry comes before upkeep")

	assert.Equal(t, reservation.Failed, reservation.Sync(room(t, `{"spec": {"ttl": "0s"}}`), nil, pods(), noon).Status.Phase, "its node is gone")
}

func TestOnlyItsOwnLivePodsOnItsNodeAreOwners(t *testing.T) {
	r := room(t)
	assert.Same(t, r, reservation.Sync(r, nodeB, pods(
		tenant(t, nil, 1),
		tenant(t, room(t, `{"metadata": {"uid": "namesake"}}`), 2),
		tenant(t, r, 3, `{"spec": {"nodeName": "c"}}`),
		tenant(t, r, 4, `{"status": {"phase": "Failed"}}`),
		pod(t, `{"spec": {"nodeName": "b"}}`, annotated(reservation.AnnotationAllocated, `{"uid": "room-1", "name": 7}`)),
	), noon))
}

func TestASecondOwnerGetsTheRoomAfterAFailedBind(t *testing.T) {
	r := room(t)
	first := reservation.Assign(reservation.Assign(pod(t, `{"spec": {"nodeName": null}}`), r), nil)
	name, _ := reservation.AllocatedTo(first)
	assert.Empty(t, name)

	r, err := reservation.Allocate(reservation.Sync(r, nodeB, pods(first), noon), tenant(t, r, 2), noon)
	require.NoError(t, err)
	assert.Equal(t, []kube.ObjectReference{{Namespace: "shop", Name: "api-2", UID: "pod-2"}}, r.Status.CurrentOwners)
}

func TestHoldsAndAllocate(t *testing.T) {
	var (
		small, notOwner = reservation.ErrTooSmall, reservation.ErrNotOwner
		withMemory      = `{"status": {"allocatable": {"memory": "1Gi"}}}`
		onlyMemory      = annotated(scheduling+"reservation-restricted-options", `{"resources": ["memory", "gpu"]}`)
		onlyGPU         = annotated(scheduling+"reservation-restricted-options", `{"resources": ["gpu"]}`)
		gold            = `{"metadata": {"labels": {"tier": "gold"}}}`
		oneSlot         = `{"status": {"allocatable": {"pods": "1"}}}`
	)
	for name, c := range map[string]struct {
		room            []string
		pod             string
		holds, allocate error
	}{
		"exactly":               {nil, requesting(`"cpu": "2", "memory": "0"`), nil, nil},
		"a stranger":            {nil, `{"metadata": {"labels": null}}`, notOwner, notOwner},
		"it names another":      {nil, annotated(reservation.AnnotationAffinity, `{"name": "x"}`), notOwner, notOwner},
		"it selects another":    {[]string{gold}, annotated(reservation.AnnotationAffinity, `{"reservationSelector": {"tier": "tin"}}`), notOwner, notOwner},
		"its node may match":    {[]string{gold}, annotated(reservation.AnnotationAffinity, `{"reservationSelector": {"tier": "gold", "zone": "1"}}`), nil, nil},
		"a malformed wish":      {nil, annotated(reservation.AnnotationAffinity, `{`), notOwner, notOwner},
		"it wants another size": {nil, annotated(scheduling+"exact-match-reservation", `{"resourceNames": ["cpu"]}`), notOwner, notOwner},
		"it ignores them":       {nil, `{"metadata": {"labels": {"` + reservation.LabelIgnored + `": "true"}}}`, notOwner, notOwner},
		"cordoned":              {[]string{cordoned}, `{}`, notOwner, reservation.ErrUnschedulable},
		"cordoned, but named":   {[]string{cordoned}, annotated(reservation.AnnotationAffinity, `{"name": "room"}`), nil, nil},
		"the node gives more":   {nil, requesting(`"cpu": "2001m"`), small, nil},
		"restricted":            {[]string{restricted}, requesting(`"cpu": "2001m"`), small, small},
		"unreserved resource":   {[]string{restricted}, requesting(`"memory": "1"`), small, nil},
		"narrowed":              {[]string{restricted, withMemory, onlyMemory}, requesting(`"cpu": "3"`), small, nil},
		"narrowed to nothing":   {[]string{restricted, onlyGPU}, requesting(`"cpu": "3"`), small, small},
		"partly taken":          {[]string{restricted, shared, occupied}, `{}`, small, small},
		"out of slots":          {[]string{restricted, shared, occupied, oneSlot}, requesting(`"cpu": "1m"`), small, small},
		"second of one":         {[]string{occupied}, requesting(`"cpu": "1m"`), nil, reservation.ErrTaken},
		"not placed, but sized": {[]string{pending}, `{}`, nil, reservation.ErrNotAvailable},
	} {
		r, p := room(t, c.room...), pod(t, c.pod)
		assert.ErrorIs(t, r.Holds(p), c.holds, name)
		_, err := reservation.Allocate(r, p, noon)
		assert.ErrorIs(t, err, c.allocate, name)
	}
	assert.EqualError(t, room(t).Holds(pod(t, requesting(`"memory": "1Gi", "cpu": "3"`))),
		"the Reservation is too small: the pod requests 3 of cpu, and 2 is free")
}

func TestFreeRoom(t *testing.T) {
	for inner, want := range map[string]string{
		``:                             "6500m",
		`{"resources": {"cpu": "1"}}`:  "5500m",
		`{"resources": {"cpu": "99"}}`: "0",
		`{"resources": {"cpu": "1"}, "reservedCPUs": "4,0-2,1-2"}`: "2500m",
		`{"resources": {"cpu": "1"}, "reservedCPUs": "3-1"}`:       "6500m",
		`{"resources": {"cpu": "lots"}}`:                           "6500m",
	} {
		r := room(t, occupied, `{"status": {"allocatable": {"cpu": "8"}}}`, annotated("node.koordinator.sh/reservation", inner))
		assert.Equal(t, want, r.Free()["cpu"].String(), inner)
	}
	resized := room(t, pending, annotated(scheduling+"reservation-resize-allocatable", `{"resources": {"memory": "1Gi"}}`))
	assert.JSONEq(t, `{"cpu": "2", "memory": "1Gi"}`, encode(t, reservation.Bind(resized, "b", noon).Free()))
}

// TestLifecycleLaws runs the scheduler's operations in any order.
func TestLifecycleLaws(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := room(t, append(rapid.SliceOf(rapid.SampledFrom([]string{shared, restricted})).Draw(t, "spec"), pending)...)
		var housed []*kube.Pod
		for id, op := range rapid.SliceOfN(rapid.IntRange(0, 9), 4, 12).Draw(t, "operations") {
			old, before := r, encode(t, r)
			switch op {
			case 0, 1:
				r = reservation.Bind(r, "b", noon)
			case 7:
				r = reservation.MarkUnschedulable(r, "no room", noon)
			case 8:
				housed = housed[min(1, len(housed)):]
				r = reservation.Sync(r, nodeB, pods(housed...), noon)
			case 9:
				r = reservation.Expire(r, noon)
			default:
				p := tenant(t, r, 50-id, requesting(fmt.Sprintf(`"cpu": "%dm", "memory": "1"`, 200*op)))
				if next, err := reservation.Allocate(r, p, noon); err == nil {
					r, housed = next, append(housed, p)
					require.Equal(t, r, reservation.Sync(old, nodeB, pods(housed...), noon), "allocation and upkeep agree")
					again, err := reservation.Allocate(r, p, noon)
					require.NoError(t, err)
					require.Same(t, r, again)
				}
			}
			require.Equal(t, before, encode(t, old), "the input is unchanged")
			if old.Status.Phase.Final() {
				require.Same(t, old, r, "final is final")
			}
			if r.AllocatesOnce() {
				require.LessOrEqual(t, len(r.Status.CurrentOwners), 1)
			}
			if r.Spec.AllocatePolicy == reservation.Restricted {
				require.LessOrEqual(t, r.Status.Allocated["cpu"].MilliValue(), int64(2000))
			}
			require.NotContains(t, r.Status.Allocated, "memory", "only what is reserved is charged")
		}
	})
}

func TestReservePod(t *testing.T) {
	r := room(t, `{"metadata": {"labels": {"tier": "gold", "koordinator.sh/priority": "7"}}, "spec": {"preAllocation": true,
		"template": {"metadata": {"labels": {"tier": "tin", "app": "api"}}, "spec": {"nodeName": "c"}}}}`, pending)
	assert.JSONEq(t, `{
		"metadata": {"name": "room-1", "uid": "room-1", "namespace": "default",
			"labels": {"app": "api", "tier": "gold", "koordinator.sh/priority": "7"},
			"annotations": {"scheduling.koordinator.sh/reserve-pod": "true", "scheduling.koordinator.sh/reservation-name": "room",
				"scheduling.koordinator.sh/reservation-node": "c", "scheduling.koordinator.sh/is-pre-allocation": "true"}},
		"spec": {"schedulerName": "default-scheduler", "priority": 7, "containers": [{"name": "c", "resources": {"requests": {"cpu": "2"}}}]}}`,
		encode(t, r.ReservePod()))

	r = room(t, `{"status": {"allocatable": {"cpu": "1"}}, "spec": {"template": {"spec": {"overhead": {"cpu": "5", "memory": "1"}}}}}`)
	before, p := encode(t, r), r.ReservePod()
	assert.JSONEq(t, `{"cpu": "1", "memory": "1"}`, encode(t, p.Requests()), "the status overrides the template by resource")
	assert.Equal(t, "b", p.Spec.NodeName)
	assert.EqualValues(t, 1<<31-1, *p.Spec.Priority)
	assert.Equal(t, before, encode(t, r))

	assert.Empty(t, new(reservation.Reservation).ReservePod().Requests())
}

func TestPodsWithoutAUIDAreNotTakenForEachOther(t *testing.T) {
	r, err := reservation.Allocate(room(t), pod(t).Successor(), noon)
	require.NoError(t, err)
	_, err = reservation.Allocate(r, pod(t).Successor(), noon)
	assert.ErrorIs(t, err, reservation.ErrTaken)
}

func TestNilIsAReservationThatDoesNotExist(t *testing.T) {
	var r *reservation.Reservation
	p := pod(t)
	demand, err := reservation.DemandOf(p)
	require.NoError(t, err)
	assert.False(t, r.Available() || r.Matchable() || r.Owns(p) || demand.Matches(r, nodeB))
	assert.ErrorIs(t, r.Usable(noon), reservation.ErrNotAvailable)
	assert.ErrorIs(t, r.Holds(p), reservation.ErrNotOwner)
	_, err = reservation.Allocate(r, p, noon)
	assert.ErrorIs(t, err, reservation.ErrNotAvailable)
	assert.Nil(t, reservation.Bind(r, "b", noon))
	assert.Nil(t, reservation.MarkUnschedulable(r, "no room", noon))
	assert.Nil(t, reservation.Expire(r, noon))
	assert.Nil(t, reservation.Sync(r, nodeB, pods(p), noon))
}

func TestOtherNils(t *testing.T) {
	assert.Empty(t, reservation.Sync(room(t, shared, occupied), nodeB, nil, noon).Status.CurrentOwners)
	assert.Nil(t, reservation.FromPod(nil))
	name, uid := reservation.AllocatedTo(nil)
	assert.Empty(t, name+uid)
	var template *reservation.Template
	assert.NoError(t, template.Err())
	assert.Empty(t, template.Name())
}
