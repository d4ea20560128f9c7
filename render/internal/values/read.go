package values

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/strvals"

	"github.com/topoform/topoform/internal/base/sops"
	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/render/internal/helm"
	"github.com/topoform/topoform/render/remote"
)

// Reader reads the values that a user gives.
type Reader struct {
	FS fs.FS
	// Decrypt decrypts a file that SOPS has encrypted. If Redact is set, it returns placeholders instead.
	Decrypt func(name string, data []byte) (sops.Plain, error)
	Redact  bool
	// Allow returns an error if templates may not read an environment variable.
	Allow func(variable string) error
}

// Read reads every file that the layers and assignments name.
func (r Reader) Read(layers []Layer, assignments Assignments) (*User, error) {
	u := &User{assignments: assignments, setFiles: map[string]content{}, variables: map[string]string{}}
	for _, given := range layers {
		read, err := r.readLayer(given)
		if err != nil {
			return nil, fmt.Errorf("reading values: %w", err)
		}
		u.layers = append(u.layers, read)
		if given.isTemplate() {
			analysis := analyze(read.text)
			u.facts = u.facts.Merge(analysis.FactUsage)
			variables, err := r.variablesFor(analysis)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", given.name(), err)
			}
			maps.Copy(u.variables, variables)
		}
	}
	for _, assignment := range assignments.SetFile {
		err := strvals.ParseIntoFile(assignment, map[string]any{}, func(name []rune) (any, error) {
			data, err := r.readInput(string(name))
			if err == nil {
				u.setFiles[string(name)], err = r.decrypt(remote.Redacted(string(name)), data)
			}
			return "", err
		})
		if err != nil {
			return nil, fmt.Errorf("--set-file %s: %w", mask.URLs(assignment), err)
		}
	}
	return u, nil
}

// ReadEnvironment reads the values of an environment. Only templates of computed values see them, and not the chart.
func (r Reader) ReadEnvironment(layers []Layer) (*User, error) {
	u, err := r.Read(layers, Assignments{})
	if err != nil {
		return nil, err
	}
	u.idPrefix = "environment:"
	return u, nil
}

// content is what a file holds.
type content struct {
	// source is the file as it was read, and text is the same after decryption.
	source, text []byte
	// secrets are the values in text that must not be shown.
	secrets []string
	// opaque is set if the file was encrypted as a whole, including its keys.
	opaque bool
}

func (r Reader) decrypt(name string, data []byte) (content, error) {
	if !sops.IsEncrypted(data) {
		return content{source: data, text: data}, nil
	}
	plain, err := r.Decrypt(name, data)
	return content{source: data, text: plain.Text, secrets: plain.Secrets, opaque: plain.Opaque}, err
}

func (r Reader) readLayer(given Layer) (layer, error) {
	if given.File == "" {
		data, err := json.Marshal(given.Inline)
		return layer{Layer: given, content: content{source: data, text: data}}, err
	}
	data, err := r.readInput(given.File)
	if err != nil {
		return layer{}, err
	}
	if given.isTemplate() && sops.IsEncrypted(data) {
		return layer{}, fmt.Errorf("%s is encrypted, so it cannot be a template; list the secrets in an environment's values, "+
			"and read them as .Environment.Values in a template that is not encrypted", given.name())
	}
	decrypted, err := r.decryptValues(given.name(), data)
	return layer{Layer: given, content: decrypted}, err
}

// decryptValues is like decrypt, for content that has to be a values file.
func (r Reader) decryptValues(name string, data []byte) (content, error) {
	data, err := text.Decode(data)
	if err != nil {
		return content{}, err
	}
	decrypted, err := r.decrypt(name, data)
	switch {
	case err != nil || !decrypted.opaque:
		return decrypted, err
	case r.Redact:
		return content{}, fmt.Errorf("%s is encrypted as a whole, so its keys cannot be read without decrypting it; "+
			"encrypt it with sops --input-type yaml --output-type yaml", name)
	}
	decrypted.secrets = allValuesIn(decrypted.text)
	return decrypted, nil
}

// allValuesIn lists every value of a file, for when all of them are secret.
func allValuesIn(data []byte) []string {
	values, _ := parseFile("", data, helm.V4) // A render reports the error.
	return mask.Scalars(values)
}

// stdin is read only once, since every release of a release file may be given it.
var stdin = sync.OnceValues(func() ([]byte, error) { return io.ReadAll(os.Stdin) })

func (r Reader) readInput(name string) ([]byte, error) {
	if name == "-" {
		return stdin()
	}
	if remote.IsURL(name) {
		return remote.Get(context.Background(), name, remote.Access{})
	}
	return fs.ReadFile(r.FS, strings.TrimPrefix(name, "./"))
}

// variablesFor reads the environment variables that a template names. If it computes a name, that is every variable
// that is allowed.
func (r Reader) variablesFor(template *analysis) (map[string]string, error) {
	variables := map[string]string{}
	for _, name := range template.variables {
		if err := r.Allow(name); err != nil {
			return nil, err
		}
		variables[name] = os.Getenv(name)
	}
	if template.anyVariable {
		for _, entry := range os.Environ() {
			if name, value, _ := strings.Cut(entry, "="); r.Allow(name) == nil {
				variables[name] = value
			}
		}
	}
	return variables, nil
}
