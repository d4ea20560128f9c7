package bundle

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
)

// The limits on a bundle. docs/bundles.md states them.
const (
	MaxPacked   = 64 << 20
	maxUnpacked = 256 << 20
	maxFiles    = 20_000
	maxManifest = 1 << 20
)

// The config's media type identifies a bundle, because older registries do not support artifactType.
const (
	configType = "application/vnd.topoform.bundle.config.v1+json"
	layerType  = "application/vnd.topoform.bundle.content.v1.tar+gzip"
	// fileAnnotation has the path of the release file in the layer.
	fileAnnotation = "topoform.io/release-file"
	emptyConfig    = "{}"
)

// IsReference reports whether the value of -c is the address of a bundle in a registry.
func IsReference(config string) bool { return strings.HasPrefix(config, "oci://") }

// Artifact is a packed bundle: an OCI manifest and its one layer. It never changes.
type Artifact struct {
	manifest, layer []byte
	// releaseFile is the path of the release file in the layer.
	releaseFile string

	// Warnings are set by [Pack].
	Warnings []string
}

// newArtifact records no time and no author, so that the same files give the same digest.
func newArtifact(releaseFile string, layer []byte) (*Artifact, error) {
	manifest, err := json.Marshal(ocispec.Manifest{
		Versioned:   specs.Versioned{SchemaVersion: 2},
		MediaType:   ocispec.MediaTypeImageManifest,
		Config:      content.NewDescriptorFromBytes(configType, []byte(emptyConfig)),
		Layers:      []ocispec.Descriptor{content.NewDescriptorFromBytes(layerType, layer)},
		Annotations: map[string]string{fileAnnotation: releaseFile},
	})
	return &Artifact{manifest: manifest, layer: layer, releaseFile: releaseFile}, err
}

// Digest returns the manifest's digest, which identifies the bundle in a registry.
func (a *Artifact) Digest() string { return digest.FromBytes(a.manifest).String() }

// separator goes between the manifest and the layer. A NUL byte cannot occur in JSON.
var separator = []byte{0}

// Bytes serializes the manifest and the layer for [Parse].
func (a *Artifact) Bytes() []byte { return bytes.Join([][]byte{a.manifest, a.layer}, separator) }

// Parse reads what [Artifact.Bytes] returned.
func Parse(data []byte) (*Artifact, error) {
	manifest, layer, _ := bytes.Cut(data, separator)
	descriptor, releaseFile, err := readManifest(manifest)
	if err != nil {
		return nil, err
	}
	if digest.FromBytes(layer) != descriptor.Digest {
		return nil, errors.New("the bundle is damaged: its content does not have the digest that its manifest gives")
	}
	return &Artifact{manifest: manifest, layer: layer, releaseFile: releaseFile}, nil
}

func readManifest(data []byte) (layer ocispec.Descriptor, releaseFile string, err error) {
	var manifest ocispec.Manifest
	err = json.Unmarshal(data, &manifest)
	switch kind := manifest.Config.MediaType; {
	case kind != configType && strings.HasPrefix(kind, "application/vnd.topoform.bundle."):
		return layer, "", errors.New("it is a bundle of a later format; upgrade topoform")
	case strings.HasPrefix(kind, "application/vnd.cncf.helm."):
		return layer, "", errors.New("it is a Helm chart and not a bundle; give it as a release's chart")
	case err != nil || kind != configType || len(manifest.Layers) != 1 || manifest.Layers[0].MediaType != layerType:
		return layer, "", errors.New("it is not a bundle; `topoform push` makes one")
	case manifest.Layers[0].Size > MaxPacked:
		return layer, "", errPackedTooLarge
	}
	return manifest.Layers[0], manifest.Annotations[fileAnnotation], nil
}

var (
	errPackedTooLarge   = fmt.Errorf("the bundle is larger than the limit of %d MiB", MaxPacked>>20)
	errUnpackedTooLarge = fmt.Errorf("unpacked, the bundle is larger than the limit of %d MiB", maxUnpacked>>20)
	errTooManyFiles     = fmt.Errorf("the bundle holds more than the limit of %d files and directories", maxFiles)
)
