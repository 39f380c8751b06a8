package controller

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

// answering returns an api whose server always gives this answer, and the count of its calls.
func answering(t *testing.T, code int, body string) (*api, *atomic.Int32) {
	calls := new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body) // the client's error says enough
	}))
	t.Cleanup(server.Close)
	return &api{client: discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: server.URL}).RESTClient(), log: logr.Discard()}, calls
}

var somePod = kube.Key{Kind: kube.KindPod, Namespace: "shop", Name: "web"}

func TestRefusedEvictionIsNotRepeated(t *testing.T) {
	a, calls := answering(t, http.StatusTooManyRequests, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 429,
		"message": "Not now.", "details": {"causes": [{"reason": "DisruptionBudget", "message": "Budget web is spent."}]}}`)
	failure := a.act(t.Context(), &migration.Action{Kind: migration.EvictPod, Target: somePod})
	assert.Equal(t, &migration.Failure{Action: migration.EvictPod, Code: 429, Message: "Not now. Budget web is spent."}, failure)
	assert.EqualValues(t, 1, calls.Load())
}

func TestAnswers(t *testing.T) {
	job := &migration.Job{ObjectMeta: kube.ObjectMeta{Name: "job"}}
	for _, c := range []struct {
		code               int
		getFails, putFails bool
	}{
		{http.StatusNotFound, false, false},
		{http.StatusConflict, true, false},
		{http.StatusForbidden, true, true},
		{http.StatusInternalServerError, true, true},
	} {
		a, _ := answering(t, c.code, "")
		object, err := a.get(t.Context(), somePod)
		assert.Nil(t, object)
		assert.Equal(t, c.getFails, err != nil, "get, %d", c.code)
		version, err := a.patch(t.Context(), &migration.Patch{Job: job, Status: true})
		assert.Empty(t, version)
		assert.Equal(t, c.putFails, err != nil, "patch, %d", c.code)
		assert.Equal(t, c.putFails, a.delete(t.Context(), job) != nil, "delete, %d", c.code)
	}
}

func TestEventTextStaysTextAndFits(t *testing.T) {
	recorder := events.NewFakeRecorder(1)
	a := &api{recorder: recorder, log: logr.Discard()}
	a.publish(new(migration.Job), []migration.Event{{Warning: true, Reason: "Why", Message: "10%s " + strings.Repeat("é", 600)}})
	note, ok := strings.CutPrefix(<-recorder.Events, "Warning Why ")
	require.True(t, ok)
	assert.True(t, strings.HasPrefix(note, "10%s é") && utf8.ValidString(note))
	assert.Len(t, note, 1023)
}

func TestServedKinds(t *testing.T) {
	mapper := meta.NewDefaultRESTMapper(nil)
	_, err := servedKinds(mapper)
	require.ErrorContains(t, err, "deploy/crd.yaml")
	var want []schema.GroupVersionKind
	for _, kind := range []schema.GroupVersionKind{jobKind, reservationKind} {
		mapper.Add(kind, meta.RESTScopeRoot)
		want = append(want, kind)
		got, err := servedKinds(mapper)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}
