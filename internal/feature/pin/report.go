package pin

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/Masterminds/semver/v3"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/render/remote"
)

// Changes says in a line each how the release's pins differ from the lock's.
func (r Release) Changes() []string {
	var lines []string
	for _, now := range r.Now.Pins() {
		was := r.Was.Pins()
		if slices.Contains(was, now) {
			continue
		}
		change := "pinned at " + label(now)
		if i := slices.IndexFunc(was, func(pin remote.Pin) bool { return pin.Chart == now.Chart && pin.Repo == now.Repo }); i >= 0 {
			change = describe(was[i], now)
		}
		lines = append(lines, fmt.Sprintf("%s: %s %s", r, path.Base(now.Chart), change))
	}
	return lines
}

func describe(was, now remote.Pin) string {
	switch {
	case was.Digest == now.Digest:
		return "stays at " + label(now)
	case was.Version == now.Version && now.Version != "":
		return fmt.Sprintf("%s was replaced on its server: %s -> %s", now.Version, was.Digest, now.Digest)
	}
	return label(was) + " -> " + label(now)
}

func label(pin remote.Pin) string { return cmp.Or(pin.Version, pin.Digest) }

// Outdated is a chart of which a server has a newer version than the pinned one.
type Outdated struct {
	Environment string `json:"environment,omitempty"`
	Release     string `json:"release"`
	Chart       string `json:"chart"`
	Locked      string `json:"locked"`
	// Allowed is what an update would pin, and Newest is the newest that is not a pre-release.
	Allowed string `json:"allowed"`
	Newest  string `json:"newest"`
}

// FindOutdated asks the servers about each pin of the releases.
func FindOutdated(ctx context.Context, releases []Release) ([]Outdated, error) {
	var asked parallel.Once[remote.Reference, Outdated]
	found, err := parallel.Map(releases, func(r Release) (outdated []Outdated, _ error) {
		for _, pin := range r.Now.Pins() {
			reference := r.reference(pin)
			row, err := asked.Do(reference, func() (row Outdated, err error) {
				row.Allowed, row.Newest, err = remote.Newest(ctx, reference)
				return row, err
			})
			if err != nil {
				return nil, fmt.Errorf("%s: chart %s: %w", r, pin.Chart, err)
			}
			row.Environment, row.Release, row.Chart, row.Locked = r.Was.Environment, r.Was.Release, pin.Chart, pin.Version
			row.Allowed = cmp.Or(row.Allowed, row.Locked)
			if isNewer(row.Allowed, row.Locked) || isNewer(row.Newest, row.Locked) {
				outdated = append(outdated, row)
			}
		}
		return outdated, nil
	})
	return slices.Concat(found...), err
}

// reference gives a dependency only the access that loading it would.
func (r Release) reference(pin remote.Pin) remote.Reference {
	own := r.Spec.Source().Reference()
	if pin == r.Now.Pin {
		return own
	}
	return remote.Reference{Chart: pin.Chart, Repo: pin.Repo, Version: pin.Constraint, Access: remote.Access{CAFile: own.CAFile, PlainHTTP: own.PlainHTTP}}
}

func isNewer(version, than string) bool {
	a, errA := semver.NewVersion(version)
	b, errB := semver.NewVersion(than)
	return errA == nil && errB == nil && a.GreaterThan(b)
}
