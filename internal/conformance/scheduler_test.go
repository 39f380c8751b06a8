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
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
)

// filters are the plugins of the default profile that can reject a node, in its
// order. NodeVolumeLimits and DynamicResources, which we do not model, are left out.
var filters = []string{
	names.SchedulingGates, names.NodeUnschedulable, names.NodeName, names.TaintToleration, names.NodeAffinity, names.NodePorts,
	names.NodeResourcesFit, names.VolumeRestrictions, names.VolumeBinding, names.VolumeZone, names.PodTopologySpread, names.InterPodAffinity,
}

// A scheduler is kube-scheduler's filter plugins, with their default arguments
// and feature gates, over a cluster that the test sets.
type scheduler struct {
	plugins   []fwk.Plugin
	snapshot  *cache.Snapshot
	informers informers.SharedInformerFactory // never started
	nodes     []fwk.NodeInfo
}

func newScheduler(tb testing.TB) *scheduler {
	metrics.Register()
	client := fake.NewClientset()
	s := &scheduler{snapshot: cache.NewEmptySnapshot(), informers: informers.NewSharedInformerFactory(client, 0)}
	handle, err := frameworkruntime.NewFramework(tb.Context(), nil, nil, frameworkruntime.WithClientSet(client),
		frameworkruntime.WithInformerFactory(s.informers), frameworkruntime.WithSnapshotSharedLister(s.snapshot), frameworkruntime.WithParallelism(1))
	require.NoError(tb, err)
	config, err := latest.Default()
	require.NoError(tb, err)
	args := map[string]runtime.Object{}
	for _, c := range config.Profiles[0].PluginConfig {
		args[c.Name] = c.Args
	}
	registry := plugins.NewInTreeRegistry()
	for _, name := range filters {
		plugin, err := registry[name](tb.Context(), args[name], handle)
		require.NoError(tb, err)
		s.plugins = append(s.plugins, plugin)
	}
	return s
}

func fill[T any](t require.TestingT, informer toolscache.SharedIndexInformer, objects []T) {
	list := make([]any, len(objects))
	for i, o := range objects {
		list[i] = o
	}
	require.NoError(t, informer.GetStore().Replace(list, ""))
}

func (s *scheduler) see(t require.TestingT, w world) {
	// The scheduler's informer asks the API server to leave finished pods out.
	*s.snapshot = *cache.NewSnapshot(slices.DeleteFunc(slices.Clone(w.Pods), func(p *corev1.Pod) bool {
		return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
	}), w.Nodes)
	core := s.informers.Core().V1()
	fill(t, core.Namespaces().Informer(), w.Namespaces)
	fill(t, core.PersistentVolumeClaims().Informer(), w.Claims)
	fill(t, core.PersistentVolumes().Informer(), w.Volumes)
	var err error
	s.nodes, err = s.snapshot.NodeInfos().List()
	require.NoError(t, err)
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
