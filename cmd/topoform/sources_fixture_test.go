package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/topoform/topoform/internal/testing/testhelm"
)

// chartArchive packs the chart app, which prints its version.
func chartArchive(t *testing.T, version string) []byte {
	t.Helper()
	return archiveOf(t, version, "rendered: {{ .Chart.Version }}")
}

func archiveOf(t *testing.T, version, template string) []byte {
	t.Helper()
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	entries := tar.NewWriter(zipped)
	var errs []error
	for _, file := range [][2]string{
		{"app/Chart.yaml", "apiVersion: v2\nname: app\nversion: " + version},
		{"app/templates/t.yaml", template},
	} {
		errs = append(errs, entries.WriteHeader(&tar.Header{Name: file[0], Size: int64(len(file[1]))}))
		_, err := io.WriteString(entries, file[1])
		errs = append(errs, err)
	}
	if err := errors.Join(append(errs, entries.Close(), zipped.Close())...); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

// indexOf takes a version, a URL and a digest for each entry.
func indexOf(entries ...[3]string) []byte {
	index := []byte("apiVersion: v1\nentries:\n  app:\n")
	for _, entry := range entries {
		index = fmt.Appendf(index, "  - {name: app, version: %q, urls: [%q], digest: %q}\n", entry[0], entry[1], entry[2])
	}
	return index
}

func serveFiles(files map[string][]byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if data, found := files[r.URL.EscapedPath()]; found {
			_, _ = w.Write(data)
		} else {
			http.NotFound(w, r)
		}
	}
}

// listen starts a server on the loopback interface, with start as one of httptest.Server's two methods.
func listen(t *testing.T, start func(*httptest.Server), handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	start(server)
	t.Cleanup(server.Close)
	return server
}

var plainHTTP, withTLS = (*httptest.Server).Start, (*httptest.Server).StartTLS

// chartRegistry is an OCI registry with the one repository app.
type chartRegistry struct {
	http.Handler

	t *testing.T
}

func newChartRegistry(t *testing.T) chartRegistry {
	return chartRegistry{registry.New(registry.Logger(log.New(io.Discard, "", 0))), t}
}

func (r chartRegistry) store(method, path, mediaType string, data []byte) ocispec.Descriptor {
	request, response := httptest.NewRequest(method, "/v2/app/"+path, bytes.NewReader(data)), httptest.NewRecorder()
	request.Header.Set("Content-Type", mediaType)
	r.ServeHTTP(response, request)
	if response.Code != http.StatusCreated {
		r.t.Fatalf("%s: %d %s", path, response.Code, response.Body)
	}
	return ocispec.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(data), Size: int64(len(data))}
}

func (r chartRegistry) blob(mediaType string, data []byte) ocispec.Descriptor {
	return r.store(http.MethodPost, "blobs/uploads/?digest="+digest.FromBytes(data).String(), mediaType, data)
}

func (r chartRegistry) tag(tag, mediaType string, manifest any) ocispec.Descriptor {
	data, err := json.Marshal(manifest)
	if err != nil {
		r.t.Fatal(err)
	}
	return r.store(http.MethodPut, "manifests/"+tag, mediaType, data)
}

func (r chartRegistry) artifact(tag string, config, layer ocispec.Descriptor) ocispec.Descriptor {
	return r.tag(tag, ocispec.MediaTypeImageManifest, ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, Config: config, Layers: []ocispec.Descriptor{layer},
	})
}

func (r chartRegistry) push(tag, version string) ocispec.Descriptor {
	return r.artifact(tag,
		r.blob("application/vnd.cncf.helm.config.v1+json", fmt.Appendf(nil, `{"name": "app", "version": %q}`, version)),
		r.blob("application/vnd.cncf.helm.chart.content.v1.tar+gzip", chartArchive(r.t, version)))
}

func ociAddress(server *httptest.Server) string {
	return "oci://" + server.Listener.Addr().String() + "/app"
}

// workstation runs programs with a home directory of its own, and so with its own cache and repositories.
type workstation struct {
	t    *testing.T
	home string
}

func newWorkstation(t *testing.T) workstation { return workstation{t, t.TempDir()} }

func (w workstation) addRepository(fields string) {
	if err := os.WriteFile(filepath.Join(w.home, "repositories.yaml"), []byte("repositories: [{name: team, "+fields+"}]"), 0o600); err != nil {
		w.t.Fatal(err)
	}
}

var renderedVersion = regexp.MustCompile(`rendered: (\S+)`)

// template returns the version that a program renders, which is "" if it fails, and what else it says.
func (w workstation) template(program string, args ...string) (version, stderr string) {
	command := exec.CommandContext(w.t.Context(), program, append([]string{"template", "a"}, args...)...)
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.home, "HELM_REPOSITORY_CONFIG=" + filepath.Join(w.home, "repositories.yaml")}
	var said strings.Builder
	command.Stderr = &said
	stdout, err := command.Output()
	if match := renderedVersion.FindSubmatch(stdout); err == nil && match != nil {
		return string(match[1]), said.String()
	}
	return "", fmt.Sprint(said.String(), err)
}

// renders checks the version that topoform renders, or with "" that it fails, and returns its standard error.
func (w workstation) renders(want string, args ...string) string {
	w.t.Helper()
	got, stderr := w.template("topoform", args...)
	if got != want {
		w.t.Errorf("%q renders version %q, want %q: %s", args, got, want, stderr)
	}
	return stderr
}

// rendersAsHelm is renders, and also holds Helm to it where that is installed.
func (w workstation) rendersAsHelm(want string, args ...string) string {
	w.t.Helper()
	if helm, _, err := testhelm.Find(w.t.Context(), "4"); err != nil {
		w.t.Log(err)
	} else if got, stderr := newWorkstation(w.t).template(helm, args...); got != want {
		w.t.Errorf("with Helm, %q renders version %q, want %q: %s", args, got, want, stderr)
	}
	return w.renders(want, args...)
}

func wantSaid(t *testing.T, stderr, want string) {
	t.Helper()
	if !strings.Contains(stderr, want) {
		t.Errorf("standard error lacks %q: %s", want, stderr)
	}
}
