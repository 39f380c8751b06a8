package reservation_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/reservation"
)

func TestOnlySchedulingRequestsAreCopied(t *testing.T) {
	p, want := pod(t), map[string]string{}
	p.Annotations = map[string]string{scheduling + "soft-eviction": `{"reason": "private"}`, scheduling + "anything": "private"}
	for _, name := range []string{"resource-spec", "numa-topology-spec", "device-allocate-hint", "device-joint-allocate", "gpu-partition-spec"} {
		p.Annotations[scheduling+name], want[scheduling+name] = name, name
	}
	r, err := reservation.ForPod(p, reservation.Options{})
	require.NoError(t, err)
	assert.Equal(t, want, r.Spec.Template.Annotations)
}

func TestAReservationJoinsNoGang(t *testing.T) {
	const member = `"metadata": {
		"labels": {"app": "api", "pod-group.scheduling.sigs.k8s.io": "crew", "pod-group.scheduling.sigs.k8s.io/name": "crew",
			"pod-group.scheduling.sigs.k8s.io/min-available": "crew", "scheduling.x-k8s.io/pod-group": "crew"},
		"annotations": {"gang.scheduling.koordinator.sh/name": "crew", "gang.scheduling.koordinator.sh/groups": "crew"}}`
	copied, err := reservation.ParseTemplate([]byte(`{` + member + `, "spec": {"template": {` + member + `}}}`))
	require.NoError(t, err)
	p := pod(t, `{`+member+`}`)
	for _, o := range []reservation.Options{{}, {Template: copied}, {Annotations: p.Annotations}} {
		r, err := reservation.ForPod(p, o)
		require.NoError(t, err)
		assert.NotContains(t, encode(t, r), "crew")
		assert.Equal(t, map[string]string{"app": "api"}, r.Spec.Template.Labels)
	}
	assert.Equal(t, pod(t, `{`+member+`}`), p)
}

func TestUnmodelled(t *testing.T) {
	for _, key := range []string{"pod-group.scheduling.sigs.k8s.io", "pod-group.scheduling.sigs.k8s.io/name", "scheduling.x-k8s.io/pod-group"} {
		assert.Equal(t, "the label "+key, reservation.Unmodelled(pod(t, `{"metadata": {"labels": {"`+key+`": "crew"}}}`)))
	}
	for key, c := range map[string]struct{ binding, harmless []string }{
		"gang." + scheduling + "name": {[]string{"crew"}, []string{""}},
		scheduling + "resource-spec": {
			[]string{`{"requiredCPUBindPolicy": "FullPCPUsOnly"}`, "{"},
			[]string{`{"preferredCPUBindPolicy": "FullPCPUs"}`, ""}},
		scheduling + "numa-topology-spec": {
			[]string{`{"numaTopologyPolicy": "SingleNUMANode"}`, `{"numaTopologyPolicy": "Restricted"}`, `{"singleNUMANodeExclusive": "Required"}`, "7"},
			[]string{`{"numaTopologyPolicy": "BestEffort"}`, "{}"}},
		scheduling + "device-allocate-hint":  {[]string{`{"rdma": {"allocateStrategy": "ApplyForAll"}}`, "["}, []string{"{}"}},
		scheduling + "device-joint-allocate": {[]string{`{"deviceTypes": ["gpu", "rdma"]}`}, []string{"{}"}},
		scheduling + "gpu-partition-spec":    {[]string{`{"allocatePolicy": "Restricted"}`}, []string{"{}"}},
		scheduling + "device-allocated":      {nil, []string{`{"gpu": []}`}},
	} {
		for _, value := range c.binding {
			assert.Equal(t, "the annotation "+key, reservation.Unmodelled(pod(t, annotated(key, value))), value)
		}
		for _, value := range c.harmless {
			assert.Empty(t, reservation.Unmodelled(pod(t, annotated(key, value))), "%s: %s", key, value)
		}
	}
}
