package bundle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/topoform/topoform/internal/feature/matrix"
	"github.com/topoform/topoform/internal/format/layout"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
)

// Trust says what the user allows a bundle to do beyond reading its own files. The zero value allows nothing.
type Trust struct {
	// PostRenderer lets the bundle run its post-renderers.
	PostRenderer bool
	// SOPS lets the user's sops program decrypt the bundle's files, which contacts any key service that they name.
	SOPS bool
	// Variables names the environment variables that the bundle may read. A * matches any text.
	Variables []string
}

// Bundle is an artifact that has been unpacked into a temporary directory.
type Bundle struct {
	File   *release.File
	Digest string

	dir string
}

// Open unpacks the artifact and loads its release file.
func (a *Artifact) Open(trust Trust) (*Bundle, error) {
	if !fs.ValidPath(a.releaseFile) || !strings.HasPrefix(a.releaseFile, layout.Files+"/") {
		return nil, fmt.Errorf("the bundle's release file %q is outside it", a.releaseFile)
	}
	temporary, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(temporary, "topoform-bundle-")
	if err != nil {
		return nil, fmt.Errorf("a bundle needs a writable directory to be unpacked in, which TMPDIR names: %w", err)
	}
	b := &Bundle{Digest: a.Digest(), dir: dir}
	err = extractLayer(a.layer, dir)
	if err == nil {
		b.File, err = release.LoadBundled(filepath.Join(dir, a.releaseFile), &render.Bundle{
			Files: filepath.Join(dir, layout.Files), Archives: filepath.Join(dir, layout.Charts),
			Variables: trust.Variables, PostRenderer: trust.PostRenderer, SOPS: trust.SOPS,
		})
	}
	if err != nil {
		return nil, errors.Join(b.Explain(err), b.Close())
	}
	return b, nil
}

// Close removes the temporary directory.
func (b *Bundle) Close() error { return os.RemoveAll(b.dir) }

// Explain rewrites the temporary paths in an error to the paths that the bundle's author used.
func (b *Bundle) Explain(err error) error {
	if err == nil {
		return nil
	}
	files := filepath.Join(b.dir, layout.Files)
	shorten := strings.NewReplacer(
		filepath.Join(files, layout.Relative)+string(filepath.Separator), "",
		filepath.Join(files, layout.Absolute), "",
	)
	return &rewrittenError{err, shorten.Replace(err.Error())}
}

type rewrittenError struct {
	error
	message string
}

func (e *rewrittenError) Error() string { return e.message }
func (e *rewrittenError) Unwrap() error { return e.error }

// Check renders every release in every environment from the artifact alone, without decrypting anything. The bundle's
// author runs it, so it allows post-renderers and all environment variables.
func (a *Artifact) Check(ctx context.Context) error {
	b, err := a.Open(Trust{PostRenderer: true, Variables: []string{"*"}})
	if err != nil {
		return err
	}
	defer b.Close()
	files, err := b.File.InEach()
	if err != nil {
		return b.Explain(err)
	}
	m := matrix.Matrix{Cases: offlineCases}
	for _, file := range files {
		m.Environments = append(m.Environments, matrix.Environment{All: file.Releases, Selected: file.Releases})
	}
	err = m.Each(ctx, func() matrix.Visitor { return checkCRDs })
	if failed, ok := errors.AsType[*matrix.Error](err); ok && files[failed.Environment].Environment.Name != "" {
		err = fmt.Errorf("in environment %s: %w", files[failed.Environment].Environment.Name, err)
	}
	return b.Explain(err)
}

// checkCRDs decodes the files in a chart's crds directory, which a render does not need but an apply does.
func checkCRDs(r *matrix.Release) error {
	for _, rendered := range r.Renders {
		if _, err := rendered.Output.CRDs(); err != nil {
			return err
		}
	}
	return nil
}

// offlineCases returns the one cluster that `topoform render` would assume for a release.
func offlineCases(spec release.Spec) ([]matrix.Case, error) {
	if spec.Topology == release.ClusterTopology {
		spec.Topology = ""
	}
	environment, err := spec.Offline()
	if err != nil {
		return nil, err
	}
	return []matrix.Case{{Name: "Kubernetes " + environment.KubeVersion, Environment: environment}}, nil
}
