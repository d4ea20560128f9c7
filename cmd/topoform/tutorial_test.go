package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/topoform/topoform/internal/testing/sandbox"
	"github.com/topoform/topoform/internal/testing/testcluster"
)

const (
	tutorialRepository = "https://prometheus-community.github.io/helm-charts"
	// tutorialChartInCorpus is the directory of the real chart in TOPOFORM_CORPUS.
	tutorialChartInCorpus = "prom-prometheus-blackbox-exporter"
)

// TestTutorial follows docs/tutorial.md from its first step, on the clusters of `make clusters`. It runs the sh blocks,
// makes the edits of the diff blocks, and runs the commands of the console blocks and compares their output.
//
// The chart comes from a local repository. It is the real one if TOPOFORM_CORPUS has it, or else testdata/tutorial.
func TestTutorial(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(checkout, "docs/tutorial.md"))
	if err != nil {
		t.Fatal(err)
	}
	steps := strings.ReplaceAll(string(page), tutorialRepository, serveChart(t, tutorialChart(t)))
	_, steps, found := strings.Cut(steps, "\n## 1. ")
	if !found {
		t.Fatal("the tutorial has no first step")
	}

	testcluster.Shared(t) // This skips the test where there are no control plane binaries.
	home := t.TempDir()
	kubeconfig := filepath.Join(home, "kubeconfig")
	clusters, err := sandbox.Launch(t.Context(), kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	defer clusters.Close()

	reader := tutorialReader{t: t, dir: t.TempDir(), env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "KUBECONFIG=" + kubeconfig}}
	for _, block := range regexp.MustCompile("(?s)```(\\w*)\n(.*?)```").FindAllStringSubmatch(steps, -1) {
		language, content := block[1], block[2]
		switch language {
		case "sh":
			reader.run(content, "")
		case "diff":
			reader.editReleaseFile(content)
		case "console":
			reader.followConsole(content)
		default:
			t.Fatalf("this block would not be tested:\n%s", block[0])
		}
	}
}

func tutorialChart(t *testing.T) string {
	if corpus := os.Getenv("TOPOFORM_CORPUS"); corpus != "" {
		public := filepath.Join(corpus, tutorialChartInCorpus)
		if _, err := os.Stat(public); err == nil {
			t.Log("using the real chart in", public)
			return public
		}
	}
	return "testdata/tutorial"
}

// serveChart returns the URL of a chart repository that has the chart in this directory.
func serveChart(t *testing.T, chartDir string) string {
	chart, err := loader.LoadDir(chartDir)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	archive, err := chartutil.Save(chart, dir)
	if err != nil {
		t.Fatal(err)
	}
	index := fmt.Sprintf("apiVersion: v1\nentries:\n  %s:\n  - name: %[1]s\n    version: %s\n    urls: [%s]\n",
		chart.Name(), chart.Metadata.Version, filepath.Base(archive))
	if err := os.WriteFile(filepath.Join(dir, "index.yaml"), []byte(index), 0o600); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	t.Cleanup(server.Close)
	return server.URL
}

// tutorialReader does what a reader of the tutorial would do, in one directory.
type tutorialReader struct {
	t   *testing.T
	dir string
	env []string
}

func (r tutorialReader) followConsole(block string) {
	for _, step := range strings.Split("\n"+strings.ReplaceAll(block, "\\\n", ""), "\n$ ")[1:] {
		command, shown, _ := strings.Cut(step, "\n")
		r.run(command, shown)
	}
}

// run runs a command in a shell, and compares its output with what the page shows.
func (r tutorialReader) run(command, shown string) {
	var stdout, stderr strings.Builder
	shell := exec.CommandContext(r.t.Context(), "sh", "-c", command)
	shell.Dir, shell.Env = r.dir, r.env
	shell.Stdout, shell.Stderr = &stdout, &stderr
	err := shell.Run()

	isExpected := err == nil
	switch shell.ProcessState.ExitCode() {
	case exitFindings:
		isExpected = regexp.MustCompile(`^topoform (check|diff|golden) `).MatchString(command)
	case exitError:
		isExpected = strings.HasPrefix(shown, "Error: ")
	}
	if !isExpected || !showsOutput(shown, stdout.String(), stderr.String()) {
		r.t.Errorf("$ %s\nThe page shows:\n%s\nThe real output (%s) is:\n%s%s", command, shown, shell.ProcessState, &stderr, &stdout)
	}
}

// editReleaseFile applies a diff block to topoform.yaml.
func (r tutorialReader) editReleaseFile(diff string) {
	var before, after string
	for line := range strings.Lines(diff) {
		if line[0] != '+' {
			before += line[1:]
		}
		if line[0] != '-' {
			after += line[1:]
		}
	}
	path := filepath.Join(r.dir, "topoform.yaml")
	content, err := os.ReadFile(path)
	if err != nil || strings.Count(string(content), before) != 1 {
		r.t.Fatalf("cannot make this edit (%v):\n%s\nin:\n%s", err, diff, content)
	}
	if err := os.WriteFile(path, []byte(strings.Replace(string(content), before, after, 1)), 0o600); err != nil {
		r.t.Fatal(err)
	}
}

// showsOutput reports whether a page shows this output. On the page, "…" stands for any text within a line, and on a
// line of its own for any number of lines. The lines of stderr may come in any order, as progress is concurrent.
func showsOutput(shown, stdout, stderr string) bool {
	unseen := slices.Collect(strings.Lines(stderr))
	omitsLines := false
	var stdoutPattern string
	for line := range strings.Lines(shown) {
		line = strings.TrimSuffix(line, "\n")
		if strings.TrimSpace(line) == "…" {
			omitsLines = true
			stdoutPattern += `(?:.*\n)*`
			continue
		}
		pattern := strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*") + `\n`
		if i := slices.IndexFunc(unseen, regexp.MustCompile(`\A`+pattern).MatchString); i >= 0 {
			unseen = slices.Delete(unseen, i, i+1)
		} else {
			stdoutPattern += pattern
		}
	}
	hidesWarning := slices.ContainsFunc(unseen, func(line string) bool { return strings.HasPrefix(line, "Warning") })
	return regexp.MustCompile(`\A`+stdoutPattern+`\z`).MatchString(stdout) && (len(unseen) == 0 || omitsLines && !hidesWarning)
}
