package rbac

import (
	"context"
	"errors"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
)

// Installation is what is on the cluster before the new permissions are granted.
type Installation interface {
	// Inventory lists the objects in a release's record.
	Inventory(context.Context, release.Spec) (apply.Inventory, error)
	// Rules returns what is granted now in a namespace, or across the cluster for "".
	Rules(ctx context.Context, namespace string) ([]rbacv1.PolicyRule, error)
}

// keepPrunePermissions keeps the permissions to prune the objects that are installed but no longer rendered, so that
// one change can both remove a kind from a chart and prune its objects.
//
// Anyone who can write Secrets in the release's namespace can add entries to its inventory. So an entry only keeps a
// permission that is granted already, and never adds one.
func (d *derivation) keepPrunePermissions(ctx context.Context, r *renderedRelease) error {
	if d.Installed == nil {
		return nil
	}
	inventory, err := d.Installed.Inventory(ctx, r.Spec)
	if err != nil {
		return err
	}
	for _, entry := range inventory {
		if entry.Role == apply.Borrowed {
			continue
		}
		keptAll, err := d.keepPermissionsFor(ctx, r, entry)
		if err != nil {
			return err
		}
		if !keptAll {
			d.Warn(fmt.Sprintf("the record of release %s lists %s, which its chart no longer renders; the operator lacks permissions to "+
				"prune it and gets none from a record, so delete it with topoform apply if it is yours", r.Spec.Name, entry.ID))
		}
	}
	return nil
}

// keepPermissionsFor keeps those permissions for an entry that are granted now, and reports whether that is all that a
// prune needs.
func (d *derivation) keepPermissionsFor(ctx context.Context, r *renderedRelease, entry apply.Entry) (keptAll bool, err error) {
	object := manifest.New(map[string]any{})
	object.SetGroupVersionKind(entry.GroupKind().WithVersion(entry.Version))
	object.SetNamespace(entry.Namespace)
	object.SetName(entry.Name)
	scoped := d.scope(r, object)
	needed := &derivation{Options: d.Options, kinds: d.kinds, grants: grants{}}
	if err := errors.Join(grantWrite(needed, scoped), grantPruneChecks(needed, scoped)); err != nil {
		return false, err
	}

	keptAll = true
	for on, verbs := range needed.grants {
		for verb := range verbs.Difference(d.grants[on]).Difference(d.grants.implied(on)) {
			// The release file may allow deleting an object, such as a CRD, that the operator could only write so far.
			required := verb
			if verb == "delete" && r.Spec.AllowDelete.Matches(entry.ID) {
				required = "patch"
			}
			granted, err := d.isGrantedNow(ctx, on, required)
			if err != nil {
				return false, err
			}
			if granted {
				d.grants.add(on.namespace, on.GroupResource, on.name, verb)
			}
			keptAll = keptAll && granted
		}
	}
	return keptAll, nil
}

func (d *derivation) isGrantedNow(ctx context.Context, on target, verb string) (bool, error) {
	inNamespace, namespaceErr := d.installedRules(ctx, on.namespace)
	acrossCluster, clusterErr := d.installedRules(ctx, clusterWide)
	covered, _ := validation.Covers(slices.Concat(inNamespace, acrossCluster), []rbacv1.PolicyRule{on.rule(verb)})
	return covered, errors.Join(namespaceErr, clusterErr)
}

func (d *derivation) installedRules(ctx context.Context, namespace string) ([]rbacv1.PolicyRule, error) {
	return d.rulesByNamespace.Do(namespace, func() ([]rbacv1.PolicyRule, error) { return d.Installed.Rules(ctx, namespace) })
}
