package render

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/releaseutil"
)

const testKubeVersion = "1.34.0"

// helmTemplate takes the steps of `helm template` with Helm's own library.
func helmTemplate(chartPath, valuesPath string) (string, error) {
	c, err := loader.Load(chartPath)
	if err != nil {
		return "", err
	}
	for _, wanted := range c.Metadata.Dependencies {
		if !slices.ContainsFunc(c.Dependencies(), func(d *chart.Chart) bool { return d.Name() == wanted.Name }) {
			return "", errors.New("a dependency is missing")
		}
	}
	user := chartutil.Values{}
	if valuesPath != "" {
		if user, err = chartutil.ReadValuesFile(valuesPath); err != nil {
			return "", err
		}
	}
	if err := chartutil.ProcessDependenciesWithMerge(c, user); err != nil {
		return "", err
	}
	capabilities := chartutil.DefaultCapabilities.Copy()
	version, _ := chartutil.ParseKubeVersion(testKubeVersion)
	capabilities.KubeVersion = *version
	if c.Metadata.Type == "library" || !chartutil.IsCompatibleRange(cmp.Or(c.Metadata.KubeVersion, "*"), version.Version) {
		return "", errors.New("not installable")
	}
	values, err := chartutil.ToRenderValues(c, user, chartutil.ReleaseOptions{Name: "app", Namespace: "default", Revision: 1, IsInstall: true}, capabilities)
	if err != nil {
		return "", err
	}
	files, err := engine.Render(c, values)
	if err != nil {
		return "", err
	}
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	hooks, resources, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	var printed, printedHooks strings.Builder
	for _, m := range resources {
		fmt.Fprintf(&printed, "---\n# Source: %s\n%s\n", m.Name, m.Content)
	}
	for _, h := range hooks {
		fmt.Fprintf(&printedHooks, "---\n# Source: %s\n%s\n", h.Path, h.Manifest)
	}
	return strings.TrimSpace(printed.String()) + "\n" + printedHooks.String(), err
}

func ourTemplate(tb testing.TB, chartPath, valuesPath string) (string, error) {
	c, err := Load(tb.Context(), Source{Chart: chartPath})
	if err != nil {
		return "", err
	}
	in := Input{Chart: c, Name: "app", Environment: Environment{KubeVersion: testKubeVersion}}
	if valuesPath != "" {
		if in.Values, err = ReadValues(ValueSources{Layers: []Layer{{File: valuesPath}}}); err != nil {
			return "", err
		}
	}
	out, err := Render(tb.Context(), in)
	if err != nil {
		return "", err
	}
	var printed strings.Builder
	err = out.Write(&printed, PrintOptions{})
	return printed.String(), err
}

// compareWithHelm reports whether Helm renders the chart. Lines that differ between its own renders are
// random, and are not compared.
func compareWithHelm(t *testing.T, chartPath, valuesPath string) bool {
	t.Helper()
	log.SetOutput(io.Discard)
	want, helmErr := helmTemplate(chartPath, valuesPath)
	got, err := ourTemplate(t, chartPath, valuesPath)
	if (err == nil) != (helmErr == nil) {
		t.Fatalf("got error %v, and Helm %v", err, helmErr)
	}
	if err != nil || got == want {
		return err == nil
	}
	again, _ := helmTemplate(chartPath, valuesPath)
	gotLines, wantLines, againLines := strings.Split(got, "\n"), strings.Split(want, "\n"), strings.Split(again, "\n")
	for i := range min(len(gotLines), len(wantLines), len(againLines)) {
		if wantLines[i] != againLines[i] {
			gotLines[i] = wantLines[i]
		}
	}
	if diff := gocmp.Diff(wantLines, gotLines); diff != "" {
		t.Errorf("differs from Helm (-helm +ours):\n%s", diff)
	}
	return true
}

func TestHelmsTestdataRendersAsInHelm(t *testing.T) {
	module, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "helm.sh/helm/v3").Output()
	if err != nil {
		t.Fatal(err)
	}
	root, rendered := strings.TrimSpace(string(module)), 0
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.Name() == chartFile {
			path = filepath.Dir(path)
		} else if filepath.Ext(path) != ".tgz" {
			return nil
		}
		t.Run(strings.TrimPrefix(path, root+"/"), func(t *testing.T) {
			if _, err := helmTemplate(path, ""); err != nil && err.Error() == "a dependency is missing" {
				t.Skip("Helm refuses it, and topoform would fetch what is missing")
			}
			if compareWithHelm(t, path, "") {
				rendered++
			}
		})
		return nil
	})
	if err != nil || rendered < 100 {
		t.Errorf("only %d charts rendered: %v", rendered, err)
	}
}

type corpusCase struct{ name, chart, values string }

func corpusCases(tb testing.TB) []corpusCase {
	corpus := os.Getenv("TOPOFORM_CORPUS")
	if corpus == "" {
		tb.Skip("TOPOFORM_CORPUS is not set")
	}
	table, err := os.ReadFile(filepath.Join(corpus, "cases.tsv"))
	if err != nil {
		tb.Fatal(err)
	}
	var cases []corpusCase
	for line := range strings.Lines(string(table)) {
		chart, values, _ := strings.Cut(strings.TrimSpace(line), "\t")
		c := corpusCase{name: chart, chart: filepath.Join(corpus, chart)}
		if values != "-" {
			c.name, c.values = chart+"+"+filepath.Base(values), filepath.Join(corpus, values)
		}
		cases = append(cases, c)
	}
	return cases
}

func TestCorpusRendersAsInHelm(t *testing.T) {
	for _, c := range corpusCases(t) {
		t.Run(c.name, func(t *testing.T) { compareWithHelm(t, c.chart, c.values) })
	}
}

func BenchmarkCorpus(b *testing.B) {
	for _, c := range corpusCases(b) {
		if c.values != "" {
			continue
		}
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				_, _ = ourTemplate(b, c.chart, "")
			}
		})
	}
}
