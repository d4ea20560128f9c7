package etcd

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/manifest"
)

// Until the record lists the members, one that lost its volume would found the cluster again, empty. topoform may
// be killed before it writes that list, so the founders start read-only, and are restarted once it is written.

const (
	// bootstrapFlagVariable is a flag on etcd's command line. The chart gives it a value that changes nothing.
	bootstrapFlagVariable = "FOUNDING_FLAG"
	// readOnlyFlag lets a cluster form and answer, and store no key.
	readOnlyFlag  = "--quota-backend-bytes=1"
	readOnlyQuota = 1

	// readOnlyPodsAnnotation has, on the record, the UIDs of the founders that have not been restarted yet.
	readOnlyPodsAnnotation = "topoform.io/read-only-pods"
)

// PrepareFounding makes the founders of a new cluster read-only.
func (r *Resizer) PrepareFounding(ctx context.Context, id manifest.ID) error {
	core := r.client.Typed.CoreV1()
	running, err := core.Pods(id.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + PodName(id.Name, 0)})
	if err != nil || len(running.Items) > 0 { // The members of an earlier StatefulSet run on.
		return err
	}
	founding, err := core.ConfigMaps(id.Namespace).Get(ctx, id.Name+"-founding", metav1.GetOptions{})
	if err != nil || founding.Data[bootstrapFlagVariable] == "" {
		return cluster.IgnoreNotFound(err)
	}
	_, err = core.ConfigMaps(id.Namespace).Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Name: recordName(id.Name), Annotations: map[string]string{formatAnnotation: recordFormat},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: founding.Name, UID: founding.UID}},
		},
		Data: map[string]string{bootstrapFlagVariable: readOnlyFlag},
	}, metav1.CreateOptions{FieldManager: fieldManager})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// startedReadOnly tells by the record alone, since the member may be out of reach.
func (r memberRecord) startedReadOnly(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil &&
		(r.Data[bootstrapFlagVariable] != "" || slices.Contains(strings.Fields(r.Annotations[readOnlyPodsAnnotation]), string(pod.UID)))
}

// finishBootstrap restarts the founders all at once, since they have no writes to keep serving.
func finishBootstrap(s clusterState) step {
	if inst, found := s.last(instance.isReadOnly); found && s.recordedPods > 0 {
		return step{action: restartReadOnlyPod, instance: inst}
	}
	return step{}
}
