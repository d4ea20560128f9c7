package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/topoform/topoform/internal/testing/testhelm"
)

// The positions in bench.tools.
const (
	ours = iota
	helm3
	helm4
)

// tool is a program that is timed.
type tool struct {
	path   string
	isHelm bool
}

// verb picks the tool's own word for a job.
func (t tool) verb(topoform, helm string) string {
	if t.isHelm {
		return helm
	}
	return topoform
}

func (b *bench) findTools(ctx context.Context) error {
	build := exec.CommandContext(ctx, "go", "build", "-o", b.dir, "./cmd/topoform", "./hack/bench/stopwatch")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building from the root of the checkout: %w\n%s", err, output)
	}
	b.tools[ours] = tool{path: cmp.Or(os.Getenv("TOPOFORM"), filepath.Join(b.dir, "topoform"))}
	b.report.setting = fmt.Sprintf("%d cores, %s/%s%s, %s", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, processor(), runtime.Version())
	for i, major := range []string{"3", "4"} {
		path, version, err := testhelm.Find(ctx, major)
		if err != nil {
			return err
		}
		b.tools[helm3+i] = tool{path: path, isHelm: true}
		b.report.setting += ", Helm " + version
	}
	b.report.setting += fmt.Sprintf("; medians of %d runs", b.runs)

	// How much of a program counts as resident depends on how it entered the page cache, so all are copied alike.
	for i, t := range b.tools {
		b.tools[i].path = filepath.Join(b.dir, [...]string{ours: "topoform-copy", helm3: "helm3", helm4: "helm4"}[i])
		if output, err := exec.CommandContext(ctx, "cp", t.path, b.tools[i].path).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
	}
	return nil
}

func processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	for line := range strings.Lines(string(info)) {
		if key, model, _ := strings.Cut(line, ":"); strings.HasPrefix(key, "model name") {
			return " (" + strings.TrimSpace(model) + ")"
		}
	}
	return ""
}

// sample is what one process took.
type sample struct {
	wall, cpu        time.Duration
	memory           int64
	requests, writes int
}

// command keeps the user's own kubeconfig, Helm settings and Go settings away from a program.
func (b *bench) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = []string{"HOME=" + b.dir, "PATH=" + os.Getenv("PATH")}
	if b.cluster != nil {
		cmd.Env = append(cmd.Env, "KUBECONFIG="+b.cluster.Kubeconfig)
	}
	return cmd
}

// time runs a tool once. Status 1 from check is a report of findings, and no failure.
func (b *bench) time(ctx context.Context, t tool, args ...string) (s sample, err error) {
	cmd := b.command(ctx, filepath.Join(b.dir, "stopwatch"), append([]string{t.path}, args...)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if findings := args[0] == "check" && cmd.ProcessState.ExitCode() == 1; err != nil && !findings {
		return s, fmt.Errorf("%s %s: %w\n%s", t.path, strings.Join(args, " "), err, &stderr)
	}
	_, err = fmt.Sscan(string(output), &s.wall, &s.cpu, &s.memory)
	return s, err
}

// count is time, with the requests that the apiserver's audit log shows for it.
func (b *bench) count(ctx context.Context, t tool, args ...string) (sample, error) {
	before, err := b.cluster.Requests(ctx)
	if err != nil {
		return sample{}, err
	}
	s, err := b.time(ctx, t, args...)
	if err != nil {
		return s, err
	}
	after, err := b.cluster.Requests(ctx)
	if err != nil {
		return s, err
	}
	for _, request := range after[len(before):] {
		s.requests++
		if request.Writes() {
			s.writes++
		}
	}
	return s, nil
}

// repeat returns the median of the run's number of samples.
func (b *bench) repeat(take func() (sample, error)) (sample, error) {
	samples := make([]sample, b.runs)
	for i := range samples {
		var err error
		if samples[i], err = take(); err != nil {
			return sample{}, err
		}
	}
	return median(samples), nil
}

// sideBySide takes the tools in turn within each run, so that a slow minute slows them all.
func (b *bench) sideBySide(name string, runs int, take func(tool) (sample, error)) (comparison, error) {
	var trials trials
	for range runs {
		for i, t := range b.tools {
			s, err := take(t)
			if err != nil {
				return comparison{}, err
			}
			trials[i] = append(trials[i], s)
		}
	}
	return trials.compare(name), nil
}

// median returns the sample with the middle wall time, and the highest peak of memory among all.
func median(samples []sample) sample {
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.wall, b.wall) })
	middle := samples[len(samples)/2]
	for _, s := range samples {
		middle.memory = max(middle.memory, s.memory)
	}
	return middle
}
