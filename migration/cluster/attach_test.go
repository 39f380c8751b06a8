package cluster_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/podmove/podmove/migration/kube"
)

func TestAttachLimits(t *testing.T) {
	const ebs = "ebs.csi.aws.com"
	inTree := func(name string) *kube.PersistentVolume {
		return with(disk(name, "", nil), func(v *kube.PersistentVolume) { v.Spec.AWSElasticBlockStore = &struct{}{} })
	}
	unbound := bound("y", func(c *claim) { c.Spec = kube.PersistentVolumeClaimSpec{StorageClassName: new("fast")} })
	storage := objects{bound("x"), csiDisk("x", "1"), bound("y"), csiDisk("y", "2"), attaches("a", "csi", 1)}
	other := pod("db-0", "a", mounts("y"))
	for _, c := range []struct {
		name    string
		cluster objects
		want    string
	}{
		{"the last place", nil, "ok ok ok"},
		{"full", objects{other}, "VolumeLimit ok ok"},
		{"another driver's limit", objects{other, attaches("a", ebs, 0)}, "ok ok ok"},
		{"one disk under two names", objects{other, csiDisk("y", "1")}, "ok ok ok"},
		{"nothing new on a node over its limit", objects{other, pod("db-1", "a", mounts("x"))}, "ok ok ok"},
		{"a finished pod", objects{with(other, finished)}, "ok ok ok"},
		{"an ephemeral volume", objects{pod("db-0", "a", volume(kube.Volume{Ephemeral: &struct{}{}})), bound("db-0-data"), csiDisk("db-0-data", "3")}, "VolumeLimit ok ok"},
		{"a nominee", objects{pod("db-0", "", mounts("y"), nominatedTo("a"))}, "Nominated ok ok"},
		{"another's Reservation", objects{reserve("r", other)}, "VolumeLimit ok ok"},
		{"its own Reservation", objects{reserve("r", pod("web", "a", mounts("y")))}, "ok ok ok"},
		{"an unbound claim may count", objects{other, unbound}, "Unknown ok ok"},
		{"but not far from the limit", objects{other, unbound, attaches("a", "csi", 2)}, "ok ok ok"},
		{"in-tree volumes may count", objects{other, inTree("x"), inTree("y"), attaches("a", ebs, 1)}, "Unknown ok ok"},
		{"but not for another driver", objects{other, inTree("y")}, "ok ok ok"},
	} {
		s := threeNodes(storage...)
		fit := s.Fit(pod("web-9", "", mounts("x"), mounts("x")))
		rules(fit) // what it has counted must not outlast the changes
		for _, obj := range c.cluster {
			s.Set(obj)
			rules(s.Fit(pod("job-0", "", mounts("x"))))
		}
		assert.Equal(t, c.want, rules(fit), c.name)
	}
}
