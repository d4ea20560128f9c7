package apply

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/apply/internal/crdschema"
	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

var versionsPath = fieldpath.MakePathOrDie("spec", "versions")

// keepNewerCRD accepts a CRD of the crds/ directory that an administrator has upgraded by hand, as Helm's users have
// to. A CRD affects the whole cluster, so it is written again only when the chart's copy changes.
func keepNewerCRD(object ruleInput) (ruleResult, error) {
	if !object.fromCRDs || object.adopting || !object.unchanged || object.previous.Role == Borrowed {
		return ruleResult{}, nil
	}
	others := slices.DeleteFunc(object.owners(versionsPath), func(manager string) bool {
		return manager == object.owner.manager()
	})
	if object.ownedFields.Has(versionsPath) || len(others) == 0 {
		return ruleResult{}, nil
	}
	return ruleResult{acceptLive: true, warnings: []string{"not updated, because " + strings.Join(others, ", ") + " has changed it since the last apply"}}, nil
}

// guardCRD refuses a CRD update that would lose data. The apiserver drops a field that has left the schema whenever it
// reads a custom resource, so the next write to that resource erases the field for good.
func guardCRD(object ruleInput) (ruleResult, error) {
	if object.GroupKind() != kinds.CRD {
		return ruleResult{}, nil
	}
	live, wanted := crdschema.Versions(object.live), crdschema.Versions(object.want)
	lossAllowed := object.options.AllowDelete.Matches(object.ID)
	for _, name := range slices.Sorted(maps.Keys(live)) {
		version := live[name]
		lost := crdschema.LostPaths(crdschema.Schema(version), crdschema.Schema(wanted[name]), nil)
		// Without a conversion webhook, stored objects must also fit the schema of the new storage version.
		if version["storage"] == true && object.want.Text("spec", "conversion", "strategy") != "Webhook" {
			lost = append(lost, crdschema.LostPaths(crdschema.Schema(version), crdschema.StorageSchema(wanted), nil)...)
		}
		removed := wanted[name] == nil
		switch {
		case !removed && len(lost) == 0:
		case object.options.Rollback:
			return ruleResult{skipReason: "not rolled back, because the CRD would lose a field or a version"}, nil
		case object.fromCRDs && object.adopting:
			return ruleResult{borrowReason: "the live CRD has fields or versions that the chart's lacks, and may belong to another release"}, nil
		case object.fromCRDs && !object.ownedFields.Has(versionsPath) && !lossAllowed:
			return ruleResult{acceptLive: true, warnings: []string{"not updated, because someone has installed a CRD with fields or versions that the chart's lacks"}}, nil
		case removed && slices.Contains(untyped.List(object.live.Field("status", "storedVersions")), any(name)):
			return ruleResult{}, fmt.Errorf("version %s would be removed, and resources may still be stored in it: "+
				"migrate them, then remove it from status.storedVersions", name)
		case !removed && version["served"] == true && !lossAllowed:
			if err := checkLostFieldsUnused(object, name, lost); err != nil {
				return ruleResult{}, &ConsentError{Needs: Consent{ToLoseFields, object.ID}, Err: err}
			}
		}
	}
	return ruleResult{}, nil
}

// checkLostFieldsUnused returns an error if any custom resource of the CRD has a value in a field that leaves the schema.
func checkLostFieldsUnused(crd ruleInput, version string, lost [][]string) error {
	resource := kinds.DefinedBy(crd.live).WithVersion(version).GroupVersion().WithResource(crd.live.Text("spec", "names", "plural"))
	for live, err := range crd.listResources(resource) {
		if err != nil {
			return fmt.Errorf("field %s would leave the schema, and its users cannot be listed (%w)", strings.Join(lost[0], "."), err)
		}
		future := predictAfterApply(crd, live)
		if i := slices.IndexFunc(lost, func(path []string) bool { return crdschema.HasValue(future.Object, path) }); i >= 0 {
			return fmt.Errorf("field %s would leave the schema, and %s holds it", strings.Join(lost[i], "."), future.ID())
		}
	}
	return nil
}

// predictAfterApply returns a custom resource as this apply will leave it. That lets a chart remove a field from its CRD
// and from its own custom resources in one upgrade.
func predictAfterApply(crd ruleInput, resource *manifest.Object) *manifest.Object {
	if want := crd.desired.object(resource.ID()); want != nil {
		return fields.Predict(resource, want, fields.NoHandover(crd.owner.manager()))
	}
	return resource
}
