package apply

import (
	"reflect"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/internal/kube/kinds"
)

// A chart may ship a field only for someone else to set. Once they have, it is theirs.

// leaveFilledPlaceholders is for an empty value, such as the tls.crt of a Secret that a controller fills.
func leaveFilledPlaceholders(object liveObject) (verdict, error) {
	var edits []fields.Edit
	for _, field := range object.compared() {
		if !isEmpty(field.Want) || isEmpty(field.Live) || object.ours.Has(field.Path) || !mayBePlaceholder(object, field) {
			continue
		}
		last, err := object.lastWanted(field.Path)
		if err != nil {
			return verdict{}, err
		}
		if last == nil || isEmpty(last) { // Otherwise the chart has emptied it.
			edits = append(edits, fields.Edit{Path: field.Path})
		}
	}
	return verdict{object: fields.Edited(object.want, edits...)}, nil
}

// mayBePlaceholder is false where an empty value is a setting like any other.
func mayBePlaceholder(object liveObject, field fields.Field) bool {
	switch field.Want.(type) {
	case map[string]any: // Unless it is atomic, as a selector is, it says nothing of its keys.
		return !field.Atomic
	case []any: // Where a list may be appended to, the chart can still add items of its own.
		return field.Atomic && !grantsAccess(object) && !mayBeAppendedTo(object) && !object.editedByHand(field.Path)
	default: // People fill in passwords, and so do Jobs that run kubectl.
		holdsKeys := object.GroupKind() == kindSecret || object.Kind == "ConfigMap" && kinds.BuiltIn(object.GroupKind())
		return field.Parent() != "labels" && (holdsKeys || !object.editedByHand(field.Path))
	}
}

// isEmpty is false for a value that is absent.
func isEmpty(value any) bool {
	return value == "" || reflect.DeepEqual(value, []any{}) || reflect.DeepEqual(value, map[string]any{})
}

// leaveInitialValues is for a field that is rendered only on install, or otherwise then. Istio's webhook
// starts with failurePolicy: Ignore, and its controller sets Fail once it is up.
func leaveInitialValues(object liveObject) (verdict, error) {
	upgraded := object.options.AsUpgrade.object(object.ID)
	if upgraded == nil {
		return verdict{}, nil
	}
	var edits []fields.Edit
	for _, field := range object.compared() {
		later := fields.Get(upgraded, field.Path)
		initial := later == nil || !reflect.DeepEqual(later, field.Want) && reflect.DeepEqual(later, field.Live)
		if field.Atomic && field.Want != nil && initial && !object.ours.Has(field.Path) {
			edits = append(edits, fields.Edit{Path: field.Path})
		}
	}
	return verdict{object: fields.Edited(object.want, edits...)}, nil
}
