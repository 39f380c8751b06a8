package sim

import (
	"math/bits"
	"slices"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// The controller's cache is the store without its latest changes. Each kind has
// a watch of its own, so each lags by itself, and never goes back in time.

// watched are the kinds whose caches can lag.
var watched = [...]string{migration.Kind, kube.KindPod, reservation.Kind, kube.KindNode,
	kube.KindReplicaSet, kube.KindDeployment, kube.KindStatefulSet, kube.KindPodDisruptionBudget}

// A kindSet has a bit for each watched kind.
type kindSet uint8

func kindBit(kind string) kindSet {
	if i := slices.Index(watched[:], kind); i >= 0 {
		return 1 << i
	}
	return 0
}

// key is the target of a lag of the one kind in the set.
func (s kindSet) key() kube.Key { return kube.Key{Kind: watched[bits.TrailingZeros8(uint8(s))]} }

// maxBacklog is how many changes of one kind a cache can be behind.
const maxBacklog = 32

// publish hands a change to the controller's cache, or queues it.
func (w *World) publish(kind string, c change) {
	if bit := kindBit(kind); w.lagging&bit == 0 {
		w.published |= bit
		w.notice(c)
		return
	}
	key := kube.Key{Kind: kind}
	w.backlog.set(key, appended(w.backlog.get(key), c))
	if len(w.backlog.get(key)) > maxBacklog {
		w.deliver(kind, 1)()
	}
}

// deliver lets the cache take the n oldest changes. The lag ends with the last.
func (w *World) deliver(kind string, n int) func() {
	if w.lagging&kindBit(kind) == 0 {
		return nil
	}
	return func() {
		key := kube.Key{Kind: kind}
		queue := w.backlog.get(key)
		n := min(n, len(queue))
		setList(&w.backlog, key, queue[n:])
		if n == len(queue) {
			w.lagging &^= kindBit(kind)
		}
		for _, c := range queue[:n] {
			w.notice(c)
		}
	}
}

func (w *World) notice(c change) {
	w.backedOff.clear()
	w.agenda.noticed(c)
}

// fresh reports whether the cache shows all that has happened.
func (w *World) fresh() bool { return len(w.backlog.rows) == 0 }

// asCached calls f while the cluster's index shows what the cache does.
func (w *World) asCached(f func()) {
	if w.fresh() {
		f()
		return
	}
	w.cluster.Try(func() bool {
		for _, queue := range w.backlog.rows { // kinds are independent, so any order does
			for _, c := range slices.Backward(queue) {
				w.show(change{c.now, c.old})
			}
		}
		f()
		return false
	})
}

func (w *World) cachedJob(key kube.Key) *migration.Job {
	for _, c := range w.backlog.get(kube.Key{Kind: migration.Kind}) {
		if c.object().Key() == key {
			job, _ := c.old.(*migration.Job)
			return job
		}
	}
	if key != jobKey(key.Name) {
		return nil
	}
	return w.Job(key.Name)
}

// cachedJobKeys names every job that the cache may hold.
func (w *World) cachedJobKeys() []kube.Key {
	var keys []kube.Key
	for _, job := range w.Jobs() {
		keys = append(keys, job.Key())
	}
	for _, c := range w.backlog.get(kube.Key{Kind: migration.Kind}) {
		if k := c.object().Key(); c.now == nil && !slices.Contains(keys, k) {
			keys = append(keys, k)
		}
	}
	return keys
}
