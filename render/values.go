package render

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/strvals"

	"github.com/topoform/topoform/internal/text"
	"github.com/topoform/topoform/internal/yamlvalue"
	"github.com/topoform/topoform/render/remote"
)

// ValueSources are the values that a user gives, as Helm's flags take them. Later layers win over earlier
// ones, and the Set fields over all layers.
type ValueSources struct {
	Layers                                       []Layer
	Set, SetString, SetJSON, SetFile, SetLiteral []string
}

// Layer is a values file or URL, or values given in place. The file "-" is standard input, and one named
// *.gotmpl is a template of values.
type Layer struct {
	File   string
	Inline map[string]any
}

// Values are a user's values, read once. Rendering them touches no file.
type Values struct {
	sources ValueSources
	// layers holds the text of each of the sources' layers.
	layers   [][]byte
	setFiles map[string]string
	env      map[string]string
}

// ReadValues reads every file that the sources name.
func ReadValues(sources ValueSources) (*Values, error) {
	v := &Values{sources: sources, setFiles: map[string]string{}, env: map[string]string{}}
	for _, layer := range sources.Layers {
		data, err := layer.read()
		if err != nil {
			return nil, fmt.Errorf("reading values: %w", err)
		}
		v.layers = append(v.layers, data)
		if layer.isTemplate() {
			maps.Copy(v.env, environmentFor(data))
		}
	}
	for _, assignment := range sources.SetFile {
		err := strvals.ParseIntoFile(assignment, map[string]any{}, func(path []rune) (any, error) {
			data, err := readInput(string(path))
			v.setFiles[string(path)] = string(data)
			return "", err
		})
		if err != nil {
			return nil, fmt.Errorf("--set-file %s: %w", assignment, err)
		}
	}
	return v, nil
}

func (l Layer) isTemplate() bool { return strings.HasSuffix(strings.ToLower(l.File), ".gotmpl") }

func (l Layer) read() ([]byte, error) {
	if l.File == "" {
		return json.Marshal(l.Inline)
	}
	data, err := readInput(l.File)
	if err != nil {
		return nil, err
	}
	return text.Decode(data)
}

// stdin can be read only once, and every release of a file may be given it.
var stdin = sync.OnceValues(func() ([]byte, error) { return io.ReadAll(os.Stdin) })

func readInput(path string) ([]byte, error) {
	if path == "-" {
		return stdin()
	}
	if remote.IsURL(path) {
		return remote.Get(context.Background(), path, remote.Access{})
	}
	return os.ReadFile(path)
}

// Digest changes whenever the values could, given the same facts. It covers the environment variables
// that templates read, and not where the files are.
func (v *Values) Digest() string {
	hash := sha256.New()
	for i, layer := range v.sources.Layers {
		fmt.Fprintln(hash, layer.isTemplate(), len(v.layers[i]))
		hash.Write(v.layers[i])
	}
	s := v.sources
	fmt.Fprintf(hash, "%q", []any{s.Set, s.SetString, s.SetJSON, s.SetFile, s.SetLiteral, v.setFiles, v.env})
	return hex.EncodeToString(hash.Sum(nil))
}

// computeFunc renders a template of values.
type computeFunc func(name string, template []byte) (map[string]any, error)

// merge returns the user's values as one new tree.
func (v *Values) merge(compute computeFunc) (map[string]any, error) {
	merged := map[string]any{}
	if v == nil {
		return merged, nil
	}
	for i, layer := range v.sources.Layers {
		var values map[string]any
		var err error
		switch {
		case layer.File == "":
			err = json.Unmarshal(v.layers[i], &values)
		case layer.isTemplate():
			values, err = compute(remote.Redacted(layer.File), v.layers[i])
		default:
			values, err = parseUsersValues(remote.Redacted(layer.File), v.layers[i])
		}
		if err != nil {
			return nil, err
		}
		overlay(merged, values)
	}
	return merged, v.assign(merged)
}

// assign applies the Set fields in Helm's order.
func (v *Values) assign(values map[string]any) error {
	const commas = `write key=value, with \, for a comma in the value, or use --set-literal`
	fromFile := func(assignment string, into map[string]any) error {
		return strvals.ParseIntoFile(assignment, into, func(path []rune) (any, error) { return v.setFiles[string(path)], nil })
	}
	for _, flag := range []struct {
		name        string
		assignments []string
		parse       func(string, map[string]any) error
		advice      string
	}{
		{"--set-json", v.sources.SetJSON, strvals.ParseJSON, "write key=JSON"},
		{"--set", v.sources.Set, strvals.ParseInto, commas},
		{"--set-string", v.sources.SetString, strvals.ParseIntoString, commas},
		{"--set-file", v.sources.SetFile, fromFile, "write key=path"},
		{"--set-literal", v.sources.SetLiteral, strvals.ParseLiteralInto, "write key=value"},
	} {
		for _, assignment := range flag.assignments {
			// The parser's own errors quote parts of the value.
			if flag.parse(assignment, values) != nil {
				key, _, found := strings.Cut(assignment, "=")
				if !found || strings.ContainsAny(key, `{"`) {
					key = "argument"
				}
				return fmt.Errorf("%s %s: cannot be read, or does not fit the values before it; %s", flag.name, key, flag.advice)
			}
		}
	}
	return nil
}

func parseValues(name string, data []byte) (map[string]any, error) {
	values, err := yamlvalue.Map(data, yamlvalue.Floats)
	if err != nil {
		return nil, text.Locate(name, data, err)
	}
	return values, nil
}

// parseUsersValues refuses a second document, which Helm 3 would drop and Helm 4 would merge.
func parseUsersValues(name string, data []byte) (map[string]any, error) {
	only, err := yamlvalue.OnlyDocument(data)
	if err != nil {
		return nil, text.Locate(name, data, err)
	}
	return parseValues(name, only)
}

// overlay merges over into base as Helm merges values files: maps by key, and all else by replacing it.
func overlay(base, over map[string]any) {
	for key, value := range over {
		below, belowIsMap := base[key].(map[string]any)
		if above, isMap := value.(map[string]any); isMap && belowIsMap {
			overlay(below, above)
		} else {
			base[key] = value
		}
	}
}
