package apply

import (
	"reflect"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/internal/kube/kinds"
)

// A chart may render a field only so that someone else can set it. The rules in this file do not reset such a field
// afterwards.

// omitFilledPlaceholders omits an empty value that someone has filled in, such as the tls.crt of a Secret that a
// controller fills.
func omitFilledPlaceholders(object ruleInput) (ruleResult, error) {
	var edits []fields.Edit
	for _, field := range object.compareFields() {
		if !isEmpty(field.Want) || isEmpty(field.Live) || object.ownedFields.Has(field.Path) || !mayBePlaceholder(object, field) {
			continue
		}
		last, err := object.lastAppliedValue(field.Path)
		if err != nil {
			return ruleResult{}, err
		}
		if last == nil || isEmpty(last) { // Otherwise the chart has deliberately cleared the value.
			edits = append(edits, fields.Edit{Path: field.Path})
		}
	}
	return ruleResult{object: fields.Edited(object.want, edits...)}, nil
}

// mayBePlaceholder returns false if the empty value is more likely a deliberate setting.
func mayBePlaceholder(object ruleInput, field fields.Field) bool {
	switch field.Want.(type) {
	case map[string]any: // An empty atomic map, such as a selector, is a setting. Any other empty map sets no key.
		return !field.Atomic
	case []any: // keepAppendedItems handles the lists that may be appended to.
		return field.Atomic && !grantsAccess(object) && !mayBeAppendedTo(object) && !object.editedByHand(field.Path)
	default: // In a Secret or a ConfigMap a manual edit counts too, because people and Jobs fill in passwords with kubectl.
		holdsKeys := object.GroupKind() == kindSecret || object.Kind == "ConfigMap" && kinds.BuiltIn(object.GroupKind())
		return field.Parent() != "labels" && (holdsKeys || !object.editedByHand(field.Path))
	}
}

// isEmpty reports whether a value is an empty string, list or map. It returns false for nil.
func isEmpty(value any) bool {
	return value == "" || reflect.DeepEqual(value, []any{}) || reflect.DeepEqual(value, map[string]any{})
}

// omitInitialValues omits a field that someone has changed, if the chart renders it only on install or with another
// value on upgrade. For example, Istio installs its webhook with failurePolicy: Ignore, and its controller sets Fail
// once it is running.
func omitInitialValues(object ruleInput) (ruleResult, error) {
	upgraded := object.options.AsUpgrade.object(object.ID)
	if upgraded == nil {
		return ruleResult{}, nil
	}
	var edits []fields.Edit
	for _, field := range object.compareFields() {
		later := fields.Get(upgraded, field.Path)
		initial := later == nil || !reflect.DeepEqual(later, field.Want) && reflect.DeepEqual(later, field.Live)
		if field.Atomic && field.Want != nil && initial && !object.ownedFields.Has(field.Path) {
			edits = append(edits, fields.Edit{Path: field.Path})
		}
	}
	return ruleResult{object: fields.Edited(object.want, edits...)}, nil
}
