package kustomize

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/internal/base/sops"
	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/render/internal/limit"
	"github.com/topoform/topoform/render/remote"
)

// FileIn returns the name of a folder's kustomization file, or "".
func FileIn(fsys fs.FS, dir string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if info, err := fs.Stat(fsys, path.Join(dir, name)); err == nil && !info.IsDir() {
			return name
		}
	}
	return ""
}

func isKustomizationFile(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name))
}

// Read returns the kustomization in dir, its bases, and every file that those name. It calls admit with each
// file's size before it reads it.
func Read(fsys fs.FS, dir string, admit func(size int) error) (Files, error) {
	r := &reader{fsys: fsys, dir: dir, admit: admit, files: Files{}, seen: map[place]bool{}}
	return r.files, r.kustomization(place{folder: "."}, 0)
}

type reader struct {
	fsys  fs.FS
	dir   string
	admit func(size int) error
	files Files
	seen  map[place]bool
}

// place is the folder of a kustomization, from which its paths start.
type place struct {
	folder string
	// configures is set where the files are configurations of plugins. Those name files in turn, so they cannot
	// wait for a template to run, or for a key.
	configures bool
}

func (r *reader) kustomization(at place, depth int) error {
	if r.seen[at] {
		return nil // The build reports a cycle.
	}
	r.seen[at] = true
	if depth > limit.ChartNesting {
		return fmt.Errorf("bases are nested deeper than the limit of %d levels", limit.ChartNesting)
	}
	name := FileIn(r.fsys, path.Join(r.dir, at.folder))
	if name == "" {
		return fmt.Errorf("%s has no kustomization.yaml", at.folder)
	}
	// The build refuses a second one, if it sees it.
	for _, other := range konfig.RecognizedKustomizationFileNames() {
		if _, err := r.file(at, other); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	name = path.Join(at.folder, name)
	var k types.Kustomization
	data, err := text.Decode(r.files[name])
	if err == nil {
		r.files[name], err = data, k.Unmarshal(data)
	}
	if err == nil {
		k.FixKustomization()
		err = r.entries(at, k, depth)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (r *reader) entries(at place, k types.Kustomization, depth int) error {
	if len(k.HelmCharts) > 0 {
		return errors.New("helmCharts would run Helm; make each chart a release of its own")
	}
	for _, entry := range slices.Concat(k.Resources, k.Components) {
		if _, err := r.fileOrBase(at, entry, depth); err != nil {
			return err
		}
	}
	paths := filesNamed(k)
	for _, entry := range slices.Concat(k.Generators, k.Transformers, k.Validators) {
		named, err := r.plugins(at.folder, entry, depth)
		if err != nil {
			return err
		}
		paths = append(paths, named...)
	}
	for _, name := range paths {
		if name == "" {
			continue
		}
		if _, err := r.file(at, name); err != nil {
			return err
		}
	}
	return nil
}

// filesNamed lists the entries that can only be files. Some are empty.
func filesNamed(k types.Kustomization) []string {
	paths := slices.Concat(k.Crds, k.Configurations, []string{k.OpenAPI["path"]})
	for _, patch := range patchesOf(k) {
		paths = append(paths, patch.Path)
	}
	for _, replacement := range k.Replacements {
		paths = append(paths, replacement.Path)
	}
	for _, generator := range k.ConfigMapGenerator {
		paths = append(paths, sourceFiles(generator.KvPairSources)...)
	}
	for _, generator := range k.SecretGenerator {
		paths = append(paths, sourceFiles(generator.KvPairSources)...)
	}
	return paths
}

// patchesOf lists the patches under every key that can have them.
//
//nolint:staticcheck // Kustomize still reads the deprecated ones.
func patchesOf(k types.Kustomization) []types.Patch {
	patches := slices.Concat(k.Patches, k.PatchesJson6902)
	for _, patch := range k.PatchesStrategicMerge {
		if isInline(string(patch)) {
			patches = append(patches, types.Patch{Patch: string(patch)})
		} else {
			patches = append(patches, types.Patch{Path: string(patch)})
		}
	}
	return patches
}

func sourceFiles(sources types.KvPairSources) []string {
	paths := slices.Clone(sources.EnvSources)
	for _, source := range sources.FileSources {
		paths = append(paths, source[strings.Index(source, "=")+1:]) // It is path or key=path.
	}
	return paths
}

func parse(data []byte) ([]*resource.Resource, error) {
	return provider.NewDefaultDepProvider().GetResourceFactory().SliceFromBytes(data)
}

// isInline tells a document from a path as kustomize does.
func isInline(entry string) bool {
	_, err := parse([]byte(entry))
	return err == nil
}

// pluginConfig has the fields in which kustomize's built-in generators and transformers name files.
type pluginConfig struct {
	types.KvPairSources
	Path           string                      `json:"path"`
	Paths          []types.PatchStrategicMerge `json:"paths"`
	TargetFilePath string                      `json:"targetFilePath"`
	Replacements   []types.ReplacementField    `json:"replacements"`
}

// plugins reads an entry of generators, transformers or validators, and returns the files that it names.
func (r *reader) plugins(folder, entry string, depth int) ([]string, error) {
	configs, err := r.pluginConfigs(folder, entry, depth)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, config := range configs {
		if config.GetApiVersion() != konfig.BuiltinPluginApiVersion || config.GetKind() == "HelmChartInflationGenerator" {
			return nil, fmt.Errorf("%s %s is a plugin, and topoform runs none; a postRenderer can run a program", config.GetKind(), config.GetName())
		}
		var c pluginConfig
		data, err := config.AsYAML()
		if err != nil || yaml.Unmarshal(data, &c) != nil {
			return nil, fmt.Errorf("%s %s has a field of the wrong type", config.GetKind(), config.GetName())
		}
		named := filesNamed(types.Kustomization{PatchesStrategicMerge: c.Paths, Replacements: c.Replacements})
		paths = slices.Concat(paths, named, sourceFiles(c.KvPairSources), []string{c.Path, c.TargetFilePath})
	}
	return paths, nil
}

func (r *reader) pluginConfigs(folder, entry string, depth int) ([]*resource.Resource, error) {
	// What is a document and also has the form of an address could be taken for either.
	if isInline(entry) && !isRemoteBase(entry) {
		return parse([]byte(entry))
	}
	isBase, err := r.fileOrBase(place{folder, true}, entry, depth)
	if err != nil {
		return nil, err
	}
	if !isBase {
		return parse(r.files[path.Join(folder, entry)])
	}
	// A base that is built by itself drops what is marked as local, which would still configure a plugin.
	overlay, err := yaml.Marshal(types.Kustomization{
		Resources: []string{path.Join("..", entry)}, CommonAnnotations: map[string]string{konfig.IgnoredByKustomizeAnnotation: "false"},
	})
	if err != nil {
		return nil, err
	}
	files, target := maps.Clone(r.files), path.Join(folder, ".plugins")
	files[path.Join(target, konfig.DefaultKustomizationFileName())] = overlay
	built, err := build(r.dir, target, files)
	if err != nil {
		return nil, err
	}
	return built.Resources(), nil
}

// Kustomize would download what matches the first, and where a base may stand, clone what matches the second.
var (
	download   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)^https?:`) })
	repository = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?is)^(git::|github\.com[/:]|[a-z]+://|[a-z][a-z0-9-]*@.*[/:])`)
	})
)

func isRemoteBase(entry string) bool {
	return download().MatchString(entry) || repository().MatchString(entry)
}

func refuseRemote(entry string) error {
	return fmt.Errorf("%s is remote, and could change with no commit of yours; copy it here with `kustomize localize`", remote.Redacted(entry))
}

func (r *reader) fileOrBase(at place, entry string, depth int) (isBase bool, err error) {
	if isRemoteBase(entry) {
		return false, refuseRemote(entry)
	}
	base := place{path.Join(at.folder, entry), at.configures}
	if info, err := fs.Stat(r.fsys, path.Join(r.dir, base.folder)); err == nil && info.IsDir() && !filepath.IsAbs(entry) {
		return true, r.kustomization(base, depth+1)
	}
	data, err := r.file(at, entry)
	if err == nil {
		r.files[base.folder], err = text.Decode(data)
	}
	return false, err
}

func (r *reader) file(at place, entry string) ([]byte, error) {
	name := path.Join(at.folder, entry)
	switch {
	case download().MatchString(entry):
		return nil, refuseRemote(entry)
	case !filepath.IsLocal(entry):
		return nil, fmt.Errorf("%s is outside this kustomization's folder, where kustomize reads only bases and components", entry)
	case at.configures && IsTemplate(name):
		return nil, fmt.Errorf("%s configures a generator or a transformer, so it cannot be a template", entry)
	}
	data, err := r.read(name)
	if at.configures && sops.IsEncrypted(data) {
		return nil, fmt.Errorf("%s configures a generator or a transformer, so it cannot be encrypted", entry)
	}
	return data, err
}

func (r *reader) read(name string) ([]byte, error) {
	if data, found := r.files[name]; found {
		return data, nil
	}
	info, err := fs.Stat(r.fsys, path.Join(r.dir, name))
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	if err := r.admit(int(info.Size())); err != nil {
		return nil, err
	}
	r.files[name], err = fs.ReadFile(r.fsys, path.Join(r.dir, name))
	return r.files[name], err
}

// IsTemplate reports whether a file of a kustomization, or of a folder of manifests, is a template.
func IsTemplate(name string) bool { return strings.EqualFold(path.Ext(name), ".gotmpl") }
