package kube

import (
	"cmp"
	"time"
)

// A Time is an instant in the whole seconds that the API keeps. Times compare
// with ==. The zero Time is the zero [time.Time], and stands for none.
type Time struct {
	seconds int64 // since the zero time
}

const unixEpoch = 62135596800

// At drops the fraction of a second from t.
func At(t time.Time) Time { return Time{t.Unix() + unixEpoch} }

// Time returns t in UTC.
func (t Time) Time() time.Time { return time.Unix(t.seconds-unixEpoch, 0).UTC() }

// IsZero reports whether t is unset.
func (t Time) IsZero() bool { return t.seconds == 0 }

// Equal is ==, in the form that go-cmp looks for.
func (t Time) Equal(u Time) bool { return t == u }

// Compare returns -1, 0 or +1 as t is before, at or after u.
func (t Time) Compare(u Time) int { return cmp.Compare(t.seconds, u.seconds) }

// String returns t in RFC 3339.
func (t Time) String() string { return t.Time().Format(time.RFC3339) }

// MarshalJSON writes RFC 3339, or null for the zero Time.
func (t Time) MarshalJSON() ([]byte, error) {
	if t.IsZero() {
		return []byte("null"), nil
	}
	text := append(make([]byte, 0, 24), '"')
	return append(t.Time().AppendFormat(text, time.RFC3339), '"'), nil
}

// UnmarshalJSON reads RFC 3339 or null.
func (t *Time) UnmarshalJSON(data []byte) error {
	var parsed time.Time
	if text, _ := jsonText(data); !isNull(data) && parsed.UnmarshalText(text) != nil {
		return cannotRead[Time](data)
	}
	if year := parsed.UTC().Year(); year < 0 || year > 9999 { // it could not be written back
		return cannotRead[Time](data)
	}
	*t = At(parsed)
	return nil
}

// A Duration is a length of time as the API writes it, such as "5m0s". It stays
// text because the CRDs accept any string, and one "1d" must not keep a whole list
// from decoding.
type Duration string

// DurationOf writes d as the API does.
func DurationOf(d time.Duration) Duration { return Duration(d.String()) }

// Parse reads the duration. The empty one is zero.
func (d Duration) Parse() (time.Duration, error) {
	if d == "" {
		return 0, nil
	}
	return time.ParseDuration(string(d))
}
