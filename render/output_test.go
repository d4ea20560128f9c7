package render

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/manifest"

	"github.com/topoform/topoform/render/internal/limit"
)

const (
	serviceText = "apiVersion: v1\nkind: Service # as written\nmetadata: {name: web}"
	podText     = "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec: {containers: [{name: a, image: '${IMAGE}', args: ['${OTHER}']}, {name: b}]}"
	testText    = "apiVersion: a.io/v1\nkind: Check\nmetadata: {name: web, annotations: {helm.sh/hook: test}}\nspec: {list: [1], kept: 1}"
	crdText     = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n"

	printedCRD     = "---\n# Source: demo/crds/c.yaml\n" + crdText + "\n"
	printedService = "---\n# Source: demo/templates/s.yaml\n" + serviceText + "\n"
	printedPod     = "---\n# Source: demo/templates/p.yaml\n" + podText + "\n"
	printedTest    = "---\n# Source: demo/templates/p.yaml\n" + testText + "\n"
)

func sample(t *testing.T) *Chart {
	return loadChart(t, files{
		"templates/s.yaml": serviceText, "templates/p.yaml": testText + "\n---\n" + podText,
		"crds/c.yaml": crdText, "templates/NOTES.txt": "Hello {{ .Release.Name }}",
	})
}

func TestPrinting(t *testing.T) {
	out := mustRender(t, Input{Chart: sample(t)})
	for _, test := range []struct {
		options PrintOptions
		want    string
	}{
		{PrintOptions{}, printedService + printedPod + printedTest},
		{PrintOptions{IncludeCRDs: true, SkipTests: true}, printedCRD + printedService + printedPod},
		{PrintOptions{NoHooks: true, ShowOnly: []string{"templates/p.yaml", "*/s*"}}, printedPod + printedService},
	} {
		var got strings.Builder
		must(t, out.Write(&got, test.options))
		if diff := cmp.Diff(test.want, got.String()); diff != "" {
			t.Errorf("%+v:\n%s", test.options, diff)
		}
	}
	var report strings.Builder
	wantError(t, out.Write(&report, PrintOptions{ShowOnly: []string{"s.yaml"}}), "matches s.yaml")

	dir := t.TempDir()
	for range 2 {
		must(t, out.WriteDir(&report, dir, PrintOptions{}))
	}
	written, err := os.ReadFile(filepath.Join(dir, "demo/templates/p.yaml"))
	must(t, err)
	if string(written) != printedPod+printedTest || strings.Count(report.String(), "wrote ") != 6 || out.Notes != "Hello app" {
		t.Errorf("wrote %q, reported %q, notes %q", written, &report, out.Notes)
	}
}

func TestEditPrintsOnlyWhatChanged(t *testing.T) {
	out := mustRender(t, Input{Chart: sample(t)})
	must(t, out.Edit(func(objects []*manifest.Object) ([]*manifest.Object, error) {
		added := manifest.New(map[string]any{"apiVersion": "v1", "kind": "Secret"})
		added.Source = "demo/added"
		return append(slices.Delete(objects, 1, 2), added), nil
	}))
	if diff := cmp.Diff("---\n# Source: demo/added\napiVersion: v1\nkind: Secret\n"+printedService+printedTest, printed(t, out)); diff != "" {
		t.Error(diff)
	}
}

func TestPatchesAndSubstitution(t *testing.T) {
	const awkward = "x'\nkind: ${OTHER} ${NAME}"
	out := mustRender(t, Input{
		Chart: sample(t), Substitute: map[string]string{"IMAGE": awkward, "NAME": "7"},
		Patches: []Patch{
			{"pod/w*", map[string]any{"spec": map[string]any{"containers": []any{map[string]any{"name": "b", "image": "${NAME}"}}}}},
			{"Check/web", map[string]any{"spec": map[string]any{"list": []any{2}}}},
			{"Job/none", map[string]any{}},
		},
	})
	// What is printed must read back as what is applied.
	objects, err := manifest.Parse("", []byte(printed(t, out)))
	must(t, err)
	want := []any{
		map[string]any{"containers": []any{
			map[string]any{"name": "a", "image": awkward, "args": []any{"${OTHER}"}},
			map[string]any{"name": "b", "image": "7"},
		}},
		map[string]any{"list": []any{int64(2)}, "kept": int64(1)},
	}
	if diff := cmp.Diff(want, []any{objects[1].Field("spec"), objects[2].Field("spec")}); diff != "" {
		t.Error(diff)
	}
	if !strings.HasPrefix(printed(t, out), printedService) || len(out.Warnings) != 1 || !strings.Contains(out.Warnings[0], "Job/none") {
		t.Errorf("the Service was printed anew, or the warnings are %q", out.Warnings)
	}
}

func TestPostRenderer(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it runs sed and sh")
	}
	out := mustRender(t, Input{Chart: sample(t), PostRenderer: PostRenderer{"sed", []string{"s/web/api/"}}})
	if diff := cmp.Diff(strings.ReplaceAll(printedService+printedPod, "web", "api")+printedTest, printed(t, out)); diff != "" {
		t.Error(diff)
	}
	objects, err := out.Objects()
	must(t, err)
	if got := objects[0]; got.GetName() != "api" || got.Source != "demo/templates/s.yaml" {
		t.Errorf("got %s from %s", got.ID(), got.Source)
	}

	for script, want := range map[string]string{"cat >&2; exit 3": "password: ***", "yes": limit.ErrRenderedBytes.Error()} {
		_, err = Render(t.Context(), Input{Name: "app", Chart: oneTemplate(t, secret("s", "password: hunter2-xyzzy")), PostRenderer: PostRenderer{"sh", []string{"-c", script}}})
		wantError(t, err, "post-renderer sh", want)
	}
}

func TestRendersShareNothingThatTemplatesCanChange(t *testing.T) {
	c := loadChart(t, files{
		valuesFile:         "own: {list: [{}]}",
		"templates/t.yaml": `a: {{ toJson .Values | quote }}{{ $_ := set (first .Values.own.list) "k" 1 }}{{ $_ := set .Values.user "k" 1 }}`,
	})
	in := Input{Name: "app", Chart: c, Values: set(t, "user.a=1")}
	want := printed(t, mustRender(t, in))
	var renders sync.WaitGroup
	for range 4 {
		renders.Go(func() {
			if out, err := Render(t.Context(), in); err != nil || printed(t, out) != want {
				t.Errorf("a later render differs: %v", err)
			}
		})
	}
	renders.Wait()
}

func TestASharedSubchartsCRDsAreListedOnce(t *testing.T) {
	out := mustRender(t, Input{Chart: loadChart(t, files{
		chartFile:               chartYAML("demo") + "dependencies: [{name: mid, version: 1.0.0, alias: a}, {name: mid, version: 1.0.0, alias: b}]",
		"charts/mid/Chart.yaml": chartYAML("mid"), "charts/mid/charts/leaf/Chart.yaml": chartYAML("leaf"), "charts/mid/charts/leaf/crds/c.yaml": crdText,
	})})
	if crds, err := out.CRDs(); err != nil || len(crds) != 1 {
		t.Errorf("got %d: %v", len(crds), err)
	}
}
