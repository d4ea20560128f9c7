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

// largeObject is the size from which a write asks for only metadata back. Such an object is a CRD or bulk data, and
// reading it again would cost more than the write.
const largeObject = 32 << 10

func (r request) wantsWholeAnswer() bool {
	kind := r.want.id.GroupKind()
	return kind == kindService || len(r.want.body) < largeObject && kind != kindSecret && kind.String() != "ConfigMap"
}

// notingDropped warns of each field that the apiserver has accepted and not stored. One that waits for a feature gate
// is remembered, so that it is sent again when the apiserver's version changes.
func (r request) notingDropped(answer []byte, server string) request {
	var stored map[string]any
	if json.Unmarshal(answer, &stored) != nil || stored["kind"] != r.object.GetKind() {
		return r
	}
	sent := maps.Clone(r.object.Object)
	delete(sent, "status") // It is not this request's to write, where it is a subresource.
	for _, difference := range fields.Unstored(sent, stored) {
		place := strings.Join(difference.Steps, ".")
		path, builtIn, err := kubeapi.FieldName{GroupVersionKind: r.object.GroupVersionKind(), Steps: difference.Steps}.Path()
		gated := builtIn && err == nil && path.Field().Gated.Has(kubeapi.Minor(server))
		switch {
		case gated && isLoss(difference, path.Field()):
			r = r.warned("the apiserver (%s) silently drops %s, from %s: its feature gate is off", server, place, r.want.Source)
			if !slices.Contains(r.dropped, "."+place) {
				r.dropped = append(slices.Clip(r.dropped), "."+place)
			}
		case difference.Stored == nil && !isBlank(difference.Sent):
			r = r.warned("the apiserver silently drops %s, from %s", place, r.want.Source)
		}
	}
	return r
}

// isLoss counts false and zero too, since a gated field is a pointer.
func isLoss(difference fields.Difference, field *kubeapi.Field) bool {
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
