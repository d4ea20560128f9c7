package etcd

import (
	"maps"
	"path"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// ReplacedLabel marks the claims that hold a release's data from before a restore. Its value is the release's name.
	ReplacedLabel = "topoform.io/replaced-in"

	// receivedFile is where etcd stores a received snapshot that has the index in [snapshotMessage].
	receivedFile = "member/snap/0000000000000001.snap.db"
)

// scratchMetadata returns the metadata of a restore's temporary pods and claims. It has none of the members' labels, so
// that their Services and their PodDisruptionBudget do not select the pods.
func (o *restoreObservation) scratchMetadata(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: name, Labels: map[string]string{"topoform.io/restore-of": o.set.Name},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: o.record.Name, UID: o.record.UID}},
	}
}

// scratchClaim returns a claim as large as the largest member's claim, which may have been expanded beyond the
// template.
func (o *restoreObservation) scratchClaim(name string) *corev1.PersistentVolumeClaim {
	template := o.set.Spec.VolumeClaimTemplates[0].DeepCopy()
	for ordinal := range MaxMembers {
		old := o.claims[o.set.claimName(ordinal)]
		if old != nil && old.Spec.Resources.Requests.Storage().Cmp(*template.Spec.Resources.Requests.Storage()) > 0 {
			template.Spec.Resources = old.Spec.Resources
		}
	}
	c := &corev1.PersistentVolumeClaim{ObjectMeta: o.scratchMetadata(name), Spec: template.Spec}
	c.Annotations = template.Annotations
	return c
}

// successorClaim returns a claim that requests the same PersistentVolume as from.
func (o *restoreObservation) successorClaim(from *corev1.PersistentVolumeClaim, name string) *corev1.PersistentVolumeClaim {
	c := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{ReplacedLabel: o.set.Name}}, Spec: from.Spec}
	c.Spec.DataSource, c.Spec.DataSourceRef = nil, nil
	c.Annotations = map[string]string{movedByAnnotation: o.journal.id()}
	if name == o.set.claimName(0) { // Use the metadata that the StatefulSet controller would.
		template := o.set.Spec.VolumeClaimTemplates[0]
		c.Annotations = template.Annotations
		c.Labels = map[string]string{}
		maps.Copy(c.Labels, template.Labels)
		maps.Copy(c.Labels, o.set.Spec.Selector.MatchLabels)
	}
	return c
}

// receiverPod returns the pod that receives the snapshot. It runs an empty etcd, because the image has no other program
// that can accept a file, and it trusts the same CAs as the members. It listens for peers on the client port, because
// that is the only port that topoform is known to be able to reach.
func (o *restoreObservation) receiverPod() *corev1.Pod {
	pod := o.set.helperPod(o.scratchMetadata(o.receiver.name), map[string]string{targetMount: o.uploadClaim.name})
	container := &pod.Spec.Containers[0]
	container.Args = append(o.set.tlsFlags("peer-"),
		"--data-dir="+path.Join(targetMount, dataDir),
		"--listen-peer-urls="+o.set.listenURL(), "--peer-skip-client-san-verification",
		"--listen-client-urls=http://127.0.0.1:0", "--advertise-client-urls=http://127.0.0.1:0",
	)
	return pod
}

// unpackerPod returns the pod that runs etcdutl to create the data of a one-member cluster with a new cluster ID.
// Bumping the revision and marking it compacted ends every watch, so that clients list again.
func (o *restoreObservation) unpackerPod() *corev1.Pod {
	source, file := o.uploadClaim.name, receivedFile
	if o.fromSurvivor {
		source, file = o.journal.Survivor, databaseFile
	}
	pod := o.set.helperPod(o.scratchMetadata(o.unpacker.name), map[string]string{sourceMount: source, targetMount: o.restoredVolume.from.name})
	name, url := o.set.podName(0), o.set.url(0, peerPort)
	container := &pod.Spec.Containers[0]
	container.Command = []string{"etcdutl"}
	container.Args = []string{
		"snapshot", "restore", path.Join(sourceMount, dataDir, file), "--data-dir=" + path.Join(targetMount, dataDir),
		"--name=" + name, "--initial-cluster=" + name + "=" + url, "--initial-advertise-peer-urls=" + url,
		"--initial-cluster-token=" + o.objectName("cluster"), "--bump-revision=" + strconv.FormatInt(o.journal.Bump, 10), "--mark-compacted",
		"--skip-hash-check=" + strconv.FormatBool(o.fromSurvivor), // A member's database file has no checksum.
	}
	return pod
}
