package kube

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A LabelSelector matches the labels that meet all it says. So an empty one
// matches everything; a nil one matches nothing.
type LabelSelector struct {
	MatchLabels      map[string]string          `json:"matchLabels,omitempty"`
	MatchExpressions []LabelSelectorRequirement `json:"matchExpressions,omitempty"`
}

// A LabelSelectorRequirement tests one label.
type LabelSelectorRequirement struct {
	Key      string                `json:"key"`
	Operator LabelSelectorOperator `json:"operator"`
	Values   []string              `json:"values,omitempty"`
}

// LabelSelectorOperator is the test of a [LabelSelectorRequirement].
type LabelSelectorOperator string

// The operators of a label selector.
const (
	LabelSelectorOpIn           LabelSelectorOperator = "In"
	LabelSelectorOpNotIn        LabelSelectorOperator = "NotIn"
	LabelSelectorOpExists       LabelSelectorOperator = "Exists"
	LabelSelectorOpDoesNotExist LabelSelectorOperator = "DoesNotExist"
)

// Matches reports whether s selects the labels. A requirement with an unknown
// operator or the wrong number of values selects nothing. The spelling of keys and
// values is left to [LabelSelector.Validate].
func (s *LabelSelector) Matches(labels map[string]string) bool {
	if s == nil {
		return false
	}
	if len(s.MatchLabels) > 0 {
		for key, want := range s.MatchLabels {
			if value, ok := labels[key]; !ok || value != want {
				return false
			}
		}
	}
	for i := range s.MatchExpressions {
		if !s.MatchExpressions[i].matches(labels) {
			return false
		}
	}
	return true
}

func (r *LabelSelectorRequirement) matches(labels map[string]string) bool {
	value, ok := labels[r.Key]
	switch r.Operator {
	case LabelSelectorOpIn, LabelSelectorOpNotIn:
		return len(r.Values) > 0 && (ok && slices.Contains(r.Values, value)) == (r.Operator == LabelSelectorOpIn)
	case LabelSelectorOpExists, LabelSelectorOpDoesNotExist:
		return len(r.Values) == 0 && ok == (r.Operator == LabelSelectorOpExists)
	}
	return false
}

// Validate names the first part of s that Kubernetes would refuse. A nil selector is valid.
func (s *LabelSelector) Validate() error {
	if s == nil {
		return nil
	}
	var first error
	var firstKey string
	for key, value := range s.MatchLabels {
		if err := checkLabel(key, value); err != nil && (first == nil || key < firstKey) {
			first, firstKey = err, key
		}
	}
	if first != nil {
		return fmt.Errorf("matchLabels: %w", first)
	}
	for i := range s.MatchExpressions {
		if err := s.MatchExpressions[i].validate(); err != nil {
			return fmt.Errorf("matchExpressions[%d]: %w", i, err)
		}
	}
	return nil
}

func (r *LabelSelectorRequirement) validate() error {
	switch r.Operator {
	case LabelSelectorOpIn, LabelSelectorOpNotIn:
		if len(r.Values) == 0 {
			return errors.New("operator " + string(r.Operator) + " needs values")
		}
	case LabelSelectorOpExists, LabelSelectorOpDoesNotExist:
		if len(r.Values) > 0 {
			return errors.New("operator " + string(r.Operator) + " takes no values")
		}
	default:
		return fmt.Errorf("%q is not In, NotIn, Exists or DoesNotExist", string(r.Operator))
	}
	return checkLabel(r.Key, r.Values...)
}

func checkLabel(key string, values ...string) error {
	if !ValidLabelKey(key) {
		return fmt.Errorf("%q is not a label key", key)
	}
	for _, value := range values {
		if !ValidLabelValue(value) {
			return fmt.Errorf("%q is not a label value", value)
		}
	}
	return nil
}

// ValidLabelKey reports whether s is a name, with an optional DNS prefix and a slash before it.
func ValidLabelKey(s string) bool {
	if prefix, name, ok := strings.Cut(s, "/"); ok {
		if !isSubdomain(prefix) {
			return false
		}
		s = name
	}
	return s != "" && ValidLabelValue(s)
}

// ValidLabelValue reports whether s is at most 63 letters and digits, with
// dashes, underscores and dots between them. It may be empty.
func ValidLabelValue(s string) bool {
	if len(s) > 63 {
		return false
	}
	for i := range len(s) {
		c := s[i]
		if !lowerOrDigit(c) && (c < 'A' || c > 'Z') && (c != '-' && c != '_' && c != '.' || i == 0 || i == len(s)-1) {
			return false
		}
	}
	return true
}

func isSubdomain(s string) bool {
	if len(s) > 253 {
		return false
	}
	previous := byte('.')
	for i := range len(s) {
		c := s[i]
		if !lowerOrDigit(c) && (c != '-' || previous == '.') && (c != '.' || !lowerOrDigit(previous)) {
			return false
		}
		previous = c
	}
	return lowerOrDigit(previous)
}

func lowerOrDigit(c byte) bool { return 'a' <= c && c <= 'z' || '0' <= c && c <= '9' }
