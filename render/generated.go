package render

import (
	"context"
	"encoding/json"
	"reflect"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/internal/generated"
)

// Generated holds what a release's templates have drawn at random, and the objects and fields in which it has
// landed. It never changes, and is stored as JSON. A value stays in it while its object is switched off.
//
// A render learns where values land if it is given some, or a [LiveValuePolicy] other than [IgnoreLive].
type Generated struct{ store generated.Store }

// LiveValuePolicy says what to do when a template draws a value for an object that already exists.
type LiveValuePolicy int

const (
	// IgnoreLive does not look at live objects.
	IgnoreLive = LiveValuePolicy(generated.IgnoreLive)
	// Upgrading keeps the live value, and refuses to replace a remembered one that it cannot keep.
	Upgrading = LiveValuePolicy(generated.Upgrading)
	// Adopting keeps the live value, and refuses to replace any that it cannot keep. It is for a release that
	// remembers nothing, though its objects may exist.
	Adopting = LiveValuePolicy(generated.Adopting)
)

// IsZero reports whether there are no values.
func (g Generated) IsZero() bool { return len(g.store) == 0 }

// Equal reports whether other has the same values in the same places.
func (g Generated) Equal(other Generated) bool {
	return g.IsZero() && other.IsZero() || reflect.DeepEqual(g.store, other.store)
}

// Secrets lists the values that must not be shown, which are all but certificates.
func (g Generated) Secrets() []string { return g.store.Secrets() }

// MarshalJSON implements [json.Marshaler].
func (g Generated) MarshalJSON() ([]byte, error) { return json.Marshal(g.store) }

// UnmarshalJSON reads what any release of topoform has stored.
func (g *Generated) UnmarshalJSON(data []byte) error {
	*g = Generated{}
	return json.Unmarshal(data, &g.store)
}

// Rendered is a release's objects, with the values that they were rendered with.
type Rendered struct {
	Objects   []*manifest.Object
	Generated Generated
	// Namespace is that of the objects that name none.
	Namespace string
	// Warnings are those of [Rendered.RollBackTo].
	Warnings []string
}

// Located returns the values with places for those that were stored without any, as in a record of format 1.
func (r Rendered) Located() Generated {
	return Generated{r.Generated.store.Locate(r.Objects, r.Namespace)}
}

// Edited reports whether live objects that a chart keeps its values in, through lookup, hold one that was not
// rendered. Someone has then changed it by hand, and they are its only copy.
func (r Rendered) Edited() bool { return r.Generated.store.Edited(r.Objects, r.Namespace) }

// RollBackTo returns the objects of an earlier revision with the generated values of r in them, so that a
// rollback keeps a password that has been regenerated, or a certificate that has been renewed.
//
// lookedUp must find only the objects that the chart's templates look up. What is live in those stays too.
func (r Rendered) RollBackTo(ctx context.Context, earlier Rendered, lookedUp Lookup) (Rendered, error) {
	restored, err := generated.Restore(ctx,
		generated.Revision{Objects: earlier.Objects, Store: earlier.Generated.store},
		generated.Revision{Objects: r.Objects, Store: r.Generated.store},
		r.Namespace, lookedUp.byRef)
	return Rendered{Objects: restored.Objects, Generated: Generated{restored.Store}, Namespace: r.Namespace, Warnings: restored.Warnings}, err
}
