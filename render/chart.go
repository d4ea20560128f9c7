package render

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/internal/documents"
	"github.com/topoform/topoform/render/internal/engine"
	"github.com/topoform/topoform/render/internal/helm"
	"github.com/topoform/topoform/render/internal/load"
	"github.com/topoform/topoform/render/internal/values"
	"github.com/topoform/topoform/render/remote"
)

// Source says where a chart is.
type Source struct {
	// Chart is a directory, an archive, a URL, repo/name, oci://… or builtin:NAME. A directory with no Chart.yaml is a
	// kustomization, or holds manifests.
	Chart string
	// Version is a version or a range. When empty, it is the newest that is not a pre-release.
	Version string
	// Repo is the URL of the repository in which Chart is a name.
	Repo string
	// Digest, if set, is the digest that a remote chart's archive must have.
	Digest string
	// Dependencies, if set, pins the versions of the dependencies that a chart's directory lacks.
	Dependencies *remote.Pins
	// Bundle is set if the chart is part of a bundle.
	Bundle *Bundle

	// These apply to the chart's own repository or registry, and correspond to Helm's flags.
	Username, Password        string
	CAFile, CertFile, KeyFile string
	InsecureSkipTLSVerify     bool
	PlainHTTP                 bool
}

// Reference returns the source as package remote takes it.
func (s Source) Reference() remote.Reference {
	return remote.Reference{Chart: s.Chart, Repo: s.Repo, Version: s.Version, Digest: s.Digest, Access: remote.Access{
		Username: s.Username, Password: s.Password, CAFile: s.CAFile, CertFile: s.CertFile, KeyFile: s.KeyFile,
		InsecureSkipTLSVerify: s.InsecureSkipTLSVerify, PlainHTTP: s.PlainHTTP,
	}}
}

// Chart is a loaded chart. It can be rendered many times, also concurrently. Each file is parsed once, by the first
// render that needs it.
type Chart struct {
	root     *load.Chart
	paths    []string
	warnings []string
	// bundle is set if the chart is part of a bundle, and so must not contact any server.
	bundle    *Bundle
	digest    func() string
	factUsage func() values.FactUsage

	templates engine.Parser
	schemas   values.SchemaCache
	defaults  parallel.Once[helm.Version, *values.Defaults]
	served    parallel.Once[chart.CRD, []string]

	// These are only for manifests. The key of decrypted says whether the files are redacted.
	mutex     sync.Mutex
	decrypted map[bool]*plainFiles
	built     lastBuild
}

// Load reads a chart. For a directory, it also gets the dependencies that charts/ lacks.
func Load(ctx context.Context, source Source) (*Chart, error) {
	return LoadFS(ctx, load.Host{}, source)
}

// LoadFS is like [Load], but reads directories and archives from fsys. That includes file:// dependencies. To embed a
// chart, write //go:embed all:DIRECTORY, since Go otherwise leaves out files such as _helpers.tpl.
func LoadFS(ctx context.Context, fsys fs.FS, source Source) (*Chart, error) {
	if source.Chart == "" {
		return nil, errors.New("no chart is named")
	}
	options := load.Options{FS: fsys, Fetch: remote.Fetch, Pins: source.Dependencies}
	if source.Bundle != nil {
		options.FS = load.Confined{FS: fsys, Dir: source.Bundle.Files}
		options.Fetch = source.Bundle.fetch
	}
	loaded, err := load.Load(ctx, source.Reference(), options)
	if err != nil {
		return nil, fmt.Errorf("chart %s: %w", remote.Redacted(source.Chart), err)
	}
	return &Chart{
		root: loaded.Root, paths: loaded.Paths, warnings: loaded.Warnings,
		bundle: source.Bundle, digest: sync.OnceValue(loaded.Root.Digest), decrypted: map[bool]*plainFiles{},
		factUsage: sync.OnceValue(func() values.FactUsage { return analyzeFactUsage(loaded.Root) }),
	}, nil
}

// analyzeFactUsage analyzes the templates that see .Topology: a chart's computed values, or the templates among
// manifests.
func analyzeFactUsage(root *load.Chart) values.FactUsage {
	var usage values.FactUsage
	for _, template := range values.ChartTemplates(root) {
		usage = usage.Merge(values.FactUsageOf(template.Text))
	}
	if root.Manifests != nil {
		for _, file := range root.Templates {
			usage = usage.Merge(values.FactUsageOf(file.Data))
		}
	}
	return usage
}

// Paths lists the directories and files that the chart was read from: its own, those of its file:// dependencies, and
// those of a kustomization's bases.
func (c *Chart) Paths() []string { return slices.Clone(c.paths) }

// Name returns the name in Chart.yaml, or else the name of the directory.
func (c *Chart) Name() string { return c.root.Metadata.Name }

// Version returns the version in Chart.yaml, or else 0.0.0.
func (c *Chart) Version() string { return c.root.Metadata.Version }

// AppVersion returns the appVersion in Chart.yaml.
func (c *Chart) AppVersion() string { return c.root.Metadata.AppVersion }

// Digest changes whenever any file of the chart or of its subcharts does.
func (c *Chart) Digest() string { return c.digest() }

func (c *Chart) parseDefaults(version helm.Version) (*values.Defaults, error) {
	return c.defaults.Do(version, func() (*values.Defaults, error) { return values.ParseDefaults(c.root, version) })
}

// servedAPIs lists the APIs that the given files from crds/ define. The result is kept, since such files can be
// megabytes long.
func (c *Chart) servedAPIs(files []chart.CRD, cache *documents.Cache) ([]string, error) {
	apis, err := parallel.Map(files, func(file chart.CRD) ([]string, error) {
		return c.served.Do(file, func() ([]string, error) {
			definitions, err := cache.CRDs([]chart.CRD{file})
			return manifest.ServedAPIs(definitions), err
		})
	})
	return slices.Concat(apis...), err
}
