package cluster

import (
	"math"

	"github.com/podmove/podmove/migration/kube"
)

// A shift is one way in which the cluster that a pod will meet differs from the
// State: a resident is gone (-1), or is there under other labels (+1).
type shift struct {
	from  *pod
	as    *kube.Pod
	delta int32
}

// A view is counts by domain with shifts laid over them. The counts belong to a
// tally or a guard, and are not copied.
type view struct {
	column *column
	counts map[string]int32

	// The shifts, by the column's value IDs. Most views have one at most.
	firstID, firstDelta int32
	more                map[int32]int32
}

// at returns the count in a node's domain, or false if the node is in none.
func (v *view) at(n *node) (int32, bool) {
	id := v.column.bySlot[n.slot]
	if id == 0 {
		return 0, false
	}
	count := v.counts[v.column.values[id].text]
	if id == v.firstID {
		count += v.firstDelta
	} else if v.more != nil {
		count += v.more[id]
	}
	return count, true
}

func (v *view) shift(n *node, delta int32) {
	switch id := v.column.bySlot[n.slot]; {
	case id == 0:
	case v.firstID == 0 || v.firstID == id:
		v.firstID, v.firstDelta = id, v.firstDelta+delta
	default:
		bump(&v.more, id, delta)
	}
}

// shifted yields the count of each shifted domain, before and after.
func (v *view) shifted(yield func(before, after int32) bool) {
	each := func(id, delta int32) bool {
		count := v.counts[v.column.values[id].text]
		return yield(count, count+delta)
	}
	if v.firstID == 0 || !each(v.firstID, v.firstDelta) {
		return
	}
	for id, delta := range v.more {
		if !each(id, delta) {
			return
		}
	}
}

// occupied returns the number of domains whose count is not zero.
func (v *view) occupied() int {
	n := len(v.counts)
	for before, after := range v.shifted {
		n += int(min(after, 1) - min(before, 1))
	}
	return n
}

// least returns the smallest count that is not zero, or 0 if there is none. levels
// says how many domains have each count before the shifts.
func (v *view) least(levels map[int32]int32) int32 {
	least := int32(math.MaxInt32)
	for _, after := range v.shifted {
		if after > 0 {
			least = min(least, after)
		}
	}
	for level, domains := range levels {
		if level >= least {
			continue
		}
		for before := range v.shifted {
			if before == level {
				domains--
			}
		}
		if domains > 0 {
			least = level
		}
	}
	return least % math.MaxInt32
}
