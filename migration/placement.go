package migration

import (
	"hash/fnv"
	"slices"

	"github.com/podmove/podmove/affinity"
	"github.com/podmove/podmove/evict"
	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
	"github.com/podmove/podmove/reservation"
)

// MoveOf says what must fit on a node for pod to move there in the given mode.
// Pass it to [cluster.State.FitMove] to list the possible destinations.
func MoveOf(cfg *Config, pod *kube.Pod, mode Mode) cluster.Move {
	cfg = cfg.orDefault()
	mode = cfg.mode(mode)
	move := cluster.Move{Pod: pod, Reserved: cfg.reserves(pod, mode)}
	if mode == SurgeFirst {
		move.Stays = released(pod)
	}
	return move
}

// firstNode is the first node that fits and is not to be avoided, or nil.
func firstNode(fit *cluster.Fit, avoid []string) *kube.Node {
	for node := range fit.Nodes() {
		if !slices.Contains(avoid, node.Name) {
			return node
		}
	}
	return nil
}

// minds reports whether the pod's placement depends on where other pods are. Only
// then can a Reservation, which is placed beside the running pod, fit where the
// replacement does not, or the reverse.
func minds(pod *kube.Pod) bool {
	if a := pod.Spec.Affinity; a != nil &&
		(a.PodAffinity != nil && len(a.PodAffinity.Required) > 0 || a.PodAntiAffinity != nil && len(a.PodAntiAffinity.Required) > 0) {
		return true
	}
	return slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, func(c kube.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable == kube.DoNotSchedule
	})
}

// place refuses a move that waiting would not help, or gives the first node that fits
// if it looked for one. A mere lack of room is no ground: the Reservation waits for
// it, and the scheduler has the last word.
func place(cfg *Config, state *cluster.State, pod *kube.Pod, mode Mode) (*kube.Node, []evict.Reason) {
	if mode == EvictDirectly || pod.Spec.NodeName == "" || mode == ReservationFirst && plain(pod) {
		return nil, nil
	}
	fit := state.FitMove(MoveOf(cfg, pod, mode))
	if node := firstNode(fit, nil); node != nil {
		return node, nil
	}
	return nil, misfitObstacles(fit, pod, mode)
}

// misfitObstacles judges a move that no node is known to take.
func misfitObstacles(fit *cluster.Fit, pod *kube.Pod, mode Mode) []evict.Reason {
	for node, v := range fit.All() {
		switch {
		case v.Unknown() && mode == SurgeFirst: // the replacement is its own proof
			return nil
		case v.Unknown():
			return deny(CodeFitUnknown, "a Reservation cannot guarantee that the replacement of %s/%s will run (%v): use mode SurgeFirst or EvictDirectly",
				pod.Namespace, pod.Name, v)
		case v.Rule() == cluster.RuleOwnReservation:
			return deny(CodeBlocksOwnReservation, "the replacement could run on node %s, but while pod %s/%s runs it keeps its own Reservation out: use mode EvictDirectly",
				node.Name, pod.Namespace, pod.Name)
		}
	}
	if mode == SurgeFirst {
		return deny(CodeNoNodeFits, "no other node takes a second copy of pod %s/%s while it runs (%s): add room, or use another mode",
			pod.Namespace, pod.Name, fit.Summary())
	}
	return nil
}

// plain reports whether a Reservation of the pod's size and node rules is all that it needs.
func plain(pod *kube.Pod) bool {
	for i := range pod.Spec.Volumes {
		if v := &pod.Spec.Volumes[i]; v.PersistentVolumeClaim != nil || v.Ephemeral != nil || v.InlineDisk() {
			return false
		}
	}
	return !minds(pod) && len(pod.Spec.ResourceClaims) == 0 && reservation.Unmodelled(pod) == ""
}

// nodeFitObstacles applies the nodeFit setting.
func (r *Round) nodeFitObstacles(pod *kube.Pod) []evict.Reason {
	fit := r.state.FitMove(cluster.Move{Pod: pod})
	if r.cfg.NodeSelector == "" && firstNode(fit, nil) != nil ||
		slices.ContainsFunc(r.selectedNodes(), func(node string) bool { return fit.On(node).Fits() }) {
		return nil
	}
	return hold(CodeNoNodeFits, "no other node within nodeSelector would take the replacement of %s/%s: add room, or turn nodeFit off",
		pod.Namespace, pod.Name)
}

// selectedNodes lists the nodes that nodeSelector names. An empty or malformed one names none.
func (r *Round) selectedNodes() []string {
	if r.selected == nil && r.cfg.NodeSelector != "" {
		r.selected = []string{}
		selector, _ := kube.ParseLabelSelector(r.cfg.NodeSelector)
		for node := range r.state.Nodes() {
			if selector.Matches(node.Labels) {
				r.selected = append(r.selected, node.Name)
			}
		}
	}
	return r.selected
}

// noDestination says that a Reservation could be placed only where it would be of no use.
type noDestination struct{ summary string }

func (e *noDestination) Error() string {
	return "the replacement could not run on any other node: " + e.summary
}

// maxSteering bounds the node names in a Reservation's affinity.
const maxSteering = 32

// steer builds the Reservation for a move so that it can land only where the
// replacement could follow it, and otherwise leaves the choice to the scheduler.
func steer(state *cluster.State, move cluster.Move, options reservation.Options, target string) (*reservation.Reservation, error) {
	move.Pod = state.Recreated(move.Pod)
	build := func(only, exclude []string) (*reservation.Reservation, error) {
		o := options
		o.Only, o.Exclude = only, slices.Concat(o.Exclude, exclude)
		o.Annotations = map[string]string{annotationSteered: "true"}
		return reservation.ForPod(move.Pod, o)
	}
	free, err := reservation.ForPod(move.Pod, options)
	if err != nil || target == "" && !minds(move.Pod) {
		return free, err
	}
	move.Reserved = false // the Reservation itself is judged, with what its template adds
	replacement, room := state.FitMove(move), state.FitReservation(free)
	suits := func(node string) bool {
		v := replacement.On(node)
		return v.Fits() || v.Unknown()
	}
	if target != "" && room.On(target).Fits() && suits(target) {
		return build([]string{target}, nil)
	}
	var good, bad []string
	for node := range room.Nodes() {
		if suits(node.Name) {
			good = append(good, node.Name)
		} else {
			bad = append(bad, node.Name)
		}
	}
	switch {
	case len(bad) == 0:
		return free, nil
	case len(good) == 0:
		return nil, &noDestination{replacement.Summary()}
	case len(bad) <= maxSteering:
		return build(nil, bad)
	}
	if len(good) > maxSteering { // let different jobs pick different nodes
		h := fnv.New32a()
		h.Write([]byte(options.Name))
		good = good[int(h.Sum32()>>1)%(len(good)-maxSteering+1):][:maxSteering]
	}
	return build(good, nil)
}

// closedTo reports whether a cordon keeps the pod's replacement off the node.
func closedTo(node *kube.Node, pod *kube.Pod) bool {
	return node != nil && node.Spec.Unschedulable && !affinity.ToleratesCordon(pod.Spec.Tolerations)
}
