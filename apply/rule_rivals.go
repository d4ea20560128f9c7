package apply

import (
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/internal/kube/kinds"
)

// clearRivals takes over each live field that excludes one that we send, for the apply to remove.
func clearRivals(object liveObject) (verdict, error) {
	if !kinds.BuiltIn(object.GroupKind()) {
		return verdict{}, nil
	}
	take := fieldpath.NewSet()
	for _, rival := range fields.Rivals(object.Kind, object.compared()) {
		// One of ours goes by itself, unless it has defaults in it, which are nobody's.
		defaulted := rival[len(rival)-1].Equals(fieldpath.FieldNameElement("rollingUpdate"))
		if defaulted || fields.Below(object.ours, rival).Empty() {
			take.Insert(rival)
		}
	}
	return verdict{take: take}, nil
}
