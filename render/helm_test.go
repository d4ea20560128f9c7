package render

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/topoform/topoform/manifest"
)

const testKubeVersion = "1.34.0"

// helmTemplate takes the steps of `helm template` with Helm's own library.
func helmTemplate(chartPath, valuesPath string) (string, error) {
	c, err := loader.Load(chartPath)
	if err != nil {
		return "", err
	}
	for _, wanted := range c.Metadata.Dependencies {
		if !slices.ContainsFunc(c.Dependencies(), func(d *chart.Chart) bool { return d.Name() == wanted.Name }) {
			return "", errors.New("a dependency is missing")
		}
	}
	user := chartutil.Values{}
	if valuesPath != "" {
		if user, err = chartutil.ReadValuesFile(valuesPath); err != nil {
			return "", err
		}
	}
	if err := chartutil.ProcessDependenciesWithMerge(c, user); err != nil {
		return "", err
	}
	capabilities := chartutil.DefaultCapabilities.Copy()
	version, _ := chartutil.ParseKubeVersion(testKubeVersion)
	capabilities.KubeVersion = *version
	if c.Metadata.Type == "library" || !chartutil.IsCompatibleRange(cmp.Or(c.Metadata.KubeVersion, "*"), version.Version) {
		return "", errors.New("not installable")
	}
	values, err := chartutil.ToRenderValues(c, user, chartutil.ReleaseOptions{Name: "app", Namespace: "default", Revision: 1, IsInstall: true}, capabilities)
	if err != nil {
		return "", err
	}
	files, err := engine.Render(c, values)
	if err != nil {
		return "", err
	}
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	hooks, resources, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	var printed, printedHooks strings.Builder
	for _, m := range resources {
		fmt.Fprintf(&printed, "---\n# Source: %s\n%s\n", m.Name, m.Content)
	}
	for _, h := range hooks {
		fmt.Fprintf(&printedHooks, "---\n# Source: %s\n%s\n", h.Path, h.Manifest)
	}
	return strings.TrimSpace(printed.String()) + "\n" + printedHooks.String(), err
}

func ourTemplate(tb testing.TB, chartPath, valuesPath string) (*Output, error) {
	c, err := Load(tb.Context(), Source{Chart: chartPath})
	if err != nil {
		return nil, err
	}
	in := Input{Chart: c, Name: "app", Environment: Environment{KubeVersion: testKubeVersion}}
	if valuesPath != "" {
		if in.Values, err = ReadValues(ValueSources{Layers: []Layer{{File: valuesPath}}}); err != nil {
			return nil, err
		}
	}
	return Render(tb.Context(), in)
}

// compareWithHelm reports whether Helm renders the chart. Lines that differ between its own renders are
// random, and are not compared.
func compareWithHelm(t *testing.T, chartPath, valuesPath string) bool {
	t.Helper()
	log.SetOutput(io.Discard)
	want, helmErr := helmTemplate(chartPath, valuesPath)
	out, err := ourTemplate(t, chartPath, valuesPath)
	if (err == nil) != (helmErr == nil) {
		t.Fatalf("got error %v, and Helm %v", err, helmErr)
	}
	if err != nil {
		return false
	}
	got := printed(t, out)
	compareObjects(t, out, got)
	if got == want {
		return true
	}
	again, _ := helmTemplate(chartPath, valuesPath)
	gotLines, wantLines, againLines := strings.Split(got, "\n"), strings.Split(want, "\n"), strings.Split(again, "\n")
	for i := range min(len(gotLines), len(wantLines), len(againLines)) {
		if wantLines[i] != againLines[i] {
			gotLines[i] = wantLines[i]
		}
	}
	if diff := gocmp.Diff(wantLines, gotLines); diff != "" {
		t.Errorf("differs from Helm (-helm +ours):\n%s", diff)
	}
	return true
}

// compareObjects checks that the objects are those that Helm would read from the printed text.
func compareObjects(t *testing.T, out *Output, text string) {
	t.Helper()
	objects, err := out.Objects()
	if err != nil {
		return // Some of Helm's test charts render documents that are no objects.
	}
	var got, want []map[string]any
	for _, object := range objects {
		got = append(got, object.Object)
	}
	for stream := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text))); ; {
		document, err := stream.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		var content map[string]any
		must(t, cmp.Or(err, yaml.Unmarshal(document, &content)))
		items, err := manifest.Unwrap("", content)
		must(t, err)
		for _, object := range items {
			want = append(want, object.Object)
		}
	}
	if !reflect.DeepEqual(want, got) {
		t.Errorf("the objects are not those printed (-printed +ours):\n%s", gocmp.Diff(want, got))
	}
}

func TestHelmsTestdataRendersAsInHelm(t *testing.T) {
	module, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "helm.sh/helm/v3").Output()
	if err != nil {
		t.Fatal(err)
	}
	root, rendered := strings.TrimSpace(string(module)), 0
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.Name() == chartFile {
			path = filepath.Dir(path)
		} else if filepath.Ext(path) != ".tgz" {
			return nil
		}
		t.Run(strings.TrimPrefix(path, root+"/"), func(t *testing.T) {
			if _, err := helmTemplate(path, ""); err != nil && err.Error() == "a dependency is missing" {
				t.Skip("Helm refuses it, and topoform would fetch what is missing")
			}
			if compareWithHelm(t, path, "") {
				rendered++
			}
		})
		return nil
	})
	if err != nil || rendered < 100 {
		t.Errorf("only %d charts rendered: %v", rendered, err)
	}
}

// Each of these meets a place where topoform takes a shortcut of its own.
func TestShortcutsRenderAsInHelm(t *testing.T) {
	const dump = "values: {{ toJson .Values | quote }}\n"
	template := func(text string) files { return files{"templates/t.yaml": text} }
	for name, content := range map[string]files{
		"tpl": template(`a: {{ tpl "" . }}-{{ tpl "<no value>x" . }}-{{ . | tpl "{{ .Chart.Name }}{{ .Values.no }}" | upper }}-{{ tpl "{{ tpl . 1 }}" "{{ . }}" }}` +
			`-{{ if tpl "{{ if false }}x{{ end }}" . }}no{{ end }}-{{ tpl "{{ define \"d\" }}{{ . }}{{ end }}{{ include \"d\" 2 }}" nil }}`),
		"tpl of nothing":                    template(`a: {{ tpl .Values.missing . }}`),
		"include":                           template(`{{ define "a/b" }}{{ . }}{{ end }}a: {{ include "a/b" nil }}-{{ 1 | include (print "a" "/b") | quote }}-{{ template "a/b" }}-{{ template "a/b" include "a/b" 3 }}`),
		"trimming":                          template("{{- define `x` -}}\n {{- range $i, $v := until 2 -}}\n {{ $v }} {{- else }}no{{ end -}}\n{{- end -}}\na: {{- /* }} tpl */}} x{{ include `x` . -}}\n y{{ '}' }}{{ \"}} now\" }}"),
		"block":                             template(`a: {{ block "b" (seq 3) }}{{ range until 1 }}{{ $ }}{{ end }}{{ end }}`),
		"yaml functions":                    template(`a: {{ list (toYaml nil) (toYaml (dict "a" 1.5 "b" "true")) (fromYaml "") (fromYaml "- a") (fromYaml "a: [") (fromYaml "1: 2.0") | toJson | quote }}`),
		"sizes":                             template(`a: {{ print (until -3) (untilStep 9 0 -4) (seq 5 -2 0) (repeat 2 "a") (nindent (add1 1 | int) "a\nb") (date "2006" 99999999) | quote }}`),
		"env":                               template(`a: {{ env "HOME" }}`),
		"separators":                        template("---\n---\na: 1\n--- # note\n\n---\nb: |\n  x\n\n---c: 1\r\n---\r\n# only this\n"),
		"a block at the end":                template("apiVersion: v1\nkind: ConfigMap\ndata:\n  a: |\n    text\n\n"),
		"odd heads":                         template("Kind: Service\n---\nkind: 5\n---\nkind: Namespace\nmetadata: {name: 1, annotations: {a: true, helm.sh/hook: null}}"),
		"hooks":                             template("kind: B\nmetadata: {annotations: {helm.sh/hook: 'Test , pre-install'}}\n---\nkind: Job\nmetadata: {annotations: {helm.sh/hook: post-delete}}\n---\nmetadata: {annotations: {helm.sh/hook: crd-install}}\n---\nkind: A"),
		"a bad annotation":                  template("metadata: {annotations: {a: {b: c}}}"),
		"a list as document":                template("- a"),
		"a map as key":                      template(`a: {{ "{{ b }}" }}`),
		"infinity":                          template(`a: .inf`),
		"an unused mistake":                 {"templates/_h.tpl": `{{ define "x" }}{{ nothing }}{{ end }}`},
		"a mistake in a branch that is off": template(`{{ if .Values.off }}{{ $undefined }}{{ end }}`),
		"a branch that a template turns on": template(`{{ $_ := set .Values "on" true }}{{ if .Values.on }}a: 1{{ end }}`),
		"other values for a file":           template(`{{ if .Values.on }}b{{ else }}a: {{ include $.Template.Name (dict "Values" (dict "on" true)) }}{{ end }}`),
		"helpers that only tpl names":       template(`{{ define "h" }}1{{ end }}a: {{ tpl (print "{{ include " (quote "h") " . }}") . }}`),
		"helpers by a computed name":        template(`{{ define "demo.h" }}1{{ end }}a: {{ include (print .Chart.Name ".h") . }}`),
		"a helper that overrides one in an odd file": {
			"templates/_h.tpl": `{{ define "name" }}parent{{ end }}`, "templates/t.yaml": `a: {{ tpl "{{ include \"name\" . }}" . }}`,
			"charts/lib/Chart.yaml": chartYAML("lib"), "charts/lib/templates/_h.tpl": `{{ define "name" }}library{{ 0x10 }}{{ end }}`,
		},
		"an empty helper in tpl": template(`{{ define "h" }}1{{ end }}a: {{ tpl "{{ define \"h\" }}{{ end }}{{ include \"h\" . }}" . }}`),
		"deepCopy": {
			valuesFile: "a: {b: [{c: 1}, null], d: null}", "file": "text",
			"templates/t.yaml": `{{ $c := deepCopy $ }}{{ $_ := set (first $c.Values.a.b) "c" 2 }}{{ $_ := set $c.Release "Name" "x" }}` +
				`a: {{ list $c.Values .Values $c.Release .Release (typeOf $c.Values) ($c.Files.Get "file") $c.Chart.Name (deepCopy 1) | toJson | quote }}`,
		},
		"a map inside itself": template(`{{ $_ := set $ "root" $ }}{{ define "a/b" }}{{ .root.root.Chart.Name | upper }}{{ end }}` +
			`a: {{ include "a/b" (merge (dict "k" .Values.no) .) }}-{{ . | tpl "{{ .root.Release.Name }}" }}-{{ printf "%v" .Values.no }}{{ .Values.no }}` +
			`-{{ range $k, $v := dict .Chart.Name $ }}{{ $k }}{{ len $v }}{{ end }}-{{ now.Year | typeOf }}-{{ .Capabilities.KubeVersion }}-{{ ne .root nil }}{{ len (mustAppend list .) }}-{{ "x" | dict "k" | toJson | quote }}`),
		"merging":             template(`a: {{ list (merge (dict "a" 1) (dict "a" 2 "b" 2)) (mergeOverwrite (dict "a" 1) (dict "a" 2)) (mustMerge (dict)) (set (dict) "a" nil) | toJson }}`),
		"setting nothing":     template(`a: {{ set .Values.absent "a" 1 }}`),
		"deepCopy of nothing": template(`a: {{ deepCopy .Values.absent }}`),
		"$ as a key":          template(`{{ define "d" }}{{ dict $ 1 | keys }}{{ end }}a: {{ len (dict "a" 1 2 "b" $) }}-{{ include "d" "text" }}`),
		"values of subcharts": {
			chartFile: chartYAML("demo") + `dependencies:
- {name: sub, version: 1.0.0, alias: one}
- {name: sub, version: 1.0.0, alias: two, condition: "absent.on,two.on"}
- {name: sub, version: 1.0.0, alias: off, condition: off.flag}`,
			valuesFile:                           "own: {a: null}\nnothing: null\nglobal: {g: 1}\none: {removed: null, map: {b: 2}, deep: {x: 2}}\ntwo: {on: true}",
			"templates/t.yaml":                   dump + `lib: {{ include "lib" . }}`,
			"templates/_lib.tpl":                 `{{ define "lib" }}same{{ end }}`,
			"charts/sub/Chart.yaml":              chartYAML("sub"),
			"charts/sub/values.yaml":             "flag: false\nremoved: 1\nnothing: null\nmap: {a: 1}\nkept: {list: [1], nothing: null}",
			"charts/sub/templates/t.yaml":        dump + `{{ $_ := set .Values.kept "by" .Chart.Name }}`,
			"charts/sub/templates/_lib.tpl":      `{{ define "lib" }}same{{ end }}`,
			"charts/sub/templates/_a.tpl":        `{{ define "lib" }}other{{ end }}`,
			"charts/sub/charts/deep/Chart.yaml":  chartYAML("deep"),
			"charts/sub/charts/deep/values.yaml": "x: 1\nz: 1",
		},
	} {
		t.Run(name, func(t *testing.T) { compareWithHelm(t, writeChart(t, content), "") })
	}
}

type corpusCase struct{ name, chart, values string }

func corpusCases(tb testing.TB) []corpusCase {
	corpus := os.Getenv("TOPOFORM_CORPUS")
	if corpus == "" {
		tb.Skip("TOPOFORM_CORPUS is not set")
	}
	table, err := os.ReadFile(filepath.Join(corpus, "cases.tsv"))
	if err != nil {
		tb.Fatal(err)
	}
	var cases []corpusCase
	for line := range strings.Lines(string(table)) {
		chart, values, _ := strings.Cut(strings.TrimSpace(line), "\t")
		c := corpusCase{name: chart, chart: filepath.Join(corpus, chart)}
		if values != "-" {
			c.name, c.values = chart+"+"+filepath.Base(values), filepath.Join(corpus, values)
		}
		cases = append(cases, c)
	}
	return cases
}

func TestCorpusRendersAsInHelm(t *testing.T) {
	for _, c := range corpusCases(t) {
		t.Run(c.name, func(t *testing.T) { compareWithHelm(t, c.chart, c.values) })
	}
}

func BenchmarkCorpus(b *testing.B) {
	for _, c := range corpusCases(b) {
		if c.values != "" {
			continue
		}
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				_, _ = ourTemplate(b, c.chart, "")
			}
		})
	}
}

// BenchmarkDigest is all that an apply with nothing changed does with a chart.
func BenchmarkDigest(b *testing.B) {
	for _, c := range corpusCases(b) {
		if c.values != "" {
			continue
		}
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				chart, err := Load(b.Context(), Source{Chart: c.chart})
				must(b, err)
				_, _ = chart.Digest(), Needs(chart, nil)
			}
		})
	}
}
