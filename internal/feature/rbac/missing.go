package rbac

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/topoform/topoform/cluster"
)

// noNamespace is not a valid name, so a review of it finds only the rules that hold across the cluster.
const noNamespace = "no_namespace"

// Missing returns a line for each rule that the client's user does not have. It changes nothing on the cluster.
func (r *Permissions) Missing(ctx context.Context, client *cluster.Client) ([]string, error) {
	lacking := grants{}
	for namespace, rules := range r.byNamespace() {
		uncovered, err := uncoveredIn(ctx, client, namespace, rules)
		if err != nil {
			return nil, fmt.Errorf("asking which permissions there are: %w", err)
		}
		for _, rule := range uncovered {
			lacking.addRule(namespace, rule)
		}
	}
	var lines []string
	folded := lacking.permissions().byNamespace()
	for _, namespace := range slices.Sorted(maps.Keys(folded)) {
		for _, rule := range folded[namespace] {
			lines = append(lines, describeRule(namespace, rule))
		}
	}
	return lines, nil
}

func (r *Permissions) byNamespace() map[string][]rbacv1.PolicyRule {
	rules := maps.Clone(r.NamespaceRules)
	if len(r.ClusterRules) > 0 {
		rules[clusterWide] = r.ClusterRules
	}
	return rules
}

// uncoveredIn returns the needed rules that the user lacks in a namespace, split into rules of one verb and one target.
func uncoveredIn(ctx context.Context, client *cluster.Client, namespace string, needed []rbacv1.PolicyRule) ([]rbacv1.PolicyRule, error) {
	review, err := client.Typed.AuthorizationV1().SelfSubjectRulesReviews().Create(ctx, &authorizationv1.SelfSubjectRulesReview{
		Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: cmp.Or(namespace, noNamespace)},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	var held []rbacv1.PolicyRule
	for _, rule := range review.Status.ResourceRules {
		held = append(held, rbacv1.PolicyRule{Verbs: rule.Verbs, APIGroups: rule.APIGroups, Resources: rule.Resources, ResourceNames: rule.ResourceNames})
	}
	for _, rule := range review.Status.NonResourceRules {
		held = append(held, rbacv1.PolicyRule{Verbs: rule.Verbs, NonResourceURLs: rule.NonResourceURLs})
	}
	_, uncovered := validation.Covers(held, needed)
	if !review.Status.Incomplete {
		return uncovered, nil
	}

	// A webhook authorizer, as on managed clusters, cannot list its rules. Ask about each remaining rule separately.
	var denied []rbacv1.PolicyRule
	for _, rule := range uncovered {
		answer, err := client.Typed.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, accessReview(namespace, rule), metav1.CreateOptions{})
		if err != nil {
			return nil, err
		} else if !answer.Status.Allowed {
			denied = append(denied, rule)
		}
	}
	return denied, nil
}

func accessReview(namespace string, rule rbacv1.PolicyRule) *authorizationv1.SelfSubjectAccessReview {
	review := &authorizationv1.SelfSubjectAccessReview{}
	if len(rule.NonResourceURLs) > 0 {
		review.Spec.NonResourceAttributes = &authorizationv1.NonResourceAttributes{Verb: rule.Verbs[0], Path: rule.NonResourceURLs[0]}
		return review
	}
	resource, subresource, _ := strings.Cut(rule.Resources[0], "/")
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: resource, Subresource: subresource, Namespace: namespace, Name: cmp.Or(rule.ResourceNames...),
	}
	return review
}

func describeRule(namespace string, rule rbacv1.PolicyRule) string {
	targets := slices.Clone(rule.NonResourceURLs)
	for _, resource := range rule.Resources {
		targets = append(targets, schema.GroupResource{Group: rule.APIGroups[0], Resource: resource}.String())
	}
	line := strings.Join(rule.Verbs, ", ") + " on " + strings.Join(targets, ", ")
	if len(rule.ResourceNames) > 0 {
		line += " named " + strings.Join(rule.ResourceNames, ", ")
	}
	if namespace == clusterWide {
		return line + " across the cluster"
	}
	return line + " in namespace " + namespace
}
