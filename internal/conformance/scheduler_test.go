package conformance

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	toolscache "k8s.io/client-go/tools/cache"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodevolumelimits"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
)

// filters are the plugins of the default profile that can reject a node, in its
// order. DynamicResources, which we do not model, is left out.
var filters = []string{
	names.SchedulingGates, names.NodeUnschedulable, names.NodeName, names.TaintToleration, names.NodeAffinity, names.NodePorts,
	names.NodeResourcesFit, names.VolumeRestrictions, names.NodeVolumeLimits, names.VolumeBinding, names.VolumeZone,
	names.PodTopologySpread, names.InterPodAffinity,
}

// A scheduler is kube-scheduler's filter plugins, with their default arguments
// and feature gates, over a cluster that the test sets.
type scheduler struct {
	framework framework.Framework // runs them together
	plugins   []fwk.Plugin        // each by itself
	nominees  nominees
	snapshot  *cache.Snapshot
	informers informers.SharedInformerFactory // never started
	nodes     []fwk.NodeInfo
}

func newScheduler(tb testing.TB) *scheduler {
	metrics.Register()
	client := fake.NewClientset()
	s := &scheduler{snapshot: cache.NewEmptySnapshot(), informers: informers.NewSharedInformerFactory(client, 0)}
	defaults, err := latest.Default()
	require.NoError(tb, err)
	profile, args := &defaults.Profiles[0], map[string]runtime.Object{}
	for _, c := range profile.PluginConfig {
		args[c.Name] = c.Args
	}
	profile.Plugins.MultiPoint.Enabled = slices.DeleteFunc(profile.Plugins.MultiPoint.Enabled, func(p config.Plugin) bool {
		return !slices.Contains(filters, p.Name) && p.Name != names.PrioritySort && p.Name != names.DefaultBinder
	})
	registry := plugins.NewInTreeRegistry()
	s.framework, err = frameworkruntime.NewFramework(tb.Context(), registry, profile, frameworkruntime.WithClientSet(client),
		frameworkruntime.WithInformerFactory(s.informers), frameworkruntime.WithSnapshotSharedLister(s.snapshot), frameworkruntime.WithParallelism(1),
		frameworkruntime.WithSharedCSIManager(nodevolumelimits.NewCSIManager(s.informers.Storage().V1().CSINodes().Lister())),
		frameworkruntime.WithPodNominator(&s.nominees))
	require.NoError(tb, err)
	for _, name := range filters {
		plugin, err := registry[name](tb.Context(), args[name], s.framework)
		require.NoError(tb, err)
		s.plugins = append(s.plugins, plugin)
	}
	return s
}

// nominees stands in for the scheduling queue.
type nominees struct {
	fwk.PodNominator
	byNode map[string][]fwk.PodInfo
}

func (n *nominees) NominatedPodsForNode(node string) []fwk.PodInfo { return n.byNode[node] }

func fill[T any](t require.TestingT, informer toolscache.SharedIndexInformer, objects []T) {
	list := make([]any, len(objects))
	for i, o := range objects {
		list[i] = o
	}
	require.NoError(t, informer.GetStore().Replace(list, ""))
}

func (s *scheduler) see(t require.TestingT, w world) {
	// The scheduler's informer asks the API server to leave finished pods out.
	var bound []*corev1.Pod
	s.nominees.byNode = map[string][]fwk.PodInfo{}
	for _, p := range w.Pods {
		switch node := p.Status.NominatedNodeName; {
		case p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed:
		case p.Spec.NodeName != "":
			bound = append(bound, p)
		case node != "":
			info, err := framework.NewPodInfo(p)
			require.NoError(t, err)
			s.nominees.byNode[node] = append(s.nominees.byNode[node], info)
		}
	}
	*s.snapshot = *cache.NewSnapshot(bound, w.Nodes)
	core := s.informers.Core().V1()
	fill(t, core.Namespaces().Informer(), w.Namespaces)
	fill(t, core.PersistentVolumeClaims().Informer(), w.Claims)
	fill(t, core.PersistentVolumes().Informer(), w.Volumes)
	fill(t, s.informers.Storage().V1().CSINodes().Informer(), w.CSINodes)
	fill(t, s.informers.Storage().V1().StorageClasses().Informer(), w.Classes)
	var err error
	s.nodes, err = s.snapshot.NodeInfos().List()
	require.NoError(t, err)
}

// whole returns the framework's own judgement of a node, nominated pods included.
// It is for nodes that no plugin rejects by itself.
func (s *scheduler) whole(pod *corev1.Pod) func(fwk.NodeInfo) *fwk.Status {
	state := framework.NewCycleState()
	_, before, _ := s.framework.RunPreFilterPlugins(context.Background(), state, pod)
	return func(node fwk.NodeInfo) *fwk.Status {
		if !before.IsSuccess() {
			return before
		}
		return s.framework.RunFilterPluginsWithNominatedPods(context.Background(), state, pod, node)
	}
}

// A cycle is one plugin's part in scheduling one pod, after its PreFilter.
type cycle struct {
	name   string
	pod    *corev1.Pod
	filter fwk.FilterPlugin
	state  fwk.CycleState
	before *fwk.Status
	only   *fwk.PreFilterResult
}

// start returns a cycle for each plugin that has something to say about the pod.
func (s *scheduler) start(pod *corev1.Pod) (cycles []cycle) {
	state := framework.NewCycleState()
	for _, plugin := range s.plugins {
		c := cycle{name: plugin.Name(), pod: pod, state: state}
		c.filter, _ = plugin.(fwk.FilterPlugin)
		switch p := plugin.(type) {
		case fwk.PreEnqueuePlugin:
			c.before = p.PreEnqueue(context.Background(), pod)
		case fwk.PreFilterPlugin:
			c.only, c.before = p.PreFilter(context.Background(), state, pod, s.nodes)
		}
		if !c.before.IsSkip() {
			cycles = append(cycles, c)
		}
	}
	return cycles
}

var notNamed = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "PreFilter did not name the node")

func (c *cycle) judge(node fwk.NodeInfo) *fwk.Status {
	switch {
	case !c.before.IsSuccess() || c.filter == nil:
		return c.before
	case !c.only.AllNodes() && !c.only.NodeNames.Has(node.Node().Name):
		return notNamed
	}
	return c.filter.Filter(context.Background(), c.state, c.pod, node)
}
