package cluster_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmove/podmove/internal/fixture"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

func TestTheReplacementIsForeseenFromPodAndTemplate(t *testing.T) {
	for template, want := range map[string]struct{ cpu, summary string }{
		`{}`: {"600m", "2/3"},
		`{"containers": [{"name": "NAME", "resources": {"requests": {"cpu": "1m"}, "limits": {"cpu": 99}}}]}`: {"600m", "2/3"},
		`{"containers": [{"name": "extra", "resources": {"limits": {"cpu": 1}}}]}`:                            {"1600m", "2/3"},
		`{"initContainers": [{"name": "first", "resources": {"requests": {"cpu": 99}}}]}`:                     {"99", "0/3"},
		`{"nodeSelector": {"kubernetes.io/hostname": "` + fixture.NodeName(2) + `"}}`:                         {"600m", "1/3"},
		`{"nodeName": "` + fixture.NodeName(0) + `"}`:                                                         {"600m", "0/3"},
	} {
		c := fixture.Shape{Nodes: 3, Pods: 1}.Build()
		pod, set := c.Pods[0], *c.ReplicaSets[0]
		set.Spec.Template = kube.PodTemplateSpec{}
		require.NoError(t, json.Unmarshal([]byte(template), &set.Spec.Template.Spec))
		if own := set.Spec.Template.Spec.Containers; own != nil && own[0].Name == "NAME" {
			own[0].Name = pod.Spec.Containers[1].Name
		}
		state := cluster.New(c.Objects()...)
		require.Same(t, pod, state.Recreated(pod))
		state.Set(&set)

		next := state.Recreated(pod)
		assert.Equal(t, want.cpu, next.Requests()[kube.ResourceCPU].String(), template)
		assert.Equal(t, want.summary, state.FitMove(cluster.Move{Pod: pod}).Summary()[:3], template)
		assert.Equal(t, "600m", pod.Requests()[kube.ResourceCPU].String())
	}
}
