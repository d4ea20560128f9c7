package render

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/internal/testing/testsops"
)

func TestEncryptedFilesAreReadWhereverValuesAre(t *testing.T) {
	key := testsops.NewKey(t)
	key.Use(t)
	content := files{
		"values":          key.Encrypt(t, "v.yaml", "db: {password: from-values, port: 5432, tls: true}\nhost_unencrypted: open"),
		"whole.enc":       key.Encrypt(t, "whole.enc", "token: from-a-blob"),
		"tls.key":         key.Encrypt(t, "tls.key", "from-set-file\n"),
		"prod.json":       key.Encrypt(t, "prod.json", `{"apiKey": "from-environment"}`),
		"web.yaml.gotmpl": "key: {{ .Environment.Values.apiKey }}",
	}
	values, err := readFrom(t, content, ValueSources{
		Layers: []Layer{{File: "values"}, {File: "whole.enc"}, {File: "web.yaml.gotmpl"}}, SetFile: []string{"tls=tls.key"},
		EnvironmentName: "prod", EnvironmentLayers: []Layer{{File: "prod.json"}},
	})
	must(t, err)
	out := mustRender(t, Input{Chart: oneTemplate(t, ""), Values: values})
	want := map[string]any{
		"db": map[string]any{"password": "from-values", "port": 5432.0, "tls": true}, "host_unencrypted": "open",
		"token": "from-a-blob", "key": "from-environment", "tls": "from-set-file\n",
	}
	if diff := cmp.Diff(want, out.UserValues); diff != "" {
		t.Error(diff)
	}
	if want := []string{"5432", "from-a-blob", "from-environment", "from-set-file\n", "from-values"}; !slices.Equal(out.Secrets, want) {
		t.Errorf("the secrets are %q, want %q", out.Secrets, want)
	}
}

func TestErrorsHideWhatWasDecrypted(t *testing.T) {
	key := testsops.NewKey(t)
	key.Use(t)
	values := valuesFrom(t, "v.yaml", key.Encrypt(t, "v.yaml", "greeting: Open-Sesame"))
	const object = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {a: {{ .Values.greeting }} }"
	for name, in := range map[string]Input{
		"fail":          {Chart: oneTemplate(t, `{{ fail (print "got " .Values.greeting " " (b64enc .Values.greeting)) }}`)},
		"post-renderer": {Chart: oneTemplate(t, object), PostRenderer: PostRenderer{Command: "sh", Args: []string{"-c", "cat >&2; exit 1"}}},
	} {
		in.Name, in.Values = "app", values
		_, err := Render(t.Context(), in)
		wantError(t, err, "***")
		if strings.Contains(err.Error(), "Sesame") || strings.Contains(err.Error(), "T3Blbi") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestCiphertextIsNeverRendered(t *testing.T) {
	key := testsops.NewKey(t)
	key.Use(t)
	encrypted := key.Encrypt(t, "v.yaml", "db: {password: hunter2}")
	bare, _, _ := strings.Cut(encrypted, "sops:")
	render := func(chart *Chart, values *Values) error {
		_, err := Render(t.Context(), Input{Name: "app", Chart: chart, Values: values})
		return err
	}
	empty := oneTemplate(t, "")
	wantError(t, render(empty, valuesFrom(t, "v.yaml", bare)), "db.password is SOPS ciphertext")
	wantError(t, render(loadChart(t, files{valuesFile: encrypted}), nil), "demo/values.yaml is encrypted")
	_, err := readFrom(t, files{"v.gotmpl": encrypted}, ValueSources{Layers: []Layer{{File: "v.gotmpl"}}})
	wantError(t, err, "cannot be a template")

	// A resource that a controller decrypts passes as it is.
	must(t, render(empty, valuesFrom(t, "v.yaml", "resource:\n  "+strings.ReplaceAll(encrypted, "\n", "\n  "))))
}

func TestRedactedValuesPassTheSchemaWithNoKey(t *testing.T) {
	content := files{"v.yaml": testsops.NewKey(t).Encrypt(t, "v.yaml", "url: https://example.com\nport: 8443\nsize_unencrypted: 3")}
	testsops.Key{}.Use(t)
	chart := func(largest string) *Chart {
		return loadChart(t, files{"values.schema.json": `{"properties": {"url": {"pattern": "^https"}, "port": {"minimum": 1024},
			"size_unencrypted": {"maximum": ` + largest + `}}}`})
	}
	sources := ValueSources{Layers: []Layer{{File: "v.yaml"}}}
	_, err := readFrom(t, content, sources)
	wantError(t, err, "decrypting v.yaml", "no age key")

	sources.Redact = true
	values, err := readFrom(t, content, sources)
	must(t, err)
	mustRender(t, Input{Chart: chart("3"), Values: values})
	_, err = Render(t.Context(), Input{Name: "app", Chart: chart("2"), Values: values})
	wantError(t, err, "size_unencrypted")
}

func TestABundleReadsOnlyTheVariablesThatItMay(t *testing.T) {
	t.Setenv("APP_A", "a")
	t.Setenv("OTHER", "b")
	read := func(text string) (*Values, error) {
		return readFrom(t, files{"v.gotmpl": text}, ValueSources{Layers: []Layer{{File: "v.gotmpl"}}, Bundle: &Bundle{Variables: []string{"APP_*"}}})
	}
	_, err := read(`a: {{ env "OTHER" }}`)
	wantError(t, err, "environment variable OTHER")
	values, err := read(`a: "{{ range list "APP_A" "OTHER" }}{{ env . }}{{ end }}"`)
	must(t, err)
	if got := mustRender(t, Input{Chart: oneTemplate(t, ""), Values: values}).UserValues["a"]; got != "a" {
		t.Errorf("computed names give %q", got)
	}
}
