package kube

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// decimalSuffixes stand for 10⁻⁹ to 10¹⁸, and binarySuffixes for 2¹⁰ to 2⁶⁰.
const (
	decimalSuffixes = "num kMGTPE"
	binarySuffixes  = "KMGTPE"
)

// ParseQuantity reads a quantity as Kubernetes does: a number with at most one
// suffix, such as 100m, 1.5Gi or 2e3. What is finer than 10⁻⁹ rounds away from zero.
func ParseQuantity(s string) (Quantity, error) {
	q, ok := parseQuantity([]byte(s))
	if !ok {
		return q, fmt.Errorf("%.64q is not a quantity such as 2, 250m or 1.5Gi", s)
	}
	return q, nil
}

// MustQuantity is [ParseQuantity] for constants. It panics on an error.
func MustQuantity(s string) Quantity {
	q, err := ParseQuantity(s)
	if err != nil {
		panic(err)
	}
	return q
}

func parseQuantity(s []byte) (q Quantity, ok bool) {
	if len(s) == 0 {
		return q, false
	}
	negative := s[0] == '-'
	if negative || s[0] == '+' {
		s = s[1:]
	}
	digits, point := make([]byte, 0, 32), -1 // digits holds values, not characters
	for ; len(s) > 0; s = s[1:] {
		if c := s[0]; '0' <= c && c <= '9' {
			digits = append(digits, c-'0')
		} else if c == '.' && point < 0 {
			point = len(digits)
		} else {
			break
		}
	}
	form, power, ok := parseSuffix(s)
	if !ok {
		return q, false
	}
	var exponent int64
	if point >= 0 {
		exponent = int64(point - len(digits))
	}
	if form == binary {
		digits = timesPowerOfTwo(digits, power)
	} else {
		exponent += power
	}
	q = fromDigits(digits, exponent)
	if q.form = form; negative {
		q = q.negated()
	}
	return q, true
}

// parseSuffix returns the power of two of a binary suffix, or else the power of ten.
func parseSuffix(s []byte) (f form, power int64, ok bool) {
	switch {
	case len(s) == 0:
		return decimal, 0, true
	case len(s) == 1:
		i := strings.IndexByte(decimalSuffixes, s[0])
		return decimal, int64(3*i - 9), i >= 0 && s[0] != ' '
	case len(s) == 2 && s[1] == 'i':
		i := strings.IndexByte(binarySuffixes, s[0])
		return binary, int64(10*i + 10), i >= 0
	}
	power, err := strconv.ParseInt(string(s[1:]), 10, 32)
	return exponential, power, err == nil && s[0]|0x20 == 'e'
}

func timesPowerOfTwo(digits []byte, power int64) []byte {
	var carry uint64
	slices.Reverse(digits)
	for i, d := range digits {
		carry += uint64(d) << power
		digits[i], carry = byte(carry%10), carry/10
	}
	for ; carry > 0; carry /= 10 {
		digits = append(digits, byte(carry%10))
	}
	slices.Reverse(digits)
	return digits
}

var powersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// fromDigits returns digits × 10^exponent.
func fromDigits(digits []byte, exponent int64) Quantity {
	var whole, nano, finer int64
	for i, d := range digits {
		switch place := exponent + int64(len(digits)-1-i); {
		case d == 0:
		case place > 18:
			return Units(math.MaxInt64)
		case place >= 0:
			whole = plus(whole, int64(d)*powersOfTen[place])
		case place >= -9:
			nano += int64(d) * powersOfTen[place+9]
		default:
			finer = 1
		}
	}
	nano += finer
	if whole = plus(whole, nano/billion); whole == math.MaxInt64 {
		nano = 0
	}
	return Quantity{whole: whole, nano: int32(nano % billion)}
}

// String returns the canonical form: a whole number with the largest suffix of
// its family that keeps it exact, so 1.5Gi prints as 1536Mi.
func (q Quantity) String() string { return string(q.appendTo(make([]byte, 0, 40))) }

func (q Quantity) appendTo(text []byte) []byte {
	if q.IsZero() {
		return append(text, '0')
	}
	if q.Sign() < 0 {
		text, q = append(text, '-'), q.negated()
	}
	if q.form == binary && q.nano == 0 && q.whole >= 1024 {
		steps := 0
		for ; q.whole%1024 == 0; steps++ {
			q.whole /= 1024
		}
		if text = strconv.AppendInt(text, q.whole, 10); steps > 0 {
			text = append(text, binarySuffixes[steps-1], 'i')
		}
		return text
	}
	// Write the number of billionths, then trade its last zeros for a suffix.
	if q.whole == 0 {
		text = strconv.AppendInt(text, int64(q.nano), 10)
	} else {
		text = strconv.AppendInt(text, q.whole, 10)
		for _, p := range slices.Backward(powersOfTen[:9]) {
			text = append(text, '0'+byte(int64(q.nano)/p%10))
		}
	}
	power := -9
	for ; bytes.HasSuffix(text, []byte("000")); power += 3 {
		text = text[:len(text)-3]
	}
	switch {
	case power == 0:
		return text
	case q.form == exponential:
		return strconv.AppendInt(append(text, 'e'), int64(power), 10)
	}
	return append(text, decimalSuffixes[power/3+3])
}

// MarshalJSON writes the canonical form as a string.
func (q Quantity) MarshalJSON() ([]byte, error) {
	return append(q.appendTo(append(make([]byte, 0, 32), '"')), '"'), nil
}

// UnmarshalJSON reads a string, a number, or null as zero.
func (q *Quantity) UnmarshalJSON(data []byte) error {
	text, _ := jsonText(data)
	parsed, ok := parseQuantity(bytes.TrimSpace(text))
	if !ok && !isNull(data) {
		return cannotRead[Quantity](data)
	}
	*q = parsed
	return nil
}
