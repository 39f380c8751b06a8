package cluster_test

import (
	"math/rand/v2"

	"pgregory.net/rapid"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// dice makes objects from small pools of names, so that they meet each other.
// Each object takes one draw from rapid: a draw a field would favour the first
// choice of each, and most rules would never apply.
type dice struct{ *rand.Rand }

func rolled[T any](f func(dice) T) *rapid.Generator[T] {
	return rapid.Custom(func(t *rapid.T) T {
		seed := rapid.Uint64().Draw(t, "seed")
		return f(dice{rand.New(rand.NewPCG(seed, rapid.Uint64().Draw(t, "stream")))})
	})
}

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

// some keeps each item with a chance of one in n.
func some[T any](d dice, n int, items ...T) (kept []T) {
	for _, x := range items {
		if d.IntN(n) == 0 {
			kept = append(kept, x)
		}
	}
	return kept
}

var nodeNames = []string{"a", "b", "c", "d", "e"}

func (d dice) node() *kube.Node {
	return node(pick(d, nodeNames...), pick(d, "zone=1", "zone=2", "zone=2 gen=3", "zone=3 gen=1", ""),
		some(d, 6, cordoned, tainted, offers("cpu=8 pods=3"), offers("cpu=6 pods=9 x.io/gpu=2"))...)
}

func (d dice) pods() string {
	return pick(d, "app=web", "app=web", "app=db", "app in (web,db)", "app", "app notin (db)", "app=web,v=1", "")
}

func (d dice) term() kube.PodAffinityTerm {
	t := near(pick(d, "zone", "host"), d.pods())
	t.Namespaces = some(d, 6, "default", "other")
	if d.IntN(4) == 0 {
		t.NamespaceSelector = selector(pick(d, "", "team=x", "!team"))
	}
	return t
}

func (d dice) nodeSelector() *kube.NodeSelector {
	s := pick(d, nil, nodesWith("zone", "In", "1", "2"), nodesWith("zone", "NotIn", "1"), nodesWith("gen", "Gt", "2"), nodesWith("gen", "DoesNotExist"))
	switch d.IntN(4) {
	case 0:
		return affinity.OnlyNodes(s, pick(d, nodeNames...), pick(d, nodeNames...))
	case 1, 2:
		return affinity.ExcludeNodes(s, pick(d, nodeNames...))
	}
	return s
}

func (d dice) spread() edit {
	return spreads(pick(d, "zone", "host"), d.pods(), some(d, 4, honoursTaints,
		func(c *constraint) { c.MinDomains = new(int32(3)) },
		func(c *constraint) { c.MaxSkew = 2 },
		func(c *constraint) { c.NodeAffinityPolicy = kube.NodeInclusionPolicyIgnore })...)
}

// podOn makes a pod that has few rules, since one that has many fits nowhere.
func (d dice) podOn(node string) *kube.Pod {
	app := pick(d, "web", "web", "db")
	edits := []edit{requests(pick(d, "cpu=500m", "cpu=1", "cpu=1", "cpu=2", "cpu=1 memory=1Gi", "cpu=1 x.io/gpu=1", ""))}
	edits = append(edits, some(d, 3, d.spread(), ready)...)
	edits = append(edits, some(d, 5, shuns(d.term()), confined(d.nodeSelector()), labelled("v=1 app="+app), inNamespace("other"))...)
	edits = append(edits, some(d, 4, mounts(pick(d, "x", "y")), ranked(1))...)
	edits = append(edits, some(d, 12, seeks(d.term()), d.spread(), listens("", ""), mounts("data"), terminating, ignoring, wishes("{}"),
		func(p *kube.Pod) { p.Spec.Tolerations = []kube.Toleration{{Operator: kube.TolerationOpExists}} })...)
	p := pod(app+"-"+pick(d, "0", "1", "2", "3", "4", "5"), node, edits...)
	p.UID += pick(d, "", "", "'")
	return p
}

func (d dice) newcomer() *kube.Pod { return d.podOn("") }

func (d dice) resident() *kube.Pod {
	p := d.podOn(pick(d, "a", "b", "c", "d", "e", "a", "b", "", ""))
	p = with(p, nominatedTo(pick(d, "a", "b", "c", "")))
	return with(p, some(d, 10, guestOf("r0"), guestOf("r1"), finished, operating)...)
}

func (d dice) reservation() *room {
	r := reserve(pick(d, "r0", "r1", "r2"), d.podOn(pick(d, "a", "a", "b", "c", "")), some(d, 3, reusable, restricted, ordered(pick(d, "1", "2")),
		func(r *room) {
			r.Spec.Owners = append(r.Spec.Owners, pick(d,
				reservation.Owner{LabelSelector: selector(d.pods())}, reservation.Owner{},
				reservation.Owner{Object: &kube.ObjectReference{UID: "db-1"}}, reservation.Owner{Object: &kube.ObjectReference{Name: "web-1"}},
				reservation.Owner{Controller: &reservation.Controller{Name: "db"}}))
		})...)
	if d.IntN(8) == 0 {
		return reservation.Expire(r, now)
	}
	return r
}

func (d dice) limit() *kube.CSINode {
	return attaches(pick(d, nodeNames...), "csi", pick[int32](d, 0, 1, 1))
}

func (d dice) object() kube.Object {
	meta := kube.ObjectMeta{Namespace: "default", Name: pick(d, "web", "db")}
	meta.UID = meta.Name
	switch n := d.IntN(44); {
	case n >= 40:
		name := pick(d, "x", "y")
		return pick[kube.Object](d, d.limit(), d.limit(), bound(name), csiDisk(name, pick(d, "1", "2")))
	case n < 9:
		return d.node()
	case n < 27:
		return d.resident()
	case n < 33:
		return d.reservation()
	case n < 35:
		return namespace(pick(d, "default", "other"), pick(d, "team=x", ""))
	case n < 36:
		return pick[kube.Object](d, bound("data", some(d, 2, exclusive)...), disk("data", "", d.nodeSelector()))
	case n < 38:
		return &kube.PodDisruptionBudget{ObjectMeta: meta, Spec: kube.PodDisruptionBudgetSpec{Selector: selector(d.pods())}}
	case n < 39:
		return &kube.Service{ObjectMeta: meta}
	}
	meta.OwnerReferences = some(d, 2, kube.OwnerReference{Kind: kube.KindDeployment, Name: "top", UID: "top", Controller: new(true)})
	return &kube.Workload{TypeMeta: kube.TypeMeta{Kind: kube.KindReplicaSet}, ObjectMeta: meta}
}

func (d dice) cluster() []kube.Object {
	objects := []kube.Object{bound("data", some(d, 2, exclusive)...), disk("data", "", nil), d.node(), d.node(), d.node(), d.node()}
	objects = append(objects, bound("x"), bound("y"), csiDisk("x", "1"), csiDisk("y", "2"), d.limit(), d.limit())
	for range 6 + d.IntN(20) {
		objects = append(objects, d.object())
	}
	return objects
}
