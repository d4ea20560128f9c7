package health

import (
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/topoform/topoform/manifest"
)

// freshness says whether a status describes the current generation of the spec.
type freshness int

const (
	unknownGeneration freshness = iota // The status does not say.
	stale
	fresh
)

// freshnessOf uses status.observedGeneration or, if that is missing, the highest observedGeneration of the conditions.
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
		return unknownGeneration
	case behind <= 0, behind == 1 && statusRaisesGeneration(live):
		return fresh
	default:
		return stale
	}
}

// asGeneration parses a generation from a number or a string. It returns false for anything else, such as the hash that
// some controllers write.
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

// statusRaisesGeneration uses managedFields to detect a CRD without the status subresource. For such a CRD, writing
// observedGeneration itself raises the generation, so observedGeneration is always one behind.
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
