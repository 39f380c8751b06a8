// Package apidefaults gives objects what a cluster would, so that a few typed
// lines behave like a dump of a cluster that has settled.
//
// [All] only fills in what is absent; [Settle] also reconciles. The same input
// gives the same result.
package apidefaults

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// Now returns the time at which a set of objects is taken to stand: the newest
// creation time, or the start of 2026 if none has one.
func Now(objects []kube.Object) time.Time {
	var newest kube.Time
	for _, o := range objects {
		if t := o.Meta().CreationTimestamp; !t.IsZero() && (newest.IsZero() || t.Compare(newest) > 0) {
			newest = t
		}
	}
	if newest.IsZero() {
		return time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	return newest.Time()
}

// UID returns the UID that stands for a seed. It has the form of a UUID.
func UID(seed string) string {
	h := sha256.Sum256([]byte(seed))
	h[6], h[8] = h[6]&0x0f|0x80, h[8]&0x3f|0x80 // version 8, variant 1
	return fmt.Sprintf("%x-%x-%x-%x-%x", h[:4], h[4:6], h[6:8], h[8:10], h[10:16])
}

// Key returns the key under which o will be stored.
func Key(o kube.Object) kube.Key { return scoped(o.Key()) }

func scoped(key kube.Key) kube.Key {
	switch key.Kind {
	case kube.KindNode, kube.KindNamespace, kube.KindPersistentVolume, kube.KindCSINode, kube.KindPriorityClass, reservation.Kind, migration.Kind:
		key.Namespace = ""
	default:
		key.Namespace = cmp.Or(key.Namespace, "default")
	}
	return key
}

// All completes the objects as if they had been created together at the given
// time. It changes no object: one that lacks something is replaced, in the slice,
// by a copy.
//
//   - Each gets a namespace, a name from its generateName, a UID that follows
//     from its key, a creation time and a resourceVersion.
//   - An owner reference without a UID gets that of the object it names. If it is
//     the only one and does not say otherwise, it is the controller.
//   - A pod gets requests from its limits and the priority of its class. On a
//     node, it is Running and Ready unless its status says otherwise.
//   - A node is Ready, can allocate its capacity, and has room for 110 pods. One
//     without a UID also gets the kubernetes.io/hostname label.
func All(objects []kube.Object, now time.Time) {
	c := completer{now: kube.At(now), objects: objects}
	for i, o := range objects {
		objects[i] = c.complete(draft{Object: o})
	}
}

// One is [All] for a single object that the caller owns. It sets the object's
// fields, but changes none of its maps and slices, so a shallow copy will do.
func One(o kube.Object, now time.Time) {
	c := completer{now: kube.At(now)}
	c.complete(draft{Object: o, copied: true})
}

type completer struct {
	now     kube.Time
	objects []kube.Object

	// Made on first use, since a dump needs neither.
	byKey   map[kube.Key]kube.Object
	classes map[string]int32 // the default class is under ""

	generated map[kube.Key]int // names made so far from each generateName
}

// A draft is an object that is copied before its first change.
type draft struct {
	kube.Object
	copied bool
}

// edit returns a shallow copy that may be changed. Maps and slices are still shared.
func (d *draft) edit() kube.Object {
	if !d.copied {
		v := reflect.ValueOf(d.Object).Elem()
		clone := reflect.New(v.Type())
		clone.Elem().Set(v)
		d.Object, d.copied = clone.Interface().(kube.Object), true
	}
	return d.Object
}

func (c *completer) complete(d draft) kube.Object {
	o, typed := d.Object, d.Meta().UID == ""
	c.identity(&d)
	c.owners(&d)
	switch o := o.(type) {
	case *kube.Pod:
		c.pod(&d, o)
	case *kube.Node:
		c.node(&d, o, typed)
	case *kube.Namespace:
		label(&d, "kubernetes.io/metadata.name")
	}
	return d.Object
}

func (c *completer) identity(d *draft) {
	m, key := d.Meta(), Key(d.Object)
	if m.Name == "" && m.GenerateName != "" {
		key.Name = c.generate(key, m.GenerateName)
	}
	if m.Name == key.Name && m.Namespace == key.Namespace && m.UID != "" && m.ResourceVersion != "" && !m.CreationTimestamp.IsZero() {
		return
	}
	m = d.edit().Meta()
	m.Name, m.Namespace, m.ResourceVersion = key.Name, key.Namespace, cmp.Or(m.ResourceVersion, "1")
	if m.UID == "" {
		m.UID = UID(key.String())
	}
	if m.CreationTimestamp.IsZero() {
		m.CreationTimestamp = c.now
	}
}

// generate returns an unused name, cut to 63 bytes as the API server cuts them.
func (c *completer) generate(key kube.Key, prefix string) string {
	if c.generated == nil {
		c.generated = map[kube.Key]int{}
	}
	prefix = prefix[:min(len(prefix), 58)]
	series := kube.Key{Kind: key.Kind, Namespace: key.Namespace, Name: prefix}
	for {
		c.generated[series]++
		if key.Name = fmt.Sprintf("%s%05d", prefix, c.generated[series]); c.find(key) == nil {
			return key.Name
		}
	}
}

func (c *completer) find(key kube.Key) kube.Object {
	if c.byKey == nil {
		c.byKey = make(map[kube.Key]kube.Object, len(c.objects))
		for _, o := range c.objects {
			c.byKey[Key(o)] = o
		}
	}
	return c.byKey[key]
}

func (c *completer) owners(d *draft) {
	if !slices.ContainsFunc(d.Meta().OwnerReferences, func(r kube.OwnerReference) bool { return r.UID == "" }) {
		return
	}
	m := d.edit().Meta()
	m.OwnerReferences = slices.Clone(m.OwnerReferences)
	for i := range m.OwnerReferences {
		ref := &m.OwnerReferences[i]
		if ref.UID != "" {
			continue
		}
		// An owner that is absent gets the UID it would have, so that its pods stay siblings.
		key := scoped(kube.Key{Kind: ref.Kind, Namespace: m.Namespace, Name: ref.Name})
		if owner := c.find(key); owner != nil && owner.Meta().UID != "" {
			ref.UID = owner.Meta().UID
		} else {
			ref.UID = UID(key.String())
		}
		if ref.Controller == nil && len(m.OwnerReferences) == 1 {
			ref.Controller = new(true)
		}
	}
}
