package instrument

import (
	"strings"
	"testing"
	"text/template/parse"
)

func parses(text string) error {
	tree := parse.New("t")
	tree.Mode = parse.SkipFuncCheck
	_, err := tree.Parse(text, "", "", map[string]*parse.Tree{})
	return err
}

func FuzzRewrite(f *testing.F) {
	for _, seed := range []string{
		`{{- define "a" -}} {{ range $k, $v := . }}{{ $k }}: {{ randAlpha 1 | tpl "x" }}{{ else }}{{ now.Year }}{{ end }} {{- end -}}`,
		"a: {{ include (print `}}` '}') (dict \"k\" uuidv4) | nindent $.n }}\n{{/* {{ tpl */}}{{ template \"a/b\" }}",
		`{{ block "b" .a.b }}{{ (.a).b.c 1.5 .5 }}{{ if x }}{{ else if tpl . . }}{{ end }}{{ end }}`,
		`{{ range $x := . }}{{ template "a/b" $x.y -}}{{ end }}`,
		`{{ tpl "`, `{{ end }}{{ define }}`, `{{ define "a" - }}{{ now }}{{ end }}`, `{{ range . - }}{{ end }}`,
	} {
		for dialect := range Values | Guarded + 1 {
			f.Add(seed, int(dialect))
		}
	}
	f.Fuzz(func(t *testing.T, text string, bits int) {
		dialect := Dialect(bits) & (Values | Guarded)
		template := Read(text, dialect)
		drawing := FindDrawing([]*Template{template}, dialect&Values != 0)
		rewritten := string(template.Rewrite("file", drawing, nil))
		if strings.Count(rewritten, "\n") != strings.Count(text, "\n") {
			t.Errorf("lines moved in %q", rewritten)
		}
		before, after := parses(text), parses(rewritten)
		if (before == nil) != (after == nil) {
			t.Errorf("%q gives %v, and %q gives %v", text, before, rewritten, after)
		}
		if shadowed := string(template.Shadowed(drawing)); before == nil && parses(shadowed) != nil {
			t.Errorf("%q does not parse", shadowed)
		}
	})
}

func TestOnlyIncludesThatCanDrawAreFollowed(t *testing.T) {
	helpers := Read(`{{ define "outer" }}{{ template "inner" }}{{ end }}{{ define "inner" }}{{ uuidv4 }}{{ end }}{{ define "plain" }}{{ end }}`, Chart)
	for callee, want := range map[string]bool{`"outer"`: true, `"plain"`: false, `.computed`: true} {
		caller := Read(`{{ include `+callee+` . }}`, Chart)
		if got := string(caller.Rewrite("file", FindDrawing([]*Template{helpers, caller}, false), nil)); strings.Contains(got, ".Enter") != want {
			t.Errorf("got %s", got)
		}
	}
}
