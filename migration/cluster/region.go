package cluster

import (
	"slices"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/migration/kube"
)

// A scope says which nodes a spread constraint counts, leaving aside their names:
// Reservations that differ only in the nodes that they avoid share one tally.
type scope struct {
	pod              *kube.Pod
	matcher          affinity.Matcher
	affinity, taints bool // whether these are honoured
}

func hard(c *kube.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == kube.DoNotSchedule }

func (sc *scope) digest(d digest) digest {
	spec := &sc.pod.Spec
	for i := range spec.TopologySpreadConstraints {
		if c := &spec.TopologySpreadConstraints[i]; hard(c) {
			d = d.flag(true).text(c.TopologyKey)
		}
	}
	if d = d.flag(false).flag(sc.affinity); sc.affinity {
		d = d.labels(spec.NodeSelector).nodeSelector(affinity.Required(spec))
	}
	if d = d.flag(sc.taints); sc.taints {
		d = d.tolerations(spec.Tolerations)
	}
	return d
}

// admits applies all of the scope but node affinity.
func (sc *scope) admits(s *State, n *node) bool {
	spec := &sc.pod.Spec
	for i := range spec.TopologySpreadConstraints {
		if c := &spec.TopologySpreadConstraints[i]; hard(c) && s.column(c.TopologyKey).bySlot[n.slot] == 0 {
			return false
		}
	}
	return !sc.taints || affinity.Untolerated(spec.Tolerations, n.taints) == nil
}

// maxRegions bounds the memory of regions that no pod asks for any more.
const maxRegions = 4096

// A region is the nodes of a scope. The workloads that have the same scope share it.
// Like a tally, it is built by the first Fit that needs it and kept right from then on.
type region struct {
	scope
	nodes   bitset
	domains map[string]int // by topology key
}

func (s *State) region(id []byte, sc *scope) *region {
	if r := s.regions[string(id)]; r != nil {
		return r
	}
	if len(s.regions) >= maxRegions {
		s.dropCaches()
	}
	r := &region{scope: *sc, nodes: slices.Clone(s.present)}
	// It outlives the pod, so it keeps only what admits reads.
	r.pod = &kube.Pod{Spec: kube.PodSpec{TopologySpreadConstraints: sc.pod.Spec.TopologySpreadConstraints, Tolerations: sc.pod.Spec.Tolerations}}
	if sc.affinity {
		r.nodes = s.match(r.nodes, sc.matcher, stranger)
	}
	for slot := range r.nodes.all {
		if !sc.admits(s, s.slots[slot]) {
			r.nodes.flip(slot)
		}
	}
	put(&s.regions, string(id), r)
	return r
}

func (r *region) domainsOf(c *column) int {
	n, ok := r.domains[c.key]
	if !ok {
		n = c.domains(r.nodes)
		put(&r.domains, c.key, n)
	}
	return n
}

// enter adds a node that has come or changed, if it is within the scope.
func (r *region) enter(s *State, n *node) {
	if int(n.slot>>6) == len(r.nodes) {
		r.nodes = append(r.nodes, 0)
	}
	if (!r.affinity || r.matcher.MatchesLabels(stranger, n.obj.Labels)) && r.admits(s, n) {
		r.flip(s, n)
	}
}

func (r *region) leave(s *State, n *node) {
	if r.nodes.has(n.slot) {
		r.flip(s, n)
	}
}

func (r *region) flip(s *State, n *node) {
	r.nodes.flip(n.slot)
	for key := range r.domains {
		r.domains[key] += s.column(key).gain(r.nodes, n)
	}
}
