package health

import (
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/topoform/topoform/manifest"
)

// freshness says which spec a status is about.
type freshness int

const (
	undated freshness = iota // The status does not say.
	stale
	fresh
)

// freshnessOf goes by status.observedGeneration, or else by those of the conditions.
func freshnessOf(live *manifest.Object, conditions ...condition) freshness {
	if statusCountsAsChange(live) {
		return undated
	}
	observed, dated := asGeneration(live.Field("status", "observedGeneration"))
	if !dated {
		for _, c := range conditions {
			// The newest counts, since a controller may leave behind a condition that it no longer sets.
			generation, _ := asGeneration(c["observedGeneration"])
			observed = max(observed, generation)
		}
		dated = observed > 0
	}
	switch {
	case !dated:
		return undated
	case observed < live.GetGeneration():
		return stale
	default:
		return fresh
	}
}

// asGeneration reads a number, however it is typed. Some controllers write a hash there, which is none.
func asGeneration(field any) (int64, bool) {
	switch field := field.(type) {
	case int64:
		return field, true
	case string:
		generation, err := strconv.ParseInt(field, 10, 64)
		return generation, err == nil
	default:
		return 0, false
	}
}

// statusCountsAsChange detects a CRD without the status subresource. There each write of the status raises
// metadata.generation, so that observedGeneration never catches up.
func statusCountsAsChange(live *manifest.Object) bool {
	entries, _ := live.Field("metadata", "managedFields").([]any)
	var direct bool
	for _, entry := range entries {
		entry, _ := entry.(map[string]any)
		if entry["subresource"] == "status" {
			return false
		}
		owned, _, _ := unstructured.NestedFieldNoCopy(entry, "fieldsV1", "f:status")
		direct = direct || owned != nil && entry["operation"] == "Update"
	}
	return direct
}
