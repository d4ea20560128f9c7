package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/topoform/topoform/apply/internal/fields"
)

// shareNamespace lets the release that set a Namespace's label or annotation first keep it.
func shareNamespace(object liveObject) (verdict, error) {
	if object.GroupKind() != kindNamespace {
		return verdict{}, nil
	}
	theirs := fields.Where(object.live.GetManagedFields(), func(manager string) bool {
		return strings.HasPrefix(manager, managerPrefix) && manager != object.owner.manager()
	})
	var decided verdict
	var edits []fields.Edit
	for _, field := range object.compared() {
		if slices.Contains([]string{"labels", "annotations"}, field.Parent()) && field.Want != nil && field.Want != field.Live && theirs.Has(field.Path) {
			edits = append(edits, fields.Edit{Path: field.Path})
			decided.warnings = append(decided.warnings,
				fmt.Sprintf("metadata.%s.%s stays as release %s set it", field.Parent(), field.Name, object.owner.otherRelease(object.live)))
		}
	}
	decided.object, decided.recheck = fields.Edited(object.want, edits...), len(edits) > 0
	return decided, nil
}
