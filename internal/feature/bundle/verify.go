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

// ErrUnsigned says that no key has signed a bundle. That may change, since cosign signs after the push.
var ErrUnsigned = errors.New("it has no signature by the key")

// The limits on what is fetched to verify one bundle.
const (
	maxSignatures    = 100
	maxSignatureSize = 1 << 20
)

// Verify returns nil if `cosign sign --key` has signed the bundle with this digest, with one of the keys. It takes
// the registry's word for nothing, and asks no transparency log.
func (r *Registry) Verify(ctx context.Context, bundleDigest string, keys Keys) error {
	subject, err := digest.Parse(bundleDigest)
	if err != nil {
		return r.explain(err)
	}
	v := &verifier{Registry: r, subject: subject, keys: keys}
	// Up to version 2 cosign keeps signatures under a tag, and from 3 in artifacts that refer to the bundle.
	if v.inManifest(ctx, fmt.Sprintf("%s-%s.sig", subject.Algorithm(), subject.Encoded())) || v.inReferrers(ctx) {
		return nil
	}
	if v.failure != nil {
		return r.explain(v.failure)
	}
	return fmt.Errorf("bundle %s: %w; sign it with `cosign sign --key`", r.At(bundleDigest), ErrUnsigned)
}

// verifier looks for one good signature. What it cannot read does not stop it, since another may be good.
type verifier struct {
	*Registry
	subject digest.Digest
	keys    Keys

	fetches int
	failure error
}

// succeeded notes an error, unless that only says that there is no such signature.
func (v *verifier) succeeded(err error) bool {
	if err != nil && !errors.Is(err, errdef.ErrNotFound) && v.failure == nil {
		v.failure = err
	}
	return err == nil
}

var errSignatures = fmt.Errorf("it has more signatures and attachments than the limit of %d", maxSignatures)

func (v *verifier) mayFetch() bool {
	v.fetches++
	return v.fetches <= 2*maxSignatures || v.succeeded(errSignatures)
}

// inReferrers does not go by artifactType, which the index that stands in for the referrers API may lack.
func (v *verifier) inReferrers(ctx context.Context) bool {
	var referrers []ocispec.Descriptor
	v.succeeded(v.client.Referrers(ctx, ocispec.Descriptor{Digest: v.subject}, "", func(page []ocispec.Descriptor) error {
		if referrers = append(referrers, page...); len(referrers) > maxSignatures {
			return errSignatures
		}
		return nil
	}))
	return slices.ContainsFunc(referrers, func(referrer ocispec.Descriptor) bool { return v.inManifest(ctx, referrer.Digest.String()) })
}

func (v *verifier) inManifest(ctx context.Context, reference string) bool {
	if !v.mayFetch() {
		return false
	}
	data, err := v.fetchManifest(ctx, reference)
	var manifest ocispec.Manifest
	if !v.succeeded(err) || json.Unmarshal(data, &manifest) != nil {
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
	if layer.Size > maxSignatureSize || !v.mayFetch() {
		return nil
	}
	data, err := content.FetchAll(ctx, v.client.Blobs(), layer)
	v.succeeded(err)
	return data
}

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
	return err == nil && v.keys.signed(payload, signature) && json.Unmarshal(payload, &claim) == nil &&
		claim.Critical.Type == "cosign container image signature" && claim.Critical.Image.Digest == v.subject
}

// envelope is a signed payload in DSSE's form.
type envelope struct {
	Payload     []byte
	PayloadType string
	Signatures  []envelopeSignature
}

type envelopeSignature struct{ Sig []byte }

// statement is in-toto's: it says something of its subjects.
type statement struct {
	PredicateType string
	Subject       []statementSubject
}

type statementSubject struct{ Digest map[digest.Algorithm]string }

func (v *verifier) isSigstoreSignature(data []byte) bool {
	var signed struct{ DSSEEnvelope envelope }
	if json.Unmarshal(data, &signed) != nil {
		return false
	}
	e := signed.DSSEEnvelope
	message := fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(e.PayloadType), e.PayloadType, len(e.Payload), e.Payload)
	if !slices.ContainsFunc(e.Signatures, func(s envelopeSignature) bool { return v.keys.signed(message, s.Sig) }) {
		return false
	}
	// The same key may attest to other things, such as a scan that has failed.
	var said statement
	return e.PayloadType == "application/vnd.in-toto+json" && json.Unmarshal(e.Payload, &said) == nil &&
		said.PredicateType == "https://sigstore.dev/cosign/sign/v1" &&
		slices.ContainsFunc(said.Subject, func(s statementSubject) bool { return s.Digest[v.subject.Algorithm()] == v.subject.Encoded() })
}
