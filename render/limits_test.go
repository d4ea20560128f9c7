package render

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/topoform/topoform/render/internal/limit"
)

func TestRunawayTemplatesAreStopped(t *testing.T) {
	const forever, loop = `{{ range 100000000000 }}`, `{{ $m := dict }}{{ $_ := set $m "m" $m }}`
	for name, test := range map[string]struct {
		template string
		want     error
	}{
		"an endless range":         {forever + `{{ end }}`, limit.ErrSteps},
		"printing":                 {`{{ $s := repeat 100000 "x" }}` + forever + `{{ $s }}{{ end }}`, limit.ErrRenderedBytes},
		"doubling":                 {`{{ $s := "x" }}` + forever + `{{ $s = print $s $s }}{{ end }}`, limit.ErrRenderedBytes},
		"a growing list":           {`{{ $l := list }}` + forever + `{{ $l = append $l (repeat 100000 "x") }}{{ end }}`, limit.ErrHeldBytes},
		"a doubling list":          {`{{ $l := list 1 }}` + forever + `{{ $l = concat $l $l }}{{ end }}`, limit.ErrListLength},
		"a growing map":            {`{{ $m := dict }}` + forever + `{{ $_ := set $m (toString .) (repeat 100000 "x") }}{{ end }}`, limit.ErrHeldBytes},
		"a growing chain":          {`{{ $m := dict }}` + forever + `{{ $m = dict "next" $m "text" (repeat 100000 "x") }}{{ end }}`, limit.ErrHeldBytes},
		"a growing text":           {`{{ $s := "x" }}` + forever + `{{ $s = b64enc $s }}{{ end }}`, limit.ErrRenderedBytes},
		"large texts in recursion": {`{{ define "a" }}{{ $s := repeat 10000000 "x" }}{{ include "a" . }}{{ end }}{{ include "a" . }}`, limit.ErrHeldBytes},
		"variables in recursion":   {`{{ define "a" }}{{ $s := toString . }}{{ include "a" . }}{{ end }}{{ include "a" (repeat 10000000 "x") }}`, limit.ErrHeldBytes},
		"doubling copies":          {`{{ $m := dict }}` + forever + `{{ $m = dict "a" (deepCopy $m) "b" (deepCopy $m) }}{{ end }}`, limit.ErrHeldBytes},
		"many generated values":    {forever + `{{ $_ := randAlpha 1 }}{{ end }}`, limit.ErrGeneratorCalls},
		"an endless template":      {`{{ define "a" }}{{ template "a" . }}{{ end }}{{ template "a" . }}`, limit.ErrTemplateDepth},
		"an endless block":         {`{{ block "a" . }}{{ template "a" . }}{{ end }}`, limit.ErrTemplateDepth},
		"replace":                  {`{{ $s := repeat 100000 "x" }}{{ replace "x" $s $s }}`, limit.ErrRenderedBytes},
		"a value held many times":  {`{{ $l := list }}{{ range 60 }}{{ $l = list $l $l }}{{ end }}{{ toJson $l }}`, limit.ErrEndlessValue},
		"loops compared":           {loop + `{{ eq $m $m }}`, limit.ErrEndlessValue},
		"a loop as a number":       {loop + `{{ add 1 $m }}`, limit.ErrEndlessValue},
		"tpl of itself":            {`{{ $t := "{{ tpl . . }}" }}{{ tpl $t $t }}`, limit.ErrIncludeDepth},
		"an endless include":       {`{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}`, limit.ErrIncludeDepth},
		"a loop printed":           {loop + `{{ $m }}`, limit.ErrEndlessValue},
		"a loop in TOML":           {`{{ $t := fromToml "[[a]]" }}{{ $_ := set (first $t.a) "t" $t }}{{ $t }}`, limit.ErrEndlessValue},
		"a loop piped":             {loop + `{{ list $m | first | quote }}`, limit.ErrEndlessValue},
		"a loop in an argument":    {loop + `{{ $_ := printf "%v" (dict "a" $m).a }}`, limit.ErrEndlessValue},
		"a loop as a key":          {loop + `{{ $_ := dict $m 1 }}`, limit.ErrEndlessValue},
		"a loop copied":            {`{{ $_ := set .Values "root" $ }}{{ $_ := deepCopy . }}`, limit.ErrEndlessValue},
		"a loop in tpl":            {loop + `{{ tpl "{{ . }}" $m }}`, limit.ErrEndlessValue},
		"loops merged":             {loop + `{{ $_ := merge $m $m }}`, limit.ErrEndlessValue},
		"a loop within one merge":  {`{{ $a := dict }}{{ $b := dict "x" $a }}{{ $_ := merge $a $b $b }}`, limit.ErrEndlessValue},
		"a loop by merge":          {`{{ $m := dict }}{{ mustMergeOverwrite $m (dict "a" (list $m)) }}`, limit.ErrEndlessValue},
		"a long list":              {`{{ until 2000000000 }}`, limit.ErrListLength},
		"a step overflows":         {`{{ untilStep 0 9223372036854775807 9223372036854775806 }}`, limit.ErrListLength},
		"repeat":                   {`{{ "x" | repeat 999 | repeat 999 | repeat 999 }}`, limit.ErrRenderedBytes},
		"indent":                   {`{{ nindent 2000000000 "x" }}`, limit.ErrRenderedBytes},
		"large output":             {`{{ $s := repeat 1000000 "x" }}{{ range 70 }}{{ $s }}{{ end }}`, limit.ErrRenderedBytes},
		"many objects":             {"{{ range 50001 }}\n---\na: 1{{ end }}", limit.ErrDocuments},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Render(t.Context(), Input{Name: "app", Chart: oneTemplate(t, test.template)})
			if !errors.Is(err, test.want) || !strings.HasPrefix(err.Error(), "demo/templates/t.yaml") || len(err.Error()) > 300 {
				t.Errorf("got %.400v, want %v", err, test.want)
			}
		})
	}
}

func TestALoopInComputedValuesIsStopped(t *testing.T) {
	values := valuesFrom(t, "v.yaml.gotmpl", `{{ $_ := set .Release "r" .Release }}a: {{ .Release.r.Name | quote }}{{ toString .Release.r }}`)
	_, err := Render(t.Context(), Input{Name: "app", Chart: oneTemplate(t, ""), Values: values})
	wantError(t, err, "v.yaml.gotmpl:1:72: "+limit.ErrEndlessValue.Error())
}

func TestASlowRenderIsStopped(t *testing.T) {
	c := oneTemplate(t, `{{ lookup "v1" "Pod" "a" "b" }}`)
	synctest.Test(t, func(t *testing.T) {
		lookup := func(ctx context.Context, _, _, _, _ string) (map[string]any, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		if _, err := Render(t.Context(), Input{Name: "app", Chart: c, Environment: Environment{Lookup: lookup}}); !errors.Is(err, limit.ErrRenderTime) {
			t.Errorf("got %v", err)
		}
	})
}

func TestACancelledRenderStops(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	lookup := func(context.Context, string, string, string, string) (map[string]any, error) {
		cancel()
		return nil, nil
	}
	c := oneTemplate(t, `{{ lookup "v1" "Pod" "a" "b" }}{{ range 100000000000 }}{{ derivePassword 1 "long" "a" "b" "c" }}{{ end }}`)
	if _, err := Render(ctx, Input{Name: "app", Chart: c, Environment: Environment{Lookup: lookup}}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func pack(tb testing.TB, content files) string {
	tb.Helper()
	var archive bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&archive, gzip.BestSpeed)
	entries := tar.NewWriter(zipped)
	for name, text := range content {
		must(tb, entries.WriteHeader(&tar.Header{Name: "demo/" + name, Size: int64(len(text))}))
		_, err := entries.Write([]byte(text))
		must(tb, err)
	}
	must(tb, errors.Join(entries.Close(), zipped.Close()))
	return archive.String()
}

func TestBadChartsAreRefused(t *testing.T) {
	large, zeros := files{chartFile: chartYAML("large")}, strings.Repeat("0", 5*limit.Mebibyte)
	for i := range 11 {
		large[fmt.Sprint(i)] = zeros
	}
	packed := pack(t, large)
	nested := pack(t, files{chartFile: chartYAML("demo")})
	for range limit.ChartNesting + 1 {
		nested = pack(t, files{chartFile: chartYAML("demo"), "charts/a.tgz": nested})
	}
	for want, archive := range map[string]string{
		"references parent directory":         pack(t, files{chartFile: chartYAML("demo"), "../../secret": "x"}),
		limit.ErrChartBytes.Error():           pack(t, files{chartFile: chartYAML("demo"), "charts/a.tgz": packed, "charts/b.tgz": packed}),
		limit.ErrChartNesting.Error():         nested,
		"not a chart archive":                 "a: 1",
		"packaged without its dependency sub": pack(t, files{chartFile: chartYAML("demo") + "dependencies: [{name: sub, repository: 'file://..'}]"}),
	} {
		_, err := Load(t.Context(), Source{Chart: filepath.Join(writeFiles(t, files{"c.tgz": archive}), "c.tgz")})
		wantError(t, err, want)
	}

	looped := writeChart(t, files{})
	must(t, os.Symlink(".", filepath.Join(looped, "loop")))
	for chart, want := range map[string]string{
		looped: "loop", t.TempDir(): "not a chart", "./absent": "give a directory", "builtin:absent": "the choices are",
		writeChart(t, files{chartFile: chartYAML("demo") + "dependencies: [{name: sub, repository: 'file://.'}]"}): limit.ErrChartNesting.Error(),
	} {
		_, err := Load(t.Context(), Source{Chart: chart})
		wantError(t, err, want)
	}
}
