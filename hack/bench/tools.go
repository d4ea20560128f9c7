package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/testhelm"
)

// These are the indexes of bench.tools.
const (
	topoform = iota
	helm3
	helm4
)

// tool is a program that is timed.
type tool struct {
	path   string
	isHelm bool
}

// verb returns the tool's own name for a command.
func (t tool) verb(inTopoform, inHelm string) string {
	if t.isHelm {
		return inHelm
	}
	return inTopoform
}

// findTools builds topoform, unless TOPOFORM names a binary, and finds both Helms.
func (b *bench) findTools(ctx context.Context) error {
	built := filepath.Join(b.dir, "built")
	packages := []string{"./hack/bench/stopwatch"}
	if os.Getenv("TOPOFORM") == "" {
		packages = append(packages, "./cmd/topoform")
	}
	if err := goBuild(ctx, built+string(filepath.Separator), packages...); err != nil {
		return err
	}
	b.tools[topoform] = tool{path: cmp.Or(os.Getenv("TOPOFORM"), filepath.Join(built, "topoform"))}
	b.report.machine = fmt.Sprintf("%d cores, %s/%s%s", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, processorModel())
	b.report.versions = []string{runtime.Version()}
	b.report.runs = b.runs
	for i, major := range []string{"3", "4"} {
		path, version, err := testhelm.Find(ctx, major)
		if err != nil {
			return err
		}
		b.tools[helm3+i] = tool{path: path, isHelm: true}
		b.report.versions = append(b.report.versions, "Helm "+version)
	}

	// How much of a program counts as resident memory depends on how it entered the page cache. Copying each
	// program makes that the same for all.
	for i, name := range [...]string{topoform: "topoform", helm3: "helm3", helm4: "helm4"} {
		copied := filepath.Join(b.dir, name)
		if output, err := exec.CommandContext(ctx, "cp", b.tools[i].path, copied).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		b.tools[i].path = copied
	}
	return nil
}

// findHelmfile returns the program in HELMFILE, or else the one in PATH, or else the one from conda-forge.
func (b *bench) findHelmfile(ctx context.Context) (helmfile, error) {
	path, err := exec.LookPath(cmp.Or(os.Getenv("HELMFILE"), "helmfile"))
	if err != nil && os.Getenv("HELMFILE") == "" {
		path, err = testcluster.FindProgram("helmfile", "helmfile")
	}
	if err != nil {
		return helmfile{}, fmt.Errorf("helmfile was not found; put it in PATH, or set HELMFILE: %w", err)
	}
	banner, err := b.command(ctx, path, "--version").Output()
	if err != nil {
		return helmfile{}, fmt.Errorf("%s --version: %w", path, err)
	}
	b.report.addVersion(strings.Replace(strings.TrimSpace(string(banner)), " version", "", 1))
	return helmfile{path}, nil
}

// helmfile is the peer for work on a whole release file. It runs Helm once for each release.
type helmfile struct{ path string }

// args returns a command line that uses the given Helm. All charts are local and have their dependencies, so
// helmfile is told not to update repositories or build dependencies. Its concurrency stays at the default.
func (h helmfile) args(helm tool, file string, command ...string) []string {
	return append([]string{h.path, "--helm-binary", helm.path, "--file", file, "--skip-deps", "--skip-refresh", "--quiet"}, command...)
}

// findPreviousBuild returns a build of topoform other than the one that is timed, to stand for the version before an
// upgrade. Unless TOPOFORM_PREVIOUS names one, it links the checkout again with different flags.
func (b *bench) findPreviousBuild(ctx context.Context) (tool, error) {
	if path := os.Getenv("TOPOFORM_PREVIOUS"); path != "" {
		return tool{path: path}, nil
	}
	path := filepath.Join(b.dir, "topoform-previous")
	return tool{path: path}, goBuild(ctx, path, "-ldflags=-s -w", "./cmd/topoform")
}

func goBuild(ctx context.Context, target string, args ...string) error {
	output, err := exec.CommandContext(ctx, "go", append([]string{"build", "-o", target}, args...)...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("go build failed; run the benchmark from the root of the checkout: %w\n%s", err, output)
	}
	return nil
}

func processorModel() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	for line := range strings.Lines(string(info)) {
		if key, model, _ := strings.Cut(line, ":"); strings.HasPrefix(key, "model name") {
			return " (" + strings.TrimSpace(model) + ")"
		}
	}
	return ""
}
