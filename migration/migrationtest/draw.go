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

// Odds, as the number of coins that must all come up heads.
const (
	often     = 2
	sometimes = 3
	seldom    = 4
	rarely    = 5
)

// chance shrinks to false. It tosses coins because rapid's numbers favour their bounds.
func chance(t *rapid.T, label string, coins int) bool {
	all := true
	for range coins {
		all = rapid.Bool().Draw(t, label) && all
	}
	return all
}

// unusual is the zero value unless chance has it otherwise. It draws as much in
// both cases, so that shrinking one choice does not shift the later ones.
func unusual[T any](t *rapid.T, label string, coins int, choices ...T) (usual T) {
	if happens, choice := chance(t, label, coins), pick(t, label, choices...); happens {
		return choice
	}
	return usual
}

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
