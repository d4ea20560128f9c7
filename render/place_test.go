package render

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestDrawsInTplKeepTheirPlaces(t *testing.T) {
	c := oneTemplate(t, `{{ define "render" }}{{ tpl .value .context }}{{ end }}`+
		secret("s", `{{- range $k, $v := .Values.s }}`, `{{ $k }}: {{ include "render" (dict "value" $v "context" $) }}x`, `{{- end }}`))
	apply := func(release *installation, a, b, suffix string) map[string]string {
		const draw = `: "{{ randAlphaNum 12 }}`
		clear(release.objects)
		release.apply(Input{Chart: c, Values: valuesFrom(t, "v.yaml", "s: {"+a+draw+suffix+`", `+b+draw+`"}`)})
		return release.secrets()
	}
	release := newInstallation(t)
	before, after := apply(release, "b", "c", ""), apply(release, "c", "d", "-changed")
	if after["s/c"] != strings.TrimSuffix(before["s/c"], "x")+"-changedx" || after["s/d"] == before["s/b"] || after["s/d"] == before["s/c"] {
		t.Errorf("%v became %v", before, after)
	}
}

func TestSeparateObjectsNeverShareADraw(t *testing.T) {
	const include = `{{ include (print $.Template.BasePath "/one.yaml") `
	one := func(name string) string {
		return "{{ with " + name + " }}\n" + secret("{{ . }}", `p: {{ uuidv4 }}`) + "{{ end }}"
	}
	for name, content := range map[string]files{
		"a file with its own context": {
			"templates/one.yaml": one("first (.t | default (list 0))"), "templates/t.yaml": `{{ range list "a" "b" }}` + include + `(dict "t" (list .)) }}{{ end }}`,
		},
		"a file in a range": {
			"templates/one.yaml": one(".Values.t"),
			"templates/t.yaml":   `{{ range list "a" "b" }}{{ $_ := set $.Values "t" . }}` + include + `$ }}{{ $_ := unset $.Values "t" }}{{ end }}`,
		},
		"aliases": {
			chartFile:              chartYAML("demo") + "dependencies: [{name: db, version: 1.0.0, alias: a}, {name: db, version: 1.0.0, alias: b}]",
			"charts/db/Chart.yaml": chartYAML("db"), "charts/db/" + topologyFile: "p: {{ uuidv4 }}",
			"charts/db/templates/t.yaml": secret("{{ .Chart.Name }}", "p: {{ .Values.p }}"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			release := newInstallation(t)
			release.apply(Input{Chart: loadChart(t, content)})
			if values := slices.Compact(slices.Sorted(maps.Values(release.secrets()))); len(values) != 2 {
				t.Errorf("got %v", release.secrets())
			}
		})
	}
}

func TestAnUnrelatedArgumentMovesNoValue(t *testing.T) {
	c := oneTemplate(t, `{{ define "p" }}{{ uuidv4 }}{{ end }}`+secret("s", `p: {{ include "p" .Values.db | sha256sum }}x`))
	release := newInstallation(t)
	release.apply(Input{Chart: c, Values: set(t, "db.tag=v1")})
	before := release.secrets()
	if release.apply(Input{Chart: c, Values: set(t, "db.tag=v2")}); changedKeys(before, release.secrets()) != nil || len(release.generated.store) != 1 {
		t.Errorf("it changed, or %d values are remembered", len(release.generated.store))
	}
}

func TestAnUnusedValueMovesNoDraw(t *testing.T) {
	c := loadChart(t, files{
		valuesFile: `text: '{{ include "demo/templates/drawn.yaml" . }}'`, "templates/drawn.yaml": "# {{ uuidv4 }}",
		"templates/t.yaml": `{{ define "r" }}{{ tpl .Values.text . }}{{ end }}{{ range list "a" "b" }}{{ include "r" $ }}{{ end }}`,
	})
	keys := func(values *Values) []string {
		return slices.Sorted(maps.Keys(mustRender(t, Input{Chart: c, Values: values}).Generated.store))
	}
	if without, with := keys(nil), keys(valuesFrom(t, "v.yaml", `unused: "{{ uuidv4 }}"`)); !slices.Equal(without, with) {
		t.Errorf("%v became %v", without, with)
	}
}
