package cluster_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/migration/cluster"
)

func TestNominees(t *testing.T) {
	nominee := func(edits ...edit) objects { return objects{with(pod("db-0", "", nominatedTo("a")), edits...)} }
	big, apart, aloof := requests("cpu=4"), shuns(near("zone", "app=web")), shuns(near("zone", "app=none"))
	abroad := near("zone", "app=web")
	abroad.NamespaceSelector = selector("team=x")
	for _, c := range []struct {
		name    string
		cluster objects
		pod     []edit
		want    string
	}{
		{"equal priority", nominee(big), nil, "Nominated ok ok"},
		{"higher priority", nominee(big, ranked(1)), nil, "Nominated ok ok"},
		{"lower priority", nominee(big), []edit{ranked(1)}, "ok ok ok"},
		{"room for both", nominee(), nil, "ok ok ok"},
		{"a resource that the pod does not want", nominee(requests("memory=9Gi")), nil, "ok ok ok"},
		{"finished", nominee(big, finished), nil, "ok ok ok"},
		{"bound elsewhere", objects{pod("db-0", "b", big, nominatedTo("a"))}, nil, "ok Resources ok"},
		{"the pod itself", objects{pod("web-9", "", big, nominatedTo("a"))}, nil, "ok ok ok"},
		{"a Reservation keeps its room", append(nominee(requests("cpu=3")), reserve("r", pod("web", "a"))), nil, "ok ok ok"},
		{"unless the node is overcommitted", append(nominee(big), reserve("r", pod("web", "a"))), nil, "Nominated ok ok"},
		{"host port", nominee(listens("", "")), []edit{listens("", "")}, "Nominated ok ok"},
		{"anti-affinity, on that node only", nominee(), []edit{shuns(near("zone", "app=db"))}, "Nominated ok ok"},
		{"the nominee's anti-affinity", nominee(apart), []edit{aloof}, "Nominated ok ok"},
		{"which is skipped for a pod without such rules", nominee(apart), nil, "ok ok ok"},
		{"a missing Namespace", nominee(shuns(abroad)), []edit{aloof}, "Unknown ok ok"},
		{"no affinity to a nominee", nominee(), []edit{seeks(near("zone", "app=db"))}, "PodAffinity PodAffinity PodAffinity"},
		{"spread", nominee(), []edit{spreads("zone", "app")}, "Nominated ok ok"},
		{"a nominee can raise the minimum", append(nominee(), pod("db-1", "c")), []edit{spreads("zone", "app")}, "ok ok Spread"},
	} {
		assert.Equal(t, c.want, rules(threeNodes(c.cluster...).Fit(pod("web-9", "", c.pod...))), c.name)
	}
}

func TestANomineeCountsOnce(t *testing.T) {
	waiting := pod("db-0", "", requests("cpu=3"), nominatedTo("b"))
	s := threeNodes(waiting)
	large, small := s.Fit(pod("web-0", "", requests("cpu=2"))), s.Fit(pod("web-1", ""))
	assert.Equal(t, "kept for a nominated pod (too little cpu)", large.On("b").String())
	assert.Equal(t, "b", best(s.Fit(waiting)))
	assert.Equal(t, "ok ok ok", rules(s.FitMove(cluster.Move{Pod: waiting})))

	require.NoError(t, s.Assume(waiting, "b", "", now))
	assert.Equal(t, "ok Resources ok", rules(large))
	assert.Equal(t, "ok ok ok", rules(small))
	s.Forget(waiting)
	assert.Equal(t, "ok Nominated ok", rules(large))
}
