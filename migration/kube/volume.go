package kube

// A Volume is storage that a pod mounts. One of a type that is not modelled, such
// as a Secret, has only its name.
type Volume struct {
	Name                  string                             `json:"name"`
	PersistentVolumeClaim *PersistentVolumeClaimVolumeSource `json:"persistentVolumeClaim,omitempty"`
	EmptyDir              *EmptyDirVolumeSource              `json:"emptyDir,omitempty"`
	HostPath              *HostPathVolumeSource              `json:"hostPath,omitempty"`

	// Of these, only the presence is known.

	// Ephemeral has a claim of its own, named after the pod and the volume.
	Ephemeral            *struct{} `json:"ephemeral,omitempty"`
	GCEPersistentDisk    *struct{} `json:"gcePersistentDisk,omitempty"`
	AWSElasticBlockStore *struct{} `json:"awsElasticBlockStore,omitempty"`
	AzureDisk            *struct{} `json:"azureDisk,omitempty"`
	Cinder               *struct{} `json:"cinder,omitempty"`
	PortworxVolume       *struct{} `json:"portworxVolume,omitempty"`
	RBD                  *struct{} `json:"rbd,omitempty"`
	ISCSI                *struct{} `json:"iscsi,omitempty"`
}

// InlineDisk reports whether the volume names a network disk without a claim. The
// scheduler has rules for those that podmove does not model.
func (v *Volume) InlineDisk() bool {
	return v.GCEPersistentDisk != nil || v.AWSElasticBlockStore != nil || v.AzureDisk != nil || v.Cinder != nil ||
		v.PortworxVolume != nil || v.RBD != nil || v.ISCSI != nil
}

// PersistentVolumeClaimVolumeSource names a claim in the pod's namespace.
type PersistentVolumeClaimVolumeSource struct {
	ClaimName string `json:"claimName"`
	ReadOnly  bool   `json:"readOnly,omitempty"`
}

// EmptyDirVolumeSource is scratch space that goes with the pod.
type EmptyDirVolumeSource struct {
	Medium string `json:"medium,omitempty"`
}

// HostPathVolumeSource is a path on the node.
type HostPathVolumeSource struct {
	Path string `json:"path"`
}

// A PersistentVolumeClaim asks for a [PersistentVolume].
type PersistentVolumeClaim struct {
	TypeMeta
	ObjectMeta `json:"metadata"`
	Spec       PersistentVolumeClaimSpec   `json:"spec,omitzero"`
	Status     PersistentVolumeClaimStatus `json:"status,omitzero"`
}

// PersistentVolumeClaimSpec names the volume once the claim is bound.
type PersistentVolumeClaimSpec struct {
	AccessModes      []string `json:"accessModes,omitempty"`
	StorageClassName *string  `json:"storageClassName,omitempty"`
	VolumeName       string   `json:"volumeName,omitempty"`
}

// PersistentVolumeClaimStatus has the phase Pending, Bound or Lost.
type PersistentVolumeClaimStatus struct {
	Phase string `json:"phase,omitempty"`
}

// Key implements [Object].
func (c *PersistentVolumeClaim) Key() Key { return Key{KindPersistentVolumeClaim, c.Namespace, c.Name} }

// A PersistentVolume is a disk, which may be within reach of some nodes only.
type PersistentVolume struct {
	TypeMeta
	ObjectMeta `json:"metadata"`
	Spec       PersistentVolumeSpec `json:"spec,omitzero"`
}

// PersistentVolumeSpec says where a volume can be mounted, and what attaches it.
type PersistentVolumeSpec struct {
	NodeAffinity *VolumeNodeAffinity        `json:"nodeAffinity,omitempty"`
	CSI          *CSIPersistentVolumeSource `json:"csi,omitempty"`

	// Of these in-tree types, which CSI drivers have taken over, only the presence is known.

	GCEPersistentDisk    *struct{} `json:"gcePersistentDisk,omitempty"`
	AWSElasticBlockStore *struct{} `json:"awsElasticBlockStore,omitempty"`
	AzureDisk            *struct{} `json:"azureDisk,omitempty"`
	Cinder               *struct{} `json:"cinder,omitempty"`
	PortworxVolume       *struct{} `json:"portworxVolume,omitempty"`
}

// CSIPersistentVolumeSource names a volume as its CSI driver knows it.
type CSIPersistentVolumeSource struct {
	Driver       string `json:"driver"`
	VolumeHandle string `json:"volumeHandle"`
}

// VolumeNodeAffinity selects the nodes that can reach a volume.
type VolumeNodeAffinity struct {
	Required *NodeSelector `json:"required,omitempty"`
}

// Key implements [Object].
func (v *PersistentVolume) Key() Key { return Key{Kind: KindPersistentVolume, Name: v.Name} }

// A CSINode lists the CSI drivers on the [Node] of the same name.
type CSINode struct {
	TypeMeta
	ObjectMeta `json:"metadata"`
	Spec       CSINodeSpec `json:"spec,omitzero"`
}

// CSINodeSpec has one entry for each driver.
type CSINodeSpec struct {
	Drivers []CSINodeDriver `json:"drivers,omitempty"`
}

// A CSINodeDriver is one driver on one node.
type CSINodeDriver struct {
	Name        string               `json:"name"`
	Allocatable *VolumeNodeResources `json:"allocatable,omitempty"`
}

// VolumeNodeResources says how many volumes a driver can attach to a node. A nil Count is no limit.
type VolumeNodeResources struct {
	Count *int32 `json:"count,omitempty"`
}

// Key implements [Object].
func (n *CSINode) Key() Key { return Key{Kind: KindCSINode, Name: n.Name} }
