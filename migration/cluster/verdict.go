package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
)

// A Rule is a reason why a node does not take a pod.
type Rule uint8

// The rules. A node that breaks several is reported with the first, in this order.
const (
	RuleNone                 Rule = iota // the pod fits
	RuleMissingNode                      // the State has no such node
	RuleSameNode                         // the pod is moving away from this node
	RuleInvalid                          // a selector or annotation of the pod is malformed
	RuleSchedulingGates                  // the pod has scheduling gates
	RuleClaim                            // a claim or its volume is missing, unbound, lost or terminating
	RuleClaimInUse                       // another pod has a ReadWriteOncePod claim
	RuleCordoned                         // the node is unschedulable
	RuleNodeName                         // the pod names another node
	RuleTaint                            // a taint is not tolerated
	RuleNodeAffinity                     // nodeSelector or required node affinity
	RuleHostPort                         // a host port is taken
	RuleResources                        // too little of a resource, pod slots included
	RuleReservation                      // the pod must use a Reservation, and none here serves it
	RuleReservationPolicy                // a Reservation here has an allocatePolicy that cannot be mixed with this one's
	RuleVolumeAffinity                   // a volume's node affinity
	RuleVolumeZone                       // a volume's zone or region label
	RuleVolumeLimit                      // a CSI driver cannot attach more volumes to the node
	RuleSpread                           // a topology spread constraint
	RulePodAffinity                      // the pod's required affinity
	RulePodAntiAffinity                  // the pod's required anti-affinity
	RuleExistingAntiAffinity             // another pod's required anti-affinity
	RuleNominated                        // the pod would fit, but not beside the pending pods that are nominated to the node
	RuleOwnReservation                   // the replacement would fit, but the running pod keeps its Reservation out
	RuleUnknown                          // no rule is broken, but a constraint is not modelled or needs a missing Namespace
)

// rules has each rule's name and its phrase, in which %s stands for the detail.
var rules = [...]struct{ name, phrase string }{
	RuleNone:                 {"None", "fits"},
	RuleMissingNode:          {"MissingNode", "no such node"},
	RuleSameNode:             {"SameNode", "the pod's own node"},
	RuleInvalid:              {"Invalid", "invalid pod: %s"},
	RuleSchedulingGates:      {"SchedulingGates", "held by scheduling gate %s"},
	RuleClaim:                {"Claim", "%s"},
	RuleClaimInUse:           {"ClaimInUse", "ReadWriteOncePod claim %s in use"},
	RuleCordoned:             {"Cordoned", "cordoned"},
	RuleNodeName:             {"NodeName", "not the named node %s"},
	RuleTaint:                {"Taint", "untolerated taint %s"},
	RuleNodeAffinity:         {"NodeAffinity", "outside the node selector or affinity"},
	RuleHostPort:             {"HostPort", "host port %s taken"},
	RuleResources:            {"Resources", "too little %s"},
	RuleReservation:          {"Reservation", "no Reservation that serves the pod"},
	RuleReservationPolicy:    {"ReservationPolicy", "a Reservation with a clashing allocatePolicy"},
	RuleVolumeAffinity:       {"VolumeAffinity", "outside the node affinity of volume %s"},
	RuleVolumeZone:           {"VolumeZone", "outside the zone of volume %s"},
	RuleVolumeLimit:          {"VolumeLimit", "too many volumes of driver %s"},
	RuleSpread:               {"Spread", "against topology spread over %s"},
	RulePodAffinity:          {"PodAffinity", "against pod affinity over %s"},
	RulePodAntiAffinity:      {"PodAntiAffinity", "against pod anti-affinity over %s"},
	RuleExistingAntiAffinity: {"ExistingAntiAffinity", "against another pod's anti-affinity over %s"},
	RuleNominated:            {"Nominated", "kept for a nominated pod"},
	RuleOwnReservation:       {"OwnReservation", "closed to the pod's Reservation while the pod runs (%s)"},
	RuleUnknown:              {"Unknown", "unknown (%s is not modelled)"},
}

// String returns the rule's stable name, such as "Resources".
func (r Rule) String() string {
	if int(r) >= len(rules) {
		return fmt.Sprintf("Rule(%d)", uint8(r))
	}
	return rules[r].name
}

// A Verdict says whether one node takes a pod, and if not, why. Verdicts are
// comparable; the zero Verdict fits.
type Verdict struct {
	detail string
	rule   Rule
	cause  Rule // what the Reservation breaks, what nominated pods make the pod break, or what may be broken
}

func broken(rule Rule, detail string) Verdict { return Verdict{rule: rule, detail: detail} }

// under makes a verdict the cause of another.
func (v Verdict) under(rule Rule) Verdict {
	return Verdict{rule: rule, cause: v.rule, detail: v.detail}
}

func (v Verdict) compare(w Verdict) int {
	return cmp.Or(int(v.rule)-int(w.rule), int(v.cause)-int(w.cause), strings.Compare(v.detail, w.detail))
}

// Fits reports whether the node is known to take the pod.
func (v Verdict) Fits() bool { return v.rule == RuleNone }

// Unknown reports that no modelled rule rejects the node, but that the pod has
// a constraint which is not modelled, or that a rule turns on the labels of a
// Namespace which the State lacks. Such a verdict does not fit.
func (v Verdict) Unknown() bool { return v.rule == RuleUnknown }

// Rejected reports whether a modelled rule rejects the node: the verdict
// neither fits nor is unknown.
func (v Verdict) Rejected() bool { return v.rule != RuleNone && v.rule != RuleUnknown }

// Rule returns the first rule that the node breaks.
func (v Verdict) Rule() Rule { return v.rule }

// String returns a short phrase, such as "too little cpu".
func (v Verdict) String() string {
	detail := v.detail
	switch {
	case v.rule == RuleOwnReservation:
		detail = broken(v.cause, detail).String()
	case v.rule == RuleNominated && v.cause != RuleNone:
		return rules[v.rule].phrase + " (" + broken(v.cause, detail).String() + ")"
	case v.rule == RuleUnknown && v.cause != RuleNone:
		return "unknown (" + broken(v.cause, detail).String() + ", or not: a Namespace object is missing)"
	case v.rule == RuleResources && detail == commonNames[slots]:
		return "too many pods"
	}
	return strings.Replace(rules[v.rule].phrase, "%s", detail, 1)
}

// maxReasons bounds a summary, which ends up in a job's status.
const maxReasons = 10

// Summary counts the nodes that fit and sums up the others, commonest reason
// first: "0/6 nodes: 3 too little cpu, 2 cordoned, 1 the pod's own node".
func (f *Fit) Summary() string {
	counts := map[Verdict]int{}
	// Neighbours mostly agree, so a run of equal verdicts is counted at once.
	var last Verdict
	var run, total int
	for _, v := range f.All() {
		if v != last {
			counts[last] += run
			last, run = v, 0
		}
		run++
		total++
	}
	counts[last] += run
	var b strings.Builder
	fmt.Fprintf(&b, "%d/%d nodes", counts[Verdict{}], total)
	rest := total - counts[Verdict{}]
	delete(counts, Verdict{})
	reasons := slices.Collect(maps.Keys(counts))
	sort.Slice(reasons, func(i, j int) bool {
		a, b := reasons[i], reasons[j]
		return cmp.Or(counts[b]-counts[a], a.compare(b)) < 0
	})
	separator := ": "
	for _, v := range reasons[:min(len(reasons), maxReasons)] {
		fmt.Fprintf(&b, "%s%d %s", separator, counts[v], v)
		separator, rest = ", ", rest-counts[v]
	}
	if rest > 0 {
		fmt.Fprintf(&b, ", %d for other reasons", rest)
	}
	return b.String()
}
