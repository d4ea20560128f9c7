// Package pin finds the version and the digest of each chart that a release file takes from a server.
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

// Release is one release in one environment, with its pins.
type Release struct {
	Spec release.Spec
	// Was is what the lock had, and Now what it is to have.
	Was, Now lockfile.Entry
}

// Options adjust [Resolve]. The functions are called concurrently.
type Options struct {
	// Update picks the releases whose pins are made anew. It may be nil.
	Update func(release.Spec) bool
	// From, if it is set, names the environment whose pins those releases take, in place of the newest. One that is
	// not in that environment keeps its own.
	From string
	// Keep, if it is set, gets every archive, even one that is pinned already.
	Keep func(archive []byte)
	// FS, if it is set, has the charts that are local.
	FS fs.FS
}

// Resolve returns every release of every environment. A pin is kept for as long as its release allows that version.
func Resolve(ctx context.Context, file *release.File, options Options) ([]Release, error) {
	releases, err := locked(file)
	if err != nil {
		return nil, err
	}
	r := &resolver{Options: options, releases: releases}
	return parallel.Map(releases, func(pinned Release) (Release, error) {
		var err error
		if pinned.Now, err = r.entry(ctx, pinned); err != nil {
			return pinned, fmt.Errorf("%s: %w", pinned, err)
		}
		return pinned, nil
	})
}

// locked returns every release of every environment, with only what the lock has for it.
func locked(file *release.File) ([]Release, error) {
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
		namesakes := map[string]int{}
		for _, spec := range environment.Releases {
			namesakes[spec.Name]++
		}
		for _, spec := range environment.Releases {
			releases = append(releases, Release{Spec: spec, Was: entries.Find(spec.In.Name, spec.Namespace, spec.Name, namesakes[spec.Name])})
		}
	}
	return releases, nil
}

func (r Release) String() string {
	if r.Was.Environment == "" {
		return "release " + r.Was.Release
	}
	return "release " + r.Was.Release + " in " + r.Was.Environment
}

// Entries returns what the lock is to have.
func Entries(releases []Release) lockfile.Entries {
	entries := lockfile.Entries{}
	for _, pinned := range releases {
		if len(pinned.Now.Pins()) > 0 {
			entries = append(entries, pinned.Now)
		}
	}
	return entries
}

// resolver asks once for each chart, so that environments which ask for the same get the same.
type resolver struct {
	Options
	releases []Release
	archives parallel.Once[remote.Reference, remote.Pin]
	folders  parallel.Once[folder, []remote.Pin]
}

// folder is a local chart, with the text of the pins that it keeps.
type folder struct {
	source render.Source
	kept   string
}

func (r *resolver) entry(ctx context.Context, pinned Release) (lockfile.Entry, error) {
	source := slices.IndexFunc(r.releases, func(other Release) bool {
		return other.Was.Environment == r.From && other.Was.Release == pinned.Was.Release
	})
	switch picked := r.Update != nil && r.Update(pinned.Spec); {
	case picked && r.From == "":
		return r.keeping(ctx, pinned, lockfile.Entry{})
	case picked && source >= 0:
		return r.promote(ctx, pinned, r.releases[source].Was)
	}
	return r.keeping(ctx, pinned, pinned.Was)
}

// promote gives a release the pins of another environment's entry, and no others.
func (r *resolver) promote(ctx context.Context, pinned Release, from lockfile.Entry) (lockfile.Entry, error) {
	entry, err := r.keeping(ctx, pinned, from)
	if err != nil {
		return entry, err
	}
	for _, now := range entry.Pins() {
		if slices.ContainsFunc(from.Pins(), func(pin remote.Pin) bool { return pin.Digest == now.Digest }) {
			continue
		}
		var has []string
		for _, pin := range from.Pins() {
			has = append(has, path.Base(pin.Chart)+" "+label(pin))
		}
		if len(has) == 0 {
			return entry, fmt.Errorf("it has no pin in %s to take", from.Environment)
		}
		return entry, fmt.Errorf("it asks for %s, which rules out what %s has: %s; change that in the release file first", now, from.Environment, strings.Join(has, ", "))
	}
	return entry, nil
}

// keeping pins a release, with those of the kept pins that it allows.
func (r *resolver) keeping(ctx context.Context, pinned Release, kept lockfile.Entry) (entry lockfile.Entry, err error) {
	entry = lockfile.Entry{Environment: pinned.Was.Environment, Release: pinned.Was.Release}
	if pinned.Spec.IsRemote() {
		entry.Pin, err = r.chart(ctx, pinned.Spec.Source().Reference(), kept.Pin)
	} else {
		entry.Dependencies, err = r.dependencies(ctx, pinned.Spec.Source(), kept.Dependencies)
	}
	return entry, err
}

func (r *resolver) chart(ctx context.Context, reference remote.Reference, old remote.Pin) (remote.Pin, error) {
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
		// Some servers answer any address with a page.
		if err == nil && http.DetectContentType(archive.Data) != "application/x-gzip" {
			err = errors.New("what the server has there is not a chart archive")
		}
		if err != nil {
			return remote.Pin{}, fmt.Errorf("chart %s: %w", remote.Redacted(reference.Chart), err)
		}
		r.keep(archive)
		return reference.Pin(archive), nil
	})
}

func (r *resolver) keep(archive remote.Archive) {
	if r.Keep != nil {
		r.Keep(archive.Data)
	}
}

func (r *resolver) dependencies(ctx context.Context, source render.Source, kept []remote.Pin) ([]remote.Pin, error) {
	return r.folders.Do(folder{source, fmt.Sprintf("%#v", kept)}, func() (pins []remote.Pin, err error) {
		source.Dependencies = &remote.Pins{List: kept, Record: func(pin remote.Pin, archive remote.Archive) {
			pins = append(pins, pin)
			r.keep(archive)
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
