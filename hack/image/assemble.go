package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// assemble makes an image for each architecture's binary. The same inputs give the same digest.
func assemble(binaries map[string][]byte, charts string) (v1.ImageIndex, error) {
	common := files{"etc/ssl/certs/ca-certificates.crt": roots()}
	if charts != "" {
		if err := common.addFolder(os.DirFS(charts), ".", "charts"); err != nil {
			return nil, fmt.Errorf("%s: %w", charts, err)
		}
	}
	base, err := common.layer(0o644)
	if err != nil {
		return nil, err
	}

	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, arch := range slices.Sorted(maps.Keys(binaries)) {
		program, err := files{"topoform": binaries[arch]}.layer(0o755)
		if err != nil {
			return nil, err
		}
		config := &v1.ConfigFile{
			OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"},
			// A number, since the kubelet cannot tell from a name that a user is not root.
			Config: v1.Config{Entrypoint: []string{"/topoform"}, User: "65532:65532", Env: []string{"HOME=/tmp"}},
		}
		image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), config)
		if err == nil {
			image, err = mutate.AppendLayers(image, base, program)
		}
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	return index, nil
}

// roots are Mozilla's, and not those of the machine that builds. A file cannot express the limits that
// some have, so those are left out.
func roots() []byte {
	var text bytes.Buffer
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text.Write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate}))
		}
	}
	return text.Bytes()
}

// files holds contents by their paths in the image.
type files map[string][]byte

// addFolder follows links, as Helm does.
func (f files) addFolder(from fs.FS, folder, to string) error {
	entries, err := fs.ReadDir(from, folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		info, err := fs.Stat(from, name)
		switch {
		case err != nil || entry.Name() == ".git":
		case info.IsDir():
			err = f.addFolder(from, name, to)
		default:
			f[path.Join(to, name)], err = fs.ReadFile(from, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f files) layer(mode int64) (v1.Layer, error) {
	headers := map[string]*tar.Header{"tmp": {Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777}}
	for name, content := range f {
		headers[name] = &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: int64(len(content))}
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			headers[dir] = &tar.Header{Typeflag: tar.TypeDir, Name: dir + "/", Mode: 0o755}
		}
	}
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if err := writer.WriteHeader(headers[name]); err != nil {
			return nil, err
		}
		if _, err := writer.Write(f[name]); err != nil {
			return nil, err
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}
