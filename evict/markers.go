package evict

import (
	"math"
	"time"
)

// The annotations of other projects that bear on a move.
const (
	annotationMirror       = "kubernetes.io/config.mirror"
	annotationSource       = "kubernetes.io/config.source"
	annotationDeletionCost = "controller.kubernetes.io/pod-deletion-cost"
	annotationEvictionCost = "scheduling.koordinator.sh/eviction-cost"
	annotationPreferToStay = "descheduler.alpha.kubernetes.io/prefer-no-eviction"
	annotationDoNotDisrupt = "karpenter.sh/do-not-disrupt"
	annotationSafeToEvict  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	annotationSafeVolumes  = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
)

// markers honours what a pod or its node says about being left alone.
func (c *checker) markers() {
	if cost(c.pod.Annotations[annotationEvictionCost]) == math.MaxInt32 {
		c.add(Deny, CodeEvictionCost, "pod %[1]s has the greatest "+annotationEvictionCost+", which means never: lower it")
	}
	if c.policy.NoEvictionPolicy == Mandatory {
		if _, ok := c.pod.Annotations[annotationPreferToStay]; ok {
			c.add(Deny, CodePreferNoEviction, "pod %[1]s has the annotation "+annotationPreferToStay+", and noEvictionPolicy is Mandatory")
		}
	}
	if c.pod.Finished() || c.pod.Terminating() { // there is no work left to disrupt
		return
	}
	if !c.policy.Skips(CodeDoNotDisrupt) {
		c.karpenter()
	}
	if !c.policy.Skips(CodeSafeToEvict) {
		c.autoscaler()
	}
}

func (c *checker) karpenter() {
	switch value := c.pod.Annotations[annotationDoNotDisrupt]; value {
	case "":
	case "true":
		c.add(Deny, CodeDoNotDisrupt, "pod %[1]s has the annotation "+annotationDoNotDisrupt+": remove it")
	default:
		switch d, err := time.ParseDuration(value); {
		case err != nil || d <= 0: // Karpenter ignores these
		case c.pod.Status.StartTime.IsZero():
			c.add(Wait, CodeDoNotDisrupt, "the annotation "+annotationDoNotDisrupt+" protects pod %[1]s for a time that has not begun")
		default:
			if end := c.pod.Status.StartTime.Time().Add(d); c.facts.Now.Before(end) {
				c.add(Wait, CodeDoNotDisrupt, "the annotation "+annotationDoNotDisrupt+" protects pod %[1]s until %[5]v").until(end)
			}
		}
	}
	if node := c.facts.Node; node != nil && node.Annotations[annotationDoNotDisrupt] == "true" {
		c.add(Deny, CodeDoNotDisrupt, "node %[2]s, which runs pod %[1]s, has the annotation "+annotationDoNotDisrupt+": remove it").about(node.Name)
	}
}

func (c *checker) autoscaler() {
	switch c.pod.Annotations[annotationSafeToEvict] {
	case "false":
		c.add(Deny, CodeSafeToEvict, "pod %[1]s has the annotation "+annotationSafeToEvict+"=false: remove it")
	case "on-completion":
		c.add(Wait, CodeSafeToEvict, "pod %[1]s has the annotation "+annotationSafeToEvict+"=on-completion, and has not finished")
	}
}
