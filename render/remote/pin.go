package remote

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/opencontainers/go-digest"
)

// Pin records which archive a [Reference] resolved to. A lock file is a list of pins.
type Pin struct {
	// Chart, Repo and Constraint are the reference's chart, repository and version, without credentials.
	Chart      string `json:"chart,omitempty" yaml:"chart,omitempty"`
	Repo       string `json:"repo,omitempty" yaml:"repo,omitempty"`
	Constraint string `json:"constraint,omitempty" yaml:"constraint,omitempty"`
	// Query is a short digest of the query in the chart's URL. The query may select the archive, but may also be a
	// credential.
	Query string `json:"query,omitempty" yaml:"query,omitempty"`
	// Version is empty for an archive that is named by its URL or its digest.
	Version string `json:"version,omitempty" yaml:"version,omitempty"`
	Digest  string `json:"digest,omitempty" yaml:"digest,omitempty"`
}

// Pins fix the versions of the dependencies that a chart's directory lacks.
type Pins struct {
	List []Pin
	// Record is set while a lock file is being written, and is called for each dependency. A dependency that is not in
	// List then gets the newest version that it allows. Without Record, it is refused.
	Record func(Pin, Archive)
}

// IsRemote reports whether the reference looks like a remote one. Note that repo/name may also be a local directory.
func (ref Reference) IsRemote() bool {
	isRepoAndName := strings.Count(ref.Chart, "/") == 1 && !filepath.IsAbs(ref.Chart) && !strings.HasPrefix(ref.Chart, ".")
	return ref.Repo != "" || strings.Contains(ref.Chart, "://") || isRepoAndName
}

// Pin returns the pin of the archive that was fetched for ref.
func (ref Reference) Pin(archive Archive) Pin {
	pin := ref.requestPin()
	pin.Version, pin.Digest = archive.Version, digest.FromBytes(archive.Data).String()
	return pin
}

// requestPin returns the part of a pin that describes the request, without its result.
func (ref Reference) requestPin() Pin {
	pin := Pin{Chart: Redacted(ref.Chart), Repo: Redacted(ref.Repo), Constraint: ref.Version}
	if _, query, found := strings.Cut(ref.Chart, "?"); found {
		pin.Query = digest.FromString(query).Encoded()[:8]
	}
	return pin
}

// At returns the reference to the archive that a pin names.
func (ref Reference) At(pin Pin) Reference {
	ref.Version, ref.Digest = pin.Version, pin.Digest
	return ref
}

// Fits reports whether the pin was made for that reference.
func (p Pin) Fits(ref Reference) bool {
	p.Version, p.Digest = "", ""
	return p == ref.requestPin()
}

// For adapts the pin to ref, whose range of versions may have been edited. It reports whether the pin is for the same
// chart, at a version that ref allows.
func (p Pin) For(ref Reference) (Pin, bool) {
	if satisfies(p.Version, ref.Version) {
		p.Constraint = ref.Version
	}
	return p, p.Fits(ref)
}

// String gives the chart and the version that was asked for.
func (p Pin) String() string {
	words := strings.TrimSpace(p.Chart + " " + p.Constraint)
	if p.Query != "" {
		words += " (query " + p.Query + ")"
	}
	if p.Repo != "" {
		words += " of " + p.Repo
	}
	return words
}

// Newest returns the newest version that ref allows, and the newest version overall that is not a pre-release. Either
// is empty if there is none, as for an archive at a URL. It downloads no archive.
func Newest(ctx context.Context, ref Reference) (allowed, newest string, err error) {
	versions, err := versionsOf(ctx, ref.normalized())
	best := func(constraint string) string {
		i, err := chooseVersion(versions, constraint)
		if err != nil {
			return ""
		}
		return versions[i]
	}
	isFixed := strings.HasPrefix(ref.Chart, ociScheme) && strings.ContainsAny(filepath.Base(ref.Chart), ":@")
	if !isFixed {
		allowed = best(ref.Version)
	}
	return allowed, best(""), err
}

func versionsOf(ctx context.Context, ref Reference) ([]string, error) {
	switch {
	case ref.Repo != "":
		server, err := serverFor(ref.Repo, ref.Access)
		if err != nil {
			return nil, err
		}
		listed, err := server.list(ctx, ref.Chart, loadMetadata[listing](server.listingKey(ref.Chart)))
		return listed.versions(), err
	case strings.HasPrefix(ref.Chart, ociScheme):
		name, _, _ := strings.Cut(ref.Chart, "@")
		repository, err := OpenRegistry(asTag(name), ref.Access)
		if err != nil {
			return nil, err
		}
		tags, err := repository.tags(ctx)
		return taggedVersions(tags), repository.Explain(err)
	}
	return nil, nil
}
