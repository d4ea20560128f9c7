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

// rights is what the release's roles let a workload's account do.
type rights struct {
	// lease names a role that lets it renew a Lease.
	lease string
	// controls is set if it may watch or change objects, as a controller does.
	controls bool
}

func (s *subject) readRights() (r rights) {
	for _, o := range s.ofKind("RoleBinding", "ClusterRoleBinding") {
		binding, err := manifest.As[rbacv1.RoleBinding](o)
		if err != nil || !slices.ContainsFunc(binding.Subjects, s.isAccount) {
			continue
		}
		roles := slices.DeleteFunc(s.ofKind(binding.RoleRef.Kind), func(o *manifest.Object) bool { return o.GetName() != binding.RoleRef.Name })
		// Of a role from elsewhere, only the one that lets a server check its clients is known to be harmless.
		r.controls = r.controls || len(roles) == 0 && binding.RoleRef.Name != "system:auth-delegator"
		for _, o := range roles {
			role, err := manifest.As[rbacv1.Role](o)
			if err != nil {
				continue
			}
			r.controls = r.controls || slices.ContainsFunc(role.Rules, controls)
			if slices.ContainsFunc(role.Rules, renewsLease) {
				r.lease = cmp.Or(r.lease, o.ID().String())
			}
		}
	}
	return r
}

// renewsLease wants Leases by name: a right to everything says nothing of what the program does.
func renewsLease(rule rbacv1.PolicyRule) bool {
	return slices.Contains(rule.Resources, "leases") && allows(rule, "update", "patch")
}

func controls(rule rbacv1.PolicyRule) bool {
	reviews := !slices.ContainsFunc(rule.APIGroups, func(group string) bool {
		return group != authenticationv1.GroupName && group != authorizationv1.GroupName
	})
	return !reviews && allows(rule, "watch", "create", "update", "patch", "delete")
}

func allows(rule rbacv1.PolicyRule, verbs ...string) bool {
	return slices.ContainsFunc(rule.Verbs, func(verb string) bool { return verb == rbacv1.VerbAll || slices.Contains(verbs, verb) })
}

func (s *subject) isAccount(who rbacv1.Subject) bool {
	return who.Kind == rbacv1.ServiceAccountKind && who.Name == account(s.Workload) && cmp.Or(who.Namespace, s.Namespace) == s.Namespace
}

func (s *subject) sharesAccount() bool {
	return slices.ContainsFunc(s.Set.Workloads, func(other *workload.Workload) bool {
		return other.Object != s.Object && other.Replicated() && other.Namespace == s.Namespace && account(other) == account(s.Workload)
	})
}

func account(w *workload.Workload) string {
	var name string
	if template := podspec.Of(w.AsPod()); template != nil {
		name = cmp.Or(template.Spec.ServiceAccountName, template.Spec.DeprecatedServiceAccount)
	}
	return cmp.Or(name, "default")
}
