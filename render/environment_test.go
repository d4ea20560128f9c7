package render

import (
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/topology"
)

func readFrom(tb testing.TB, content files, sources ValueSources) (*Values, error) {
	tb.Helper()
	fsys := fstest.MapFS{}
	for name, text := range content {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return ReadValuesFS(fsys, sources)
}

func TestTemplatesOfValuesReadTheEnvironment(t *testing.T) {
	content := files{
		"prod.yaml":        "domain: example.com\nlimits: {bytes: 10000000, pods: 1}",
		"more.yaml.gotmpl": "host: {{ .Environment.Name }}.{{ .Environment.Values.domain }}\nreplicas: {{ .Topology.workers.replicas }}",
		"web.yaml.gotmpl":  `{{ with .Environment.Values }}got: {{ .host }} {{ .limits.bytes }} {{ eq .limits.pods 3 }} {{ .replicas }}{{ end }}`,
	}
	sources := ValueSources{
		Layers: []Layer{{File: "web.yaml.gotmpl"}}, EnvironmentName: "prod",
		EnvironmentLayers: []Layer{{File: "prod.yaml"}, {Inline: map[string]any{"limits": map[string]any{"pods": 3}}}, {File: "more.yaml.gotmpl"}},
	}
	values, err := readFrom(t, content, sources)
	must(t, err)
	chart := oneTemplate(t, "")
	out := mustRender(t, Input{Chart: chart, Values: values, Environment: profile(t, "HighlyAvailable")})
	if diff := cmp.Diff(map[string]any{"got": "prod.example.com 10000000 true 2"}, out.UserValues); diff != "" {
		t.Error(diff)
	}
	if need := Needs(chart, values); need != topology.NeedShape {
		t.Errorf("the environment's template needs %v", need)
	}

	renamed, fewer := sources, sources
	renamed.EnvironmentName, fewer.EnvironmentLayers = "edge", sources.EnvironmentLayers[:1]
	for _, other := range []ValueSources{renamed, fewer} {
		changed, err := readFrom(t, content, other)
		must(t, err)
		if changed.Digest() == values.Digest() {
			t.Errorf("the digest is the same for %+v", other)
		}
	}
}

func TestWithNoEnvironmentItsNameAndValuesAreEmpty(t *testing.T) {
	chart := oneTemplate(t, "")
	out := mustRender(t, Input{Chart: chart, Values: valuesFrom(t, "v.gotmpl", `got: "{{ .Environment.Name }}/{{ len .Environment.Values }}"`)})
	if got := out.UserValues["got"]; got != "/0" {
		t.Errorf("got %q", got)
	}
	_, err := Render(t.Context(), Input{Name: "app", Chart: chart, Values: valuesFrom(t, "v.gotmpl", "a: {{ .Environment.Values.domain }}")})
	wantError(t, err, "v.gotmpl:1", `no key "domain"`)
}

func TestComputedDigestCoversOnlyWhatIsReadOfTheEnvironment(t *testing.T) {
	manifests, err := Load(t.Context(), Source{Chart: writeFiles(t, files{"a.yaml.gotmpl": manifestOf("a", "{{ .Environment.Name }}")})})
	must(t, err)
	digest := func(chart *Chart, name, site string) string {
		values, err := readFrom(t, files{"v.gotmpl": "a: {{ .Environment.Values.site }}"}, ValueSources{
			Layers: []Layer{{File: "v.gotmpl"}}, EnvironmentName: name,
			EnvironmentLayers: []Layer{{Inline: map[string]any{"site": site, "unread": name}}},
		})
		must(t, err)
		sum, err := ComputedDigest(t.Context(), Input{Chart: chart, Name: "app", Values: values})
		must(t, err)
		return sum
	}
	chart := oneTemplate(t, "")
	if digest(chart, "edge", "north") != digest(chart, "prod", "north") {
		t.Error("the digest depends on what no template reads")
	}
	if digest(chart, "edge", "north") == digest(chart, "edge", "south") {
		t.Error("the digest misses a value that a template of values reads")
	}
	if digest(manifests, "edge", "north") == digest(manifests, "prod", "north") {
		t.Error("the digest misses the name, which a manifest reads")
	}
}
