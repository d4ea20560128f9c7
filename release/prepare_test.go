package release

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/render/fit"
)

func TestDigestFollowsWhatShapesObjects(t *testing.T) {
	chart := t.TempDir()
	if err := os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: c, version: 1.0.0}"), 0o600); err != nil {
		t.Fatal(err)
	}
	digest := func(change func(*Spec)) string {
		spec := Spec{Name: "a", Chart: chart, Substitute: []string{"TOPOFORM_TEST_IMAGE=a"}}
		change(&spec)
		prepared, err := Prepare(t.Context(), spec)
		if err != nil {
			t.Fatal(err)
		}
		return prepared.Digest()
	}

	base := digest(func(*Spec) {})
	if got := digest(func(s *Spec) { s.Atomic, s.Namespace = true, "default" }); got != base || base == "" {
		t.Errorf("the digest moved from %q to %q with nothing that shapes objects", base, got)
	}
	if got := digest(func(s *Spec) { s.PostRenderer = "cat" }); got != "" {
		t.Errorf("a post-renderer has the digest %q, though its output cannot be known", got)
	}
	for name, change := range map[string]func(*Spec){
		"namespace":  func(s *Spec) { s.Namespace = "b" },
		"values":     func(s *Spec) { s.Set = []string{"a=1"} },
		"patches":    func(s *Spec) { s.Patches = []render.Patch{{Target: "A/b"}} },
		"fit":        func(s *Spec) { s.Fit = []fit.Rule{{Target: "A/b", With: []fit.Adjustment{fit.Proxy}}} },
		"substitute": func(s *Spec) { s.Substitute = []string{"TOPOFORM_TEST_IMAGE=b"} },
	} {
		if digest(change) == base {
			t.Errorf("the digest ignores %s", name)
		}
	}
	if digest(func(*Spec) { t.Setenv("TOPOFORM_TEST_IMAGE", "b") }) == base {
		t.Error("the digest ignores the environment")
	}
}

func TestPrepareRefusesAnEmptyVariable(t *testing.T) {
	t.Setenv("TOPOFORM_TEST_IMAGE", "")
	_, err := Prepare(t.Context(), Spec{Name: "a", Chart: "c", Substitute: []string{"TOPOFORM_TEST_IMAGE"}})
	if err == nil || !strings.Contains(err.Error(), "TOPOFORM_TEST_IMAGE is not set") {
		t.Errorf("got %v", err)
	}
}

func TestPrepareFSReadsChartAndValuesFromIt(t *testing.T) {
	fsys := fstest.MapFS{
		"c/Chart.yaml":       {Data: []byte("{apiVersion: v2, name: c, version: 1.0.0}")},
		"c/templates/t.yaml": {Data: []byte("got: {{ .Release.Namespace }} {{ .Values.a }} {{ .Values.b }}")},
		"values.yaml":        {Data: []byte("a: layer")},
		"text":               {Data: []byte("file")},
	}
	spec := Spec{Name: "a", Chart: "c", Values: []Layer{{File: "values.yaml"}}, SetFile: []string{"b=text"}}
	prepared, err := PrepareFS(t.Context(), fsys, spec)
	if err != nil {
		t.Fatal(err)
	}
	out, err := prepared.Render(t.Context(), render.Environment{})
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	err = out.Write(&got, render.PrintOptions{})
	if err != nil || !strings.Contains(got.String(), "got: default layer file\n") {
		t.Errorf("got %q and %v", &got, err)
	}

	absent := spec
	absent.Chart = "absent"
	if _, err := PrepareFS(t.Context(), fsys, absent); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("without the chart: got %v, want no such file", err)
	}
	for _, name := range []string{"values.yaml", "text"} {
		file := fsys[name]
		delete(fsys, name)
		_, err = PrepareFS(t.Context(), fsys, spec)
		if !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("without %s: got %v, want no such file", name, err)
		}
		fsys[name] = file
	}
}
