package release

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/format/lockfile"
	"github.com/topoform/topoform/topology"
)

// Paths lists the local files and directories that the file uses in any environment, starting with the file itself and
// those that it includes. It leaves out golden files, their fixtures, and a post-renderer that is found in PATH.
func (f *File) Paths() []string {
	var named []string
	if _, err := os.Stat(lockfile.Path(f.Path())); err == nil {
		named = append(named, lockfile.Path(f.Path()))
	}
	for _, environment := range f.Environments {
		named = append(named, environment.Values.files()...)
		if environment.HasFactsFile() {
			named = append(named, environment.Facts)
		}
	}
	for _, releases := range f.releasesIn {
		for _, spec := range releases {
			named = append(named, spec.localPaths()...)
		}
	}
	named = slices.DeleteFunc(named, func(path string) bool { return path == "" || isURL(path) })
	return slices.Concat(f.documents, slices.Compact(slices.Sorted(slices.Values(named))))
}

func (s Spec) localPaths() []string {
	paths := append(Layers(s.Values).files(), s.CAFile, s.CertFile, s.KeyFile)
	if s.Repo == "" && isLocalChart(s.Chart, s.Chart) {
		paths = append(paths, s.Chart)
	}
	if isFactsFile(s.Topology) {
		paths = append(paths, s.Topology)
	}
	if isProgramPath(s.PostRenderer) {
		paths = append(paths, s.PostRenderer)
	}
	for _, assignment := range s.SetFile {
		_, path := cutSetFile(assignment)
		paths = append(paths, path)
	}
	return paths
}

// cutSetFile splits key=path, and undoes the escaping of [baseDir.resolveSetFile].
func cutSetFile(assignment string) (key, path string) {
	key, path, _ = strings.Cut(assignment, "=")
	return key, strings.NewReplacer(`\\`, `\`, `\,`, ",").Replace(path)
}

func isURL(path string) bool { return strings.Contains(path, "://") }

// isLocalChart tells a directory such as charts/web from a name such as bitnami/redis. Like Helm, it checks whether the
// path exists.
func isLocalChart(chart, path string) bool {
	_, err := os.Stat(path)
	return err == nil || strings.HasPrefix(chart, ".") || filepath.IsAbs(chart)
}

// isChartLocation reports whether chart is a path, a URL or a built-in chart, and so needs no repository.
func isChartLocation(chart string) bool {
	return strings.HasPrefix(chart, ".") || filepath.IsAbs(chart) || isURL(chart) || strings.HasPrefix(chart, "builtin:")
}

// isProgramPath is false for a bare name, which is looked up in PATH.
func isProgramPath(program string) bool { return filepath.Base(program) != program }

// isFactsFile reports whether a topology names a file, and not a profile or the cluster.
func isFactsFile(name string) bool {
	names := append(topology.Profiles(), ClusterTopology, "")
	return !slices.ContainsFunc(names, func(known string) bool { return strings.EqualFold(known, name) })
}

// baseDir is the directory of a release file. Its methods resolve the paths that are relative to it.
type baseDir string

func (dir baseDir) resolveDocument(d *document) {
	d.Topology = dir.resolveTopology(d.Topology)
	d.Golden.Dir = dir.resolvePath(cmp.Or(d.Golden.Dir, "golden"))
	replaceEach(d.Golden.Topologies, dir.resolveTopology)
	replaceEach(d.Golden.Lookup, dir.resolvePath)
	for name, environment := range d.Environments {
		environment.Facts = dir.resolveTopology(environment.Facts)
		replaceEach(environment.Values, dir.resolveLayer)
		d.Environments[name] = environment
	}
	dir.resolveEntry(&d.Defaults.Value)
	for i := range d.Releases {
		dir.resolveEntry(&d.Releases[i].Value)
	}
}

func (dir baseDir) resolveEntry(e *releaseEntry) {
	dir.resolveSpec(&e.Spec)
	for name, part := range e.Environments {
		dir.resolveSpec(&part.Value)
		e.Environments[name] = part
	}
}

// resolveSpec does not resolve the chart, which may turn out to be a name in a repository that another part sets.
func (dir baseDir) resolveSpec(s *Spec) {
	s.Topology = dir.resolveTopology(s.Topology)
	s.CAFile, s.CertFile, s.KeyFile = dir.resolvePath(s.CAFile), dir.resolvePath(s.CertFile), dir.resolvePath(s.KeyFile)
	if isProgramPath(s.PostRenderer) {
		s.PostRenderer = dir.resolvePath(s.PostRenderer)
	}
	replaceEach(s.Values, dir.resolveLayer)
	replaceEach(s.SetFile, dir.resolveSetFile)
	if s.Backup != nil {
		s.Backup.To = dir.resolvePath(s.Backup.To)
	}
}

func replaceEach[T any](list []T, replace func(T) T) {
	for i := range list {
		list[i] = replace(list[i])
	}
}

func (dir baseDir) resolvePath(path string) string {
	if path == "" || filepath.IsAbs(path) || isURL(path) {
		return path
	}
	joined := filepath.Join(string(dir), path)
	if filepath.IsLocal(joined) && strings.HasPrefix(path, ".") {
		// Keep the leading dot. Without it the path could be taken for repo/name, or for a program in PATH.
		return "." + string(filepath.Separator) + joined
	}
	return joined
}

func (dir baseDir) resolveLayer(layer Layer) Layer {
	layer.File = dir.resolvePath(layer.File)
	return layer
}

func (dir baseDir) resolveChart(chart string) string {
	if isLocalChart(chart, dir.resolvePath(chart)) {
		return dir.resolvePath(chart)
	}
	return chart
}

func (dir baseDir) resolveTopology(name string) string {
	switch {
	case strings.EqualFold(name, ClusterTopology):
		return ClusterTopology
	case isFactsFile(name):
		return dir.resolvePath(name)
	}
	return name
}

// resolveSetFile resolves key=path, and escapes the path as --set-file needs it.
func (dir baseDir) resolveSetFile(assignment string) string {
	key, path, _ := strings.Cut(assignment, "=")
	return key + "=" + strings.NewReplacer(`\`, `\\`, ",", `\,`).Replace(dir.resolvePath(path))
}
