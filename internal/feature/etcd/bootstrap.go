package etcd

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/manifest"
)

// Until the member record lists the members, a member that lost its volume would bootstrap the cluster again, with no
// data. topoform may be killed before it writes the record. So the first pods start read-only, and are restarted to
// accept writes once the record is written.

const (
	// bootstrapFlagVariable is the environment variable that the chart expands into a flag on etcd's command line. The
	// chart's own value has no effect, and the member record overrides it with readOnlyFlag.
	bootstrapFlagVariable = "FOUNDING_FLAG"
	// readOnlyFlag sets a quota of one byte, so the cluster can elect a leader and respond but cannot store a key.
	readOnlyFlag  = "--quota-backend-bytes=1"
	readOnlyQuota = 1

	// readOnlyPodsAnnotation lists, on the member record, the UIDs of the read-only pods that still need a restart.
	readOnlyPodsAnnotation = "topoform.io/read-only-pods"
)

// The applier finds PrepareBootstrap by a type assertion, which would fail silently if the method did not match.
var _ apply.Bootstrapper = (*Resizer)(nil)

// PrepareBootstrap runs before the StatefulSet is created, and makes the first pods of a new cluster start read-only.
func (r *Resizer) PrepareBootstrap(ctx context.Context, id manifest.ID) error {
	core := r.client.Typed.CoreV1()
	running, err := core.Pods(id.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + PodName(id.Name, 0)})
	if err != nil || len(running.Items) > 0 { // Pods of an earlier StatefulSet are still running.
		return err
	}
	bootstrap, err := core.ConfigMaps(id.Namespace).Get(ctx, id.Name+"-founding", metav1.GetOptions{})
	if err != nil || bootstrap.Data[bootstrapFlagVariable] == "" {
		return cluster.IgnoreNotFound(err)
	}
	_, err = core.ConfigMaps(id.Namespace).Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Name: recordName(id.Name), Annotations: map[string]string{formatAnnotation: recordFormat},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: bootstrap.Name, UID: bootstrap.UID}},
		},
		Data: map[string]string{bootstrapFlagVariable: readOnlyFlag},
	}, metav1.CreateOptions{FieldManager: fieldManager})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// startedReadOnly decides from the record alone, because the member may be unreachable.
func (r memberRecord) startedReadOnly(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil &&
		(r.Data[bootstrapFlagVariable] != "" || slices.Contains(strings.Fields(r.Annotations[readOnlyPodsAnnotation]), string(pod.UID)))
}

// finishBootstrap restarts the read-only pods once the members are recorded. It does not wait between restarts, because
// the cluster accepts no writes yet and so has no availability to protect.
func finishBootstrap(s clusterState) step {
	if inst, found := s.last(instance.isReadOnly); found && s.recordedPods > 0 {
		return step{action: restartReadOnlyPod, instance: inst}
	}
	return step{}
}
