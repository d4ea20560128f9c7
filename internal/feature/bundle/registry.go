package bundle

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/render/remote"
)

// Registry is a client for one bundle address. It reuses its token between calls, and is safe for concurrent use.
type Registry struct{ client remote.Registry }

// NewRegistry takes oci://host/path with :tag or @sha256:…, and sends no request. The default tag is latest.
func NewRegistry(location string, access remote.Access) (*Registry, error) {
	client, err := remote.OpenRegistry(location, access)
	if err == nil && !IsReference(location) {
		err = errors.New("the address of a bundle starts with oci://")
	}
	if err != nil {
		return nil, fmt.Errorf("bundle %s: %w", remote.Redacted(location), err)
	}
	client.Reference.Reference = client.Reference.ReferenceOrDefault()
	return &Registry{client}, nil
}

// String returns the bundle's address.
func (r *Registry) String() string { return "oci://" + r.client.Reference.String() }

// Repository returns the bundle's address with no tag or digest.
func (r *Registry) Repository() string {
	return "oci://" + r.client.Reference.Registry + "/" + r.client.Reference.Repository
}

// At returns the address of the bundle with a digest.
func (r *Registry) At(digest string) string { return r.Repository() + "@" + digest }

func (r *Registry) isPinned() bool { return r.client.Reference.ValidateReferenceAsDigest() == nil }

func (r *Registry) wrapError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("bundle %s: %w", r, r.client.Explain(err))
}

// Resolve returns the tag's current digest. It costs one HEAD request while the token is valid.
func (r *Registry) Resolve(ctx context.Context) (string, error) {
	if r.isPinned() {
		return r.client.Reference.Reference, nil
	}
	descriptor, err := r.client.Resolve(ctx, r.client.Reference.Reference)
	return descriptor.Digest.String(), r.wrapError(err)
}

// Pull fetches the bundle with the given digest. If digest is empty, it uses the tag or digest of the Registry's
// address.
func (r *Registry) Pull(ctx context.Context, digest string) (*Artifact, error) {
	if digest == "" {
		digest = r.client.Reference.Reference
	}
	manifest, err := r.fetchManifest(ctx, digest)
	if err != nil {
		return nil, r.wrapError(err)
	}
	descriptor, releaseFile, err := readManifest(manifest)
	if err != nil {
		return nil, r.wrapError(err)
	}
	layer, err := content.FetchAll(ctx, r.client.Blobs(), descriptor) // It checks the digest.
	if err != nil {
		return nil, r.wrapError(err)
	}
	return &Artifact{manifest: manifest, layer: layer, releaseFile: releaseFile}, nil
}

func (r *Registry) fetchManifest(ctx context.Context, reference string) ([]byte, error) {
	descriptor, body, err := r.client.FetchReference(ctx, reference)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	if descriptor.Size > maxManifest {
		return nil, fmt.Errorf("its manifest is larger than the limit of %d MiB", maxManifest>>20)
	}
	return content.ReadAll(body, descriptor)
}

// Push uploads a bundle. It moves the tag last, so that a client that follows the tag never sees an incomplete bundle.
func (r *Registry) Push(ctx context.Context, a *Artifact) error {
	if r.isPinned() {
		return r.wrapError(errors.New("push to a tag; the digest follows from the content"))
	}
	uploads, uploadCtx := parallel.WithContext(ctx)
	uploads.Go(func() error { return r.pushBlob(uploadCtx, configType, []byte(emptyConfig)) })
	uploads.Go(func() error { return r.pushBlob(uploadCtx, layerType, a.layer) })
	if err := uploads.Wait(); err != nil {
		return r.wrapError(err)
	}
	descriptor := content.NewDescriptorFromBytes(ocispec.MediaTypeImageManifest, a.manifest)
	return r.wrapError(r.client.PushReference(ctx, descriptor, bytes.NewReader(a.manifest), r.client.Reference.Reference))
}

// pushBlob uploads a blob, unless the registry already has it.
func (r *Registry) pushBlob(ctx context.Context, mediaType string, data []byte) error {
	descriptor := content.NewDescriptorFromBytes(mediaType, data)
	if exists, _ := r.client.Exists(ctx, descriptor); exists { // If the check fails, the upload reports the error.
		return nil
	}
	return r.client.Push(ctx, descriptor, bytes.NewReader(data))
}
