package bundle

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/topoform/topoform/internal/feature/pin"
	"github.com/topoform/topoform/internal/format/layout"
	"github.com/topoform/topoform/internal/format/lockfile"
	"github.com/topoform/topoform/release"
)

// Pack packs a release file, all that it names in any environment, and its charts. With no lock, it pins them at
// their newest versions. It decrypts nothing and renders nothing.
func Pack(ctx context.Context, releaseFile string) (*Artifact, error) {
	// From here on, a path is absolute only if a file has written it so.
	releaseFile, err := relativeToHere(releaseFile)
	if err != nil {
		return nil, err
	}
	loaded, err := release.LoadFile(releaseFile)
	if err != nil {
		return nil, err
	}
	if _, err := loaded.InEach(); err != nil { // It refuses a lock that does not fit.
		return nil, err
	}
	g := &gatherer{read: map[string]file{}, archives: map[string]file{}}
	releases, err := pin.Resolve(ctx, loaded, pin.Options{FS: g, Keep: g.keep})
	if err != nil {
		return nil, err
	}
	warnings, err := checkPins(releaseFile, releases)
	if err != nil {
		return nil, err
	}
	strays, err := dropStrays(g.read)
	if err != nil {
		return nil, err
	}
	if err := g.readNamed(named(loaded, releases)); err != nil {
		return nil, err
	}
	for _, stray := range strays {
		if _, isNamed := g.read[stray]; !isNamed {
			warnings = append(warnings, stray+" is a private key that no template names, and is left out")
		}
	}
	lock, err := lockfile.Marshal(releaseFile, pin.Entries(releases))
	if err != nil {
		return nil, err
	}
	g.read[lockfile.Path(releaseFile)] = file{data: lock}

	artifact, err := g.artifact(releaseFile)
	if err != nil {
		return nil, err
	}
	artifact.Warnings = warnings
	return artifact, nil
}

// workingDirectory has no links in it, so that .. means to a path what it means to the system.
func workingDirectory() (string, error) {
	here, err := os.Getwd()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(here)
}

func relativeToHere(name string) (string, error) {
	if !filepath.IsAbs(name) {
		return filepath.Clean(name), nil
	}
	here, err := workingDirectory()
	if err != nil {
		return "", err
	}
	return filepath.Rel(here, name)
}

func checkPins(releaseFile string, releases []pin.Release) (warnings []string, _ error) {
	_, hasLock, err := lockfile.Read(releaseFile)
	for _, r := range releases {
		changes := r.Changes()
		if hasLock && len(changes) > 0 {
			return nil, fmt.Errorf("%s does not fit the dependencies of %s; run `topoform lock -c %s`", lockfile.Path(releaseFile), r, releaseFile)
		}
		if len(changes) > 0 {
			warnings = []string{"there is no " + lockfile.Name + ", so the bundle has the newest charts that the file allows; `topoform lock` would keep them"}
		}
	}
	return warnings, err
}

// named lists the files that are packed whole. What reaches a chart's server is not among them: a bundle reaches
// none, and one of those is a private key.
func named(file *release.File, releases []pin.Release) []string {
	paths := slices.Concat(file.Paths(), file.Golden.Lookup)
	for _, topology := range file.Golden.Topologies {
		if _, err := os.Stat(topology); err == nil {
			paths = append(paths, topology)
		}
	}
	return slices.DeleteFunc(paths, func(name string) bool {
		isAccess, isValue := false, false
		for _, r := range releases {
			isAccess = isAccess || slices.Contains([]string{r.Spec.CAFile, r.Spec.CertFile, r.Spec.KeyFile}, name)
			isValue = isValue || slices.ContainsFunc(r.Spec.SetFile, func(assignment string) bool { return strings.HasSuffix(assignment, "="+name) })
		}
		return isAccess && !isValue
	})
}

// gatherer is the machine's files, and keeps those that are read. So a chart's own loader says what belongs to it.
type gatherer struct {
	mutex sync.Mutex
	// read is by path, and archives by place in the bundle.
	read, archives map[string]file
}

func (*gatherer) Open(name string) (fs.File, error)     { return os.Open(name) }
func (*gatherer) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

func (g *gatherer) ReadFile(name string) ([]byte, error) {
	data, err := os.ReadFile(name)
	if err == nil {
		g.mutex.Lock()
		defer g.mutex.Unlock()
		g.read[filepath.Clean(name)] = file{data: data}
	}
	return data, err
}

func (g *gatherer) keep(archive []byte) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.archives[path.Join(layout.Charts, digest.FromBytes(archive).Encoded())] = file{data: archive}
}

func (g *gatherer) readNamed(paths []string) error {
	for _, name := range paths {
		info, err := os.Stat(name)
		switch {
		case err != nil:
			return err
		case info.IsDir(): // A chart, of which the loader has read what counts.
			continue
		case !info.Mode().IsRegular():
			return fmt.Errorf("%s is not a regular file", name)
		case info.Size() > maxUnpacked:
			return fmt.Errorf("%s: %w", name, errUnpacked)
		}
		data, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		// Some file systems mark every file as executable.
		isProgram := info.Mode()&0o100 != 0 && !slices.Contains([]string{".yaml", ".yml", ".json", ".gotmpl"}, filepath.Ext(name))
		g.read[filepath.Clean(name)] = file{data: data, executable: isProgram}
	}
	return nil
}

// artifact lays the files out below the innermost folder that has all the relative ones, so that nothing tells
// where the checkout was.
func (g *gatherer) artifact(releaseFile string) (*Artifact, error) {
	here, err := workingDirectory()
	if err != nil {
		return nil, err
	}
	top := filepath.Dir(filepath.Join(here, releaseFile))
	below := func(name string) string {
		relative, _ := filepath.Rel(top, filepath.Join(here, name)) // Both are absolute.
		return relative
	}
	for name := range g.read {
		for !filepath.IsAbs(name) && !filepath.IsLocal(below(name)) && top != filepath.Dir(top) {
			top = filepath.Dir(top)
		}
	}
	place := func(name string) string {
		if filepath.IsAbs(name) {
			return filepath.ToSlash(layout.Inside(layout.Files, name))
		}
		return path.Join(layout.Files, layout.Relative, filepath.ToSlash(below(name)))
	}
	files := maps.Clone(g.archives)
	for name, content := range g.read {
		files[place(name)] = content
	}
	layer, err := archive(files)
	if err != nil {
		return nil, err
	}
	return newArtifact(place(releaseFile), layer)
}
