package apply

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/manifest"
)

// A volume can be expanded but never shrunk. Sending a smaller size would be rejected, and would block every other
// change.

var (
	storagePath        = fieldpath.MakePathOrDie("spec", "resources", "requests", "storage")
	claimTemplatesPath = fieldpath.MakePathOrDie("spec", "volumeClaimTemplates")
)

// keepLargerClaim keeps the live size of a claim when the chart asks for less.
func keepLargerClaim(object ruleInput) (ruleResult, error) {
	if object.GroupKind() != kindClaim || !isSmaller(object.want, object.live) {
		return ruleResult{}, nil
	}
	// Kubernetes does allow a smaller request in one case: to cancel a failed expansion, if the request stays above the
	// capacity.
	capacity := quantity(object.live.Field("status", "capacity", "storage"))
	wanted := storageOf(object.want)
	expanding := object.ownedFields.Has(storagePath) && object.live.Field("status", "allocatedResourceStatuses") != nil
	if expanding && !capacity.IsZero() && wanted.Cmp(capacity) > 0 {
		return ruleResult{}, nil
	}
	return ruleResult{
		object:   fields.Edited(object.want, object.editToKeepLive(storagePath)),
		warnings: []string{cannotShrinkWarning("it", object.want, object.live)},
	}, nil
}

// keepLargerClaimTemplates keeps the live size of a StatefulSet's claim templates when the chart asks for less:
//
//   - in a rollback, and in later applies of the same objects;
//   - if someone else has recreated the StatefulSet with a larger size;
//   - if the StatefulSet has a [Resizer], because a new member must be able to hold all the data.
//
// If the chart itself lowers the size in any other case, the change is refused later as a change of an immutable field,
// because new claims would differ from the existing ones.
func keepLargerClaimTemplates(object ruleInput) (ruleResult, error) {
	if object.GroupKind() != kindStatefulSet {
		return ruleResult{}, nil
	}
	result := ruleResult{object: object.want.Clone()}
	for _, template := range untyped.List(fields.Get(result.object, claimTemplatesPath)) {
		wanted := manifest.New(untyped.Map(template))
		live := claimTemplate(object.live, wanted.GetName())
		if !isSmaller(wanted, live) {
			continue
		}
		if !object.options.Rollback && !object.unchanged && resizerName(object.want) == "" {
			previous, err := object.lastApplied()
			if err != nil {
				return ruleResult{}, err
			}
			if last := previous.object(object.ID); last == nil || isSmaller(wanted, claimTemplate(last, wanted.GetName())) {
				continue
			}
		}
		result.warnings = append(result.warnings, cannotShrinkWarning("claim template "+live.GetName(), wanted, live))
		untyped.Map(wanted.Field("spec", "resources", "requests"))["storage"] = fields.Get(live, storagePath)
	}
	return result, nil
}

// claimTemplate returns the StatefulSet's claim template of that name, or an empty object.
func claimTemplate(set *manifest.Object, name string) *manifest.Object {
	for _, item := range untyped.List(fields.Get(set, claimTemplatesPath)) {
		if template := manifest.New(untyped.Map(item)); template.GetName() == name {
			return template
		}
	}
	return manifest.New(nil)
}

func isSmaller(want, live *manifest.Object) bool {
	wanted := storageOf(want)
	return !wanted.IsZero() && wanted.Cmp(storageOf(live)) < 0
}

func cannotShrinkWarning(what string, want, live *manifest.Object) string {
	return fmt.Sprintf("%s stays at %v, since a volume cannot shrink to %v", what, fields.Get(live, storagePath), fields.Get(want, storagePath))
}

func storageOf(claim *manifest.Object) resource.Quantity {
	return quantity(fields.Get(claim, storagePath))
}

// quantity parses a resource quantity. It returns zero if the value is not valid.
func quantity(value any) resource.Quantity {
	parsed, _ := resource.ParseQuantity(fmt.Sprint(value))
	return parsed
}
