package apply

import "github.com/topoform/topoform/apply/internal/fields"

// A chart may ship a field only for someone else to set. Once they have, it is theirs.

// leaveFilledPlaceholders is for an empty string, such as the tls.crt of a Secret that a controller fills.
func leaveFilledPlaceholders(object liveObject) (verdict, error) {
	var edits []fields.Edit
	for _, field := range object.compared() {
		// An empty label is a value like any other.
		if field.Want == "" && field.Live != "" && field.Parent() != "labels" && !object.ours.Has(field.Path) {
			edits = append(edits, fields.Edit{Path: field.Path})
		}
	}
	return verdict{object: fields.Edited(object.want, edits...)}, nil
}

// leaveInitialValues is for a field that is rendered only on install. Istio's webhook starts with
// failurePolicy: Ignore, and its controller sets Fail once it is up.
func leaveInitialValues(object liveObject) (verdict, error) {
	upgraded := object.options.AsUpgrade.object(object.ID)
	if upgraded == nil {
		return verdict{}, nil
	}
	var edits []fields.Edit
	for _, field := range object.compared() {
		if field.Atomic && field.Want != nil && fields.Get(upgraded, field.Path) == nil && !object.ours.Has(field.Path) {
			edits = append(edits, fields.Edit{Path: field.Path})
		}
	}
	return verdict{object: fields.Edited(object.want, edits...)}, nil
}
