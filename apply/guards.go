package apply

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kinds"
	"github.com/topoform/topoform/manifest"
)

// A guard gives the reason why an object that has left the chart must stay, or "".
type guard func(context.Context, *planner, *step) (string, error)

var guards = []guard{
	keepByPolicy,
	keepSharedNamespace,
	keepWhatTheChartNeeds,
	keepWhatHoldsKept,
	keepKeptOnRollback,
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
		return "the chart reads it with lookup, and may not make it again; " + allowDelete(s.ID), nil
	}
	if s.GroupKind() == kindNamespace && s.Name == p.Namespace && !p.Delete {
		return "the release is recorded in it", nil
	}
	for _, it := range p.desired.objects {
		if s.contains(it.id, it.resource) {
			return it.id.String() + " would go with it", nil
		}
	}
	return "", nil
}

func keepWhatHoldsKept(_ context.Context, p *planner, s *step) (string, error) {
	for _, kept := range p.kept {
		if s.contains(kept.ID, kept.resource) {
			return kept.String() + ", which is kept, would go with it", nil
		}
	}
	return "", nil
}

// contains reports whether the step's object is the Namespace or the CRD of another.
func (s *step) contains(id manifest.ID, resource cluster.Resource) bool {
	return s.GroupKind() == kindNamespace && s.Name == id.Namespace ||
		s.GroupKind() == kinds.CRD && s.Name == resource.GroupResource().String()
}

// keepKeptOnRollback stands by an earlier verdict, for which a rollback has no chart to ask.
func keepKeptOnRollback(_ context.Context, p *planner, s *step) (string, error) {
	if p.Rollback && s.was.Role == Kept && !p.AllowDelete.Matches(s.ID) {
		return "an earlier run kept it", nil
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

func allowDelete(id manifest.ID) string {
	return "pass --allow-delete " + id.String() + " to delete it"
}
