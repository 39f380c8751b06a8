package plan_test

import (
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/migration"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/migration/plan"
)

func TestBlockedMessages(t *testing.T) {
	recreate := func(s *site) { s.app(deployment, "web", 100).on("a1").owners[0].Spec.Strategy.Type = "Recreate" }
	const forbidden = "Deployment web has strategy Recreate, which forbids a second copy"
	const alone = "pod shop/web-0 is the only replica of web, which would be down while it moves: add a replica, or set skipCheckExpectedReplicas"
	for name, c := range map[string]struct {
		build func(*site)
		mode  migration.Mode
		want  string
	}{
		"each mode has its reason": {recreate, "",
			"not by SurgeFirst, since " + forbidden + "; not by ReservationFirst or EvictDirectly, since " + alone},
		"a mode that is not meant for the pod has no other reason": {func(s *site) { s.app(statefulSet, "web", 100, stock).on("a1") }, "",
			"not by SurgeFirst, since pod shop/web-0 is not run by a known Deployment; not by ReservationFirst, since pod shop/web-0 is " +
				"scheduled by default-scheduler, which knows no Reservations (see schedulerNames); not by EvictDirectly, since " + alone},
		"no other mode would work than a surge":     {recreate, migration.SurgeFirst, forbidden},
		"no other mode would work than an eviction": {recreate, migration.EvictDirectly, alone},
		"a surge would work": {func(s *site) { s.app(deployment, "web", 100).on("a1") }, migration.EvictDirectly,
			alone + "; or use mode SurgeFirst"},
		"a surge would find no node": {func(s *site) { s.app(deployment, "web", 100, inZone("a")).on("a1") }, migration.EvictDirectly, alone},
		"the drain itself uses up what every mode needs": {func(s *site) {
			s.app(kube.KindJob, "sum", 100).on("a1", "a1").owners[0].Spec.BackoffLimit = new(int32(1))
		}, migration.ReservationFirst, "Job sum would count pod shop/sum-1 as one failure too many: " +
			"raise its backoffLimit, or let its podFailurePolicy ignore DisruptionTarget"},
		"the other nodes are down": {func(s *site) {
			for _, o := range s.objects[1:] {
				n := o.(*kube.Node)
				n.Status.Conditions, n.Spec.Taints = nil, []kube.Taint{{Key: "down", Effect: kube.TaintEffectNoSchedule}}
			}
			s.app(deployment, "web", 100).on("a1")
		}, "", "pod shop/web-0 has no node to go to by a surge (0/3 nodes: 2 untolerated taint down, 1 the pod's own node): " +
			"repair a node that is not Ready, or add one"},
	} {
		t.Run(name, func(t *testing.T) {
			s := threeZones()
			c.build(s)
			p, err := plan.Drain(nil, cluster.New(s.objects...), plan.Options{Nodes: []string{"a1"}, Mode: c.mode}, now)
			require.NoError(t, err)
			require.Len(t, p.Blocked, 1)
			assert.Equal(t, c.want, p.Blocked[0].Message)
		})
	}
}

// Apart from the planner's own clauses, no message may speak of a mode.
func TestAModeIsAdvisedOnlyIfItWorks(t *testing.T) {
	advice := regexp.MustCompile(`; or use mode (\w+)$`)
	own := regexp.MustCompile(`not by \w+( or \w+)*, since|; mode \w+ would find a node|` + advice.String())
	rapid.Check(t, func(t *rapid.T) {
		d := drawDrain(t, 5, 4)
		state := cluster.New(d.objects...)
		p, err := plan.Drain(d.cfg, state, d.opts, now)
		require.NoError(t, err)
		for _, b := range p.Blocked {
			require.NotRegexp(t, `(?i)\bmodes?\b|SurgeFirst|ReservationFirst|EvictDirectly`, own.ReplaceAllString(b.Message, ""))
			if found := advice.FindStringSubmatch(b.Message); found != nil {
				again := plan.Options{Nodes: d.opts.Nodes, Mode: migration.Mode(found[1]), Selector: ofApp(b.Pod.Labels["app"])}
				other, err := plan.Drain(d.cfg, state, again, now)
				require.NoError(t, err)
				if len(p.Moves) == 0 { // or else the advice may count on those
					require.True(t, slices.ContainsFunc(other.Moves, func(m plan.Move) bool { return m.Pod.Labels["app"] == b.Pod.Labels["app"] }), b.Message)
				}
			}
		}
	})
}
