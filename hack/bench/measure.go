package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// sample is what one process used.
type sample struct {
	wall, cpu time.Duration
	// memory is the peak resident size in bytes. For a process with children it is that of the largest one.
	memory int64
	// requests and writes are counted only by timeWithRequests.
	requests, writes int
}

// plus returns the sample of running s and then next.
func (s sample) plus(next sample) sample {
	return sample{wall: s.wall + next.wall, cpu: s.cpu + next.cpu, memory: max(s.memory, next.memory)}
}

// command keeps the user's own kubeconfig, Helm settings and Go settings away from a program.
func (b *bench) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = []string{"HOME=" + b.dir, "PATH=" + os.Getenv("PATH"), "HELMFILE_UPGRADE_NOTICE_DISABLED=true"}
	if b.cluster != nil {
		cmd.Env = append(cmd.Env, "KUBECONFIG="+b.cluster.Kubeconfig)
	}
	return cmd
}

// args returns a command line of the tool.
func (t tool) args(args ...string) []string {
	return append([]string{t.path}, args...)
}

// time runs a command line once.
func (b *bench) time(ctx context.Context, commandLine []string) (sample, error) {
	cmd := b.command(ctx, filepath.Join(b.dir, "built", "stopwatch"), commandLine...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	hasFindings := commandLine[1] == "check" && cmd.ProcessState.ExitCode() == 1
	if err != nil && !hasFindings {
		return sample{}, fmt.Errorf("%s: %w\n%s", strings.Join(commandLine, " "), err, &stderr)
	}
	var s sample
	_, err = fmt.Sscan(string(output), &s.wall, &s.cpu, &s.memory)
	return s, err
}

// runUntimed runs a command line that only prepares for a measurement, or cleans up after one.
func (b *bench) runUntimed(ctx context.Context, commandLine []string) error {
	_, err := b.time(ctx, commandLine)
	return err
}

// timeWithRequests is like time, and also counts the requests that the apiserver's audit log shows.
func (b *bench) timeWithRequests(ctx context.Context, commandLine []string) (sample, error) {
	before, err := b.cluster.Requests(ctx)
	if err != nil {
		return sample{}, err
	}
	s, err := b.time(ctx, commandLine)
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

// timeInProcess times a function in this process.
func timeInProcess(work func() error) (sample, error) {
	start := time.Now()
	err := work()
	return sample{wall: time.Since(start)}, err
}

// repeat takes b.runs samples and returns their median.
func (b *bench) repeat(take func() (sample, error)) (sample, error) {
	var samples []sample
	for range b.runs {
		s, err := take()
		if err != nil {
			return sample{}, err
		}
		samples = append(samples, s)
	}
	return median(samples), nil
}

// repeatSteps is like repeat for a job with several steps. It returns the median of each step.
func (b *bench) repeatSteps(take func() ([]sample, error)) ([]sample, error) {
	var runs [][]sample
	for range b.runs {
		steps, err := take()
		if err != nil {
			return nil, err
		}
		runs = append(runs, steps)
	}
	return medianOfSteps(runs), nil
}

// compare times one job with each tool. The tools take turns, so that a busy minute slows all of them.
func (b *bench) compare(name string, runs int, take func(tool) (sample, error)) (comparison, error) {
	steps, err := b.compareSteps(name, runs, func(t tool) ([]sample, error) {
		s, err := take(t)
		return []sample{s}, err
	})
	if err != nil {
		return comparison{}, err
	}
	return steps[0], nil
}

// compareSteps is like compare for a job with several steps. It returns one comparison for each step.
func (b *bench) compareSteps(name string, runs int, take func(tool) ([]sample, error)) ([]comparison, error) {
	var taken [len(b.tools)][][]sample
	for range runs {
		for i, t := range b.tools {
			steps, err := take(t)
			if err != nil {
				return nil, err
			}
			taken[i] = append(taken[i], steps)
		}
	}
	comparisons := make([]comparison, len(taken[topoform][0]))
	for i := range b.tools {
		for step, s := range medianOfSteps(taken[i]) {
			comparisons[step].name = name
			comparisons[step].samples[i] = s
		}
	}
	return comparisons, nil
}

// medianOfSteps takes several runs of the same steps, and returns the median of each step.
func medianOfSteps(runs [][]sample) []sample {
	var medians []sample
	for step := range runs[0] {
		var samples []sample
		for _, run := range runs {
			samples = append(samples, run[step])
		}
		medians = append(medians, median(samples))
	}
	return medians
}

// median returns the sample with the middle wall time, but with the highest peak memory of all the samples.
func median(samples []sample) sample {
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.wall, b.wall) })
	middle := samples[len(samples)/2]
	for _, s := range samples {
		middle.memory = max(middle.memory, s.memory)
	}
	return middle
}
