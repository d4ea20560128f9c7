package apply

import (
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/internal/kube/kinds"
)

// clearExclusiveFields takes ownership of each live field that is mutually exclusive with a wanted field, so that the apply
// removes it. An example is rollingUpdate when the strategy becomes Recreate.
func clearExclusiveFields(object ruleInput) (ruleResult, error) {
	if !kinds.BuiltIn(object.GroupKind()) {
		return ruleResult{}, nil
	}
	take := fieldpath.NewSet()
	for _, excluded := range fields.ExcludedByWanted(object.Kind, object.compareFields()) {
		// The apply already removes a field that the release owns, unless it contains defaults, which no manager owns.
		hasDefaults := excluded[len(excluded)-1].Equals(fieldpath.FieldNameElement("rollingUpdate"))
		if hasDefaults || fields.Below(object.ownedFields, excluded).Empty() {
			take.Insert(excluded)
		}
	}
	return ruleResult{take: take}, nil
}
