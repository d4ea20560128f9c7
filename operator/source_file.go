package operator

import (
	"context"
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/release"
)

const (
	// filePollInterval is how often files are checked for changes. Unlike inotify, polling works the same for an edit,
	// a rename and the symlink swap of a mounted ConfigMap, on any file system.
	filePollInterval = 500 * time.Millisecond
	// rereadInterval catches the change that no fingerprint shows: a new file that matches an include pattern.
	rereadInterval = 10 * time.Second
	// maxFingerprintedFiles ends the walk of a directory that has a symlink loop.
	maxFingerprintedFiles = 20_000
)

// File is a [Source] that follows a release file on disk, and the files that it names.
type File struct {
	Path string
	// Check, if set, is called for each version of the file. If it returns an error, that version is treated as one
	// that does not load.
	Check func(*release.File) error
}

func (f File) read(options *Options) inputs {
	file, err := release.LoadFile(f.Path)
	if err != nil {
		return inputs{err: err, reason: reasonFileBroken}
	}
	file, err = options.forEnvironment(file)
	if err == nil && f.Check != nil {
		err = f.Check(file)
	}
	if err != nil {
		return inputs{err: err, reason: reasonFileBroken}
	}
	in := inputs{file: file, fingerprints: map[releaseKey]fingerprint{}, loader: diskLoader{}}
	for _, spec := range file.Releases {
		in.fingerprints[keyOf(spec)] = fingerprintInputs(spec)
	}
	return in
}

// cachingReader returns a function that parses the release file again only if it, or a file that it names, may have
// changed.
func (f File) cachingReader(options *Options) func() inputs {
	var (
		last            inputs
		paths           []string
		lastFingerprint fingerprint
		readAt          time.Time
	)
	return func() inputs {
		current := fingerprintPaths(paths)
		if last.file == nil || current != lastFingerprint || time.Since(readAt) > rereadInterval {
			last = f.read(options)
			lastFingerprint = current
			readAt = time.Now()
			if last.file != nil {
				paths = last.file.Paths() // If the paths have changed, the next call reads again.
			}
		}
		return last
	}
}

func (f File) watch(ctx context.Context, feed *sourceFeed) {
	read, changes := f.cachingReader(feed.options), newMailbox[inputs]()
	current, request := read(), ""
	go pollFiles(ctx, current, read, inputs.equal, changes.put)
	for {
		current.request = request
		feed.updates.put(current)
		select {
		case <-ctx.Done():
			return
		case current = <-changes:
		case request = <-feed.requests:
			// Give pollFiles time to report an edit that was made just before the request.
			parallel.Sleep(ctx, 3*filePollInterval)
			select {
			case current = <-changes:
			default:
			}
		}
	}
}

// pollFiles calls report for a change once two polls in a row agree on it. A half-written file looks like a shorter
// file, and even an empty values file is valid.
func pollFiles[T any](ctx context.Context, reported T, read func() T, equal func(T, T) bool, report func(T)) {
	for previous := reported; ctx.Err() == nil; {
		parallel.Sleep(ctx, filePollInterval)
		current := read()
		if equal(current, reported) {
			reported = current // Comparing a value with itself is cheap, and the next poll usually returns this one again.
		} else if equal(current, previous) && ctx.Err() == nil {
			reported = current
			report(current)
		}
		previous = current
	}
}

type diskLoader struct{}

func (diskLoader) load(ctx context.Context, task task, fetched *release.Prepared) (result loadResult, err error) {
	spec := task.spec
	_, statErr := os.Stat(spec.Chart)
	result.remote = statErr != nil || spec.Repo != ""
	if result.remote && fetched != nil && reflect.DeepEqual(fetched.Spec.Source(), spec.Source()) {
		result.prepared, err = release.PrepareWith(spec, fetched.Chart)
	} else {
		result.prepared, err = release.Prepare(ctx, spec)
	}
	if err != nil {
		return loadResult{}, err
	}
	if fingerprintInputs(spec) != task.fingerprint {
		return loadResult{}, errFilesChanged
	}
	result.paths = slices.DeleteFunc(slices.Clone(result.prepared.Chart.Paths()), func(path string) bool { return filepath.Clean(path) == filepath.Clean(spec.Chart) })
	return result, nil
}

// fingerprint is a hash of the names, sizes and modification times of files.
type fingerprint uint64

// fingerprintInputs covers the local files and directories that a spec names.
func fingerprintInputs(spec release.Spec) fingerprint {
	paths := []string{spec.Chart, spec.Topology, spec.PostRenderer}
	for _, layer := range slices.Concat(spec.Values, spec.In.Values) {
		paths = append(paths, layer.File)
	}
	for _, workerHandle := range spec.SetFile {
		_, path, _ := strings.Cut(workerHandle, "=")
		paths = append(paths, strings.NewReplacer(`\\`, `\`, `\,`, ",").Replace(path))
	}
	return fingerprintPaths(paths)
}

func fingerprintPaths(paths []string) fingerprint {
	hash, budget := fnv.New64a(), maxFingerprintedFiles
	for _, path := range paths {
		// Two versions of a mounted volume may differ only in the target of the symlink.
		if resolved, err := filepath.EvalSymlinks(path); err == nil && path != "" {
			hashFileInfo(hash, resolved, &budget)
		}
	}
	return fingerprint(hash.Sum64())
}

func hashFileInfo(to io.Writer, path string, budget *int) {
	*budget--
	info, err := os.Stat(path)
	if err != nil || *budget < 0 {
		return
	}
	if !info.IsDir() {
		fmt.Fprintln(to, path, info.Size(), info.ModTime().UnixNano())
		return
	}
	entries, _ := os.ReadDir(path) // Loading the chart reports the error.
	for _, entry := range entries {
		if entry.Name() != ".git" {
			hashFileInfo(to, filepath.Join(path, entry.Name()), budget)
		}
	}
}
