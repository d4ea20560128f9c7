package scaling

import (
	"cmp"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/topoform/topoform/internal/inspect/podspec"
	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/manifest"
)

// permissions is what the release's roles allow a workload's ServiceAccount to do.
type permissions struct {
	// lease names a role that allows renewing a Lease.
	lease string
	// isController is set if the account may watch or change objects, as a controller does.
	isController bool
}

func (e *evidence) readPermissions() (p permissions) {
	for _, o := range e.ofKind("RoleBinding", "ClusterRoleBinding") {
		binding, err := manifest.As[rbacv1.RoleBinding](o)
		if err != nil || !slices.ContainsFunc(binding.Subjects, e.isAccount) {
			continue
		}
		roles := slices.DeleteFunc(e.ofKind(binding.RoleRef.Kind), func(o *manifest.Object) bool { return o.GetName() != binding.RoleRef.Name })
		// A role from outside the release may allow anything, except the one that lets a server authenticate its
		// clients.
		p.isController = p.isController || len(roles) == 0 && binding.RoleRef.Name != "system:auth-delegator"
		for _, o := range roles {
			role, err := manifest.As[rbacv1.Role](o)
			if err != nil {
				continue
			}
			p.isController = p.isController || slices.ContainsFunc(role.Rules, isControllerRule)
			if slices.ContainsFunc(role.Rules, renewsLease) {
				p.lease = cmp.Or(p.lease, o.ID().String())
			}
		}
	}
	return p
}

// renewsLease requires a rule that names Leases, because a wildcard says nothing about what the program does.
func renewsLease(rule rbacv1.PolicyRule) bool {
	return slices.Contains(rule.Resources, "leases") && allows(rule, "update", "patch")
}

func isControllerRule(rule rbacv1.PolicyRule) bool {
	onlyReviews := !slices.ContainsFunc(rule.APIGroups, func(group string) bool {
		return group != authenticationv1.GroupName && group != authorizationv1.GroupName
	})
	return !onlyReviews && allows(rule, "watch", "create", "update", "patch", "delete")
}

func allows(rule rbacv1.PolicyRule, verbs ...string) bool {
	return slices.ContainsFunc(rule.Verbs, func(verb string) bool { return verb == rbacv1.VerbAll || slices.Contains(verbs, verb) })
}

func (e *evidence) isAccount(who rbacv1.Subject) bool {
	return who.Kind == rbacv1.ServiceAccountKind && who.Name == serviceAccountOf(e.Workload) && cmp.Or(who.Namespace, e.Namespace) == e.Namespace
}

func (e *evidence) sharesAccount() bool {
	return slices.ContainsFunc(e.Set.Workloads, func(other *workload.Workload) bool {
		return other.Object != e.Object && other.Replicated() && other.Namespace == e.Namespace && serviceAccountOf(other) == serviceAccountOf(e.Workload)
	})
}

func serviceAccountOf(w *workload.Workload) string {
	var name string
	if template := podspec.Of(w.AsPod()); template != nil {
		name = cmp.Or(template.Spec.ServiceAccountName, template.Spec.DeprecatedServiceAccount)
	}
	return cmp.Or(name, "default")
}
