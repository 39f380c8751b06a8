package cluster_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

type objects = []kube.Object

// threeNodes holds a and b in zone 1, c in zone 2, and more objects, which may replace them.
func threeNodes(more ...kube.Object) *cluster.State {
	return cluster.New(append(objects{node("a", "zone=1"), node("b", "zone=1"), node("c", "zone=2")}, more...)...)
}

func TestRules(t *testing.T) {
	const zone, oldZone = "topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"
	spec := func(f func(*kube.PodSpec)) edit { return func(p *kube.Pod) { f(&p.Spec) } }
	tolerant := spec(func(s *kube.PodSpec) { s.Tolerations = []kube.Toleration{{Operator: kube.TolerationOpExists}} })
	initial := func(restart string) edit {
		return spec(func(s *kube.PodSpec) {
			s.InitContainers = []kube.Container{{RestartPolicy: restart, Ports: []kube.ContainerPort{{HostPort: 80}}, Resources: kube.ResourceRequirements{Requests: resources("cpu=3")}}}
		})
	}
	across := func(namespaces string, listed ...string) kube.PodAffinityTerm {
		t := near("host", "app=db")
		if t.Namespaces = listed; listed == nil {
			t.NamespaceSelector = selector(namespaces)
		}
		return t
	}
	abroad := objects{pod("db-0", "a"), pod("db-1", "b", inNamespace("other")), namespace("other", "team=x"), namespace("default", "")}
	flawed := &kube.LabelSelector{MatchExpressions: []kube.LabelSelectorRequirement{{Key: "app", Operator: "Near"}}}
	anywhere, ephemeral := disk("data", "", nil), volume(kube.Volume{Ephemeral: &struct{}{}})
	ownedBy := func(uid string) func(*claim) {
		return func(c *claim) {
			c.Spec.VolumeName, c.OwnerReferences = "data", []kube.OwnerReference{{UID: uid, Controller: new(true)}}
		}
	}
	for _, c := range []struct {
		name    string
		cluster objects
		pod     []edit
		want    string
	}{
		{"cordon and taint", objects{node("a", "", cordoned), node("b", "", tainted)}, nil, "Cordoned Taint ok"},
		{"tolerated", objects{node("a", "", cordoned), node("b", "", tainted)}, []edit{tolerant}, "ok ok ok"},
		{"node name", nil, []edit{spec(func(s *kube.PodSpec) { s.NodeName = "b" })}, "NodeName ok NodeName"},
		{"node selector", nil, []edit{spec(func(s *kube.PodSpec) { s.NodeSelector = pairs("zone=2") })}, "NodeAffinity NodeAffinity ok"},
		{"invalid node affinity", nil, []edit{confined(nodesWith("zone", "Gt", "x"))}, "NodeAffinity NodeAffinity NodeAffinity"},
		{"two nodes excluded", nil, []edit{confined(affinity.ExcludeNodes(nil, "a", "c"))}, "NodeAffinity ok NodeAffinity"},
		{"gate", nil, []edit{spec(func(s *kube.PodSpec) { s.SchedulingGates = []kube.PodSchedulingGate{{Name: "g"}} })}, "SchedulingGates SchedulingGates SchedulingGates"},
		{"device claim", objects{node("a", "", cordoned)}, []edit{spec(func(s *kube.PodSpec) { s.ResourceClaims = []kube.PodResourceClaim{{Name: "gpu"}} })}, "Cordoned Unknown Unknown"},

		{"terminating pods count, finished ones do not", objects{pod("db-0", "a", terminating), pod("db-1", "b", finished)}, []edit{requests("cpu=4")}, "Resources ok ok"},
		{"slots", objects{node("a", "", offers("cpu=4 pods=1")), pod("db-0", "a"), node("b", "", offers("cpu=4"))}, []edit{requests("")}, "Resources Resources ok"},
		{"what is not requested may be overcommitted", objects{pod("db-0", "a", requests("memory=9Gi"))}, nil, "ok ok ok"},
		{"extended resources", objects{node("a", "", offers("pods=1 x.io/b=1 x.io/a=1 hugepages-2Mi=2Mi"))}, []edit{requests("x.io/a=1 x.io/b=1 hugepages-2Mi=2Mi uncounted=1")}, "ok Resources Resources"},
		{"init container", objects{pod("db-0", "a"), pod("db-1", "b", requests("cpu=2"))}, []edit{initial("")}, "ok Resources ok"},
		{"sidecar", objects{pod("db-0", "a"), pod("db-1", "b", listens("", ""))}, []edit{initial("Always")}, "Resources HostPort ok"},
		{"huge and negative requests make no room", objects{pod("db-0", "a", requests("cpu=9E")), pod("db-1", "a", requests("cpu=9E")), pod("db-2", "b", requests("cpu=-9"))}, []edit{requests("cpu=5")}, "Resources Resources Resources"},
		{"host ports", objects{pod("db-0", "a", listens("", "TCP")), pod("db-1", "b", listens("", "UDP")), pod("db-2", "c", listens("::", ""))}, []edit{listens("10.0.0.1", "")}, "HostPort ok ok"},

		{"affinity", objects{pod("db-0", "a")}, []edit{seeks(near("zone", "app=db"))}, "ok ok PodAffinity"},
		{"one pod must match all terms", objects{pod("db-0", "a"), pod("x-0", "a")}, []edit{seeks(near("zone", "app=db"), near("zone", "app=x"))}, "PodAffinity PodAffinity PodAffinity"},
		{"first of its kind", objects{node("a", "")}, []edit{seeks(near("zone", "app=web"))}, "PodAffinity ok ok"},
		{"second of its kind", objects{pod("web-0", "c")}, []edit{seeks(near("zone", "app=web"))}, "PodAffinity PodAffinity ok"},
		{"anti-affinity", abroad, []edit{shuns(near("host", "app=db"))}, "PodAntiAffinity ok ok"},
		{"listed namespaces", abroad, []edit{shuns(across("", "other", "other"))}, "ok PodAntiAffinity ok"},
		{"selected namespaces", abroad, []edit{shuns(across("team=x"))}, "ok PodAntiAffinity ok"},
		{"all namespaces", abroad, []edit{shuns(across(""))}, "PodAntiAffinity PodAntiAffinity ok"},
		{"symmetry", objects{pod("db-0", "a", shuns(near("zone", "app=web")))}, nil, "ExistingAntiAffinity ExistingAntiAffinity ok"},
		{"invalid term", nil, []edit{shuns(kube.PodAffinityTerm{LabelSelector: flawed})}, "Invalid Invalid Invalid"},

		{"spread", objects{pod("web-0", "a"), pod("web-1", "c", terminating)}, []edit{spreads("zone", "app=web")}, "Spread Spread ok"},
		{"spread, level", objects{pod("web-0", "a"), pod("web-1", "c")}, []edit{spreads("zone", "app=web")}, "ok ok ok"},
		{"spread, too few domains", objects{pod("web-0", "a"), pod("web-1", "c")}, []edit{spreads("zone", "app=web", func(c *constraint) { c.MinDomains = new(int32(3)) })}, "Spread Spread Spread"},
		{"spread, no key", objects{node("c", ""), pod("web-0", "a")}, []edit{spreads("zone", "app=web")}, "ok ok Spread"},
		{"spread honours affinity", objects{pod("web-0", "a")}, []edit{spreads("zone", "app=web"), confined(nodesWith("zone", "In", "1"))}, "ok ok NodeAffinity"},
		{"spread ignores affinity", objects{pod("web-0", "a")}, []edit{spreads("zone", "app=web", func(c *constraint) { c.NodeAffinityPolicy = "Ignore" }), confined(nodesWith("zone", "In", "1"))}, "Spread Spread NodeAffinity"},
		{"spread by own labels", objects{pod("web-0", "a"), pod("db-0", "b")}, []edit{spreads("host", "", func(c *constraint) { c.MatchLabelKeys = []string{"app", "absent"} })}, "Spread ok ok"},
		{"an empty spread selector counts nothing", objects{pod("web-0", "a")}, []edit{spreads("host", "")}, "ok ok ok"},
		{"soft spread", objects{pod("web-0", "a")}, []edit{spreads("host", "app", func(c *constraint) { c.WhenUnsatisfiable = kube.ScheduleAnyway })}, "ok ok ok"},
		{"invalid spread", nil, []edit{spreads("host", "", func(c *constraint) { c.LabelSelector = flawed })}, "Invalid Invalid Invalid"},

		{"volume affinity", objects{bound("data"), disk("data", "", nodesWith("zone", "In", "2"))}, []edit{mounts("data")}, "VolumeAffinity VolumeAffinity ok"},
		{"a volume sees no node names", objects{bound("data"), disk("data", "", affinity.OnlyNodes(nil, "a"))}, []edit{mounts("data")}, "ok ok ok"},
		{"volume zone", objects{bound("data"), disk("data", oldZone+"=x__y", nil), node("a", zone+"=y"), node("b", oldZone+"=z "+zone+"=y")}, []edit{mounts("data")}, "ok VolumeZone ok"},
		{"claim in use", objects{bound("data", exclusive), anywhere, pod("db-0", "a", mounts("data"))}, []edit{mounts("data")}, "ClaimInUse ClaimInUse ClaimInUse"},
		{"ephemeral volume", objects{bound("web-9-data", ownedBy("web-9")), anywhere}, []edit{ephemeral}, "ok ok ok"},
		{"another's ephemeral volume", objects{bound("web-9-data", ownedBy("db-0")), anywhere}, []edit{ephemeral}, "Claim Claim Claim"},
		{"inline disk", nil, []edit{volume(kube.Volume{ISCSI: &struct{}{}})}, "Unknown Unknown Unknown"},
	} {
		assert.Equal(t, c.want, rules(threeNodes(c.cluster...).Fit(pod("web-9", "", c.pod...))), c.name)
	}
}

func TestClaims(t *testing.T) {
	for want, c := range map[string]*claim{
		"claim data is missing":                    nil,
		"claim data names the missing volume data": bound("data"),
		"claim data has lost its volume":           bound("data", func(c *claim) { c.Status.Phase = "Lost" }),
		"claim data is being deleted":              bound("data", func(c *claim) { c.DeletionTimestamp = kube.At(now) }),
		"claim data is not bound":                  bound("data", func(c *claim) { c.Status.Phase = "Pending" }),
		"unknown (the binding of claim data is not modelled)": bound("data", func(c *claim) {
			c.Spec = kube.PersistentVolumeClaimSpec{StorageClassName: new("fast")}
		}),
	} {
		assert.Equal(t, want, threeNodes(c).Fit(pod("web-0", "", mounts("data"))).On("a").String())
	}
}

func TestAPodBlocksItsOwnReservation(t *testing.T) {
	apart := shuns(near("zone", "app=web"))
	p := pod("web-0", "a", apart)
	s := threeNodes(node("d", "zone=3"), p, pod("web-1", "c", apart), pod("web-2", "d", apart))
	reserved := s.FitMove(cluster.Move{Pod: p, Reserved: true})
	assert.Equal(t, "SameNode OwnReservation PodAntiAffinity PodAntiAffinity", rules(reserved))
	assert.Equal(t, "closed to the pod's Reservation while the pod runs (against pod anti-affinity over zone)", reserved.On("b").String())
	assert.Equal(t, "SameNode ok PodAntiAffinity PodAntiAffinity", rules(s.FitMove(cluster.Move{Pod: p})))
	assert.Equal(t, "SameNode PodAntiAffinity PodAntiAffinity PodAntiAffinity", rules(s.FitMove(cluster.Move{Pod: p, Stays: p})))
}

func TestReservedMoves(t *testing.T) {
	bare := func(p *kube.Pod) { p.OwnerReferences = nil }
	for _, c := range []struct {
		name    string
		cluster objects
		pod     []edit
		want    string
	}{
		{"a sibling's room is no room for another Reservation", objects{reserve("r", pod("web-1", "b", requests("cpu=4")))}, nil, "SameNode Resources ok"},
		{"a claim for one pod", objects{bound("data", exclusive), disk("data", "", nil)}, []edit{mounts("data"), bare}, "SameNode OwnReservation OwnReservation"},
		{"the pod's wish is for any Reservation", nil, []edit{wishes("{}")}, "SameNode ok ok"},
		{"the pod's wish is for a zone", nil, []edit{wishes(`{"reservationSelector":{"zone":"2"}}`)}, "SameNode Reservation ok"},
		{"the replacement gets a new volume", nil, []edit{volume(kube.Volume{Ephemeral: &struct{}{}})}, "SameNode Unknown Unknown"},
	} {
		p := pod("web-0", "a", c.pod...)
		assert.Equal(t, c.want, rules(threeNodes(append(c.cluster, p)...).FitMove(cluster.Move{Pod: p, Reserved: true})), c.name)
	}
}

func TestAPodOnAMissingNodeHoldsNoClaim(t *testing.T) {
	p := pod("web-0", "gone", mounts("lone"))
	s := threeNodes(p, bound("lone", exclusive), disk("lone", "", nil))
	assert.Equal(t, "ok ok ok", rules(s.FitMove(cluster.Move{Pod: p})))
}

func TestAZonalVolumeInAFullZone(t *testing.T) {
	p := pod("web-0", "a", mounts("data"))
	s := threeNodes(p, bound("data"), disk("data", "", nodesWith("zone", "In", "1")), pod("db-0", "b", requests("cpu=4")))
	assert.Equal(t, "0/3 nodes: 1 the pod's own node, 1 too little cpu, 1 outside the node affinity of volume data", s.FitMove(cluster.Move{Pod: p}).Summary())
}

func TestAnEmptiedNodeIsStillADomain(t *testing.T) {
	for want, policy := range map[string][]func(*constraint){"SameNode Spread Spread": nil, "SameNode ok ok": {honoursTaints}} {
		p := pod("web-0", "a", spreads("host", "app=web", policy...))
		s := threeNodes(node("a", "", cordoned, tainted), p, pod("web-1", "b"), pod("web-2", "c"))
		assert.Equal(t, want, rules(s.FitMove(cluster.Move{Pod: p})))
	}
}

func TestSummaryIsBounded(t *testing.T) {
	s := cluster.New(node("free", ""), node("full-0", "", offers("")), node("full-1", "", offers("")))
	for i := range 12 {
		s.Set(node(fmt.Sprint("n", i), "", func(n *kube.Node) { n.Spec.Taints = []kube.Taint{{Key: n.Name, Effect: "NoExecute"}} }))
	}
	assert.Regexp(t, `^1/15 nodes: 2 too many pods(, 1 untolerated taint n\d+){9}, 3 for other reasons$`, s.Fit(pod("web-0", "")).Summary())
	assert.Equal(t, "0/0 nodes", cluster.New().Fit(pod("web-0", "")).Summary())
}

func TestNodesFromWrapsAround(t *testing.T) {
	s := threeNodes(node("bb", "", cordoned))
	f := s.Fit(pod("web-0", ""))
	assert.Equal(t, []string{"b", "c", "a"}, names(f.NodesFrom("b")))
	assert.Equal(t, []string{"c", "a", "b"}, names(f.NodesFrom("ba")))
	assert.Equal(t, []string{"a", "b", "c"}, names(f.NodesFrom("z")))

	f = s.Fit(pod("web-0", "", volume(kube.Volume{RBD: &struct{}{}})))
	assert.Empty(t, names(f.Nodes()))
	for n, v := range f.Possible("bb") {
		assert.Equal(t, "c", n.Name)
		assert.True(t, v.Unknown())
		break
	}
}

func TestAFitFollowsTheState(t *testing.T) {
	s := threeNodes()
	var got []string
	for n := range s.Fit(pod("web-9", "", shuns(near("zone", "app=web")))).Nodes() {
		got = append(got, n.Name)
		s.Set(pod("web-"+n.Name, n.Name))
	}
	assert.Equal(t, []string{"a", "c"}, got)
}

func TestBest(t *testing.T) {
	s := threeNodes(pod("db-0", "a"), node("d", "", cordoned))
	f := s.Fit(pod("web-0", "", func(p *kube.Pod) { p.Spec.Tolerations = []kube.Toleration{{Operator: "Exists"}} }))
	for _, step := range []struct {
		set  kube.Object
		want string
	}{
		{nil, "b"},
		{pod("db-1", "b", requests("")), "c"},
		{pod("db-2", "c", requests("memory=3Gi")), "b"},
		{reserve("later", pod("web-1", "a"), ordered("2")), "a"},
		{reserve("earlier", pod("web-1", "c"), ordered("1")), "c"},
		{node("c", "", offers("")), "a"},
	} {
		s.Set(step.set)
		assert.Equal(t, step.want, best(f))
	}
	assert.Empty(t, best(s.Fit(pod("web-0", "", requests("cpu=9")))))
}

func TestAnOrderedReservationDrawsAPodThatWillNotTakeIt(t *testing.T) {
	like := pod("web", "c", requests(""))
	for want, r := range map[string]*room{"c": reserve("r", like, ordered("1")), "a": reserve("r", like)} {
		f := threeNodes(r).Fit(pod("web-0", "", requests("")))
		assert.Equal(t, want, best(f))
		assert.Nil(t, f.Nominate("c"))
	}
}

func TestNothingFitsWithoutAPod(t *testing.T) {
	s := threeNodes()
	for _, f := range []*cluster.Fit{s.Fit(nil), s.FitReservation(nil), s.FitMove(cluster.Move{Reserved: true})} {
		assert.Equal(t, "Invalid Invalid Invalid", rules(f))
		assert.Equal(t, cluster.RuleMissingNode, f.On("z").Rule())
		assert.Nil(t, f.Best())
	}
	assert.Equal(t, "Rule(200)", cluster.Rule(200).String())
}
