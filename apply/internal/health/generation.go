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

// freshnessOf goes by status.observedGeneration, or else by the newest of the conditions' own.
func freshnessOf(live *manifest.Object, conditions ...condition) freshness {
	observed, dated := asGeneration(live.Field("status", "observedGeneration"))
	if !dated {
		for _, c := range conditions {
			generation, _ := asGeneration(c["observedGeneration"])
			observed = max(observed, generation)
		}
		dated = observed > 0
	}
	switch behind := live.GetGeneration() - observed; {
	case !dated:
		return undated
	case behind <= 0, behind == 1 && statusRaisesGeneration(live):
		return fresh
	default:
		return stale
	}
}

// asGeneration reads a number, also from a string. Some controllers write a hash there, which is none.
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

// statusRaisesGeneration detects a CRD without the status subresource, by who manages the status. There the
// write of observedGeneration is itself a new generation, so it is always one behind.
func statusRaisesGeneration(live *manifest.Object) bool {
	entries, _ := live.Field("metadata", "managedFields").([]any)
	var direct bool
	for _, entry := range entries {
		entry, _ := entry.(map[string]any)
		if entry["subresource"] == "status" {
			return false
		}
		_, owned, _ := unstructured.NestedFieldNoCopy(entry, "fieldsV1", "f:status")
		direct = direct || owned
	}
	return direct
}
