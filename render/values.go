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
)

// ValueSources are the values that a user gives, in the form of Helm's flags. Later layers override earlier ones, and
// the Set fields override all layers.
type ValueSources struct {
	Layers                                       []Layer
	Set, SetString, SetJSON, SetFile, SetLiteral []string

	// EnvironmentName and EnvironmentLayers are what computed values read as .Environment.Name and .Environment.Values.
	// The chart itself sees only what those templates print.
	EnvironmentName   string
	EnvironmentLayers []Layer

	// Redact reads SOPS files without decrypting them, so no key is needed. Each value becomes a placeholder of the
	// same type. Such a render is for review, and must not be applied.
	Redact bool
	// Bundle, if set, limits the environment variables that templates may read, and the keys that are tried.
	Bundle *Bundle
}

// Layer is a values file, a URL, or inline values. The file "-" is standard input. A file named *.gotmpl is a template
// of computed values. A file that SOPS has encrypted is decrypted, whatever its name.
type Layer struct {
	File   string
	Inline map[string]any
	// Origin and Node are the file that contains Inline and its position there. They are optional, and give messages a
	// line number.
	Origin string
	Node   *yaml.Node
}

// Values are a user's values, with all files already read.
type Values struct {
	user, environment *values.User
	environmentName   string
	redacted          bool
	bundle            *Bundle
}

// ReadValues reads every file that the sources name.
func ReadValues(sources ValueSources) (*Values, error) {
	return ReadValuesFS(userFiles{}, sources)
}

// userFiles reads local files. It reads a pipe only once, because every release of a command may be given the same one.
type userFiles struct{ load.Host }

func (userFiles) ReadFile(name string) ([]byte, error) { return text.ReadBytes(name) }

// ReadValuesFS is [ReadValues] with files read from fsys.
func ReadValuesFS(fsys fs.FS, sources ValueSources) (*Values, error) {
	reader := values.Reader{FS: fsys, Decrypt: sources.Bundle.decryptFunc(sources.Redact), Redact: sources.Redact, Allow: sources.Bundle.AllowVariable}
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

// StoredValues holds values from one key of a Secret or a ConfigMap.
type StoredValues struct {
	// Name is for errors.
	Name string
	Text string
	// TargetPath is the path to set to Text, written as for --set. If it is empty, Text is a values file.
	TargetPath string
	// Secret is set if no part of Text may be shown.
	Secret bool
}

// With returns v together with stored values, which do not count in its digest. The precedence is that of Flux: later
// entries override earlier ones, v overrides them, and an entry with a TargetPath overrides everything.
func (v *Values) With(stored []StoredValues) (*Values, error) {
	converted := make([]values.Stored, len(stored))
	for i, s := range stored {
		converted[i] = values.Stored(s)
	}
	with := *v.orNone()
	user, err := values.Reader{Decrypt: with.bundle.decryptFunc(with.redacted), Redact: with.redacted}.With(with.user, converted)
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

// Digest changes whenever the values could change, given the same facts. It covers the environment variables that
// templates read, but not the paths of files.
func (v *Values) Digest() string {
	sum := sha256.Sum256(fmt.Appendln(nil, v.user.Digest(), v.environment.Digest(), v.environmentName, v.redacted))
	return hex.EncodeToString(sum[:])
}

// orNone lets nil stand for no values.
func (v *Values) orNone() *Values { return cmp.Or(v, &Values{}) }

// MergedValues returns .Values as the chart's templates would see it: the user's values over the defaults of the chart
// and its subcharts.
func MergedValues(ctx context.Context, in Input) (merged map[string]any, err error) {
	err = runSinglePass(ctx, in, func(ctx context.Context, p *pass) error {
		err := p.coalesce(ctx)
		merged = p.coalesced.Values
		return err
	})
	return merged, err
}
