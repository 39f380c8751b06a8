package kube

// A Namespace matters for its labels, which affinity terms and policies select on.
type Namespace struct {
	TypeMeta
	ObjectMeta `json:"metadata"`
}

// Key implements [Object].
func (n *Namespace) Key() Key { return Key{Kind: KindNamespace, Name: n.Name} }

// A PriorityClass gives a name to a priority.
type PriorityClass struct {
	TypeMeta
	ObjectMeta    `json:"metadata"`
	Value         int32 `json:"value"`
	GlobalDefault bool  `json:"globalDefault,omitempty"`
}

// Key implements [Object].
func (c *PriorityClass) Key() Key { return Key{Kind: KindPriorityClass, Name: c.Name} }

// A Service matters for its selector, which a pod must keep matching while it serves.
type Service struct {
	TypeMeta
	ObjectMeta `json:"metadata"`
	Spec       ServiceSpec `json:"spec,omitzero"`
}

// ServiceSpec names the pods behind a [Service].
type ServiceSpec struct {
	Selector map[string]string `json:"selector,omitempty"`
}

// Key implements [Object].
func (s *Service) Key() Key { return Key{KindService, s.Namespace, s.Name} }
