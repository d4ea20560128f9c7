package release

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/render/fit"
	"github.com/topoform/topoform/topology"
)

// Prepared is a release whose chart, values and environment variables have been read. It can be rendered many times,
// also concurrently.
type Prepared struct {
	Spec   Spec
	Chart  *render.Chart
	Values *render.Values

	substitutes map[string]string
}

// Prepare reads everything that a release needs from outside the cluster. An empty namespace becomes "default".
func Prepare(ctx context.Context, spec Spec) (*Prepared, error) {
	// The chart is loaded last, so that a mistake in the spec or the values is reported before a download.
	p, err := PrepareWith(spec, nil)
	if err != nil {
		return nil, err
	}
	p.Chart, err = render.Load(ctx, spec.Source())
	if err != nil {
		return nil, err
	}
	return p, nil
}

// PrepareFS is [Prepare] with the chart and the files of values read from fsys.
func PrepareFS(ctx context.Context, fsys fs.FS, spec Spec) (*Prepared, error) {
	p, err := prepare(spec, func(sources render.ValueSources) (*render.Values, error) { return render.ReadValuesFS(fsys, sources) })
	if err != nil {
		return nil, err
	}
	p.Chart, err = render.LoadFS(ctx, fsys, spec.Source())
	if err != nil {
		return nil, err
	}
	return p, nil
}

// PrepareWith is [Prepare] for a chart that is already loaded.
func PrepareWith(spec Spec, chart *render.Chart) (*Prepared, error) {
	p, err := prepare(spec, render.ReadValues)
	if err != nil {
		return nil, err
	}
	p.Chart = chart
	return p, nil
}

func prepare(spec Spec, readValues func(render.ValueSources) (*render.Values, error)) (*Prepared, error) {
	spec.Namespace = cmp.Or(spec.Namespace, corev1.NamespaceDefault)
	err := spec.Validate()
	if err != nil {
		return nil, err
	}
	for _, reference := range spec.ValuesFrom {
		if err := reference.Validate(); err != nil {
			return nil, fmt.Errorf("release %s: %w", spec.Name, err)
		}
	}
	p := &Prepared{Spec: spec}
	p.substitutes, err = readSubstitutes(spec.Substitute, spec.Bundle)
	if err != nil {
		return nil, err
	}
	p.Values, err = readValues(spec.ValueSources())
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Source returns where the release's chart is.
func (s Spec) Source() render.Source {
	return render.Source{
		Chart: s.Chart, Version: s.Version, Repo: s.Repo,
		Digest: s.Digest, Dependencies: s.Dependencies, Bundle: s.Bundle,
		Username: s.Username, Password: s.Password,
		CAFile: s.CAFile, CertFile: s.CertFile, KeyFile: s.KeyFile,
		InsecureSkipTLSVerify: s.InsecureSkipTLSVerify, PlainHTTP: s.PlainHTTP,
	}
}

// ValueSources returns where the release's values are.
func (s Spec) ValueSources() render.ValueSources {
	return render.ValueSources{
		Layers: renderLayers(s.Values), EnvironmentName: s.In.Name, EnvironmentLayers: renderLayers(s.In.Values),
		Set: s.Set, SetString: s.SetString, SetJSON: s.SetJSON, SetFile: s.SetFile, SetLiteral: s.SetLiteral,
		Redact: s.Redact, Bundle: s.Bundle,
	}
}

func renderLayers(layers []Layer) []render.Layer {
	var converted []render.Layer
	for _, layer := range layers {
		converted = append(converted, render.Layer(layer))
	}
	return converted
}

// readSubstitutes reads the environment variables that [Spec.Substitute] names. An empty variable counts as unset,
// because that is what a CI pipeline provides for a missing secret.
func readSubstitutes(entries []string, bundle *render.Bundle) (map[string]string, error) {
	texts := map[string]string{}
	for _, entry := range entries {
		name, fallback, hasFallback := strings.Cut(entry, "=")
		if err := bundle.AllowVariable(name); err != nil {
			return nil, fmt.Errorf("substitute: %w", err)
		}
		texts[name] = cmp.Or(os.Getenv(name), fallback)
		if texts[name] == "" && !hasFallback {
			return nil, fmt.Errorf("substitute: the environment variable %s is not set; set it, or give a default as %[1]s=value", name)
		}
	}
	return texts, nil
}

// Needs reports which facts the release reads.
func (p *Prepared) Needs() topology.Need {
	return max(render.Needs(p.Chart, p.Values), fit.Needs(p.Spec.Fit))
}

// AskedFields lists the fields that the release's templates name in calls of supportsField.
func (p *Prepared) AskedFields() []string { return render.AskedFields(p.Chart, p.Values) }

// Digest hashes everything that a render depends on besides its [render.Environment]. It is empty if that cannot be
// known, as with a post-renderer.
func (p *Prepared) Digest() string {
	s := p.Spec
	if s.PostRenderer != "" {
		return ""
	}
	inputs, err := json.Marshal([]any{s.Name, s.Namespace, s.Helm, p.Chart.Digest(), p.Values.Digest(), s.ValuesFrom, s.SkipSchemaValidation, s.Patches, p.substitutes, s.Fit})
	if err != nil {
		return ""
	}
	sum := sha256.Sum256(inputs)
	return hex.EncodeToString(sum[:])
}

// Environment returns what templates see of a cluster that is known only by its facts.
func (s Spec) Environment(facts *topology.Facts) render.Environment {
	return render.Environment{
		Helm:        s.Helm,
		Facts:       facts,
		KubeVersion: cmp.Or(s.KubeVersion, facts.KubeVersion),
		APIVersions: slices.Concat(facts.APIVersions, s.APIVersions),
		Live:        len(facts.APIVersions) > 0,
	}
}

// renderInput returns the input of a render, and warnings about values that had to be left out.
func (p *Prepared) renderInput(ctx context.Context, env render.Environment) (render.Input, []string, error) {
	s := p.Spec
	env.Helm = cmp.Or(s.Helm, env.Helm)
	values, warnings, err := p.resolveValues(ctx, env.Lookup)
	return render.Input{
		Chart: p.Chart, Values: values, Name: s.Name, Namespace: s.Namespace,
		PostRenderer: render.PostRenderer{Command: s.PostRenderer, Args: s.PostRendererArgs},
		Patches:      s.Patches,
		Substitute:   p.substitutes,
		Environment:  env,

		SkipSchemaValidation: s.SkipSchemaValidation,
	}, warnings, err
}

// Render renders the release, and fits its objects to the facts.
func (p *Prepared) Render(ctx context.Context, env render.Environment) (*render.Output, error) {
	s := p.Spec
	in, warnings, err := p.renderInput(ctx, env)
	if err != nil {
		return nil, err
	}
	out, err := render.Render(ctx, in)
	if err != nil {
		return nil, err
	}
	out.Warnings = append(out.Warnings, warnings...)
	if err := s.checkOperatorFiles(out); err != nil {
		return nil, err
	}
	if len(s.Fit) == 0 {
		return out, nil
	}
	if err := s.applyFitRules(ctx, out, env); err != nil {
		return nil, err
	}
	return out, nil
}

// applyFitRules edits the rendered objects as the release's fit rules say.
func (s Spec) applyFitRules(ctx context.Context, out *render.Output, env render.Environment) error {
	cluster := fit.Cluster{Facts: env.Facts, Namespace: s.Namespace, ChecksumKey: cmp.Or(env.ChecksumKey, os.Getenv(fit.KeyVariable))}
	cluster.CRD = func(kind schema.GroupKind) (*manifest.Object, error) { return findCRD(ctx, kind, out, env) }
	if !env.Repeatable { // A repeatable render is only compared, and never applied.
		cluster.Warn = func(warning string) { out.Warnings = append(out.Warnings, warning) }
	}
	if env.Live && env.Lookup != nil {
		cluster.Nodes = func() ([]corev1.Node, error) { return lookupNodes(ctx, env) }
	}
	return out.Edit(func(objects []*manifest.Object) ([]*manifest.Object, error) {
		return fit.Apply(objects, s.Fit, cluster)
	})
}

func lookupNodes(ctx context.Context, env render.Environment) ([]corev1.Node, error) {
	list, err := env.Lookup(ctx, "v1", "Node", "", "")
	if err != nil {
		return nil, err
	}
	var nodes corev1.NodeList
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(list, &nodes)
	return nodes.Items, err
}
