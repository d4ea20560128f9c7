package remote

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/opencontainers/go-digest"
)

// Pin says which archive a [Reference] stands for.
type Pin struct {
	// Chart, Repo and Constraint are the reference's chart, repository and version, without credentials.
	Chart      string `json:"chart,omitempty" yaml:"chart,omitempty"`
	Repo       string `json:"repo,omitempty" yaml:"repo,omitempty"`
	Constraint string `json:"constraint,omitempty" yaml:"constraint,omitempty"`
	// Query is a short digest of the query in the chart's URL, which may be a credential, or may choose the archive.
	Query string `json:"query,omitempty" yaml:"query,omitempty"`
	// Version is empty for an archive that is named by its URL or its digest.
	Version string `json:"version,omitempty" yaml:"version,omitempty"`
	Digest  string `json:"digest,omitempty" yaml:"digest,omitempty"`
}

// Pins fix the dependencies that a chart's folder lacks.
type Pins struct {
	List []Pin
	// Record is set by one who makes pins, and is told of each dependency. One that is not in the list then gets the
	// newest version that it allows, where it would be refused.
	Record func(Pin, Archive)
}

// IsRemote reports whether the reference has the form of one to a server. repo/name may also be a folder.
func (ref Reference) IsRemote() bool {
	return ref.Repo != "" || strings.Contains(ref.Chart, "://") ||
		strings.Count(ref.Chart, "/") == 1 && !filepath.IsAbs(ref.Chart) && !strings.HasPrefix(ref.Chart, ".")
}

// Pin returns the pin of the archive that was fetched for ref.
func (ref Reference) Pin(archive Archive) Pin {
	pin := ref.unresolved()
	pin.Version, pin.Digest = archive.Version, digest.FromBytes(archive.Data).String()
	return pin
}

func (ref Reference) unresolved() Pin {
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
	return p == ref.unresolved()
}

// For returns the pin as one of ref, and whether it can be: it is of the same chart, at a version that ref allows.
func (p Pin) For(ref Reference) (Pin, bool) {
	_, notAllowed := choose([]string{p.Version}, ref.Version)
	if notAllowed == nil {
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

// Newest returns the newest version that ref allows, and the newest of all that is not a pre-release. Each is
// empty if there is none, as for an archive at a URL. It downloads no archive.
func Newest(ctx context.Context, ref Reference) (allowed, newest string, err error) {
	versions, err := versionsOf(ctx, ref.spelledOut())
	best := func(constraint string) string {
		i, err := choose(versions, constraint)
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
		listed, err := server.list(ctx, ref.Chart, recall[listing](server.listingKey(ref.Chart)))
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
