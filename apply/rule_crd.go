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

// leaveNewerCRD lets an admin upgrade a CRD of the crds/ folder ahead of the chart, as Helm's users have to. A CRD
// serves the whole cluster, so only a change in the chart is a reason to write it again.
func leaveNewerCRD(object liveObject) (verdict, error) {
	if !object.fromCRDs || object.adopting || !object.unchanged || object.was.Role == Borrowed {
		return verdict{}, nil
	}
	others := slices.DeleteFunc(object.owners(versionsPath), func(manager string) bool {
		return manager == object.owner.manager()
	})
	if object.ours.Has(versionsPath) || len(others) == 0 {
		return verdict{}, nil
	}
	return verdict{accept: true, warnings: []string{"stays as " + strings.Join(others, ", ") + " has changed it"}}, nil
}

// guardCRD refuses a definition that would cost its resources data. The apiserver prunes a field that
// has left the schema whenever it reads a resource, so the next write erases it.
func guardCRD(object liveObject) (verdict, error) {
	if object.GroupKind() != kinds.CRD {
		return verdict{}, nil
	}
	live, wanted := crdschema.Versions(object.live), crdschema.Versions(object.want)
	for _, name := range slices.Sorted(maps.Keys(live)) {
		version := live[name]
		lost := crdschema.Lost(crdschema.Of(version), crdschema.Of(wanted[name]), nil)
		if version["storage"] == true && object.want.Text("spec", "conversion", "strategy") != "Webhook" {
			lost = append(lost, crdschema.Lost(crdschema.Of(version), crdschema.Stored(wanted), nil)...)
		}
		shrinks := wanted[name] == nil || len(lost) > 0
		switch {
		case !shrinks:
		case object.options.Rollback:
			return verdict{skip: "left as it is: a rollback takes no field or version from a CRD"}, nil
		case object.fromCRDs && object.adopting:
			return verdict{borrow: "the live one has more, and may be another release's"}, nil
		case object.fromCRDs && !object.ours.Has(versionsPath) && !object.options.AllowDelete.Matches(object.ID):
			return verdict{accept: true, warnings: []string{"stays as it is: someone has installed one that has more"}}, nil
		case wanted[name] == nil && slices.Contains(untyped.List(object.live.Field("status", "storedVersions")), any(name)):
			return verdict{}, fmt.Errorf("version %s would go, and resources may still be stored in it: "+
				"migrate them, then remove it from status.storedVersions", name)
		case wanted[name] != nil && version["served"] == true && !object.options.AllowDelete.Matches(object.ID):
			if err := refuseHeldFields(object, name, lost); err != nil {
				return verdict{}, &ConsentError{Needs: Consent{ToLoseFields, object.ID}, Err: err}
			}
		}
	}
	return verdict{}, nil
}

func refuseHeldFields(crd liveObject, version string, lost [][]string) error {
	resource := kinds.DefinedBy(crd.live).WithVersion(version).GroupVersion().WithResource(crd.live.Text("spec", "names", "plural"))
	for live, err := range crd.resources(resource) {
		if err != nil {
			return fmt.Errorf("field %s would leave the schema, and its users cannot be listed (%w)", strings.Join(lost[0], "."), err)
		}
		future := afterThisApply(crd, live)
		if i := slices.IndexFunc(lost, func(path []string) bool { return crdschema.Holds(future.Object, path) }); i >= 0 {
			return fmt.Errorf("field %s would leave the schema, and %s holds it", strings.Join(lost[i], "."), future.ID())
		}
	}
	return nil
}

// afterThisApply allows for a chart that drops a field from its CRD and from its own resources together.
func afterThisApply(crd liveObject, resource *manifest.Object) *manifest.Object {
	if want := crd.desired.object(resource.ID()); want != nil {
		return fields.Predict(resource, want, fields.NoHandover(crd.owner.manager()))
	}
	return resource
}
