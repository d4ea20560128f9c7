package render

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func mustTrace(tb testing.TB, in Input) *Reads {
	tb.Helper()
	in.Name = "app"
	reads, err := Trace(tb.Context(), in)
	must(tb, err)
	return reads
}

func unusedPaths(reads *Reads) string {
	var paths []string
	for _, unused := range reads.Unused() {
		paths = append(paths, unused.Path)
	}
	return strings.Join(paths, " ")
}

func TestUnusedValuesByHowTemplatesRead(t *testing.T) {
	const given = "m: {a: 1, b: {c: 2, d: 3}}"
	for template, want := range map[string]string{
		``:                                         "m",
		`{{ randAlphaNum (int .Values.m.a) }}`:     "m.b",
		`{{ .Values.m.a }}`:                        "m.b",
		`{{ $.Values.m.b.c }}`:                     "m.a m.b.d",
		`{{ (.Values.m).b.c }}`:                    "m.a m.b.d",
		`{{ .Values.AsMap.m.a }}`:                  "m.b",
		`{{ .Values.YAML }}`:                       "",
		`{{ .Values.m.b }}`:                        "m.a",
		`{{ toYaml .Values.m }}`:                   "",
		`{{ list .Values.m.b | toJson }}`:          "m.a",
		`{{ printf "%v" (dict "k" .Values.m.b) }}`: "m.a",
		`{{ with .Values.m }}{{ .a }}{{ end }}`:    "m.b",
		`{{ $v := .Values.m.b }}{{ $v.d }}`:        "m.a m.b.c",
		`{{ if false }}{{ .Values.m.a }}{{ end }}{{ toYaml .Values.m.b }}`:          "m.a",
		`{{ if .Values.m }}x{{ end }}`:                                              "",
		`{{ if .Values.m }}{{ .Values.m.a }}{{ end }}`:                              "m.b",
		`{{ if and .Values.m true }}x{{ end }}`:                                     "",
		`{{ .Values.m | not }}`:                                                     "",
		`{{ empty .Values.m }}`:                                                     "",
		`{{ kindOf .Values.m }}`:                                                    "m.a m.b",
		`{{ range $k, $v := .Values.m }}{{ $k }}{{ end }}`:                          "m.b.c m.b.d",
		`{{ len .Values.m.b }}`:                                                     "m.a",
		`{{ keys .Values.m.b }}`:                                                    "m.a",
		`{{ index .Values "m" "b" (print "c") }}`:                                   "m.a m.b.d",
		`{{ "a" | index .Values.m }}`:                                               "m.b",
		`{{ get .Values.m "a" }}{{ hasKey .Values.m.b "c" }}`:                       "m.b.d",
		`{{ dig "b" "c" 0 .Values.m }}{{ pluck "a" .Values.m }}`:                    "m.b.d",
		`{{ pick .Values.m "b" | toYaml }}`:                                         "m.a",
		`{{ (omit .Values.m "b").a }}`:                                              "m.b",
		`{{ (deepCopy $).Values.m.b.c }}`:                                           "m.a m.b.d",
		`{{ (mustMergeOverwrite (dict "b" (dict "c" 0)) .Values.m).b.c }}`:          "m.a m.b.d",
		`{{ merge (dict "b" (dict "x" 0)) .Values.m | toYaml }}`:                    "",
		`{{ $d := set (dict) "k" .Values.m }}{{ $d.k.a }}`:                          "m.b",
		`{{ tpl "{{ .Values.m.b.d }}" . }}`:                                         "m.a m.b.c",
		`{{ define "f" }}{{ .v.a }}{{ end }}{{ include "f" (dict "v" .Values.m) }}`: "m.b",
		`{{ define "f" }}{{ .a }}{{ end }}{{ template "f" .Values.m }}`:             "m.b",
	} {
		in := Input{Chart: oneTemplate(t, template), Values: valuesFrom(t, "v.yaml", given)}
		if got := unusedPaths(mustTrace(t, in)); got != want {
			t.Errorf("%s leaves %q unused, want %q", template, got, want)
		}
	}
}

func TestUnusedValuesAmongDefaultsAndSubcharts(t *testing.T) {
	chart := loadChart(t, files{
		chartFile: chartYAML("demo") + `dependencies:
- {name: sub, version: 1.0.0, alias: db, condition: db.enabled}
- {name: sub, version: 1.0.0, alias: cache, tags: [extras]}`,
		valuesFile:           "replicaCount: 1\nimage: {tag: a, pullPolicy: b}\ningress: {enabled: false, host: a}\nlimits: {cpu: 1}",
		"values.schema.json": `{"required": ["owner"]}`,
		"templates/t.yaml": `{{ .Values.replicaCount }}{{ .Values.image.tag }}{{ .Values.undocumented }}{{ if .Values.limits }}{{ end }}
{{ if .Values.ingress.enabled }}{{ .Values.ingress.host }}{{ end }}{{ range .Values.hosts }}{{ .name }}{{ end }}{{ .Values.copy.a }}`,
		"charts/sub/Chart.yaml":       chartYAML("sub"),
		"charts/sub/values.yaml":      "size: 1",
		"charts/sub/templates/t.yaml": "{{ .Values.size }}{{ .Values.global.registry.host }}",
	})
	content := files{
		"v.yaml": `owner: me
x-shared: &shared {a: 1, b: 2}
copy: *shared
image:
  pullPolicy: b
  tga: c
ingress: {host: b}
limits: {cpu: null}
hosts:
  - name: a
  - nane: b
db: {enabled: true, size: 2, sise: 2}
cache: {size: 2}
tags: {extras: false}
global: {registry: {host: a, hots: b}}
`,
		"v.gotmpl": "{{ if true }}\n\nundocumented: 1\nundocumentd: 1\n{{ end }}",
	}
	values, err := readFrom(t, content, ValueSources{
		Layers: []Layer{{File: "v.yaml"}, {File: "v.gotmpl"}}, Set: []string{"replicaCont=3,tag=b", "imge.tag=b"}, SetString: []string{`some\.key=c`},
	})
	must(t, err)
	var got []string
	reads := mustTrace(t, Input{Chart: chart, Values: values})
	for _, unused := range reads.Unused() {
		got = append(got, strings.TrimSpace(unused.Message()+" "+unused.Nearest))
	}
	want := []string{
		"v.yaml:13: nothing reads cache.size, since subchart cache is off",
		"v.yaml:2: nothing reads copy.b",
		"v.yaml:12: nothing reads db.sise db.size",
		"v.yaml:15: nothing reads global.registry.hots global.registry.host",
		"v.yaml:11: nothing reads hosts[1].nane hosts[1].name",
		"v.yaml:6: nothing reads image.tga image.tag",
		"--set: nothing reads imge.tag image.tag",
		"v.yaml:7: nothing reads ingress.host while the other values are as they are",
		"--set: nothing reads replicaCont replicaCount",
		`--set-string: nothing reads some\.key`,
		"--set: nothing reads tag image.tag",
		"v.gotmpl:4: nothing reads undocumentd undocumented",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTraceListsWhatWasAskedFor(t *testing.T) {
	chart := loadChart(t, files{
		valuesFile:         "resources: {}",
		"templates/t.yaml": `{{ toYaml .Values.resources }}{{ (.Values.pdb).enabled }}{{ dig "a" "b" 1 .Values.AsMap }}{{ .Capabilities.APIVersions.Has "x/v1" }}`,
	})
	reads := mustTrace(t, Input{Chart: chart})
	if got, want := fmt.Sprint(reads.Values()), "[{[a] false} {[a b] false} {[pdb] false} {[resources] true}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if !slices.Equal(reads.AskedAPIs, []string{"x/v1"}) {
		t.Errorf("the APIs are %q", reads.AskedAPIs)
	}
}

func TestSupportsFieldTakesANameInQuotes(t *testing.T) {
	const field = "apps/v1/Deployment.spec.template.spec.hostUsers"
	chart, values := oneTemplate(t, ""), valuesFrom(t, "v.gotmpl", `a: {{ supportsField "`+field+`" }}`)
	if got := AskedFields(chart, values); !slices.Equal(got, []string{field}) {
		t.Errorf("the fields are %q", got)
	}
	in := Input{Name: "app", Chart: chart, Values: values, Environment: profile(t, "SingleReplica")}
	want, err := in.Facts.SupportsField(field)
	must(t, err)
	if got := mustRender(t, in).UserValues["a"]; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
	in.Values = valuesFrom(t, "v.gotmpl", `a: {{ supportsField (print "`+field+`") }}`)
	_, err = Render(t.Context(), in)
	wantError(t, err, "in quotes")
}

func TestAKeyAfterACommaInACredentialIsNotShown(t *testing.T) {
	chart := loadChart(t, files{valuesFile: "replicas: 1", "templates/t.yaml": "# {{ .Values.password }} {{ .Values.db }}"})
	for argument, want := range map[string]string{
		"password=open,sesame=x":            "***",
		"password=open,ses.ame=x":           "***",
		"db=postgres://u:open,sesame=x@h/d": "***",
		"typo=1,password=open,sesame=x":     "*** typo",
		"password=open,replicas=2":          "replicas",
		"db=local,typo=1":                   "typo",
	} {
		reads := mustTrace(t, Input{Chart: chart, Values: set(t, argument)})
		if got := unusedPaths(reads); got != want {
			t.Errorf("%s: got %q, want %q", argument, got, want)
		}
		for _, unused := range reads.Unused() {
			if said := unused.Message() + unused.Fix(); strings.Contains(said, "ame") {
				t.Errorf("%s: a part of the secret is in %q", argument, said)
			}
		}
	}
}

func TestUsedListsThePlacesThatWereRead(t *testing.T) {
	values, err := readFrom(t, files{"v.yaml": "a:\n  b: 1\n  c: 2"}, ValueSources{Layers: []Layer{{File: "v.yaml"}}, Set: []string{"a.b=3,d=4"}})
	must(t, err)
	got := mustTrace(t, Input{Chart: oneTemplate(t, "# {{ .Values.a.b }}"), Values: values}).Used()
	want := []ValuePlace{{"a", "v.yaml", 1}, {"a.b", "v.yaml", 2}, {"a", "--set", 0}, {"a.b", "--set", 0}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}

	given, err := GivenValues(t.Context(), Input{Name: "app", Chart: oneTemplate(t, `{{ fail "it ran" }}`), Values: values})
	must(t, err)
	want = slices.Concat(want[:2], []ValuePlace{{"a.c", "v.yaml", 3}}, want[2:], []ValuePlace{{"d", "--set", 0}})
	if diff := cmp.Diff(want, given); diff != "" {
		t.Errorf("given values: %s", diff)
	}
}
