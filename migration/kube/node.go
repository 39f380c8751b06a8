package kube

import "slices"

// A Node is a machine that runs pods.
type Node struct {
	TypeMeta
	ObjectMeta `json:"metadata"`
	Spec       NodeSpec   `json:"spec,omitzero"`
	Status     NodeStatus `json:"status,omitzero"`
}

// NodeSpec says which pods a node turns away.
type NodeSpec struct {
	// Unschedulable is the cordon.
	Unschedulable bool    `json:"unschedulable,omitempty"`
	Taints        []Taint `json:"taints,omitempty"`
}

// NodeStatus is what a node has to offer.
type NodeStatus struct {
	Capacity    ResourceList `json:"capacity,omitempty"`
	Allocatable ResourceList `json:"allocatable,omitempty"`
	Conditions  []Condition  `json:"conditions,omitempty"`
}

// Key implements [Object].
func (n *Node) Key() Key { return Key{Kind: KindNode, Name: n.Name} }

// Ready reports whether the node's Ready condition is True.
func (n *Node) Ready() bool { return isReady(n.Status.Conditions) }

// Unreachable reports whether the node's kubelet is not heard from, so that its pods
// neither start nor finish terminating. It is false for nil, and for a node that is
// tainted as out of service, whose terminating pods Kubernetes removes by force.
func (n *Node) Unreachable() bool {
	if n == nil {
		return false
	}
	ready := FindCondition(n.Status.Conditions, "Ready")
	return ready != nil && ready.Status == "Unknown" &&
		!slices.ContainsFunc(n.Spec.Taints, func(t Taint) bool { return t.Key == "node.kubernetes.io/out-of-service" })
}
