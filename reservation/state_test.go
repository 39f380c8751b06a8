package reservation_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

func TestStates(t *testing.T) {
	badOptions := annotated(scheduling+"reservation-restricted-options", "{")
	for name, c := range map[string]struct {
		patches              []string
		available, matchable bool
		usable               error
	}{
		"available":            {nil, true, true, nil},
		"pending":              {[]string{pending}, false, false, reservation.ErrNotAvailable},
		"on no node":           {[]string{`{"status": {"nodeName": null}}`}, false, false, reservation.ErrNotAvailable},
		"terminating":          {[]string{terminating}, true, true, reservation.ErrTerminating},
		"unschedulable":        {[]string{cordoned}, true, true, reservation.ErrUnschedulable},
		"succeeded":            {[]string{`{"status": {"phase": "Succeeded"}}`}, false, false, reservation.ErrTaken},
		"failed":               {[]string{`{"status": {"phase": "Failed"}}`}, false, false, reservation.ErrExpired},
		"taken":                {[]string{occupied}, true, false, reservation.ErrTaken},
		"shared":               {[]string{occupied, shared}, true, true, nil},
		"overdue":              {[]string{`{"spec": {"ttl": "59s"}}`}, true, true, reservation.ErrExpired},
		"due this second":      {[]string{`{"spec": {"ttl": "1m"}}`}, true, true, nil},
		"overdue but unplaced": {[]string{`{"spec": {"ttl": "1s"}}`, pending}, false, false, reservation.ErrNotAvailable},
		"ttl in days":          {[]string{`{"spec": {"ttl": "1d"}}`}, true, false, reservation.ErrMalformed},
		"unknown policy":       {[]string{`{"spec": {"allocatePolicy": "Tight"}}`}, true, false, reservation.ErrMalformed},
		"bad selector":         {[]string{`{"spec": {"owners": [{"labelSelector": {"matchLabels": {"a b": ""}}}]}}`}, true, false, reservation.ErrMalformed},
		"bad options":          {[]string{restricted, badOptions}, true, false, reservation.ErrMalformed},
		"bad options, unread":  {[]string{badOptions}, true, true, nil},
	} {
		r := room(t, c.patches...)
		assert.Equal(t, c.available, r.Available(), name)
		assert.Equal(t, c.matchable, r.Matchable(), name)
		assert.ErrorIs(t, r.Usable(noon.Add(time.Minute)), c.usable, name)
	}
}

func TestTheEarlierDeadlineCounts(t *testing.T) {
	for spec, want := range map[string]time.Time{
		`{}`:                                  noon.Add(24 * time.Hour),
		`{"expires": "2026-04-01T00:00:00Z"}`: noon.Add(24 * time.Hour),
		`{"ttl": "2h", "expires": "2026-03-01T13:00:00Z"}`: noon.Add(time.Hour),
		`{"ttl": "5m", "expires": "2026-03-01T13:00:00Z"}`: noon.Add(5 * time.Minute),
		`{"ttl": "0s", "expires": "2026-03-01T13:00:00Z"}`: {},
	} {
		assert.Equal(t, want, room(t, `{"spec": `+spec+`}`).ExpiresAt(), spec)
	}
	assert.Zero(t, room(t, `{"metadata": {"creationTimestamp": null}}`).ExpiresAt(), "not created yet")
}

func TestOwners(t *testing.T) {
	p := pod(t, `{"metadata": {"ownerReferences": [
		{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "api", "uid": "set-1", "controller": true},
		{"apiVersion": "v1", "kind": "ConfigMap", "name": "lease", "uid": "map-1"}]}}`)
	for owners, want := range map[string]bool{
		`[]`:   false,
		`[{}]`: true,
		`[{"object": {"name": "api-1", "namespace": "shop", "uid": "pod-1", "kind": "Other"}}]`: true,
		`[{"object": {"name": "api-1", "uid": "pod-2"}}]`:                                       false,
		`[{"object": {"name": "api-2"}}]`:                                                       false,
		`[{"object": {"namespace": "other"}}]`:                                                  false,
		`[{"object": {"apiVersion": "v1"}}]`:                                                    false,
		`[{"controller": {"uid": "set-1", "namespace": "shop", "controller": true}}]`:           true,
		`[{"controller": {"uid": "set-1", "namespace": "other"}}]`:                              false,
		`[{"controller": {"uid": "set-1", "controller": false}}]`:                               false,
		`[{"controller": {"uid": "set-1", "apiVersion": "v1"}}]`:                                false,
		`[{"controller": {"uid": "map-1"}}]`:                                                    true,
		`[{"controller": {"uid": "map-1", "controller": false}}]`:                               false,
		`[{"controller": {"kind": "ReplicaSet", "name": "lease"}}]`:                             false,
		`[{"labelSelector": {}}]`:                                                               true,
		`[{"labelSelector": {"matchLabels": {"app": "db"}}, "object": {"name": "api-1"}}]`:      false,
		`[{"labelSelector": {"matchLabels": {"app": "db"}}}, {"object": {"name": "api-1"}}]`:    true,
		`[{"object": {"name": "api-1"}}, {"labelSelector": {"matchLabels": {"a b": ""}}}]`:      false,
	} {
		assert.Equal(t, want, room(t, `{"spec": {"owners": `+owners+`}}`).Owns(p), owners)
	}
}

func TestDemand(t *testing.T) {
	wish := func(text string) string { return annotated(reservation.AnnotationAffinity, text) }
	terms := func(list string) string {
		return wish(`{"requiredDuringSchedulingIgnoredDuringExecution": {"reservationSelectorTerms": ` + list + `}}`)
	}
	exact := func(list string) string {
		return annotated(scheduling+"exact-match-reservation", `{"resourceNames": `+list+`}`)
	}
	const (
		plain   = `{}`
		tainted = `{"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}`
	)
	node := &kube.Node{ObjectMeta: kube.ObjectMeta{Name: "b", Labels: map[string]string{"zone": "z1"}}}
	for _, c := range []struct {
		pod, room string
		want      bool
	}{
		{plain, plain, true},
		{`{"metadata": {"labels": {"app": "db"}}}`, plain, false},
		{`{"metadata": {"labels": {"` + reservation.LabelIgnored + `": "true"}}}`, plain, false},
		{plain, cordoned, false},
		{wish(`{"tolerations": [{"operator": "Exists"}]}`), cordoned, true},
		{wish(`{"name": "room", "reservationSelector": {"zone": "z2"}}`), cordoned, true},
		{wish(`{"name": "other"}`), plain, false},
		{plain, tainted, true},
		{wish(``), tainted, false},
		{wish(`{"tolerations": [{"key": "gpu"}]}`), tainted, true},
		{wish(`{"reservationSelector": {"zone": "z1"}}`), plain, true},
		{wish(`{"reservationSelector": {"zone": "z1"}}`), `{"metadata": {"labels": {"zone": "z2"}}}`, false},
		{wish(`{"reservationSelector": {"a": "b"}}`), `{"spec": {"template": {"metadata": {"labels": {"a": "b"}}}}}`, false},
		{terms(`[]`), plain, false},
		{terms(`[{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["room"]}]}]`), plain, true},
		{terms(`[{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["b"]}]}]`), plain, false},
		{exact(`["cpu"]`), plain, false},
		{exact(`["cpu"]`), `{"status": {"allocatable": {"cpu": "1000m"}}}`, true},
		{exact(`["memory"]`), `{"status": {"allocatable": {"memory": "0"}}}`, false},
		{exact(`["memory", "cpu"]`), plain, true},
	} {
		d, err := reservation.DemandOf(pod(t, c.pod))
		require.NoError(t, err)
		assert.Equal(t, c.want, d.Matches(room(t, c.room), node), "%s in %s", c.pod, c.room)
	}

	for _, bad := range []string{wish(`{`), terms(`[{}, {"matchExpressions": [{"key": "a", "operator": "In"}]}]`), exact(`7`)} {
		_, err := reservation.DemandOf(pod(t, bad))
		assert.ErrorContains(t, err, "Pod shop/api-1: metadata.annotations[scheduling.koordinator.sh/")
		assert.ErrorIs(t, room(t).Holds(pod(t, bad)), reservation.ErrNotOwner)
	}

	d, _ := reservation.DemandOf(pod(t, wish("")))
	assert.True(t, d.Required(), "even an empty annotation obliges")
	assert.False(t, d.Ignores())
	assert.False(t, new(reservation.Demand).Matches(room(t), node))
}

func operating(t require.TestingT, patches ...string) *reservation.Reservation {
	return reservation.FromPod(pod(t, append([]string{
		`{"metadata": {"name": "room", "uid": "room-1", "labels": {"` + reservation.LabelOperatingMode + `": "Reservation"}}}`,
		annotated(reservation.AnnotationOwners, `[{"labelSelector": {"matchLabels": {"app": "api"}}}]`),
	}, patches...)...))
}

func TestOperatingModePods(t *testing.T) {
	assert.Nil(t, reservation.FromPod(pod(t)))
	for patch, want := range map[string]error{
		`{}`:                                 nil,
		terminating:                          reservation.ErrTerminating,
		`{"status": {"conditions": []}}`:     reservation.ErrNotAvailable,
		`{"status": {"phase": "Pending"}}`:   reservation.ErrNotAvailable,
		`{"status": {"phase": "Succeeded"}}`: reservation.ErrExpired,
		`{"metadata": {"creationTimestamp": "2020-01-01T00:00:00Z"}}`:     nil,
		annotated(scheduling+"reservation-current-owner", `{"uid": "x"}`): reservation.ErrTaken,
	} {
		assert.ErrorIs(t, operating(t, patch).Usable(noon), want, patch)
	}
	assert.NoError(t, operating(t).Holds(pod(t)))
	assert.False(t, operating(t, annotated(reservation.AnnotationOwners, `[{}, 7]`)).Owns(pod(t)), "malformed owners match nobody")
}

func TestATerminatingReservationKeepsItsRoomAndCannotBeUsed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		form := rapid.SampledFrom([]func(require.TestingT, ...string) *reservation.Reservation{room, operating}).Draw(t, "form")
		patches := rapid.SliceOf(rapid.SampledFrom([]string{shared, restricted, cordoned, occupied, pending})).Draw(t, "patches")
		p := pod(t, rapid.SampledFrom([]string{`{}`, annotated(reservation.AnnotationAffinity, `{"name": "room"}`),
			annotated(reservation.AnnotationAffinity, `{"tolerations": [{"operator": "Exists"}]}`)}).Draw(t, "pod"))
		alive, r := form(t, patches...), form(t, append(patches, terminating)...)

		require.ErrorIs(t, r.Usable(noon), reservation.ErrTerminating)
		_, err := reservation.Allocate(r, p, noon)
		require.ErrorIs(t, err, reservation.ErrTerminating)
		d, err := reservation.DemandOf(p)
		require.NoError(t, err)
		require.False(t, d.Matches(r, nil))
		require.Equal(t, alive.Available(), r.Available())
		require.Equal(t, alive.ReservePod().Requests(), r.ReservePod().Requests())
	})
}

func TestOrderAndClashes(t *testing.T) {
	for text, want := range map[string]int64{"7": 7, "-7": -7, "soon": 0, "99999999999999999999": 0} {
		assert.Equal(t, want, room(t, `{"metadata": {"labels": {"`+reservation.LabelOrder+`": "`+text+`"}}}`).Order())
	}
	aligned := room(t, `{"spec": {"allocatePolicy": "Aligned"}}`)
	assert.True(t, room(t).Clashes(aligned))
	assert.False(t, room(t).Clashes(room(t)))
	assert.False(t, room(t, restricted).Clashes(aligned))
}

func TestAskingDoesNotAllocate(t *testing.T) {
	r, p := room(t, `{"spec": {"ttl": "5m"}}`), pod(t)
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		if d, err := reservation.DemandOf(p); err != nil || !d.Matches(r, nil) || !r.Matchable() || r.Usable(noon) != nil {
			t.Error("the pod should be able to take the Reservation")
		}
	}))
}

// FuzzAnnotations puts one text into every annotation that holds JSON.
func FuzzAnnotations(f *testing.F) {
	for _, text := range []string{``, `null`, `[{}]`, `{"resources": {"cpu": "-1"}, "reservedCPUs": "0-3,2"}`, `{"resources": ["cpu"]}`,
		`{"name": "room", "uid": "room-1", "resourceNames": ["cpu"], "reservationSelector": {"a": "b"}}`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		annotations := map[string]string{"node.koordinator.sh/reservation": text}
		for _, name := range []string{"owners", "affinity", "allocated", "current-owner", "restricted-options", "resize-allocatable"} {
			annotations[scheduling+"reservation-"+name] = text
		}
		annotations[scheduling+"exact-match-reservation"] = text
		p, unplaced := pod(t), room(t, restricted, pending)
		p.Annotations, unplaced.Annotations, p.Labels[reservation.LabelOperatingMode] = annotations, annotations, "Reservation"
		for _, r := range []*reservation.Reservation{reservation.Bind(unplaced, "b", noon), reservation.FromPod(p)} {
			for name, q := range r.Free() {
				require.GreaterOrEqual(t, q.Sign(), 0, name)
			}
			if d, err := reservation.DemandOf(p); err == nil && d.Matches(r, nil) && r.Usable(noon) == nil && r.Holds(p) == nil {
				_, err := reservation.Allocate(r, p, noon)
				require.NoError(t, err, "what is usable and holds the pod can be allocated")
			}
		}
	})
}
