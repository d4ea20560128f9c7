package render

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestHelmsTestdataRendersAsInHelm(t *testing.T) {
	module, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "helm.sh/helm/v3").Output()
	must(t, err)
	root := strings.TrimSpace(string(module))
	var charts []string
	must(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if filepath.Base(path) == chartFile {
			charts = append(charts, filepath.Dir(path))
		} else if filepath.Ext(path) == ".tgz" {
			charts = append(charts, path)
		}
		return err
	}))
	underBothHelms(t, func(t *testing.T, helm Helm) {
		if helm == Helm4 {
			needHelm4(t)
		}
		var counts tally
		for _, path := range charts {
			t.Run(strings.TrimPrefix(path, root+"/"), func(t *testing.T) {
				_, err := helmTemplate(path, "")
				if errors.Is(err, errMissingDependency) {
					t.Skip("Helm refuses it, and topoform would fetch what is missing")
				}
				counts.compare(t, command{helm: helm, chart: path})
			})
		}
		t.Log(&counts)
		if counts.rendered() < 100 {
			t.Errorf("only %d charts rendered", counts.rendered())
		}
	})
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
	cases := corpusCases(t)
	underBothHelms(t, func(t *testing.T, helm Helm) {
		if helm == Helm4 {
			needHelm4(t)
		}
		var counts tally
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) { counts.compare(t, command{helm: helm, chart: c.chart, values: c.values}) })
		}
		t.Log(&counts)
		// Both refuse a chart that is not there.
		if counts.rendered() <= counts.refused {
			t.Error("most cases do not render")
		}
	})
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

// BenchmarkSecondRender is BenchmarkCorpus for a chart that has been rendered before, as in the operator.
func BenchmarkSecondRender(b *testing.B) {
	for _, c := range corpusCases(b) {
		if c.values != "" {
			continue
		}
		b.Run(c.name, func(b *testing.B) {
			chart, err := Load(b.Context(), Source{Chart: c.chart})
			must(b, err)
			in := Input{Chart: chart, Name: "app", Environment: Environment{KubeVersion: command{}.kube()}}
			_, _ = Render(b.Context(), in)
			for b.Loop() {
				_, _ = Render(b.Context(), in)
			}
		})
	}
}

// BenchmarkDigest is all that an apply with nothing changed does with a chart.
func BenchmarkDigest(b *testing.B) {
	for _, c := range corpusCases(b) {
		if c.values != "" {
			continue
		}
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				chart, err := Load(b.Context(), Source{Chart: c.chart})
				must(b, err)
				_, _ = chart.Digest(), Needs(chart, nil)
			}
		})
	}
}
