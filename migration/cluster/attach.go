package cluster

import (
	"slices"

	"github.com/podmove/podmove/migration/kube"
)

// A disk is a volume that may count against a CSI driver's limit on a node.
type disk struct {
	driver string // or anyDriver
	id     string // equal for two mounts of one disk
	vague  bool   // it counts once or not at all, by facts that the State lacks
}

// anyDriver stands for the driver of a volume that is yet to be made.
const anyDriver = ""

// attachments are the disks of the pods on one node.
type attachments struct {
	storage     uint64 // the State's, when they were counted
	drivers     []kube.CSINodeDriver
	ids         map[string]int32
	sure, vague map[string]int32 // by driver
}

// restock notes that an object has come or gone, if attachments rest on it.
func (s *State) restock(obj kube.Object, delta int) {
	switch obj.(type) {
	case *kube.CSINode:
		s.csiNodes += delta
		s.storage++
	case *kube.PersistentVolume, *kube.PersistentVolumeClaim:
		s.storage++
	}
}

// appendDisks enters a pod's disks in a, and appends those that are new to it.
func (s *State) appendDisks(fresh []disk, a *attachments, p *kube.Pod) []disk {
	for i := range p.Spec.Volumes {
		d := s.diskOf(p, &p.Spec.Volumes[i])
		if d.id == "" || bump(&a.ids, d.id, +1) > 1 {
			continue
		}
		if fresh = append(fresh, d); d.vague {
			bump(&a.vague, d.driver, +1)
		} else {
			bump(&a.sure, d.driver, +1)
		}
	}
	return fresh
}

// diskOf returns the zero disk for a volume that no limit counts. No driver's name
// starts with a slash, so the ID of a vague disk is never that of a sure one.
func (s *State) diskOf(p *kube.Pod, v *kube.Volume) disk {
	var claim *kube.PersistentVolumeClaim
	switch {
	case v.PersistentVolumeClaim != nil:
		claim = s.Claim(p.Namespace, v.PersistentVolumeClaim.ClaimName)
	case v.Ephemeral != nil:
		claim = s.Claim(p.Namespace, p.Name+"-"+v.Name)
	case v.InlineDisk():
		return inTree("/"+p.Namespace+"/"+p.Name+"/"+v.Name, v.GCEPersistentDisk, v.AWSElasticBlockStore, v.AzureDisk, v.Cinder, v.PortworxVolume)
	}
	if claim == nil {
		return disk{}
	}
	switch volume, class := s.Volume(claim.Spec.VolumeName), claim.Spec.StorageClassName; {
	case volume != nil && volume.Spec.CSI == nil:
		spec := &volume.Spec
		return inTree("/"+volume.Name, spec.GCEPersistentDisk, spec.AWSElasticBlockStore, spec.AzureDisk, spec.Cinder, spec.PortworxVolume)
	case volume != nil:
		if csi := volume.Spec.CSI; csi.Driver != "" && csi.VolumeHandle != "" {
			return disk{driver: csi.Driver, id: csi.Driver + "/" + csi.VolumeHandle}
		}
	case class != nil && *class != "" || claim.Annotations["volume.beta.kubernetes.io/storage-class"] != "":
		return disk{driver: anyDriver, id: "/" + claim.Namespace + "/" + claim.Name, vague: true}
	}
	return disk{}
}

// inTree returns the disk of a volume whose type a CSI driver has taken over. It
// is vague, since the handle that the scheduler makes for it is not known.
func inTree(id string, gce, ebs, azure, cinder, portworx *struct{}) disk {
	d := disk{id: id, vague: true}
	switch {
	case gce != nil:
		d.driver = "pd.csi.storage.gke.io"
	case ebs != nil:
		d.driver = "ebs.csi.aws.com"
	case azure != nil:
		d.driver = "disk.csi.azure.com"
	case cinder != nil:
		d.driver = "cinder.csi.openstack.org"
	case portworx != nil:
		d.driver = "pxd.portworx.com"
	default:
		return disk{}
	}
	return d
}

// attachments counts the disks on a node as this pod meets them. Where that is as
// every pod does, the node keeps the result until its pods or any storage change.
func (f *Fit) attachments(n *node, nominees []*pod) *attachments {
	s := f.state
	usual := len(nominees) == 0 && !slices.ContainsFunc(n.holds, f.lifts)
	if a := n.attached; usual && a != nil && a.storage == s.storage {
		return a
	}
	a := &attachments{storage: s.storage}
	if limits, ok := s.Get(kube.Key{Kind: kube.KindCSINode, Name: n.name}).(*kube.CSINode); ok {
		a.drivers = limits.Spec.Drivers
		scratch := make([]disk, 0, 8)
		for p := range n.residents {
			if p.hold == nil || !f.lifts(p.hold) {
				s.appendDisks(scratch, a, p.obj)
			}
		}
		for _, p := range nominees {
			s.appendDisks(scratch, a, p.obj)
		}
	}
	if usual {
		n.attached = a
	}
	return a
}

// attachable judges a node's attach limits. A pod that brings a driver no new disk
// passes, even where the limit is exceeded already.
func (f *Fit) attachable(n *node, nominees []*pod) (verdict Verdict) {
	a := f.attachments(n, nominees)
	for _, driver := range a.drivers {
		if driver.Allocatable == nil || driver.Allocatable.Count == nil {
			continue
		}
		var least, most int32 // how many the pod brings
		for _, d := range f.disks {
			if d.driver == driver.Name && a.ids[d.id] == 0 {
				if most++; !d.vague {
					least++
				}
			}
		}
		if most == 0 {
			continue
		}
		switch limit, sure := *driver.Allocatable.Count, a.sure[driver.Name]; {
		case least > 0 && sure+least > limit:
			return broken(RuleVolumeLimit, driver.Name)
		case sure+a.vague[driver.Name]+a.vague[anyDriver]+most > limit:
			verdict = broken(RuleUnknown, "how an in-tree or unbound volume counts toward an attach limit")
		}
	}
	return verdict
}
