package render

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/topoform/topoform/render/internal/documents"
	"github.com/topoform/topoform/render/internal/engine"
	"github.com/topoform/topoform/render/internal/generated"
	"github.com/topoform/topoform/render/internal/tree"
	"github.com/topoform/topoform/render/internal/values"
)

const notesFile = "NOTES.txt"

// pass is one rendering of the chart, from values through templates to documents. It implements [generated.Rendering].
type pass struct {
	*renderer
	scenario generated.Scenario

	userValues, environmentValues map[string]any

	coalesced values.Coalesced
	documents *documents.Set
	notes     string
	warnings  []string
	// variables holds the contents of the environment variables that computed values have read, so that errors can mask
	// them.
	variables []string
	// alwaysServed holds the APIs that .Capabilities lists whatever the cluster serves.
	alwaysServed []string
	// usesRelease and usesClock cover the chart's templates and the computed values.
	usesRelease, usesClock bool
}

func (p *pass) Documents() *documents.Set { return p.documents }
func (p *pass) UsesClock() bool           { return p.usesClock }

// globals computes what the chart's templates see.
func (p *pass) globals(ctx context.Context) (engine.Globals, error) {
	if err := p.coalesce(ctx); err != nil {
		return engine.Globals{}, err
	}
	capabilities, err := p.capabilities(p.coalesced.Chart)
	if err != nil {
		return engine.Globals{}, err
	}
	globals := engine.Globals{Release: p.release(), Capabilities: capabilities, Values: p.coalesced.Values}
	if p.Chart.isManifests() {
		globals.ManifestContext, err = p.factsAndEnvironment()
	}
	return globals, err
}

// mergeUserValues merges the user's layers and assignments, and runs the templates among them.
func (p *pass) mergeUserValues(ctx context.Context) error {
	if err := p.mergeEnvironment(ctx); err != nil {
		return err
	}
	p.userValues = map[string]any{}
	return p.Values.user.MergeInto(p.userValues, p.Helm.version(), p.computeFunc(ctx))
}

// coalesce merges the user's values, and puts them over the chart's defaults.
func (p *pass) coalesce(ctx context.Context) error {
	if err := p.mergeUserValues(ctx); err != nil {
		return err
	}
	values.Overlay(p.userValues, tree.Copy(p.scenario.Supplied))
	defaults, err := p.Chart.parseDefaults(p.Helm.version())
	if err != nil {
		return err
	}
	p.coalesced, err = defaults.Coalesce(p.userValues, p.computeFunc(ctx))
	return err
}

func (p *pass) renderChart(ctx context.Context, cache *documents.Cache) error {
	if !p.Chart.isManifests() {
		p.Chart.templates.ParseAhead(p.Chart.root.Templates, p.Helm.version())
	}
	globals, err := p.globals(ctx)
	if err != nil {
		return err
	}
	root := p.coalesced.Chart
	waitForValidation := func() error { return nil }
	if !p.SkipSchemaValidation && !p.scenario.IsProbe {
		options := values.SchemaOptions{Redacted: p.Values.redacted, NoServers: p.Chart.bundle != nil, Cache: &p.Chart.schemas}
		waitForValidation = values.Validate(ctx, root, p.coalesced.Values, options)
	}
	err = p.renderDocuments(ctx, globals, cache)
	// A schema error comes first, since invalid values are the likely cause of any other failure.
	return cmp.Or(waitForValidation(), err)
}

// renderDocuments runs the templates, and decodes their output. A chart's files are decoded while the next ones run.
// Manifests have to wait for all templates, because a kustomization takes them as input.
func (p *pass) renderDocuments(ctx context.Context, globals engine.Globals, cache *documents.Cache) error {
	root := p.coalesced.Chart
	readOptions := documents.Options{Helm: p.Helm.version(), CRDs: root.CRDObjects(), Cache: cache, CacheReadOnly: p.scenario.IsProbe}
	reader := documents.NewReader(readOptions)
	options := p.engineOptions()
	if !p.Chart.isManifests() {
		options.OnRendered = func(path, text string) {
			if !isNotes(path) {
				reader.Add(path, text)
			}
		}
	}
	result, err := p.Chart.templates.RenderChart(ctx, root, globals, options)
	p.recordUsage(result)
	if err != nil {
		return err
	}
	p.notes = result.Files[path.Join(root.Name(), "templates", notesFile)]
	p.warnings = p.coalesced.Warnings
	if p.Chart.isManifests() {
		p.documents, err = p.Chart.manifestDocuments(result.Files, p.plain, readOptions)
	} else {
		p.documents, err = reader.Finish()
	}
	return err
}

func isNotes(path string) bool { return strings.HasSuffix(path, notesFile) }

func (p *pass) recordUsage(result engine.Result) {
	p.usesRelease = p.usesRelease || result.UsesRelease
	p.usesClock = p.usesClock || result.UsesClock
	p.recordAPIs(result.AskedAPIs, p.alwaysServed, result.ReadAPIList)
}

func (p *pass) engineOptions() engine.Options {
	return engine.Options{
		Helm: p.Helm.version(), Clock: p.clock.Add(p.scenario.Later), Random: p.scenario.Generator.Functions, Waived: p.scenario.Waived,
		SupportsField: p.supportsField,
		Lookup: func(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
			return p.scenario.Lookup(ctx, generated.Ref{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name})
		},
	}
}

func (p *pass) release() map[string]any {
	return map[string]any{
		"Name":      p.Name,
		"Namespace": p.Namespace,
		"IsUpgrade": p.scenario.Upgrade,
		"IsInstall": !p.scenario.Upgrade,
		"Revision":  max(p.Release.Revision, 1),
		// This stays "Helm" because charts put it in selectors, which cannot change when a Helm release is adopted.
		"Service": "Helm",
	}
}

// capabilities returns .Capabilities, and refuses a Kubernetes version that the chart rules out.
func (p *pass) capabilities(root *chart.Chart) (any, error) {
	cluster := engine.Cluster{KubeVersion: p.KubeVersion, APIVersions: p.APIVersions, Live: p.Live}
	p.alwaysServed = chartutil.DefaultVersionSet
	if p.Live {
		served, err := p.Chart.servedAPIs(root.CRDObjects(), p.cache)
		if err != nil {
			return nil, err
		}
		p.alwaysServed = served
		cluster.APIVersions = slices.Concat(served, p.APIVersions)
	}
	capabilities, actual, err := engine.NewCapabilities(cluster, p.Helm.version())
	if err != nil {
		return nil, err
	}
	if wanted := root.Metadata.KubeVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, actual) {
		return nil, &KubeVersionError{Chart: root.Name(), Wanted: wanted, Actual: actual}
	}
	return capabilities, nil
}
