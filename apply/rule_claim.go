package apply

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/manifest"
)

// A volume can grow, and never shrink. Asking for a smaller size would only block every other change.

var (
	storagePath        = fieldpath.MakePathOrDie("spec", "resources", "requests", "storage")
	claimTemplatesPath = fieldpath.MakePathOrDie("spec", "volumeClaimTemplates")
)

func keepLargerClaim(object liveObject) (verdict, error) {
	if object.GroupKind() != kindClaim || !isSmaller(object.want, object.live) {
		return verdict{}, nil
	}
	// A growth of ours that the storage could not give is called off by asking for less, though more than there is.
	capacity := quantity(object.live.Field("status", "capacity", "storage"))
	if wanted := storageOf(object.want); object.ours.Has(storagePath) && !capacity.IsZero() && wanted.Cmp(capacity) > 0 &&
		object.live.Field("status", "allocatedResourceStatuses") != nil {
		return verdict{}, nil
	}
	return verdict{
		object:   fields.Edited(object.want, object.keepLive(storagePath)),
		warnings: []string{staysLarger("it", object.want, object.live)},
	}, nil
}

// keepLargerClaimTemplates is for a rollback and what follows it, for a set that someone has made anew with more, and
// for one with a membership, whose new members must hold all the data. Any other chart that itself lowers the size
// is refused, since new claims would differ from the old.
func keepLargerClaimTemplates(object liveObject) (verdict, error) {
	if object.GroupKind() != kindStatefulSet {
		return verdict{}, nil
	}
	decided := verdict{object: object.want.Clone()}
	for _, template := range untyped.List(fields.Get(decided.object, claimTemplatesPath)) {
		wanted := manifest.New(untyped.Map(template))
		live := claimTemplate(object.live, wanted.GetName())
		if !isSmaller(wanted, live) {
			continue
		}
		if !object.options.Rollback && !object.unchanged && membership(object.want) == "" {
			previous, err := object.lastApplied()
			if err != nil {
				return verdict{}, err
			}
			if last := previous.object(object.ID); last == nil || isSmaller(wanted, claimTemplate(last, wanted.GetName())) {
				continue
			}
		}
		decided.warnings = append(decided.warnings, staysLarger("claim template "+live.GetName(), wanted, live))
		untyped.Map(wanted.Field("spec", "resources", "requests"))["storage"] = fields.Get(live, storagePath)
	}
	return decided, nil
}

// claimTemplate returns an empty object where the set has none of that name.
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

func staysLarger(what string, want, live *manifest.Object) string {
	return fmt.Sprintf("%s stays at %v, since a volume cannot shrink to %v", what, fields.Get(live, storagePath), fields.Get(want, storagePath))
}

func storageOf(claim *manifest.Object) resource.Quantity {
	return quantity(fields.Get(claim, storagePath))
}

// quantity is zero for what is not one.
func quantity(value any) resource.Quantity {
	parsed, _ := resource.ParseQuantity(fmt.Sprint(value))
	return parsed
}
