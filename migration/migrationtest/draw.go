package migrationtest

import (
	"time"

	"pgregory.net/rapid"

	"github.com/podmove/podmove/internal/apidefaults"
	"github.com/podmove/podmove/migration/kube"
)

// Now is the moment at which the drawn objects stand, and a scenario starts.
func Now() time.Time { return time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC) }

// The vocabulary that all generators share.
const (
	labelHost = "kubernetes.io/hostname"
	labelZone = "topology.kubernetes.io/zone"
	labelDisk = "disk"
	labelGen  = "generation"
	labelApp  = "app"
	labelHash = "pod-template-hash"
	taintKey  = "dedicated"
	gpu       = "example.com/gpu"

	annotationEvict = "descheduler.alpha.kubernetes.io/evict"
)

var (
	nodeNames  = []string{"node-a", "node-b", "node-c", "node-d", "node-e"}
	zones      = []string{"east", "west", "north"}
	apps       = []string{"api", "db", "web"}
	namespaces = []string{"shop", "blog"}
)

// pick shrinks to the first choice.
func pick[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

// odds are roughly one in so many.
type odds int

const (
	evenly    odds = 2
	often     odds = 4
	sometimes odds = 8
	seldom    odds = 16
	rarely    odds = 32
)

// unusual returns one of the choices at the given odds, and else the zero value, to
// which it shrinks.
//
// It makes a single draw, because shrinking takes longer with each. Rapid's numbers
// favour their bounds, but three in five lie well within, and have a uniform last byte.
func unusual[T any](t *rapid.T, label string, o odds, choices ...T) (usual T) {
	n := rapid.Uint64().Draw(t, label)
	if last := int(n & 0xff); n > 0xff && last < 0x100*5/3/int(o) {
		return choices[last%len(choices)]
	}
	return usual
}

// chance shrinks to false.
func chance(t *rapid.T, label string, o odds) bool { return unusual(t, label, o, true) }

// meta is that of an object made some time before Now.
func meta(kind, namespace, name string, age time.Duration) kube.ObjectMeta {
	return kube.ObjectMeta{
		Namespace: namespace, Name: name, ResourceVersion: "1", CreationTimestamp: kube.At(Now().Add(-age)),
		UID: apidefaults.UID(kube.Key{Kind: kind, Namespace: namespace, Name: name}.String()),
	}
}

func set(m *map[string]string, key, value string) {
	if *m == nil {
		*m = map[string]string{}
	}
	(*m)[key] = value
}

func ready(yes bool) []kube.Condition {
	status := kube.ConditionFalse
	if yes {
		status = kube.ConditionTrue
	}
	return []kube.Condition{{Type: "Ready", Status: status, LastTransitionTime: kube.At(Now().Add(-time.Hour))}}
}
