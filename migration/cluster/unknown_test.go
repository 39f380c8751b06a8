package cluster_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

const nameLabel = "kubernetes.io/metadata.name"

// within is a term on the host, over the namespaces that a selector matches.
func within(namespaces, pods string) kube.PodAffinityTerm {
	t := near("host", pods)
	t.NamespaceSelector = selector(namespaces)
	return t
}

func TestAMissingNamespaceHasOnlyItsName(t *testing.T) {
	db := pod("db-0", "a", inNamespace("data"))
	guard := func(namespaces string) *kube.Pod { return with(db, shuns(within(namespaces, "app=web"))) }
	for name, c := range map[string]struct {
		cluster objects
		pod     []edit
		want    string
	}{
		"shunned by name":         {objects{db}, []edit{shuns(within(nameLabel+"=data", "app=db"))}, "PodAntiAffinity ok ok"},
		"an object without label": {objects{db, namespace("data", "")}, []edit{shuns(within(nameLabel+"=data", "app=db"))}, "PodAntiAffinity ok ok"},
		"shunned by label":        {objects{db}, []edit{shuns(within("team=x", "app=db"))}, "Unknown ok ok"},
		"the name rules it out":   {objects{db}, []edit{shuns(within("team=x,"+nameLabel+" in (shop,lab)", "app=db"))}, "ok ok ok"},
		"no such pod there":       {objects{db}, []edit{shuns(within("team=x", "app=cache"))}, "ok ok ok"},
		"sought by name":          {objects{db}, []edit{seeks(within(nameLabel+"=data", "app=db"))}, "ok PodAffinity PodAffinity"},
		"sought by label":         {objects{db}, []edit{seeks(within("team=x", "app=db"))}, "Unknown PodAffinity PodAffinity"},
		"perhaps the first":       {objects{db, namespace("default", "team=x")}, []edit{seeks(within("team=x", "app"))}, "Unknown Unknown Unknown"},
		"guarded by name":         {objects{guard(nameLabel + "=default")}, nil, "ExistingAntiAffinity ok ok"},
		"another name":            {objects{guard(nameLabel + "=shop")}, nil, "ok ok ok"},
		"guarded by label":        {objects{guard("team=x")}, nil, "Unknown ok ok"},
		"guarded by its absence":  {objects{guard("!team")}, nil, "Unknown ok ok"},
		"the labels are known":    {objects{guard("team=x"), namespace("default", "")}, nil, "ok ok ok"},
	} {
		assert.Equal(t, c.want, rules(threeNodes(c.cluster...).Fit(pod("web-0", "", c.pod...))), name)
	}
	assert.Equal(t, "unknown (against another pod's anti-affinity over host, or not: a Namespace object is missing)",
		threeNodes(guard("team=x")).Fit(pod("web-0", "")).On("a").String())
}

func TestAReservationInDoubtMakesItsMoveUnknown(t *testing.T) {
	apart := within("team=x", "app=web")
	apart.TopologyKey = "zone"
	p := pod("web-0", "a", shuns(apart))
	assert.Equal(t, "SameNode ok ok", rules(threeNodes(p).FitMove(cluster.Move{Pod: p})))
	assert.Equal(t, "SameNode Unknown ok", rules(threeNodes(p).FitMove(cluster.Move{Pod: p, Reserved: true})))
}

func TestNoNamespaceOverturnsAVerdict(t *testing.T) {
	settled := 0
	forAll(t, 2, func(t *rapid.T, d dice, s *cluster.State) {
		s.Delete(namespace("default", ""))
		s.Delete(namespace("other", ""))
		term := within(pick(d, "team=x", "team,"+nameLabel+"=other", nameLabel+"=default"), d.pods())
		f, before := s.Fit(pod("web-9", "", pick(d, seeks(term), shuns(term), shuns(d.term())))), map[string]cluster.Verdict{}
		for n, v := range f.All() {
			before[n.Name] = v
		}
		for i := range 4 {
			s.Set(namespace("default", pick2(i, "team=x", "")))
			s.Set(namespace("other", pick2(i/2, "team=x", "")))
			for n, v := range f.All() {
				require.False(t, v.Unknown())
				if before[n.Name].Unknown() {
					settled++
				} else {
					require.Equal(t, before[n.Name].Fits(), v.Fits(), n.Name)
				}
			}
		}
	})
	assert.Greater(t, settled, 40)
}

func TestKoordinatorsOtherPluginsAreUnknown(t *testing.T) {
	for _, mark := range []edit{
		labelled("pod-group.scheduling.sigs.k8s.io=crew"),
		annotated("scheduling.koordinator.sh/resource-spec", `{"requiredCPUBindPolicy": "FullPCPUsOnly"}`),
	} {
		p := pod("web-0", "a", mark)
		s := threeNodes(p, node("c", "", cordoned))
		assert.Equal(t, "Unknown Unknown Cordoned", rules(s.Fit(p.Successor())))
		assert.Equal(t, "SameNode Unknown Cordoned", rules(s.FitMove(cluster.Move{Pod: p, Reserved: true})))
	}
}
