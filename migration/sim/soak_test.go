package sim_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/sim"
)

// mixed draws a small cluster whose jobs share nodes, workloads, budgets and limits.
func mixed(seed uint64) sim.Scenario {
	r := rand.New(rand.NewPCG(seed, 1))
	oneIn := func(n int) bool { return r.IntN(n) == 0 }
	size := 5 + r.IntN(3)
	s, next := scenario(nodes(size)), 0
	for i := range 1 + r.IntN(3) {
		name, on := fmt.Sprint("app", i), make([]string, 3+r.IntN(2))
		for j := range on {
			on[j], next = fmt.Sprint("n", next%size+1), next+r.IntN(3)/2+r.IntN(2)
		}
		objects := deployment(name, koord, on...)
		modes := []migration.Mode{migration.ReservationFirst, migration.ReservationFirst, migration.SurgeFirst, migration.SurgeFirst, migration.EvictDirectly}
		switch r.IntN(4) {
		case 0:
			objects, modes = statefulSet(name, on...), []migration.Mode{migration.ReservationFirst, migration.ReservationFirst, migration.EvictDirectly}
		case 1:
			objects, modes = deployment(name, stock, on...), modes[2:]
		}
		if d := objects[0].(*kube.Workload); d.Kind == kube.KindDeployment {
			d.Spec.MinReadySeconds = int32(r.IntN(3) / 2 * 5)
			d.Spec.Strategy.RollingUpdate = &kube.RollingUpdateDeployment{MaxSurge: new(kube.Int(1 + r.Int32N(2)))}
		}
		if s.Objects = append(s.Objects, objects...); oneIn(2) {
			s.Objects = append(s.Objects, budget(name, int32(len(on)-1-r.IntN(2))))
		}
		for j := range 1 + r.IntN(3) {
			pod := j
			if oneIn(15) { // a second job for the first pod
				pod = 0
			}
			a := job(fmt.Sprint(name, "-job", j), fmt.Sprint(name, "-", pod), modes[r.IntN(len(modes))])
			if a.Spec.TTL = "5m"; oneIn(15) {
				a.Annotations = map[string]string{evict.AnnotationEvict: "true"}
			}
			if s.Objects = append(s.Objects, a); i+j == 0 && a.Spec.Mode != migration.EvictDirectly && oneIn(5) {
				room := supplied(a, name)
				room.Status.NodeName = fmt.Sprint("n", size)
				s.Objects = append(s.Objects, room)
			}
		}
	}
	s.Objects[0].(*kube.Node).Spec.Unschedulable = !oneIn(3)
	s = unpaced(s, 1+r.Int32N(2))
	if s.Config.MaxMigratingGlobally = r.Int32N(4); oneIn(4) {
		s.Config.ObjectLimiters.Workload = &evict.RateLimit{Duration: "20s", Burst: r.Int32N(3)}
	}
	if oneIn(8) {
		s.Config.EvictionPolicy = []migration.Method{migration.Delete, migration.SoftEviction}[r.IntN(2)]
	}
	s.Faults, s.Seed, s.FaultsPerJob = sim.AllFaults, seed, 2+r.IntN(8)
	return s
}

// These clusters once misled a judge.
func TestSoakSeedsOfOld(t *testing.T) {
	for _, seed := range []uint64{226, 354, 3637, 13750, 29296} {
		assert.NoError(t, world(t, mixed(seed)).Run(), "seed %d", seed)
	}
}

func setting(t *testing.T, name string, otherwise int) int {
	text := os.Getenv(name)
	if text == "" {
		return otherwise
	}
	n, err := strconv.Atoi(text)
	require.NoError(t, err, name)
	return n
}

// TestSoak runs PODMOVE_SOAK migrations under random faults, in clusters drawn
// from the seeds from PODMOVE_SOAK_SEED on.
func TestSoak(t *testing.T) {
	want, first := setting(t, "PODMOVE_SOAK", 2000), setting(t, "PODMOVE_SOAK_SEED", 1)
	var jobs, succeeded, faults, violations int
	var struck sim.Fault
	seed := first
	for ; jobs < want && violations < 3; seed++ {
		s := mixed(uint64(seed))
		s.OnFault = func(_ time.Time, m sim.Move) { faults, struck = faults+1, struck|m.Fault() }
		w := world(t, s)
		jobs += len(w.Jobs())
		if err := w.Run(); err != nil {
			violations++
			t.Errorf("PODMOVE_SOAK_SEED=%d PODMOVE_SOAK=1\n%v", seed, err)
		}
		for _, j := range w.Jobs() {
			if j.Status.Phase == migration.Succeeded {
				succeeded++
			}
		}
	}
	t.Logf("%d migrations in %d clusters met %d faults; %d succeeded", jobs, seed-first, faults, succeeded)
	if jobs >= 2000 {
		assert.Equal(t, "none", (sim.AllFaults &^ struck).String(), "faults that never struck")
		assert.Greater(t, faults, 2*jobs, "faults are frequent")
		assert.Greater(t, succeeded, jobs*2/3, "most jobs succeed")
	}
}
