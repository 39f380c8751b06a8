package affinity

import (
	"slices"

	"github.com/podmove/podmove/migration/kube"
)

// tolerates reports whether one of the tolerations covers the taint.
func tolerates(tolerations []kube.Toleration, taint *kube.Taint) bool {
	for i := range tolerations {
		t := &tolerations[i]
		if t.Effect != "" && t.Effect != taint.Effect || t.Key != "" && t.Key != taint.Key {
			continue
		}
		if t.Operator == "Exists" || (t.Operator == "" || t.Operator == "Equal") && t.Value == taint.Value {
			return true
		}
	}
	return false
}

// Untolerated returns the first taint that keeps out a pod with these
// tolerations, or nil. Only the effects NoSchedule and NoExecute keep pods out.
// The operators Gt and Lt tolerate nothing, as with the default feature gates.
func Untolerated(tolerations []kube.Toleration, taints []kube.Taint) *kube.Taint {
	for i := range taints {
		if t := &taints[i]; (t.Effect == "NoSchedule" || t.Effect == "NoExecute") && !tolerates(tolerations, t) {
			return t
		}
	}
	return nil
}

// ToleratesCordon reports whether a pod with these tolerations may be scheduled
// to a node that has spec.unschedulable set.
func ToleratesCordon(tolerations []kube.Toleration) bool {
	return tolerates(tolerations, &kube.Taint{Key: cordonKey, Effect: kube.TaintEffectNoSchedule})
}

const cordonKey = "node.kubernetes.io/unschedulable"

// Cordon returns a copy of node that is cordoned or not, with or without the taint
// that Kubernetes adds to a cordoned node. A spread constraint sees only the taint.
func Cordon(node *kube.Node, cordoned bool) *kube.Node {
	next := *node
	next.Spec.Unschedulable = cordoned
	at := slices.IndexFunc(node.Spec.Taints, func(t kube.Taint) bool { return t.Key == cordonKey && t.Effect == kube.TaintEffectNoSchedule })
	if cordoned && at < 0 {
		next.Spec.Taints = append(slices.Clip(node.Spec.Taints), kube.Taint{Key: cordonKey, Effect: kube.TaintEffectNoSchedule})
	} else if !cordoned && at >= 0 {
		next.Spec.Taints = slices.Concat(node.Spec.Taints[:at], node.Spec.Taints[at+1:])
	}
	return &next
}
