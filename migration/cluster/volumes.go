package cluster

import (
	"slices"
	"strings"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/internal/few"
	"github.com/podmove/podmove/migration/kube"
)

type claimName struct{ namespace, name string }

// useClaims counts a resident as a user of its claims, or no longer.
func (s *State) useClaims(p *kube.Pod, delta int32) {
	for i := range p.Spec.Volumes {
		if c := p.Spec.Volumes[i].PersistentVolumeClaim; c != nil {
			bump(&s.claimUsers, claimName{p.Namespace, c.ClaimName}, delta)
		}
	}
}

func uses(p *kube.Pod, claim claimName) (n int32) {
	for i := range p.Spec.Volumes {
		if c := p.Spec.Volumes[i].PersistentVolumeClaim; c != nil && claim == (claimName{p.Namespace, c.ClaimName}) {
			n++
		}
	}
	return n
}

// A reach is the nodes from which a volume can be used.
type reach struct {
	broken Verdict
	nodes  bitset
}

func (f *Fit) compileVolumes() {
	p := f.pod
	for i := range p.Spec.Volumes {
		switch v := &p.Spec.Volumes[i]; {
		case v.PersistentVolumeClaim != nil:
			if claim := f.compileClaim(v.PersistentVolumeClaim.ClaimName); claim != nil && f.contested(claim) {
				f.block(RuleClaimInUse, claim.Name)
			}
		case v.InlineDisk():
			f.doubt("the sharing of inline disk " + v.Name)
		case v.Ephemeral != nil && (f.move.Pod != nil || f.reservation != nil):
			f.doubt("the provisioning of ephemeral volume " + v.Name)
		case v.Ephemeral != nil:
			if claim := f.compileClaim(p.Name + "-" + v.Name); claim != nil && controllerUID(&claim.ObjectMeta) != p.UID {
				f.block(RuleClaim, "claim "+claim.Name+" belongs to another pod")
			}
		}
	}
	if f.state.csiNodes > 0 {
		f.disks = f.state.appendDisks(nil, new(attachments), p)
	}
	few.Sort(f.reaches, func(a, b reach) int { return a.broken.compare(b.broken) })
}

// compileClaim returns the claim of that name, or nil.
func (f *Fit) compileClaim(name string) *kube.PersistentVolumeClaim {
	claim := f.state.Claim(f.pod.Namespace, name)
	var flaw string
	switch {
	case claim == nil:
		flaw = "is missing"
	case claim.Status.Phase == "Lost":
		flaw = "has lost its volume"
	case claim.Terminating():
		flaw = "is being deleted"
	case claim.Spec.VolumeName == "" && claim.Spec.StorageClassName != nil && *claim.Spec.StorageClassName != "":
		// Its class may bind it at once, or wait for a node to be chosen.
		f.doubt("the binding of claim " + name)
	case claim.Spec.VolumeName == "" || claim.Status.Phase == "Pending" && claim.Annotations["pv.kubernetes.io/bind-completed"] == "":
		flaw = "is not bound"
	default:
		if volume := f.state.Volume(claim.Spec.VolumeName); volume != nil {
			f.compileVolume(volume)
		} else {
			flaw = "names the missing volume " + claim.Spec.VolumeName
		}
	}
	if flaw != "" {
		f.block(RuleClaim, "claim "+name+" "+flaw)
	}
	return claim
}

// contested reports whether a claim is for one pod at a time, and another has it.
func (f *Fit) contested(claim *kube.PersistentVolumeClaim) bool {
	if !slices.Contains(claim.Spec.AccessModes, "ReadWriteOncePod") {
		return false
	}
	f.sociable = true
	name := claimName{claim.Namespace, claim.Name}
	users := f.state.claimUsers[name]
	for _, c := range f.shifts(nil) {
		users += c.delta * uses(c.from.obj, name)
	}
	return users > 0
}

// zoneLabels pairs each label that confines a volume with the node label that
// may stand in for it.
var zoneLabels = [...][2]string{
	{"failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"},
	{"failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"},
	{"topology.kubernetes.io/zone", "topology.kubernetes.io/zone"},
	{"topology.kubernetes.io/region", "topology.kubernetes.io/region"},
}

func (f *Fit) compileVolume(volume *kube.PersistentVolume) {
	s := f.state
	if a := volume.Spec.NodeAffinity; a != nil && a.Required != nil {
		m, _ := affinity.Compile(a.Required) // an invalid term matches no node
		f.reaches = append(f.reaches, reach{broken(RuleVolumeAffinity, volume.Name), s.match(nil, m, "")})
	}
	for _, keys := range zoneLabels {
		zones := strings.Split(volume.Labels[keys[0]], "__")
		for i := range zones {
			zones[i] = strings.TrimSpace(zones[i])
		}
		if !slices.Contains(zones, "") {
			f.reaches = append(f.reaches, reach{broken(RuleVolumeZone, volume.Name), s.inZones(keys, zones)})
		}
	}
}

// inZones returns the nodes in one of the zones, and those that have no zone label at all.
func (s *State) inZones(keys [2]string, zones []string) bitset {
	having := func(key string, texts ...string) bitset {
		c, set := s.column(key), newBitset(len(s.slots))
		if texts == nil {
			c.values[0].addTo(set)
		}
		for _, text := range texts {
			if id := c.ids[text]; id != 0 {
				c.values[id].addTo(set)
			}
		}
		return set
	}
	set, bare := having(keys[1], zones...), having(keys[0])
	set.intersect(bare)
	set.unite(having(keys[0], zones...))
	for _, other := range zoneLabels {
		bare.intersect(having(other[0]))
	}
	set.unite(bare)
	return set
}
