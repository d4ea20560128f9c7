package helmrelease

import (
	"encoding/json"
	"fmt"
	"path/filepath"

	"sigs.k8s.io/yaml"
)

// Chart is the copy of its chart that Helm keeps with a revision. The copy has no subcharts, and does
// not say where it came from.
type Chart struct {
	Name       string
	Version    string
	AppVersion string
	// HasDependencies means that Chart.yaml lists subcharts.
	HasDependencies bool

	stored storedChart
}

type storedChart struct {
	Metadata  json.RawMessage `json:"metadata"`
	Values    json.RawMessage `json:"values"`
	Schema    []byte          `json:"schema"`
	Templates []storedFile    `json:"templates"`
	Files     []storedFile    `json:"files"`
}

type storedFile struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

// UnmarshalJSON decodes a chart as Helm stores it.
func (c *Chart) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, &c.stored); err != nil {
		return err
	}
	var metadata struct {
		Name         string            `json:"name"`
		Version      string            `json:"version"`
		AppVersion   string            `json:"appVersion"`
		Dependencies []json.RawMessage `json:"dependencies"`
	}
	if err := json.Unmarshal(c.stored.Metadata, &metadata); err != nil {
		return err
	}
	c.Name, c.Version, c.AppVersion = metadata.Name, metadata.Version, metadata.AppVersion
	c.HasDependencies = len(metadata.Dependencies) > 0
	return nil
}

// Files returns the chart's files, keyed by slash-separated paths that cannot escape the chart's directory.
func (c *Chart) Files() (map[string][]byte, error) {
	files := map[string][]byte{}
	for _, file := range append(c.stored.Files, c.stored.Templates...) {
		if !filepath.IsLocal(file.Name) {
			return nil, fmt.Errorf("chart %s has a file outside itself, %q", c.Name, file.Name)
		}
		files[file.Name] = file.Data
	}
	for name, content := range map[string]json.RawMessage{"Chart.yaml": c.stored.Metadata, "values.yaml": c.stored.Values} {
		var err error
		files[name], err = yaml.JSONToYAML(content)
		if err != nil {
			return nil, fmt.Errorf("%s of chart %s: %w", name, c.Name, err)
		}
	}
	if len(c.stored.Schema) > 0 {
		files["values.schema.json"] = c.stored.Schema
	}
	return files, nil
}
