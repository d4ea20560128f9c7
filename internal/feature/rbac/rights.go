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

// Rights are RBAC rules by where they hold. They are also the value rbac of the chart builtin:operator.
type Rights struct {
	ClusterRules   []rbacv1.PolicyRule            `json:"clusterRules"`
	NamespaceRules map[string][]rbacv1.PolicyRule `json:"namespaceRules"`
	// CreateNamespaces lists those namespaces that the releases would create. A Role needs them sooner.
	CreateNamespaces []string `json:"createNamespaces"`
}

// Roles returns the rights as a ClusterRole, if one is needed, and a Role for each namespace.
// The two kinds differ only in name.
func (r *Rights) Roles(name string) []rbacv1.Role {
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

// subject is what verbs act on: one object, all of a resource if it has no name, or a URL.
type subject struct {
	schema.GroupResource

	namespace, name, url string
}

func (s subject) rule(verbs ...string) rbacv1.PolicyRule {
	if s.url != "" {
		return rbacv1.PolicyRule{Verbs: verbs, NonResourceURLs: []string{s.url}}
	}
	rule := rbacv1.PolicyRule{Verbs: verbs, APIGroups: []string{s.Group}, Resources: []string{s.Resource}}
	if s.name != "" {
		rule.ResourceNames = []string{s.name}
	}
	return rule
}

type grants map[subject]sets.Set[string]

func (g grants) add(namespace string, resource schema.GroupResource, name string, verbs ...string) {
	on := subject{GroupResource: resource, namespace: namespace, name: name}
	g[on] = g[on].Union(sets.New(verbs...))
}

func (g grants) addRule(namespace string, rule rbacv1.PolicyRule) {
	for _, one := range validation.BreakdownRule(rule) {
		if len(one.NonResourceURLs) > 0 {
			on := subject{url: one.NonResourceURLs[0]}
			g[on] = g[on].Union(sets.New(one.Verbs...))
		} else {
			g.add(namespace, schema.GroupResource{Group: one.APIGroups[0], Resource: one.Resources[0]}, cmp.Or(one.ResourceNames...), one.Verbs...)
		}
	}
}

// own returns the verbs on a subject that no wider one has already.
func (g grants) own(on subject) []string {
	verbs := g[on]
	for _, namespace := range []string{on.namespace, everywhere} {
		for _, name := range []string{on.name, ""} {
			if wider := (subject{on.GroupResource, namespace, name, on.url}); wider != on {
				verbs = verbs.Difference(g[wider])
			}
		}
	}
	return sets.List(verbs)
}

// rights folds the grants into few rules, in a fixed order, without widening any.
func (g grants) rights() *Rights {
	byNamespace := map[string][]rbacv1.PolicyRule{}
	for _, on := range slices.SortedFunc(maps.Keys(g), func(a, b subject) int {
		return cmp.Or(cmp.Compare(a.url, b.url), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.name, b.name))
	}) {
		if verbs := g.own(on); len(verbs) > 0 {
			byNamespace[on.namespace] = append(byNamespace[on.namespace], on.rule(verbs...))
		}
	}
	for namespace, rules := range byNamespace {
		rules = fold(rules, func(rule *rbacv1.PolicyRule) *[]string { return &rule.ResourceNames })
		byNamespace[namespace] = fold(rules, func(rule *rbacv1.PolicyRule) *[]string { return &rule.Resources })
	}
	rights := &Rights{ClusterRules: byNamespace[everywhere], NamespaceRules: byNamespace}
	delete(byNamespace, everywhere)
	return rights
}

// fold joins the rules that differ only in one list. An empty list, which means all, joins no other.
func fold(rules []rbacv1.PolicyRule, list func(*rbacv1.PolicyRule) *[]string) []rbacv1.PolicyRule {
	var folded []rbacv1.PolicyRule
	positions := map[string]int{}
	for _, rule := range rules {
		rest := rule
		*list(&rest) = nil
		likeness := fmt.Sprint(rest.String(), len(*list(&rule)) == 0)
		if i, found := positions[likeness]; found {
			*list(&folded[i]) = append(*list(&folded[i]), *list(&rule)...)
		} else {
			positions[likeness], folded = len(folded), append(folded, rule)
		}
	}
	return folded
}
