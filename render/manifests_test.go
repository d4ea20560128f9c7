package render

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/internal/testing/testsops"
	"github.com/topoform/topoform/topology"
)

func manifestOf(name, value string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\ndata:\n  key: " + value + "\n"
}

// keysOf renders a directory, and returns data.key of each object by its name.
func keysOf(t *testing.T, dir string, in Input) (map[string]string, error) {
	t.Helper()
	var err error
	in.Chart, err = Load(t.Context(), Source{Chart: dir})
	if err != nil {
		return nil, err
	}
	in.Name = "app"
	out, err := Render(t.Context(), in)
	if err != nil {
		return nil, err
	}
	objects, err := out.Objects()
	keys := map[string]string{}
	for _, object := range objects {
		data, _ := object.Object["data"].(map[string]any)
		keys[object.GetName()] = fmt.Sprint(data["key"])
	}
	return keys, err
}

func wantKeys(t *testing.T, dir string, in Input, want map[string]string) {
	t.Helper()
	got, err := keysOf(t, dir, in)
	must(t, err)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestManifestsAreTextUnlessNamedAsTemplates(t *testing.T) {
	facts, err := topology.Load("HighlyAvailable", "1.33")
	must(t, err)
	values, err := ReadValues(ValueSources{
		Set: []string{"color=red"}, EnvironmentName: "prod", EnvironmentLayers: []Layer{{Inline: map[string]any{"site": "north"}}},
	})
	must(t, err)
	dir := writeFiles(t, files{
		"alert.yaml":           manifestOf("alert", `"{{ $labels.pod }} <no value>"`),
		"_under.yml":           "\ufeff" + strings.ReplaceAll(manifestOf("windows", "crlf"), "\n", "\r\n"),
		"values.yaml":          manifestOf("values", "no name is special"),
		"deep/er/two.json":     `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"data":{"key":"\ud83d\ude00\/"}} {"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"b"},"data":{"key":"2"}}`,
		"carrier.yaml":         manifestOf("carrier", "|-\n    sops:\n      mac: ENC[AES256_GCM,data:x]"),
		"_helpers.gotmpl":      `{{ define "who" }}{{ .Release.Name }}{{ end }}`,
		"topology.yaml.gotmpl": manifestOf("all", `{{ include "who" . }} {{ .Values.color }} {{ .Capabilities.KubeVersion.Minor }} {{ .Topology.workers.mode }} {{ .Environment.Name }} {{ .Environment.Values.site }}`),
		"large.yaml":           "# " + strings.Repeat("x", 6<<20),
		"README.md":            "# Notes", "LICENSE": "Free", ".hidden/x.yaml": "[", "setup.sh": "exit", ".helmignore": "*.sh",
	})
	wantKeys(t, dir, Input{Values: values, Environment: Environment{Facts: facts, KubeVersion: "1.33"}}, map[string]string{
		"alert": "{{ $labels.pod }} <no value>", "windows": "crlf", "values": "no name is special", "a": "😀/", "b": "2",
		"carrier": "sops:\n  mac: ENC[AES256_GCM,data:x]", "all": "app red 33 HighlyAvailable prod north",
	})
}

func TestManifestsTellWhichFactsTheyRead(t *testing.T) {
	for text, want := range map[string]topology.Need{
		"{{ .Values.a }}": topology.NeedNothing, "{{ .Topology.workers.replicas }}": topology.NeedShape,
	} {
		chart, err := Load(t.Context(), Source{Chart: writeFiles(t, files{"a.yaml.gotmpl": manifestOf("a", text), "b.yaml": "# {{ .Topology }}"})})
		must(t, err)
		if got := Needs(chart, nil); got != want {
			t.Errorf("%s needs %v, want %v", text, got, want)
		}
		var digests []string
		for _, profile := range []string{"SingleReplica", "HighlyAvailable"} {
			facts, err := topology.Load(profile, "")
			must(t, err)
			digest, err := ComputedDigest(t.Context(), Input{Chart: chart, Name: "app", Environment: Environment{Facts: facts}})
			must(t, err)
			digests = append(digests, digest)
		}
		if differ := digests[0] != digests[1]; differ != (want > topology.NeedNothing) {
			t.Errorf("%s: the digests of two topologies differ: %t", text, differ)
		}
	}
}

func TestEncryptedManifests(t *testing.T) {
	key := testsops.NewKey(t)
	onlyData := []string{"--encrypted-regex", "^data$"}
	encrypted := key.Encrypt(t, "a.yaml", manifestOf("a", "hunter2-a")+"---\n"+manifestOf("b", "hunter2-b"), onlyData...)
	inJSON := key.Encrypt(t, "c.json", `{"kind": "ConfigMap", "apiVersion": "v1", "metadata": {"name": "c"}, "data": {"key": "hunter2-c"}}`, onlyData...)
	redacted, err := ReadValues(ValueSources{Redact: true})
	must(t, err)

	for _, extra := range []files{{}, {"kustomization.yaml": "resources: [a.yaml, c.json]"}} {
		extra["a.yaml"], extra["c.json"] = encrypted, inJSON
		dir := writeFiles(t, extra)
		testsops.NewKey(t).Use(t)
		_, err = keysOf(t, dir, Input{})
		wantError(t, err, "decrypting", "a.yaml")
		keys, err := keysOf(t, dir, Input{Values: redacted})
		must(t, err)
		if !strings.HasPrefix(keys["b"], "redacted") {
			t.Errorf("with no key, the value is %q", keys["b"])
		}

		key.Use(t)
		wantKeys(t, dir, Input{}, map[string]string{"a": "hunter2-a", "b": "hunter2-b", "c": "hunter2-c"})
		chart, err := Load(t.Context(), Source{Chart: dir})
		must(t, err)
		if secrets := mustRender(t, Input{Chart: chart}).Secrets; !slices.Contains(secrets, "hunter2-b") {
			t.Errorf("what is to be masked is %q", secrets)
		}
	}

	copied, _, _ := strings.Cut(encrypted, "\nsops:")
	for want, content := range map[string]files{
		"has ciphertext in data.key": {"a.yaml": copied},
		"has ciphertext in data.b":   {"b": copied, "kustomization.yaml": "secretGenerator: [{name: a, files: [b]}]"},
		"--encrypted-regex":          {"a.yaml": key.Encrypt(t, "a.yaml", manifestOf("a", "b"))},
		"cannot be encrypted":        {"a.yaml.gotmpl": encrypted},
	} {
		_, err := keysOf(t, writeFiles(t, content), Input{})
		wantError(t, err, want)
	}
}

func TestDirectoriesThatAreNotManifests(t *testing.T) {
	good := manifestOf("a", "b")
	for want, content := range map[string]files{
		"it has chart.yaml and no Chart.yaml": {"chart.yaml": chartYAML("x"), "kustomization.yaml": "resources: []"},
		"it has templates/ and no Chart.yaml": {"Chrat.yaml": chartYAML("x"), "templates/a.yaml": good},
		"holds no manifests":                  {"README.md": "x"},
		"holds no objects":                    {"a.yaml": "# Nothing\n---\n"},
		"config.yaml: a document has no":      {"a.yaml": good, "config.yaml": "replicas: 3"},
		"b.yam: a manifest is named":          {"a.yaml": good, "b.yam": good},
		"b.json: it is not valid JSON":        {"b.json": "{"},
		"sub/Chart.yaml: a chart cannot":      {"a.yaml": good, "sub/Chart.yaml": chartYAML("x")},
		"a kustomization cannot be among":     {"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": good},
		"a kustomization cannot be a templ":   {"kustomization.yaml.gotmpl": "resources: [a.yaml]", "a.yaml": good},
	} {
		_, err := keysOf(t, writeFiles(t, content), Input{})
		wantError(t, err, want)
	}
}

func overlayAndBase() files {
	return files{
		"base/kustomization.yaml":   "resources: [a file.yaml, t.yaml.gotmpl]",
		"base/a file.yaml":          manifestOf("a", `"{{ text }}"`) + "---\n" + manifestOf("b", "old") + "---\n" + manifestOf("c", "old"),
		"base/t.yaml.gotmpl":        manifestOf("t", "{{ .Values.color }}"),
		"base/unused.yaml":          "[",
		"shared/kustomization.yaml": "resources: [patch.yaml]",
		"shared/patch.yaml":         "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: p}\npath: c.yaml\n",
		"overlay/c.yaml":            manifestOf("c", "transformed"),
		"overlay/b.yaml.gotmpl":     manifestOf("b", "{{ .Release.Name }}"),
		"overlay/logo@2x.png":       "picture",
		"overlay/kustomization.yaml": `namePrefix: p-
resources: [../base]
patches: [{path: b.yaml.gotmpl}]
transformers: [../shared]
configMapGenerator: [{name: g, files: [key=logo@2x.png], options: {disableNameSuffixHash: true}}]`,
	}
}

func TestKustomization(t *testing.T) {
	dir := filepath.Join(writeFiles(t, overlayAndBase()), "overlay")
	wantKeys(t, dir, Input{Values: set(t, "color=red")}, map[string]string{
		"p-a": "{{ text }}", "p-b": "app", "p-c": "transformed", "p-t": "red", "p-g": "picture",
	})

	embedded := fstest.MapFS{}
	for name, text := range overlayAndBase() {
		embedded[name] = &fstest.MapFile{Data: []byte(text)}
	}
	chart, err := LoadFS(t.Context(), embedded, Source{Chart: "overlay"})
	must(t, err)
	for _, color := range []string{"green", "blue"} {
		if text := printed(t, mustRender(t, Input{Chart: chart, Values: set(t, "color="+color)})); !strings.Contains(text, "key: "+color) {
			t.Errorf("the build lacks %s:\n%s", color, text)
		}
	}
	if !slices.Contains(chart.Paths(), "base/a file.yaml") {
		t.Errorf("the paths lack the base: %q", chart.Paths())
	}

	for name, counts := range map[string]bool{"base/unused.yaml": false, "base/a file.yaml": true} {
		before, err := Load(t.Context(), Source{Chart: dir})
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, "..", name), []byte(manifestOf("a", "new")), 0o600))
		after, err := Load(t.Context(), Source{Chart: dir})
		must(t, err)
		if changed := before.Digest() != after.Digest(); changed != counts {
			t.Errorf("an edit of %s changes the digest: %t", name, changed)
		}
	}
}

func TestKustomizationFetchesAndRunsNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was requested", r.URL) }))
	defer server.Close()
	url := server.URL + "/a/b.yaml"
	transformer := "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: p}\npath: "
	for kustomization, want := range map[string]string{
		"resources: [" + url + "]":                                     "is remote",
		"components: ['file:///nowhere/repo']":                         "is remote",
		"patches: [{path: " + url + "}]":                               "is remote",
		"configMapGenerator: [{name: a, files: [k=" + url + "]}]":      "is remote",
		"transformers: [fetch.yaml]":                                   "is remote",
		"transformers: [patched]":                                      "is remote",
		"transformers: [late.yaml.gotmpl]":                             "cannot be a template",
		"generators: [exec.yaml]":                                      "is a plugin",
		"helmCharts: [{name: a}]":                                      "would run Helm",
		"configMapGenerator: [{name: a, files: [../outside]}]":         "is outside",
		"resources: [absent.yaml]":                                     "no such file",
		"resources: [.]":                                               "cycle",
		"resource: [a.yaml]":                                           "unknown field",
		"secretGenerator: [{name: a, literals: [hunter2hunter2]}]":     "literal",
		"patches: [{patch: \"stringData:\\n  a: hunter2hunter2\\n\"}]": "patch",
	} {
		_, err := keysOf(t, writeFiles(t, files{
			"kustomization.yaml": kustomization, "fetch.yaml": transformer + url, "late.yaml.gotmpl": transformer + "{{ .Values.path }}",
			"exec.yaml":                  "apiVersion: example.com/v1\nkind: Tool\nmetadata: {name: t}",
			"patched/p.yaml":             strings.Replace(transformer, "name: p", "name: p, annotations: {config.kubernetes.io/local-config: 'true'}", 1) + "local.yaml",
			"patched/kustomization.yaml": "resources: [p.yaml]\npatches: [{target: {name: p}, patch: '[{\"op\": \"replace\", \"path\": \"/path\", \"value\": \"" + url + "\"}]'}]",
		}), Input{})
		wantError(t, err, want)
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error quotes a secret: %v", err)
		}
	}
}
