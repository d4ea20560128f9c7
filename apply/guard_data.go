package apply

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kube/kinds"
)

// keepData says what data would go with the object, unless the user has allowed that.
func keepData(object leavingObject) (keeping, error) {
	because := func(format string, args ...any) (keeping, error) {
		return keeping{reason: fmt.Sprintf(format, args...), overridable: true}, nil
	}
	allowed := object.options.AllowDelete
	switch {
	case allowed.Matches(object.ID):
		return keeping{}, nil
	case kinds.HoldsData(object.GroupKind()):
		return because("deleting it would delete data")
	}

	found, err := object.cascade()
	if err != nil {
		return keeping{}, err
	}
	if id, doomed := found.dependents.unpermitted(object.meta.GetUID(), allowed); doomed {
		return because("%s would go with it", id)
	}
	// Only a custom resource's controller can be expected to make it an owner of data.
	if found.unreadable != "" && !kinds.BuiltIn(object.GroupKind()) {
		return because("data may go with it, and %s cannot be read to tell", found.unreadable)
	}
	if object.GroupKind() != kindStatefulSet || len(found.dependents[object.meta.GetUID()]) > 0 {
		return keeping{}, nil
	}

	// The controller may not have marked the claims yet, or we may not list them.
	live, err := object.live()
	if err == nil && live.Text("spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete" &&
		live.Field("spec", "volumeClaimTemplates") != nil {
		return because("its claims would go with it (whenDeleted: Delete)")
	}
	return keeping{}, cluster.IgnoreNotFound(err)
}

func (p planner) claims(ctx context.Context, namespace string) ([]corev1.PersistentVolumeClaim, error) {
	return p.reads.claims.Do(namespace, func() ([]corev1.PersistentVolumeClaim, error) {
		list, err := p.applier.Cluster.Typed.CoreV1().PersistentVolumeClaims(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		return list.Items, nil
	})
}
