package migrationtest_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/podmove/podmove/internal/testenv"
	"github.com/podmove/podmove/migration/migrationtest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestPodmoveKeepsItsGuaranteesInAnyScenario(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		migrationtest.Check(t, migrationtest.Scenario().Draw(t, "scenario"))
	})
}
