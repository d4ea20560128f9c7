package release

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/format/layout"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/render/remote"
)

// LoadBundled is [LoadFile] for a file that has been unpacked from a bundle. Whatever it names is looked for in the
// bundle, and nowhere else.
func LoadBundled(path string, bundle *render.Bundle) (*File, error) {
	file, err := loadFile(path, bundle.Files)
	if err != nil {
		return nil, err
	}
	b := &bundleResolver{Bundle: bundle}
	file.Topology = b.resolveTopology(file.Topology)
	file.Golden.Dir = "golden" // Golden files are not packed, and a bundle must not choose where files are written.
	file.Golden.Topologies = mapped(file.Golden.Topologies, b.resolveTopology)
	file.Golden.Lookup = mapped(file.Golden.Lookup, b.resolvePath)
	for name, environment := range file.Environments {
		environment.Facts = b.resolveTopology(environment.Facts)
		environment.Values = mapped(environment.Values, b.resolveLayer)
		file.Environments[name] = environment
	}
	for name, specs := range file.releasesIn {
		file.releasesIn[name] = mapped(specs, b.resolveSpec)
	}
	file.Releases = slices.Clone(file.releasesIn[""])
	if b.err != nil {
		return nil, b.err
	}
	return file, nil
}

// mapped returns a copy of list with each item replaced. It must not change list, which environments may share.
func mapped[T any](list []T, replace func(T) T) []T {
	list = slices.Clone(list)
	replaceEach(list, replace)
	return list
}

// bundleResolver resolves a file's paths inside a bundle. It keeps the error of the first path that leads outside.
type bundleResolver struct {
	*render.Bundle
	err error
}

func (b *bundleResolver) refuse(format string, args ...any) {
	if b.err == nil {
		b.err = fmt.Errorf(format, args...)
	}
}

func (b *bundleResolver) resolvePath(path string) string {
	if path == "" {
		return ""
	}
	if isURL(path) {
		b.refuse("a bundle reaches no server, so it cannot name %s; keep a copy of that file with the release file", remote.Redacted(path))
	}
	inside := layout.Inside(b.Files, path)
	if _, err := os.Stat(inside); err != nil && inside != filepath.Clean(path) {
		b.refuse("it names %s, which is outside the bundle", path)
	}
	return inside
}

func (b *bundleResolver) resolveTopology(name string) string {
	if isFactsFile(name) {
		return b.resolvePath(name)
	}
	return name
}

func (b *bundleResolver) resolveLayer(layer Layer) Layer {
	layer.File = b.resolvePath(layer.File)
	return layer
}

func (b *bundleResolver) resolveSetFile(assignment string) string {
	key, path := cutSetFile(assignment)
	// A trailing backslash would escape the equals sign, and a later one would then start a path that was not checked.
	if strings.HasSuffix(key, `\`) {
		b.refuse("in a bundle, the key of a setFile cannot have an equals sign")
	}
	return baseDir("").resolveSetFile(key + "=" + b.resolvePath(path))
}

func (b *bundleResolver) resolveSpec(s Spec) Spec {
	s.Bundle = b.Bundle
	// These are only used to reach a chart server, so they were not packed.
	s.CAFile, s.CertFile, s.KeyFile = "", "", ""
	if !s.IsRemote() && !strings.HasPrefix(s.Chart, "builtin:") {
		s.Chart = b.resolvePath(s.Chart)
	}
	if isProgramPath(s.PostRenderer) {
		s.PostRenderer = b.resolvePath(s.PostRenderer)
	}
	if s.Backup != nil && !isURL(s.Backup.To) {
		b.refuse("release %s backs up to a directory, which is outside the bundle; give an s3:// address", s.Name)
	}
	s.Topology = b.resolveTopology(s.Topology)
	s.Values = mapped(s.Values, b.resolveLayer)
	s.SetFile = mapped(s.SetFile, b.resolveSetFile)
	return s
}

var errPostRenderer = errors.New("a bundle runs a program only if you allow it, with --allow-post-renderer")

// refusePostRenderers refuses a post-renderer in a bundle unless the user has allowed it. It is called for one
// environment, so that a site need not allow programs that only other sites run.
func refusePostRenderers(specs []Spec) error {
	for _, spec := range specs {
		if spec.Bundle != nil && spec.PostRenderer != "" && !spec.Bundle.PostRenderer {
			return fmt.Errorf("release %s has the post-renderer %s: %w", spec.Name, filepath.Base(spec.PostRenderer), errPostRenderer)
		}
	}
	return nil
}
