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

// FileIn returns the name of the kustomization file in a directory, or "".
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

// Read returns the kustomization in dir, its bases, and every file that those name. It calls checkSize before it reads
// each file.
func Read(fsys fs.FS, dir string, checkSize func(size int) error) (Files, error) {
	r := &reader{fsys: fsys, dir: dir, checkSize: checkSize, files: Files{}, seen: map[location]bool{}}
	return r.files, r.readKustomization(location{dir: "."}, 0)
}

type reader struct {
	fsys      fs.FS
	dir       string
	checkSize func(size int) error
	files     Files
	seen      map[location]bool
}

// location is the directory of a kustomization, to which its paths are relative.
type location struct {
	dir string
	// isPluginConfig is set if the files configure generators or transformers. Such files name further files, which
	// must be known now. So they cannot be templates, or be encrypted.
	isPluginConfig bool
}

func (r *reader) readKustomization(at location, depth int) error {
	if r.seen[at] {
		return nil // The build reports a cycle.
	}
	r.seen[at] = true
	if depth > limit.ChartNesting {
		return fmt.Errorf("bases are nested deeper than the limit of %d levels", limit.ChartNesting)
	}
	name := FileIn(r.fsys, path.Join(r.dir, at.dir))
	if name == "" {
		return fmt.Errorf("%s has no kustomization.yaml", at.dir)
	}
	// Read the file under each of its possible names, so that the build can refuse a directory that has two.
	for _, other := range konfig.RecognizedKustomizationFileNames() {
		if _, err := r.readEntryFile(at, other); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	name = path.Join(at.dir, name)
	if err := r.readEntries(at, name, depth); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// readEntries parses a kustomization file, and reads everything that it names.
func (r *reader) readEntries(at location, kustomizationFile string, depth int) error {
	data, err := text.Decode(r.files[kustomizationFile])
	if err != nil {
		return err
	}
	r.files[kustomizationFile] = data
	var k types.Kustomization
	if err := k.Unmarshal(data); err != nil {
		return err
	}
	k.FixKustomization()
	if len(k.HelmCharts) > 0 {
		return errors.New("helmCharts would run Helm; make each chart a release of its own")
	}
	for _, entry := range slices.Concat(k.Resources, k.Components) {
		if _, err := r.readFileOrBase(at, entry, depth); err != nil {
			return err
		}
	}
	paths := filesNamed(k)
	for _, entry := range slices.Concat(k.Generators, k.Transformers, k.Validators) {
		named, err := r.readPlugins(at.dir, entry, depth)
		if err != nil {
			return err
		}
		paths = append(paths, named...)
	}
	for _, name := range paths {
		if name == "" {
			continue
		}
		if _, err := r.readEntryFile(at, name); err != nil {
			return err
		}
	}
	return nil
}

// filesNamed lists the entries that are always files, and never bases. The list may contain empty strings.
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

func parseResources(data []byte) ([]*resource.Resource, error) {
	return provider.NewDefaultDepProvider().GetResourceFactory().SliceFromBytes(data)
}

// isInline reports whether an entry is a YAML document and not a path, by the same test as kustomize.
func isInline(entry string) bool {
	_, err := parseResources([]byte(entry))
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

// readPlugins reads an entry of generators, transformers or validators, and returns the files that its configuration
// names.
func (r *reader) readPlugins(dir, entry string, depth int) ([]string, error) {
	configs, err := r.readPluginConfigs(dir, entry, depth)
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

func (r *reader) readPluginConfigs(dir, entry string, depth int) ([]*resource.Resource, error) {
	// Kustomize might download an entry that is both valid YAML and a URL, so that counts as a URL and is refused.
	if isInline(entry) && !isRemoteBase(entry) {
		return parseResources([]byte(entry))
	}
	isBase, err := r.readFileOrBase(location{dir, true}, entry, depth)
	if err != nil {
		return nil, err
	}
	if !isBase {
		return parseResources(r.files[path.Join(dir, entry)])
	}
	// Building the base alone would drop objects that are marked as local configuration, though they still configure
	// plugins. An overlay removes that mark.
	overlay, err := yaml.Marshal(types.Kustomization{
		Resources: []string{path.Join("..", entry)}, CommonAnnotations: map[string]string{konfig.IgnoredByKustomizeAnnotation: "false"},
	})
	if err != nil {
		return nil, err
	}
	files := maps.Clone(r.files)
	target := path.Join(dir, ".plugins")
	files[path.Join(target, konfig.DefaultKustomizationFileName())] = overlay
	built, err := build(r.dir, target, files)
	if err != nil {
		return nil, err
	}
	return built.Resources(), nil
}

// Kustomize downloads any entry that matches downloadPattern. Where a base is allowed, it clones an entry that matches
// repositoryPattern.
var (
	downloadPattern   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)^https?:`) })
	repositoryPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?is)^(git::|github\.com[/:]|[a-z]+://|[a-z][a-z0-9-]*@.*[/:])`)
	})
)

func isRemoteBase(entry string) bool {
	return downloadPattern().MatchString(entry) || repositoryPattern().MatchString(entry)
}

func refuseRemote(entry string) error {
	return fmt.Errorf("%s is remote, and could change with no commit of yours; copy it here with `kustomize localize`", remote.Redacted(entry))
}

func (r *reader) readFileOrBase(at location, entry string, depth int) (isBase bool, err error) {
	if isRemoteBase(entry) {
		return false, refuseRemote(entry)
	}
	base := location{path.Join(at.dir, entry), at.isPluginConfig}
	if info, err := fs.Stat(r.fsys, path.Join(r.dir, base.dir)); err == nil && info.IsDir() && !filepath.IsAbs(entry) {
		return true, r.readKustomization(base, depth+1)
	}
	data, err := r.readEntryFile(at, entry)
	if err == nil {
		r.files[base.dir], err = text.Decode(data)
	}
	return false, err
}

func (r *reader) readEntryFile(at location, entry string) ([]byte, error) {
	name := path.Join(at.dir, entry)
	switch {
	case downloadPattern().MatchString(entry):
		return nil, refuseRemote(entry)
	case !filepath.IsLocal(entry):
		return nil, fmt.Errorf("%s is outside this kustomization's directory, where kustomize reads only bases and components", entry)
	case at.isPluginConfig && IsTemplate(name):
		return nil, fmt.Errorf("%s configures a generator or a transformer, so it cannot be a template", entry)
	}
	data, err := r.readOnce(name)
	if at.isPluginConfig && sops.IsEncrypted(data) {
		return nil, fmt.Errorf("%s configures a generator or a transformer, so it cannot be encrypted", entry)
	}
	return data, err
}

func (r *reader) readOnce(name string) ([]byte, error) {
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
	if err := r.checkSize(int(info.Size())); err != nil {
		return nil, err
	}
	r.files[name], err = fs.ReadFile(r.fsys, path.Join(r.dir, name))
	return r.files[name], err
}

// IsTemplate reports whether a file in a kustomization or a directory of manifests is a template.
func IsTemplate(name string) bool { return strings.EqualFold(path.Ext(name), ".gotmpl") }
