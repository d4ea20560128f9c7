package apply

import (
	"slices"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/internal/kube/kinds"
)

// keepAppendedItems leaves what a controller has added to an atomic list, as OpenShift does to a ServiceAccount's
// imagePullSecrets, and AKS to a webhook's namespaceSelector. The apiserver gives the whole list to whoever changed it
// last, so taking it back would start a fight, and leaving it would lose the chart's own changes.
func keepAppendedItems(object liveObject) (verdict, error) {
	if !mayBeAppendedTo(object) {
		return verdict{}, nil
	}
	var decided verdict
	var edits []fields.Edit
	for _, field := range object.compared() {
		ours := object.ours.Has(field.Path)
		if !field.Atomic || ours && len(object.was.Appended) == 0 {
			continue
		}
		appended, err := appendedTo(object, field)
		if err != nil {
			return verdict{}, err
		} else if len(appended) == 0 {
			continue
		}
		for _, item := range appended {
			decided.appended = append(decided.appended, item.ID)
		}
		edit := fields.Edit{Path: field.Path, Value: field.With(appended)}
		if !ours && field.Holds(edit.Value) && !object.editedByHand(field.Path) {
			edit.Value = nil // It needs no write. A change to it will show in its owners' fields.
			decided.sharedWith = append(decided.sharedWith, object.owners(field.Path)...)
		}
		edits = append(edits, edit)
	}
	decided.object = fields.Edited(object.want, edits...)
	return decided, nil
}

// mayBeAppendedTo is false where one more item could grant access or route traffic, and where we cannot tell.
func mayBeAppendedTo(object liveObject) bool {
	routes := object.Kind == "Endpoints" || object.Kind == "EndpointSlice"
	return kinds.BuiltIn(object.GroupKind()) && !grantsAccess(object) && !routes && object.GroupKind() != kinds.CRD
}

// grantsAccess tells the kinds in which an empty list is a decision.
func grantsAccess(object liveObject) bool {
	return object.Group == groupRBAC || object.Group == "networking.k8s.io"
}

// appendedTo returns the items of a field that are a controller's.
func appendedTo(object liveObject, field fields.Field) ([]fields.Appendix, error) {
	unwanted := field.Unwanted()
	remembered := filter(unwanted, func(item fields.Appendix) bool { return slices.Contains(object.was.Appended, item.ID) })
	if len(unwanted) == 0 || object.ours.Has(field.Path) || object.editedByHand(field.Path) {
		return remembered, nil
	}

	last, err := object.lastWanted(field.Path)
	if err != nil {
		return nil, err
	}
	if field.Want == nil && last == nil {
		return nil, nil // The chart has no part in this list.
	}
	if appended := field.AppendedTo(last); len(appended) > 0 {
		return appended, nil
	}
	return remembered, nil
}
