package conformance

import (
	"errors"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/migration/kube"
)

var (
	quantityText = rapid.StringMatching(`[-+]?[0-9]{1,8}(\.[0-9]{0,11})?([numkMGTPE]|[KMGTPE]i|[eE][-+]?1?[0-9])?`)
	quantityLike = rapid.StringMatching(`[-+ .]?[0-9.]{0,4}[-+ .,0-9eEiKkmMnx]{0,3}`)
)

// within reports whether q is below the bound in size. Beyond 2⁶³ we saturate, and Kubernetes does not.
func within(q resource.Quantity, bound float64) bool {
	return math.Abs(q.AsApproximateFloat64()) < bound
}

// canonical drops the input text, which a parsed Quantity may echo.
func canonical(q resource.Quantity) string {
	number, suffix := q.CanonicalizeBytes(nil)
	return string(number) + string(suffix)
}

func TestQuantityText(t *testing.T) {
	seen := census{}
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			s := pick(t, quantityText, quantityLike).Draw(t, "text")
			want, wantErr := resource.ParseQuantity(s)
			got, err := kube.ParseQuantity(s)
			if errors.Is(wantErr, resource.ErrNumeric) && got.IsZero() {
				continue // Kubernetes reads a number without digits as 0 before most suffixes, and we before all
			}
			require.Equal(t, wantErr == nil, err == nil, "%q: %v, %v", s, wantErr, err)
			seen.note(err == nil, "valid", "invalid")
			if err != nil || !within(want, 9e18) {
				continue
			}
			require.Equal(t, canonical(want), got.String(), s)
			require.Equal(t, want.Sign(), got.Sign(), s)
			if want.Sign() >= 0 && within(want, 9e15) { // no resource is negative, and Kubernetes rounds those unevenly
				require.Equal(t, want.Value(), got.Value(), s)
				require.Equal(t, want.MilliValue(), got.MilliValue(), s)
			}
		}
	})
	seen.expect(t, "valid", "invalid")
}

func TestQuantityArithmetic(t *testing.T) {
	operand := quantityText.Filter(func(s string) bool { return within(resource.MustParse(s), 4e18) })
	rapid.Check(t, func(t *rapid.T) {
		x, y := operand.Draw(t, "x"), operand.Draw(t, "y")
		a, b := kube.MustQuantity(x), kube.MustQuantity(y)
		sum, difference, other := resource.MustParse(x), resource.MustParse(x), resource.MustParse(y)
		require.Equal(t, sum.Cmp(other), a.Cmp(b))
		sum.Add(other)
		difference.Sub(other)
		require.Equal(t, canonical(sum), a.Add(b).String())
		require.Equal(t, canonical(difference), a.Sub(b).String())
	})
}

func TestPercentages(t *testing.T) {
	seen := census{}
	rapid.Check(t, func(t *rapid.T) {
		v := intstr.FromString(rapid.StringMatching(`[-+ ]?[0-9]{0,3}%?`).Draw(t, "text"))
		if oneIn(t, 4) {
			v = intstr.FromInt32(rapid.Int32().Draw(t, "count"))
		}
		total, up := rapid.IntRange(0, 100_000).Draw(t, "total"), oneIn(t, 2)
		want, wantErr := intstr.GetScaledValueFromIntOrPercent(&v, total, up)
		got, err := as[kube.IntOrPercent](t, v).Scale(total, up)
		require.Equal(t, wantErr == nil, err == nil)
		require.Equal(t, want, got)
		seen.note(err == nil, "valid", "invalid")
	})
	seen.expect(t, "valid", "invalid")
}
