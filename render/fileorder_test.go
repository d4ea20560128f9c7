package render

import "testing"

// Files run while others are still being parsed. None of that may show in the result.
func TestFilesAreCallableWhateverTheirOrder(t *testing.T) {
	const early, late = "demo/templates/z.yaml", "demo/templates/a.yaml" // Helm runs them in reverse order.
	for name, c := range map[string]struct {
		content files
		wantErr string
	}{
		"include":         {content: files{"templates/z.yaml": `z: {{ include "` + late + `" . | quote }}`, "templates/a.yaml": `a: {{ upper "a" }}`}},
		"template action": {content: files{"templates/z.yaml": `{{ template "` + late + `" . }}`, "templates/a.yaml": `a: {{ upper "a" }}`}},
		"a partial":       {content: files{"templates/z.yaml": `{{ template "demo/templates/_p" . }}`, "templates/_p": `a: {{ upper "a" }}`}},
		"inside tpl": {content: files{
			"templates/z.yaml": `{{ tpl "{{ define \"d\" }}{{ lower \"B\" }}{{ end }}{{ template \"` + late + `\" . }}{{ include \"d\" . }}" . }}` + "\nc: {{ tpl `{{ lower \"C\" }}` . }}",
			"templates/a.yaml": `a: {{ upper "a" }}`,
		}},
		"a define that replaces a file":  {content: files{"templates/z.yaml": "z: 1", "templates/a.yaml": `{{ define "` + early + `" }}z: 2{{ end }}`}},
		"a file that replaces a define":  {content: files{"templates/z.yaml": `{{ define "` + late + `" }}a: 2{{ end }}`, "templates/a.yaml": "a: 1"}},
		"a syntax error after a failure": {files{"templates/z.yaml": `{{ fail "first" }}`, "templates/a.yaml": "{{ if }}"}, late},
		"a syntax error in a partial":    {files{"templates/z.yaml": "z: 1", "templates/_p": "{{ nosuch }}"}, "templates/_p"},
		"fromYaml gives a map of its own": {content: files{
			"templates/z.yaml": `{{ $_ := set (fromYaml "m: {a: 1}").m "a" 2 }}z: {{ (fromYaml "m: {a: 1}").m.a }}`,
		}},
	} {
		t.Run(name, func(t *testing.T) { wantAsInHelm(t, command{helm: Helm3, chart: writeChart(t, c.content)}, c.wantErr) })
	}
}
