package release

import (
	"time"

	"github.com/topoform/topoform/manifest"
)

// Policy holds the options of a rollback or a delete. They mean the same as in [Spec].
type Policy struct {
	NoHooks, NoWait bool
	// StrictWait delays the post hooks until every object is healthy, as setting [Spec.Wait] explicitly does.
	StrictWait            bool
	AllowDelete, Recreate manifest.Targets
	Timeout               time.Duration
}

func (p Policy) spec() Spec {
	spec := Spec{NoHooks: p.NoHooks, AllowDelete: p.AllowDelete, Recreate: p.Recreate, Timeout: p.Timeout}
	if p.NoWait || p.StrictWait {
		spec.Wait = new(!p.NoWait)
	}
	return spec
}
