package sim

import (
	"slices"

	"github.com/podmove/podmove/migration/kube"
)

// A roster is a set of keys in the order of their arrival.
type roster struct {
	members map[kube.Key]bool // false for one that has left but is still in order
	order   []kube.Key
}

func (r *roster) add(k kube.Key) {
	if r.members == nil {
		r.members = map[kube.Key]bool{}
	}
	if _, listed := r.members[k]; !listed {
		r.order = append(r.order, k)
	}
	r.members[k] = true
}

func (r *roster) drop(k kube.Key) {
	if r.members[k] {
		r.members[k] = false
	}
}

func (r *roster) pop() kube.Key {
	k := r.order[0]
	r.order = r.order[1:]
	delete(r.members, k)
	return k
}

// list drops the members that are done, which may be nil, and returns the rest.
func (r *roster) list(done func(kube.Key) bool) []kube.Key {
	r.order = slices.DeleteFunc(r.order, func(k kube.Key) bool {
		if r.members[k] && (done == nil || !done(k)) {
			return false
		}
		delete(r.members, k)
		return true
	})
	return r.order
}

type alarm struct {
	task
	at     int64
	serial int
}

// alarms is a heap: soonest first, then in the order in which they were set.
type alarms []alarm

func (h alarms) Len() int      { return len(h) }
func (h alarms) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *alarms) Push(x any)   { *h = append(*h, x.(alarm)) }

func (h alarms) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].serial < h[j].serial
}

func (h *alarms) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
