package remote

import (
	"cmp"
	"context"
	_ "crypto/sha256" // go-digest finds its hash through the registry that this fills.
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
)

const ociScheme = "oci://"

var (
	errReference = errors.New("write it as oci://host/path, with :version or @sha256:… if you like")
	errNoChart   = errors.New("what is stored there is not a Helm chart")
)

// fetchOCI takes oci://host/path, perhaps with :tag, @digest or both.
func fetchOCI(ctx context.Context, location, version string, access Access) (archive Archive, err error) {
	name, pinned, isPinned := strings.Cut(strings.TrimPrefix(location, ociScheme), "@")
	repository, err := OpenRegistry(asTag(name), access)
	if err != nil {
		return archive, err
	}
	reference := &repository.Reference
	tagged := asVersion(reference.Reference)
	if _, err := choose([]string{tagged}, version); err != nil && tagged != "" && version != "" {
		return archive, fmt.Errorf("its tag %s is not version %s; give only one of them", tagged, version)
	}
	switch {
	case isPinned:
		reference.Reference, err = pinned, checkDigest(ctx, repository, digest.Digest(pinned), cmp.Or(tagged, version))
	case tagged == "":
		reference.Reference, err = chooseTag(ctx, repository, version)
	}
	if err != nil {
		return archive, repository.Explain(err)
	}

	if !isPinned {
		archive.Version = asVersion(reference.Reference)
	}
	layer := recall[ocispec.Descriptor](reference.String())
	if !isPinned || layer.Digest == "" {
		switch current, err := chartLayer(ctx, repository, reference.Reference, maxIndexDepth); {
		case err == nil:
			layer = current
			remember(reference.String(), layer)
		case isOutage(err) && layer.Digest != "" && IsExact(cmp.Or(version, tagged)):
			archive.Warnings = []string{outageWarning(reference.Repository, reference.Reference, explain(err))}
		default:
			return archive, repository.Explain(err)
		}
	}
	if archive.Data = cachedArchive(layer.Digest); archive.Data != nil {
		return archive, nil
	}
	if archive.Data, err = content.FetchAll(ctx, repository.Blobs(), layer); err != nil { // It checks the digest.
		return archive, repository.Explain(err)
	}
	cacheArchive(archive.Data)
	return archive, nil
}

// A tag cannot hold the + of a version's build metadata, so Helm pushes it as _.
func asTag(version string) string { return strings.ReplaceAll(version, "+", "_") }
func asVersion(tag string) string { return strings.ReplaceAll(tag, "_", "+") }

// checkDigest refuses a digest that the registry says is not that of the version. As in Helm, a version that it
// cannot resolve contradicts nothing: what is pinned need not be tagged.
func checkDigest(ctx context.Context, repository Registry, pinned digest.Digest, version string) error {
	if pinned.Validate() != nil {
		return errReference
	}
	if version == "" {
		return nil
	}
	if tagged, err := repository.Resolve(ctx, asTag(version)); err == nil && tagged.Digest != pinned {
		return fmt.Errorf("version %s has the digest %s, and not the one that is given; give only one of them", version, tagged.Digest)
	}
	return nil
}

func chooseTag(ctx context.Context, repository Registry, version string) (string, error) {
	if IsExact(version) {
		return asTag(version), nil
	}
	tags, err := repository.tags(ctx)
	if err != nil {
		return "", err
	}
	if slices.Contains(tags, asTag(version)) {
		return asTag(version), nil
	}
	versions := taggedVersions(tags)
	chosen, err := choose(versions, version)
	if err != nil {
		return "", err
	}
	return asTag(versions[chosen]), nil
}

func taggedVersions(tags []string) []string {
	var versions, prefixed []string
	for _, tag := range tags {
		if tagged := asVersion(tag); IsExact(tagged) && strings.HasPrefix(tagged, "v") {
			prefixed = append(prefixed, tagged)
		} else if IsExact(tagged) {
			versions = append(versions, tagged)
		}
	}
	// Helm does not see a tag such as v2.0.0, which may be an image's. Where there are no others it finds nothing.
	if len(versions) == 0 {
		return prefixed
	}
	return versions
}

// maxIndexDepth is how many indexes may stand between a tag and its chart.
const maxIndexDepth = 2

// chartLayer finds the archive in a manifest, or in the first manifest of an index that has one.
func chartLayer(ctx context.Context, repository Registry, reference string, depth int) (ocispec.Descriptor, error) {
	stored, err := fetchManifest(ctx, repository, reference)
	if err != nil {
		return ocispec.Descriptor{}, err
	}
	for _, layer := range stored.Layers {
		isChart := layer.MediaType == "application/vnd.cncf.helm.chart.content.v1.tar+gzip" || layer.MediaType == "application/tar+gzip"
		if isChart && layer.Size > maxDownload {
			return layer, fmt.Errorf("it is larger than the limit of %d MiB", maxDownload>>20)
		} else if isChart && layer.Digest.Algorithm() == digest.SHA256 {
			return layer, nil
		}
	}
	for i := 0; depth > 0 && i < len(stored.Manifests); i++ {
		if layer, err := chartLayer(ctx, repository, stored.Manifests[i].Digest.String(), depth-1); !errors.Is(err, errNoChart) {
			return layer, err
		}
	}
	return ocispec.Descriptor{}, errNoChart
}

// manifestOrIndex has Layers as a manifest, and Manifests as an index.
type manifestOrIndex struct {
	Layers    []ocispec.Descriptor `json:"layers"`
	Manifests []ocispec.Descriptor `json:"manifests"`
}

func fetchManifest(ctx context.Context, repository Registry, reference string) (stored manifestOrIndex, err error) {
	const maxManifest = 4 << 20
	descriptor, body, err := repository.FetchReference(ctx, reference)
	if err != nil {
		return stored, err
	}
	defer body.Close()
	if descriptor.Size > maxManifest {
		return stored, errNoChart
	}
	data, err := content.ReadAll(body, descriptor)
	if err != nil {
		return stored, err
	}
	err = json.Unmarshal(data, &stored)
	return stored, err
}
