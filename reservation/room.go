package reservation

import (
	"encoding/json"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/podmove/podmove/migration/kube"
)

// Allocatable returns all of r's room: what its status says or, until it says
// anything, what placing it will give it. The caller must not change the list.
func (r *Reservation) Allocatable() kube.ResourceList {
	if r.Status.Allocatable != nil {
		return r.Status.Allocatable
	}
	return r.requested()
}

// requested is the template's requests, as the resize annotation overrides them.
func (r *Reservation) requested() kube.ResourceList {
	var requests kube.ResourceList
	if t := r.Spec.Template; t != nil {
		requests = (&kube.Pod{Spec: t.Spec}).Requests()
	}
	if text := r.Annotations[annotationResize]; text != "" {
		var resize struct{ Resources kube.ResourceList }
		if json.Unmarshal([]byte(text), &resize) == nil {
			return overlay(requests, resize.Resources)
		}
	}
	return requests
}

// Inner returns the part of the room that r's annotation node.koordinator.sh/reservation
// keeps from its owners. A malformed annotation keeps nothing.
func (r *Reservation) Inner() kube.ResourceList {
	text := r.Annotations[annotationInner]
	if text == "" {
		return nil
	}
	var inner struct {
		Resources    kube.ResourceList
		ReservedCPUs string
	}
	if json.Unmarshal([]byte(text), &inner) != nil {
		return nil
	}
	if inner.ReservedCPUs == "" {
		return inner.Resources
	}
	cpus, err := kube.ParseQuantity(countCPUs(inner.ReservedCPUs))
	if err != nil {
		return nil
	}
	return overlay(inner.Resources, kube.ResourceList{"cpu": cpus})
}

// countCPUs returns the size of a set such as "0-3,8", or "" if it is malformed.
func countCPUs(set string) string {
	var spans [][2]uint64
	for span := range strings.SplitSeq(set, ",") {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 31)
		last, lastErr := strconv.ParseUint(to, 10, 31)
		if firstErr != nil || lastErr != nil || first > last {
			return ""
		}
		spans = append(spans, [2]uint64{first, last + 1})
	}
	sort.Slice(spans, func(i, j int) bool { return spans[i][0] < spans[j][0] })
	var count, seen uint64
	for _, s := range spans {
		count += max(s[1], seen) - max(s[0], seen)
		seen = max(s[1], seen)
	}
	return strconv.FormatUint(count, 10)
}

// restriction returns the resources that the restricted-options annotation lists.
func (r *Reservation) restriction() ([]string, error) {
	if r.Spec.AllocatePolicy != Restricted || r.Annotations[annotationRestricted] == "" {
		return nil, nil
	}
	var options struct{ Resources []string }
	if err := json.Unmarshal([]byte(r.Annotations[annotationRestricted]), &options); err != nil {
		return nil, annotationError(annotationRestricted, err)
	}
	return options.Resources, nil
}

// Tracked returns, in order, the resources that the scheduler charges to r when a
// pod takes it: those of [Reservation.Allocatable], which an annotation may narrow
// under [Restricted]. A pod takes the others from the node.
func (r *Reservation) Tracked() []string {
	names := sortedNames(r.Allocatable())
	listed, _ := r.restriction() // a malformed one makes r unmatchable
	slices.Sort(listed)
	unlisted := func(name string) bool {
		_, found := slices.BinarySearch(listed, name)
		return !found
	}
	if slices.ContainsFunc(names, func(name string) bool { return !unlisted(name) }) {
		return slices.DeleteFunc(names, unlisted)
	}
	return names
}

func sortedNames(list kube.ResourceList) []string {
	names := make([]string, 0, len(list))
	for name := range list {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

// Free returns the room that owners can still take. No amount is below zero.
func (r *Reservation) Free() kube.ResourceList {
	all, inner := r.Allocatable(), r.Inner()
	free := make(kube.ResourceList, len(all))
	for name := range all {
		free[name] = r.left(name, all, inner)
	}
	return free
}

func (r *Reservation) left(name string, all, inner kube.ResourceList) (none kube.Quantity) {
	if q := all[name].Sub(r.Status.Allocated[name]).Sub(inner[name]); q.Cmp(none) > 0 {
		return q
	}
	return none
}

// Holds returns nil if r is for this pod and has room for all that it requests, so
// that it needs nothing more from the node. Otherwise it returns [ErrNotOwner] or
// [ErrTooSmall], with the cause. It does not ask whether r is [Reservation.Usable],
// and it passes the selectors in the pod's [AnnotationAffinity] that the labels of
// a node could meet: [Demand.Matches] tries those.
func (r *Reservation) Holds(pod *kube.Pod) error {
	if err := r.admits(pod); err != nil {
		return err
	}
	return r.shortage(pod.Requests(), func(string) bool { return true })
}

// admits is [Demand.Matches] with a cause, as far as that needs no node.
func (r *Reservation) admits(pod *kube.Pod) error {
	if !r.Owns(pod) {
		return errNoOwnerMatches
	}
	d, err := DemandOf(pod)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotOwner, err)
	}
	if why := d.objection(r); why != "" {
		return fmt.Errorf("%w: %s", ErrNotOwner, why)
	}
	return nil
}

var errNoOwnerMatches = fmt.Errorf("%w: no entry of spec.owners matches", ErrNotOwner)

// shortage reports the first resource, among those that count, of which too little is left.
func (r *Reservation) shortage(requests kube.ResourceList, counts func(name string) bool) error {
	all, inner := r.Allocatable(), r.Inner()
	short, found := "", false
	for name, q := range requests {
		if (!found || name < short) && counts(name) && q.Cmp(r.left(name, all, inner)) > 0 {
			short, found = name, true
		}
	}
	if found {
		return fmt.Errorf("%w: the pod requests %v of %s, and %v is free", ErrTooSmall, requests[short], short, r.left(short, all, inner))
	}
	if slots, ok := all["pods"]; ok && r.Spec.AllocatePolicy == Restricted && int64(len(r.Status.CurrentOwners)) >= slots.Value() {
		return fmt.Errorf("%w: it takes only %v pods", ErrTooSmall, slots)
	}
	return nil
}
