package render

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestErrorsNameThePlaceAndQuoteNoSecret(t *testing.T) {
	const password = "hunter2-xyzzy"
	template := func(text string) files { return files{"templates/t.yaml": text} }
	outside := filepath.Join(t.TempDir(), "outside.json")
	must(t, os.WriteFile(outside, []byte("{}"), 0o600))
	for name, test := range map[string]struct {
		chart            files
		values, computed string
		set, want        string
	}{
		"an include": {
			chart: files{"templates/_h.tpl": "{{ define `h` }}{{ uuidv4 }}\n\n{{ .Values.a.b }}{{ end }}", "templates/t.yaml": "{{ range until 1 }}\n{{ include `h` $ }}{{ end }}"},
			want:  "demo/templates/_h.tpl:3:10: at <.Values.a.b>: nil pointer evaluating interface {}.b\n  included from demo/templates/t.yaml:2:3",
		},
		"required":          {chart: template("\n{{ now }} {{ required `set image` .Values.image }}"), want: "demo/templates/t.yaml:2:13: set image"},
		"a parse error":     {chart: template("{{ tpl `a` . }}\n{{ nothing }}"), want: `demo/templates/t.yaml:2: function "nothing" not defined`},
		"a hooked call":     {chart: template("{{ genSignedCert `a` nil nil 1 `ca` }}"), want: "t.yaml:1:3: error calling genSignedCert: the CA must come"},
		"a quoted value":    {chart: template("{{ range .Values.password }}{{ end }}"), set: "password=" + password, want: "t.yaml:1:16: at <.Values.password>: range can't iterate over ***"},
		"fail":              {chart: template("{{ fail (b64enc .Values.db.password) }}"), set: "db.password=" + password, want: "t.yaml:1:3: ***"},
		"a generated one":   {chart: template("{{ fail (print `is ` (randAlphaNum 20)) }}"), want: "t.yaml:1:3: is ***"},
		"tpl":               {chart: template("{{ tpl .Values.x . }}"), values: "x: a{{" + password, want: "t.yaml:1:3: the value of x is given to tpl but is not a valid template"},
		"rendered YAML":     {chart: template("a: 1\npassword: {{ .Values.x }}"), values: "x: '" + password + ": b'", want: `demo/templates/t.yaml renders invalid YAML: line 2 of the rendered document, near "password"`},
		"a rendered alias":  {chart: template("a: {{ .Values.x }}"), values: "x: '*" + password + "'", want: "t.yaml renders invalid YAML: a value starts with *"},
		"values":            {values: "a: 1\nb: " + password + ": c", want: "v.yaml:2: mapping values are not allowed"},
		"a tab":             {values: "a:\n\tb: 1", want: "v.yaml:2: this line is indented with a tab"},
		"only text":         {values: password, want: "v.yaml: the document must be a map"},
		"two documents":     {values: "a: 1\n---\nb: 2", want: "v.yaml: it holds more than one YAML document"},
		"a comma":           {set: "password=a," + password, want: "--set password: cannot be read"},
		"no key":            {set: password, want: "--set argument: cannot be read"},
		"a subchart":        {chart: files{"charts/sub/Chart.yaml": chartYAML("sub")}, set: "sub=" + password, want: "the value of sub must be a map"},
		"a misspelt fact":   {computed: "a: 1\nb: {{ .Topology.controlplane.pdb }}", want: `v.gotmpl:2:15: .Topology.controlplane.pdb: there is no key "controlplane"; did you mean "controlPlane"?`},
		"a missing key":     {computed: "{{ $t := .Topology }}{{ if ($t.workers).pbd }}{{ end }}", want: `v.gotmpl:1:30: $t.workers: there is no key "pbd"; did you mean "pdb"?`},
		"requiredEnv":       {computed: "{{ requiredEnv `TOPOFORM_TEST_UNSET` }}", want: "v.gotmpl:1:3: at <requiredEnv `TOPOFORM_TEST_UNSET`>: error calling requiredEnv: the environment variable TOPOFORM_TEST_UNSET is not set"},
		"a chart's env":     {chart: files{topologyFile: "{{ env `HOME` }}"}, want: "demo/topology.yaml.gotmpl:1:3: at <env `HOME`>: error calling env: a chart cannot read"},
		"env through tpl":   {chart: template(`{{ tpl "{{ env . }}" "HOME" }}`), want: "is not a valid template"},
		"a hook by name":    {chart: template(`{{ _leave }}`), want: `function "_leave" not defined`},
		"too few arguments": {chart: template(`{{ include "a" }}`), want: "t.yaml:1:3: wrong number of args for include: want 2 got 1"},
		"a helper that two subcharts ship": {
			chart: files{
				"charts/a/Chart.yaml": chartYAML("a"), "charts/a/templates/t.yaml": "{{ required `set x` .Values.x }}",
				"charts/b/Chart.yaml": chartYAML("b"), "charts/b/templates/t.yaml": "{{ required `set x` .Values.x }}",
			},
			values: "b: {x: 'k: 1'}", want: "demo/charts/a/templates/t.yaml:1:3: set x",
		},
		"a schema": {
			chart: files{"charts/sub/Chart.yaml": chartYAML("sub"), "charts/sub/values.schema.json": `{"properties": {"p": {"pattern": "^a"}}}`, "templates/t.yaml": "{{ fail `later` }}"},
			set:   "sub.p=" + password, want: `sub.p: does not match the pattern "^a"`,
		},
		"a schema's file": {chart: files{"values.schema.json": `{"$ref": "file://` + filepath.ToSlash(outside) + `"}`}, want: "a schema cannot refer to a file"},
		"an old cluster":  {chart: files{chartFile: chartYAML("demo") + "kubeVersion: '>=9.0.0'"}, want: "chart demo needs Kubernetes >=9.0.0"},
	} {
		t.Run(name, func(t *testing.T) {
			if test.chart == nil {
				test.chart = files{}
			}
			in := Input{Name: "app", Chart: loadChart(t, test.chart), Environment: profile(t, "SingleReplica")}
			switch {
			case test.set != "":
				in.Values = set(t, test.set)
			case test.computed != "":
				in.Values = valuesFrom(t, "v.gotmpl", test.computed)
			default:
				in.Values = valuesFrom(t, "v.yaml", test.values)
			}
			_, err := Render(t.Context(), in)
			wantError(t, err, test.want)
			for _, unwanted := range []string{"hunter2", "xyzzy", "\x00", "_finite"} {
				if strings.Contains(err.Error(), unwanted) {
					t.Errorf("the error has %q: %v", unwanted, err)
				}
			}
		})
	}
}

func TestAFailedLookupKeepsItsCause(t *testing.T) {
	forbidden := errors.New("forbidden")
	lookup := func(context.Context, string, string, string, string) (map[string]any, error) { return nil, forbidden }
	for _, template := range []string{`{{ lookup "v1" "Secret" "a" "b" }}`, secret("s", `a: {{ uuidv4 }}`)} {
		_, err := Render(t.Context(), Input{Name: "app", Chart: oneTemplate(t, template), Environment: Environment{Lookup: lookup, LiveValues: Upgrading}})
		if !errors.Is(err, forbidden) {
			t.Errorf("%s: got %v", template, err)
		}
	}
}

func TestLookupLists(t *testing.T) {
	lookup := func(_ context.Context, _, kind, _, _ string) (map[string]any, error) {
		if kind != "Node" {
			return map[string]any{}, nil
		}
		return map[string]any{"items": []any{map[string]any{"name": "a"}}}, nil
	}
	c := oneTemplate(t, `got: {{ range (lookup "v1" "Node" "" "").items }}{{ .name }}{{ end }} {{ len (lookup "v1" "Pod" "" "") }}`)
	if got := printed(t, mustRender(t, Input{Chart: c, Environment: Environment{Lookup: lookup}})); !strings.HasSuffix(got, "got: a 0\n") {
		t.Errorf("got %q", got)
	}
}
