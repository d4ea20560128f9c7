package release

import (
	"fmt"
	"strings"

	"github.com/topoform/topoform/internal/format/lockfile"
	"github.com/topoform/topoform/render/remote"
)

// Unlocked returns the file as it would be with no topoform.lock beside it.
func (f *File) Unlocked() *File {
	unlocked := *f
	unlocked.ignoresLock = true
	return &unlocked
}

// IsRemote reports whether the release's chart comes from a server.
func (s Spec) IsRemote() bool {
	// A local chart in a bundle has an absolute path, so the working directory is not searched for it.
	return s.Source().Reference().IsRemote() && (s.Repo != "" || s.Bundle != nil || !isLocalChart(s.Chart, s.Chart))
}

// noPins is shared, so that a chart in a directory has an equal source in every environment, and is loaded only once.
var noPins = &remote.Pins{}

// readLock returns the file's entries in its topoform.lock, or nil if there is no lock to follow.
func (f *File) readLock() (*lockfile.Entries, error) {
	if f.ignoresLock {
		return nil, nil
	}
	entries, exists, err := lockfile.Read(f.Path())
	if !exists {
		return nil, err
	}
	return &entries, nil
}

// applyLock returns the releases of one environment at the versions that the lock pins. The lock may be nil.
func (f *File) applyLock(lock *lockfile.Entries, environment string, specs []Spec) ([]Spec, error) {
	if lock == nil {
		return specs, nil
	}
	pinned, names := make([]Spec, len(specs)), indexByName(specs)
	var mismatches []string
	for i, spec := range specs {
		entry := lock.Find(environment, spec.Namespace, spec.Name, len(names[spec.Name]))
		switch reference := spec.Source().Reference(); {
		case !spec.IsRemote() && len(entry.Dependencies) > 0:
			spec.Dependencies = &remote.Pins{List: entry.Dependencies}
		case !spec.IsRemote():
			spec.Dependencies = noPins
		case entry.Fits(reference):
			spec.Version, spec.Digest = entry.Version, entry.Digest
		case entry.Digest == "":
			mismatches = append(mismatches, "it has no pin for release "+spec.Name)
		default:
			mismatches = append(mismatches, fmt.Sprintf("release %s asks for %s, but was locked for %s", spec.Name, reference.Pin(remote.Archive{}), entry.Pin))
		}
		pinned[i] = spec
	}
	if len(mismatches) > 0 {
		return nil, inEnvironment(environment, fmt.Errorf("%s does not fit the release file: %s; run `topoform lock -c %s`",
			lockfile.Path(f.Path()), strings.Join(mismatches, "; "), f.Path()))
	}
	return pinned, nil
}
