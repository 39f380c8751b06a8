package cow_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/podmove/podmove/internal/cow"
)

func TestTheOriginalStays(t *testing.T) {
	m := map[string]int{"a": 1, "b": 2}
	assert.Equal(t, map[string]int{"a": 3, "b": 2}, cow.With(m, "a", 3))
	assert.Equal(t, map[string]int{"b": 2}, cow.Without(m, "a", "c"))
	assert.Equal(t, map[string]int{"a": 1, "b": 2}, m)
	assert.Len(t, cow.With(map[string]int(nil), "a", 1), 1)
}
