// Package pin finds the version and the digest of each chart that a release file takes from a server.
//
// [Resolve] compares each release with the lock and fetches what has no valid pin. [Entries] turns the result into what
// package lockfile writes, and report.go describes the changes and finds newer versions.
package pin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/format/lockfile"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/render/remote"
)

// maxConcurrentRequests is how many charts are fetched or queried at a time. The work mostly waits for servers, so it
// is not limited to the number of processors.
const maxConcurrentRequests = 16

// Release is one release in one environment, with its pins.
type Release struct {
	Spec release.Spec
	// Old is the lock's current entry, and New is the resolved one.
	Old, New lockfile.Entry
}

// Options adjust [Resolve]. The functions are called concurrently.
type Options struct {
	// Update selects the releases whose existing pins are discarded. It may be nil.
	Update func(release.Spec) bool
	// From names an environment. If it is set, the selected releases take their pins from that environment instead of
	// the newest versions. A release that is not in that environment keeps its pins.
	From string
	// Keep is called with every chart archive, including those that are already pinned. It may be nil.
	Keep func(archive []byte)
	// FS is the file system that local charts are read from. If it is nil, they are read from disk.
	FS fs.FS
}

// Resolve returns every release of every environment with its pins. An existing pin is kept as long as the release's
// version constraint allows it.
func Resolve(ctx context.Context, file *release.File, options Options) ([]Release, error) {
	releases, err := readLockedReleases(file)
	if err != nil {
		return nil, err
	}
	ctx = remote.WithSharedIndexes(ctx)
	r := &resolver{Options: options, fromEntries: map[string]lockfile.Entry{}}
	for _, pinned := range releases {
		if pinned.Old.Environment == options.From {
			r.fromEntries[pinned.Old.Release] = pinned.Old
		}
	}
	return parallel.MapLimit(maxConcurrentRequests, releases, func(pinned Release) (Release, error) {
		var err error
		pinned.New, err = r.resolveEntry(ctx, pinned)
		if err != nil {
			return pinned, fmt.Errorf("%s: %w", pinned, err)
		}
		return pinned, nil
	})
}

// readLockedReleases returns every release of every environment, with Old set from the lock.
func readLockedReleases(file *release.File) ([]Release, error) {
	entries, _, err := lockfile.Read(file.Path())
	if err != nil {
		return nil, err
	}
	environments, err := file.Unlocked().InEach()
	if err != nil {
		return nil, err
	}
	var releases []Release
	for _, environment := range environments {
		countByName := map[string]int{}
		for _, spec := range environment.Releases {
			countByName[spec.Name]++
		}
		for _, spec := range environment.Releases {
			releases = append(releases, Release{Spec: spec, Old: entries.Find(spec.In.Name, spec.Namespace, spec.Name, countByName[spec.Name])})
		}
	}
	return releases, nil
}

func (r Release) String() string {
	if r.Old.Environment == "" {
		return "release " + r.Old.Release
	}
	return "release " + r.Old.Release + " in " + r.Old.Environment
}

// Entries returns the entries to write to the lock.
func Entries(releases []Release) lockfile.Entries {
	entries := lockfile.Entries{}
	for _, pinned := range releases {
		if len(pinned.New.Pins()) > 0 {
			entries = append(entries, pinned.New)
		}
	}
	return entries
}

// resolver fetches each chart once, so that environments with the same constraint get the same version even if a new
// one is published meanwhile.
type resolver struct {
	Options
	// fromEntries are the lock's entries in the environment From, by release.
	fromEntries map[string]lockfile.Entry
	archives    parallel.Once[remote.Reference, remote.Pin]
	localCharts parallel.Once[localChart, []remote.Pin]
}

// localChart is the cache key for a chart directory. kept is the text of the pins that its dependencies keep.
type localChart struct {
	source render.Source
	kept   string
}

func (r *resolver) resolveEntry(ctx context.Context, pinned Release) (lockfile.Entry, error) {
	selected := r.Update != nil && r.Update(pinned.Spec)
	from, inFrom := r.fromEntries[pinned.Old.Release]
	switch {
	case selected && r.From == "":
		return r.resolveKeeping(ctx, pinned, lockfile.Entry{})
	case selected && inFrom:
		return r.promote(ctx, pinned, from)
	}
	return r.resolveKeeping(ctx, pinned, pinned.Old)
}

// promote gives a release the pins of another environment's entry. It fails if the release needs any other pin.
func (r *resolver) promote(ctx context.Context, pinned Release, from lockfile.Entry) (lockfile.Entry, error) {
	entry, err := r.resolveKeeping(ctx, pinned, from)
	if err != nil {
		return entry, err
	}
	for _, newPin := range entry.Pins() {
		if slices.ContainsFunc(from.Pins(), func(pin remote.Pin) bool { return pin.Digest == newPin.Digest }) {
			continue
		}
		var has []string
		for _, pin := range from.Pins() {
			has = append(has, path.Base(pin.Chart)+" "+versionOrDigest(pin))
		}
		if len(has) == 0 {
			return entry, fmt.Errorf("it has no pin in %s to take", from.Environment)
		}
		return entry, fmt.Errorf("it asks for %s, which rules out what %s has: %s; change that in the release file first",
			newPin, from.Environment, strings.Join(has, ", "))
	}
	return entry, nil
}

// resolveKeeping pins a release. It reuses the pins in kept where the release's constraints allow them.
func (r *resolver) resolveKeeping(ctx context.Context, pinned Release, kept lockfile.Entry) (entry lockfile.Entry, err error) {
	entry = lockfile.Entry{Environment: pinned.Old.Environment, Release: pinned.Old.Release}
	if pinned.Spec.IsRemote() {
		entry.Pin, err = r.resolveChart(ctx, pinned.Spec.Source().Reference(), kept.Pin)
	} else {
		entry.Dependencies, err = r.resolveDependencies(ctx, pinned.Spec.Source(), kept.Dependencies)
	}
	return entry, err
}

func (r *resolver) resolveChart(ctx context.Context, reference remote.Reference, old remote.Pin) (remote.Pin, error) {
	kept, isKept := old.For(reference)
	if !isKept {
		return r.fetch(ctx, reference)
	}
	if r.Keep == nil {
		return kept, nil
	}
	_, err := r.fetch(ctx, reference.At(kept))
	return kept, err
}

func (r *resolver) fetch(ctx context.Context, reference remote.Reference) (remote.Pin, error) {
	return r.archives.Do(reference, func() (remote.Pin, error) {
		archive, err := remote.Fetch(ctx, reference)
		// Some servers answer every URL with an HTML page and status 200.
		if err == nil && http.DetectContentType(archive.Data) != "application/x-gzip" {
			err = errors.New("what the server has there is not a chart archive")
		}
		if err != nil {
			return remote.Pin{}, fmt.Errorf("chart %s: %w", remote.Redacted(reference.Chart), err)
		}
		r.passToKeep(archive)
		return reference.Pin(archive), nil
	})
}

func (r *resolver) passToKeep(archive remote.Archive) {
	if r.Keep != nil {
		r.Keep(archive.Data)
	}
}

func (r *resolver) resolveDependencies(ctx context.Context, source render.Source, kept []remote.Pin) ([]remote.Pin, error) {
	return r.localCharts.Do(localChart{source, fmt.Sprintf("%#v", kept)}, func() (pins []remote.Pin, err error) {
		source.Dependencies = &remote.Pins{List: kept, Record: func(pin remote.Pin, archive remote.Archive) {
			pins = append(pins, pin)
			r.passToKeep(archive)
		}}
		if r.FS == nil {
			_, err = render.Load(ctx, source)
		} else {
			_, err = render.LoadFS(ctx, r.FS, source)
		}
		slices.SortFunc(pins, func(a, b remote.Pin) int { return cmp.Compare(a.String(), b.String()) })
		return slices.Compact(pins), err
	})
}
