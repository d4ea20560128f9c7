package render

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/postrender"
	"helm.sh/helm/v3/pkg/releaseutil"
	"helm.sh/helm/v3/pkg/strvals"

	"github.com/topoform/topoform/internal/testing/testhelm"
)

const testKubeVersion = "1.34.0"

// command is a call of `helm template`, which topoform and Helm can both answer.
type command struct {
	helm  Helm
	chart string
	// values is a file, and may be empty.
	values, setJSON, kubeVersion string
	// sed is the script of a post-renderer.
	sed string
}

func (c command) kube() string { return cmp.Or(c.kubeVersion, testKubeVersion) }

func (c command) ours(tb testing.TB) (*Output, error) {
	loaded, err := Load(tb.Context(), Source{Chart: c.chart})
	if err != nil {
		return nil, err
	}
	in := Input{Chart: loaded, Name: "app", Environment: Environment{Helm: c.helm, KubeVersion: c.kube()}}
	var sources ValueSources
	if c.values != "" {
		sources.Layers = []Layer{{File: c.values}}
	}
	if c.setJSON != "" {
		sources.SetJSON = []string{c.setJSON}
	}
	if c.sed != "" {
		in.PostRenderer = PostRenderer{"sed", []string{c.sed}}
	}
	in.Values, err = ReadValues(sources)
	if err != nil {
		return nil, err
	}
	return Render(tb.Context(), in)
}

// helms asks Helm 3's library or Helm 4's program. Helm 4's library would only weigh on go.mod.
func (c command) helms(t *testing.T) (string, error) {
	if c.helm == Helm4 {
		return c.helm4(t)
	}
	log.SetOutput(io.Discard)
	return c.helm3()
}

func ourTemplate(tb testing.TB, chartPath, valuesPath string) (*Output, error) {
	return command{chart: chartPath, values: valuesPath}.ours(tb)
}

func helmTemplate(chartPath, valuesPath string) (string, error) {
	return command{chart: chartPath, values: valuesPath}.helm3()
}

var errMissingDependency = errors.New("a dependency is missing")

// helm3 takes the steps of `helm template` with Helm's own library.
func (c command) helm3() (string, error) {
	ch, err := loader.Load(c.chart)
	if err != nil {
		return "", err
	}
	for _, wanted := range ch.Metadata.Dependencies {
		if !slices.ContainsFunc(ch.Dependencies(), func(d *chart.Chart) bool { return d.Name() == wanted.Name }) {
			return "", errMissingDependency
		}
	}
	user, err := c.helm3Values()
	if err != nil {
		return "", err
	}
	err = chartutil.ProcessDependenciesWithMerge(ch, user)
	if err != nil {
		return "", err
	}
	capabilities := chartutil.DefaultCapabilities.Copy()
	version, err := chartutil.ParseKubeVersion(c.kube())
	if err != nil {
		return "", err
	}
	capabilities.KubeVersion = *version
	if ch.Metadata.Type == "library" || !chartutil.IsCompatibleRange(cmp.Or(ch.Metadata.KubeVersion, "*"), version.Version) {
		return "", errors.New("not installable")
	}
	values, err := chartutil.ToRenderValues(ch, user, chartutil.ReleaseOptions{Name: "app", Namespace: "default", Revision: 1, IsInstall: true}, capabilities)
	if err != nil {
		return "", err
	}
	files, err := engine.Render(ch, values)
	if err != nil {
		return "", err
	}
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	hooks, resources, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	if err != nil {
		return "", err
	}
	printed, printedHooks := &bytes.Buffer{}, &bytes.Buffer{}
	for _, m := range resources {
		fmt.Fprintf(printed, "---\n# Source: %s\n%s\n", m.Name, m.Content)
	}
	for _, h := range hooks {
		fmt.Fprintf(printedHooks, "---\n# Source: %s\n%s\n", h.Path, h.Manifest)
	}
	if c.sed != "" {
		program, err := postrender.NewExec("sed", c.sed)
		if err == nil {
			printed, err = program.Run(printed)
		}
		if err != nil {
			return "", err
		}
	}
	return strings.TrimSpace(printed.String()) + "\n" + printedHooks.String(), nil
}

func (c command) helm3Values() (user chartutil.Values, err error) {
	user = chartutil.Values{}
	if c.values != "" {
		user, err = chartutil.ReadValuesFile(c.values)
	}
	if err == nil && c.setJSON != "" {
		err = strvals.ParseJSON(c.setJSON, user)
	}
	return user, err
}

var findHelm4 = sync.OnceValues(func() (string, error) {
	path, version, err := testhelm.Find(context.Background(), "4")
	if err == nil && !chartutil.IsCompatibleRange(">=4.3", version) {
		err = fmt.Errorf("%s is Helm %s; name a Helm 4.3 in HELM4", path, version)
	}
	return path, err
})

// needHelm4 skips a test that has no Helm 4 to ask, unless that would let CI pass unchecked.
func needHelm4(t *testing.T) string {
	t.Helper()
	path, err := findHelm4()
	if err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	must(t, err)
	return path
}

func (c command) helm4(t *testing.T) (string, error) {
	program, home := needHelm4(t), t.TempDir()
	args := []string{"template", "app", c.chart, "--namespace", "default", "--kube-version", c.kube()}
	if c.values != "" {
		args = append(args, "--values", c.values)
	}
	if c.setJSON != "" {
		args = append(args, "--set-json", c.setJSON)
	}
	plugins := filepath.Join(home, "plugins")
	if c.sed != "" {
		// Helm 4 takes a post-renderer only as a plugin.
		plugins = writeFiles(t, files{"sed/plugin.yaml": "{apiVersion: v1, name: sed, version: 1.0.0, type: postrenderer/v1, " +
			"runtime: subprocess, runtimeConfig: {platformCommand: [{command: sed}]}}"})
		args = append(args, "--post-renderer", "sed", "--post-renderer-args", c.sed)
	}
	var stderr strings.Builder
	run := exec.CommandContext(t.Context(), program, args...)
	run.Stderr = &stderr
	run.Env = append(os.Environ(), "HELM_PLUGINS="+plugins, "KUBECONFIG="+filepath.Join(home, "none"),
		"HELM_CACHE_HOME="+home, "HELM_CONFIG_HOME="+home, "HELM_DATA_HOME="+home)
	printed, err := run.Output()
	if err == nil {
		return string(printed), nil
	}
	// A Helm that crashed or was killed has not refused the chart.
	if run.ProcessState.ExitCode() != 1 {
		t.Fatalf("%s: %v\n%s", program, err, &stderr)
	}
	return "", errors.New(strings.TrimSpace(stderr.String()))
}
