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
	c := &bundleResolver{Bundle: bundle}
	file.Topology = c.resolveTopology(file.Topology)
	file.Golden.Dir = "golden" // They are not packed, and a bundle does not choose where files are written.
	file.Golden.Topologies, file.Golden.Lookup = mapped(file.Golden.Topologies, c.resolveTopology), mapped(file.Golden.Lookup, c.resolvePath)
	for name, environment := range file.Environments {
		environment.Facts, environment.Values = c.resolveTopology(environment.Facts), mapped(environment.Values, c.resolveLayer)
		file.Environments[name] = environment
	}
	for name, specs := range file.releasesIn {
		file.releasesIn[name] = mapped(specs, c.resolveSpec)
	}
	file.Releases = slices.Clone(file.releasesIn[""])
	if c.err != nil {
		return nil, c.err
	}
	return file, nil
}

// mapped copies the list, which environments may share.
func mapped[T any](list []T, replace func(T) T) []T {
	list = slices.Clone(list)
	replaceEach(list, replace)
	return list
}

// bundleResolver moves paths into a bundle, and keeps the first that has no place there.
type bundleResolver struct {
	*render.Bundle
	err error
}

func (c *bundleResolver) refuse(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
}

func (c *bundleResolver) resolvePath(path string) string {
	if path == "" {
		return ""
	}
	if isURL(path) {
		c.refuse("a bundle reaches no server, so it cannot name %s; keep a copy of that file with the release file", remote.Redacted(path))
	}
	inside := layout.Inside(c.Files, path)
	if _, err := os.Stat(inside); err != nil && inside != filepath.Clean(path) {
		c.refuse("it names %s, which is outside the bundle", path)
	}
	return inside
}

func (c *bundleResolver) resolveTopology(name string) string {
	if isFactsFile(name) {
		return c.resolvePath(name)
	}
	return name
}

func (c *bundleResolver) resolveLayer(layer Layer) Layer {
	layer.File = c.resolvePath(layer.File)
	return layer
}

func (c *bundleResolver) resolveSetFile(assignment string) string {
	key, path := cutSetFile(assignment)
	// That would escape the equals sign, and a later one would start another path.
	if strings.HasSuffix(key, `\`) {
		c.refuse("in a bundle, the key of a setFile cannot have an equals sign")
	}
	return baseDir("").resolveSetFile(key + "=" + c.resolvePath(path))
}

func (c *bundleResolver) resolveSpec(s Spec) Spec {
	s.Bundle = c.Bundle
	// These are for servers, and so were not packed.
	s.CAFile, s.CertFile, s.KeyFile = "", "", ""
	if !s.IsRemote() && !strings.HasPrefix(s.Chart, "builtin:") {
		s.Chart = c.resolvePath(s.Chart)
	}
	if isProgramPath(s.PostRenderer) {
		s.PostRenderer = c.resolvePath(s.PostRenderer)
	}
	if s.Backup != nil && !isURL(s.Backup.To) {
		c.refuse("release %s backs up to a folder, which is outside the bundle; give an s3:// address", s.Name)
	}
	s.Topology, s.Values, s.SetFile = c.resolveTopology(s.Topology), mapped(s.Values, c.resolveLayer), mapped(s.SetFile, c.resolveSetFile)
	return s
}

var errPostRenderer = errors.New("a bundle runs a program only if you allow it, with --allow-post-renderer")

// refusePostRenderers is for one environment, so that a site need not allow what only others run.
func refusePostRenderers(specs []Spec) error {
	for _, spec := range specs {
		if spec.Bundle != nil && spec.PostRenderer != "" && !spec.Bundle.PostRenderer {
			return fmt.Errorf("release %s has the post-renderer %s: %w", spec.Name, filepath.Base(spec.PostRenderer), errPostRenderer)
		}
	}
	return nil
}
