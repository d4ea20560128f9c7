package release

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/text"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/topology"
)

// SchemaURL is where editors find the JSON Schema of a [File], which is schema.json in this folder.
const SchemaURL = "https://raw.githubusercontent.com/topoform/topoform/main/release/schema.json"

// File is a release file.
type File struct {
	// KubeContext is the kubeconfig context that the releases belong in.
	KubeContext string `json:"kubeContext,omitempty"`
	// Topology and Helm are those of each release that has none of its own.
	Topology string      `json:"topology,omitempty"`
	Helm     render.Helm `json:"helm,omitempty"`
	Releases []Spec      `json:"releases"`
	Golden   Golden      `json:"golden,omitzero"`
	Operator Operator    `json:"operator,omitzero"`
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

// LoadFile reads a release file. Its paths, which are relative to it, come back relative to the working
// directory. A release's namespace may be empty: see [File.DefaultNamespace].
func LoadFile(path string) (*File, error) {
	data, err := text.ReadBytes(path)
	if err != nil {
		return nil, fmt.Errorf("reading the release file: %w", err)
	}
	file := &File{}
	if err := text.UnmarshalStrict(path, data, file); err != nil {
		return nil, err
	}
	if err := file.checkReleases(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	file.resolve(folder(filepath.Dir(path)))
	return file, nil
}

// DefaultNamespace puts the releases that name no namespace into this one.
func (f *File) DefaultNamespace(namespace string) error {
	for i := range f.Releases {
		f.Releases[i].Namespace = cmp.Or(f.Releases[i].Namespace, namespace)
	}
	return f.checkReleases()
}

// Select returns the releases called NAME or NAMESPACE/NAME, in the file's order, or all for no names.
func (f *File) Select(names []string) ([]Spec, error) {
	if len(names) == 0 {
		return slices.Clone(f.Releases), nil
	}
	var picked []int
	for _, name := range names {
		found, err := one(f.Releases, name)
		if err != nil {
			return nil, err
		}
		picked = append(picked, found)
	}
	var specs []Spec
	for i, spec := range f.Releases {
		if slices.Contains(picked, i) {
			specs = append(specs, spec)
		}
	}
	return specs, nil
}

func (f *File) checkReleases() error {
	if len(f.Releases) == 0 {
		return errors.New("there are no releases; list them under releases, each with a name and a chart")
	}
	for _, spec := range f.Releases {
		if err := cmp.Or(f.Helm.Validate(), spec.Helm.Validate()); err != nil {
			return err
		}
		if len(named(f.Releases, spec.Namespace+"/"+spec.Name)) > 1 {
			return fmt.Errorf("release %s is listed twice in one namespace; rename or remove one", spec.Name)
		}
		for _, need := range spec.Needs {
			if len(named(f.Releases, spec.Namespace+"/"+need)) > 0 {
				continue
			}
			if _, err := one(f.Releases, need); err != nil {
				return fmt.Errorf("the needs of %s: %w", spec.Name, err)
			}
		}
	}
	return refuseCycles(f.Releases)
}

func (f *File) resolve(dir folder) {
	f.Topology = dir.topology(f.Topology)
	for i := range f.Releases {
		s := &f.Releases[i]
		s.Topology = cmp.Or(dir.topology(s.Topology), f.Topology)
		s.Helm = cmp.Or(s.Helm, f.Helm)
		if s.Repo == "" {
			s.Chart = dir.chart(s.Chart)
		}
		s.CAFile, s.CertFile, s.KeyFile = dir.path(s.CAFile), dir.path(s.CertFile), dir.path(s.KeyFile)
		if filepath.Base(s.PostRenderer) != s.PostRenderer { // A bare name is looked up in PATH.
			s.PostRenderer = dir.path(s.PostRenderer)
		}
		for i := range s.Values {
			s.Values[i].File = dir.path(s.Values[i].File)
		}
		replaceEach(s.SetFile, dir.setFile)
		if s.Backup != nil {
			s.Backup.To = dir.path(s.Backup.To)
		}
	}
	f.Golden.Dir = dir.path(cmp.Or(f.Golden.Dir, "golden"))
	replaceEach(f.Golden.Topologies, dir.topology)
	replaceEach(f.Golden.Lookup, dir.path)
}

func replaceEach(list []string, replace func(string) string) {
	for i := range list {
		list[i] = replace(list[i])
	}
}

// folder is that of a release file.
type folder string

func (dir folder) path(path string) string {
	if path == "" || filepath.IsAbs(path) || strings.Contains(path, "://") {
		return path
	}
	joined := filepath.Join(string(dir), path)
	if filepath.IsLocal(joined) && strings.HasPrefix(path, ".") {
		// Without the dot it could pass for repo/name, or for a program in PATH.
		return "." + string(filepath.Separator) + joined
	}
	return joined
}

// chart tells charts/web from bitnami/redis as Helm does, by whether the path exists.
func (dir folder) chart(chart string) string {
	if _, err := os.Stat(dir.path(chart)); err == nil || strings.HasPrefix(chart, ".") {
		return dir.path(chart)
	}
	return chart
}

func (dir folder) topology(name string) string {
	if strings.EqualFold(name, ClusterTopology) {
		return ClusterTopology
	}
	if slices.ContainsFunc(topology.Profiles(), func(profile string) bool { return strings.EqualFold(profile, name) }) {
		return name
	}
	return dir.path(name)
}

// setFile resolves key=path, and escapes the path as --set-file needs it.
func (dir folder) setFile(assignment string) string {
	key, path, _ := strings.Cut(assignment, "=")
	return key + "=" + strings.NewReplacer(`\`, `\\`, ",", `\,`).Replace(dir.path(path))
}
