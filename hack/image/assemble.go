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
	common := files{"etc/ssl/certs/ca-certificates.crt": rootCertificates()}
	if charts != "" {
		if err := common.addDirectory(os.DirFS(charts), ".", "charts"); err != nil {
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
			// The user is numeric, since the kubelet cannot verify runAsNonRoot for a user name.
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

// rootCertificates returns Mozilla's root CAs as PEM, so that the image does not depend on the machine that builds it.
// Roots that Mozilla trusts only with constraints are left out, since PEM cannot express those.
func rootCertificates() []byte {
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

// addDirectory adds the files below dir, under the path to. It follows symbolic links, as Helm does.
func (f files) addDirectory(from fs.FS, dir, to string) error {
	entries, err := fs.ReadDir(from, dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		info, err := fs.Stat(from, name)
		switch {
		case err != nil || entry.Name() == ".git":
		case info.IsDir():
			err = f.addDirectory(from, name, to)
		default:
			f[path.Join(to, name)], err = fs.ReadFile(from, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// layer packs the files, each with this mode, together with their directories and a writable /tmp.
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
