package render

import "testing"

const dumpValues = "values: {{ toJson .Values | quote }}\n"

func withTemplate(text string) files { return files{"templates/t.yaml": text} }

func wantAsInBothHelms(t *testing.T, content files, wantErr string) {
	t.Helper()
	dir := writeChart(t, content)
	underBothHelms(t, func(t *testing.T, helm Helm) { wantAsInHelm(t, command{helm: helm, chart: dir}, wantErr) })
}

// Each of these meets a place where topoform does the work in its own way.
func TestCornersRenderAsInHelm(t *testing.T) {
	for name, content := range map[string]files{
		"tpl": withTemplate(`a: {{ tpl "" . }}-{{ tpl "<no value>x" . }}-{{ . | tpl "{{ .Chart.Name }}{{ .Values.no }}" | upper }}-{{ tpl "{{ tpl . 1 }}" "{{ . }}" }}` +
			`-{{ if tpl "{{ if false }}x{{ end }}" . }}no{{ end }}-{{ tpl "{{ define \"d\" }}{{ . }}{{ end }}{{ include \"d\" 2 }}" nil }}`),
		"include":                           withTemplate(`{{ define "a/b" }}{{ . }}{{ end }}a: {{ include "a/b" nil }}-{{ 1 | include (print "a" "/b") | quote }}-{{ template "a/b" }}-{{ template "a/b" include "a/b" 3 }}`),
		"trimming":                          withTemplate("{{- define `x` -}}\n {{- range $i, $v := until 2 -}}\n {{ $v }} {{- else }}no{{ end -}}\n{{- end -}}\na: {{- /* }} tpl */}} x{{ include `x` . -}}\n y{{ '}' }}{{ \"}} now\" }}"),
		"block":                             withTemplate(`a: {{ block "b" (seq 3) }}{{ range until 1 }}{{ $ }}{{ end }}{{ end }}`),
		"yaml functions":                    withTemplate(`a: {{ list (toYaml nil) (toYaml (dict "a" 1.5 "b" "true")) (fromYaml "") (fromYaml "- a") (fromYaml "a: [") (fromYaml "1: 2.0") | toJson | quote }}`),
		"sizes":                             withTemplate(`a: {{ print (until -3) (untilStep 9 0 -4) (seq 5 -2 0) (repeat 2 "a") (nindent (add1 1 | int) "a\nb") (date "2006" 99999999) | quote }}`),
		"separators":                        withTemplate("---\n---\na: 1\n--- # note\n\n---\nb: |\n  x\n\n---c: 1\r\n---\r\n# only this\n"),
		"a block at the end":                withTemplate("apiVersion: v1\nkind: ConfigMap\ndata:\n  a: |\n    text\n\n"),
		"odd heads":                         withTemplate("Kind: Service\n---\nkind: 5\n---\nkind: Namespace\nmetadata: {name: 1, annotations: {a: true, helm.sh/hook: null}}"),
		"hooks":                             withTemplate("kind: B\nmetadata: {annotations: {helm.sh/hook: 'Test , pre-install'}}\n---\nkind: Job\nmetadata: {annotations: {helm.sh/hook: post-delete}}\n---\nmetadata: {annotations: {helm.sh/hook: crd-install}}\n---\nkind: A"),
		"a branch that a template turns on": withTemplate(`{{ $_ := set .Values "on" true }}{{ if .Values.on }}a: 1{{ end }}`),
		"other values for a file":           withTemplate(`{{ if .Values.on }}b{{ else }}a: {{ include $.Template.Name (dict "Values" (dict "on" true)) }}{{ end }}`),
		"helpers that only tpl names":       withTemplate(`{{ define "h" }}1{{ end }}a: {{ tpl (print "{{ include " (quote "h") " . }}") . }}`),
		"helpers by a computed name":        withTemplate(`{{ define "demo.h" }}1{{ end }}a: {{ include (print .Chart.Name ".h") . }}`),
		"a helper that overrides one in an odd file": {
			"templates/_h.tpl": `{{ define "name" }}parent{{ end }}`, "templates/t.yaml": `a: {{ tpl "{{ include \"name\" . }}" . }}`,
			"charts/lib/Chart.yaml": chartYAML("lib"), "charts/lib/templates/_h.tpl": `{{ define "name" }}library{{ 0x10 }}{{ end }}`,
		},
		"an empty helper in tpl": withTemplate(`{{ define "h" }}1{{ end }}a: {{ tpl "{{ define \"h\" }}{{ end }}{{ include \"h\" . }}" . }}`),
		"deepCopy": {
			valuesFile: "a: {b: [{c: 1}, null], d: null}", "file": "text",
			"templates/t.yaml": `{{ $c := deepCopy $ }}{{ $_ := set (first $c.Values.a.b) "c" 2 }}{{ $_ := set $c.Release "Name" "x" }}` +
				`a: {{ list $c.Values .Values $c.Release .Release (typeOf $c.Values) ($c.Files.Get "file") $c.Chart.Name (deepCopy 1) | toJson | quote }}`,
		},
		"a map inside itself": withTemplate(`{{ $_ := set $ "root" $ }}{{ define "a/b" }}{{ .root.root.Chart.Name | upper }}{{ end }}` +
			`a: {{ include "a/b" (merge (dict "k" .Values.no) .) }}-{{ . | tpl "{{ .root.Release.Name }}" }}-{{ printf "%v" .Values.no }}{{ .Values.no }}` +
			`-{{ range $k, $v := dict .Chart.Name $ }}{{ $k }}{{ len $v }}{{ end }}-{{ now.Year | typeOf }}-{{ .Capabilities.KubeVersion }}-{{ ne .root nil }}{{ len (mustAppend list .) }}-{{ "x" | dict "k" | toJson | quote }}`),
		"merging":    withTemplate(`a: {{ list (merge (dict "a" 1) (dict "a" 2 "b" 2)) (mergeOverwrite (dict "a" 1) (dict "a" 2)) (mustMerge (dict)) (set (dict) "a" nil) | toJson }}`),
		"$ as a key": withTemplate(`{{ define "d" }}{{ dict $ 1 | keys }}{{ end }}a: {{ len (dict "a" 1 2 "b" $) }}-{{ include "d" "text" }}`),
		"values of subcharts": {
			chartFile: chartYAML("demo") + `dependencies:
- {name: sub, version: 1.0.0, alias: one}
- {name: sub, version: 1.0.0, alias: two, condition: "absent.on,two.on"}
- {name: sub, version: 1.0.0, alias: off, condition: off.flag}`,
			valuesFile:                           "own: {a: null}\nnothing: null\nglobal: {g: 1}\none: {removed: null, map: {b: 2}, deep: {x: 2}}\ntwo: {on: true}",
			"templates/t.yaml":                   dumpValues + `lib: {{ include "lib" . }}`,
			"templates/_lib.tpl":                 `{{ define "lib" }}same{{ end }}`,
			"charts/sub/Chart.yaml":              chartYAML("sub"),
			"charts/sub/values.yaml":             "flag: false\nremoved: 1\nnothing: null\nmap: {a: 1}\nkept: {list: [1], nothing: null}",
			"charts/sub/templates/t.yaml":        dumpValues + `{{ $_ := set .Values.kept "by" .Chart.Name }}`,
			"charts/sub/templates/_lib.tpl":      `{{ define "lib" }}same{{ end }}`,
			"charts/sub/templates/_a.tpl":        `{{ define "lib" }}other{{ end }}`,
			"charts/sub/charts/deep/Chart.yaml":  chartYAML("deep"),
			"charts/sub/charts/deep/values.yaml": "x: 1\nz: 1",
		},
	} {
		t.Run(name, func(t *testing.T) { wantAsInBothHelms(t, content, "") })
	}
}

func TestCornersFailAsInHelm(t *testing.T) {
	for name, c := range map[string]struct {
		content files
		wantErr string
	}{
		"tpl of nothing":                    {withTemplate(`a: {{ tpl .Values.missing . }}`), `expected string`},
		"env":                               {withTemplate(`a: {{ env "HOME" }}`), `"env" not defined`},
		"a bad annotation":                  {withTemplate("metadata: {annotations: {a: {b: c}}}"), `must be text`},
		"a list as document":                {withTemplate("- a"), `invalid YAML`},
		"a map as key":                      {withTemplate(`a: {{ "{{ b }}" }}`), `invalid YAML`},
		"infinity":                          {withTemplate(`a: .inf`), `invalid YAML`},
		"an unused mistake":                 {files{"templates/_h.tpl": `{{ define "x" }}{{ nothing }}{{ end }}`}, `"nothing" not defined`},
		"a mistake in a branch that is off": {withTemplate(`{{ if .Values.off }}{{ $undefined }}{{ end }}`), `undefined variable`},
		"setting nothing":                   {withTemplate(`a: {{ set .Values.absent "a" 1 }}`), `wrong type for value`},
		"deepCopy of nothing":               {withTemplate(`a: {{ deepCopy .Values.absent }}`), `deepCopy`},
	} {
		t.Run(name, func(t *testing.T) { wantAsInBothHelms(t, c.content, c.wantErr) })
	}
}
