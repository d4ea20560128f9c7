package render

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/render/internal/load"
	"github.com/topoform/topoform/render/internal/values"
	"github.com/topoform/topoform/topology"
)

// ValueSources are the values that a user gives, as Helm's flags take them. Later layers win over earlier
// ones, and the Set fields over all layers.
type ValueSources struct {
	Layers                                       []Layer
	Set, SetString, SetJSON, SetFile, SetLiteral []string

	// EnvironmentName and EnvironmentLayers are what templates of values read as .Environment.Name and
	// .Environment.Values. The chart gets nothing of them but what those templates print.
	EnvironmentName   string
	EnvironmentLayers []Layer

	// Redact reads files that SOPS has encrypted with no key: each value becomes a placeholder of its type. What is
	// rendered from them is for review, and must not be applied.
	Redact bool
	// Bundle, if set, limits the environment variables that templates may read, and the keys that are tried.
	Bundle *Bundle
}

// Layer is a values file or URL, or values given in place. The file "-" is standard input, and one named
// *.gotmpl is a template of values. One that SOPS has encrypted is decrypted, whatever its name.
type Layer struct {
	File   string
	Inline map[string]any
	// Origin and Node are the file that has Inline, and its place there. They may be empty, and serve to give a line.
	Origin string
	Node   *yaml.Node
}

// Values are a user's values, read once. Rendering them touches no file.
type Values struct {
	user, environment *values.User
	environmentName   string
	redacted          bool
	bundle            *Bundle
}

// ReadValues reads every file that the sources name.
func ReadValues(sources ValueSources) (*Values, error) {
	return ReadValuesFS(namedFiles{}, sources)
}

// namedFiles are the machine's files as a user names them. One pipe may serve every release of a command.
type namedFiles struct{ load.Host }

func (namedFiles) ReadFile(name string) ([]byte, error) { return text.ReadBytes(name) }

// ReadValuesFS is [ReadValues] with files read from fsys.
func ReadValuesFS(fsys fs.FS, sources ValueSources) (*Values, error) {
	reader := values.Reader{FS: fsys, Reveal: sources.Bundle.revealer(sources.Redact), Redact: sources.Redact, Allow: sources.Bundle.AllowVariable}
	environment, err := reader.ReadEnvironment(internalLayers(sources.EnvironmentLayers))
	if err != nil {
		return nil, fmt.Errorf("environment %s: %w", sources.EnvironmentName, err)
	}
	user, err := reader.Read(internalLayers(sources.Layers), values.Assignments{
		Set: sources.Set, SetString: sources.SetString, SetJSON: sources.SetJSON, SetFile: sources.SetFile, SetLiteral: sources.SetLiteral,
	})
	if err != nil {
		return nil, err
	}
	return &Values{user: user, environment: environment, environmentName: sources.EnvironmentName, redacted: sources.Redact, bundle: sources.Bundle}, nil
}

// AllowVariable returns why a release may not read an environment variable, or nil.
func (b *Bundle) AllowVariable(name string) error {
	if !b.MayRead(name) {
		return &VariableNotAllowedError{Name: name}
	}
	return nil
}

// StoredValues is values that a cluster holds, in one key of a Secret or a ConfigMap.
type StoredValues struct {
	// Name is for errors.
	Name string
	Text string
	// TargetPath is where Text goes, as text, written as for --set. When empty, Text is a file of values.
	TargetPath string
	// Secret is set if nothing of Text may be shown.
	Secret bool
}

// With returns v with stored values, which do not count in its digest. As in Flux, later ones win over earlier ones,
// v wins over them, and those with a TargetPath win over all.
func (v *Values) With(stored []StoredValues) (*Values, error) {
	converted := make([]values.Stored, len(stored))
	for i, s := range stored {
		converted[i] = values.Stored(s)
	}
	with := *v.orNone()
	user, err := values.Reader{Reveal: with.bundle.revealer(with.redacted), Redact: with.redacted}.With(with.user, converted)
	if err != nil {
		return nil, err
	}
	with.user = user
	return &with, nil
}

// IsEmpty reports whether the chart is given no values.
func (v *Values) IsEmpty() bool { return v.orNone().user.IsEmpty() }

// Secrets lists the values that were decrypted or taken from a Secret, sorted.
func (v *Values) Secrets() []string {
	secrets := slices.Concat(v.orNone().user.Secrets(), v.orNone().environment.Secrets())
	slices.Sort(secrets)
	return slices.Compact(secrets)
}

func internalLayers(layers []Layer) []values.Layer {
	converted := make([]values.Layer, len(layers))
	for i, layer := range layers {
		converted[i] = values.Layer(layer)
	}
	return converted
}

// Digest changes whenever the values could, given the same facts. It covers the environment variables
// that templates read, and not where the files are.
func (v *Values) Digest() string {
	sum := sha256.Sum256(fmt.Appendln(nil, v.user.Digest(), v.environment.Digest(), v.environmentName, v.redacted))
	return hex.EncodeToString(sum[:])
}

// orNone lets nil stand for no values.
func (v *Values) orNone() *Values { return cmp.Or(v, &Values{}) }

func valuesTemplates(chart *Chart, v *Values) []values.Template {
	return slices.Concat(v.orNone().user.Templates(), values.ChartTemplates(chart.root))
}

// factUsage combines the usage of all templates that see .Topology. given may be nil.
func factUsage(chart *Chart, given *Values) values.FactUsage {
	given = given.orNone()
	return chart.factUsage().Merge(given.environment.FactUsage()).Merge(given.user.FactUsage())
}

// Needs tells how many of a cluster's facts a render can read, without rendering. It errs on the side of
// more. values may be nil.
func Needs(chart *Chart, values *Values) topology.Need { return factUsage(chart, values).Need }

// AskedFields lists the fields that templates name in calls of supportsField, sorted. given may be nil.
func AskedFields(chart *Chart, given *Values) []string {
	fields := factUsage(chart, given).Fields
	slices.Sort(fields)
	return slices.Compact(fields)
}

// ComputedDigest returns a digest of what the templates of values make of the facts and the environment, without
// rendering the chart. Repeatable inputs that differ only in those two render the same if their digests are equal.
func ComputedDigest(ctx context.Context, in Input) (string, error) {
	hash := sha256.New()
	err := onePass(ctx, in, func(ctx context.Context, p *pass) error {
		if err := p.mergeEnvironment(ctx); err != nil {
			return err
		}
		if in.Chart.isManifests() && len(in.Chart.root.Templates) > 0 {
			surroundings, err := p.surroundings()
			if err != nil {
				return err
			}
			if in.Chart.factUsage().Need == topology.NeedNothing {
				delete(surroundings, "Topology")
			}
			fmt.Fprintf(hash, "%#v", surroundings)
		}
		for _, template := range valuesTemplates(in.Chart, in.Values) {
			printed, err := p.compute(ctx, template)
			if err != nil {
				return err
			}
			fmt.Fprintf(hash, "%q", printed)
		}
		return nil
	})
	return hex.EncodeToString(hash.Sum(nil)), err
}
