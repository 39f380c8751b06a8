package migrationtest_test

import (
	"fmt"

	"github.com/podmove/podmove/migration/migrationtest"
	"github.com/podmove/podmove/migration/sim"
)

// Outside a test, a generator's Example method turns a seed into a value.
func ExampleScenario() {
	for seed := range 20 {
		world, err := sim.New(migrationtest.Scenario().Example(seed))
		if err == nil {
			err = world.Run()
		}
		if err != nil {
			fmt.Println("seed", seed, err)
			return
		}
	}
	fmt.Println("every guarantee held")
	// Output: every guarantee held
}
