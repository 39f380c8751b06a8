package sim_test

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/internal/mergepatch"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/sim"
)

const (
	jobPath      = "/apis/scheduling.koordinator.sh/v1alpha1/podmigrationjobs/a"
	podsPath     = "/api/v1/namespaces/shop/pods"
	reservations = "/apis/scheduling.koordinator.sh/v1alpha1/reservations"
)

func patch(path, body string) migration.Request {
	return migration.Request{Method: "PATCH", Path: path, ContentType: "application/merge-patch+json", Body: []byte(body)}
}

func post(path, body string) migration.Request {
	return migration.Request{Method: "POST", Path: path, Body: []byte(body)}
}

func eviction(pod, uid string) migration.Request {
	return (&migration.Action{Kind: migration.EvictPod, Target: podKey(pod), UID: uid}).Request()
}

// code is the HTTP status of a refusal, and 200 for success.
func code(t *testing.T, err error) int {
	t.Helper()
	if refusal, ok := errors.AsType[*sim.StatusError](err); ok {
		return refusal.Code
	}
	require.NoError(t, err)
	return 200
}

func TestRequestsThatChangeNothing(t *testing.T) {
	for name, c := range map[string]struct {
		migration.Request
		want int
	}{
		"stale version":          {patch(jobPath, `{"metadata":{"resourceVersion":"0","labels":{"a":"b"}}}`), 409},
		"another uid":            {patch(jobPath, `{"metadata":{"uid":"other","labels":{"a":"b"}}}`), 422},
		"a new name":             {patch(jobPath, `{"metadata":{"name":"b"}}`), 422},
		"status on the object":   {patch(jobPath, `{"status":{"phase":"Failed"}}`), 200},
		"spec on the status":     {patch(jobPath+"/status", `{"spec":{"paused":true},"metadata":{"labels":{"a":"b"}}}`), 200},
		"an unknown field":       {patch(jobPath+"/status", `{"status":{"attempts":3,"Phase":"Failed"}}`), 200},
		"a wrong type":           {patch(jobPath, `{"metadata":{"labels":{"a":1}}}`), 400},
		"a truncated patch":      {patch(jobPath, `{"spec":`), 400},
		"an empty patch":         {patch(jobPath, ``), 400},
		"a missing object":       {patch(jobPath+"x", `{}`), 404},
		"two controllers":        {patch(podsPath+"/web-0", `{"metadata":{"ownerReferences":[{"controller":true},{"controller":true}]}}`), 422},
		"a JSON patch":           {migration.Request{Method: "PATCH", Path: jobPath, ContentType: "application/json-patch+json"}, 415},
		"an unknown path":        {post("/healthz", ""), 404},
		"a nameless pod":         {post(podsPath, `{}`), 422},
		"a malformed pod":        {post(podsPath, `[]`), 400},
		"another namespace":      {post(podsPath, `{"metadata":{"name":"x","namespace":"bank"}}`), 400},
		"another kind":           {post(replicaSets, `{"kind":"Pod","metadata":{"name":"x"}}`), 400},
		"a name in another case": {post(podsPath, `{"metadata":{"Name":"x"}}`), 422},
		"a template that strays": {patch(replicaSets+"/web-v1", `{"spec":{"template":{"metadata":{"labels":{"app":"x"}}}}}`), 422},
		"a taken name":           {post(podsPath, `{"metadata":{"name":"web-0"}}`), 409},
		"an ownerless room":      {post(reservations, `{"metadata":{"name":"r"}}`), 422},
		"a selector that misses": {post("/apis/apps/v1/namespaces/shop/replicasets", `{"kind":"ReplicaSet","metadata":{"name":"r"}}`), 422},
		"deleting a namesake":    {remove(podsPath+"/web-0", `{"preconditions":{"uid":"other"}}`), 409},
		"deleting a version":     {remove(podsPath+"/web-0", `{"preconditions":{"resourceVersion":"0"}}`), 409},
		"deleting as a dry run":  {remove(podsPath+"/web-0", `{"dryRun":["All"]}`), 200},
		"malformed options":      {remove(podsPath+"/web-0", `{`), 400},
		"evicting a missing pod": {eviction("nope", ""), 404},
		"evicting by two names":  {post(podsPath+"/web-0/eviction", `{"metadata":{"name":"web-1"}}`), 400},
		"a malformed eviction":   {post(podsPath+"/web-0/eviction", `{`), 400},
		"evicting as a dry run":  {post(podsPath+"/web-0/eviction", `{"metadata":{"name":"web-0"},"deleteOptions":{"dryRun":["All"]}}`), 200},
	} {
		s := underBudget()
		s.OnChange = func(c sim.Change) { t.Errorf("%s changed %v", name, c.Object.Key()) }
		assert.Equal(t, c.want, code(t, world(t, s).Send(c.Request)), name)
	}
}

func TestAFailedPreconditionStillSpendsTheBudget(t *testing.T) {
	w := world(t, scenario(append(nodes(2), deployment("web", stock, "n1", "n2")...), budget("web", 1)))
	assert.Equal(t, 409, code(t, w.Send(eviction("web-0", "other"))))
	assert.Equal(t, 429, code(t, w.Send(eviction("web-1", ""))))
	w.RunFor(119 * time.Second)
	assert.Equal(t, 429, code(t, w.Send(eviction("web-1", ""))))
	w.RunFor(2 * time.Second)
	assert.Equal(t, 200, code(t, w.Send(eviction("web-1", ""))))

	second := budget("web", 0)
	second.Name = "again"
	_, err := w.Create(second)
	require.NoError(t, err)
	assert.Equal(t, 500, code(t, w.Send(eviction("web-0", ""))))
}

func TestABudgetThatCannotBeCountedLetsTheWorldRest(t *testing.T) {
	b := budget("web", 0)
	b.Spec.MinAvailable = new(kube.Percent(50)) // of a ReplicaSet that is not in the input
	b.Status = &kube.PodDisruptionBudgetStatus{DisruptedPods: map[string]kube.Time{"web-0": kube.At(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))}}
	w := run(t, scenario(append(nodes(1), deployment("web", stock, "n1")[2:]...), b))
	assert.Less(t, w.Now().Minute(), 3)
}

func TestFinalizersAndGarbageCollection(t *testing.T) {
	w := world(t, scenario(nodes(2), deployment("web", stock, "n1", "n2")...))
	require.NoError(t, w.Patch(podKey("web-0"), `{"metadata":{"finalizers":["example.com/hold"]}}`))
	require.NoError(t, w.Patch(podKey("web-1"), `{"metadata":{"finalizers":["batch.kubernetes.io/job-tracking"]}}`))
	require.NoError(t, w.Delete(webKey))
	require.NoError(t, w.Run())
	require.Len(t, w.Objects(), 3)
	assert.True(t, pods(w)[0].Terminating())
	assert.False(t, pods(w)[0].Ready())

	assert.Equal(t, 422, code(t, w.Patch(podKey("web-0"), `{"metadata":{"finalizers":["example.com/hold","late"]}}`)))
	require.NoError(t, w.Patch(podKey("web-0"), `{"metadata":{"finalizers":null}}`))
	assert.Empty(t, pods(w))
	assert.Equal(t, 404, code(t, w.Delete(webKey)))
	_, err := w.Create(nil)
	assert.Error(t, err)
}

func TestAPatchDoesWhatItDoesToTheObjectsJSON(t *testing.T) {
	text := rapid.SampledFrom([]any{nil, "", "x", "Failed", "a\"<\u00e9\n"})
	object := func(members map[string]*rapid.Generator[any]) *rapid.Generator[any] {
		return rapid.Custom(func(t *rapid.T) any {
			drawn := map[string]any{}
			for _, name := range slices.Sorted(maps.Keys(members)) {
				if rapid.Bool().Draw(t, name) {
					drawn[name] = members[name].Draw(t, name)
				}
			}
			return drawn
		})
	}
	type members = map[string]*rapid.Generator[any]
	orNull := func(g *rapid.Generator[any]) *rapid.Generator[any] { return rapid.OneOf(g, g, rapid.Just[any](nil)) }
	labels := orNull(object(members{"a": text, "b/\u00e9\"": text}))
	ref := orNull(object(members{"name": text, "uid": text, "unknown": text}))
	conditions := rapid.SliceOfN(object(members{"type": text, "reason": text}), 0, 2).AsAny()
	patches := object(members{
		"metadata": object(members{"labels": labels, "annotations": labels}),
		"spec": object(members{"podRef": ref, "paused": rapid.SampledFrom([]any{nil, true, false}), "reservationOptions": orNull(object(members{
			"reservationRef": ref, "template": orNull(object(members{"metadata": object(members{"labels": labels}), "kept": text})),
		}))}),
		"status": orNull(object(members{"phase": text, "message": text, "podRef": ref, "conditions": orNull(conditions), "unknown": labels})),
	})
	rapid.Check(t, func(t *rapid.T) {
		w, err := sim.New(scenario(nil, job("a", "web-0", "")))
		require.NoError(t, err)
		for range 4 {
			old, body := w.Job("a"), encoded(t, patches.Draw(t, "patch"))
			before := encoded(t, old)
			doc, err := mergepatch.Apply([]byte(before), []byte(body))
			require.NoError(t, err)
			var want migration.Job
			require.NoError(t, json.Unmarshal(doc, &want))

			require.NoError(t, w.Patch(jobA, body))
			got := w.Job("a")
			want.ResourceVersion, want.Generation = got.ResourceVersion, got.Generation
			if len(want.Status.Conditions) == 0 {
				want.Status.Conditions = nil
			}
			require.JSONEq(t, encoded(t, &want), encoded(t, got))
			require.Equal(t, before, encoded(t, old), "the old version is shared")
		}
	})
}

func TestOnlyAChangeOfSpecRaisesTheGeneration(t *testing.T) {
	w := world(t, scenario(nil, job("a", "web-0", ""), &kube.Namespace{ObjectMeta: kube.ObjectMeta{Name: "shop"}}))
	first := w.Job("a").Generation
	require.NoError(t, w.Patch(jobA, `{"metadata":{"labels":{"a":"b"}}}`))
	assert.Equal(t, first, w.Job("a").Generation)
	require.NoError(t, w.Patch(jobA, `{"spec":{"paused":true}}`))
	assert.Equal(t, first+1, w.Job("a").Generation)
	assert.NoError(t, w.Patch(kube.Key{Kind: kube.KindNamespace, Name: "shop"}, `{"metadata":{"labels":{"a":"b"}}}`))
}
