package render

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// outcome is a part of what is printed, or else of the error.
type outcome struct{ prints, fails string }

func prints(text string) outcome { return outcome{prints: text} }
func fails(text string) outcome  { return outcome{fails: text} }

// difference is a call whose outcome depends on the Helm.
type difference struct {
	content      files
	flags        command
	helm3, helm4 outcome
}

func (d difference) check(t *testing.T) {
	t.Helper()
	if d.flags.sed != "" && runtime.GOOS == "windows" {
		t.Skip("it runs sed")
	}
	c := d.flags
	c.chart = writeChart(t, d.content)
	if d.content[userFile] != "" {
		c.values = filepath.Join(c.chart, userFile)
	}
	underBothHelms(t, func(t *testing.T, helm Helm) {
		want, other := d.helm3, d.helm4
		if helm == Helm4 {
			want, other = other, want
		}
		c.helm = helm
		out, err := c.ours(t)
		if want.fails != "" {
			wantError(t, err, want.fails)
		} else {
			must(t, err)
			got := printed(t, out)
			if !strings.Contains(got, want.prints) || other.prints != "" && strings.Contains(got, other.prints) {
				t.Errorf("got %q, want %q and not %q", got, want.prints, other.prints)
			}
		}
		wantAsInHelm(t, c, want.fails)
	})
}

func TestWhereTheHelmsDiffer(t *testing.T) {
	const hook = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: before\n  annotations:\n    helm.sh/hook: pre-install\n"
	const values = "a: {{ toJson .Values }}"
	for name, d := range map[string]difference{
		"the version of Helm": {
			content: withTemplate(`a: {{ (semver .Capabilities.HelmVersion.Version).Major }}.{{ (semver .Capabilities.HelmVersion.Version).Minor }}`),
			helm3:   prints("a: 3.22"), helm4: prints("a: 4.3"),
		},
		"a null default": {
			content: files{valuesFile: "{a: null, b: {c: null}, l: [null]}", userFile: "u: null", "templates/t.yaml": values},
			helm3:   prints(`{"a":null,"b":{"c":null},"l":[null],"u":null}`), helm4: prints(`{"b":{},"l":[null],"u":null}`),
		},
		"a null default and a schema": {
			content: files{valuesFile: "a: null", "values.schema.json": `{"properties": {"a": {"type": "string"}}}`, "templates/t.yaml": values},
			helm3:   fails("want string"), helm4: prints("a: {}"),
		},
		"documents in the chart's values": {
			content: files{valuesFile: "m: {a: 1, b: 1}\n---\nm: {b: 2}", "templates/t.yaml": values},
			helm3:   prints(`{"m":{"a":1,"b":1}}`), helm4: prints(`{"m":{"a":1,"b":2}}`),
		},
		".Chart": {
			content: withTemplate(`a: {{ kindOf .Chart }} {{ toJson .Chart | fromJson | keys | sortAlpha | first }}`),
			helm3:   prints("a: struct IsRoot"), helm4: prints("a: map APIVersion"),
		},
		"a missing field of .Chart": {content: withTemplate(`a: x{{ .Chart.Absent }}x`), helm3: fails("Absent"), helm4: prints("a: xx")},
		"the names of types": {
			content: withTemplate(`a: {{ list (typeOf .Values) (typeOf .Capabilities) (typeOf .Capabilities.KubeVersion) (typeOf .Capabilities.APIVersions)` +
				` (typeOf .Capabilities.HelmVersion) (typeOf .Files) (typeIs "common.Values" .Values) (typeIsLike "common.Capabilities" .Capabilities) | toJson }}`),
			helm3: prints(`["chartutil.Values",`), helm4: prints(`["common.Values",`),
		},
		"the client's version": {
			content: withTemplate(`a: {{ .Capabilities.Copy.HelmVersion.KubeClientVersion }} {{ .Capabilities.APIVersions | sortAlpha }}`),
			helm3:   fails("KubeClientVersion"), helm4: prints("a: v1.37 ["),
		},
		"blank lines at a document's end": {
			content: withTemplate("a: |+\n  text\n\n\n---\nb: 1"),
			helm3:   prints("text\n---"), helm4: prints("text\n\n\n\n---"),
		},
		"--kube-version with a suffix": {
			content: files{
				chartFile:          chartYAML("demo") + "kubeVersion: '>=1.33.4'",
				"templates/t.yaml": `{{ $v := .Capabilities.KubeVersion }}a: {{ $v.Version }} {{ $v.GitVersion }} {{ $v }} {{ $v.Minor }}`,
			},
			flags: command{kubeVersion: "v1.33.4-gke.100"},
			helm3: prints("a: v1.33.4 v1.33.4 "), helm4: prints("a: v1.33.4-gke.100 v1.33.4-gke.100 "),
		},
		"--set-json with an object": {
			content: files{userFile: "m: {a: 1, b: 1}", "templates/t.yaml": values}, flags: command{setJSON: ` {"m": {"b": 2}}`},
			helm3: fails("--set-json"), helm4: prints(`{"m":{"a":1,"b":2}}`),
		},
		// The hook is written as Helm 4 would reprint it.
		"a post-renderer and hooks": {
			content: withTemplate(hook), flags: command{sed: "s/before/after/"},
			helm3: prints("name: before"), helm4: prints("name: after"),
		},
		"the dependencies of aliases": {
			content: files{
				chartFile:                           chartYAML("demo") + "dependencies: [{name: sub, version: 1.0.0, alias: one}, {name: sub, version: 1.0.0, alias: two}]",
				valuesFile:                          "{one: {deep: {wanted: true}}, two: {deep: {wanted: false}}}",
				"templates/t.yaml":                  "enabled: {{ (first .Subcharts.one.Chart.Dependencies).Enabled }}",
				"charts/sub/Chart.yaml":             chartYAML("sub") + "dependencies: [{name: deep, version: 1.0.0, condition: deep.wanted}]",
				"charts/sub/charts/deep/Chart.yaml": chartYAML("deep"),
			},
			helm3: prints("enabled: false"), helm4: prints("enabled: true"),
		},
		"the place of webhooks": {
			content: withTemplate("kind: ValidatingWebhookConfiguration\n---\nkind: Alien\n---\nkind: MutatingWebhookConfiguration\n---\nkind: APIService"),
			helm3:   prints("APIService\n---\n# Source: demo/templates/t.yaml\nkind: Alien"), helm4: prints("APIService\n---\n# Source: demo/templates/t.yaml\nkind: Mutating"),
		},
	} {
		t.Run(name, d.check)
	}
}

// Helm 3 would drop the second document in silence.
func TestDocumentsInAUsersValuesAreMergedOrRefused(t *testing.T) {
	dir := writeChart(t, files{userFile: "m: {a: 1, b: 1}\n---\nm: {b: 2}", "templates/t.yaml": "a: {{ toJson .Values }}"})
	c := command{helm: Helm3, chart: dir, values: filepath.Join(dir, userFile)}
	_, err := c.ours(t)
	wantError(t, err, "document", "rules of Helm 4")
	c.helm = Helm4
	wantAsInHelm(t, c, "")
}

func TestHelm4sFunctions(t *testing.T) {
	const good = `"1h30m"`
	const odd = `" 90 " 1.5 -90 "1e3" (mustToDuration "1500us") (semver "3.0.0").Major "" "soon" nil true (list) "NaN" "Inf" 9223372037 1e300`
	check := func(name, call, function string, helm4 outcome) {
		t.Run(name, difference{content: withTemplate(call), helm3: fails(fmt.Sprintf("%q not defined", function)), helm4: helm4}.check)
	}
	for call, want := range map[string]string{
		"durationNanoseconds $d": "5400000000000", "durationMicroseconds $d": "5400000000", "durationMilliseconds $d": "5400000",
		"durationSeconds $d": "5400", "durationMinutes $d": "90", "durationHours $d": "1.5", "durationDays $d": "0.0625",
		"durationWeeks $d": "0.008928571428571428", `durationRoundTo $d "1h"`: "2h0m0s", `durationTruncateTo $d "1h"`: "1h0m0s",
		`durationRoundTo "100m" $d`: "1h30m0s", `durationTruncateTo "200m" $d`: "3h0m0s",
	} {
		text := fmt.Sprintf("{{ $d := %s }}good: {{ %s }}\nodd: {{ range $d := list %s }}{{ %[2]s }},{{ end }}", good, call, odd)
		check(call, text, strings.Fields(call)[0], prints("good: "+want+"\n"))
	}
	for call, want := range map[string]outcome{
		`mustToDuration "90m"`:                   prints(`"1h30m0s"`),
		`mustToDuration 1.5`:                     prints(`"1.5s"`),
		`mustToDuration "soon"`:                  fails("a duration"),
		`mustToDuration nil`:                     fails("a duration"),
		`mustToDuration 9223372037`:              fails("out of range"),
		`mustToYaml (dict "a" (list 1 "2"))`:     prints(`"a:\n- 1\n- \"2\""`),
		`mustToYaml (float64 "NaN")`:             fails("NaN"),
		`mustToToml (dict "a" (dict "b" "c"))`:   prints(`"[a]\n  b = \"c\"\n"`),
		`mustToToml (dict "a" (list 1 nil "b"))`: fails("nil"),
	} {
		check(call, "a: {{ "+call+" | quote }}", strings.Fields(call)[0], want)
	}
}
