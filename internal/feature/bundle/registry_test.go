package bundle

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/topoform/topoform/internal/testing/testregistry"
	"github.com/topoform/topoform/render/remote"
)

// push puts a bundle that no other tag has under a tag.
func push(t *testing.T, server *testregistry.Registry, tag string) (*Registry, string) {
	t.Helper()
	client, err := NewRegistry(server.Address("fleet:"+tag), remote.Access{PlainHTTP: true})
	must(t, err)
	artifact := handMade(t, texts{"topoform.yaml": "# " + tag})
	must(t, client.Push(t.Context(), artifact))
	return client, artifact.Digest()
}

func TestAPollIsOneRequest(t *testing.T) {
	server := testregistry.Start(t)
	_, digest := push(t, server, "stable")
	var requests atomic.Int32
	guarded := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		switch _, password, _ := r.BasicAuth(); {
		case r.URL.Path == "/token" && password == "hunter2":
			fmt.Fprint(w, `{"token": "granted"}`)
		case r.Header.Get("Authorization") == "Bearer granted":
			httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: server.Host}).ServeHTTP(w, r)
		default:
			w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token",service="test",scope="repository:fleet:pull"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer guarded.Close()
	client, err := NewRegistry("oci://"+guarded.Listener.Addr().String()+"/fleet:stable", remote.Access{PlainHTTP: true, Username: "me", Password: "hunter2"})
	must(t, err)

	sends := func(want int32, call func() error) {
		t.Helper()
		requests.Store(0)
		must(t, call())
		if got := requests.Load(); got != want {
			t.Errorf("it takes %d requests, want %d", got, want)
		}
	}
	poll := func() error {
		got, err := client.Resolve(t.Context())
		if err == nil && got != digest {
			t.Errorf("the tag has %s, want %s", got, digest)
		}
		return err
	}
	sends(3, poll) // A refusal, a token and an answer.
	sends(1, poll)
	sends(2, func() error {
		_, err := client.Pull(t.Context(), digest)
		return err
	})
	server.SetDown(true)
	sends(1, func() error {
		wantError(t, poll(), "503")
		return nil
	})
}

func keysOf(t *testing.T, signers ...*testregistry.Signer) Keys {
	t.Helper()
	var data []byte
	for _, signer := range signers {
		key, err := os.ReadFile(signer.PublicKeyFile)
		must(t, err)
		data = append(data, key...)
	}
	keys, err := ParseKeys(data)
	must(t, err)
	return keys
}

func wantUnsigned(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, ErrUnsigned) {
		t.Errorf("got %v, want that it is unsigned", err)
	}
}

const underATag = "--new-bundle-format=false"

func TestVerifiesWhatCosignSigns(t *testing.T) {
	ours, theirs := testregistry.NewSigner(t), testregistry.NewSigner(t)
	for name, form := range map[string]struct {
		referrersAPI bool
		flags        []string
		// tag is the suffix of the one under which the registry then has the signature.
		tag string
	}{"referrers": {referrersAPI: true}, "index": {}, "tag": {flags: []string{underATag}, tag: ".sig"}} {
		t.Run(name, func(t *testing.T) {
			server := testregistry.Start(t, registry.WithReferrersSupport(form.referrersAPI))
			client, digest := push(t, server, "signed")
			wantUnsigned(t, client.Verify(t.Context(), digest, keysOf(t, ours)))
			theirs.Sign(t, client.At(digest), form.flags...)
			wantUnsigned(t, client.Verify(t.Context(), digest, keysOf(t, ours)))
			must(t, client.Verify(t.Context(), digest, keysOf(t, ours, theirs)))
			ours.Sign(t, client.At(digest), form.flags...)
			must(t, client.Verify(t.Context(), digest, keysOf(t, ours)))
			if form.referrersAPI {
				return
			}

			// Whoever may push can copy the signatures to another bundle.
			_, other := push(t, server, "other")
			tagOf := func(digest string) string { return strings.Replace(digest, ":", "-", 1) + form.tag }
			descriptor, _, err := client.client.FetchReference(t.Context(), tagOf(digest))
			must(t, err)
			signatures, err := client.fetchManifest(t.Context(), tagOf(digest))
			must(t, err)
			must(t, client.client.PushReference(t.Context(), descriptor, bytes.NewReader(signatures), tagOf(other)))
			wantUnsigned(t, client.Verify(t.Context(), other, keysOf(t, ours)))
		})
	}

	client, digest := push(t, testregistry.Start(t), "attested")
	ours.Attest(t, client.At(digest))
	wantUnsigned(t, client.Verify(t.Context(), digest, keysOf(t, ours)))
}

func TestVerifiesWithEveryKindOfKey(t *testing.T) {
	_, edwards, errEdwards := ed25519.GenerateKey(nil)
	curve, errCurve := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	primes, errPrimes := rsa.GenerateKey(rand.Reader, 2048)
	must(t, errors.Join(errEdwards, errCurve, errPrimes))
	server := testregistry.Start(t)
	for name, key := range map[string]any{"ed25519": edwards, "p384": curve, "rsa": primes} {
		der, err := x509.MarshalPKCS8PrivateKey(key)
		must(t, err)
		private := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
		_, err = ParseKeys(private)
		wantError(t, err, "private key")

		signer := testregistry.NewSigner(t, filepath.Join(checkout(t, texts{"key.pem": string(private)}), "key.pem"))
		for i, flags := range [][]string{nil, {underATag}} {
			client, digest := push(t, server, fmt.Sprint(name, "-", i))
			signer.Sign(t, client.At(digest), flags...)
			if err := client.Verify(t.Context(), digest, keysOf(t, signer)); err != nil {
				t.Errorf("%s %q: %v", name, flags, err)
			}
		}
	}
}
