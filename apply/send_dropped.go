package apply

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/kube/kubeapi"
)

// largeObjectBytes is the size from which a write asks for only metadata in the response. Such an object is a CRD or
// bulk data, and decoding it again would cost more than the write.
const largeObjectBytes = 32 << 10

// needsFullResponse reports whether the response should hold the whole object, so that dropped fields can be detected.
func (r request) needsFullResponse() bool {
	kind := r.want.id.GroupKind()
	return kind == kindService || len(r.want.body) < largeObjectBytes && kind != kindSecret && kind.String() != "ConfigMap"
}

// withDroppedFieldWarnings adds a warning for each field that the apiserver accepted but did not store. A field behind
// a disabled feature gate is also recorded, so that it is sent again when the apiserver's version changes.
func (r request) withDroppedFieldWarnings(body []byte, server string) request {
	var stored map[string]any
	if json.Unmarshal(body, &stored) != nil || stored["kind"] != r.object.GetKind() {
		return r
	}
	sent := maps.Clone(r.object.Object)
	delete(sent, "status") // The apiserver ignores it if status is a subresource.
	for _, difference := range fields.Unstored(sent, stored) {
		place := strings.Join(difference.Steps, ".")
		path, builtIn, err := kubeapi.FieldName{GroupVersionKind: r.object.GroupVersionKind(), Steps: difference.Steps}.Path()
		gated := builtIn && err == nil && path.Field().Gated.Has(kubeapi.Minor(server))
		switch {
		case gated && isGatedValueLost(difference, path.Field()):
			r = r.withWarning("the apiserver (%s) silently drops %s, from %s: its feature gate is off", server, place, r.want.Source)
			if !slices.Contains(r.dropped, "."+place) {
				r.dropped = append(slices.Clip(r.dropped), "."+place)
			}
		case difference.Stored == nil && !isBlank(difference.Sent):
			r = r.withWarning("the apiserver silently drops %s, from %s", place, r.want.Source)
		}
	}
	return r
}

// isGatedValueLost reports whether the apiserver dropped or reset a feature-gated field. Dropping false or zero counts
// too, because gated fields are pointers.
func isGatedValueLost(difference fields.Difference, field *kubeapi.Field) bool {
	if difference.Stored != nil {
		return field.Reset != "" && difference.Stored[0] == field.Reset
	}
	return !isBlank(difference.Sent) || field.Type.Shape == kubeapi.Bool || field.Type.Shape == kubeapi.Int32
}

// isBlank reports a value that an apiserver may omit without changing its meaning.
func isBlank(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		parts := slices.AppendSeq(slices.Clip(untyped.List(value)), maps.Values(untyped.Map(value)))
		return !slices.ContainsFunc(parts, func(part any) bool { return !isBlank(part) })
	default:
		return slices.Contains([]any{nil, "", false, int64(0), float64(0)}, value)
	}
}
