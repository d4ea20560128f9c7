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

// Layer is a values file, a URL, or inline values.
type Layer struct {
	File   string
	Inline map[string]any
	// Origin and Node are the file that contains Inline and its position there, if known.
	Origin string
	Node   *yaml.Node
}

func (l Layer) isTemplate() bool { return strings.HasSuffix(strings.ToLower(l.File), ".gotmpl") }

func (l Layer) name() string { return remote.Redacted(l.File) }

// layer is a Layer with its content.
type layer struct {
	Layer
	content
	// storedIn names the Secret or ConfigMap that the content came from, if any.
	storedIn string
}

// User holds the values that a user gave, with all files already read. A nil User has no values.
type User struct {
	layers      []layer
	assignments Assignments
	setFiles    map[string]content
	targets     []targetedValue
	// variables holds the environment variables that the templates among the layers can read.
	variables map[string]string
	facts     FactUsage
	// idPrefix keeps the IDs of an environment's templates distinct from those of a release's.
	idPrefix string
}

// Digest changes whenever the values could change, given the same facts. It covers the environment variables that
// templates read, but not the paths of files. For an encrypted file it hashes the ciphertext, so that it cannot help to
// guess a password.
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
	return u == nil || len(u.layers)+len(u.targets)+len(u.assignmentsInOrder(helm.V3)) == 0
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

// Template is a template of computed values.
type Template struct {
	// Name is for errors. ID identifies the template for its generated values, and does not depend on the working
	// directory.
	Name, ID string
	Text     []byte
	// Env is nil for a chart's template, which may not read environment variables.
	Env func(name string) string
}

// Compute runs a template of computed values, and returns what it printed.
type Compute func(Template) (string, error)

// values runs a template and parses its output.
func (compute Compute) values(t Template, version helm.Version) (map[string]any, error) {
	printed, err := compute(t)
	if err != nil {
		return nil, err
	}
	return parseUserFile(t.Name+" (as rendered)", []byte(printed), version)
}

// Templates lists the layers that are templates.
func (u *User) Templates() []Template {
	if u == nil {
		return nil
	}
	var templates []Template
	for i := range u.layers {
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

// shortName returns a file's base name, preceded by its directory if another layer has the same base name.
func (u *User) shortName(l layer) string {
	name := filepath.ToSlash(l.name())
	base := path.Base(name)
	if slices.ContainsFunc(u.layers, func(other layer) bool { return other.File != l.File && filepath.Base(other.File) == base }) {
		return path.Base(path.Dir(name)) + ":" + base
	}
	return base
}

// MergeInto merges the layers into merged in order, and then applies the assignments and the values with a target path.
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
	for _, a := range u.assignmentsInOrder(version) {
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
		return parseUserFile(l.storedIn, l.text, version)
	case l.File == "":
		err = json.Unmarshal(l.text, &values)
		return values, err
	case l.isTemplate():
		return compute.values(u.template(i), version)
	default:
		return parseUserFile(l.name(), l.text, version)
	}
}

// refuseCiphertext refuses values that were copied out of an encrypted file. The ciphertext would otherwise be applied
// as if it were the secret.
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

// Overlay merges over into base as Helm merges values files. Maps are merged by key, and any other value is replaced.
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
