package apply

import (
	"fmt"
	"strings"

	"github.com/topoform/topoform/apply/internal/fields"
)

// shareNamespace resolves a conflict between releases that render the same Namespace: the first to set a label or an
// annotation keeps it.
func shareNamespace(object ruleInput) (ruleResult, error) {
	if object.GroupKind() != kindNamespace {
		return ruleResult{}, nil
	}
	theirs := fields.OwnedByAny(object.live.GetManagedFields(), func(manager string) bool {
		return strings.HasPrefix(manager, managerPrefix) && manager != object.owner.manager()
	})
	var result ruleResult
	var edits []fields.Edit
	for _, field := range object.compareFields() {
		isLabelOrAnnotation := field.Parent() == "labels" || field.Parent() == "annotations"
		if isLabelOrAnnotation && field.Want != nil && field.Want != field.Live && theirs.Has(field.Path) {
			edits = append(edits, fields.Edit{Path: field.Path})
			result.warnings = append(result.warnings,
				fmt.Sprintf("metadata.%s.%s stays as release %s set it", field.Parent(), field.Name, object.owner.otherRelease(object.live)))
		}
	}
	result.object = fields.Edited(object.want, edits...)
	result.recheck = len(edits) > 0
	return result, nil
}
