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

// Changes returns one line for each pin that differs from the lock.
func (r Release) Changes() []string {
	var lines []string
	for _, newPin := range r.New.Pins() {
		oldPins := r.Old.Pins()
		if slices.Contains(oldPins, newPin) {
			continue
		}
		change := "pinned at " + versionOrDigest(newPin)
		if i := slices.IndexFunc(oldPins, func(pin remote.Pin) bool { return pin.Chart == newPin.Chart && pin.Repo == newPin.Repo }); i >= 0 {
			change = describeChange(oldPins[i], newPin)
		}
		lines = append(lines, fmt.Sprintf("%s: %s %s", r, path.Base(newPin.Chart), change))
	}
	return lines
}

func describeChange(oldPin, newPin remote.Pin) string {
	switch {
	case oldPin.Digest == newPin.Digest:
		return "stays at " + versionOrDigest(newPin)
	case oldPin.Version == newPin.Version && newPin.Version != "":
		return fmt.Sprintf("%s was replaced on its server: %s -> %s", newPin.Version, oldPin.Digest, newPin.Digest)
	}
	return versionOrDigest(oldPin) + " -> " + versionOrDigest(newPin)
}

func versionOrDigest(pin remote.Pin) string { return cmp.Or(pin.Version, pin.Digest) }

// Outdated is a chart whose server has a newer version than the pinned one.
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
	ctx = remote.WithSharedIndexes(ctx)
	var queries parallel.Once[remote.Reference, Outdated]
	found, err := parallel.MapLimit(maxConcurrentRequests, releases, func(r Release) (outdated []Outdated, _ error) {
		for _, pin := range r.New.Pins() {
			reference := r.referenceFor(pin)
			row, err := queries.Do(reference, func() (row Outdated, err error) {
				row.Allowed, row.Newest, err = remote.Newest(ctx, reference)
				return row, err
			})
			if err != nil {
				return nil, fmt.Errorf("%s: chart %s: %w", r, pin.Chart, err)
			}
			row.Environment, row.Release, row.Chart, row.Locked = r.Old.Environment, r.Old.Release, pin.Chart, pin.Version
			row.Allowed = cmp.Or(row.Allowed, row.Locked)
			if isNewer(row.Allowed, row.Locked) || isNewer(row.Newest, row.Locked) {
				outdated = append(outdated, row)
			}
		}
		return outdated, nil
	})
	return slices.Concat(found...), err
}

// referenceFor returns how to ask for a pin's chart. As in the chart loader, a dependency does not get the release's
// credentials.
func (r Release) referenceFor(pin remote.Pin) remote.Reference {
	own := r.Spec.Source().Reference()
	if pin == r.New.Pin {
		return own
	}
	access := remote.Access{CAFile: own.CAFile, PlainHTTP: own.PlainHTTP}
	return remote.Reference{Chart: pin.Chart, Repo: pin.Repo, Version: pin.Constraint, Access: access}
}

func isNewer(version, than string) bool {
	a, errA := semver.NewVersion(version)
	b, errB := semver.NewVersion(than)
	return errA == nil && errB == nil && a.GreaterThan(b)
}
