package conformance

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/apis/core"
	_ "k8s.io/kubernetes/pkg/apis/core/install"
	podregistry "k8s.io/kubernetes/pkg/registry/core/pod"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/internal/testenv"
)

func TestMain(m *testing.M) {
	if name := os.Getenv(envLoader); name != "" {
		if err := runLoader(name, os.Args[1]); err != nil {
			log.Fatal(err)
		}
		return
	}
	klog.SetLogger(logr.Discard())
	if err := flag.Set("rapid.checks", "1000"); err != nil {
		panic(err)
	}
	testenv.Main(m)
}

// as carries a value from one side's types to the other's, as the wire would.
func as[T any](t require.TestingT, v any) *T {
	var out *T
	require.NoError(t, json.Unmarshal([]byte(text(t, v)), &out))
	return out
}

func text(t require.TestingT, v any) string {
	data, err := json.Marshal(v)
	require.NoError(t, err)
	return string(data)
}

// created is the pod as the API server's own defaulting and create strategy leave it.
func created(t require.TestingT, pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	legacyscheme.Scheme.Default(pod)
	inner := internal(t, pod)
	podregistry.Strategy.PrepareForCreate(context.Background(), inner)
	var out corev1.Pod
	require.NoError(t, legacyscheme.Scheme.Convert(inner, &out, nil))
	return &out
}

func internal(t require.TestingT, pod *corev1.Pod) *core.Pod {
	var inner core.Pod
	require.NoError(t, legacyscheme.Scheme.Convert(pod, &inner, nil))
	return &inner
}

// below draws from 0 to n-1. rapid's integers lean towards the ends of their
// range, which would starve most choices, so this one is made of fair bits.
func below(t *rapid.T, n int) int {
	v := 0
	for span := 1; span < n || span%n != 0 && span < 4*n; span *= 2 {
		if v *= 2; coin.Draw(t, "bit") {
			v++
		}
	}
	return v % n
}

var coin = rapid.Bool()

func pick[T any](t *rapid.T, options ...T) T { return options[below(t, len(options))] }

// oneIn is true about once in n times, and shrinks to false.
func oneIn(t *rapid.T, n int) bool { return below(t, n) == n-1 }

func some[T any](t *rapid.T, least, most int, draw func(*rapid.T) T) (list []T) {
	for range least + below(t, most-least+1) {
		list = append(list, draw(t))
	}
	return list
}

// A census counts the outcomes of a test's cases. Two sides that only ever said
// no would agree and prove nothing.
type census map[string]int

func (c census) note(yes bool, ifYes, ifNo string) {
	if yes {
		c[ifYes]++
	} else {
		c[ifNo]++
	}
}

// expect fails unless each outcome came up at least a twentieth as often as the commonest.
func (c census) expect(t *testing.T, outcomes ...string) {
	t.Helper()
	t.Log(map[string]int(c))
	most := slices.Max(slices.Collect(maps.Values(c)))
	for _, outcome := range outcomes {
		assert.GreaterOrEqual(t, 20*c[outcome], most, "too few cases were %q", outcome)
	}
}
