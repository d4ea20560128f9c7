package apply

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/manifest"
)

// request is one object as it is sent. It is passed by value, and its objects are never changed in place.
type request struct {
	want *desiredObject
	// object is what is sent: want, until a rule or a remedy edits it.
	object *manifest.Object
	// live is nil for an object that is created.
	live     *manifest.Object
	handover fields.Handover
	// overwrite is set for an object that server-side apply cannot express.
	overwrite bool

	// lenient drops unknown fields, as Helm does, where an upgrade would refuse them. Those in tolerated were dropped
	// before, and always may be. None is while the apiserver may still be using a CRD's old schema.
	lenient, schemaMayBeStale bool
	tolerated                 []string
	// dropped lists the unknown fields that were left out. typos lists those that a dry run has left out only to find more.
	dropped, typos []string

	// withheld is a trafficDistribution that is left out, and newlyWithheld says why, if that is news.
	withheld      *Withheld
	newlyWithheld string
	now           time.Time

	warnings []Event
}

func (r request) edited(edits ...fields.Edit) request {
	r.object = fields.Edited(r.object, edits...)
	return r
}

func (r request) warned(format string, args ...any) request {
	r.warnings = append(slices.Clip(r.warnings), warning(r.want.id, format, args...))
	return r
}

func (r request) body() ([]byte, error) {
	if r.object == r.want.Object {
		return r.want.body, nil
	}
	return encode(r.object.Object)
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
