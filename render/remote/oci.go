package remote

import (
	"cmp"
	"context"
	_ "crypto/sha256" // go-digest needs SHA-256 to be registered with package crypto.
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

// fetchOCI fetches oci://host/path, which may have a :tag, an @digest or both.
func fetchOCI(ctx context.Context, location, version string, access Access) (Archive, error) {
	name, pinned, isPinned := strings.Cut(strings.TrimPrefix(location, ociScheme), "@")
	repository, err := OpenRegistry(asTag(name), access)
	if err != nil {
		return Archive{}, err
	}
	reference := &repository.Reference
	tagged := asVersion(reference.Reference)
	if tagged != "" && version != "" && !satisfies(tagged, version) {
		return Archive{}, fmt.Errorf("its tag %s is not version %s; give only one of them", tagged, version)
	}
	switch {
	case isPinned:
		err = checkDigest(ctx, repository, digest.Digest(pinned), cmp.Or(tagged, version))
		reference.Reference = pinned
	case tagged == "":
		reference.Reference, err = chooseTag(ctx, repository, version)
	}
	if err != nil {
		return Archive{}, repository.Explain(err)
	}

	layer, warnings, err := resolveLayer(ctx, repository, isPinned, IsExact(cmp.Or(version, tagged)))
	if err != nil {
		return Archive{}, repository.Explain(err)
	}
	data, err := fetchLayer(ctx, repository, layer)
	if err != nil {
		return Archive{}, repository.Explain(err)
	}
	archive := Archive{Data: data, Warnings: warnings}
	if !isPinned {
		archive.Version = asVersion(reference.Reference)
	}
	return archive, nil
}

// resolveLayer finds the archive for the repository's reference. It uses the cached answer for a digest, which cannot
// change, and during an outage for an exact version.
func resolveLayer(ctx context.Context, repository Registry, isDigest, isExactVersion bool) (_ ocispec.Descriptor, warnings []string, _ error) {
	reference := repository.Reference
	cached := loadMetadata[ocispec.Descriptor](reference.String())
	isCached := cached.Digest != ""
	if isCached && isDigest {
		return cached, nil, nil
	}
	layer, err := chartLayer(ctx, repository, reference.Reference, maxIndexDepth)
	switch {
	case err == nil:
		storeMetadata(reference.String(), layer)
	case isOutage(err) && isCached && isExactVersion:
		return cached, []string{outageWarning(reference.Repository, reference.Reference, describeTransportError(err))}, nil
	}
	return layer, nil, err
}

func fetchLayer(ctx context.Context, repository Registry, layer ocispec.Descriptor) ([]byte, error) {
	if data := cachedArchive(layer.Digest); data != nil {
		return data, nil
	}
	data, err := content.FetchAll(ctx, repository.Blobs(), layer) // This verifies the digest.
	if err != nil {
		return nil, err
	}
	cacheArchive(data)
	return data, nil
}

// A tag cannot hold the + of a version's build metadata, so Helm pushes it as _.
func asTag(version string) string { return strings.ReplaceAll(version, "+", "_") }
func asVersion(tag string) string { return strings.ReplaceAll(tag, "_", "+") }

// checkDigest refuses a digest if the registry has the version under a different one. As in Helm, it is not an error if
// the version cannot be resolved, since a pinned chart need not be tagged.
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
	chosen, err := chooseVersion(versions, version)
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
	// Helm ignores a tag such as v2.0.0, which may belong to an image. Such tags count only if there are no others,
	// where Helm would find nothing.
	if len(versions) == 0 {
		return prefixed
	}
	return versions
}

// maxIndexDepth is how many indexes may stand between a tag and its chart.
const maxIndexDepth = 2

// chartLayer finds the layer that holds the chart. If reference is an OCI index, it searches the manifests in order.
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
	if depth == 0 {
		return ocispec.Descriptor{}, errNoChart
	}
	for _, nested := range stored.Manifests {
		if layer, err := chartLayer(ctx, repository, nested.Digest.String(), depth-1); !errors.Is(err, errNoChart) {
			return layer, err
		}
	}
	return ocispec.Descriptor{}, errNoChart
}

// manifestOrIndex is an OCI manifest, which has Layers, or an OCI index, which has Manifests.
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
