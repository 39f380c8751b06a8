package reservation_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

func template(t require.TestingT, text string) *reservation.Template {
	tmpl, err := reservation.ParseTemplate([]byte(text))
	require.NoError(t, err)
	return tmpl
}

// stored builds a Reservation and returns what the API server would have of it.
func stored(t require.TestingT, p *kube.Pod, o reservation.Options) (*reservation.Reservation, string) {
	r, err := reservation.ForPod(p, o)
	require.NoError(t, err)
	text := encode(t, r)
	return build[reservation.Reservation](t, text), text
}

func allowedNodes(r *reservation.Reservation) []string {
	m, _ := affinity.ForPod(r.ReservePod())
	return slices.DeleteFunc([]string{"a", "b", "c", "d"}, func(name string) bool { return !m.MatchesLabels(name, nil) })
}

func TestForPodOnTheWire(t *testing.T) {
	_, text := stored(t, pod(t), reservation.Options{
		Name: "move", TTL: 5 * time.Minute, Now: noon, Annotations: map[string]string{"why": "drain"},
		OwnerReferences: []kube.OwnerReference{{APIVersion: "v1", Kind: "Job", Name: "j", UID: "job-1"}},
	})
	assert.JSONEq(t, `{"apiVersion": "scheduling.koordinator.sh/v1alpha1", "kind": "Reservation",
		"metadata": {"name": "move", "annotations": {"why": "drain"},
			"labels": {"app.kubernetes.io/created-by": "podmove", "scheduling.koordinator.sh/reservation-order": "1772366400000"},
			"ownerReferences": [{"apiVersion": "v1", "kind": "Job", "name": "j", "uid": "job-1"}]},
		"spec": {"allocateOnce": true, "ttl": "5m0s",
			"owners": [{"controller": {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "api", "uid": "set-1", "controller": true, "namespace": "shop"}}],
			"template": {"metadata": {"namespace": "shop", "labels": {"app": "api"}}, "spec": {
				"schedulerName": "koord-scheduler", "priority": 5, "containers": [{"name": "api", "resources": {"requests": {"cpu": "1"}}}],
				"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [
					{"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["a"]}]}]}}}}}}}`, text)
}

// Each string that must stay private contains the word "secret".
var podParts = []string{
	`{"spec": {"containers": [{"name": "api", "image": "secret/api", "args": ["secret"], "env": [{"name": "A", "value": "secret"}],
		"ports": [{"containerPort": 80}, {"containerPort": 81, "hostPort": 81}], "resources": {"requests": {"memory": "1Gi"}}}]}}`,
	`{"spec": {"initContainers": [{"name": "mesh", "restartPolicy": "Always", "resources": {"requests": {"cpu": "1"}}},
		{"name": "setup", "command": ["secret"], "resources": {"requests": {"cpu": "3"}}}]}}`,
	`{"spec": {"overhead": {"cpu": "10m"}}}`,
	`{"spec": {"resources": {"requests": {"cpu": "7"}}}}`,
	`{"spec": {"volumes": [{"name": "secret", "secret": {"secretName": "secret"}}, {"name": "h", "hostPath": {"path": "/secret"}},
		{"name": "secret-scratch", "ephemeral": {}}, {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}}`,
	`{"spec": {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{},
		{"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["d"]}]}]}}}}}`,
	`{"spec": {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "zone"}]}},
		"tolerations": [{"operator": "Exists"}], "topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "zone"}]}}`,
	`{"spec": {"nodeName": null}}`,
	`{"metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "secret", "evil.scheduling.koordinator.sh/a": "secret",
		"scheduling.koordinator.sh/resource-status": "secret", "scheduling.koordinator.sh/device-allocated": "secret",
		"scheduling.koordinator.sh/reservation-allocated": "secret", "scheduling.koordinator.sh/resource-spec": "{}"}}}`,
}

func TestForPodLaws(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := pod(t, rapid.SliceOf(rapid.SampledFrom(podParts)).Draw(t, "pod")...)
		names := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "d"}), 0, 3)
		o := reservation.Options{Exclude: names.Draw(t, "exclude"), Only: names.Draw(t, "only")}
		if text := rapid.SampledFrom([]string{"", `{}`, `{"spec": {"allocateOnce": false, "owners": [], "template": {"spec": {"containers": []}}}}`,
			`{"metadata": {"creationTimestamp": null}, "spec": {"owners": null, "template": null}}`}).Draw(t, "template"); text != "" {
			o.Template = template(t, text)
		}
		before := encode(t, p)
		r, text := stored(t, p, o)
		require.Equal(t, before, encode(t, p), "the pod is unchanged")
		require.NotContains(t, text, "secret")
		require.True(t, r.AllocatesOnce())

		taker := p
		if p.Spec.NodeName != "" {
			taker = p.Successor()
		} else {
			require.False(t, r.Owns(p.Successor()), "only the pending pod itself is an owner")
		}
		require.NoError(t, r.Holds(taker))
		require.Empty(t, cmp.Diff(p.Requests(), r.Allocatable()))

		own, _ := affinity.ForPod(p)
		for _, node := range []string{"a", "b", "c", "d"} {
			want := own.MatchesLabels(node, nil) && node != p.Spec.NodeName && !slices.Contains(o.Exclude, node) &&
				(len(o.Only) == 0 || slices.Contains(o.Only, node))
			require.Equal(t, want, slices.Contains(allowedNodes(r), node), node)
		}

		for _, needed := range []string{`"hostPort":81`, `"claimName":"data"`, `resource-spec`, `podAntiAffinity`, `tolerations`, `maxSkew`} {
			require.Equal(t, strings.Contains(before, needed), strings.Contains(text, needed), needed)
		}
	})
}

func TestATemplateKeepsWhatIsNotModelled(t *testing.T) {
	p := pod(t, podParts[1], podParts[3])
	r, text := stored(t, p, reservation.Options{TTL: time.Hour, Template: template(t, `{
		"metadata": {"name": "mine", "uid": "old", "resourceVersion": "7", "labels": {"team": "a", "koordinator.sh/priority": "9"}},
		"spec": {"ttl": "10m", "allocateOnce": false, "preAllocationPolicy": {"mode": "Cluster"},
			"owners": [{"controller": {"apiVersion": "", "kind": "", "name": "api", "uid": "", "blockOwnerDeletion": true}}],
			"template": {"spec": {"nodeName": "a", "runtimeClassName": "kata", "future": 9007199254740993,
				"containers": [{"name": "big", "tty": true, "resources": {"requests": {"cpu": 2.5}}}]}}},
		"status": {"phase": "Available"}}`)})
	for _, kept := range []string{`"preAllocationPolicy":{"mode":"Cluster"}`, `"blockOwnerDeletion":true`, `"runtimeClassName":"kata"`,
		`9007199254740993`, `"tty":true`, `"team":"a"`, `created-by`, `"ttl":"10m"`, `"name":"mine"`, `"schedulerName":"koord-scheduler"`} {
		assert.Contains(t, text, kept)
	}
	for _, dropped := range []string{`"old"`, `resourceVersion`, `status`, `nodeName`} {
		assert.NotContains(t, text, dropped)
	}
	assert.True(t, r.AllocatesOnce())
	assert.Equal(t, "2500m", r.Allocatable()["cpu"].String(), "the template's containers give the size")
	assert.EqualValues(t, 9, *r.ReservePod().Spec.Priority)
	assert.Equal(t, []string{"b", "c", "d"}, allowedNodes(r))
}

func TestATemplatesNodeNameBecomesAffinity(t *testing.T) {
	r, _ := stored(t, pod(t), reservation.Options{Template: template(t, `{"spec": {"template": {"spec": {"nodeName": "c"}}}}`)})
	assert.Empty(t, r.PinnedTo())
	assert.Equal(t, []string{"c"}, allowedNodes(r))
}

func TestMalformedTemplatesDecodeAndSayWhy(t *testing.T) {
	for text, want := range map[string]string{
		`[]`:                            "must be an object",
		`{"metadata": 7}`:               "metadata: cannot read number",
		`{"spec": {"ttl": "1d"}}`:       "spec.ttl: ",
		`{"spec": {"owners": [{}]}}`:    "spec.owners[0]: needs",
		`{"spec": {"expires": "soon"}}`: `spec.expires: cannot read "soon"`,
		`{"spec": {"template": {"spec": {"overhead": {"cpu": "1K"}}}}}`: "spec.template.spec.overhead",
		`{"a": "` + strings.Repeat("x", 1<<20) + `"}`:                   "more than the limit",
		strings.Repeat(`{"a":`, 101) + "1" + strings.Repeat("}", 101):   "nested more than 100",
	} {
		tmpl := build[reservation.Template](t, text)
		assert.ErrorContains(t, tmpl.Err(), want)
		assert.JSONEq(t, text, encode(t, tmpl))
		_, err := reservation.ForPod(pod(t), reservation.Options{Template: tmpl})
		assert.ErrorContains(t, err, "Pod shop/api-1: Reservation template: ")
	}
}

func TestTemplatesCompareByText(t *testing.T) {
	a := template(t, `{"metadata": {"name": "a"}}`)
	assert.Equal(t, "a", a.Name())
	assert.True(t, cmp.Equal(a, template(t, `{"metadata": {"name": "a"}}`)))
	assert.False(t, cmp.Equal(a, new(reservation.Template)))
	assert.Equal(t, "{}", encode(t, new(reservation.Template)))
}

func TestForPodRefusals(t *testing.T) {
	for want, p := range map[string]*kube.Pod{
		"no pod":                   nil,
		"metadata.uid":             pod(t, `{"metadata": {"uid": null}}`),
		"metadata.ownerReferences": pod(t, `{"metadata": {"ownerReferences": null}}`),
	} {
		_, err := reservation.ForPod(p, reservation.Options{})
		assert.ErrorContains(t, err, want)
	}
	_, err := reservation.ForPod(pod(t), reservation.Options{TTL: -time.Second})
	assert.ErrorContains(t, err, "negative")
}

func FuzzTemplate(f *testing.F) {
	f.Add(`{"metadata": {"name": "a"}, "spec": {"allocateOnce": false, "template": {"spec": {"nodeName": "b", "x": [1]}}}}`)
	f.Add(`{"spec": {"template": {"spec": {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {}}}}}}}`)
	f.Add(`{"spec": `)
	f.Fuzz(func(t *testing.T, text string) {
		tmpl, malformed := reservation.ParseTemplate([]byte(text))
		r, err := reservation.ForPod(pod(t), reservation.Options{Template: tmpl})
		if malformed != nil {
			require.ErrorIs(t, err, malformed)
			return
		}
		require.NoError(t, err)
		require.True(t, r.AllocatesOnce())
		require.NotEmpty(t, r.Spec.Owners)
		require.NotContains(t, allowedNodes(r), "a")
		require.True(t, json.Valid([]byte(encode(t, r))))
	})
}

func TestValuesEncodeAsPointersDo(t *testing.T) {
	template, err := reservation.ParseTemplate([]byte(`{"spec": {"preAllocationPolicy": {"mode": "Default"}}}`))
	require.NoError(t, err)
	r, err := reservation.ForPod(pod(t), reservation.Options{Template: template})
	require.NoError(t, err)
	assert.Contains(t, encode(t, *r), "preAllocationPolicy")
	assert.Equal(t, encode(t, r), encode(t, *r))
	assert.Equal(t, encode(t, template), encode(t, *template))
}
