package helmimport

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// integerAssignments returns a --set for each number that must have come from one.
//
// Helm's record does not tell an integer given by --set from the float64 of a values file, but from a
// million up they print differently, as 1000000 and 1e+06. So the manifest tells. Its Secrets are not
// consulted, since the release file is not private.
func integerAssignments(values map[string]any, manifest string) []string {
	public := strings.Join(slices.DeleteFunc(strings.Split(manifest, "\n---\n"), func(document string) bool {
		return strings.Contains(document, "kind: Secret")
	}), "\n")
	escape := strings.NewReplacer(`\`, `\\`, ".", `\.`, ",", `\,`, "=", `\=`, "[", `\[`)

	var assignments []string
	var visit func(path string, value any)
	visit = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				visit(path+"."+escape.Replace(key), value[key])
			}
		case []any:
			for i, item := range value {
				visit(fmt.Sprintf("%s[%d]", path, i), item)
			}
		case float64:
			integer, float := strconv.FormatFloat(value, 'f', -1, 64), fmt.Sprint(value)
			if value == math.Trunc(value) && strings.Contains(public, integer) && !strings.Contains(public, float) {
				assignments = append(assignments, path[1:]+"="+integer)
			}
		}
	}
	visit("", values)
	return assignments
}
