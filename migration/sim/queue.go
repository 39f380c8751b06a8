package sim

import (
	"slices"

	"github.com/podmove/podmove/migration/kube"
)

// A roster is a set of keys in the order of their arrival.
type roster struct {
	members map[kube.Key]bool // false for one that has left but is still in order
	order   []kube.Key
	left    bool // some have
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
		r.members[k], r.left = false, true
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
		if (!r.left || r.members[k]) && (done == nil || !done(k)) {
			return false
		}
		delete(r.members, k)
		return true
	})
	r.left = false
	return r.order
}

// A task is a move that leaves no choice open. An agenda has one of each.
type task struct {
	chore
	queued bool
	armed  bool
	due    int64 // when its alarm rings, if it is armed

	// For the scheduler: when the object began to wait, and when its back-off ends.
	since, rested int64
}

type chore struct {
	verb verb
	key  kube.Key
}

func (c chore) move() Move { return Move{verb: c.verb, key: c.key} }

// A calendar has the tasks of each second, soonest first, in the order in which
// they were entered. An entry is void unless its task is still armed for that second.
type calendar struct {
	seconds []int64
	tasks   map[int64][]*task
	awaited int // armed tasks, other than the expiry of Reservations
}

func (c *calendar) arm(t *task, at int64) {
	if t.armed && t.due == at {
		return
	}
	c.disarm(t)
	if t.armed, t.due = true, at; t.verb != upkeep {
		c.awaited++
	}
	if i, known := slices.BinarySearch(c.seconds, at); !known {
		c.seconds = slices.Insert(c.seconds, i, at)
	}
	c.tasks[at] = append(c.tasks[at], t)
}

func (c *calendar) disarm(t *task) {
	if t.armed && t.verb != upkeep {
		c.awaited--
	}
	t.armed = false
}

// first returns the task whose alarm is next, or nil if none is due by the given second.
func (c *calendar) first(by int64) *task {
	for ; len(c.seconds) > 0 && c.seconds[0] <= by; c.seconds = c.seconds[1:] {
		at := c.seconds[0]
		tasks := c.tasks[at]
		if i := slices.IndexFunc(tasks, func(t *task) bool { return t.armed && t.due == at }); i >= 0 {
			c.tasks[at] = tasks[i:]
			return tasks[i]
		}
		delete(c.tasks, at)
	}
	return nil
}
