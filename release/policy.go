package release

import (
	"time"

	"github.com/topoform/topoform/manifest"
)

// Policy is what a rollback or a delete may do, in the terms of [Spec].
type Policy struct {
	NoHooks, NoWait       bool
	AllowDelete, Recreate manifest.Targets
	Timeout               time.Duration
}

func (p Policy) spec() Spec {
	return Spec{NoHooks: p.NoHooks, Wait: new(!p.NoWait), AllowDelete: p.AllowDelete, Recreate: p.Recreate, Timeout: p.Timeout}
}
