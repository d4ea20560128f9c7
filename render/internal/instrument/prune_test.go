package instrument

import (
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/engine"
)

// helmParses has the engine parse text, and run none of it.
func helmParses(text string) error {
	c := &chart.Chart{Metadata: &chart.Metadata{Name: "c"}, Templates: []*chart.File{{Name: "_t", Data: []byte(text)}}}
	_, err := engine.Render(c, nil)
	return err
}

func checkNoMistakeIsHidden(t *testing.T, text string) {
	t.Helper()
	if Read(text, Chart).parses {
		if err := helmParses(text); err != nil {
			t.Fatalf("%q is taken to parse: %v", text, err)
		}
	}
}

func TestEveryKnownFunctionIsHelms(t *testing.T) {
	for name := range functions() {
		checkNoMistakeIsHidden(t, "{{ "+name+" }}")
	}
}

var commonForms = []string{
	`{{- /* a */ -}} {{ define "a" }}{{ $x := .a.b }}{{ $x = print $x.c $ -1 0.5 0644 nil }}{{ end }}`,
	`{{ range $k, $v := (list 1 "\n").a }}{{ if not $k }}{{ continue }}{{ else if($v) }}{{ break }}{{ else }}{{ end }}{{ else }}{{ end }}`,
	"{{ with $a:=.a }}{{ $a | quote|nindent 4 }}{{ else with . }}{{ template `a` . }}{{ end }}{{ template \"b\" }}",
}

func TestCommonFormsAreKnownToParse(t *testing.T) {
	for _, text := range commonForms {
		if checkNoMistakeIsHidden(t, text); !Read(text, Chart).parses {
			t.Errorf("%q is doubted", text)
		}
	}
}

func TestNoSlipOfTheHandIsHidden(t *testing.T) {
	slips := append(strings.Fields(`{{ }} {{- -}} /* */ ( ) | , : = := - . .a $ $x $nope " ' \ 09 1.2.3 x é nope true nil 1 else end if break
		{{end}} {{else}} {{}} {{break}} {{$x}} 99999999999999999999`), "", " ", "\n", "`", `{{define "a"}}{{end}}`, `{{else if 1}}`)
	for _, text := range commonForms {
		for at := range len(text) {
			for _, slip := range slips {
				checkNoMistakeIsHidden(t, text[:at]+slip+text[at:])
				checkNoMistakeIsHidden(t, text[:at]+slip+text[at+1:])
			}
		}
	}
}

func FuzzSyntax(f *testing.F) {
	for _, seed := range commonForms {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { checkNoMistakeIsHidden(t, text) })
}

func TestOnlyWhatTheValuesRuleOutIsCut(t *testing.T) {
	values := map[string]any{"on": true, "off": false, "mode": "a", "map": map[string]any{}}
	for opening, want := range map[string]bool{
		`if .Values.off`: true, `with $.Values.map.absent`: true, `range $k, $v := .Values.map`: true,
		`if and (include "x" .) (not .Values.on)`: true, `if or .Values.off (eq .Values.mode "b")`: true,
		`if .Values.on }}{{ else if empty .Values.mode`: true,
		`if .Values.on`: false, `if or .Values.off .other`: false, `if .Values.off | not`: false,
		`if (.Values.map).absent`: false, `if ne .Values.map "a"`: false, `if .Values.off }}{{ else`: false,
		`if .Values.off }}{{ nope`: false,
	} {
		template := Read(`{{ define "helper" }}HELPER{{ end }}{{ `+opening+` }}BRANCH{{ include "helper" . }}{{ end }}`, Chart)
		pruner := NewPruner([]*Template{template})
		cuts := pruner.Run(template, values)
		got := string(template.Rewrite("file", nil, append(cuts, pruner.Unneeded(template)...)))
		if strings.Contains(got, "BRANCH") == want || strings.Contains(got, "HELPER") == want {
			t.Errorf("%s gives %s", opening, got)
		}
	}
}
