package cluster_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

func TestReservedRoom(t *testing.T) {
	hold := func(name, size string, edits ...func(*room)) *room {
		return reserve(name, pod("web", "a", requests(size)), edits...)
	}
	note := func(key, value string) func(*room) {
		return func(r *room) { r.Annotations = map[string]string{key: value} }
	}
	const prefix = "scheduling.koordinator.sh/"
	taint := func(r *room) { r.Spec.Taints = []kube.Taint{{Key: "t", Effect: "NoSchedule"}} }
	exact := annotated(prefix+"exact-match-reservation", `{"resourceNames":["cpu"]}`)
	web := func(size string, edits ...edit) *kube.Pod { return with(pod("web-9", "", requests(size)), edits...) }
	guest, apart := pod("web-0", "a", guestOf("r")), shuns(near("host", "app=web"))
	for _, c := range []struct {
		name    string
		cluster objects
		pod     *kube.Pod
		want    string // the nominee, or else the verdict
	}{
		{"an owner", objects{hold("r", "cpu=4")}, web("cpu=4"), "r"},
		{"a stranger", objects{hold("r", "cpu=4")}, pod("db-0", ""), "too little cpu"},
		{"a pod that ignores Reservations", objects{hold("r", "cpu=4")}, pod("db-0", "", ignoring), "fits"},
		{"an ended Reservation", objects{reservation.Expire(hold("r", "cpu=4"), now)}, pod("db-0", ""), "fits"},
		{"an unschedulable one keeps its room", objects{hold("r", "cpu=4", func(r *room) { r.Spec.Unschedulable = true })}, web("cpu=1"), "too little cpu"},
		{"small ones do not add up", objects{hold("r", "cpu=2"), hold("s", "cpu=2")}, web("cpu=3"), "too little cpu"},
		{"Aligned tops up from the node", objects{hold("r", "cpu=1")}, web("cpu=4"), "r"},
		{"Restricted does not", objects{hold("r", "cpu=1", restricted)}, web("cpu=2"), "fits"},
		{"Restricted to some resources", objects{hold("r", "cpu=1 memory=1", restricted, note(prefix+"reservation-restricted-options", `{"resources":["memory"]}`))}, web("cpu=2 memory=1"), "r"},
		{"Restricted to one pod", objects{hold("r", "cpu=4 pods=1", restricted, reusable), guest}, web("cpu=1"), "too little cpu"},
		{"an inner reservation", objects{hold("r", "cpu=4", note("node.koordinator.sh/reservation", `{"reservedCPUs":"0-1"}`))}, web("cpu=3"), "too little cpu"},
		{"a guest is charged once", objects{hold("r", "cpu=3", reusable), guest}, pod("db-0", ""), "fits"},
		{"a guest leaves the rest", objects{hold("r", "cpu=4", reusable), guest}, web("cpu=3"), "r"},
		{"a guest's excess stays counted", objects{hold("r", "cpu=500m"), guest}, pod("db-0", "", requests("cpu=3100m")), "too little cpu"},
		{"used up", objects{hold("r", "cpu=4"), guest}, web("cpu=1"), "too little cpu"},
		{"nothing in common", objects{hold("r", "memory=1")}, web("cpu=1"), "fits"},
		{"nothing requested or reserved", objects{hold("r", "")}, web(""), "fits"},
		{"the slot is the owner's", objects{node("a", "", offers("cpu=4 pods=1")), hold("r", "cpu=1")}, web("cpu=1"), "r"},
		{"the slot is not a stranger's", objects{node("a", "", offers("cpu=4 pods=1")), hold("r", "cpu=1")}, pod("db-0", ""), "too many pods"},
		{"ports and anti-affinity let the owner in", objects{reserve("r", pod("web", "a", listens("", ""), apart))}, web("cpu=1", listens("", ""), apart), "r"},
		{"ports keep a stranger out", objects{reserve("r", pod("web", "a", listens("", "")))}, pod("db-0", "", listens("", "")), "host port 80/TCP taken"},
		{"labels keep a stranger out", objects{hold("r", "cpu=1")}, pod("db-0", "", apart), "against pod anti-affinity over host"},
		{"affinity demands one", nil, web("cpu=1", wishes("{}")), "no Reservation that serves the pod"},
		{"affinity by name", objects{hold("r", "cpu=1"), hold("s", "cpu=1")}, web("cpu=1", wishes(`{"name":"s"}`)), "s"},
		{"a taint", objects{hold("r", "cpu=1", taint)}, web("cpu=1", wishes("{}")), "no Reservation that serves the pod"},
		{"a tolerated taint", objects{hold("r", "cpu=1", taint)}, web("cpu=1", wishes(`{"tolerations":[{"key":"t"}]}`)), "r"},
		{"exact match", objects{hold("r", "cpu=2", ordered("1")), hold("s", "cpu=1")}, web("cpu=1", exact), "s"},
		{"lowest order", objects{hold("r", "cpu=1"), hold("s", "cpu=1", ordered("7")), hold("t", "cpu=1", ordered("-1")), hold("u", "cpu=1")}, web("cpu=1"), "t"},
		{"fullest", objects{hold("r", "cpu=2"), hold("s", "cpu=1100m"), hold("t", "cpu=900m")}, web("cpu=1"), "s"},
		{"an operating-mode pod", objects{pod("spare", "a", requests("cpu=4"), operating)}, web("cpu=4"), "spare"},
		{"one that is not Ready", objects{pod("spare", "a", requests("cpu=4"), operating, func(p *kube.Pod) { p.Status.Conditions = nil })}, web("cpu=1"), "too little cpu"},
		{"a consumed one is charged on top of its owner", objects{pod("web-0", "a", requests("cpu=2"), guestOf("spare")), pod("spare", "a", requests("cpu=2"), operating,
			func(p *kube.Pod) { p.Annotations[prefix+"reservation-current-owner"] = `{"name":"web-0"}` })}, web("cpu=1"), "too little cpu"},
	} {
		f := cluster.New(append(objects{node("a", "")}, c.cluster...)...).Fit(c.pod)
		got := nominee(f, "a")
		if got == "" {
			got = f.On("a").String()
		}
		assert.Equal(t, c.want, got, c.name)
	}
	assert.Equal(t, "Invalid Invalid Invalid", rules(threeNodes().Fit(web("", wishes("{")))))
}

func TestFitReservation(t *testing.T) {
	s := threeNodes(reserve("r", pod("web", "a", requests("cpu=4"))), reserve("s", pod("web", "b"), restricted))
	assert.Equal(t, "Resources ReservationPolicy ok", rules(s.FitReservation(reserve("new", pod("web", "")))))
	pinned := reserve("new", pod("web", ""), restricted, func(r *room) { r.Spec.Template.Spec.NodeName = "b" })
	assert.Equal(t, "NodeName ok NodeName", rules(s.FitReservation(pinned)))
}

func TestASecondOwnerGetsWhatTheFirstFailedToBind(t *testing.T) {
	first, second := pod("web-0", ""), pod("web-1", "")
	s := threeNodes(reserve("r", pod("web", "a")), first)
	require.NoError(t, s.Assume(first, "a", "r", now))
	require.ErrorIs(t, s.Assume(second, "a", "r", now), reservation.ErrTaken)
	s.Delete(first)
	assert.Equal(t, "r", nominee(s.Fit(second), "a"))
	assert.NoError(t, s.Assume(second, "a", "r", now))
}

func TestForgetAfterAnUpdate(t *testing.T) {
	p, r := pod("web-0", ""), reserve("r", pod("web", "a"))
	s := threeNodes(r, p)
	require.NoError(t, s.Assume(p, "a", "r", now))
	s.Set(with(r, ordered("1")))
	s.Set(with(p, labelled("app=web v=2")))
	assert.Empty(t, s.ReservationsFor(p))
	s.Forget(p)
	assert.Len(t, s.ReservationsFor(p), 1)
}

func TestAnAssumedPodCountsOnce(t *testing.T) {
	p := pod("web-0", "")
	for name, c := range map[string]struct {
		next *kube.Pod
		free int64
	}{
		"bound":           {pod("web-0", "a"), 3000},
		"bound elsewhere": {pod("web-0", "b"), 4000},
		"finished":        {with(p, finished), 4000},
		"replaced":        {with(p, func(p *kube.Pod) { p.UID = "new" }), 4000},
	} {
		s := threeNodes(p)
		require.NoError(t, s.Assume(p, "a", "", now))
		require.NoError(t, s.Assume(p, "a", "", now))
		assert.EqualValues(t, 3000, s.Free("a", "cpu"), name)
		s.Set(c.next)
		assert.Equal(t, c.free, s.Free("a", "cpu"), name)
	}
	s := threeNodes(pod("web-0", "a"))
	require.NoError(t, s.Assume(p, "a", "", now))
	assert.EqualValues(t, 3000, s.Free("a", "cpu"))
}

func TestAssumeRefuses(t *testing.T) {
	like := pod("web", "a", requests("cpu=100m"))
	s := threeNodes(
		reserve("r", like), reserve("small", like, restricted), reservation.Expire(reserve("ended", like), now),
		with(reserve("going", like), func(r *room) { r.DeletionTimestamp = kube.At(now) }),
		reserve("closed", like, func(r *room) { r.Spec.Unschedulable = true }))
	p := pod("web-0", "")
	for _, c := range []struct{ want, got error }{
		{cluster.ErrNotFound, s.Assume(nil, "a", "", now)},
		{cluster.ErrNotFound, s.Assume(p, "z", "", now)},
		{cluster.ErrNotFound, s.Assume(p, "b", "r", now)},
		{cluster.ErrNoRoom, s.Assume(with(p, requests("cpu=4")), "a", "r", now)},
		{reservation.ErrNotOwner, s.Assume(pod("db-0", ""), "a", "r", now)},
		{reservation.ErrNotOwner, s.Assume(with(p, ignoring), "a", "r", now)},
		{reservation.ErrTooSmall, s.Assume(p, "a", "small", now)},
		{reservation.ErrExpired, s.Assume(p, "a", "ended", now)},
		{reservation.ErrExpired, s.Assume(p, "a", "r", now.Add(25*time.Hour))},
		{reservation.ErrTerminating, s.Assume(p, "a", "going", now)},
		{reservation.ErrUnschedulable, s.Assume(p, "a", "closed", now)},
	} {
		assert.ErrorIs(t, c.got, c.want)
	}
	assert.ErrorContains(t, s.Assume(with(p, wishes("{")), "a", "", now), reservation.AnnotationAffinity)
	assert.EqualValues(t, 3600, s.Free("a", "cpu"))
	assert.NoError(t, s.Assume(with(p, wishes(`{"name":"closed"}`)), "a", "closed", now))
}

func TestAPodIsAssumedInOnePlace(t *testing.T) {
	p := pod("web-0", "")
	s := threeNodes(reserve("r", pod("web", "a")))
	require.NoError(t, s.Assume(p, "a", "r", now))
	for _, event := range []*kube.Pod{p, pod("web-0", "a", guestOf("r"))} {
		s.Set(event)
		assert.NoError(t, s.Assume(p, "a", "r", now))
		assert.ErrorIs(t, s.Assume(p, "b", "r", now), cluster.ErrConflict)
		assert.ErrorIs(t, s.Assume(p, "a", "", now), cluster.ErrConflict)
	}
}
