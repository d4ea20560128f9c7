package render

import (
	"maps"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/topology"
)

// servingOnly returns an environment of a cluster that serves these APIs.
func servingOnly(tb testing.TB, helm Helm, apis ...string) Environment {
	tb.Helper()
	facts, err := topology.Load("HighlyAvailable", testKubeVersion)
	must(tb, err)
	facts.APIVersions = apis
	return Environment{Helm: helm, Facts: facts, KubeVersion: testKubeVersion, APIVersions: apis, Live: true, Repeatable: true}
}

func TestAPIUsage(t *testing.T) {
	asked := APIUsage{Answers: map[string]bool{"a/v1": true}}
	whole := APIUsage{WholeList: true}
	inChart := func(text string) files { return files{"templates/t.yaml": "# " + text} }
	inValues := func(text string) files {
		return files{topologyFile: "a: |\n  x" + text, "templates/t.yaml": "# {{ .Values.a | quote }}"}
	}
	const crd = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: things.own.io}\n" +
		"spec: {group: own.io, names: {kind: Thing}, versions: [{name: v1, served: true}]}"
	type testCase struct {
		content files
		want    APIUsage
	}
	cases := map[string]testCase{
		"own CRD": {files{"crds/c.yaml": crd, "templates/t.yaml": `# {{ .Capabilities.APIVersions.Has "own.io/v1" }}`}, APIUsage{}},
	}
	for text, want := range map[string]APIUsage{
		`{{ .Capabilities.KubeVersion }} {{ if .Capabilities }}{{ len $ }}{{ end }}`:  {},
		`{{ if false }}{{ toJson $ }}{{ len .Capabilities.APIVersions }}{{ end }}`:    {},
		`{{ .Capabilities.APIVersions.Has "a/v1" }}`:                                  asked,
		`{{ "a/v1" | $.Capabilities.APIVersions.Has | not }}`:                         asked,
		`{{ with .Capabilities }}{{ .APIVersions.Has (print "a/" "v1") }}{{ end }}`:   asked,
		`{{ (deepCopy $ | merge dict).Capabilities.Copy.APIVersions.Has "a/v1" }}`:    asked,
		`{{ tpl "{{ .c.APIVersions.Has .v }}" (dict "c" .Capabilities "v" "a/v1") }}`: asked,
		`{{ .Capabilities.APIVersions.Has "b/v1" }}`:                                  {Answers: map[string]bool{"b/v1": false}},
		`{{ range .Capabilities.APIVersions }}{{ . }}{{ end }}`:                       whole,
		`{{ has "b/v1" (index $ "Capabilities").APIVersions }}`:                       whole,
		`{{ $c := .Capabilities }}{{ len $c.APIVersions }}`:                           whole,
		`{{ tpl "{{ last .Capabilities.APIVersions }}" . }}`:                          whole,
		`{{ .Capabilities }}`:                           whole,
		`{{ .Capabilities | toString }}`:                whole,
		`{{ dict .Capabilities 1 | keys }}`:             whole,
		`{{ toYaml $ | sha256sum }}`:                    whole,
		`{{ $.YAML | sha256sum }}`:                      whole,
		`{{ values $ | chunk 2 | toJson | sha256sum }}`: whole,
		`{{ $t := fromToml "[[a]]" }}{{ $_ := set (first $t.a) "c" $ }}{{ toJson $t | len }}`:  whole,
		`{{ deepCopy .Capabilities | list | join "," }}`:                                       whole,
		`{{ $_ := set .Values "c" .Capabilities }}{{ toYamlPretty .Values | quote }}`:          whole,
		`{{ range $k, $v := . }}{{ if eq $k "Capabilities" }}{{ print $v }}{{ end }}{{ end }}`: whole,
	} {
		cases["chart "+text] = testCase{inChart(text), want}
	}
	for text, want := range map[string]APIUsage{
		`{{ .Topology.workers.mode }}`:                             {},
		`{{ supportsField "b.io/v1/B.spec.c" }}`:                   {Answers: map[string]bool{"b.io/v1/B": false}},
		`{{ len .Topology.apiVersions }}`:                          whole,
		`{{ with .Topology }}{{ index . "apiVersions" }}{{ end }}`: whole,
		`{{ len .AsMap.Topology.apiVersions }}`:                    whole,
		`{{ toJson .Topology }}`:                                   whole,
		`{{ tpl "{{ .Topology.apiVersions }}" . }}`:                whole,
	} {
		cases["values "+text] = testCase{inValues(text), want}
	}

	underBothHelms(t, func(t *testing.T, helm Helm) {
		for _, name := range slices.Sorted(maps.Keys(cases)) {
			chart := loadChart(t, cases[name].content)
			in := Input{Chart: chart, Environment: servingOnly(t, helm, "a/v1", "v1")}
			out := mustRender(t, in)
			if diff := gocmp.Diff(cases[name].want, out.APIUsage()); diff != "" {
				t.Errorf("%s (-want +got):\n%s", name, diff)
			}
			if diff := gocmp.Diff(cases[name].want, mustTrace(t, in).APIUsage()); diff != "" {
				t.Errorf("%s, traced (-want +got):\n%s", name, diff)
			}
			for _, other := range [][]string{{"v1"}, {"a/v1", "b/v1", "v1"}, {"a/v1", "own.io/v1", "v1", "z/v1"}} {
				again := mustRender(t, Input{Chart: chart, Environment: servingOnly(t, helm, other...)})
				if out.APIUsage().Matches(other) && printed(t, again) != printed(t, out) {
					t.Errorf("%s: the usage matches %v, but the output differs", name, other)
				}
			}
		}
	})
}

func TestAPIUsageCoversProbes(t *testing.T) {
	// An upgrade of a chart that looks up its own Secret also renders a first install.
	chart := oneTemplate(t, `{{ $old := lookup "v1" "Secret" "default" "s" }}{{ $p := "" }}`+
		`{{ if $old }}{{ $p = b64dec $old.data.p }}{{ else }}{{ $_ := .Capabilities.APIVersions.Has "a/v1" }}{{ $p = randAlpha 16 }}{{ end }}`+
		"\n"+secret("s", "p: {{ $p }}"))
	release := newInstallation(t)
	release.apply(Input{Chart: chart})
	release.apply(Input{Chart: chart})
	if release.out.APIUsage().Matches([]string{"a/v1"}) {
		t.Errorf("the usage %+v lacks what the first install asked for", release.out.APIUsage())
	}
}

// TestCorpusAPIUsage renders each case again with only the APIs that it asked for, and one that no chart knows.
func TestCorpusAPIUsage(t *testing.T) {
	served := strings.Fields("v1 apps/v1 batch/v1 policy/v1 policy/v1/PodDisruptionBudget autoscaling/v2 networking.k8s.io/v1 " +
		"networking.k8s.io/v1/Ingress rbac.authorization.k8s.io/v1 monitoring.coreos.com/v1 security.openshift.io/v1 cert-manager.io/v1")
	var rendered int
	var wholeList []string
	for _, c := range corpusCases(t) {
		t.Run(c.name, func(t *testing.T) {
			chart, err := Load(t.Context(), Source{Chart: c.chart})
			if err != nil {
				t.Skip(err)
			}
			in := Input{Name: "app", Chart: chart, Environment: servingOnly(t, Helm3, served...)}
			if c.values != "" {
				in.Values, err = ReadValues(ValueSources{Layers: []Layer{{File: c.values}}})
				must(t, err)
			}
			out, err := Render(t.Context(), in)
			if err != nil {
				t.Skip(err)
			}
			rendered++
			usage := out.APIUsage()
			if usage.WholeList {
				wholeList = append(wholeList, c.name)
				return
			}
			others := slices.DeleteFunc(slices.Clone(served), func(api string) bool { return !usage.Answers[api] })
			in.Environment = servingOnly(t, Helm3, append(others, "unrelated.example.com/v1")...)
			if !usage.Matches(in.APIVersions) || printed(t, mustRender(t, in)) != printed(t, out) {
				t.Errorf("the output depends on more than %v", usage.Answers)
			}
		})
	}
	t.Logf("%d of %d cases read the whole list: %v", len(wholeList), rendered, wholeList)
}
