package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/opencontainers/go-digest"
)

// project is a directory with a release file, on a workstation.
type project struct {
	workstation
	dir string
	env []string
}

func newProject(t *testing.T) project {
	return project{workstation: newWorkstation(t), dir: t.TempDir()}
}

// elsewhere is the same project on a machine with an empty cache.
func (p project) elsewhere() project { return project{workstation: newWorkstation(p.t), dir: p.dir} }

func (p project) write(name, text string) {
	p.t.Helper()
	path := filepath.Join(p.dir, name)
	_ = os.MkdirAll(filepath.Dir(path), 0o700) // The write reports it.
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		p.t.Fatal(err)
	}
}

func (p project) read(name string) string {
	p.t.Helper()
	data, err := os.ReadFile(filepath.Join(p.dir, name))
	if err != nil {
		p.t.Fatal(err)
	}
	return string(data)
}

// exits runs topoform, and checks its status and that its output has each of the texts.
func (p project) exits(status int, line string, texts ...string) string {
	p.t.Helper()
	command := exec.CommandContext(p.t.Context(), "topoform", strings.Fields(line)...)
	command.Dir, command.Env = p.dir, append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.home, "TMPDIR=" + p.home}, p.env...)
	output, _ := command.CombinedOutput()
	lacks := func(text string) bool { return !strings.Contains(string(output), text) }
	if got := command.ProcessState.ExitCode(); got != status || slices.ContainsFunc(texts, lacks) {
		p.t.Fatalf("topoform %s: got status %d, want %d and %q:\n%s", line, got, status, texts, output)
	}
	return string(output)
}

// chartRepository is an HTTP repository of the chart app, which prints its version in a ConfigMap.
type chartRepository struct {
	t   *testing.T
	url string

	mutex    sync.Mutex
	files    map[string][]byte
	requests int
}

func newChartRepository(t *testing.T, versions ...string) *chartRepository {
	r := &chartRepository{t: t, files: map[string][]byte{}}
	r.url = listen(t, plainHTTP, func(w http.ResponseWriter, request *http.Request) {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.requests++
		serveFiles(r.files)(w, request)
	}).URL
	for _, version := range versions {
		r.publish(version, "")
	}
	return r
}

func (r *chartRepository) publish(version, comment string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.files["/"+version] = archiveOf(r.t, version,
		"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }} }\ndata:\n  rendered: {{ .Chart.Version }} #"+comment)
	var entries [][3]string
	for path, data := range r.files {
		if path != "/index.yaml" {
			entries = append(entries, [3]string{path[1:], path[1:], digest.FromBytes(data).Encoded()})
		}
	}
	r.files["/index.yaml"] = indexOf(entries...)
}

func (r *chartRepository) served() int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.requests
}

func TestLockPromotesOneEnvironmentAtATime(t *testing.T) {
	repository, p := newChartRepository(t, "1.0.0"), newProject(t)
	file := `environments: {edge: {}, prod: {}}
defaults: {chart: app, repo: ` + repository.url + `, version: ^1}
releases: [{name: web, labels: {tier: app}}, {name: db}]
`
	p.write("topoform.yaml", file)
	p.exits(0, "lock -c topoform.yaml", "release web in prod: app pinned at 1.0.0")
	first := p.read("topoform.lock")
	repository.publish("1.1.0", "")
	repository.publish("2.0.0", "")

	before := repository.served()
	p.exits(0, "render -c topoform.yaml -e prod web", "rendered: 1.0.0")
	p.exits(0, "lock -c topoform.yaml", "is up to date")
	if repository.served() != before || p.read("topoform.lock") != first {
		t.Error("with a lock and a cache, the server was asked or the lock has changed")
	}
	p.elsewhere().exits(0, "render -c topoform.yaml -e prod web", "rendered: 1.0.0")
	p.exits(0, "render -c topoform.yaml -e prod web --version 2.0.0", "rendered: 2.0.0")
	p.exits(0, "lock -c topoform.yaml --outdated -e prod web -o json", `"locked": "1.0.0"`, `"allowed": "1.1.0"`, `"newest": "2.0.0"`)

	p.exits(0, "lock -c topoform.yaml --update -e edge -l tier=app", "release web in edge: app 1.0.0 -> 1.1.0")
	for selection, version := range map[string]string{"edge web": "1.1.0", "edge db": "1.0.0", "prod web": "1.0.0"} {
		p.exits(0, "render -c topoform.yaml -e "+selection, "rendered: "+version)
	}

	// A pin outlives a change of range that still allows it.
	p.write("topoform.yaml", strings.Replace(file, "^1", "'>=1.1'", 1))
	p.exits(2, "render -c topoform.yaml -e edge", "does not fit", "asks for app >=1.1", "locked for app ^1", "topoform lock")
	p.exits(0, "lock -c topoform.yaml", "web in edge: app stays at 1.1.0", "web in prod: app 1.0.0 -> 2.0.0")

	repository.publish("1.1.0", "replaced")
	p.elsewhere().exits(2, "render -c topoform.yaml -e edge web", "archive 1.1.0 has the digest", "but the lock has")
}

func TestLockGivesOneEnvironmentThePinsOfAnother(t *testing.T) {
	repository, p := newChartRepository(t, "1.0.0"), newProject(t)
	p.write("chart/Chart.yaml", "{apiVersion: v2, name: umbrella, version: 0.1.0, dependencies: [{name: app, version: ^1, repository: '"+repository.url+"'}]}")
	p.write("topoform.yaml", `environments: {staging: {}, prod: {}, edge: {}}
defaults: {chart: app, repo: `+repository.url+`}
releases:
  - {name: web, environments: {edge: {version: 1.0.0}}}
  - {name: umbrella, chart: ./chart}
  - {name: audit, only: [prod]}
`)
	const promote = "lock -c topoform.yaml --from staging "
	p.exits(2, promote+"-e prod web", "release web in prod: it has no pin in staging")
	p.exits(0, "lock -c topoform.yaml")
	repository.publish("1.1.0", "")
	p.exits(0, "lock -c topoform.yaml --update -e staging")
	repository.publish("1.2.0", "")

	before := p.read("topoform.lock")
	p.exits(2, promote+"-e prod -e edge", "release web in edge: it asks for app 1.0.0", "staging has: app 1.1.0")
	p.exits(2, promote+"-e prod audit", "audit is not in environment staging")
	p.exits(2, promote+"web", "with -e")
	p.exits(2, "lock -c topoform.yaml --from stagin -e prod", `did you mean "staging"`)
	if p.read("topoform.lock") != before {
		t.Error("a promotion that was refused has changed the lock")
	}

	p.exits(0, promote+"-e prod web", "release web in prod: app 1.0.0 -> 1.1.0")
	p.exits(0, "render -c topoform.yaml -e prod umbrella", "rendered: 1.0.0")
	p.exits(0, promote+"-e prod")
	for selection, version := range map[string]string{"prod web": "1.1.0", "prod umbrella": "1.1.0", "prod audit": "1.0.0", "edge umbrella": "1.0.0"} {
		p.exits(0, "render -c topoform.yaml -e "+selection, "rendered: "+version)
	}
}

func TestLockOutlivesANamesake(t *testing.T) {
	repository, p := newChartRepository(t, "1.0.0"), newProject(t)
	alone := "defaults: {chart: app, repo: " + repository.url + "}\nreleases:\n- {name: web, namespace: a}\n"
	for _, file := range []string{alone, alone + "- {name: web, namespace: b}\n", alone} {
		p.write("topoform.yaml", file)
		p.exits(0, "lock -c topoform.yaml")
		p.exits(0, "render -c topoform.yaml a/web", "rendered: 1.0.0")
		repository.publish("2.0.0", "")
	}
}

func TestLockFollowsTheQueryOfAURL(t *testing.T) {
	p, archives := newProject(t), newChartRepository(t, "1.0.0", "2.0.0").files
	server := listen(t, plainHTTP, func(w http.ResponseWriter, request *http.Request) {
		_, _ = w.Write(archives["/"+request.URL.Query().Get("ref")]) // The client reports it.
	})
	p.write("topoform.yaml", "releases: [{name: web, chart: '"+server.URL+"/app.tgz?ref=1.0.0'}]")
	p.exits(0, "lock -c topoform.yaml")
	p.write("topoform.yaml", "releases: [{name: web, chart: '"+server.URL+"/app.tgz?ref=2.0.0'}]")
	p.exits(2, "render -c topoform.yaml", "does not fit")
	// These get as far as the cluster.
	for _, command := range []string{"rollback", "history", "delete"} {
		p.exits(2, command+" web -c topoform.yaml", "no cluster is configured")
	}
	p.exits(0, "lock -c topoform.yaml")
	p.exits(0, "render -c topoform.yaml", "rendered: 2.0.0")
}

func TestLockPinsTheDependenciesOfADirectory(t *testing.T) {
	repository, p := newChartRepository(t, "1.0.0"), newProject(t)
	chart := "{apiVersion: v2, name: umbrella, version: 0.1.0, dependencies: [{name: app, version: '%s', repository: '" + repository.url + "'}]}"
	p.write("chart/Chart.yaml", fmt.Sprintf(chart, "^1"))
	p.write("topoform.yaml", "releases: [{name: web, chart: ./chart}]")
	p.exits(2, "render -c topoform.yaml", "topoform lock")
	p.exits(0, "lock -c topoform.yaml", "app pinned at 1.0.0")
	repository.publish("1.1.0", "")
	p.elsewhere().exits(0, "render -c topoform.yaml", "rendered: 1.0.0")
	p.exits(0, "lock -c topoform.yaml --outdated", "1.1.0")
	p.exits(0, "lock -c topoform.yaml --update", "1.0.0 -> 1.1.0")
	p.exits(0, "render -c topoform.yaml", "rendered: 1.1.0")

	p.write("chart/Chart.yaml", fmt.Sprintf(chart, "1.0.0"))
	p.exits(2, "render -c topoform.yaml", `no pin for its version "1.0.0"`)
}

func TestLockPinsChartsInRegistriesAndAtURLs(t *testing.T) {
	charts, p := newChartRegistry(t), newProject(t)
	charts.push("1.0.0", "1.0.0")
	charts.push("edge", "1.0.0")
	address, repository := ociAddress(listen(t, plainHTTP, charts.ServeHTTP)), newChartRepository(t, "1.0.0")
	p.write("topoform.yaml", fmt.Sprintf(`defaults: {plainHTTP: true}
releases: [{name: newest, chart: '%s'}, {name: tagged, chart: '%[1]s:edge'}, {name: url, chart: '%s/1.0.0?token=hunter2'}]`, address, repository.url))
	p.exits(0, "lock -c topoform.yaml")
	p.exits(0, "render -c topoform.yaml")
	if strings.Contains(p.read("topoform.lock"), "hunter2") {
		t.Error("the lock has a credential")
	}
	charts.push("1.1.0", "1.1.0")
	charts.push("edge", "1.1.0")
	repository.publish("1.0.0", "replaced")

	p.elsewhere().exits(0, "render -c topoform.yaml newest", "rendered: 1.0.0")
	for _, name := range []string{"tagged", "url"} {
		p.exits(0, "render -c topoform.yaml "+name, "rendered: 1.0.0")
		p.elsewhere().exits(2, "render -c topoform.yaml "+name, "but the lock has")
	}
	p.exits(0, "lock -c topoform.yaml --outdated", "newest", "1.1.0")
	p.exits(0, "lock -c topoform.yaml --update tagged", "edge was replaced on its server")
}

func TestLockServesEachFileOfItsDirectory(t *testing.T) {
	repository, p := newChartRepository(t, "1.0.0"), newProject(t)
	for _, name := range []string{"a.yaml", "b.yaml"} {
		p.write(name, "releases: [{name: web, chart: app, repo: '"+repository.url+"'}]")
	}
	p.exits(0, "lock -c a.yaml")
	repository.publish("2.0.0", "")
	p.exits(2, "render -c b.yaml", "no pin for release web")
	p.exits(0, "lock -c b.yaml")
	p.exits(0, "render -c b.yaml", "rendered: 2.0.0")
	if err := os.Rename(filepath.Join(p.dir, "a.yaml"), filepath.Join(p.dir, "c.yaml")); err != nil {
		t.Fatal(err)
	}
	p.exits(0, "render -c c.yaml", "rendered: 1.0.0")

	lock := p.read("topoform.lock")
	for text, want := range map[string]string{
		"": "format", "<<<<<<< ours\n" + lock: "version control", "format: 2\nnew: key": "upgrade topoform",
		strings.ReplaceAll(lock, "sha256:", "sha256:0"): "the digest of app", strings.ReplaceAll(lock, "digest:", "digets:"): "digets",
	} {
		p.write("topoform.lock", text)
		p.exits(2, "render -c b.yaml", want)
	}
}

func TestLockReadsARepositorysIndexOnce(t *testing.T) {
	repository, p := newChartRepository(t, "1.0.0", "2.0.0", "3.0.0"), newProject(t)
	p.write("topoform.yaml", `defaults: {chart: app, repo: `+repository.url+`}
releases: [{name: a, version: ^1}, {name: b, version: ^2}, {name: c, version: ^3}]
`)
	p.exits(0, "lock -c topoform.yaml", "a: app pinned at 1.0.0", "b: app pinned at 2.0.0", "c: app pinned at 3.0.0")
	if got := repository.served(); got != 4 {
		t.Errorf("got %d requests, want one for the index and one for each of three archives", got)
	}
}
