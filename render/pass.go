package render

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/topoform/topoform/internal/kube/kubeapi"
	"github.com/topoform/topoform/render/internal/documents"
	"github.com/topoform/topoform/render/internal/engine"
	"github.com/topoform/topoform/render/internal/generated"
	"github.com/topoform/topoform/render/internal/tree"
	"github.com/topoform/topoform/render/internal/values"
)

const notesFile = "NOTES.txt"

// renderer is one call of Render. Mostly that is one pass; keeping generated values takes a few.
type renderer struct {
	Input
	// clock is what templates take for the present.
	clock time.Time
	live  *liveObjects
	cache *documents.Cache
	// secrets are what [Output.Secrets] is to be.
	secrets []string
	plain   *plainFiles
	apis    apiRecorder
}

func newRenderer(in Input) (*renderer, error) {
	if chartutil.ValidateReleaseName(in.Name) != nil {
		return nil, fmt.Errorf("release name %q must be up to 53 lower-case letters, digits, dots and dashes", in.Name)
	}
	if err := in.Helm.Validate(); err != nil {
		return nil, err
	}
	r := &renderer{Input: in, clock: time.Now(), live: &liveObjects{answers: map[generated.Ref]map[string]any{}}}
	r.Values = in.Values.orNone()
	var err error
	if r.plain, err = in.Chart.decrypt(r.Values.redacted); err != nil {
		return nil, err
	}
	r.secrets = slices.Concat(r.Values.Secrets(), r.plain.secrets)
	r.Namespace, r.cache = cmp.Or(in.Namespace, "default"), &cmp.Or(in.Cache, &Cache{}).documents
	if in.Repeatable {
		r.clock = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	r.Now = cmp.Or(in.Now, r.clock)
	// In UTC, or the operator and a laptop would render different dates.
	if !in.Release.Time.IsZero() {
		r.clock = in.Release.Time.UTC()
	}
	return r, nil
}

// generation describes the render to package generated, which decides what passes it takes.
func (r *renderer) generation() generated.Input {
	in := generated.Input{
		Lookup: r.live.through(r.Lookup), Store: r.Generated.store, Namespace: r.Namespace, Upgrade: r.Release.Upgrade,
		LiveValues: generated.LiveValuePolicy(r.LiveValues), Regenerate: r.Regenerate, Repeatable: r.Repeatable, Now: r.Now,
	}
	in.Read = in.Lookup
	if r.Read != nil {
		in.Read = r.live.through(r.Read)
	}
	var cache *documents.Cache
	if r.Cache != nil || !in.RendersOnce() {
		cache = r.cache
	}
	in.Render = func(ctx context.Context, scenario generated.Scenario) (generated.Rendering, error) {
		p := &pass{renderer: r, scenario: scenario}
		if err := p.renderChart(ctx, cache); err != nil {
			return nil, p.masked(err)
		}
		if r.PostRenderer.Command != "" {
			return p, nil
		}
		var err error
		if p.documents, err = r.amend(p.documents); err != nil {
			return nil, err
		}
		return p, nil
	}
	if r.PostRenderer.Command != "" {
		in.PostRender = r.postRender
	}
	return in
}

func (r *renderer) postRender(ctx context.Context, rendering generated.Rendering) (*documents.Set, error) {
	set, err := rendering.Documents().PostRender(ctx, r.PostRenderer.Command, r.PostRenderer.Args)
	if err != nil {
		return nil, fmt.Errorf("post-renderer %s: %w", r.PostRenderer.Command, rendering.(*pass).masker().Error(err))
	}
	return r.amend(set)
}

// amend makes the changes that follow templating and the post-renderer.
func (r *renderer) amend(set *documents.Set) (*documents.Set, error) {
	patches := make([]documents.Patch, len(r.Patches))
	for i, patch := range r.Patches {
		patches[i] = documents.Patch(patch)
	}
	patched, err := set.Patch(patches)
	if err != nil {
		return nil, err
	}
	return patched.Substitute(r.Substitute)
}

// pass renders the chart once: values, templates, documents.
type pass struct {
	*renderer
	scenario generated.Scenario

	userValues, environmentValues map[string]any

	coalesced values.Coalesced
	documents *documents.Set
	notes     string
	warnings  []string
	// variables holds the environment variables that templates of values have read.
	variables []string
	// alwaysServed holds the APIs that .Capabilities lists whatever the cluster serves.
	alwaysServed []string
	// These also cover templates of values.
	usesRelease, usesClock bool
}

func (p *pass) Documents() *documents.Set { return p.documents }
func (p *pass) UsesClock() bool           { return p.usesClock }

// globals works out what the chart's templates see.
func (p *pass) globals(ctx context.Context) (engine.Globals, error) {
	if err := p.coalesce(ctx); err != nil {
		return engine.Globals{}, err
	}
	capabilities, err := p.capabilities(p.coalesced.Chart)
	globals := engine.Globals{Release: p.release(), Capabilities: capabilities, Values: p.coalesced.Values}
	if err == nil && p.Chart.isManifests() {
		globals.ManifestContext, err = p.surroundings()
	}
	return globals, err
}

func (p *pass) coalesce(ctx context.Context) error {
	version := p.Helm.version()
	if err := p.mergeEnvironment(ctx); err != nil {
		return err
	}
	compute := p.computer(ctx)
	p.userValues = map[string]any{}
	if err := p.Values.user.MergeInto(p.userValues, version, compute); err != nil {
		return err
	}
	values.Overlay(p.userValues, tree.Copy(p.scenario.Supplied))
	defaults, err := p.Chart.parseDefaults(version)
	if err != nil {
		return err
	}
	p.coalesced, err = defaults.Coalesce(p.userValues, compute)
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
	validated := func() error { return nil }
	if !p.SkipSchemaValidation && !p.scenario.IsProbe {
		validated = values.Validate(ctx, root, p.coalesced.Values, values.SchemaOptions{Redacted: p.Values.redacted, NoServers: p.Chart.bundle != nil})
	}
	err = p.renderDocuments(ctx, globals, cache)
	// Values that the schema refuses explain any other failure.
	return cmp.Or(validated(), err)
}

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
	p.noteUses(result)
	if err != nil {
		return err
	}
	p.notes = result.Files[path.Join(root.Name(), "templates", notesFile)]
	p.warnings = p.coalesced.Warnings
	if p.Chart.isManifests() {
		p.documents, err = p.Chart.documents(result.Files, p.plain, readOptions)
	} else {
		p.documents, err = reader.Finish()
	}
	return err
}

func isNotes(path string) bool { return strings.HasSuffix(path, notesFile) }

// mergeEnvironment works out .Environment.Values. A template among its layers sees those before it.
func (p *pass) mergeEnvironment(ctx context.Context) error {
	p.environmentValues = map[string]any{}
	return p.Values.environment.MergeInto(p.environmentValues, p.Helm.version(), p.computer(ctx))
}

// surroundings returns .Topology and .Environment, as copies in which whole numbers are integers.
func (p *pass) surroundings() (map[string]any, error) {
	given := map[string]any{"Environment": map[string]any{"Name": p.Values.environmentName, "Values": p.environmentValues}}
	if p.Facts != nil {
		facts := *p.Facts
		facts.APIVersions = nil // Its hundreds of entries would take longer to encode than all the rest.
		given["Topology"] = facts
	}
	encoded, err := json.Marshal(given)
	if err != nil {
		return nil, err
	}
	var copied map[string]any
	if err := utiljson.Unmarshal(encoded, &copied); err != nil {
		return nil, err
	}
	if p.Facts != nil && p.Facts.APIVersions != nil {
		apis := make([]any, len(p.Facts.APIVersions))
		for i, api := range p.Facts.APIVersions {
			apis[i] = api
		}
		copied["Topology"].(map[string]any)["apiVersions"] = apis
	}
	return copied, nil
}

func (p *pass) computer(ctx context.Context) values.Compute {
	return func(template values.Template) (string, error) { return p.compute(ctx, template) }
}

// compute runs a template of values.
func (p *pass) compute(ctx context.Context, template values.Template) (string, error) {
	dot, err := p.surroundings()
	if err != nil {
		return "", err
	}
	dot["Release"] = p.release()
	run := engine.ValuesTemplate{Name: template.Name, ID: template.ID, Text: string(template.Text), Dot: dot}
	if template.Env != nil {
		run.Env = func(name string) string {
			p.variables = append(p.variables, template.Env(name))
			return template.Env(name)
		}
	}
	result, err := p.Chart.templates.RenderValues(ctx, run, p.engineOptions())
	p.noteUses(result)
	return result.Files[template.Name], err
}

func (p *pass) noteUses(result engine.Result) {
	p.usesRelease, p.usesClock = p.usesRelease || result.UsesRelease, p.usesClock || result.UsesClock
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

// supportsField answers only for the fields that are known before a render, since a cluster is probed for them then.
func (r *renderer) supportsField(name string) (bool, error) {
	switch {
	case !slices.Contains(factUsage(r.Chart, r.Values).Fields, name):
		return false, errors.New(`write the field's name in quotes after supportsField, so that it can be probed before the render`)
	case r.Facts == nil:
		return false, errors.New("there are no facts to tell it from")
	}
	if field, err := kubeapi.ParseFieldName(name); err == nil {
		// The facts answer from their own list. If the two lists disagree, no answer about the other one describes that.
		disagree := slices.Contains(r.Facts.APIVersions, field.API()) != slices.Contains(r.APIVersions, field.API())
		r.recordAPIs([]string{field.API()}, nil, disagree)
	}
	return r.Facts.SupportsField(name)
}

func (p *pass) release() map[string]any {
	return map[string]any{
		"Name":      p.Name,
		"Namespace": p.Namespace,
		"IsUpgrade": p.scenario.Upgrade,
		"IsInstall": !p.scenario.Upgrade,
		"Revision":  max(p.Release.Revision, 1),
		// Charts put this in selectors, which cannot change when a release is adopted.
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
	if wanted := root.Metadata.KubeVersion; err == nil && wanted != "" && !chartutil.IsCompatibleRange(wanted, actual) {
		return nil, &KubeVersionError{Chart: root.Name(), Wanted: wanted, Actual: actual}
	}
	return capabilities, err
}
