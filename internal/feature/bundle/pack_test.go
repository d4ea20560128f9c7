package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/internal/testing/testsops"
)

type texts = map[string]string

const (
	chartFile = "apiVersion: v2\nname: app\nversion: 1.0.0\n"
	configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func checkout(t *testing.T, files texts) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func packed(t *testing.T, releaseFile string) *Artifact {
	t.Helper()
	artifact, err := Pack(t.Context(), releaseFile)
	must(t, err)
	return artifact
}

func contentOf(t *testing.T, artifact *Artifact) texts {
	t.Helper()
	unzipped, err := gzip.NewReader(bytes.NewReader(artifact.layer))
	must(t, err)
	content, entries := texts{}, tar.NewReader(unzipped)
	for header, err := entries.Next(); err == nil; header, err = entries.Next() {
		data, err := io.ReadAll(entries)
		must(t, err)
		content[strings.TrimPrefix(header.Name, "files/relative/")] = string(data)
	}
	return content
}

func TestPackTakesWhatIsNamedAndNothingElse(t *testing.T) {
	key := testsops.NewKey(t)
	site := filepath.Join(checkout(t, texts{"site.yaml": "image: a", "more.yaml": "releases: [{name: more, chart: 'builtin:service', values: [site.yaml]}]"}), "more.yaml")
	named := texts{
		"deploy/topoform.yaml": `include: [releases/*.yaml, '` + site + `']
environments: {edge: {values: [edge.yaml]}}
releases:
  - {name: app, chart: ../charts/app, values: [secret.yaml], setFile: [motd=motd.txt], keyFile: client.key, certFile: client.crt}`,
		"deploy/releases/extras.yaml": "releases: [{name: extras, chart: ../../overlay}]",
		"deploy/edge.yaml":            "a: b",
		"deploy/secret.yaml":          key.Encrypt(t, "secret.yaml", "password: hunter2"),
		"deploy/motd.txt":             "Hello",
		"charts/app/Chart.yaml":       chartFile + "dependencies: [{name: lib, version: 1.0.0, repository: 'file://../lib'}]",
		"charts/app/templates/a.yaml": configMap + `# {{ required "it is packed" (.Files.Get ".htaccess") }}`,
		"charts/app/.htaccess":        "Deny",
		"charts/app/.helmignore":      "*.log",
		"charts/lib/Chart.yaml":       strings.Replace(chartFile, "app", "lib", 1),
		"overlay/kustomization.yaml":  "resources: [../base]\nconfigMapGenerator: [{name: g, envs: [.env]}]",
		"overlay/.env":                "A=b",
		"base/kustomization.yaml":     "resources: [a.yaml]",
		"base/a.yaml":                 configMap,
	}
	all := texts{
		"deploy/client.key": "key", "deploy/client.crt": "certificate", "deploy/keys.txt": key.Identity, "deploy/golden/a.yaml": configMap, ".git/config": "x",
		"charts/app/.git/config": "x", "charts/app/.env": "TOKEN=x", "charts/app/keys.txt": "# created\n" + key.Identity,
		"charts/app/build.log": "x", "base/unused.yaml": "x",
	}
	maps.Copy(all, named)

	dir := checkout(t, all)
	artifact := packed(t, filepath.Join(dir, "deploy/topoform.yaml"))
	want, got := maps.Clone(named), contentOf(t, artifact)
	want["deploy/topoform.lock"] = got["deploy/topoform.lock"]
	for _, name := range []string{site, filepath.Join(filepath.Dir(site), "site.yaml")} {
		data, err := os.ReadFile(name)
		must(t, err)
		want["files/absolute"+name] = string(data)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if len(artifact.Warnings) != 1 || !strings.Contains(artifact.Warnings[0], "keys.txt is a private key") {
		t.Errorf("the warnings are %q", artifact.Warnings)
	}

	// Another checkout, with a link in place of a file, packed from another directory.
	other := checkout(t, all)
	must(t, os.Rename(filepath.Join(other, "deploy/motd.txt"), filepath.Join(other, "motd")))
	must(t, os.Symlink("../motd", filepath.Join(other, "deploy/motd.txt")))
	t.Chdir(filepath.Join(other, "deploy"))
	if again := packed(t, "topoform.yaml"); again.Digest() != artifact.Digest() {
		t.Errorf("another checkout gives another bundle: %s", cmp.Diff(got, contentOf(t, again)))
	}

	must(t, os.RemoveAll(dir))
	must(t, os.RemoveAll(filepath.Dir(site)))
	parsed, err := Parse(artifact.Bytes())
	must(t, err)
	must(t, parsed.Check(t.Context()))
	if parsed.Digest() != artifact.Digest() {
		t.Error("the digest has not survived")
	}
	_, err = Parse(slices.Concat(artifact.Bytes(), []byte("x")))
	wantError(t, err, "damaged")
}

func TestPackKeepsWhatAChartReadsWithGlob(t *testing.T) {
	files := texts{
		"topoform.yaml":        "releases: [{name: app, chart: ./app}]",
		"app/Chart.yaml":       chartFile,
		"app/templates/a.yaml": configMap + `# {{ len (.Files.Glob "config/*") }}`,
		"app/config/.htaccess": "Deny",
		"app/other/.env":       "TOKEN=x",
	}
	got := contentOf(t, packed(t, filepath.Join(checkout(t, files), "topoform.yaml")))
	if got["app/config/.htaccess"] == "" || got["app/other/.env"] != "" {
		t.Errorf("the bundle has %q", slices.Sorted(maps.Keys(got)))
	}

	files["app/config/tls.key"] = "-----BEGIN PRIVATE KEY-----"
	_, err := Pack(t.Context(), filepath.Join(checkout(t, files), "topoform.yaml"))
	wantError(t, err, "tls.key is a private key that a template reads with Glob")
}
