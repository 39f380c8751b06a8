package affinity

import (
	"fmt"
	"slices"

	"github.com/podmove/podmove/migration/kube"
)

// nameField is the one field of a node that a selector can read.
const nameField = "metadata.name"

// operator is ordered by how many nodes a requirement usually turns away.
type operator uint8

const (
	in operator = iota
	greater
	less
	exists
	notIn
	absent
)

// A Requirement is one valid test of a node's label or field. [Matcher.Common]
// and [Matcher.Terms] hand them to callers that keep their own index of nodes.
type Requirement struct {
	key    string
	values []string
	bound  int64 // of greater and less
	op     operator
	field  bool
}

// Label returns the key of the label that r tests. It returns false if r tests a
// field: ask [Requirement.Matches] then.
func (r *Requirement) Label() (key string, ok bool) { return r.key, !r.field }

// Values returns the only values that satisfy r, or nil if r is no such list.
// The caller must not change them.
func (r *Requirement) Values() []string {
	if r.op != in {
		return nil
	}
	return r.values
}

// Holds reports whether r accepts a label with this value or, if present is
// false, the lack of the label.
func (r *Requirement) Holds(value string, present bool) bool {
	if !present {
		return r.op >= notIn
	}
	switch r.op {
	case in, notIn:
		return slices.Contains(r.values, value) == (r.op == in)
	case greater, less:
		n, ok := integer(value)
		return ok && (r.op == greater && n > r.bound || r.op == less && n < r.bound)
	}
	return r.op == exists
}

// Matches reports whether a node with this name and these labels satisfies r.
// As in Kubernetes, a node without a name passes every test of a field.
func (r *Requirement) Matches(name string, labels map[string]string) bool {
	switch {
	case !r.field:
		value, present := labels[r.key]
		return r.Holds(value, present)
	case name == "":
		return true
	case r.key == nameField:
		return r.Holds(name, true)
	}
	return r.Holds("", true)
}

// integer accepts what strconv.ParseInt does in base 10, and does not allocate an error.
func integer(s string) (n int64, ok bool) {
	limit, negative := uint64(1<<63-1), false
	if s != "" && (s[0] == '+' || s[0] == '-') {
		if negative = s[0] == '-'; negative {
			limit++
		}
		s = s[1:]
	}
	var u uint64
	for i := range len(s) {
		digit := uint64(s[i] - '0')
		if digit > 9 || u > 1<<63/10 {
			return 0, false
		}
		u = u*10 + digit
	}
	if negative {
		return -int64(u), s != "" && u <= limit
	}
	return int64(u), s != "" && u <= limit
}

// compileLabel starts the text of its error with the name of the field at fault.
func (r *Requirement) compileLabel(from *kube.NodeSelectorRequirement) error {
	r.key, r.values = from.Key, from.Values
	least, most, count := 0, 0, "no value"
	switch from.Operator {
	case "In":
		r.op, least, most, count = in, 1, len(r.values), "at least one value"
	case "NotIn":
		r.op, least, most, count = notIn, 1, len(r.values), "at least one value"
	case "Gt":
		r.op, least, most, count = greater, 1, 1, "exactly one value"
	case "Lt":
		r.op, least, most, count = less, 1, 1, "exactly one value"
	case "Exists":
		r.op = exists
	case "DoesNotExist":
		r.op = absent
	default:
		return fmt.Errorf("operator: %q is not In, NotIn, Exists, DoesNotExist, Gt or Lt", from.Operator)
	}
	if !kube.ValidLabelKey(r.key) {
		return fmt.Errorf("key: %q is not a label key", r.key)
	}
	if len(r.values) < least || len(r.values) > most {
		return fmt.Errorf("values: %s takes %s", from.Operator, count)
	}
	for i, v := range r.values {
		if !kube.ValidLabelValue(v) {
			return fmt.Errorf("values[%d]: %q is not a label value", i, v)
		}
	}
	if r.op == greater || r.op == less {
		var ok bool
		if r.bound, ok = integer(r.values[0]); !ok {
			return fmt.Errorf("values[0]: %s takes an integer, not %q", from.Operator, r.values[0])
		}
	}
	return nil
}

func (r *Requirement) compileField(from *kube.NodeSelectorRequirement) error {
	r.key, r.values, r.field = from.Key, from.Values, true
	switch from.Operator {
	case "In":
		r.op = in
	case "NotIn":
		r.op = notIn
	default:
		return fmt.Errorf("operator: a field takes In or NotIn, not %q", from.Operator)
	}
	if len(r.values) != 1 {
		return fmt.Errorf("values: a field takes exactly one value, not %d", len(r.values))
	}
	return nil
}
