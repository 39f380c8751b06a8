package sim

import (
	"encoding/binary"
	"encoding/hex"
	"reflect"
	"strconv"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
)

// A change is one write. Old is nil for a new object, and now for one that is gone.
type change struct{ old, now kube.Object }

func (c change) object() kube.Object {
	if c.now != nil {
		return c.now
	}
	return c.old
}

// write is the one way in which a stored object changes. Now must be fresh memory.
func (w *World) write(old, now kube.Object) {
	c := change{old, now}
	key := c.object().Key()
	if now == nil {
		w.objects.delete(key)
	} else {
		// No controller writes to a budget, so a search need not tell how often one was recounted.
		if old != nil && (w.agenda != nil || key.Kind != kube.KindPodDisruptionBudget) {
			now.Meta().ResourceVersion = nextVersion(old.Meta().ResourceVersion)
		}
		w.objects.set(key, now)
	}
	if pod, ok := old.(*kube.Pod); ok {
		next, _ := now.(*kube.Pod)
		w.noteVacancy(pod, next)
	} else if workload, ok := old.(*kube.Workload); ok {
		next, _ := now.(*kube.Workload)
		w.noteStir(workload, next)
	}
	w.remember(c)
	w.trace.note(c)
	w.agenda.changed(c)
	w.publish(key.Kind, c)
	if w.scenario.OnChange != nil {
		typ := Modified
		if old == nil {
			typ = Added
		} else if now == nil {
			typ = Deleted
		}
		w.scenario.OnChange(Change{Time: w.Now(), Type: typ, Object: c.object(), Old: old})
	}
}

// edit stores a copy of an object with changes, which must replace, not alter, its maps and slices.
func edit[T any, P interface {
	*T
	kube.Object
}](w *World, old P, change func(P)) P {
	next := P(new(*old))
	change(next)
	w.write(old, next)
	return next
}

// nextVersion counts each object's versions by themselves, so that the order of
// unrelated writes leaves no mark and a search sees through it.
func nextVersion(version string) string {
	n, _ := strconv.ParseUint(version, 10, 64) // an opaque version starts the count anew
	return strconv.FormatUint(n+1, 10)
}

// christen gives a new object its UID and first version, unlike any namesake's.
func (w *World) christen(o kube.Object) {
	key, meta := o.Key(), o.Meta()
	serial := w.serials.get(key) + 1
	w.serials.set(key, serial)
	h := w.hashKey(key, serial)
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:], h)
	binary.BigEndian.PutUint64(raw[8:], mix(h, 1))
	var buf [32]byte
	hex.Encode(buf[:], raw[:])
	x := string(buf[:])
	meta.UID = x[:8] + "-" + x[8:12] + "-4" + x[13:16] + "-8" + x[17:20] + "-" + x[20:]
	meta.ResourceVersion = strconv.Itoa(serial * 1e9)
}

func (w *World) generateName(o kube.Object) string {
	const letters = "bcdfghjklmnpqrstvwxz2456789" // the API server's
	key, base := o.Key(), o.Meta().GenerateName
	base = base[:min(len(base), 58)]
	counter := kube.Key{Kind: key.Kind, Namespace: key.Namespace, Name: base + "*"}
	for {
		serial := w.serials.get(counter) + 1
		w.serials.set(counter, serial)
		var suffix [5]byte
		for i, h := 0, w.hashKey(counter, serial); i < len(suffix); i, h = i+1, h/uint64(len(letters)) {
			suffix[i] = letters[h%uint64(len(letters))]
		}
		if key.Name = base + string(suffix[:]); !w.objects.has(key) {
			return key.Name
		}
	}
}

func (w *World) hashKey(key kube.Key, serial int) uint64 {
	return hashText(hashText(hashText(mix(w.given.salt, uint64(serial)), key.Kind), key.Namespace), key.Name)
}

func ownerKey(namespace string, ref *kube.OwnerReference) kube.Key {
	if ref.Kind == migration.Kind || ref.Kind == kube.KindNode {
		namespace = ""
	}
	return kube.Key{Kind: ref.Kind, Namespace: namespace, Name: ref.Name}
}

// owner returns the stored object that one of o's references means, or nil.
func (w *World) owner(o kube.Object, ref *kube.OwnerReference) kube.Object {
	if workload := w.cluster.Workload(ref.UID); workload != nil {
		return workload
	}
	if owner := w.Get(ownerKey(o.Meta().Namespace, ref)); owner != nil && owner.Meta().UID == ref.UID {
		return owner
	}
	return nil
}

// abandoned reports whether every owner of o has been deleted.
func (w *World) abandoned(o kube.Object) bool {
	refs := o.Meta().OwnerReferences
	for i := range refs {
		if w.owner(o, &refs[i]) != nil || w.given.absent[refs[i].UID] {
			return false
		}
	}
	return len(refs) > 0 && !o.Meta().Terminating()
}

// collect is the garbage collector, with background propagation.
func (w *World) collect(key kube.Key) func() {
	o := w.Get(key)
	if o == nil || !w.abandoned(o) {
		return nil
	}
	return func() { w.terminate(o, nil) }
}

func shallow(o kube.Object) kube.Object {
	v := reflect.ValueOf(o).Elem()
	next := reflect.New(v.Type())
	next.Elem().Set(v)
	return next.Interface().(kube.Object)
}
