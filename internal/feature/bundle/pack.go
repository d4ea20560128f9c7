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

// Pack packs a release file, the files that it refers to in any environment, and its charts. Without a lock, it pins
// the charts at their newest allowed versions. It neither decrypts nor renders.
func Pack(ctx context.Context, releaseFile string) (*Artifact, error) {
	// Make the path relative, so that a path is absolute only where the release file spells it that way.
	releaseFile, err := relativeToWorkingDirectory(releaseFile)
	if err != nil {
		return nil, err
	}
	loaded, err := release.LoadFile(releaseFile)
	if err != nil {
		return nil, err
	}
	if _, err := loaded.InEach(); err != nil { // This fails if the lock does not match the file.
		return nil, err
	}
	c := &collector{files: map[string]file{}, archives: map[string]file{}}
	releases, err := pin.Resolve(ctx, loaded, pin.Options{FS: c, Keep: c.addArchive})
	if err != nil {
		return nil, err
	}
	warnings, err := checkPins(releaseFile, releases)
	if err != nil {
		return nil, err
	}
	excludedKeys, err := excludeUnrelatedFiles(c.files)
	if err != nil {
		return nil, err
	}
	if err := c.addFiles(referencedFiles(loaded, releases)); err != nil {
		return nil, err
	}
	for _, key := range excludedKeys {
		if _, isReferenced := c.files[key]; !isReferenced {
			warnings = append(warnings, key+" is a private key that no template names, and is left out")
		}
	}
	lock, err := lockfile.Marshal(releaseFile, pin.Entries(releases))
	if err != nil {
		return nil, err
	}
	c.files[lockfile.Path(releaseFile)] = file{data: lock}

	artifact, err := c.buildArtifact(releaseFile)
	if err != nil {
		return nil, err
	}
	artifact.Warnings = warnings
	return artifact, nil
}

// workingDirectory resolves symbolic links, so that ".." means the same to package filepath as to the operating system.
func workingDirectory() (string, error) {
	workDir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(workDir)
}

func relativeToWorkingDirectory(name string) (string, error) {
	if !filepath.IsAbs(name) {
		return filepath.Clean(name), nil
	}
	workDir, err := workingDirectory()
	if err != nil {
		return "", err
	}
	return filepath.Rel(workDir, name)
}

// checkPins fails if the lock lacks a pin that packing needed, and warns if there is no lock at all.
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

// referencedFiles lists the files that the release file refers to. It leaves out the TLS files for chart servers,
// because a bundle contacts no chart server and one of those files is a private key.
func referencedFiles(file *release.File, releases []pin.Release) []string {
	paths := slices.Concat(file.Paths(), file.Golden.Lookup)
	for _, topology := range file.Golden.Topologies {
		if _, err := os.Stat(topology); err == nil {
			paths = append(paths, topology)
		}
	}
	isTLSFile := map[string]bool{}
	var setFiles []string
	for _, r := range releases {
		for _, name := range []string{r.Spec.CAFile, r.Spec.CertFile, r.Spec.KeyFile} {
			isTLSFile[name] = true
		}
		setFiles = append(setFiles, r.Spec.SetFile...)
	}
	return slices.DeleteFunc(paths, func(name string) bool {
		isValue := func(assignment string) bool { return strings.HasSuffix(assignment, "="+name) }
		return isTLSFile[name] && !slices.ContainsFunc(setFiles, isValue)
	})
}

// collector is an [fs.FS] over the local disk that keeps every file that is read. Charts are loaded through it, so the
// chart loader decides which files belong to a chart.
type collector struct {
	mutex sync.Mutex
	// files is keyed by local path, and archives by path in the layer.
	files, archives map[string]file
}

func (*collector) Open(name string) (fs.File, error)     { return os.Open(name) }
func (*collector) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

func (c *collector) ReadFile(name string) ([]byte, error) {
	data, err := os.ReadFile(name)
	if err == nil {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.files[filepath.Clean(name)] = file{data: data}
	}
	return data, err
}

func (c *collector) addArchive(archive []byte) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.archives[path.Join(layout.Charts, digest.FromBytes(archive).Encoded())] = file{data: archive}
}

func (c *collector) addFiles(paths []string) error {
	for _, name := range paths {
		info, err := os.Stat(name)
		switch {
		case err != nil:
			return err
		case info.IsDir(): // A chart, whose files the loader has already read.
			continue
		case !info.Mode().IsRegular():
			return fmt.Errorf("%s is not a regular file", name)
		case info.Size() > maxUnpacked:
			return fmt.Errorf("%s: %w", name, errUnpackedTooLarge)
		}
		data, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		// Some file systems mark every file as executable.
		isProgram := info.Mode()&0o100 != 0 && !slices.Contains([]string{".yaml", ".yml", ".json", ".gotmpl"}, filepath.Ext(name))
		c.files[filepath.Clean(name)] = file{data: data, executable: isProgram}
	}
	return nil
}

// buildArtifact stores the files relative to their deepest common directory, so that the artifact does not depend on
// where the checkout is.
func (c *collector) buildArtifact(releaseFile string) (*Artifact, error) {
	workDir, err := workingDirectory()
	if err != nil {
		return nil, err
	}
	top := filepath.Dir(filepath.Join(workDir, releaseFile))
	relativeToTop := func(name string) string {
		relative, _ := filepath.Rel(top, filepath.Join(workDir, name)) // Both are absolute.
		return relative
	}
	for name := range c.files {
		for !filepath.IsAbs(name) && !filepath.IsLocal(relativeToTop(name)) && top != filepath.Dir(top) {
			top = filepath.Dir(top)
		}
	}
	pathInLayer := func(name string) string {
		if filepath.IsAbs(name) {
			return filepath.ToSlash(layout.Inside(layout.Files, name))
		}
		return path.Join(layout.Files, layout.Relative, filepath.ToSlash(relativeToTop(name)))
	}
	files := maps.Clone(c.archives)
	for name, content := range c.files {
		files[pathInLayer(name)] = content
	}
	layer, err := packLayer(files)
	if err != nil {
		return nil, err
	}
	return newArtifact(pathInLayer(releaseFile), layer)
}
