package render

import (
	"context"
	"encoding/json"
	"reflect"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/internal/generated"
)

// Generated holds the random values that a release's templates have generated, such as passwords, and the objects and
// fields that contain each. It is immutable, and is stored as JSON. It keeps a value even while the value's object is
// disabled.
//
// A render locates the values only if it is given some, or a [LiveValuePolicy] other than [IgnoreLive].
type Generated struct{ store generated.Store }

// LiveValuePolicy says what to do when a template generates a value for an object that already exists.
type LiveValuePolicy int

const (
	// IgnoreLive does not look at live objects.
	IgnoreLive = LiveValuePolicy(generated.IgnoreLive)
	// Upgrading keeps the live value. If it cannot keep a value that was recorded, the render is refused.
	Upgrading = LiveValuePolicy(generated.Upgrading)
	// Adopting keeps the live value. If it cannot keep any one of them, the render is refused. It is for a release that
	// has no record, though its objects may exist.
	Adopting = LiveValuePolicy(generated.Adopting)
)

// IsZero reports whether there are no values.
func (g Generated) IsZero() bool { return len(g.store) == 0 }

// Equal reports whether other has the same values in the same places.
func (g Generated) Equal(other Generated) bool {
	return g.IsZero() && other.IsZero() || reflect.DeepEqual(g.store, other.store)
}

// Secrets lists the values that must not be shown. That is all of them except certificates.
func (g Generated) Secrets() []string { return g.store.Secrets() }

// MarshalJSON implements [json.Marshaler].
func (g Generated) MarshalJSON() ([]byte, error) { return json.Marshal(g.store) }

// UnmarshalJSON reads the format of this and of every earlier version of topoform.
func (g *Generated) UnmarshalJSON(data []byte) error {
	*g = Generated{}
	return json.Unmarshal(data, &g.store)
}

// Rendered is a release's objects, together with the generated values that they were rendered with.
type Rendered struct {
	Objects   []*manifest.Object
	Generated Generated
	// Namespace is the default for objects that have none.
	Namespace string
	// Warnings are set by [Rendered.RollBackTo].
	Warnings []string
}

// Located returns the generated values, and finds in the objects those that were stored without a place, as in a record
// of format 1.
func (r Rendered) Located() Generated {
	return Generated{r.Generated.store.Locate(r.Objects, r.Namespace)}
}

// Edited is for a chart that reads its passwords back through lookup, and takes the live objects as r.Objects. It
// reports whether they hold a value other than the generated one. Someone has then changed it by hand, and the live
// object has the only copy.
func (r Rendered) Edited() bool { return r.Generated.store.Edited(r.Objects, r.Namespace) }

// RollBackTo returns the objects of an earlier revision with the generated values of r in them. So a rollback keeps a
// password that has been regenerated since, or a certificate that has been renewed.
//
// lookedUp must find only the objects that the chart's templates look up. The live values in those are kept too.
func (r Rendered) RollBackTo(ctx context.Context, earlier Rendered, lookedUp Lookup) (Rendered, error) {
	restored, err := generated.Restore(ctx,
		generated.Revision{Objects: earlier.Objects, Store: earlier.Generated.store},
		generated.Revision{Objects: r.Objects, Store: r.Generated.store},
		r.Namespace, lookedUp.get)
	return Rendered{Objects: restored.Objects, Generated: Generated{restored.Store}, Namespace: r.Namespace, Warnings: restored.Warnings}, err
}
