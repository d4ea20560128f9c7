package bundle

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
)

// ErrUnsigned means that none of the keys has signed the bundle. A retry may succeed, because cosign signs after the
// push.
var ErrUnsigned = errors.New("it has no signature by the key")

// The limits on what is fetched to verify one bundle.
const (
	maxSignatures    = 100
	maxSignatureSize = 1 << 20
)

// Verify returns nil if `cosign sign --key` has signed the bundle that has this digest with one of the keys. It does
// not trust the registry, and consults no transparency log.
func (r *Registry) Verify(ctx context.Context, bundleDigest string, keys Keys) error {
	subject, err := digest.Parse(bundleDigest)
	if err != nil {
		return r.wrapError(err)
	}
	v := &verifier{Registry: r, subject: subject, keys: keys}
	// cosign 2 and earlier store signatures under a tag. cosign 3 stores them as referrers of the bundle.
	if v.hasSignatureInManifest(ctx, fmt.Sprintf("%s-%s.sig", subject.Algorithm(), subject.Encoded())) || v.hasSignatureInReferrers(ctx) {
		return nil
	}
	if v.firstError != nil {
		return r.wrapError(v.firstError)
	}
	return fmt.Errorf("bundle %s: %w; sign it with `cosign sign --key`", r.At(bundleDigest), ErrUnsigned)
}

// verifier searches for one valid signature. It continues after an error, because another signature may be valid.
type verifier struct {
	*Registry
	subject digest.Digest
	keys    Keys

	fetches    int
	firstError error
}

// recordError keeps the first error, to report if no valid signature is found. "Not found" is expected and ignored.
func (v *verifier) recordError(err error) {
	if v.firstError == nil && !errors.Is(err, errdef.ErrNotFound) {
		v.firstError = err
	}
}

var errTooManySignatures = fmt.Errorf("it has more signatures and attachments than the limit of %d", maxSignatures)

// countFetch fails once the search has made too many requests. A signature takes two: its manifest and its layer.
func (v *verifier) countFetch() error {
	v.fetches++
	if v.fetches > 2*maxSignatures {
		return errTooManySignatures
	}
	return nil
}

// hasSignatureInReferrers does not filter by artifactType, because the fallback index of a registry without the
// referrers API may omit it.
func (v *verifier) hasSignatureInReferrers(ctx context.Context) bool {
	var referrers []ocispec.Descriptor
	v.recordError(v.client.Referrers(ctx, ocispec.Descriptor{Digest: v.subject}, "", func(page []ocispec.Descriptor) error {
		referrers = append(referrers, page...)
		if len(referrers) > maxSignatures {
			return errTooManySignatures
		}
		return nil
	}))
	return slices.ContainsFunc(referrers, func(referrer ocispec.Descriptor) bool { return v.hasSignatureInManifest(ctx, referrer.Digest.String()) })
}

func (v *verifier) hasSignatureInManifest(ctx context.Context, reference string) bool {
	if err := v.countFetch(); err != nil {
		v.recordError(err)
		return false
	}
	data, err := v.fetchManifest(ctx, reference)
	v.recordError(err)
	var manifest ocispec.Manifest
	if err != nil || json.Unmarshal(data, &manifest) != nil {
		return false
	}
	return slices.ContainsFunc(manifest.Layers, func(layer ocispec.Descriptor) bool {
		switch {
		case layer.MediaType == "application/vnd.dev.cosign.simplesigning.v1+json":
			return v.isSimpleSignature(v.fetchLayer(ctx, layer), layer.Annotations["dev.cosignproject.cosign/signature"])
		case strings.HasPrefix(layer.MediaType, "application/vnd.dev.sigstore.bundle"):
			return v.isSigstoreSignature(v.fetchLayer(ctx, layer))
		}
		return false
	})
}

func (v *verifier) fetchLayer(ctx context.Context, layer ocispec.Descriptor) []byte {
	if layer.Size > maxSignatureSize {
		return nil
	}
	if err := v.countFetch(); err != nil {
		v.recordError(err)
		return nil
	}
	data, err := content.FetchAll(ctx, v.client.Blobs(), layer)
	v.recordError(err)
	return data
}

// isSimpleSignature verifies a signature in the "simple signing" format of cosign 2.
func (v *verifier) isSimpleSignature(payload []byte, encoded string) bool {
	var claim struct {
		Critical struct {
			Type  string
			Image struct {
				Digest digest.Digest `json:"docker-manifest-digest"`
			}
		}
	}
	signature, err := base64.StdEncoding.DecodeString(encoded)
	return err == nil && v.keys.verify(payload, signature) && json.Unmarshal(payload, &claim) == nil &&
		claim.Critical.Type == "cosign container image signature" && claim.Critical.Image.Digest == v.subject
}

// envelope is a signed payload in the DSSE format.
type envelope struct {
	Payload     []byte
	PayloadType string
	Signatures  []envelopeSignature
}

type envelopeSignature struct{ Sig []byte }

// statement is an in-toto statement: a claim of some type about its subjects.
type statement struct {
	PredicateType string
	Subject       []statementSubject
}

type statementSubject struct{ Digest map[digest.Algorithm]string }

// isSigstoreSignature verifies a signature in the Sigstore bundle format of cosign 3.
func (v *verifier) isSigstoreSignature(data []byte) bool {
	var signed struct{ DSSEEnvelope envelope }
	if json.Unmarshal(data, &signed) != nil {
		return false
	}
	e := signed.DSSEEnvelope
	message := fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(e.PayloadType), e.PayloadType, len(e.Payload), e.Payload)
	if !slices.ContainsFunc(e.Signatures, func(s envelopeSignature) bool { return v.keys.verify(message, s.Sig) }) {
		return false
	}
	// Check the predicate type, because the same key may also sign attestations, such as a failed scan's report.
	var attested statement
	return e.PayloadType == "application/vnd.in-toto+json" && json.Unmarshal(e.Payload, &attested) == nil &&
		attested.PredicateType == "https://sigstore.dev/cosign/sign/v1" &&
		slices.ContainsFunc(attested.Subject, func(s statementSubject) bool { return s.Digest[v.subject.Algorithm()] == v.subject.Encoded() })
}
