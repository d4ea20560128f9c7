package render

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/internal/documents"
	"github.com/topoform/topoform/render/internal/generated"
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

// PostRenderer is a program that reads the rendered manifests and prints changed ones. It never sees crds/,
// and hooks only under Helm 4's rules. It is not run on the probes that trace generated values. With no Command there is none.
type PostRenderer struct {
	Command string
	Args    []string
}

// Patch changes rendered objects as `kubectl patch` would: by a strategic merge for built-in kinds, and by
// a JSON merge, which replaces lists whole, for others.
type Patch struct {
	Target manifest.Target `json:"target"`
	Patch  map[string]any  `json:"patch"`
}

// Environment is the cluster that a chart is rendered for, and what the release remembers.
// Its zero value is that of Helm 3's `helm template`.
type Environment struct {
	// Helm says whose rules render the chart.
	Helm Helm
	// Facts are what templates of values read as .Topology.
	Facts *topology.Facts
	// KubeVersion is Helm's own default when empty.
	KubeVersion string
	APIVersions []string
	// Live says that APIVersions is a cluster's. It then replaces Helm's defaults instead of adding to
	// them, and the chart's crds/ count as served, because they are installed first.
	Live    bool
	Release ReleaseInfo
	// Needed has what the releases that this one needs install, or at least their CRDs. Templates never see it.
	Needed []*manifest.Object

	// Lookup answers the templates' lookup. When nil, nothing exists.
	Lookup Lookup
	// Read is used in place of Lookup, if it is set, for what only serves to keep generated values.
	Read Lookup

	// Generated is what earlier renders of the release drew.
	Generated  Generated
	LiveValues LiveValuePolicy
	// Regenerate picks the objects whose generated values are drawn anew.
	Regenerate manifest.Targets
	// ChecksumKey is the release's own secret, with which fit's restart sums Secrets. Templates never see it.
	ChecksumKey string
	// Repeatable gives the same draws, certificates and clock on every run. They are not secret.
	Repeatable bool
	// Now is the time at which certificates are issued and found due. When zero, it is the present.
	Now time.Time
	// Cache may be nil.
	Cache *Cache
}

// Lookup reads an object, or a list when name is empty. It returns an empty map for what does not exist, and
// ignores the namespace of a cluster-scoped kind. It may be called concurrently, and its result is not changed.
type Lookup func(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error)

// ReleaseInfo is the point in a release's life that templates see. The zero value is a first install, now.
type ReleaseInfo struct {
	Revision int       `json:"revision"`
	Upgrade  bool      `json:"upgrade,omitempty"`
	Time     time.Time `json:"time"`
}

// Cache lets several renders under one Helm decode only once the documents that they have in common. Their
// objects then share their content, and must not be changed. The zero value is ready, and safe for concurrent use.
type Cache struct{ documents documents.Cache }

// Trim forgets the documents that none of the last few renders had. Call it after each of many renders, so that memory
// does not grow with their number.
func (c *Cache) Trim() { c.documents.Trim() }

// Render renders a chart. It only reads the cluster, through Lookup and Read.
func Render(ctx context.Context, in Input) (*Output, error) {
	r, err := newRenderer(in)
	if err != nil {
		return nil, err
	}
	result, err := generated.Resolve(ctx, r.generation())
	if err != nil {
		return nil, hiding(r.secrets, r.withOtherHelm(ctx, err))
	}

	last := result.Rendering.(*pass)
	warnings := slices.Concat(in.Chart.warnings, last.warnings, result.Documents.Warnings, result.Warnings)
	if in.Chart.root.Metadata.Deprecated {
		warnings = append(warnings, fmt.Sprintf("chart %s is deprecated", in.Chart.Name()))
	}
	if len(r.secrets) > 0 {
		masker := mask.New(nil, r.secrets...)
		for i, warning := range warnings {
			warnings[i] = masker.Text(warning)
		}
	}
	return &Output{
		Notes: last.notes, Generated: Generated{result.Store}, UsesRelease: last.usesRelease, RenewAt: result.RenewAt,
		Warnings: warnings, UserValues: last.userValues, Secrets: r.secrets,
		documents: result.Documents, cache: r.cache, apiUsage: r.apiUsage(),
	}, nil
}
