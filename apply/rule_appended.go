package apply

import (
	"slices"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/internal/kube/kinds"
)

// keepAppendedItems keeps the items that a controller has added to an atomic list. OpenShift does this to a
// ServiceAccount's imagePullSecrets, and AKS to a webhook's namespaceSelector.
//
// An atomic list belongs entirely to the manager that last changed it. Resetting the list would start a fight with the
// controller, and ignoring it would block the chart's own changes. So the chart's items and the controller's are sent
// together.
func keepAppendedItems(object ruleInput) (ruleResult, error) {
	if !mayBeAppendedTo(object) {
		return ruleResult{}, nil
	}
	var result ruleResult
	var edits []fields.Edit
	for _, field := range object.compareFields() {
		ours := object.ownedFields.Has(field.Path)
		if !field.Atomic || ours && len(object.previous.Appended) == 0 {
			continue
		}
		appended, err := findAppendedItems(object, field)
		if err != nil {
			return ruleResult{}, err
		}
		if len(appended) == 0 {
			continue
		}
		for _, item := range appended {
			result.appended = append(result.appended, item.ID)
		}
		edit := fields.Edit{Path: field.Path, Value: field.WithItems(appended)}
		if !ours && field.LiveEquals(edit.Value) && !object.editedByHand(field.Path) {
			edit.Value = nil // The live list is correct. Later changes to it are detected through the fields of its owners.
			result.sharedWith = append(result.sharedWith, object.owners(field.Path)...)
		}
		edits = append(edits, edit)
	}
	result.object = fields.Edited(object.want, edits...)
	return result, nil
}

// mayBeAppendedTo returns false for kinds in which an extra item could grant access or route traffic. It also returns
// false for custom resources, where the effect of an item is unknown.
func mayBeAppendedTo(object ruleInput) bool {
	routes := object.Kind == "Endpoints" || object.Kind == "EndpointSlice"
	return kinds.BuiltIn(object.GroupKind()) && !grantsAccess(object) && !routes && object.GroupKind() != kinds.CRD
}

// grantsAccess reports whether the object is an RBAC or a networking kind, where an empty list is a deliberate
// restriction.
func grantsAccess(object ruleInput) bool {
	return object.Group == groupRBAC || object.Group == "networking.k8s.io"
}

// findAppendedItems returns the items of an atomic list that a controller has added.
func findAppendedItems(object ruleInput, field fields.Field) ([]fields.AppendedItem, error) {
	unwanted := field.ExtraItems()
	remembered := filter(unwanted, func(item fields.AppendedItem) bool { return slices.Contains(object.previous.Appended, item.ID) })
	if len(unwanted) == 0 || object.ownedFields.Has(field.Path) || object.editedByHand(field.Path) {
		return remembered, nil
	}

	last, err := object.lastAppliedValue(field.Path)
	if err != nil {
		return nil, err
	}
	if field.Want == nil && last == nil {
		return nil, nil // The chart has never set this list.
	}
	if appended := field.ItemsAppendedTo(last); len(appended) > 0 {
		return appended, nil
	}
	return remembered, nil
}
