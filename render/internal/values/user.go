package values

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/strvals"

	"github.com/topoform/topoform/internal/mask"
	"github.com/topoform/topoform/internal/text"
	"github.com/topoform/topoform/render/internal/helm"
	"github.com/topoform/topoform/render/remote"
)

// Layer is a values file or URL, or values given in place.
type Layer struct {
	File   string
	Inline map[string]any
}

func (l Layer) isTemplate() bool { return strings.HasSuffix(strings.ToLower(l.File), ".gotmpl") }

// User is the values that a user gave, read once. A nil User has none.
type User struct {
	layers      []Layer
	assignments Assignments
	// texts holds the text of each layer.
	texts    [][]byte
	setFiles map[string]string
	// Env holds the environment variables that the templates among the layers can read.
	Env map[string]string
	// idPrefix tells its templates from others of the same name.
	idPrefix string
}

// Read reads every file that the layers and assignments name.
func Read(fsys fs.FS, layers []Layer, assignments Assignments) (*User, error) {
	u := &User{layers: layers, assignments: assignments, setFiles: map[string]string{}, Env: map[string]string{}}
	for _, layer := range layers {
		data, err := layer.read(fsys)
		if err != nil {
			return nil, fmt.Errorf("reading values: %w", err)
		}
		u.texts = append(u.texts, data)
		if layer.isTemplate() {
			maps.Copy(u.Env, environmentFor(data))
		}
	}
	for _, assignment := range assignments.SetFile {
		err := strvals.ParseIntoFile(assignment, map[string]any{}, func(name []rune) (any, error) {
			data, err := readInput(fsys, string(name))
			u.setFiles[string(name)] = string(data)
			return "", err
		})
		if err != nil {
			return nil, fmt.Errorf("--set-file %s: %w", mask.URLs(assignment), err)
		}
	}
	return u, nil
}

// ReadEnvironment reads the values of an environment, which are for templates of values and not for the chart.
func ReadEnvironment(fsys fs.FS, layers []Layer) (*User, error) {
	u, err := Read(fsys, layers, Assignments{})
	if err != nil {
		return nil, err
	}
	u.idPrefix = "environment:"
	return u, nil
}

func (l Layer) read(fsys fs.FS) ([]byte, error) {
	if l.File == "" {
		return json.Marshal(l.Inline)
	}
	data, err := readInput(fsys, l.File)
	if err != nil {
		return nil, err
	}
	return text.Decode(data)
}

// stdin can be read only once, and every release of a file may be given it.
var stdin = sync.OnceValues(func() ([]byte, error) { return io.ReadAll(os.Stdin) })

func readInput(fsys fs.FS, name string) ([]byte, error) {
	if name == "-" {
		return stdin()
	}
	if remote.IsURL(name) {
		return remote.Get(context.Background(), name, remote.Access{})
	}
	return fs.ReadFile(fsys, strings.TrimPrefix(name, "./"))
}

// Digest changes whenever the values could, given the same facts. It covers the environment variables
// that templates read, and not where the files are.
func (u *User) Digest() string {
	hash := sha256.New()
	for i, layer := range u.layers {
		fmt.Fprintln(hash, layer.isTemplate(), len(u.texts[i]))
		hash.Write(u.texts[i])
	}
	fmt.Fprintf(hash, "%q", []any{u.assignments, u.setFiles, u.Env})
	return hex.EncodeToString(hash.Sum(nil))
}

// Template is a template of values.
type Template struct {
	// Name is for errors. ID stays the same wherever the command is run.
	Name, ID string
	Text     []byte
	// Env is nil for a chart's template, which may not read the environment.
	Env func(name string) string
}

// Compute runs a template of values, and returns what it printed.
type Compute func(Template) (string, error)

func (compute Compute) values(t Template, version helm.Version) (map[string]any, error) {
	printed, err := compute(t)
	if err != nil {
		return nil, err
	}
	return parseUsers(t.Name+" (as rendered)", []byte(printed), version)
}

// Templates lists the layers that are templates.
func (u *User) Templates() []Template {
	var templates []Template
	for i := 0; u != nil && i < len(u.layers); i++ {
		if u.layers[i].isTemplate() {
			templates = append(templates, u.template(i))
		}
	}
	return templates
}

func (u *User) template(i int) Template {
	id := u.idPrefix + u.shortName(u.layers[i])
	for _, earlier := range u.layers[:i] {
		if earlier.isTemplate() && u.shortName(earlier) == u.shortName(u.layers[i]) {
			id += "+"
		}
	}
	return Template{Name: remote.Redacted(u.layers[i].File), ID: id, Text: u.texts[i], Env: func(name string) string { return u.Env[name] }}
}

// shortName is as little of a file's path as tells it from the others.
func (u *User) shortName(layer Layer) string {
	name := filepath.ToSlash(remote.Redacted(layer.File))
	base := path.Base(name)
	if slices.ContainsFunc(u.layers, func(other Layer) bool { return other.File != layer.File && filepath.Base(other.File) == base }) {
		return path.Base(path.Dir(name)) + ":" + base
	}
	return base
}

// MergeInto puts the values into merged, one layer after another.
func (u *User) MergeInto(merged map[string]any, version helm.Version, compute Compute) error {
	if u == nil {
		return nil
	}
	for i, layer := range u.layers {
		var values map[string]any
		var err error
		switch {
		case layer.File == "":
			err = json.Unmarshal(u.texts[i], &values)
		case layer.isTemplate():
			values, err = compute.values(u.template(i), version)
		default:
			values, err = parseUsers(remote.Redacted(layer.File), u.texts[i], version)
		}
		if err != nil {
			return err
		}
		Overlay(merged, values)
	}
	return u.assign(merged, version)
}

// Overlay merges over into base as Helm merges values files: maps by key, and all else by replacing it.
func Overlay(base, over map[string]any) {
	for key, value := range over {
		below, belowIsMap := base[key].(map[string]any)
		if above, isMap := value.(map[string]any); isMap && belowIsMap {
			Overlay(below, above)
		} else {
			base[key] = value
		}
	}
}

// environmentFor returns the variables that a template can read: all of them, if it computes a name.
func environmentFor(template []byte) map[string]string {
	reads, env := analyze(template), map[string]string{}
	for _, name := range reads.variables {
		env[name] = os.Getenv(name)
	}
	if reads.anyVariable {
		for _, entry := range os.Environ() {
			name, value, _ := strings.Cut(entry, "=")
			env[name] = value
		}
	}
	return env
}
