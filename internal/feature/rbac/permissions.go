package rbac

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/auth/rbac/validation"
)

// Permissions are RBAC rules, grouped by namespace. As JSON they are the value rbac of the chart builtin:operator.
type Permissions struct {
	ClusterRules   []rbacv1.PolicyRule            `json:"clusterRules"`
	NamespaceRules map[string][]rbacv1.PolicyRule `json:"namespaceRules"`
	// CreateNamespaces lists the namespaces that the releases would create. They must exist first, to hold the Roles.
	CreateNamespaces []string `json:"createNamespaces"`
}

// Roles returns a ClusterRole, if one is needed, and a Role for each namespace. The ClusterRole uses the Go type Role,
// which has the same fields.
func (r *Permissions) Roles(name string) []rbacv1.Role {
	var roles []rbacv1.Role
	add := func(kind, namespace string, rules []rbacv1.PolicyRule) {
		roles = append(roles, rbacv1.Role{
			TypeMeta:   metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind},
			ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace},
			Rules:      rules,
		})
	}
	if len(r.ClusterRules) > 0 {
		add("ClusterRole", "", r.ClusterRules)
	}
	for _, namespace := range slices.Sorted(maps.Keys(r.NamespaceRules)) {
		add("Role", namespace, r.NamespaceRules[namespace])
	}
	return roles
}

// target is what a verb acts on: one object, a whole resource if name is empty, or a non-resource URL.
type target struct {
	schema.GroupResource

	namespace, name, url string
}

func (s target) rule(verbs ...string) rbacv1.PolicyRule {
	if s.url != "" {
		return rbacv1.PolicyRule{Verbs: verbs, NonResourceURLs: []string{s.url}}
	}
	rule := rbacv1.PolicyRule{Verbs: verbs, APIGroups: []string{s.Group}, Resources: []string{s.Resource}}
	if s.name != "" {
		rule.ResourceNames = []string{s.name}
	}
	return rule
}

// grants is the set of verbs that is needed on each target.
type grants map[target]sets.Set[string]

func (g grants) add(namespace string, resource schema.GroupResource, name string, verbs ...string) {
	on := target{GroupResource: resource, namespace: namespace, name: name}
	g[on] = g[on].Union(sets.New(verbs...))
}

func (g grants) addRule(namespace string, rule rbacv1.PolicyRule) {
	for _, single := range validation.BreakdownRule(rule) {
		if len(single.NonResourceURLs) > 0 {
			on := target{url: single.NonResourceURLs[0]}
			g[on] = g[on].Union(sets.New(single.Verbs...))
		} else {
			g.add(namespace, schema.GroupResource{Group: single.APIGroups[0], Resource: single.Resources[0]}, cmp.Or(single.ResourceNames...), single.Verbs...)
		}
	}
}

// implied returns the verbs that a target gets from a wider grant: across the cluster, or on its whole resource.
func (g grants) implied(on target) sets.Set[string] {
	var verbs sets.Set[string]
	for _, namespace := range []string{on.namespace, clusterWide} {
		for _, name := range []string{on.name, ""} {
			if wider := (target{on.GroupResource, namespace, name, on.url}); wider != on {
				verbs = verbs.Union(g[wider])
			}
		}
	}
	return verbs
}

// permissions merges the grants into few rules, in a fixed order, without widening any.
func (g grants) permissions() *Permissions {
	byNamespace := map[string][]rbacv1.PolicyRule{}
	for _, on := range slices.SortedFunc(maps.Keys(g), func(a, b target) int {
		return cmp.Or(cmp.Compare(a.url, b.url), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.name, b.name))
	}) {
		if verbs := sets.List(g[on].Difference(g.implied(on))); len(verbs) > 0 {
			byNamespace[on.namespace] = append(byNamespace[on.namespace], on.rule(verbs...))
		}
	}
	for namespace, rules := range byNamespace {
		rules = mergeRules(rules, func(rule *rbacv1.PolicyRule) *[]string { return &rule.ResourceNames })
		byNamespace[namespace] = mergeRules(rules, func(rule *rbacv1.PolicyRule) *[]string { return &rule.Resources })
	}
	permissions := &Permissions{ClusterRules: byNamespace[clusterWide], NamespaceRules: byNamespace}
	delete(byNamespace, clusterWide)
	return permissions
}

// mergeRules merges the rules that differ only in one list. A rule whose list is empty, which means "all", is never
// merged with one that has names.
func mergeRules(rules []rbacv1.PolicyRule, list func(*rbacv1.PolicyRule) *[]string) []rbacv1.PolicyRule {
	var merged []rbacv1.PolicyRule
	positions := map[string]int{}
	for _, rule := range rules {
		rest := rule
		*list(&rest) = nil
		mergeKey := fmt.Sprint(rest.String(), len(*list(&rule)) == 0)
		if i, found := positions[mergeKey]; found {
			*list(&merged[i]) = append(*list(&merged[i]), *list(&rule)...)
		} else {
			positions[mergeKey] = len(merged)
			merged = append(merged, rule)
		}
	}
	return merged
}
