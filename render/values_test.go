package render

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/topology"
)

func profile(t *testing.T, name string) Environment {
	t.Helper()
	facts, err := topology.Load(name, "")
	must(t, err)
	return Environment{Facts: facts}
}

func TestValuesMergeInHelmsOrder(t *testing.T) {
	dir := writeFiles(t, files{"a.yaml": "m: {a: 1, b: 1}\nlist: [1, 2]\ns: file", "text": "from a file"})
	values, err := ReadValues(ValueSources{
		Layers:     []Layer{{File: filepath.Join(dir, "a.yaml")}, {Inline: map[string]any{"m": map[string]any{"b": 2}, "list": []int{3}}}},
		SetJSON:    []string{`s="json"`, `j={"k":1}`},
		Set:        []string{"s=set,n=1"},
		SetString:  []string{"t=1"},
		SetFile:    []string{"f=" + filepath.Join(dir, "text")},
		SetLiteral: []string{"l=a,b"},
	})
	must(t, err)
	want := map[string]any{
		"m": map[string]any{"a": 1.0, "b": 2.0}, "list": []any{3.0}, "s": "set", "j": map[string]any{"k": 1.0},
		"n": int64(1), "t": "1", "f": "from a file", "l": "a,b",
	}
	if diff := cmp.Diff(want, mustRender(t, Input{Chart: oneTemplate(t, ""), Values: values}).UserValues); diff != "" {
		t.Error(diff)
	}
}

func TestValuesAsPeopleSaveThem(t *testing.T) {
	want := map[string]any{"a": "one\ntwo\n", "c": "one\ntwo\n"}
	text := "a: &x |\n  one\n  two\nc: *x\n"
	var utf16 strings.Builder
	for _, c := range text {
		utf16.WriteString(string(c) + "\x00")
	}
	for name, saved := range map[string]string{
		"CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "BOM": "\ufeff" + text, "UTF-16": "\xff\xfe" + utf16.String(),
		"markers": "# note\n---\n" + text + "---\n", "an empty document first": "---\n# note\n---\n" + text,
	} {
		for _, file := range []string{"v.yaml", "v.yaml.gotmpl"} {
			if diff := cmp.Diff(want, mustRender(t, Input{Chart: oneTemplate(t, ""), Values: valuesFrom(t, file, saved)}).UserValues); diff != "" {
				t.Errorf("%s with %s:\n%s", file, name, diff)
			}
		}
	}
	if got := mustRender(t, Input{Chart: oneTemplate(t, ""), Values: valuesFrom(t, "V.YAML.GOTMPL", `a: "{{ 1 }}"`)}).UserValues; got["a"] != "1" {
		t.Errorf("a template with its name in capitals gives %v", got)
	}
	if got := mustRender(t, Input{Chart: oneTemplate(t, ""), Values: valuesFrom(t, "v.yaml", "# nothing\n")}).UserValues; len(got) > 0 {
		t.Errorf("comments give %v", got)
	}
}

func TestComputedValuesRankBetweenTheChartsAndTheUsers(t *testing.T) {
	t.Setenv("TOPOFORM_TEST_IMAGE", "app:1")
	const computed = "a: {{ .Topology.workers.replicas }}\nb: {{ .Release.Name }}\nc: computed"
	c := loadChart(t, files{
		valuesFile: "a: default\nd: default\nsub: {c: parent}", topologyFile: computed,
		"templates/t.yaml":      "got: {{ .Values.a }} {{ .Values.b }} {{ .Values.c }} {{ .Values.d }} {{ .Values.sub.a }} {{ .Values.sub.c }}",
		"charts/sub/Chart.yaml": chartYAML("sub"), "charts/sub/" + topologyFile: computed,
	})
	values := valuesFrom(t, "v.yaml.gotmpl", `{{ with .Topology }}{{ if eq (.controlPlane).quorum 3 }}c: {{ requiredEnv "TOPOFORM_TEST_IMAGE" }}{{ end }}{{ end }}`)
	for name, want := range map[string]string{"HighlyAvailable": "2 app app:1 default 2 parent", "SingleReplica": "1 app computed default 1 parent"} {
		if got := printed(t, mustRender(t, Input{Chart: c, Values: values, Environment: profile(t, name)})); !strings.HasSuffix(got, "got: "+want+"\n") {
			t.Errorf("%s gives %q, want %q", name, got, want)
		}
	}
}

func TestNeeds(t *testing.T) {
	c := oneTemplate(t, "")
	for want, templates := range map[topology.Need][]string{
		topology.NeedNothing: {`a: .Topology`, `{{ .Release.Name }} {{ env "A" }}`, `{{ range list 1 }}{{ toYaml . }}{{ end }}`},
		topology.NeedShape: {
			`{{ .Topology.controlPlane.replicas }}`,
			`{{ range list "a" }}{{ . }}: {{ $.Topology.controlPlane.pdb }}{{ end }}`,
			`{{ with .Topology }}{{ toYaml .workers }}{{ end }}`,
			`{{ $t := .Topology }}{{ (index $t "workers").mode }}`,
		},
		topology.NeedSupport: {
			`{{ .Topology.trafficDistribution }}`,
			`{{ with .Topology }}{{ .supports }}{{ end }}`,
			`{{ toYaml .Topology }}`, `{{ . | toJson }}`, `{{ $ }}`,
			`{{ index .Topology (env "A") }}`,
			`{{ (index . "Topology").supports }}`,
			`{{ range .Topology }}{{ end }}`,
			`{{ template "x" . }}`,
			`{{ .AsMap.Topology.workers.mode }}`, `{{ $.PathValue "Topology.workers.mode" }}`, `{{ (.Table "Topology").workers }}`, `{{ .YAML }}`,
			`{{ $t := 1 }}{{ range until 2 }}{{ $t.supports }}{{ $t = $.Topology }}{{ end }}`,
		},
	} {
		for _, template := range templates {
			if got := Needs(c, valuesFrom(t, "v.gotmpl", template)); got != want {
				t.Errorf("%s needs %v, want %v", template, got, want)
			}
		}
	}
	nested := loadChart(t, files{"charts/sub/Chart.yaml": chartYAML("sub"), "charts/sub/" + topologyFile: "a: {{ .Topology.workers.pdb }}"})
	if got := Needs(nested, nil); got != topology.NeedShape {
		t.Errorf("a subchart's template needs %v", got)
	}
}

func TestDigestsCoverWhatIsRead(t *testing.T) {
	for template, wantOther := range map[string]bool{`a: {{ env "TOPOFORM_TEST_A" }}`: false, `a: {{ env (print "TOPOFORM_TEST_" "A") }}`: true} {
		digest := func(a, b string) string {
			t.Setenv("TOPOFORM_TEST_A", a)
			t.Setenv("TOPOFORM_TEST_B", b)
			return valuesFrom(t, "v.gotmpl", template).Digest()
		}
		if before := digest("1", "1"); before == digest("2", "1") || (before != digest("1", "2")) != wantOther {
			t.Errorf("the digest of %s does not follow the variables that it can read", template)
		}
	}

	digest := func(name string) string {
		return loadChart(t, files{".helmignore": "ignored", "charts/sub/Chart.yaml": chartYAML("sub"), name: "text"}).Digest()
	}
	if digest("ignored") != digest("charts/sub/ignored") || digest("ignored") == digest("charts/sub/file") || digest("a") == digest("b") {
		t.Error("a chart's digest does not follow its files")
	}
}

func TestLiveCapabilities(t *testing.T) {
	c := loadChart(t, files{
		"crds/a.yaml":      "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {group: a.io, names: {kind: A}, versions: [{name: v1, served: true}, {name: v2}]}}",
		"templates/t.yaml": "got: {{ .Capabilities.KubeVersion.Version }} {{ join `,` .Capabilities.APIVersions }}",
	})
	out := mustRender(t, Input{Chart: c, Environment: Environment{Live: true, KubeVersion: "v1.33.1-eks-1", APIVersions: []string{"v1", "a.io/v1"}}})
	if got, want := printed(t, out), "got: v1.33.1-eks-1 a.io/v1,a.io/v1/A,v1\n"; !strings.HasSuffix(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestASchemaCanBeSkipped(t *testing.T) {
	in := Input{Name: "app", Chart: loadChart(t, files{"values.schema.json": `{"required": ["a"]}`})}
	_, err := Render(t.Context(), in)
	wantError(t, err, "missing property 'a'")
	in.SkipSchemaValidation = true
	mustRender(t, in)
}

// A chart keeps its compiled schema, which has been trimmed for the values of one render.
func TestEachRenderIsCheckedAgainstTheWholeSchema(t *testing.T) {
	chart := loadChart(t, files{"values.schema.json": `{"properties": {"name": {"type": "string"}, "size": {"minimum": 1}}}`})
	for _, c := range []struct{ assignment, wantErr string }{
		{"name=a", ""}, {"name=true", "name"}, {"size=0", "size"}, {"name=b,size=1", ""},
	} {
		_, err := Render(t.Context(), Input{Name: "app", Chart: chart, Values: set(t, c.assignment)})
		if c.wantErr == "" {
			must(t, err)
		} else {
			wantError(t, err, c.wantErr+":")
		}
	}
}
