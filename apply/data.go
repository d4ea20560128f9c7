package apply

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kinds"
	"github.com/topoform/topoform/manifest"
)

// keepData says what data would go with the object, unless the user has allowed that.
func keepData(ctx context.Context, p *planner, s *step) (string, error) {
	switch kind := s.GroupKind(); {
	case p.AllowDelete.Matches(s.ID):
		return "", nil
	case kinds.HoldsData(kind):
		return "deleting it would delete data; " + allowDelete(s.ID), nil
	case kind != kindStatefulSet && kinds.BuiltIn(kind) || s.Namespace == "":
		return "", nil
	}

	doomed, err := p.claimsOwnedBy(ctx, s)
	if apierrors.IsForbidden(err) && s.GroupKind() != kindStatefulSet {
		return "claims may go with it, and you may not list them; " + allowDelete(s.ID), nil
	} else if err != nil && !apierrors.IsForbidden(err) {
		return "", err
	}
	for _, name := range doomed {
		if !p.AllowDelete.Matches(manifest.ID{Kind: kindClaim.Kind, Name: name}) {
			return fmt.Sprintf("claim %s would go with it; %s", name, allowDelete(s.ID)), nil
		}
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

// claimsOwnedBy names the claims that the garbage collector would delete with the object: its own, and
// those of its StatefulSets.
func (p *planner) claimsOwnedBy(ctx context.Context, s *step) ([]string, error) {
	claims, err := p.claims(ctx, s.Namespace)
	if err != nil {
		return nil, err
	}
	sets := p.Cluster.Metadata.Resource(appsv1.SchemeGroupVersion.WithResource("statefulsets")).Namespace(s.Namespace)
	var names []string
	for _, claim := range claims {
		owners := claim.OwnerReferences
		for _, owner := range claim.OwnerReferences {
			if owner.Kind != kindStatefulSet.Kind || s.GroupKind() == kindStatefulSet {
				continue
			}
			if set, err := sets.Get(ctx, owner.Name, metav1.GetOptions{}); err == nil {
				owners = slices.Concat(owners, set.OwnerReferences)
			} else if !apierrors.IsNotFound(err) {
				return nil, err
			}
		}
		if slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return owner.UID == s.meta.UID }) {
			names = append(names, claim.Name)
		}
	}
	return names, nil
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
