package operator

import (
	"context"
	"fmt"
	"hash/fnv"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/topoform/topoform/internal/parallel"
	"github.com/topoform/topoform/release"
)

const (
	// filePoll paces the look at the files. Polling sees alike an edit, a rename, and the link that a
	// mounted ConfigMap swaps, on any file system.
	filePoll = 500 * time.Millisecond
	// maxStamped ends the walk of a folder that links to itself.
	maxStamped = 20_000
)

// stamp changes when a file does.
type stamp uint64

// inputs are the release file and a stamp of each release's own files, or why the former cannot be read.
type inputs struct {
	file   *release.File
	stamps map[key]stamp
	err    error
}

func (in inputs) same(other inputs) bool {
	return reflect.DeepEqual(in.file, other.file) && maps.Equal(in.stamps, other.stamps) && fmt.Sprint(in.err) == fmt.Sprint(other.err)
}

func readInputs(options *Options) inputs {
	file, err := options.load()
	if err != nil {
		return inputs{err: err}
	}
	in := inputs{file: file, stamps: map[key]stamp{}}
	for _, spec := range file.Releases {
		in.stamps[keyOf(spec)] = stampOf(spec)
	}
	return in
}

// pollInputs tells of a change once it has lasted for one poll, since a file that is being written looks
// like a shorter one, and a values file that is empty is valid.
func pollInputs(ctx context.Context, options *Options, told inputs, news mailbox[inputs]) {
	for previous := told; ctx.Err() == nil; {
		parallel.Sleep(ctx, filePoll)
		current := readInputs(options)
		if current.same(previous) && !current.same(told) {
			told = current
			news.put(current)
		}
		previous = current
	}
}

// stampOf covers whichever of a release's inputs are files.
func stampOf(spec release.Spec) stamp {
	paths := []string{spec.Chart, spec.Topology, spec.PostRenderer}
	for _, layer := range spec.Values {
		paths = append(paths, layer.File)
	}
	for _, assignment := range spec.SetFile {
		_, path, _ := strings.Cut(assignment, "=")
		paths = append(paths, strings.NewReplacer(`\\`, `\`, `\,`, ",").Replace(path))
	}
	hash, budget := fnv.New64a(), maxStamped
	for _, path := range paths {
		// Two revisions of a mounted volume may differ in nothing but where the link points.
		if resolved, err := filepath.EvalSymlinks(path); err == nil && path != "" {
			describe(hash, resolved, &budget)
		}
	}
	return stamp(hash.Sum64())
}

func describe(to io.Writer, path string, budget *int) {
	info, err := os.Stat(path)
	if *budget--; err != nil || *budget < 0 {
		return
	}
	if !info.IsDir() {
		fmt.Fprintln(to, path, info.Size(), info.ModTime().UnixNano())
		return
	}
	entries, _ := os.ReadDir(path) // loading the chart reports it
	for _, entry := range entries {
		if entry.Name() != ".git" {
			describe(to, filepath.Join(path, entry.Name()), budget)
		}
	}
}
