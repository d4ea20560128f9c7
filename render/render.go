// Package render turns a Helm chart, its values and a cluster's facts into Kubernetes objects.
//
// It runs Helm's own engine, and with no computed values prints what `helm template` prints. Unlike Helm
// it remembers what templates draw at random, so that passwords and certificates stay as they are.
package render

import (
	"context"
	"time"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/topology"
)

// Input is everything that shapes a render.
type Input struct {
	Chart *Chart
	// Values may be nil.
	Values          *Values
	Name, Namespace string
	// SkipSchemaValidation ignores every values.schema.json.
	SkipSchemaValidation bool

	// PostRenderer, Patches and Substitute change what the templates printed, in that order.
	PostRenderer PostRenderer
	Patches      []Patch
	// Substitute gives the text for each ${NAME} that is to be replaced. Any other stays as it is.
	Substitute map[string]string

	Environment
}

// Environment is the cluster that a chart is rendered for, and what the release remembers.
// Its zero value is that of `helm template`.
type Environment struct {
	// Facts are what templates of values read as .Topology.
	Facts *topology.Facts
	// KubeVersion is Helm's own default when empty.
	KubeVersion string
	APIVersions []string
	// Live says that APIVersions is a cluster's. It then replaces Helm's defaults instead of adding to
	// them, and the chart's crds/ count as served, because they are installed first.
	Live bool

	Moment Moment
	// Lookup reads an object, or a list when name is empty. It returns an empty map for what does not
	// exist, and ignores the namespace of a cluster-scoped kind. When nil, nothing exists.
	Lookup func(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error)

	// Generated is what earlier renders of the release drew. It is not modified.
	Generated Generated
	Protect   Protection
	// Regenerate picks the objects whose generated values are drawn anew.
	Regenerate manifest.Targets
	// Pinned gives the same draws, certificates and clock on every run. They are not secret.
	Pinned bool
	// Now is the time at which certificates are issued and found due. When zero, it is the present.
	Now time.Time
	// Memo may be nil.
	Memo *Memo
}

// Moment is the point in a release's life that templates see. The zero value is a first install, now.
type Moment struct {
	Revision int       `json:"revision"`
	Upgrade  bool      `json:"upgrade,omitempty"`
	Time     time.Time `json:"time"`
}

// Protection says what to do when a template draws a value for an object that already exists.
type Protection int

const (
	// Unprotected does not look at live objects.
	Unprotected Protection = iota
	// Upgrading keeps the live value, and refuses to replace a remembered one that it cannot keep.
	Upgrading
	// Adopting keeps the live value, and refuses to replace any that it cannot keep.
	Adopting
)

// Render renders a chart. It only reads the cluster, through Lookup.
func Render(ctx context.Context, in Input) (*Output, error) {
	r := newRenderer(in)
	result, err := r.stable(ctx)
	if err != nil {
		return nil, err
	}
	return r.finish(result)
}
