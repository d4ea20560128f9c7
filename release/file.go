package release

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/internal/format/lockfile"
	"github.com/topoform/topoform/render"
)

// SchemaURL is where editors find the JSON Schema of a [File], which is schema.json in this directory.
const SchemaURL = "https://raw.githubusercontent.com/topoform/topoform/main/release/schema.json"

// File is a release file, merged with all the files that it includes.
type File struct {
	// KubeContext is the kubeconfig context that the releases belong in.
	KubeContext string `json:"kubeContext,omitempty"`
	// Topology and Helm are the defaults for releases that do not set their own.
	Topology string      `json:"topology,omitempty"`
	Helm     render.Helm `json:"helm,omitempty"`
	// Environments are the clusters that the file describes, by name.
	Environments map[string]Environment `json:"environments,omitempty"`
	// Releases is empty in a file with environments, until [File.In] has selected one.
	Releases []Spec   `json:"releases"`
	Golden   Golden   `json:"golden,omitzero"`
	Operator Operator `json:"operator,omitzero"`

	// Environment is the one that [File.In] has selected.
	Environment Environment `json:"-"`

	// documents lists the files that were read, the main one first.
	documents []string
	// releasesIn holds each environment's releases. A file with no environments has them under "".
	releasesIn map[string][]Spec
	// ignoresLock is set by [File.Unlocked].
	ignoresLock bool
}

// Golden says which renders are kept as golden files.
type Golden struct {
	Dir          string   `json:"dir,omitempty"`
	Topologies   []string `json:"topologies,omitempty"`
	KubeVersions []string `json:"kubeVersions,omitempty"`
	// Mask lists fields whose values are left out of the files.
	Mask []apply.Ignore `json:"mask,omitempty"`
	// Lookup lists files of manifests, which stand in for the cluster when a template calls lookup.
	Lookup []string `json:"lookup,omitempty"`
}

// Operator holds the settings of `topoform run`.
type Operator struct {
	// ClusterOperator is the name under which to report, where OpenShift's API exists.
	ClusterOperator string `json:"clusterOperator,omitempty"`
}

// LoadFile reads a release file, and validates its releases in every environment. Paths in the file are relative to the
// file, and are returned relative to the working directory. A release's namespace may be empty: see
// [File.DefaultNamespace]. The lock is not read until [File.In] is called.
func LoadFile(path string) (*File, error) { return loadFile(path, "") }

// loadFile reads a release file. If bundle is not empty, included files are looked for only in that directory.
func loadFile(path, bundle string) (*File, error) {
	documents, err := readDocuments(path, bundle)
	if err != nil {
		return nil, err
	}
	file := documents[0].File
	file.Environments, err = environmentsOf(documents)
	if err != nil {
		return nil, err
	}
	var listed []listedRelease
	for _, document := range documents {
		file.documents = append(file.documents, document.path)
		listed = append(listed, document.listedReleases()...)
	}
	if len(listed) == 0 {
		return nil, fmt.Errorf("%s: there are no releases; list them under releases, each with a name and a chart", path)
	}
	file.releasesIn, err = file.mergeReleases(listed)
	if err != nil {
		return nil, err
	}
	file.Releases = slices.Clone(file.releasesIn[""])
	return &file, nil
}

// Path returns where the file was read from, or "" for a File that was built in code.
func (f *File) Path() string {
	if len(f.documents) == 0 {
		return ""
	}
	return f.documents[0]
}

// allReleases returns the releases of all environments.
func (f *File) allReleases() []Spec {
	return slices.Concat(append(slices.Collect(maps.Values(f.releasesIn)), f.Releases)...)
}

// EnvironmentNames returns the names of the file's environments, in order.
func (f *File) EnvironmentNames() []string {
	return slices.Sorted(maps.Keys(f.Environments))
}

// ErrNoEnvironment says that a file has environments, and none was named.
var ErrNoEnvironment = errors.New("name an environment")

// In returns the file for one environment, with its releases pinned as the lock says and its saved facts loaded. For a
// file with no environments, name must be "".
func (f *File) In(name string) (*File, error) { return f.forEnvironment(name, f.readLock) }

// ReleasesIn returns the releases of an environment as the file lists them. Unlike [File.In], it reads neither the lock
// nor saved facts.
func (f *File) ReleasesIn(name string) []Spec {
	return withEnvironment(f.releasesIn[name], f.Environments[name])
}

func (f *File) forEnvironment(name string, readLock func() (*lockfile.Entries, error)) (*File, error) {
	releases, known := f.releasesIn[name]
	switch {
	case !known && len(f.Environments) == 0:
		return nil, fmt.Errorf("%s has no environments, so none is called %q", f.Path(), name)
	case !known && name == "":
		return nil, fmt.Errorf("%s: %w: %s", f.Path(), ErrNoEnvironment, text.Suggest("", f.EnvironmentNames()))
	case !known:
		return nil, fmt.Errorf("%s has no environment %q; %s", f.Path(), name, text.Suggest(name, f.EnvironmentNames()))
	}
	if err := refusePostRenderers(releases); err != nil {
		return nil, err
	}
	lock, err := readLock()
	if err != nil {
		return nil, err
	}
	releases, err = f.applyLock(lock, name, releases)
	if err != nil {
		return nil, err
	}
	environment, err := f.Environments[name].withSavedFacts()
	if err != nil {
		return nil, err
	}
	file := *f
	file.Environment = environment
	file.KubeContext = cmp.Or(environment.KubeContext, f.KubeContext)
	file.Releases = withEnvironment(releases, environment)
	return &file, nil
}

func withEnvironment(specs []Spec, environment Environment) []Spec {
	specs = slices.Clone(specs)
	for i := range specs {
		specs[i].In = environment
	}
	return specs
}

// InEach calls [File.In] for each of the named environments, or for all of them if none is named.
func (f *File) InEach(names ...string) ([]*File, error) {
	if len(names) == 0 {
		names = slices.Collect(maps.Keys(f.releasesIn))
	}
	var files []*File
	readLock := sync.OnceValues(f.readLock)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		file, err := f.forEnvironment(name, readLock)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

// DefaultNamespace puts the releases that name no namespace into this one.
func (f *File) DefaultNamespace(namespace string) error {
	for i := range f.Releases {
		f.Releases[i].Namespace = cmp.Or(f.Releases[i].Namespace, namespace)
	}
	return checkReleases(f.Releases)
}
