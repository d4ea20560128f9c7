package apply

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kube/kinds"
)

// keepData keeps an object that holds data, or whose deletion would cascade to data, unless the user has allowed the
// delete.
func keepData(object guardInput) (guardResult, error) {
	because := func(format string, args ...any) (guardResult, error) {
		return guardResult{reason: fmt.Sprintf(format, args...), overridable: true}, nil
	}
	allowed := object.options.AllowDelete
	switch {
	case allowed.Matches(object.ID):
		return guardResult{}, nil
	case kinds.HoldsData(object.GroupKind()):
		return because("deleting it would delete data")
	}

	found, err := object.readCascade()
	if err != nil {
		return guardResult{}, err
	}
	if id, owns := found.dependents.findProtected(object.liveMeta.GetUID(), allowed); owns {
		return because("%s would go with it", id)
	}
	// Without full read access, assume the worst only for custom resources, whose controllers often make them owners of
	// claims.
	if found.unreadable != "" && !kinds.BuiltIn(object.GroupKind()) {
		return because("data may go with it, and %s cannot be read to tell", found.unreadable)
	}
	if object.GroupKind() != kindStatefulSet || len(found.dependents[object.liveMeta.GetUID()]) > 0 {
		return guardResult{}, nil
	}

	// No claim is known to be owned by this StatefulSet. Its controller may not have set the owner references yet, or
	// the user may not list claims, so check the retention policy too.
	live, err := object.readLive()
	if err == nil && live.Text("spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete" &&
		live.Field("spec", "volumeClaimTemplates") != nil {
		return because("its claims would go with it (whenDeleted: Delete)")
	}
	return guardResult{}, cluster.IgnoreNotFound(err)
}

func (p planner) listClaims(ctx context.Context, namespace string) ([]corev1.PersistentVolumeClaim, error) {
	return p.reads.claims.Do(namespace, func() ([]corev1.PersistentVolumeClaim, error) {
		list, err := p.applier.Cluster.Typed.CoreV1().PersistentVolumeClaims(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		return list.Items, nil
	})
}
