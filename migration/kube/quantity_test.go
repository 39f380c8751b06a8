package kube_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/migration/kube"
)

func TestQuantityText(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0", "-0Ki": "0", ".": "0", "+1": "1", "1.": "1", ".5": "500m", "1.5": "1500m", "1000": "1k", "1000m": "1",
		"1.5Gi": "1536Mi", "1024Ki": "1Mi", "0.5Ki": "512", "1.001Ki": "1025024m", "1025": "1025", "-2Ei": "-2Ei",
		"1e3": "1e3", "12E-1": "1200e-3", "1E": "1E", "1e0": "1", "100n": "100n", "0.1n": "1n", "-1e-30": "-1e-9",
		"9Ei": "9223372036854775807", "1e2000000000": "9223372036854775807", "0e2000000000": "0",
		"0.9999999999": "1", strings.Repeat("0", 100) + "7": "7",
	} {
		assert.Equal(t, want, kube.MustQuantity(text).String(), text)
	}
	for _, text := range []string{"", "1K", "1ki", "1 ", " 1", "1Gb", "1e", "1e1.5", "1.2.3", "--1", "1mi", "1e99999999999", "lots"} {
		_, err := kube.ParseQuantity(text)
		assert.ErrorContains(t, err, "is not a quantity", text)
	}
	assert.Panics(t, func() { kube.MustQuantity("lots") })
}

func TestQuantityJSON(t *testing.T) {
	list := *decode[kube.ResourceList](t, `{"a": 0.5, "b": " 1Gi ", "c": null, "d": "\u0032"}`)
	assert.JSONEq(t, `{"a": "500m", "b": "1Gi", "c": "0", "d": "2"}`, encode(t, list))

	err := json.Unmarshal([]byte(`{"spec": {"overhead": {"cpu": "`+strings.Repeat("x", 1000)+`"}}}`), new(kube.Pod))
	require.ErrorContains(t, err, "spec.overhead")
	assert.Less(t, len(err.Error()), 200)
}

func TestQuantitySaturates(t *testing.T) {
	top := kube.Units(math.MaxInt64)
	assert.True(t, top.Add(kube.Milli(1500)).Equal(top))
	assert.EqualValues(t, -math.MaxInt64, kube.Units(math.MinInt64).Sub(top).Value())
	assert.EqualValues(t, math.MaxInt64, kube.MustQuantity("9Pi").MilliValue())
	assert.EqualValues(t, 9<<50, kube.MustQuantity("9Pi").Value())
}

// drawQuantity also returns the number of billionths, by exact arithmetic.
func drawQuantity(t *rapid.T) (kube.Quantity, *big.Int) {
	number := rapid.StringMatching(`-?[0-9]{1,5}(\.[0-9]{0,12})?`).Draw(t, "number")
	factors := map[string]string{"": "1", "n": "1e-9", "m": "1e-3", "k": "1e3", "T": "1e12", "Ki": "1024", "Gi": "1073741824", "e-4": "1e-4", "E7": "1e7"}
	suffix := rapid.SampledFrom([]string{"", "n", "m", "k", "T", "Ki", "Gi", "e-4", "E7"}).Draw(t, "suffix")
	exact, _ := new(big.Rat).SetString(number)
	factor, _ := new(big.Rat).SetString(factors[suffix])
	exact.Mul(exact, factor.Mul(factor, big.NewRat(1e9, 1)))
	return kube.MustQuantity(number + suffix), away(exact.Num(), exact.Denom())
}

func away(n, d *big.Int) *big.Int {
	quotient, rest := new(big.Int).QuoRem(n, d, new(big.Int))
	return quotient.Add(quotient, big.NewInt(int64(rest.Sign())))
}

func TestQuantityIsExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, x := drawQuantity(t)
		q, y := drawQuantity(t)
		require.Equal(t, x.Cmp(y), p.Cmp(q))
		require.Equal(t, x.Sign(), p.Sign())
		require.Equal(t, away(x, big.NewInt(1e9)).Int64(), p.Value())
		if milli := away(x, big.NewInt(1e6)); milli.IsInt64() {
			require.Equal(t, milli.Int64(), p.MilliValue())
		}
		require.True(t, kube.MustQuantity(fmt.Sprint(new(big.Int).Add(x, y), "n")).Equal(p.Add(q)))
		require.True(t, p.Add(q).Sub(q).Equal(p))
	})
}

func FuzzParseQuantity(f *testing.F) {
	for _, seed := range []string{"1.5Gi", "-100m", "1e-12", "9999999Ei", ".", "1E"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		q, err := kube.ParseQuantity(text)
		if err != nil {
			require.Zero(t, q)
			return
		}
		again, err := kube.ParseQuantity(q.String())
		require.NoError(t, err)
		require.True(t, again.Equal(q), "%v became %v", q, again)
	})
}
