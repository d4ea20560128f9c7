package apply

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/manifest"
)

// request describes how one object is sent. It is passed by value, and the objects that it points to are never
// modified.
type request struct {
	want *desiredObject
	// object is what is sent. It starts as want, and rules and remedies replace it with edited copies.
	object *manifest.Object
	// live is nil for an object that is created.
	live     *manifest.Object
	handover fields.Handover
	// overwrite selects a plain create or patch, for an object that server-side apply cannot express.
	overwrite bool

	// lenient drops unknown fields with a warning, as Helm does. Otherwise they are an error.
	lenient bool
	// tolerated lists the unknown fields that an earlier apply dropped. They are dropped even if lenient is false.
	tolerated []string
	// schemaMayBeStale stops any field from being dropped, because the apiserver may still be using the CRD's old schema.
	schemaMayBeStale bool
	// dropped lists the unknown fields that were left out.
	dropped []string
	// unknownFields holds an error message for each unknown field that may not be dropped.
	unknownFields []string

	// withheld is set if trafficDistribution is left out. withheldMessage is set only in the run that first leaves it out.
	withheld        *Withheld
	withheldMessage string
	now             time.Time

	warnings []Event
}

func (r request) withEdits(edits ...fields.Edit) request {
	r.object = fields.Edited(r.object, edits...)
	return r
}

func (r request) withWarning(format string, args ...any) request {
	r.warnings = append(slices.Clip(r.warnings), newWarning(r.want.id, format, args...))
	return r
}

func (r request) body() ([]byte, error) {
	if r.object == r.want.Object {
		return r.want.body, nil
	}
	return encodeJSON(r.object.Object)
}

func (r request) needsHandover() bool {
	return r.live != nil && r.handover.Needed(r.live)
}

func (r request) fieldValidation() string {
	if r.lenient || len(r.tolerated) > 0 {
		return metav1.FieldValidationIgnore
	}
	return metav1.FieldValidationStrict
}
