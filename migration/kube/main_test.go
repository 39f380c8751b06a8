package kube_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func decode[T any](t require.TestingT, text string) *T {
	v := new(T)
	require.NoError(t, json.Unmarshal([]byte(text), v), text)
	return v
}

func encode[T any](t require.TestingT, v T) string {
	data, err := json.Marshal(v)
	require.NoError(t, err)
	return string(data)
}
