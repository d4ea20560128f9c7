// Package helmimport implements `topoform import`: it turns installed Helm releases into a release file, their values
// files, and a copy of each chart whose source cannot be found.
//
// [New] builds the files in memory, and [Import.Write] writes them. Helm does not record where a chart came from, so
// repository.go searches the user's repositories for it. integers.go finds the numbers that a values file would change.
package helmimport

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"strings"

	"go.yaml.in/yaml/v3"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/topoform/topoform/internal/format/helmrelease"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
)

// FileName is the release file's name.
const FileName = "topoform.yaml"

const header = "# yaml-language-server: $schema=" + release.SchemaURL + "\n"

// Entry is one release, as it goes into the release file.
type Entry struct {
	Name      string      `json:"name" yaml:"name"`
	Namespace string      `json:"namespace" yaml:"namespace"`
	Chart     string      `json:"chart" yaml:"chart"`
	Repo      string      `json:"repo,omitempty" yaml:"repo,omitempty"`
	Version   string      `json:"version,omitempty" yaml:"version,omitempty"`
	Helm      render.Helm `json:"helm,omitempty" yaml:"helm,omitempty"`
	Values    []string    `json:"values,omitempty" yaml:"values,omitempty"`
	Set       []string    `json:"-" yaml:"set,omitempty"`
	// Notes tell the user what could not be found out, and what to do about it.
	Notes []string `json:"notes,omitempty" yaml:"-"`
}

// Import holds the imported releases, and the files to write for them.
type Import struct {
	Entries []Entry
	// files holds contents by slash-separated path.
	files map[string][]byte
	// releaseFileHasSecret is set if a number under `set` is part of a Secret.
	releaseFileHasSecret bool
}

// New builds the files for the releases, without writing them. If kubeContext is not empty, the release file names it.
func New(ctx context.Context, releases []*helmrelease.Release, kubeContext string) (*Import, error) {
	im := &Import{files: map[string][]byte{}}
	for _, live := range releases {
		if err := im.add(ctx, live); err != nil {
			return nil, fmt.Errorf("release %s in %s: %w", live.Name, live.Namespace, err)
		}
	}

	file := bytes.NewBufferString(header)
	encoder := yaml.NewEncoder(file)
	encoder.SetIndent(2)
	err := encoder.Encode(struct {
		KubeContext string  `yaml:"kubeContext,omitempty"`
		Releases    []Entry `yaml:"releases"`
	}{kubeContext, im.Entries})
	im.files[FileName] = file.Bytes()
	return im, err
}

func (im *Import) add(ctx context.Context, live *helmrelease.Release) error {
	// The name and the namespace become part of a file path, so they must be valid.
	if err := (release.Spec{Name: live.Name, Namespace: live.Namespace, Chart: live.Chart.Name}).Validate(); err != nil {
		return err
	}
	entry := Entry{Name: live.Name, Namespace: live.Namespace}
	if live.ByHelm4 {
		entry.Helm = render.Helm4
	}
	dir := path.Join("releases", live.Namespace, live.Name)
	if live.Status != helmrelease.Deployed {
		entry.Notes = append(entry.Notes, fmt.Sprintf(
			"its newest revision, %d, is %s; the chart and the values come from the last deployed revision, if there is one", live.Revision, live.Status))
	}
	if len(live.Values) > 0 {
		im.moveLargeIntegersToSet(&entry, live)
		values, err := sigsyaml.Marshal(live.Values)
		if err != nil {
			return err
		}
		entry.Values = []string{path.Join(dir, "values.yaml")}
		im.files[entry.Values[0]] = values
	}
	if err := im.addChart(ctx, &entry, live, path.Join(dir, "chart")); err != nil {
		return err
	}
	im.Entries = append(im.Entries, entry)
	return nil
}

// moveLargeIntegersToSet moves the integers that were probably given with --set from the values to the entry's `set`.
func (im *Import) moveLargeIntegersToSet(entry *Entry, live *helmrelease.Release) {
	large := newIntegerFinder(live.Manifest)
	large.extract("", live.Values)
	entry.Set = large.assignments
	if len(entry.Set) > 0 {
		entry.Notes = append(entry.Notes, "these numbers are under set, since from a values file they could print as 1e+06: "+strings.Join(large.keys, ", "))
	}
	if large.foundInSecretOnly {
		im.releaseFileHasSecret = true
		entry.Notes = append(entry.Notes, "one of them is part of a Secret, so only you can read "+FileName+": move it out before you share the file")
	}
}

// addChart points the entry at the chart: in one of the user's repositories if it is there, or else at a copy in dir.
func (im *Import) addChart(ctx context.Context, entry *Entry, live *helmrelease.Release, dir string) error {
	chart := live.Chart
	files, err := chart.Files()
	if err != nil {
		return err
	}
	entry.Chart, entry.Version = chart.Name, chart.Version
	entry.Repo = findRepository(ctx, chart, files)
	if entry.Repo != "" {
		entry.Notes = append(entry.Notes, fmt.Sprintf(
			"Helm does not record where a chart came from; of your repositories, %s has the same files as %s %s", entry.Repo, chart.Name, chart.Version))
		return nil
	}

	unknown := fmt.Sprintf("Helm does not record where chart %s %s came from", chart.Name, chart.Version)
	usesSubcharts := chart.HasDependencies || strings.Contains(live.Manifest, "\n# Source: "+chart.Name+"/charts/")
	if usesSubcharts {
		entry.Notes = append(entry.Notes, unknown+", and keeps no subcharts: add its repo, or set chart to its directory or oci:// address")
		return nil
	}
	for name, content := range files {
		im.files[path.Join(dir, name)] = content
	}
	entry.Chart, entry.Version = "./"+dir, ""
	entry.Notes = append(entry.Notes, unknown+"; the file uses Helm's own copy, which lacks any disabled subchart: point chart at the source before you upgrade")
	return nil
}
