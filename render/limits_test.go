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
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// waitForEngines fails unless every goroutine in Helm's engine ends.
func waitForEngines(t *testing.T) {
	t.Helper()
	stacks := make([]byte, mebibyte)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if !bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("(*engineRun).render")) {
			return
		}
	}
	t.Error("a template is still running")
}

func TestRunawayTemplatesAreStopped(t *testing.T) {
	const forever, loop = `{{ range 100000000000 }}`, `{{ $m := dict }}{{ $_ := set $m "m" $m }}`
	for name, test := range map[string]struct {
		template string
		want     error
	}{
		"an endless range":        {forever + `{{ end }}`, errTooManySteps},
		"printing":                {`{{ $s := repeat 100000 "x" }}` + forever + `{{ $s }}{{ end }}`, errTooMuchMemory},
		"doubling":                {`{{ $s := "x" }}` + forever + `{{ $s = print $s $s }}{{ end }}`, errTooMuchMemory},
		"tpl of itself":           {`{{ $t := "{{ tpl . . }}" }}{{ tpl $t $t }}`, errTooDeep},
		"an endless include":      {`{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}`, errTooDeep},
		"a loop printed":          {loop + `{{ $m }}`, errEndlessValue},
		"a loop piped":            {loop + `{{ list $m | first | quote }}`, errEndlessValue},
		"a loop in an argument":   {loop + `{{ $_ := printf "%v" (dict "a" $m).a }}`, errEndlessValue},
		"a loop as a key":         {loop + `{{ $_ := dict $m 1 }}`, errEndlessValue},
		"a loop copied":           {`{{ $_ := set .Values "root" $ }}{{ $_ := deepCopy . }}`, errEndlessValue},
		"a loop in tpl":           {loop + `{{ tpl "{{ . }}" $m }}`, errEndlessValue},
		"loops merged":            {loop + `{{ $_ := merge $m $m }}`, errEndlessValue},
		"a loop within one merge": {`{{ $a := dict }}{{ $b := dict "x" $a }}{{ $_ := merge $a $b $b }}`, errEndlessValue},
		"a loop by merge":         {`{{ $m := dict }}{{ mustMergeOverwrite $m (dict "a" (list $m)) }}`, errEndlessValue},
		"a long list":             {`{{ until 2000000000 }}`, errListTooLong},
		"a step overflows":        {`{{ untilStep 0 9223372036854775807 9223372036854775806 }}`, errListTooLong},
		"repeat":                  {`{{ "x" | repeat 999 | repeat 999 | repeat 999 }}`, errTooMuchText},
		"indent":                  {`{{ nindent 2000000000 "x" }}`, errTooMuchText},
		"large output":            {`{{ $s := repeat 1000000 "x" }}{{ range 70 }}{{ $s }}{{ end }}`, errTooMuchText},
		"many objects":            {"{{ range 50001 }}\n---\na: 1{{ end }}", errTooManyObjects},
	} {
		t.Run(name, func(t *testing.T) {
			runtime.GC()
			_, err := Render(t.Context(), Input{Name: "app", Chart: oneTemplate(t, test.template)})
			if !errors.Is(err, test.want) || !strings.HasPrefix(err.Error(), "demo/templates/t.yaml") || len(err.Error()) > 300 {
				t.Errorf("got %.400v, want %v", err, test.want)
			}
			waitForEngines(t)
		})
	}
}

func TestALoopInComputedValuesIsStopped(t *testing.T) {
	values := valuesFrom(t, "v.yaml.gotmpl", `{{ $_ := set .Release "r" .Release }}a: {{ .Release.r.Name | quote }}{{ toString .Release.r }}`)
	_, err := Render(t.Context(), Input{Name: "app", Chart: oneTemplate(t, ""), Values: values})
	wantError(t, err, "v.yaml.gotmpl: "+errEndlessValue.Error())
}

func TestASlowRenderIsStopped(t *testing.T) {
	c := oneTemplate(t, `{{ lookup "v1" "Pod" "a" "b" }}`)
	synctest.Test(t, func(t *testing.T) {
		lookup := func(ctx context.Context, _, _, _, _ string) (map[string]any, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		if _, err := Render(t.Context(), Input{Name: "app", Chart: c, Environment: Environment{Lookup: lookup}}); !errors.Is(err, errTooSlow) {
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
	waitForEngines(t)
}

func TestOtherChartsOutliveARunawayOne(t *testing.T) {
	runtime.GC()
	started, stopped := make(chan struct{}, 2), make(chan struct{})
	lookup := func(context.Context, string, string, string, string) (map[string]any, error) {
		started <- struct{}{}
		select {
		case <-stopped:
		case <-time.After(2 * time.Second):
		}
		return nil, nil
	}
	innocent, runaway := oneTemplate(t, `{{ $_ := lookup "v1" "Pod" "a" "b" }}`), oneTemplate(t, `{{ range 100000000000 }}{{ repeat 100000 "x" }}{{ end }}`)
	go func() {
		defer close(stopped)
		<-started
		if _, err := Render(t.Context(), Input{Name: "app", Chart: runaway}); !errors.Is(err, errTooMuchMemory) {
			t.Errorf("got %v", err)
		}
	}()
	if _, err := Render(t.Context(), Input{Name: "app", Chart: innocent, Environment: Environment{Lookup: lookup}}); err != nil {
		t.Error(err)
	}
	<-stopped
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
	large, zeros := files{chartFile: chartYAML("large")}, strings.Repeat("0", 5*mebibyte)
	for i := range 11 {
		large[fmt.Sprint(i)] = zeros
	}
	packed := pack(t, large)
	nested := pack(t, files{chartFile: chartYAML("demo")})
	for range maxChartNesting + 1 {
		nested = pack(t, files{chartFile: chartYAML("demo"), "charts/a.tgz": nested})
	}
	for want, archive := range map[string]string{
		"references parent directory":         pack(t, files{chartFile: chartYAML("demo"), "../../secret": "x"}),
		errChartTooLarge.Error():              pack(t, files{chartFile: chartYAML("demo"), "charts/a.tgz": packed, "charts/b.tgz": packed}),
		errTooNested.Error():                  nested,
		"not a chart archive":                 "a: 1",
		"packaged without its dependency sub": pack(t, files{chartFile: chartYAML("demo") + "dependencies: [{name: sub, repository: 'file://..'}]"}),
	} {
		_, err := Load(t.Context(), Source{Chart: filepath.Join(writeFiles(t, files{"c.tgz": archive}), "c.tgz")})
		wantError(t, err, want)
	}

	looped := writeChart(t, files{})
	must(t, os.Symlink(".", filepath.Join(looped, "loop")))
	for chart, want := range map[string]string{
		looped: "loop", t.TempDir(): "not a chart", "./absent": "give a folder", "builtin:absent": "the choices are",
		writeChart(t, files{chartFile: chartYAML("demo") + "dependencies: [{name: sub, repository: 'file://.'}]"}): errTooNested.Error(),
	} {
		_, err := Load(t.Context(), Source{Chart: chart})
		wantError(t, err, want)
	}
}
