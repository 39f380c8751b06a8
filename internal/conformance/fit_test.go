package conformance

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodeports"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodevolumelimits"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

// counterparts says which plugin must reject a node that we reject by a rule,
// and, where one plugin has several rules, with which message.
var counterparts = map[cluster.Rule]struct{ plugin, message string }{
	cluster.RuleSchedulingGates:      {plugin: names.SchedulingGates},
	cluster.RuleClaim:                {plugin: names.VolumeBinding},
	cluster.RuleClaimInUse:           {plugin: names.VolumeRestrictions},
	cluster.RuleCordoned:             {plugin: names.NodeUnschedulable},
	cluster.RuleNodeName:             {plugin: names.NodeName},
	cluster.RuleTaint:                {plugin: names.TaintToleration},
	cluster.RuleNodeAffinity:         {plugin: names.NodeAffinity},
	cluster.RuleHostPort:             {plugin: names.NodePorts},
	cluster.RuleResources:            {plugin: names.NodeResourcesFit},
	cluster.RuleVolumeAffinity:       {plugin: names.VolumeBinding},
	cluster.RuleVolumeZone:           {plugin: names.VolumeZone},
	cluster.RuleVolumeLimit:          {plugin: names.NodeVolumeLimits},
	cluster.RuleNominated:            {plugin: nomination},
	cluster.RuleSpread:               {plugin: names.PodTopologySpread},
	cluster.RulePodAffinity:          {names.InterPodAffinity, interpodaffinity.ErrReasonAffinityRulesNotMatch},
	cluster.RulePodAntiAffinity:      {names.InterPodAffinity, interpodaffinity.ErrReasonAntiAffinityRulesNotMatch},
	cluster.RuleExistingAntiAffinity: {names.InterPodAffinity, interpodaffinity.ErrReasonExistingAntiAffinityRulesNotMatch},
}

// nomination stands for the framework, where it rejects a node that every plugin accepts.
const nomination = "nominated pods"

// causes has, for each way in which a nominated pod can be in the way, the
// framework's words and ours.
var causes = map[string]string{
	nodeports.ErrReason: "host port",
	"Insufficient":      "too little",
	"Too many pods":     "too many pods",
	nodevolumelimits.ErrReasonMaxVolumeCountExceeded:            "too many volumes",
	podtopologyspread.ErrReasonConstraintsNotMatch:              "against topology spread",
	interpodaffinity.ErrReasonAntiAffinityRulesNotMatch:         "against pod anti-affinity",
	interpodaffinity.ErrReasonExistingAntiAffinityRulesNotMatch: "against another pod's",
}

func (w world) objects(t require.TestingT) (objects []kube.Object) {
	objects = appendAs[kube.Namespace](t, objects, w.Namespaces)
	objects = appendAs[kube.Node](t, objects, w.Nodes)
	objects = appendAs[kube.Pod](t, objects, w.Pods)
	objects = appendAs[kube.PersistentVolumeClaim](t, objects, w.Claims)
	objects = appendAs[kube.CSINode](t, objects, w.CSINodes)
	return appendAs[kube.PersistentVolume](t, objects, w.Volumes)
}

func appendAs[T any, P interface {
	*T
	kube.Object
}, S any](t require.TestingT, objects []kube.Object, theirs []S) []kube.Object {
	for _, o := range theirs {
		objects = append(objects, P(as[T](t, o)))
	}
	return objects
}

// shares count, by node, how a run's verdicts came about.
type shares struct {
	cases, nodes, fits int
	accepted, rejected map[string]int       // by plugin, where the pod or the node gave it something to judge
	decisive           map[cluster.Rule]int // the rule's plugin was the only one to reject
	causes             census               // of RuleNominated
}

func newShares() *shares {
	return &shares{accepted: map[string]int{}, rejected: map[string]int{}, decisive: map[cluster.Rule]int{}, causes: census{}}
}

// idle reports that a plugin's acceptance is not to be counted, as it had nothing to look at.
func idle(plugin string, pod *corev1.Pod, node *corev1.Node) bool {
	return plugin == names.VolumeRestrictions || plugin == names.NodeUnschedulable && !node.Spec.Unschedulable || plugin == names.NodeName && pod.Spec.NodeName == "" ||
		plugin == names.TaintToleration && len(node.Spec.Taints) == 0
}

// compare holds our verdict on each node but home against the plugins'.
func (n *shares) compare(t *rapid.T, s *scheduler, w world, pod *corev1.Pod, fit *cluster.Fit, home string) {
	n.cases++
	cycles, whole := s.start(pod), s.whole(pod)
	var fitting []string
	for _, info := range s.nodes {
		node := info.Node()
		verdict := fit.On(node.Name)
		if node.Name == home {
			require.Equal(t, cluster.RuleSameNode, verdict.Rule())
			continue
		}
		rejections := map[string]string{}
		for _, c := range cycles {
			if status := c.judge(info); !status.IsSuccess() {
				rejections[c.name] = status.Message()
				n.rejected[c.name]++
			} else if !idle(c.name, pod, node) {
				n.accepted[c.name]++
			}
		}
		if _, rejects := rejections[names.VolumeRestrictions]; !rejects && len(pod.Spec.Volumes) > 0 {
			n.accepted[names.VolumeRestrictions]++ // it accepts by skipping the pod
		}
		if len(rejections) == 0 {
			if status := whole(info); !status.IsSuccess() {
				rejections[nomination] = status.Reasons()[0]
			}
		}
		want := counterparts[verdict.Rule()]
		for theirs, ours := range causes {
			if verdict.Rule() == cluster.RuleNominated && strings.Contains(verdict.String(), "("+ours) {
				want.message = theirs
				n.causes[ours]++
			}
		}
		message, rejects := rejections[want.plugin]
		if agree := verdict.Fits() && len(rejections) == 0 || rejects && strings.Contains(message, want.message); !agree {
			t.Fatalf("on node %s we say %q and the plugins %v\npod: %s\ncluster: %s", node.Name, verdict, rejections, text(t, pod), text(t, w))
		}
		if n.nodes++; verdict.Fits() {
			n.fits, fitting = n.fits+1, append(fitting, node.Name)
		} else if len(rejections) == 1 || verdict.Rule() == cluster.RuleClaim { // the three volume plugins all mind a bad claim
			n.decisive[verdict.Rule()]++
		}
	}
	var listed []string
	for node := range fit.Nodes() {
		listed = append(listed, node.Name)
	}
	slices.Sort(fitting)
	require.Equal(t, fitting, listed)
}

// expectFair fails unless every rule had its say: a rejection hidden behind another proves little.
func (n *shares) expectFair(t *testing.T) {
	var b strings.Builder
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%d pod-and-cluster cases, %d verdicts, %d fit\nplugin\tjudged\taccepted\trejected\n", n.cases, n.nodes, n.fits)
	for _, plugin := range filters {
		yes, no := n.accepted[plugin], n.rejected[plugin]
		fmt.Fprintf(table, "%s\t%d\t%d%%\t%d%%\n", plugin, yes+no, 100*yes/max(yes+no, 1), 100*no/max(yes+no, 1))
		if plugin != names.SchedulingGates { // it rejects whenever it has something to judge
			assert.Greater(t, 20*min(yes, no), yes+no, "%s says the same in 95%% of cases", plugin)
		}
	}
	fmt.Fprintln(table, "\nrule\tdecided alone")
	for _, rule := range slices.Sorted(maps.Keys(counterparts)) {
		fmt.Fprintf(table, "%v\t%d\n", rule, n.decisive[rule])
		assert.Greater(t, 1000*n.decisive[rule], n.nodes, "%v decided too few verdicts", rule)
	}
	assert.Greater(t, 10*n.fits, n.nodes, "too few nodes fit")
	require.NoError(t, table.Flush())
	t.Log(b.String())
}

// Each generated cluster is asked about five pods.
func TestFit(t *testing.T) {
	s, n := newScheduler(t), newShares()
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		s.see(t, w)
		state := cluster.New(w.objects(t)...)
		for range 5 {
			pod := drawPod(t, "new", 4)
			switch below(t, 32) {
			case 25, 26, 27, 28:
				pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists})
			case 29, 30:
				pod.Spec.NodeName = anyName(t)
			case 31:
				pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "quota"}}
			}
			pod = created(t, pod)
			n.compare(t, s, w, pod, state.Fit(as[kube.Pod](t, pod)), "")
		}
	})
	n.expectFair(t)
}

// FitMove leaves the state as it is, and the plugins are shown the cluster as it will be.
func TestFitOfAReplacement(t *testing.T) {
	s, n := newScheduler(t), newShares()
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		successor := created(t, drawPod(t, "moving", 3))
		pod := successor.DeepCopy()
		pod.Spec.NodeName, pod.Status.Phase = pick(t, w.Nodes...).Name, corev1.PodRunning
		move := cluster.Move{Pod: as[kube.Pod](t, pod)}
		state := cluster.New(append(w.objects(t), move.Pod)...)
		successor.Name, successor.UID = "next", "next"

		s.see(t, w)
		n.compare(t, s, w, successor, state.FitMove(move), pod.Spec.NodeName)

		delete(pod.Labels, "hash") // as a surge releases it
		w.Pods, move.Stays = append(w.Pods, pod), as[kube.Pod](t, pod)
		s.see(t, w)
		n.compare(t, s, w, successor, state.FitMove(move), pod.Spec.NodeName)
	})
	census{"fit": n.fits, "rejected": n.nodes - n.fits}.expect(t, "fit", "rejected")
}

// A state that has answered queries, and so has built its indexes, must follow changes.
func TestFitAfterUpdates(t *testing.T) {
	s, n := newScheduler(t), newShares()
	rapid.Check(t, func(t *rapid.T) {
		before, after := drawWorld(t).objects(t), drawWorld(t)
		pod := created(t, drawPod(t, "new", 3))
		state := cluster.New(before...)
		fit := state.Fit(as[kube.Pod](t, pod))
		require.NotEmpty(t, fit.Summary())

		kept := map[kube.Key]bool{}
		for _, o := range rapid.Permutation(after.objects(t)).Draw(t, "updates") {
			state.Set(o)
			kept[o.Key()] = true
		}
		for _, o := range before {
			if !kept[o.Key()] {
				state.Delete(o)
			}
		}
		s.see(t, after)
		n.compare(t, s, after, pod, fit, "")
	})
	census{"fit": n.fits, "rejected": n.nodes - n.fits}.expect(t, "fit", "rejected")
}
