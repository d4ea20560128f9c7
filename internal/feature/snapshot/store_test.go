package snapshot

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/topoform/topoform/internal/testing/tests3"
)

func sound(size int) []byte {
	database := make([]byte, size)
	_, _ = rand.Read(database)
	sum := sha256.Sum256(database)
	return append(database, sum[:]...)
}

// settingsFor points the environment at one server.
func settingsFor(t *testing.T, url string) Settings {
	for name, value := range tests3.Variables(url) {
		t.Setenv(name, value)
	}
	return FromEnvironment()
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func wantError(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("want an error with %q, got %v", phrase, err)
	}
}

func TestDirectory(t *testing.T) {
	testStore(t, t.TempDir(), Settings{})

	dir := t.TempDir()
	abandoned, inUse := filepath.Join(dir, partialPrefix+"1"), filepath.Join(dir, partialPrefix+"2")
	if err := errors.Join(os.WriteFile(abandoned, nil, 0o600), os.WriteFile(inUse, nil, 0o600), os.Chtimes(abandoned, time.Time{}, time.Now().Add(-2*time.Hour))); err != nil {
		t.Fatal(err)
	}
	must(File{directory(dir), "a.db"}.Save(t.Context(), bytes.NewReader(sound(4096))))(t)
	if names := must(directory(dir).list(t.Context()))(t); !slices.Equal(names, []string{partialPrefix + "2", "a.db"}) {
		t.Errorf("the directory has %v", names)
	}
	if mode := must(os.Stat(filepath.Join(dir, "a.db")))(t).Mode(); mode.Perm()&0o077 != 0 {
		t.Errorf("others may read a backup: %v", mode)
	}
}

func TestBucket(t *testing.T) {
	server := tests3.Start(t)
	const root = "s3://" + tests3.Bucket
	testStore(t, root+"/with space+plus", settingsFor(t, server.URL))
	if uploads := must(server.Client.ListMultipartUploads(t.Context(), &s3.ListMultipartUploadsInput{Bucket: new(tests3.Bucket)}))(t).Uploads; len(uploads) > 0 {
		t.Errorf("%d failed uploads still take up room", len(uploads))
	}
	save := func(t *testing.T, settings Settings) error {
		_, err := must(At(root+"/a.db", settings))(t).Save(t.Context(), bytes.NewReader(sound(4096)))
		return err
	}

	t.Run("wrong key", func(t *testing.T) {
		settings := settingsFor(t, server.URL)
		t.Setenv("AWS_SECRET_ACCESS_KEY", "not-the-key\n")
		err := save(t, settings)
		wantError(t, err, "SignatureDoesNotMatch")
		if err != nil && strings.Contains(err.Error(), "not-the-key") {
			t.Error("the error has the key")
		}
	})
	t.Run("private CA", func(t *testing.T) {
		front := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(must(url.Parse(server.URL))(t)))
		defer front.Close()
		settings, bundle := settingsFor(t, front.URL), filepath.Join(t.TempDir(), "ca.pem")
		t.Setenv("AWS_CA_BUNDLE", bundle)
		must(0, os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}), 0o600))(t)
		must(0, save(t, settings))(t)
	})
}

func testStore(t *testing.T, root string, settings Settings) {
	ctx := t.Context()
	open := func(name string) Store { return must(Open(root+"/"+name, settings))(t) }

	t.Run("round trip", func(t *testing.T) {
		content, file := sound(2*partSize), File{open("trip"), "any name"}
		summary := must(file.Save(ctx, iotest.DataErrReader(bytes.NewReader(content))))(t)
		found := must(Find(ctx, file.String(), settings, "db", "etcd"))(t)
		if read := must(io.ReadAll(must(found.Open(ctx, summary.Digest))(t)))(t); !bytes.Equal(read, content) || summary.Bytes != int64(len(content)) {
			t.Errorf("%d bytes have become %d, and %+v", len(content), len(read), summary)
		}
		must(file.Save(ctx, bytes.NewReader(sound(4096))))(t)
		_, err := io.ReadAll(must(found.Open(ctx, summary.Digest))(t))
		wantError(t, err, "another has taken its place")
	})

	t.Run("bad snapshots", func(t *testing.T) {
		content, file := sound(partSize+8192), File{open("bad"), "a.db"}
		flipped := slices.Clone(content)
		flipped[5000] ^= 1
		for phrase, bad := range map[string]io.Reader{
			"its 0 bytes":        bytes.NewReader(nil),
			"no checksum":        bytes.NewReader(content[:len(content)-sha256.Size]),
			"corrupt":            bytes.NewReader(flipped),
			"corrupt or cut off": bytes.NewReader(content[:4096+sha256.Size]),
			"unexpected EOF":     io.MultiReader(bytes.NewReader(content[:partSize+1]), iotest.ErrReader(io.ErrUnexpectedEOF)),
		} {
			_, err := file.Save(ctx, bad)
			wantError(t, err, phrase)
		}
		_, err := File{forgetful{file.Store}, file.Name}.Save(ctx, bytes.NewReader(content))
		wantError(t, err, "cut off")
		if len(must(file.Store.list(ctx))(t)) > 0 {
			t.Error("a bad snapshot was kept")
		}
	})

	// Retention under a prefix: https://github.com/rancher/rke2/issues/6115
	// Retention that counts the backups of others: https://github.com/k3s-io/k3s/issues/9866
	t.Run("retention", func(t *testing.T) {
		store := open("kept")
		add := func(namespace, release string, hour int, revision int64) string {
			name := Name{namespace, release, time.Date(2027, 1, 1, hour, 0, 0, 0, time.UTC), revision}.String()
			must(File{store, name}.Save(ctx, bytes.NewReader(sound(4096))))(t)
			return name
		}
		leaves := func(want ...string) {
			t.Helper()
			must(0, Prune(ctx, store, "db", "etcd", 2))(t)
			slices.Sort(want)
			if !slices.Equal(must(store.list(ctx))(t), want) {
				t.Errorf("want %v, got %v", want, must(store.list(ctx))(t))
			}
		}
		longer, elsewhere, byHand := add("db", "etcd-2", 1, 1), add("other", "etcd", 1, 1), add("db", "etcd", 0, 1)+".keep"
		must(File{store, byHand}.Save(ctx, bytes.NewReader(sound(4096))))(t)
		add("db", "etcd", 1, 9)
		second, third := add("db", "etcd", 2, 10), add("db", "etcd", 3, 10)
		leaves(longer, elsewhere, byHand, second, third)
		if last := must(Find(ctx, root+"/kept", settings, "db", "etcd"))(t); last.Name != third {
			t.Errorf("the last backup is %s", last)
		}
		_, err := Find(ctx, root+"/kept", settings, "new", "etcd")
		wantError(t, err, "no backup of new/etcd")

		// The cluster starts again empty.
		add("db", "etcd", 4, 1)
		leaves(longer, elsewhere, byHand, second, third, add("db", "etcd", 5, 1), add("db", "etcd", 6, 2))
		_, err = Find(ctx, root+"/kept", settings, "db", "etcd")
		wantError(t, err, "the last backup is behind an earlier one")
	})
}

// forgetful acknowledges a whole file, and keeps its start.
type forgetful struct{ Store }

func (f forgetful) put(ctx context.Context, name string, content io.Reader) error {
	all, err := io.ReadAll(content)
	return errors.Join(err, f.Store.put(ctx, name, bytes.NewReader(all[:4096])))
}

func TestCredentialsGoOnlyToTheEndpoint(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer other.Close()
	endpoint := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer endpoint.Close()
	_, err := List(t.Context(), must(Open("s3://bucket", settingsFor(t, endpoint.URL)))(t), "db", "etcd")
	wantError(t, err, "307")
}

func TestOpenNamesTheMistake(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") }))
	defer server.Close()
	for _, c := range []struct{ location, variable, value, want string }{
		{"gs://bucket", "AWS_REGION", "", "neither a path nor s3://"},
		{"s3://", "AWS_REGION", "", "s3://BUCKET/PREFIX"},
		{"s3://bucket", "AWS_SECRET_ACCESS_KEY", "", "needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in the environment"},
		{"s3://bucket", "AWS_ENDPOINT_URL_S3", server.Listener.Addr().String(), "must be like https://"},
		{"s3://bucket", "AWS_CA_BUNDLE", "store_test.go", "has no certificate"},
	} {
		settings := settingsFor(t, server.URL)
		t.Setenv(c.variable, c.value)
		_, err := Open(c.location, settings)
		wantError(t, err, c.want)
	}
}
