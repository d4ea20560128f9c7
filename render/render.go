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

// Input holds everything that a render depends on.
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
	// Substitute maps each NAME to the text that replaces ${NAME}. Other names are left as they are.
	Substitute map[string]string

	Environment
}

// PostRenderer is a program that reads the rendered manifests and prints changed ones. An empty Command means none. It
// never sees crds/, and sees hooks only under Helm 4's rules. It is not run on the extra renders that locate generated
// values.
type PostRenderer struct {
	Command string
	Args    []string
}

// Patch changes rendered objects as `kubectl patch` would. Built-in kinds get a strategic merge patch. Other kinds get
// a JSON merge patch, which replaces lists entirely.
type Patch struct {
	Target manifest.Target `json:"target"`
	Patch  map[string]any  `json:"patch"`
}

// Environment describes the cluster that a chart is rendered for, and the release's history there. The zero value
// renders as Helm 3's `helm template` does.
type Environment struct {
	// Helm selects the rules of Helm 3 or Helm 4.
	Helm Helm
	// Facts are what computed values read as .Topology.
	Facts *topology.Facts
	// KubeVersion is Helm's own default when empty.
	KubeVersion string
	APIVersions []string
	// Live means that APIVersions comes from a real cluster. It then replaces Helm's default list instead of extending
	// it. The APIs of the chart's crds/ also count as served, because those are installed first.
	Live    bool
	Release ReleaseInfo
	// Needed holds the objects of this release's dependencies, or at least their CRDs. Templates never see it.
	Needed []*manifest.Object

	// Lookup implements the template function lookup. If it is nil, no object exists.
	Lookup Lookup
	// Read, if set, replaces Lookup for the reads that only serve to keep generated values, and that are not inputs of
	// the output.
	Read Lookup

	// Generated holds the values that earlier renders of the release generated.
	Generated  Generated
	LiveValues LiveValuePolicy
	// Regenerate selects the objects that get new generated values.
	Regenerate manifest.Targets
	// ChecksumKey is the release's secret key for the checksums of Secrets that fit's restart rule adds. Templates
	// never see it.
	ChecksumKey string
	// Repeatable makes generated values, certificates and the clock the same on every run. Such values are not secret.
	Repeatable bool
	// Now is the time at which certificates are issued, and checked for renewal. Zero means the current time.
	Now time.Time
	// Cache may be nil.
	Cache *Cache
}

// Lookup reads an object, or a list if name is empty. It must return an empty map for an object that does not exist,
// and ignore the namespace for a cluster-scoped kind. It may be called concurrently. The render does not change its
// result.
type Lookup func(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error)

// ReleaseInfo is what templates see of a release's history. The zero value is a first install at the current time.
type ReleaseInfo struct {
	Revision int       `json:"revision"`
	Upgrade  bool      `json:"upgrade,omitempty"`
	Time     time.Time `json:"time"`
}

// Cache lets several renders with the same Helm version decode only once the documents that they have in common. Their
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
	result, err := generated.Resolve(ctx, r.resolverInput())
	if err != nil {
		return nil, maskSecrets(r.secrets, r.suggestOtherHelm(ctx, err))
	}

	last := result.Rendering.(*pass)
	return &Output{
		Notes:       last.notes,
		Generated:   Generated{result.Store},
		UsesRelease: last.usesRelease,
		RenewAt:     result.RenewAt,
		Warnings:    r.collectWarnings(last, result),
		UserValues:  last.userValues,
		Secrets:     r.secrets,
		documents:   result.Documents,
		cache:       r.cache,
		apiUsage:    r.apiUsage(),
	}, nil
}

// collectWarnings returns the warnings of all steps, with secrets masked.
func (r *renderer) collectWarnings(last *pass, result *generated.Result) []string {
	warnings := slices.Concat(r.Chart.warnings, last.warnings, result.Documents.Warnings, result.Warnings)
	if r.Chart.root.Metadata.Deprecated {
		warnings = append(warnings, fmt.Sprintf("chart %s is deprecated", r.Chart.Name()))
	}
	if len(r.secrets) > 0 {
		masker := mask.New(nil, r.secrets...)
		for i, warning := range warnings {
			warnings[i] = masker.Text(warning)
		}
	}
	return warnings
}
