package adapt

import (
	"bytes"
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render/fit"
)

// TemplateName is the name of a release's template of values.
func TemplateName(spec release.Spec) string { return spec.Name + ".yaml.gotmpl" }

// Added returns spec with the result's template and rules added. The template is in the file at path.
func (r *Result) Added(spec release.Spec, path string) release.Spec {
	if r.Template != "" {
		spec.Values = slices.Concat([]release.Layer{{File: path}}, spec.Values)
	}
	spec.Fit = slices.Clone(spec.Fit)
	for _, rule := range r.Rules {
		spec.Fit = append(spec.Fit, rule.Rule)
	}
	return spec
}

// ReleaseFile returns a release file that has spec with the result added. The file and the template are both for dir.
func (r *Result) ReleaseFile(spec release.Spec, dir string) ([]byte, error) {
	entry, err := r.entry(r.Added(relativeTo(dir, spec), "./"+TemplateName(spec)))
	if err != nil {
		return nil, err
	}
	text, err := encode(map[string][]*yaml.Node{"releases": {entry}})
	return append([]byte("# yaml-language-server: $schema="+release.SchemaURL+"\n"), text...), err
}

// Lines returns the lines to add to a release whose release file is in dir, if the template is written to path.
func (r *Result) Lines(dir, path string) ([]byte, error) {
	added := r.Added(release.Spec{}, relativePath(dir, path))
	entry, err := r.entry(struct {
		Values []release.Layer `json:"values,omitempty"`
		Fit    []fit.Rule      `json:"fit,omitempty"`
	}{added.Values, added.Fit})
	if err != nil {
		return nil, err
	}
	return encode(entry)
}

// entry returns a release's keys as YAML in their declared order, with the reason as a comment above each of the
// result's rules.
func (r *Result) entry(keys any) (*yaml.Node, error) {
	data, err := marshalYAMLSafeJSON(keys)
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil {
		return nil, err
	}
	entry := document.Content[0]
	unquote(entry)
	for pair := range slices.Chunk(entry.Content, 2) {
		if pair[0].Value != "fit" {
			continue
		}
		rules := pair[1].Content
		for i, rule := range rules {
			rule.Style = yaml.FlowStyle
			if own := i - (len(rules) - len(r.Rules)); own >= 0 {
				reason := r.Rules[own].Reason
				rule.HeadComment = yamlComment(strings.ToUpper(reason[:1]) + reason[1:] + ".")
			}
		}
	}
	return entry, nil
}

// unquote removes the quotes and braces of JSON wherever the YAML means the same without them.
func unquote(node *yaml.Node) {
	if node.Kind != yaml.ScalarNode || flowYAML(node.Value) == node.Value || strings.ContainsAny(node.Value, "/=") {
		node.Style = 0
	}
	for _, child := range node.Content {
		unquote(child)
	}
}

func encode(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := encoder.Encode(value)
	return text.Bytes(), err
}

// MayHoldSecrets reports whether a release file for spec would contain values, or a URL with credentials.
func MayHoldSecrets(spec release.Spec) bool {
	addresses := []string{spec.Chart, spec.Repo}
	for _, layer := range spec.Values {
		addresses = append(addresses, layer.File)
	}
	return len(slices.Concat(spec.Set, spec.SetString, spec.SetJSON, spec.SetLiteral, spec.PostRendererArgs)) > 0 ||
		slices.ContainsFunc(addresses, func(address string) bool {
			parsed, err := url.Parse(address)
			return err == nil && (parsed.User != nil || parsed.RawQuery != "")
		})
}

// RefuseStreams returns an error for values that come from a pipe, since a release file could not read them again.
func RefuseStreams(spec release.Spec) error {
	for _, layer := range spec.Values {
		if info, err := os.Stat(layer.File); layer.File == "-" || err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("a release file cannot name the values in %s; put them in a file", layer.File)
		}
	}
	return nil
}

// relativeTo returns spec with its paths made relative to dir.
func relativeTo(dir string, spec release.Spec) release.Spec {
	paths := []*string{&spec.CAFile, &spec.CertFile, &spec.KeyFile, &spec.Topology}
	if spec.Repo == "" {
		paths = append(paths, &spec.Chart)
	}
	if strings.ContainsRune(spec.PostRenderer, filepath.Separator) {
		paths = append(paths, &spec.PostRenderer)
	}
	spec.Values = slices.Clone(spec.Values)
	for i := range spec.Values {
		paths = append(paths, &spec.Values[i].File)
	}
	for _, path := range paths {
		*path = rebasePath(dir, *path)
	}

	// A flag may hold several assignments, but each entry in a release file holds one.
	var setFiles []string
	for _, assignment := range regexp.MustCompile(`(?:\\.|[^,])+`).FindAllString(strings.Join(spec.SetFile, ","), -1) {
		name, path, _ := strings.Cut(assignment, "=")
		setFiles = append(setFiles, name+"="+rebasePath(dir, strings.NewReplacer(`\\`, `\`, `\,`, ",").Replace(path)))
	}
	spec.SetFile = setFiles
	return spec
}

// rebasePath makes a path relative to dir, unless it is absolute or names no file.
func rebasePath(dir, path string) string {
	if _, err := os.Stat(path); err != nil || filepath.IsAbs(path) {
		return path
	}
	return relativePath(dir, path)
}

func relativePath(dir, path string) string {
	from, fromErr := filepath.Abs(dir)
	to, toErr := filepath.Abs(path)
	relative, err := filepath.Rel(from, to)
	switch {
	case cmp.Or(fromErr, toErr, err) != nil:
		return cmp.Or(to, path)
	case filepath.IsLocal(relative): // Without the dot it could be mistaken for repo/name.
		return "./" + filepath.ToSlash(relative)
	}
	return filepath.ToSlash(relative)
}
