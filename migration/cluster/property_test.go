package cluster_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// answers asks a State everything, which also fills its caches.
func answers(s *cluster.State, probes []*kube.Pod) (list []string) {
	say := func(a ...any) { list = append(list, fmt.Sprintln(a...)) }
	say(names(s.All()), names(s.Nodes()), names(s.Unscheduled()), names(s.Services("default")), names(s.Children("top")))
	for _, n := range nodeNames {
		say(n, names(s.PodsOn(n)), names(s.ReservationsOn(n)), s.Free(n, "cpu"), s.Free(n, "pods"), s.Free(n, "x.io/gpu"))
	}
	for _, p := range probes {
		uid := p.Controller().UID
		say(names(s.Owned(uid)), s.Census(uid), s.Scale(p), s.Repelled(p), names(slices.Values(s.Budgets(p))), names(slices.Values(s.ReservationsFor(p))))
		f := s.Fit(p)
		for n, v := range f.All() {
			say(n.Name, v, nominee(f, n.Name))
		}
		say(best(f))
	}
	return list
}

var probes = rapid.SliceOfN(rolled(dice.newcomer), 4, 4)

// churn sets or deletes an object, in the State and in a plain map.
func churn(d dice, s *cluster.State, model map[kube.Key]kube.Object) {
	obj := d.object()
	if d.IntN(3) > 0 {
		s.Set(obj)
		model[obj.Key()] = obj
		return
	}
	s.Delete(obj)
	if old := model[obj.Key()]; old != nil && old.Meta().UID == obj.Meta().UID {
		delete(model, obj.Key())
	}
}

// forAll checks a property on generated clusters, several for each of rapid's cases.
func forAll(t *testing.T, rounds int, property func(*rapid.T, dice, *cluster.State)) {
	rapid.Check(t, func(t *rapid.T) {
		d := rolled(func(d dice) dice { return d }).Draw(t, "dice")
		for range rounds {
			property(t, d, cluster.New(d.cluster()...))
		}
	})
}

func TestIncrementalEqualsRebuilt(t *testing.T) {
	forAll(t, 1, func(t *rapid.T, d dice, s *cluster.State) {
		probes, model := probes.Draw(t, "probes"), map[kube.Key]kube.Object{}
		for obj := range s.All() {
			model[obj.Key()] = obj
		}
		for range rapid.IntRange(4, 8).Draw(t, "bursts") {
			for range 1 + d.IntN(8) {
				churn(d, s, model)
			}
			var rebuilt cluster.State
			objects := slices.SortedFunc(maps.Values(model), func(a, b kube.Object) int {
				return slices.Compare([]byte(a.Key().String()), []byte(b.Key().String()))
			})
			for _, i := range d.Perm(len(objects)) {
				rebuilt.Set(objects[i])
			}
			require.Equal(t, answers(&rebuilt, probes), answers(s, probes))
		}
	})
}

func TestRollbackRestoresEverything(t *testing.T) {
	forAll(t, 1, func(t *rapid.T, d dice, s *cluster.State) {
		probes := probes.Draw(t, "probes")
		var meddle func(depth int)
		meddle = func(depth int) {
			for range d.IntN(12) {
				switch p := pick(d, probes...); d.IntN(8) {
				case 0:
					n := pick(d, nodeNames...)
					_ = s.Assume(p, n, nominee(s.Fit(p), n), now)
				case 1:
					s.Forget(p)
				case 2:
					if depth > 0 {
						s.Try(func() bool { meddle(depth - 1); return d.IntN(2) == 0 })
					}
				default:
					churn(d, s, map[kube.Key]kube.Object{})
				}
			}
			answers(s, probes[:2])
		}
		meddle(0)
		before, objects := answers(s, probes), slices.Collect(s.All())
		s.Try(func() bool { meddle(2); return false })
		require.Equal(t, before, answers(s, probes))
		require.True(t, slices.Equal(objects, slices.Collect(s.All())))
	})
}

// Pods and Reservations arrive only where the State says that they fit. A plain
// sum must then find room for every pod and for all that is still promised.
func TestNothingIsOversold(t *testing.T) {
	var taken, refused int
	rapid.Check(t, func(t *rapid.T) {
		d := rolled(func(d dice) dice { return d }).Draw(t, "dice")
		s := cluster.New(node("a", ""), node("b", ""))
		type seat struct {
			pod      *kube.Pod
			node, in string
		}
		seats := map[string]seat{}
		for i := range 60 {
			n, size := pick(d, "a", "b"), requests(pick(d, "cpu=500m", "cpu=1", "cpu=1500m"))
			name, r := "web-"+pick(d, "0", "1", "2", "3", "4", "5", "6"), s.Reservation(pick(d, "r0", "r1", "r2"))
			old, seated := seats[name]
			switch op := d.IntN(8); {
			case op < 3 && !seated:
				next := seat{pod(name, "", size), n, ""}
				if r != nil && op > 0 {
					next.node, next.in = r.Status.NodeName, r.UID
				}
				if s.Assume(next.pod, next.node, next.in, now) != nil {
					refused++
				} else if seats[name] = next; next.in != "" {
					taken++
				}
			case op == 3 && seated && s.Pod("default", name) == nil:
				s.Forget(old.pod)
				delete(seats, name)
			case op == 3 && seated:
				s.Delete(old.pod)
				delete(seats, name)
			case op == 4 && seated:
				s.Set(with(old.pod, guestOf(old.in), func(p *kube.Pod) { p.Spec.NodeName = old.node }))
			case op == 5 && r != nil:
				s.Set(pick(d, with(r), with(r), reservation.Expire(r, now)))
			case op == 6:
				s.Set(node(n, pick(d, "zone=1", "")))
			default:
				r = reserve(pick(d, "r0", "r1", "r2"), pod("web", "", size), some(d, 2, reusable, restricted)...)
				if r.UID = fmt.Sprint(i); s.FitReservation(r).On(n).Fits() {
					s.Set(reservation.Bind(r, n, now))
				}
			}
			for _, n := range []string{"a", "b"} {
				var sum int64
				guests, drawn := map[string]int{}, map[string]int64{}
				for _, seat := range seats {
					if cpu := seat.pod.Requests()["cpu"].MilliValue(); seat.node == n {
						sum, guests[seat.in], drawn[seat.in] = sum+cpu, guests[seat.in]+1, drawn[seat.in]+cpu
					}
				}
				for r := range s.ReservationsOn(n) {
					left := r.Allocatable()["cpu"].MilliValue() - drawn[r.UID]
					if r.Available() {
						sum += max(0, left)
					}
					if r.AllocatesOnce() && guests[r.UID] > 1 || r.Spec.AllocatePolicy == reservation.Restricted && left < 0 {
						t.Fatalf("%s is oversold: %d guests, %dm left", r.Name, guests[r.UID], left)
					}
				}
				if sum > 4000 || s.Free(n, "cpu") != 4000-sum {
					t.Fatalf("node %s has %dm taken or promised, and %dm free", n, sum, s.Free(n, "cpu"))
				}
			}
		}
	})
	require.Greater(t, taken, 100)
	require.Greater(t, refused, 100)
}

func TestWhatFitsCanBeAssumed(t *testing.T) {
	forAll(t, 3, func(t *rapid.T, d dice, s *cluster.State) {
		p := d.newcomer()
		s.Delete(p) // it may be bound already
		f := s.Fit(p)
		for n := range f.Nodes() {
			s.Try(func() bool {
				uid := ""
				if r := f.Nominate(n.Name); r != nil {
					uid = r.UID
				}
				require.NoError(t, s.Assume(p, n.Name, uid, now))
				return false
			})
		}
	})
}

func residents(s *cluster.State) (list []*kube.Pod) {
	for n := range s.Nodes() {
		list = slices.AppendSeq(list, s.PodsOn(n.Name))
	}
	return list
}

func verdicts(f *cluster.Fit, except string) map[string]string {
	all := map[string]string{}
	for n, v := range f.All() {
		if n.Name != except {
			all[n.Name] = v.String()
		}
	}
	return all
}

func TestAMoveSeesTheClusterAfterIt(t *testing.T) {
	forAll(t, 3, func(t *rapid.T, d dice, s *cluster.State) {
		for _, p := range residents(s) {
			move := cluster.Move{Pod: p}
			if d.IntN(2) == 0 && reservation.FromPod(p) == nil {
				move.Stays = with(p, labelled(pick(d, "app=web", "app=db", "")))
			}
			got := verdicts(s.FitMove(move), p.Spec.NodeName)
			s.Try(func() bool {
				if s.Delete(p); move.Stays != nil {
					s.Set(move.Stays)
				}
				require.Equal(t, verdicts(s.Fit(p.Successor()), p.Spec.NodeName), got)
				return false
			})
		}
	})
}

func TestAReservedMoveNeedsBothToFit(t *testing.T) {
	forAll(t, 3, func(t *rapid.T, _ dice, s *cluster.State) {
		for _, p := range residents(s) {
			if _, wishes := p.Annotations[reservation.AnnotationAffinity]; wishes {
				continue
			}
			r, err := reservation.ForPod(p, reservation.Options{})
			require.NoError(t, err)
			replacement, room := s.FitMove(cluster.Move{Pod: p}), s.FitReservation(r)
			for n, v := range s.FitMove(cluster.Move{Pod: p, Reserved: true}).All() {
				require.Equal(t, replacement.On(n.Name).Fits() && room.On(n.Name).Fits(), v.Fits())
			}
		}
	})
}

// Names in matchFields are laid over shared counts, and labels are not.
func TestNamingNodesEqualsLabellingThem(t *testing.T) {
	forAll(t, 5, func(t *rapid.T, d dice, s *cluster.State) {
		p := pod("web-9", "", d.spread())
		for range 3 {
			listed := append(some(d, 3, nodeNames...), pick(d, nodeNames...))
			fit := func(to *kube.NodeSelector) string { return rules(s.Fit(with(p, confined(to)))) }
			require.Equal(t, fit(nodesWith("host", "In", listed...)), fit(affinity.OnlyNodes(nil, listed...)))
			require.Equal(t, fit(nodesWith("host", "NotIn", listed...)), fit(affinity.ExcludeNodes(nil, listed...)))
		}
	})
}

func TestAPodThatIgnoresReservationsSeesNone(t *testing.T) {
	forAll(t, 5, func(t *rapid.T, d dice, s *cluster.State) {
		p := with(d.newcomer(), ignoring)
		got := rules(s.Fit(p))
		for _, obj := range slices.Collect(s.All()) {
			r, _ := obj.(*room)
			if p, ok := obj.(*kube.Pod); ok {
				r = reservation.FromPod(p)
			}
			if r != nil && r.Matchable() {
				s.Delete(obj)
			}
		}
		require.Equal(t, rules(s.Fit(p)), got)
	})
}

func TestIndexesAgreeWithScans(t *testing.T) {
	forAll(t, 1, func(t *rapid.T, d dice, s *cluster.State) {
		for i := range 40 { // enough for the label index
			labels := pick(d, "app=web v=1", "app=db", "v=1", fmt.Sprintf("app=web k%d=1", i%12))
			s.Set(pod(fmt.Sprint("many-", i), "", labelled(labels)))
		}
		for i := range 12 {
			churn(d, s, map[kube.Key]kube.Object{})
			s.Delete(pod(fmt.Sprint("many-", d.IntN(40)), ""))
			p, among := d.newcomer(), selector(pick(d, d.pods(), fmt.Sprint("k", i), fmt.Sprintf("k%d=1,v", i)))
			m, _ := affinity.Compile(d.nodeSelector())
			m = m.WithLabels(pairs(pick(d, "", "zone=2")))
			var nodes, pods, budgets []string
			for obj := range s.All() {
				switch obj := obj.(type) {
				case *kube.Node:
					nodes = appendIf(nodes, obj.Name, m.Matches(obj))
				case *kube.Pod:
					pods = appendIf(pods, obj.Name, obj.Namespace == p.Namespace && among.Matches(obj.Labels))
				case *kube.PodDisruptionBudget:
					budgets = appendIf(budgets, obj.Name, obj.Namespace == p.Namespace && obj.Spec.Selector.Matches(p.Labels))
				case *room:
					demand, _ := reservation.DemandOf(p)
					used := slices.ContainsFunc(slices.Collect(s.PodsOn(obj.Status.NodeName)), func(p *kube.Pod) bool {
						_, uid := reservation.AllocatedTo(p)
						return uid == obj.UID && obj.AllocatesOnce() && !p.Finished()
					})
					require.Equal(t, obj.Matchable() && !used && demand.Matches(obj, nil), slices.Contains(s.ReservationsFor(p), obj))
				}
			}
			require.Equal(t, nodes, names(s.Matching(m)))
			require.Equal(t, pods, names(s.Select(p.Namespace, among)))
			require.Equal(t, budgets, names(slices.Values(s.Budgets(p))))
		}
	})
}

func appendIf(list []string, name string, ok bool) []string {
	if ok {
		return append(list, name)
	}
	return list
}
