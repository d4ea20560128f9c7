package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/manifest"
)

// A guard gives the reason why an object that has left the chart must stay, or "".
type guard func(context.Context, *planner, *step) (string, error)

var guards = []guard{
	keepByPolicy,
	keepSharedNamespace,
	keepWhatTheChartNeeds,
	keepBudgetOfMembers,
	keepData,
}

const resourcePolicyAnnotation = "helm.sh/resource-policy"

func asksToBeKept(object metav1.Object) bool {
	return strings.EqualFold(strings.TrimSpace(object.GetAnnotations()[resourcePolicyAnnotation]), "keep")
}

func keepByPolicy(_ context.Context, _ *planner, s *step) (string, error) {
	if asksToBeKept(s.meta) || s.was.Keep {
		return resourcePolicyAnnotation + " is keep", nil
	}
	return "", nil
}

func keepSharedNamespace(_ context.Context, p *planner, s *step) (string, error) {
	if other := p.otherRelease(s.meta); other != "" {
		return "release " + other + " applies it too", nil
	}
	return "", nil
}

// keepWhatTheChartNeeds spares what holds or defines a desired object, and what the chart looked up: a
// template that renders a Secret only while there is none must not have it pruned by the next apply.
func keepWhatTheChartNeeds(_ context.Context, p *planner, s *step) (string, error) {
	if slices.Contains(p.LookedUp, s.ID) && !p.AllowDelete.Matches(s.ID) {
		return "the chart still looks it up; " + allowDelete(s.ID), nil
	}
	if s.GroupKind() == kindNamespace && s.Name == p.Namespace && !p.Delete {
		return "the release is recorded in it", nil
	}
	for _, it := range p.desired.objects {
		if s.GroupKind() == kindNamespace && s.Name == it.id.Namespace ||
			s.GroupKind() == kindCRD && s.Name == it.resource.GroupResource().String() {
			return it.id.String() + " would go with it", nil
		}
	}
	return "", nil
}

// keepBudgetOfMembers goes with [keepMembersOnRollback]: members that stay need their budget.
func keepBudgetOfMembers(_ context.Context, p *planner, s *step) (string, error) {
	governed := func(it *item) bool { return membership(it.Object) != "" }
	if p.Rollback && s.Kind == "PodDisruptionBudget" && slices.ContainsFunc(p.desired.objects, governed) {
		return "a rollback removes no members, and they need it", nil
	}
	return "", nil
}

func keepData(ctx context.Context, p *planner, s *step) (string, error) {
	return p.dataLoss(ctx, s)
}

// dataLoss says what data would go with the object, unless the user has allowed that.
func (p *planner) dataLoss(ctx context.Context, s *step) (string, error) {
	kind := s.GroupKind()
	switch {
	case p.AllowDelete.Matches(s.ID):
		return "", nil
	case holdsData(kind):
		return "deleting it would delete data; " + allowDelete(s.ID), nil
	case kind != kindStatefulSet && builtIn(kind) || s.Namespace == "":
		return "", nil
	}

	claims, err := p.claims(ctx, s.Namespace)
	if err != nil && !apierrors.IsForbidden(err) {
		return "", err
	}
	owned := 0
	for _, claim := range claims {
		if !slices.ContainsFunc(claim.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == s.meta.UID }) {
			continue
		}
		owned++
		if !p.AllowDelete.Matches(manifest.ID{Kind: kindClaim.Kind, Name: claim.Name}) {
			return fmt.Sprintf("claim %s would go with it; %s", claim.Name, allowDelete(s.ID)), nil
		}
	}
	if kind != kindStatefulSet || owned > 0 {
		return "", nil
	}
	// The controller may not have marked the claims yet, or we may not list them.
	live, err := p.get(ctx, s.resource, s.ID)
	if err == nil && live.Text("spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete" &&
		live.Field("spec", "volumeClaimTemplates") != nil {
		return "its claims would go with it (whenDeleted: Delete); " + allowDelete(s.ID), nil
	}
	return "", ignoreNotFound(err)
}

func allowDelete(id manifest.ID) string {
	return "pass --allow-delete " + id.String() + " to delete it"
}
