package kube

import (
	"errors"
	"fmt"
	"strings"
)

// ParseLabelSelector reads the syntax of kubectl's --selector: requirements with
// commas between them, each one of
//
//	key    !key    key=value    key==value    key!=value    key in (a,b)    key notin (a,b)
//
// The empty string selects everything.
func ParseLabelSelector(text string) (*LabelSelector, error) {
	s := new(LabelSelector)
	for rest, more := text, trimBlanks(text) != ""; more; {
		var clause string
		clause, rest, more = cutClause(rest)
		r, err := parseRequirement(trimBlanks(clause))
		if err == nil {
			err = r.validate()
		}
		if err != nil {
			return nil, fmt.Errorf("label selector %.200q: %w", text, err)
		}
		s.MatchExpressions = append(s.MatchExpressions, r)
	}
	return s, nil
}

const blanks = " \t\r\n"

func trimBlanks(s string) string { return strings.Trim(s, blanks) }

// cutClause cuts at the first comma outside parentheses.
func cutClause(s string) (clause, rest string, found bool) {
	inside := false
	for i := range len(s) {
		if c := s[i]; c == '(' || c == ')' {
			inside = c == '('
		} else if c == ',' && !inside {
			return s[:i], s[i+1:], true
		}
	}
	return s, "", false
}

func parseRequirement(s string) (LabelSelectorRequirement, error) {
	if key, ok := strings.CutPrefix(s, "!"); ok {
		return LabelSelectorRequirement{Key: trimBlanks(key), Operator: LabelSelectorOpDoesNotExist}, nil
	}
	end := strings.IndexAny(s, blanks+"!=<>(")
	if end < 0 {
		return LabelSelectorRequirement{Key: s, Operator: LabelSelectorOpExists}, nil
	}
	key, rest := s[:end], trimBlanks(s[end:])
	for _, op := range [...]struct {
		token    string
		operator LabelSelectorOperator
		list     bool
	}{
		{"==", LabelSelectorOpIn, false}, {"=", LabelSelectorOpIn, false}, {"!=", LabelSelectorOpNotIn, false},
		{"in", LabelSelectorOpIn, true}, {"notin", LabelSelectorOpNotIn, true},
	} {
		operand, ok := strings.CutPrefix(rest, op.token)
		if !ok {
			continue
		}
		values := []string{trimBlanks(operand)}
		if op.list {
			list, opened := strings.CutPrefix(values[0], "(")
			list, closed := strings.CutSuffix(list, ")")
			if !opened || !closed {
				return LabelSelectorRequirement{}, errors.New("the values after " + op.token + " belong in parentheses")
			}
			values = strings.Split(list, ",")
			for i, v := range values {
				values[i] = trimBlanks(v)
			}
		}
		return LabelSelectorRequirement{key, op.operator, values}, nil
	}
	return LabelSelectorRequirement{}, fmt.Errorf("expected =, ==, !=, in or notin after %.80q", key)
}
