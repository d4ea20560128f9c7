package apply

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kinds"
)

// keepData says what data would go with the object, unless the user has allowed that.
func keepData(ctx context.Context, p *planner, s *step) (string, error) {
	switch {
	case p.AllowDelete.Matches(s.ID):
		return "", nil
	case kinds.HoldsData(s.GroupKind()):
		return "deleting it would delete data; " + allowDelete(s.ID), nil
	}

	found, err := p.cascadeIn(ctx, s.Namespace)
	if err != nil {
		return "", err
	}
	doomed := found.dependents[s.meta.UID]
	for _, id := range doomed {
		if !p.AllowDelete.Matches(id) {
			return fmt.Sprintf("%s would go with it; %s", id, allowDelete(s.ID)), nil
		}
	}
	// Only a custom resource's controller can be expected to make it an owner of data.
	if found.unreadable != "" && !kinds.BuiltIn(s.GroupKind()) {
		return fmt.Sprintf("data may go with it, and %s cannot be read to tell; %s", found.unreadable, allowDelete(s.ID)), nil
	}
	if s.GroupKind() != kindStatefulSet || len(doomed) > 0 {
		return "", nil
	}

	// The controller may not have marked the claims yet, or we may not list them.
	live, err := p.get(ctx, s.resource, s.ID)
	if err == nil && live.Text("spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete" &&
		live.Field("spec", "volumeClaimTemplates") != nil {
		return "its claims would go with it (whenDeleted: Delete); " + allowDelete(s.ID), nil
	}
	return "", cluster.IgnoreNotFound(err)
}

func (p *planner) claims(ctx context.Context, namespace string) ([]corev1.PersistentVolumeClaim, error) {
	return p.claimsIn.Do(namespace, func() ([]corev1.PersistentVolumeClaim, error) {
		list, err := p.Cluster.Typed.CoreV1().PersistentVolumeClaims(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		return list.Items, nil
	})
}
