package conformance

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"pgregory.net/rapid"

	"github.com/podmove/podmove/migration/cluster"
	"github.com/podmove/podmove/migration/kube"
)

var drivers = []string{"ebs.csi.aws.com", "pd.csi.storage.gke.io", "disk.csi.azure.com", "cinder.csi.openstack.org", "pxd.portworx.com"}

// drawCSI draws from so few handles that two volumes can be one disk.
func drawCSI(t *rapid.T) *corev1.CSIPersistentVolumeSource {
	return &corev1.CSIPersistentVolumeSource{Driver: drivers[pick(t, 0, 0, 0, 1)], VolumeHandle: fmt.Sprint("h", below(t, 8))}
}

func drawCSINode(t *rapid.T, name string, limits ...int32) *storagev1.CSINode {
	node := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID("csi" + name)}}
	for _, driver := range drivers {
		allocatable := &storagev1.VolumeNodeResources{Count: new(pick(t, limits...))}
		if oneIn(t, 8) {
			allocatable = pick(t, nil, &storagev1.VolumeNodeResources{})
		}
		node.Spec.Drivers = append(node.Spec.Drivers, storagev1.CSINodeDriver{Name: driver, Allocatable: allocatable})
	}
	return node
}

// drawInTree draws one in-tree disk, both as a pod and as a PersistentVolume would name it.
func drawInTree(t *rapid.T) (inline corev1.VolumeSource, source corev1.PersistentVolumeSource) {
	switch id := fmt.Sprint("vol-", below(t, 4)); below(t, 6) {
	case 0:
		inline.AWSElasticBlockStore = &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: id}
	case 1:
		inline.GCEPersistentDisk = &corev1.GCEPersistentDiskVolumeSource{PDName: id}
	case 2:
		inline.AzureDisk = &corev1.AzureDiskVolumeSource{DiskName: id, DataDiskURI: id}
	case 3:
		inline.Cinder = &corev1.CinderVolumeSource{VolumeID: id}
	case 4:
		inline.PortworxVolume = &corev1.PortworxVolumeSource{VolumeID: id}
	case 5:
		inline.NFS = &corev1.NFSVolumeSource{Server: id}
	}
	return inline, *as[corev1.PersistentVolumeSource](t, inline)
}

// mount gives a pod some volumes, and the world their claims. Only a resident's may be unbound.
func (w *world) mount(t *rapid.T, pod *corev1.Pod, exact bool) {
	for i := range 1 + below(t, 3) {
		v := corev1.Volume{Name: fmt.Sprint("v", i)}
		name := pod.Name + "-" + v.Name
		claim := &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: name, OwnerReferences: []metav1.OwnerReference{{UID: pod.UID, Controller: new(true)}}},
			Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: name, StorageClassName: new("fast")},
		}
		volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}}
		volume.Spec.CSI, v.PersistentVolumeClaim = drawCSI(t), &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}
		switch n := below(t, 8); {
		case n == 1:
			v.VolumeSource = corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}
		case exact:
		case n == 2 || n == 3:
			_, volume.Spec.PersistentVolumeSource = drawInTree(t)
		case n == 4:
			v.VolumeSource, _ = drawInTree(t)
		case n == 5 && pod.Spec.NodeName != "":
			claim.Spec.VolumeName = pick(t, "", "gone")
		}
		pod.Spec.Volumes, w.Claims, w.Volumes = append(pod.Spec.Volumes, v), append(w.Claims, claim), append(w.Volumes, volume)
	}
}

// With bound CSI volumes alone the two sides agree. With others we may say Unknown, but never the opposite.
func TestAttachLimits(t *testing.T) {
	s, seen := newScheduler(t), census{}
	rapid.Check(t, func(t *rapid.T) {
		exact := oneIn(t, 2)
		w := world{Classes: []*storagev1.StorageClass{{ObjectMeta: metav1.ObjectMeta{Name: "fast"}, Provisioner: pick(t, drivers...)}}}
		newPod := func(name, node string) *corev1.Pod {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)}, Spec: corev1.PodSpec{NodeName: node}}
			w.mount(t, pod, exact)
			return pod
		}
		for i := range 4 {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i)}}
			node.Status.Allocatable = corev1.ResourceList{corev1.ResourcePods: resource.MustParse("110")}
			limits := drawCSINode(t, node.Name, 0, 1, 2, 4)
			limits.Annotations = map[string]string{corev1.MigratedPluginsAnnotationKey: pick(t, "", "kubernetes.io/portworx-volume")}
			w.Nodes, w.CSINodes = append(w.Nodes, node), append(w.CSINodes, limits)
			for range below(t, 4) {
				pod := newPod(fmt.Sprint("p", len(w.Pods)), node.Name)
				w.Pods = append(w.Pods, pod)
			}
		}
		pod := newPod("new", "")
		s.see(t, w)
		fit := cluster.New(w.objects(t)...).Fit(as[kube.Pod](t, pod))
		for _, c := range s.start(pod) {
			for _, node := range s.nodes {
				if c.name != names.NodeVolumeLimits {
					break
				}
				verdict, status := fit.On(node.Node().Name), c.judge(node)
				require.True(t, status.IsSuccess() || status.IsRejected(), status)
				if seen[verdict.Rule().String()]++; exact || !verdict.Unknown() {
					require.Equal(t, status.IsSuccess(), verdict.Fits(), "on %s we say %q", node.Node().Name, verdict)
				}
			}
		}
	})
	seen.expect(t, "None", "VolumeLimit", "Unknown")
}
