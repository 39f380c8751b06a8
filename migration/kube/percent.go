package kube

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// An IntOrPercent is a count such as 3 or a share such as "25%". The zero value is 0.
// It decodes from any string, and [IntOrPercent.Scale] reports one that is no percentage.
type IntOrPercent struct {
	text   string
	count  int32
	quoted bool
}

// Int returns the count n.
func Int(n int32) IntOrPercent { return IntOrPercent{count: n} }

// Percent returns the share n%.
func Percent(n int32) IntOrPercent {
	return IntOrPercent{text: strconv.Itoa(int(n)) + "%", quoted: true}
}

// IsPercent reports whether v was given as a string.
func (v IntOrPercent) IsPercent() bool { return v.quoted }

// Equal is ==, in the form that go-cmp looks for.
func (v IntOrPercent) Equal(w IntOrPercent) bool { return v == w }

// Scale returns the count, or the share of total rounded up or down.
func (v IntOrPercent) Scale(total int, roundUp bool) (int, error) {
	if !v.quoted {
		return int(v.count), nil
	}
	digits, ok := strings.CutSuffix(v.text, "%")
	percent, err := strconv.ParseInt(digits, 10, 32)
	if !ok || err != nil {
		return 0, fmt.Errorf("%q is neither a number without quotes nor a percentage such as \"25%%\"", v.text)
	}
	hundredths := percent * int64(total)
	n, rest := hundredths/100, hundredths%100
	if rest > 0 && roundUp {
		n++
	} else if rest < 0 && !roundUp {
		n--
	}
	return int(n), nil
}

// String returns v as it was given, without quotes.
func (v IntOrPercent) String() string {
	if v.quoted {
		return v.text
	}
	return strconv.Itoa(int(v.count))
}

// MarshalJSON writes the form that v holds.
func (v IntOrPercent) MarshalJSON() ([]byte, error) {
	if v.quoted {
		return json.Marshal(v.text)
	}
	return json.Marshal(v.count)
}

// UnmarshalJSON reads a 32-bit integer or a string.
func (v *IntOrPercent) UnmarshalJSON(data []byte) error {
	var read IntOrPercent
	var err error
	if _, read.quoted = jsonText(data); read.quoted {
		err = json.Unmarshal(data, &read.text)
	} else {
		err = json.Unmarshal(data, &read.count)
	}
	if err != nil {
		return cannotRead[IntOrPercent](data)
	}
	*v = read
	return nil
}
