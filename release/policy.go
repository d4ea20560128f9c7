package release

import (
	"time"

	"github.com/topoform/topoform/manifest"
)

// Policy is what a rollback or a delete may do, in the terms of [Spec].
type Policy struct {
	NoHooks, NoWait bool
	// StrictWait holds back the later hooks until all is healthy, as a Wait that is set does.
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
