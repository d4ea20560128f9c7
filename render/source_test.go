package render

import (
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	orasremote "oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/topoform/topoform/render/remote"
)

const serverPassword = "hunter2-xyzzy"

// chartServer is an HTTP repository, at its root and under /charts, and an OCI registry, behind TLS and a password.
type chartServer struct {
	*httptest.Server

	caFile, host string
	files        files
	down         atomic.Bool
	// sent counts the indexes and archives that were sent.
	sent atomic.Int32
	// manifests holds the digest of each version in the registry.
	manifests map[string]string
}

func packVersion(t *testing.T, version string) string {
	return pack(t, files{chartFile: "apiVersion: v2\nname: sub\nversion: " + version, "templates/t.yaml": "version: {{ .Chart.Version }}"})
}

// isolate keeps a test from the user's own cache, repositories and logins.
func isolate(t *testing.T) {
	home := t.TempDir()
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData", "DOCKER_CONFIG"} {
		t.Setenv(name, home)
	}
	t.Setenv("HELM_REPOSITORY_CONFIG", filepath.Join(home, "repositories.yaml"))
	t.Setenv("HELM_REGISTRY_CONFIG", filepath.Join(home, "logins.json"))
}

func startChartServer(t *testing.T) *chartServer {
	s := &chartServer{files: files{"index.yaml": "entries:\n  sub:\n"}, manifests: map[string]string{}}
	quiet := log.New(io.Discard, "", 0)
	images := registry.New(registry.Logger(quiet))
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, inRepository := strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, "/charts"), "/"), !strings.HasPrefix(r.URL.Path, "/v2")
		tag := `"` + digest.FromString(s.files[name]).Encoded() + `"`
		switch _, password, _ := r.BasicAuth(); {
		case s.down.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case password != serverPassword:
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			w.WriteHeader(http.StatusUnauthorized)
		case !inRepository:
			images.ServeHTTP(w, r)
		case strings.HasPrefix(s.files[name], "https://"):
			http.Redirect(w, r, s.files[name], http.StatusFound)
		case s.files[name] == "":
			http.NotFound(w, r)
		default:
			w.Header().Set("ETag", tag)
			if r.Header.Get("If-None-Match") != tag {
				s.sent.Add(1)
			}
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(s.files[name]))
		}
	}))
	s.Config.ErrorLog = quiet
	s.StartTLS()
	t.Cleanup(s.Close)
	s.host = s.Listener.Addr().String()
	s.caFile = filepath.Join(writeFiles(t, files{"ca": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))}), "ca")
	for _, version := range []string{"1.2.0", "1.10.0+build", "2.0.0", "3.0.0-rc.1"} {
		s.publish(t, version)
	}
	return s
}

func (s *chartServer) list(version, url, archive string) {
	s.files["index.yaml"] += fmt.Sprintf("  - {version: %s, urls: [%q], digest: %s}\n", version, url, digest.FromString(archive).Encoded())
}

func (s *chartServer) publish(t *testing.T, version string) {
	archive := packVersion(t, version)
	s.files["sub-"+version+".tgz"] = archive
	s.list(version, "sub-"+version+".tgz", archive)

	repository, err := orasremote.NewRepository(s.host + "/team/sub")
	must(t, err)
	repository.Client = &auth.Client{Client: s.Client(), Credential: auth.StaticCredential(s.host, auth.Credential{Username: "u", Password: serverPassword})}
	layer, err := oras.PushBytes(t.Context(), repository, "application/vnd.cncf.helm.chart.content.v1.tar+gzip", []byte(archive))
	must(t, err)
	manifest, err := oras.PackManifest(t.Context(), repository, oras.PackManifestVersion1_0, "application/vnd.cncf.helm.config.v1+json",
		oras.PackManifestOptions{Layers: []ocispec.Descriptor{layer}})
	must(t, err)
	must(t, repository.Tag(t.Context(), manifest, strings.ReplaceAll(version, "+", "_")))
	s.manifests[version] = manifest.Digest.String()
}

// logIn does what `helm repo add` and `helm registry login` do.
func (s *chartServer) logIn(t *testing.T) {
	repositories := fmt.Sprintf("repositories: [{name: team, url: %s/charts/, username: u, password: %s, caFile: %q}]", s.URL, serverPassword, s.caFile)
	logins := fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, s.host, base64.StdEncoding.EncodeToString([]byte("u:"+serverPassword)))
	must(t, os.WriteFile(os.Getenv("HELM_REPOSITORY_CONFIG"), []byte(repositories), 0o600))
	must(t, os.WriteFile(os.Getenv("HELM_REGISTRY_CONFIG"), []byte(logins), 0o600))
}

func wantVersion(t *testing.T, source Source, want string) *Chart {
	t.Helper()
	c, err := Load(t.Context(), source)
	must(t, err)
	if c.Version() != want {
		t.Errorf("%s %s: got version %s, want %s", source.Chart, source.Version, c.Version(), want)
	}
	return c
}

func TestRemoteVersions(t *testing.T) {
	isolate(t)
	s := startChartServer(t)
	oci := "oci://" + s.host + "/team/sub"
	given := func(source Source) Source {
		source.Username, source.Password, source.CAFile = "u", serverPassword, s.caFile
		return source
	}
	check := func(sources ...Source) {
		for _, source := range sources {
			for version, want := range map[string]string{"": "2.0.0", "^1.1": "1.10.0+build", "1.10.0+build": "1.10.0+build", "1.2.0": "1.2.0", ">2.0.0-0": "3.0.0-rc.1"} {
				source.Version = version
				wantVersion(t, source, want)
			}
		}
	}
	check(given(Source{Chart: "sub", Repo: s.URL}), given(Source{Chart: "sub", Repo: s.URL + "/charts"}), given(Source{Chart: oci}))
	wantVersion(t, given(Source{Chart: oci + ":1.2.0"}), "1.2.0")
	wantVersion(t, given(Source{Chart: oci + "@" + s.manifests["1.2.0"]}), "1.2.0")
	wantVersion(t, given(Source{Chart: s.URL + "/charts/sub-1.2.0.tgz"}), "1.2.0")
	s.logIn(t)
	check(Source{Chart: "team/sub"}, Source{Chart: "sub", Repo: s.URL + "/charts"}, Source{Chart: oci, CAFile: s.caFile})
}

func TestTheCacheIsNeverStaleAndBridgesAnOutage(t *testing.T) {
	isolate(t)
	s := startChartServer(t)
	s.logIn(t)
	index, oci := Source{Chart: "team/sub"}, Source{Chart: "oci://" + s.host + "/team/sub", CAFile: s.caFile}
	for range 2 {
		wantVersion(t, index, "2.0.0")
		wantVersion(t, oci, "2.0.0")
	}
	if sent := s.sent.Load(); sent != 2 {
		t.Errorf("%d files were sent, want one index and one archive", sent)
	}
	s.publish(t, "2.1.0")
	for _, source := range []Source{index, oci} {
		s.down.Store(false)
		wantVersion(t, source, "2.1.0")
		s.down.Store(true)
		_, err := Load(t.Context(), source)
		wantError(t, err, "503")
		source.Version = "2.1.0"
		if source.Chart == index.Chart {
			source.Version = "v2.1.0"
		}
		if out := mustRender(t, Input{Chart: wantVersion(t, source, "2.1.0")}); len(out.Warnings) != 1 {
			t.Errorf("the warnings are %q", out.Warnings)
		}
	}
}

func TestCredentialsStayWithTheirHost(t *testing.T) {
	isolate(t)
	s := startChartServer(t)
	s.logIn(t)
	archives := files{"/4.0.0": packVersion(t, "4.0.0"), "/5.0.0": packVersion(t, "5.0.0")}
	elsewhere := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Errorf("%s was sent credentials", r.URL)
		}
		_, _ = io.WriteString(w, archives[r.URL.Path])
	}))
	defer elsewhere.Close()
	s.list("4.0.0", elsewhere.URL+"/4.0.0", archives["/4.0.0"])
	s.list("5.0.0", "moved", archives["/5.0.0"])
	s.files["moved"] = elsewhere.URL + "/5.0.0"
	s.publish(t, "6.0.0")
	s.files["index.yaml"] = strings.Replace(s.files["index.yaml"], "sub-6.0.0.tgz", "oci://"+s.host+"/team/sub", 1)
	for _, version := range []string{"4.0.0", "5.0.0", "6.0.0"} {
		wantVersion(t, Source{Chart: "team/sub", Version: version}, version)
	}
}

func TestRemoteErrors(t *testing.T) {
	isolate(t)
	s := startChartServer(t)
	withPassword, oci := "https://u:"+serverPassword+"@"+s.host+"/charts", "oci://"+s.host+"/team/sub"
	wantNeeds := map[string]remote.Setting{
		"unknown authority": remote.CAFile, "401 Unauthorized": remote.Credentials, "helm registry login": remote.Credentials, "helm repo add": remote.RepoURL,
	}
	for want, source := range map[string]Source{
		"unknown authority":               {Chart: "sub", Repo: withPassword},
		"401 Unauthorized":                {Chart: "sub", Repo: s.URL + "/charts", CAFile: s.caFile},
		"helm registry login":             {Chart: oci, CAFile: s.caFile},
		"the registry has no":             {Chart: oci, Version: "9.0.0", CAFile: s.caFile, Username: "u", Password: serverPassword},
		"helm repo add":                   {Chart: "team/sub"},
		`did you mean "sub"?`:             {Chart: "sup", Repo: withPassword, CAFile: s.caFile},
		"the newest is 3.0.0-rc.1":        {Chart: "sub", Repo: withPassword, Version: "^9", CAFile: s.caFile},
		"/charts/none.tgz: 404 Not Found": {Chart: withPassword + "/none.tgz?token=" + serverPassword, CAFile: s.caFile},
	} {
		_, err := Load(t.Context(), source)
		wantError(t, err, want)
		if strings.Contains(err.Error(), serverPassword) {
			t.Errorf("the error has the password: %v", err)
		}
		var needs remote.Setting
		if access, ok := errors.AsType[*remote.AccessError](err); ok {
			needs = access.Needs
		}
		if needs != wantNeeds[want] {
			t.Errorf("%v: it calls for setting %d, want %d", err, needs, wantNeeds[want])
		}
	}
}

func TestMissingDependenciesAreFetchedAsLocked(t *testing.T) {
	isolate(t)
	s := startChartServer(t)
	s.logIn(t)
	for _, repository := range []string{s.URL + "/charts", "oci://" + s.host + "/team"} {
		dependency := "dependencies:\n- {name: sub, repository: " + repository + ", version: '%s'}\n"
		root := writeFiles(t, files{
			"app/Chart.yaml":   chartYAML("app") + fmt.Sprintf(dependency, "^1") + "- {name: local, repository: 'file://../local', version: 1.0.0}",
			"app/Chart.lock":   fmt.Sprintf(dependency, "1.2.0"),
			"local/Chart.yaml": chartYAML("local"), "local/templates/t.yaml": "local: true",
		})
		source := Source{Chart: filepath.Join(root, "app"), CAFile: s.caFile}
		got := printed(t, mustRender(t, Input{Chart: wantVersion(t, source, "1.0.0")}))
		if entries, _ := os.ReadDir(source.Chart); len(entries) != 2 || !strings.Contains(got, "version: 1.2.0") || !strings.Contains(got, "local: true") {
			t.Errorf("the directory holds %v, and renders %q", entries, got)
		}

		must(t, os.WriteFile(filepath.Join(source.Chart, "Chart.lock"), fmt.Appendf(nil, dependency, "2.0.0"), 0o600))
		_, err := Load(t.Context(), source)
		wantError(t, err, "dependency sub", "helm dependency update")
	}
}
