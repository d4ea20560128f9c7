package values

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/topoform/topoform/internal/base/sops"
	"github.com/topoform/topoform/render/internal/helm"
	"github.com/topoform/topoform/render/remote"
)

// Layer is a values file or URL, or values given in place.
type Layer struct {
	File   string
	Inline map[string]any
	// Origin and Node are the file that has Inline and its place there, if those are known.
	Origin string
	Node   *yaml.Node
}

func (l Layer) isTemplate() bool { return strings.HasSuffix(strings.ToLower(l.File), ".gotmpl") }

func (l Layer) name() string { return remote.Redacted(l.File) }

// layer is a Layer, read.
type layer struct {
	Layer
	content
	// storedIn names the Secret or ConfigMap of one that is neither a file nor given in place.
	storedIn string
}

// User is the values that a user gave, read once. A nil User has none.
type User struct {
	layers      []layer
	assignments Assignments
	setFiles    map[string]content
	targets     []target
	// variables holds the environment variables that the templates among the layers can read.
	variables map[string]string
	facts     FactUsage
	// idPrefix tells its templates from others of the same name.
	idPrefix string
}

// Digest changes whenever the values could, given the same facts. It covers the environment variables
// that templates read, and not where the files are. Of an encrypted file it covers the ciphertext, so that it
// is no help in guessing a password.
func (u *User) Digest() string {
	hash := sha256.New()
	for _, l := range u.layers {
		fmt.Fprintln(hash, l.isTemplate(), len(l.source))
		hash.Write(l.source)
	}
	for _, name := range slices.Sorted(maps.Keys(u.setFiles)) {
		fmt.Fprintf(hash, "%q%q", name, u.setFiles[name].source)
	}
	fmt.Fprintf(hash, "%q", []any{u.assignments, u.variables})
	return hex.EncodeToString(hash.Sum(nil))
}

// FactUsage returns what the templates among the layers may read of the facts.
func (u *User) FactUsage() FactUsage {
	if u == nil {
		return FactUsage{}
	}
	return u.facts
}

// IsEmpty reports whether the user gave nothing.
func (u *User) IsEmpty() bool {
	return u == nil || len(u.layers)+len(u.targets)+len(u.inOrder(helm.V3)) == 0
}

// Secrets lists what was decrypted, or taken from a Secret.
func (u *User) Secrets() []string {
	if u == nil {
		return nil
	}
	var secrets []string
	for _, l := range u.layers {
		secrets = append(secrets, l.secrets...)
	}
	for _, file := range u.setFiles {
		secrets = append(secrets, file.secrets...)
	}
	for _, t := range u.targets {
		secrets = append(secrets, t.secrets...)
	}
	return secrets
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
	l := u.layers[i]
	id := u.idPrefix + u.shortName(l)
	for _, earlier := range u.layers[:i] {
		if earlier.isTemplate() && u.shortName(earlier) == u.shortName(l) {
			id += "+"
		}
	}
	return Template{Name: l.name(), ID: id, Text: l.text, Env: func(name string) string { return u.variables[name] }}
}

// shortName is as little of a file's path as tells it from the others.
func (u *User) shortName(l layer) string {
	name := filepath.ToSlash(l.name())
	base := path.Base(name)
	if slices.ContainsFunc(u.layers, func(other layer) bool { return other.File != l.File && filepath.Base(other.File) == base }) {
		return path.Base(path.Dir(name)) + ":" + base
	}
	return base
}

// MergeInto puts the values into merged, one layer after another.
func (u *User) MergeInto(merged map[string]any, version helm.Version, compute Compute) error {
	if u == nil {
		return nil
	}
	for i := range u.layers {
		values, err := u.parseLayer(i, version, compute)
		if err != nil {
			return err
		}
		Overlay(merged, values)
	}
	for _, a := range u.inOrder(version) {
		if err := a.assign(merged); err != nil {
			return err
		}
	}
	for _, t := range u.targets {
		if err := t.assign(merged); err != nil {
			return err
		}
	}
	return refuseCiphertext(merged)
}

func (u *User) parseLayer(i int, version helm.Version, compute Compute) (values map[string]any, err error) {
	switch l := u.layers[i]; {
	case l.storedIn != "":
		return parseUsers(l.storedIn, l.text, version)
	case l.File == "":
		err = json.Unmarshal(l.text, &values)
		return values, err
	case l.isTemplate():
		return compute.values(u.template(i), version)
	default:
		return parseUsers(l.name(), l.text, version)
	}
}

// refuseCiphertext keeps what was copied out of an encrypted file from being applied as it is.
func refuseCiphertext(values map[string]any) error {
	const advice = "only a whole file as sops wrote it can be decrypted"
	if sops.HasMetadata(values) {
		return errors.New("values that are given in place, or that a template prints, are encrypted; " + advice)
	}
	if at, found := sops.FindStray(values); found {
		return fmt.Errorf("the value of %s is SOPS ciphertext without its file's sops key; %s", strings.Join(at, "."), advice)
	}
	return nil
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
