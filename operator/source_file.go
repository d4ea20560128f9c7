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
	// filePoll paces the look at the files. Polling sees alike an edit, a rename, and the link that a
	// mounted ConfigMap swaps, on any file system.
	filePoll = 500 * time.Millisecond
	// rereadInterval is for what no stamp shows: a new file that an include matches.
	rereadInterval = 10 * time.Second
	// maxStamped ends the walk of a folder that links to itself.
	maxStamped = 20_000
)

// File is a [Source] that follows a release file on disk, and the files that it names.
type File struct {
	Path string
	// Check, if set, may refuse each version of the file, which then counts as one that does not load.
	Check func(*release.File) error
}

func (f File) read(options *Options) inputs {
	file, err := release.LoadFile(f.Path)
	if err != nil {
		return inputs{err: err, reason: reasonFileBroken}
	}
	file, err = options.narrow(file)
	if err == nil && f.Check != nil {
		err = f.Check(file)
	}
	if err != nil {
		return inputs{err: err, reason: reasonFileBroken}
	}
	in := inputs{file: file, stamps: map[key]stamp{}, loader: diskLoader{}}
	for _, spec := range file.Releases {
		in.stamps[keyOf(spec)] = stampOf(spec)
	}
	return in
}

// reader returns a function that reads the release file again only where that could give something new.
func (f File) reader(options *Options) func() inputs {
	var (
		last   inputs
		paths  []string
		before stamp
		readAt time.Time
	)
	return func() inputs {
		if now := stampPaths(paths); last.file == nil || now != before || time.Since(readAt) > rereadInterval {
			last, before, readAt = f.read(options), now, time.Now()
			if last.file != nil {
				paths = last.file.Paths() // If these are others, so is the next stamp.
			}
		}
		return last
	}
}

func (f File) follow(ctx context.Context, feed *feed) {
	read, changes := f.reader(feed.options), newMailbox[inputs]()
	current, request := read(), ""
	go pollFiles(ctx, current, read, inputs.same, changes.put)
	for {
		current.request = request
		feed.news.put(current)
		select {
		case <-ctx.Done():
			return
		case current = <-changes:
		case request = <-feed.requests:
			// An edit that came just before the request is taken up with it, once it has stood still.
			parallel.Sleep(ctx, 3*filePoll)
			select {
			case current = <-changes:
			default:
			}
		}
	}
}

// pollFiles tells of a change once it has lasted for one poll, since a file that is being written looks
// like a shorter one, and a values file that is empty is valid.
func pollFiles[T any](ctx context.Context, told T, read func() T, same func(T, T) bool, tell func(T)) {
	for previous := told; ctx.Err() == nil; {
		parallel.Sleep(ctx, filePoll)
		current := read()
		if same(current, previous) && !same(current, told) && ctx.Err() == nil {
			told = current
			tell(current)
		}
		previous = current
	}
}

type diskLoader struct{}

func (diskLoader) load(ctx context.Context, task task, fetched *release.Prepared) (result loaded, err error) {
	spec := task.spec
	_, statErr := os.Stat(spec.Chart)
	result.remote = statErr != nil || spec.Repo != ""
	if result.remote && fetched != nil && reflect.DeepEqual(fetched.Spec.Source(), spec.Source()) {
		result.prepared, err = release.PrepareWith(spec, fetched.Chart)
	} else {
		result.prepared, err = release.Prepare(ctx, spec)
	}
	if err != nil {
		return loaded{}, err
	}
	if stampOf(spec) != task.stamp {
		return loaded{}, errFilesChanged
	}
	result.paths = slices.DeleteFunc(slices.Clone(result.prepared.Chart.Paths()), func(path string) bool { return filepath.Clean(path) == filepath.Clean(spec.Chart) })
	return result, nil
}

// stamp changes when a file does.
type stamp uint64

// stampOf covers whichever of a release's inputs are files.
func stampOf(spec release.Spec) stamp {
	paths := []string{spec.Chart, spec.Topology, spec.PostRenderer}
	for _, layer := range slices.Concat(spec.Values, spec.In.Values) {
		paths = append(paths, layer.File)
	}
	for _, assignment := range spec.SetFile {
		_, path, _ := strings.Cut(assignment, "=")
		paths = append(paths, strings.NewReplacer(`\\`, `\`, `\,`, ",").Replace(path))
	}
	return stampPaths(paths)
}

func stampPaths(paths []string) stamp {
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
	*budget--
	info, err := os.Stat(path)
	if err != nil || *budget < 0 {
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
