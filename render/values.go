package render

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"slices"

	"github.com/topoform/topoform/internal/text"
	"github.com/topoform/topoform/render/internal/generated"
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
}

// Layer is a values file or URL, or values given in place. The file "-" is standard input, and one named
// *.gotmpl is a template of values.
type Layer struct {
	File   string
	Inline map[string]any
}

// Values are a user's values, read once. Rendering them touches no file.
type Values struct {
	user, environment *values.User
	environmentName   string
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
	environment, err := values.ReadEnvironment(fsys, internalLayers(sources.EnvironmentLayers))
	if err != nil {
		return nil, fmt.Errorf("environment %s: %w", sources.EnvironmentName, err)
	}
	user, err := values.Read(fsys, internalLayers(sources.Layers), values.Assignments{
		Set: sources.Set, SetString: sources.SetString, SetJSON: sources.SetJSON, SetFile: sources.SetFile, SetLiteral: sources.SetLiteral,
	})
	if err != nil {
		return nil, err
	}
	return &Values{user: user, environment: environment, environmentName: sources.EnvironmentName}, nil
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
	sum := sha256.Sum256(fmt.Appendln(nil, v.user.Digest(), v.environment.Digest(), v.environmentName))
	return hex.EncodeToString(sum[:])
}

// orNone lets nil stand for no values.
func (v *Values) orNone() *Values { return cmp.Or(v, &Values{}) }

func valuesTemplates(chart *Chart, v *Values) []values.Template {
	return slices.Concat(v.orNone().user.Templates(), values.ChartTemplates(chart.root))
}

// Needs tells how many of a cluster's facts a render can read, without rendering. It errs on the side of
// more. values may be nil.
func Needs(chart *Chart, values *Values) topology.Need {
	need := chart.needs()
	for _, template := range slices.Concat(values.orNone().environment.Templates(), valuesTemplates(chart, values)) {
		need = max(need, template.Needs())
	}
	return need
}

// ComputedDigest returns a digest of what the templates of values make of the facts, without rendering the
// chart. Repeatable inputs that differ only in their facts render the same if this is the same.
func ComputedDigest(ctx context.Context, in Input) (string, error) {
	in.Repeatable, in.PostRenderer = true, PostRenderer{}
	r, err := newRenderer(in)
	if err != nil {
		return "", err
	}
	hash, generation := sha256.New(), r.generation()
	generation.Render = func(ctx context.Context, scenario generated.Scenario) (generated.Rendering, error) {
		p := &pass{renderer: r, scenario: scenario}
		if err := p.mergeEnvironment(ctx); err != nil {
			return nil, p.masked(err)
		}
		fmt.Fprintf(hash, "%#v", p.environmentValues)
		if in.Chart.needs() > topology.NeedNothing {
			surroundings, err := p.surroundings()
			if err != nil {
				return nil, err
			}
			fmt.Fprintf(hash, "%#v", surroundings)
		}
		for _, template := range valuesTemplates(in.Chart, in.Values) {
			printed, err := p.compute(ctx, template)
			if err != nil {
				return nil, p.masked(err)
			}
			fmt.Fprintf(hash, "%q", printed)
		}
		return p, nil
	}
	_, err = generated.Resolve(ctx, generation)
	return hex.EncodeToString(hash.Sum(nil)), err
}
