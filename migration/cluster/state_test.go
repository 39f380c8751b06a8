package cluster_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/internal/fixture"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

func TestLookups(t *testing.T) {
	n, p, r, class := node("a", ""), pod("web-0", "a"), reserve("r", pod("web", "a")), &kube.PriorityClass{ObjectMeta: kube.ObjectMeta{Name: "high"}}
	s := cluster.New(n, p, r, class)
	assert.Same(t, n, s.Node("a"))
	assert.Same(t, p, s.Pod("default", "web-0"))
	assert.Same(t, r, s.Reservation("r"))
	assert.Same(t, class, s.PriorityClass("high"))
	assert.Equal(t, []string{"web-0"}, names(s.PodsOn("a")))
	for obj := range s.All() {
		assert.Same(t, obj, s.Get(obj.Key()))
		s.Delete(obj)
		assert.Nil(t, s.Get(obj.Key()))
	}
	assert.Nil(t, s.Node("a"))
	assert.Nil(t, s.Pod("default", "web-0"))
}

func TestWhatCannotBeIndexedIsIgnored(t *testing.T) {
	s := cluster.New(nil, (*kube.Pod)(nil), (*kube.Node)(nil), (*room)(nil), new(kube.Node), &kube.Workload{TypeMeta: kube.TypeMeta{Kind: kube.KindPod}})
	s.Delete(nil)
	s.Forget(nil)
	assert.Empty(t, names(s.All()))
	assert.Empty(t, s.ReservationsFor(nil))
	assert.Empty(t, s.Budgets(nil))
	assert.Zero(t, s.Scale(nil))
}

func TestDeleteSparesANamesake(t *testing.T) {
	s := threeNodes(pod("web-0", "a"))
	s.Delete(pod("web-0", "a", func(p *kube.Pod) { p.UID = "older" }))
	assert.NotNil(t, s.Pod("default", "web-0"))
}

func TestTryUndoesAfterAPanic(t *testing.T) {
	s := threeNodes()
	assert.Panics(t, func() { s.Try(func() bool { s.Delete(node("a", "")); panic("oops") }) })
	s.Try(func() bool { s.Delete(node("b", "")); return true })
	assert.Equal(t, []string{"a", "c"}, names(s.Nodes()))
}

func TestASaturatedSumIsCountedAgain(t *testing.T) {
	huge := pod("db-0", "a", requests("cpu=9E"))
	s := threeNodes(huge, pod("db-1", "a"))
	s.Delete(huge)
	assert.EqualValues(t, 3000, s.Free("a", "cpu"))
}

func TestOwners(t *testing.T) {
	c := fixture.Shape{Nodes: 1, Pods: 3}.Build()
	s, d, rs := cluster.New(c.Objects()...), c.Deployments[0], c.ReplicaSets[0]
	s.Set(with(c.Pods[0], terminating))
	s.Set(with(c.Pods[1], func(p *kube.Pod) { p.Status.Conditions, p.CreationTimestamp = nil, kube.At(now.Add(time.Hour)) }))
	census := cluster.Census{Active: 2, Ready: 1}
	assert.Equal(t, []string{c.Pods[1].Name, c.Pods[2].Name, c.Pods[0].Name}, names(s.Owned(rs.UID)))
	assert.Equal(t, []*kube.Workload{rs}, slices.Collect(s.Children(d.UID)))
	assert.Same(t, d, s.Workload(d.UID))
	s.Set(with(rs)) // an update must not count its pods twice
	assert.Equal(t, cluster.Scale{Key: d.Key(), UID: d.UID, Replicas: 3, Known: true, Census: census}, s.Scale(c.Pods[2]))
	s.Delete(d)
	assert.Equal(t, cluster.Scale{Key: d.Key(), UID: d.UID, Replicas: 2, Census: census}, s.Scale(c.Pods[2]))
	s.Delete(rs)
	assert.Equal(t, cluster.Scale{Key: rs.Key(), UID: rs.UID, Replicas: 2, Census: census}, s.Scale(c.Pods[2]))
}

func TestAnUnknownOwnerAsksForWhatItsReplicaSetsDo(t *testing.T) {
	set := func(name string, replicas int32) *kube.Workload {
		w := &kube.Workload{TypeMeta: kube.TypeMeta{Kind: kube.KindReplicaSet}, ObjectMeta: kube.ObjectMeta{
			Namespace: "default", Name: name, UID: name,
			OwnerReferences: []kube.OwnerReference{{Kind: "Rollout", Name: "top", UID: "top", Controller: new(true)}},
		}}
		w.Spec.Replicas = &replicas
		return w
	}
	p := pod("stable-0", "a", ready)
	s := threeNodes(p, pod("canary-0", "b"), set("stable", 4), set("canary", 1))
	want := cluster.Scale{
		Key: kube.Key{Kind: "Rollout", Namespace: "default", Name: "top"}, UID: "top",
		Replicas: 5, Known: true, Census: cluster.Census{Active: 2, Ready: 1},
	}
	assert.Equal(t, want, s.Scale(p))
	s.Set(set("stable", 2))
	s.Delete(set("canary", 1))
	want.Replicas, want.Active = 2, 1
	assert.Equal(t, want, s.Scale(p))
}

func TestAnInvalidSelectorSelectsNothing(t *testing.T) {
	budget := func(name, value string) *kube.PodDisruptionBudget {
		return &kube.PodDisruptionBudget{ObjectMeta: kube.ObjectMeta{Namespace: "default", Name: name}, Spec: kube.PodDisruptionBudgetSpec{
			Selector: &kube.LabelSelector{MatchExpressions: []kube.LabelSelectorRequirement{{Key: "app", Operator: "NotIn", Values: []string{value}}}},
		}}
	}
	p, good, bad := pod("web-0", "a"), budget("good", "db"), budget("bad", "bad value!")
	s := threeNodes(p, good, bad)
	assert.Empty(t, names(s.Select("default", bad.Spec.Selector)))
	assert.Equal(t, []*kube.PodDisruptionBudget{good}, s.Budgets(p))
	s.Delete(bad)
	assert.Equal(t, []*kube.PodDisruptionBudget{good}, s.Budgets(p))
}

// The sets are large enough here to be split into chunks and to span several words.
func TestLoopsSurviveChanges(t *testing.T) {
	var pool []*kube.Node
	for i := range 300 {
		pool = append(pool, node(fmt.Sprint(i), fmt.Sprint("odd=", i%2)))
	}
	rapid.Check(t, func(t *rapid.T) {
		d := rolled(func(d dice) dice { return d }).Draw(t, "dice")
		s, model := cluster.New(), map[string]*kube.Node{}
		for _, i := range d.Perm(len(pool))[:200] {
			s.Set(pool[i])
			model[pool[i].Name] = pool[i]
		}
		wanted, loop := affinity.Matcher{}, s.Nodes()
		if d.IntN(2) == 0 {
			wanted = wanted.WithLabels(pairs("odd=1"))
			loop = s.Matching(wanted)
		}
		last := ""
		after := func() (next *kube.Node) {
			for name, n := range model {
				if name > last && (next == nil || name < next.Name) && wanted.Matches(n) {
					next = n
				}
			}
			return next
		}
		for n := range loop {
			if d.IntN(8) == 0 {
				require.Same(t, after(), n)
			}
			last = n.Name
			if other := pick(d, n, pick(d, pool...)); model[other.Name] != nil {
				s.Delete(other)
				delete(model, other.Name)
			} else {
				s.Set(other)
				model[other.Name] = other
			}
		}
		require.Nil(t, after())
		require.Equal(t, slices.Sorted(maps.Keys(model)), names(s.Nodes()))
	})
}

func TestFullCachesAreDropped(t *testing.T) {
	s := threeNodes(pod("web-0", "a"))
	f := s.Fit(pod("web-9", "", spreads("zone", "app=web")))
	for i := range 4200 {
		s.Fit(pod("db-0", "", spreads(fmt.Sprint("key", i), "app=web"))).On("a")
		if i%100 == 0 {
			s.Set(pod("web-0", pick2(i/100, "a", "c")))
		}
		if i%50 == 0 {
			require.Equal(t, pick2(i/100, "Spread Spread ok", "ok ok Spread"), rules(f))
		}
	}
}

func pick2(i int, even, odd string) string { return [...]string{even, odd}[i%2] }
