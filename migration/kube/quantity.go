package kube

import (
	"cmp"
	"math"
)

// A Quantity is an amount of a resource, such as 250m or 1.5Gi. It is exact to
// 10⁻⁹, as in Kubernetes, and stops at ±(2⁶³−1) where Kubernetes would overflow or
// allocate. The zero value is 0. Compare with [Quantity.Cmp] or [Quantity.Equal],
// since 1024 and 1Ki differ in how they print.
type Quantity struct {
	whole int64
	nano  int32 // never of the opposite sign
	form  form
}

// form is the family of suffixes in which a quantity prints.
type form uint8

const (
	decimal form = iota
	binary
	exponential
)

const billion = 1_000_000_000

// Units returns n whole units, such as bytes or cores.
func Units(n int64) Quantity { return Quantity{whole: max(n, -math.MaxInt64)} }

// Milli returns n thousandths, such as millicores.
func Milli(n int64) Quantity { return Quantity{whole: n / 1000, nano: int32(n%1000) * 1e6} }

// IsZero reports whether q is 0.
func (q Quantity) IsZero() bool { return q.whole == 0 && q.nano == 0 }

// Sign returns -1, 0 or +1.
func (q Quantity) Sign() int { return q.Cmp(Quantity{}) }

// Cmp returns -1, 0 or +1 as q is less than, equal to or more than r.
func (q Quantity) Cmp(r Quantity) int {
	if q.whole != r.whole {
		return cmp.Compare(q.whole, r.whole)
	}
	return cmp.Compare(q.nano, r.nano)
}

// Equal reports whether q and r are the same amount, however they print.
func (q Quantity) Equal(r Quantity) bool { return q.whole == r.whole && q.nano == r.nano }

// Add returns q + r, which prints like q unless q is zero.
func (q Quantity) Add(r Quantity) Quantity {
	if q.IsZero() {
		return r
	}
	nano := q.nano + r.nano
	whole := plus(plus(q.whole, r.whole), int64(nano/billion))
	nano %= billion
	switch {
	case whole > 0 && nano < 0:
		whole, nano = whole-1, nano+billion
	case whole < 0 && nano > 0:
		whole, nano = whole+1, nano-billion
	case whole == math.MaxInt64 || whole == -math.MaxInt64:
		nano = 0
	}
	return Quantity{whole, nano, q.form}
}

// Sub returns q − r.
func (q Quantity) Sub(r Quantity) Quantity { return q.Add(r.negated()) }

func (q Quantity) negated() Quantity { return Quantity{-q.whole, -q.nano, q.form} }

// Value returns q in whole units, rounded away from zero.
func (q Quantity) Value() int64 { return plus(q.whole, awayFromZero(q.nano, billion)) }

// MilliValue returns q in thousandths, rounded away from zero. It stops at the
// bounds of an int64, which is about 8 Pi.
func (q Quantity) MilliValue() int64 {
	if q.whole > math.MaxInt64/1000 || q.whole < -math.MaxInt64/1000 {
		return int64(q.Sign()) * math.MaxInt64
	}
	return plus(q.whole*1000, awayFromZero(q.nano, 1e6))
}

func awayFromZero(n, unit int32) int64 { return int64(n/unit) + int64(cmp.Compare(n%unit, 0)) }

// plus adds, and stops at ±(2⁶³−1).
func plus(a, b int64) int64 {
	switch {
	case b > 0 && a > math.MaxInt64-b:
		return math.MaxInt64
	case b < 0 && a < -math.MaxInt64-b:
		return -math.MaxInt64
	}
	return a + b
}
