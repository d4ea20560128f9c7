package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

func behindPassword(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next(w, r)
	}
}

func TestSourcePassedCredentialsDoNotFollowARedirect(t *testing.T) {
	files := serveFiles(map[string][]byte{"/1": chartArchive(t, "1.0.0"), "/2": chartArchive(t, "2.0.0"), "/3": chartArchive(t, "3.0.0")})
	storage := listen(t, plainHTTP, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Errorf("%s was sent the password", r.URL)
		}
		if r.URL.Path == "/again" {
			http.Redirect(w, r, "/2", http.StatusFound)
		} else {
			files(w, r)
		}
	})
	mirror := http.NewServeMux()
	mirror.Handle("/away", http.RedirectHandler(storage.URL+"/again", http.StatusFound))
	mirror.Handle("/here", http.RedirectHandler("/3", http.StatusFound))
	mirror.Handle("/3", files)
	listed := listen(t, plainHTTP, behindPassword(mirror.ServeHTTP))
	repository := http.NewServeMux()
	repository.Handle("/away", http.RedirectHandler(storage.URL+"/1", http.StatusFound))
	repository.Handle("/", serveFiles(map[string][]byte{
		"/index.yaml": indexOf([3]string{"1.0.0", "away"}, [3]string{"2.0.0", listed.URL + "/away"}, [3]string{"3.0.0", listed.URL + "/here"}),
	}))

	w := newWorkstation(t)
	w.addRepository("url: " + listen(t, plainHTTP, behindPassword(repository.ServeHTTP)).URL + ", username: me, password: hunter2, pass_credentials_all: true")
	for _, version := range []string{"1.0.0", "2.0.0", "3.0.0"} {
		w.renders(version, "team/app", "--version", version)
	}
}

func TestSourceWrongDigestInAnIndex(t *testing.T) {
	first := chartArchive(t, "1.0.0")
	sum := digest.FromBytes(first).Encoded()
	files := serveFiles(map[string][]byte{
		"/index.yaml": indexOf([3]string{"1.0.0", "1.tgz", sum}, [3]string{"2.0.0", "2.tgz", sum}),
		"/1.tgz":      first, "/2.tgz": chartArchive(t, "2.0.0"),
	})
	var downloads atomic.Int32
	server := listen(t, plainHTTP, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".tgz") {
			downloads.Add(1)
		}
		files(w, r)
	})
	w := newWorkstation(t)
	w.rendersAsHelm("2.0.0", "app", "--repo", server.URL)
	downloads.Store(0)
	// Neither version may be served from the cache in place of the other.
	for range 2 {
		if stderr := w.renders("1.0.0", "app", "--repo", server.URL, "--version", "1.0.0"); stderr != "" {
			t.Errorf("the right digest gives %s", stderr)
		}
		wantSaid(t, w.renders("2.0.0", "app", "--repo", server.URL), "but its repository's index says sha256:"+sum)
	}
	if got := downloads.Load(); got != 3 {
		t.Errorf("%d downloads, want one of the right archive and two of the wrong one", got)
	}
}

func TestSourcePinnedDigestIsStrict(t *testing.T) {
	charts := newChartRegistry(t)
	pinned, other := charts.push("1.0.0", "1.0.0").Digest, charts.push("2.0.0", "2.0.0").Digest
	for name, swap := range map[string][2]digest.Digest{
		"manifest": {pinned, other},
		"archive":  {digest.FromBytes(chartArchive(t, "1.0.0")), digest.FromBytes(chartArchive(t, "2.0.0"))},
	} {
		t.Run(name, func(t *testing.T) {
			server := listen(t, plainHTTP, func(w http.ResponseWriter, r *http.Request) {
				r.URL.Path = strings.Replace(r.URL.Path, swap[0].String(), swap[1].String(), 1)
				charts.ServeHTTP(w, r)
			})
			wantSaid(t, newWorkstation(t).rendersAsHelm("", ociAddress(server)+"@"+pinned.String(), "--plain-http"), "mismatch")
		})
	}
}

func TestSourceDigestWithAVersion(t *testing.T) {
	charts, w := newChartRegistry(t), newWorkstation(t)
	pin := "@" + charts.push("1.0.0", "1.0.0").Digest.String()
	charts.push("2.0.0", "2.0.0")
	address := ociAddress(listen(t, plainHTTP, charts.ServeHTTP))
	w.rendersAsHelm("1.0.0", address+pin, "--plain-http", "--version", "1.0.0")
	w.rendersAsHelm("1.0.0", address+":1.0.0"+pin, "--plain-http")
	w.rendersAsHelm("1.0.0", address+pin, "--plain-http", "--version", "9.0.0")
	wantSaid(t, w.rendersAsHelm("", address+pin, "--plain-http", "--version", "2.0.0"), "version 2.0.0 has the digest")
	wantSaid(t, w.rendersAsHelm("", address+":2.0.0"+pin, "--plain-http"), "version 2.0.0 has the digest")
	wantSaid(t, w.rendersAsHelm("", address+":1.0.0"+pin, "--plain-http", "--version", "2.0.0"), "its tag 1.0.0 is not version 2.0.0")
}

func TestSourceTagOfAnIndex(t *testing.T) {
	charts, w := newChartRegistry(t), newWorkstation(t)
	image := charts.artifact("image", charts.blob(ocispec.MediaTypeImageConfig, []byte("{}")), charts.blob(ocispec.MediaTypeImageLayerGzip, []byte("files")))
	index := func(tag string, manifests ...ocispec.Descriptor) {
		charts.tag(tag, ocispec.MediaTypeImageIndex, ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}, Manifests: manifests})
	}
	index("1.0.0", image, charts.push("chart", "1.0.0"))
	index("2.0.0", image)
	address := ociAddress(listen(t, plainHTTP, charts.ServeHTTP))
	w.rendersAsHelm("1.0.0", address, "--plain-http", "--version", "1.0.0")
	wantSaid(t, w.rendersAsHelm("", address, "--plain-http", "--version", "2.0.0"), "not a Helm chart")
}

func TestSourceThatWantsAnAcceptHeader(t *testing.T) {
	files := serveFiles(map[string][]byte{"/index.yaml": indexOf([3]string{"1.0.0", "app.tgz"}), "/app.tgz": chartArchive(t, "1.0.0")})
	server := listen(t, plainHTTP, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/app.tgz" && r.Header.Get("Accept") != "application/gzip,application/octet-stream" {
			_, _ = io.WriteString(w, `{"name": "app.tgz"}`)
		} else {
			files(w, r)
		}
	})
	newWorkstation(t).rendersAsHelm("1.0.0", "app", "--repo", server.URL)
	newWorkstation(t).rendersAsHelm("1.0.0", server.URL+"/app.tgz")
}

func TestSourceThatLimitsTheRate(t *testing.T) {
	charts := newChartRegistry(t)
	charts.push("1.0.0", "1.0.0")
	var requests atomic.Int32
	server := listen(t, plainHTTP, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/tags/list") && requests.Add(1)%2 == 1 {
			w.WriteHeader(http.StatusTooManyRequests)
		} else {
			charts.ServeHTTP(w, r)
		}
	})
	newWorkstation(t).rendersAsHelm("1.0.0", ociAddress(server), "--plain-http")
}

func TestSourceWithItsTokenServiceElsewhere(t *testing.T) {
	charts, w := newChartRegistry(t), newWorkstation(t)
	charts.push("1.0.0", "1.0.0")
	tokens := listen(t, withTLS, serveFiles(map[string][]byte{"/token": []byte(`{"token": "granted"}`)}))
	server := listen(t, withTLS, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer granted" {
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="%s/token",service="charts"`, tokens.URL))
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			charts.ServeHTTP(w, r)
		}
	})
	w.rendersAsHelm("1.0.0", ociAddress(server), "--insecure-skip-tls-verify")
	wantSaid(t, w.rendersAsHelm("", ociAddress(server)), "--ca-file")
}

func TestSourceTagsWithAndWithoutV(t *testing.T) {
	charts, w := newChartRegistry(t), newWorkstation(t)
	address := ociAddress(listen(t, plainHTTP, charts.ServeHTTP))
	charts.push("v2.0.0", "v2.0.0")
	// https://github.com/projectcalico/calico/issues/12826: every tag has a v, and Helm finds none.
	w.renders("v2.0.0", address, "--plain-http")

	charts.push("1.0.0", "1.0.0")
	w.rendersAsHelm("1.0.0", address, "--plain-http")
	w.rendersAsHelm("1.0.0", address, "--plain-http", "--version", ">=1")
	w.rendersAsHelm("v2.0.0", address, "--plain-http", "--version", "v2.0.0")
}

// https://github.com/fluxcd/flux2/issues/2883: a version with leading zeros is no strict semantic version.
func TestSourceVersionWithLeadingZeros(t *testing.T) {
	charts := newChartRegistry(t)
	charts.push("1.2345.0067", "1.2345.0067")
	charts.push("1.2345.67", "1.2345.67")
	address := ociAddress(listen(t, plainHTTP, charts.ServeHTTP))
	newWorkstation(t).rendersAsHelm("1.2345.0067", address, "--plain-http", "--version", "1.2345.0067")
}

// https://github.com/helm/helm/issues/9977: to GitLab, the %2F in a project's name is no slash.
func TestSourceWithAnEscapedSlash(t *testing.T) {
	const directory = "/projects/team%2Fapp/helm"
	server := listen(t, plainHTTP, serveFiles(map[string][]byte{
		directory + "/index.yaml": indexOf([3]string{"1.0.0", "charts/app.tgz"}), directory + "/charts/app.tgz": chartArchive(t, "1.0.0"),
	}))
	newWorkstation(t).rendersAsHelm("1.0.0", "app", "--repo", server.URL+directory)
}

// https://github.com/helm/helm/issues/9204: the signature in a repository's URL is needed for its archives too.
// https://github.com/mkubaczyk/helmsman/issues/561: a refusal must not print the URL's credentials.
func TestSourceWithCredentialsInItsURL(t *testing.T) {
	files := serveFiles(map[string][]byte{"/charts/index.yaml": indexOf([3]string{"1.0.0", "app.tgz"}), "/charts/app.tgz": chartArchive(t, "1.0.0")})
	server := listen(t, plainHTTP, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("sig") != "hunter2" {
			w.WriteHeader(http.StatusForbidden)
		} else {
			files(w, r)
		}
	})
	w := newWorkstation(t)
	w.rendersAsHelm("1.0.0", "app", "--repo", server.URL+"/charts?sig=hunter2")
	stderr := w.renders("", "app", "--repo", "http://me:hunter2@"+server.Listener.Addr().String()+"/charts?sig=hunter2-expired")
	if !strings.Contains(stderr, "403 Forbidden") || strings.Contains(stderr, "hunter2") {
		t.Errorf("got %s", stderr)
	}
}

func TestSourceWithAnIndexInJSON(t *testing.T) {
	server := listen(t, plainHTTP, serveFiles(map[string][]byte{
		"/index.yaml": []byte(`{"apiVersion": "v1", "entries": {"app": [{"name": "app", "version": "1.0.0", "description": "\ud83d\ude80", "urls": ["app.tgz"]}]}}`),
		"/app.tgz":    chartArchive(t, "1.0.0"),
	}))
	newWorkstation(t).rendersAsHelm("1.0.0", "app", "--repo", server.URL)
}
