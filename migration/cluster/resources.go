package cluster

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/podmove/podmove/internal/few"
	"github.com/podmove/podmove/migration/kube"
)

// A resource is a resource's name, as a number that one State has given it.
type resource int32

// The resources that every State knows, in the order the scheduler reports them.
const (
	slots resource = iota
	cpu
	memory
	storage
	common // how many there are
)

var commonNames = [common]string{"pods", "cpu", "memory", "ephemeral-storage"}

// resourceTable numbers the other resources.
type resourceTable struct {
	ids    map[string]resource
	names  []string
	buffer []kube.Request
}

func (t *resourceTable) lookup(name string) (resource, bool) {
	switch name {
	case kube.ResourcePods:
		return slots, true
	case kube.ResourceCPU:
		return cpu, true
	case kube.ResourceMemory:
		return memory, true
	case kube.ResourceEphemeralStorage:
		return storage, true
	}
	r, ok := t.ids[name]
	return r, ok
}

// intern returns false for a name that the scheduler does not count.
func (t *resourceTable) intern(name string) (resource, bool) {
	if r, ok := t.lookup(name); ok || !counted(name) {
		return r, ok
	}
	r := common + resource(len(t.names))
	put(&t.ids, name, r)
	t.names = append(t.names, name)
	return r, true
}

func (t *resourceTable) name(r resource) string {
	if r < common {
		return commonNames[r]
	}
	return t.names[r-common]
}

// counted reports whether a name is one of the scheduler's scalar resources.
func counted(name string) bool {
	if strings.HasPrefix(name, "hugepages-") || strings.HasPrefix(name, "attachable-volumes-") || strings.Contains(name, "kubernetes.io/") {
		return true
	}
	return strings.Contains(name, "/") && !strings.HasPrefix(name, "requests.") && kube.ValidLabelKey("requests."+name)
}

// units converts a quantity as the scheduler does. The API refuses a negative
// one, which here counts as none so that it cannot make room.
func units(r resource, q kube.Quantity) int64 {
	if r == cpu {
		return max(0, q.MilliValue())
	}
	return max(0, q.Value())
}

// amounts holds a number of units for each resource.
type amounts struct {
	common [common]int64
	extra  []amount // by resource
}

type amount struct {
	resource resource
	units    int64
}

func (a *amounts) get(r resource) int64 {
	if r < common {
		return a.common[r]
	}
	return a.getExtra(r)
}

// getExtra is kept out of line so that get is inlined.
//
//go:noinline
func (a *amounts) getExtra(r resource) int64 {
	if i, ok := a.search(r); ok {
		return a.extra[i].units
	}
	return 0
}

func (a *amounts) search(r resource) (int, bool) {
	lo, hi := 0, len(a.extra)
	for lo < hi {
		if mid := (lo + hi) / 2; a.extra[mid].resource < r {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return lo, lo < len(a.extra) && a.extra[lo].resource == r
}

// at returns where the units of r are kept, making the place if need be.
func (a *amounts) at(r resource) *int64 {
	if r < common {
		return &a.common[r]
	}
	i, ok := a.search(r)
	if !ok {
		a.extra = slices.Insert(a.extra, i, amount{resource: r})
	}
	return &a.extra[i].units
}

// all yields the amounts that are not zero.
func (a *amounts) all(yield func(resource, int64) bool) {
	for r, n := range &a.common {
		if n != 0 && !yield(resource(r), n) {
			return
		}
	}
	for _, x := range a.extra {
		if x.units != 0 && !yield(x.resource, x.units) {
			return
		}
	}
}

func (a *amounts) add(b *amounts) {
	for r, n := range &b.common {
		a.common[r] = plus(a.common[r], n)
	}
	for _, x := range b.extra {
		sum := a.at(x.resource)
		*sum = plus(*sum, x.units)
	}
}

// subtract undoes add. It returns false if a sum has saturated, and so is lost.
func (a *amounts) subtract(b *amounts) bool {
	exact := true
	take := func(sum *int64, n int64) {
		exact = exact && (n == 0 || *sum < math.MaxInt64)
		*sum -= n
	}
	for r, n := range &b.common {
		take(&a.common[r], n)
	}
	for _, x := range b.extra {
		take(a.at(x.resource), x.units)
	}
	return exact
}

// plus adds b, which is not negative, to a, and stops at the largest int64.
func plus(a, b int64) int64 {
	if a > math.MaxInt64-b {
		return math.MaxInt64
	}
	return a + b
}

func (t *resourceTable) compile(list kube.ResourceList) (a amounts) {
	for name, q := range list {
		t.enter(&a, name, q, len(list))
	}
	a.sort()
	return a
}

// requests returns what a pod takes on a node, its slot included.
func (t *resourceTable) requests(p *kube.Pod) (a amounts) {
	t.buffer = p.AppendRequests(t.buffer[:0])
	for i := range t.buffer {
		t.enter(&a, t.buffer[i].Name, t.buffer[i].Quantity, len(t.buffer))
	}
	a.sort()
	a.common[slots] = 1
	return a
}

// enter adds one of at most n resources to a, which then needs sorting.
func (t *resourceTable) enter(a *amounts, name string, q kube.Quantity, n int) {
	switch r, ok := t.intern(name); {
	case !ok:
	case r < common:
		a.common[r] = units(r, q)
	default:
		a.extra = append(slices.Grow(a.extra, n-len(a.extra)), amount{r, units(r, q)})
	}
}

func (a *amounts) sort() {
	if len(a.extra) > 1 {
		few.Sort(a.extra, func(x, y amount) int { return cmp.Compare(x.resource, y.resource) })
	}
}

// demand lists amounts in the order in which a shortage is reported, which must
// not depend on how the resources happen to be numbered.
func (t *resourceTable) demand(dst []amount, a *amounts) []amount {
	for r, n := range a.all {
		dst = append(dst, amount{r, n})
	}
	if len(a.extra) > 1 {
		few.Sort(dst, func(x, y amount) int {
			return cmp.Or(cmp.Compare(min(x.resource, common), min(y.resource, common)), strings.Compare(t.name(x.resource), t.name(y.resource)))
		})
	}
	return dst
}
