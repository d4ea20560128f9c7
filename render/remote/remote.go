// Package remote fetches chart archives from HTTP repositories and OCI registries.
//
// Start at [Fetch], which takes a [Reference] and returns an [Archive]. It reads Helm's repositories file and registry
// logins, and never writes to them.
//
// Archives are cached on disk by their digest. The server is still asked on every call which digest a version has, so
// the cache cannot go stale. A [Pin] from a lock file fixes the digest, and then a cached archive needs no request.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/opencontainers/go-digest"

	"github.com/topoform/topoform/internal/kube/mask"
)

// Reference names a chart.
type Reference struct {
	// Chart is a URL, oci://…, repo/name, or a name in Repo.
	Chart string
	// Repo is a URL, oci://…, or @name for one of Helm's repositories.
	Repo string
	// Version is a version or a range. When empty, it is the newest that is not a pre-release.
	Version string
	// Digest, if set, is the digest that the archive must have. A cached archive then needs no request.
	Digest string

	Access
}

// Access holds the settings for reaching a server. The password and the client certificate are never sent to another
// host.
type Access struct {
	Username, Password        string
	CAFile, CertFile, KeyFile string
	InsecureSkipTLSVerify     bool
	PlainHTTP                 bool
}

// Archive is a packaged chart.
type Archive struct {
	Data []byte
	// Version is the version under which the server lists the archive. It is empty for a plain URL or a digest.
	Version string
	// Warnings say that the server was down and a cached copy was used, or that the repository's index has a wrong
	// digest.
	Warnings []string
}

// Fetch returns a chart's archive.
func Fetch(ctx context.Context, ref Reference) (Archive, error) {
	if ref.Digest == "" {
		return fetch(ctx, ref.normalized())
	}
	if data := cachedArchive(digest.Digest(ref.Digest)); data != nil {
		return Archive{Data: data, Version: ref.Version}, nil
	}
	archive, err := fetch(ctx, ref.normalized())
	if err != nil {
		return Archive{}, err
	}
	if served := digest.FromBytes(archive.Data).String(); served != ref.Digest {
		return Archive{}, &MismatchError{Version: ref.Version, Locked: ref.Digest, Served: served}
	}
	cacheArchive(archive.Data)
	// The archive has the pinned digest, so warnings about an outage or the index no longer matter.
	return Archive{Data: archive.Data, Version: archive.Version}, nil
}

// normalized rewrites a reference into one of three forms: a URL, a full oci:// address, or a name with a Repo.
func (ref Reference) normalized() Reference {
	switch {
	case strings.HasPrefix(ref.Repo, ociScheme):
		ref.Repo, ref.Chart = "", strings.TrimSuffix(ref.Repo, "/")+"/"+ref.Chart
	case ref.Repo == "" && !strings.HasPrefix(ref.Chart, ociScheme) && !IsURL(ref.Chart):
		repo, name, _ := strings.Cut(ref.Chart, "/")
		ref.Repo, ref.Chart = "@"+repo, name
	}
	return ref
}

func fetch(ctx context.Context, ref Reference) (Archive, error) {
	switch {
	case ref.Repo == "" && IsURL(ref.Chart):
		data, err := download(ctx, ref.Chart, chartArchive, ref.Access)
		return Archive{Data: data}, err
	case ref.Repo == "":
		return fetchOCI(ctx, ref.Chart, ref.Version, ref.Access)
	}
	server, err := serverFor(ref.Repo, ref.Access)
	if err != nil {
		return Archive{}, err
	}
	return server.fetchFromIndex(ctx, ref.Chart, ref.Version)
}

// Get downloads a file.
func Get(ctx context.Context, address string, access Access) ([]byte, error) {
	return download(ctx, address, anyFile, access)
}

func download(ctx context.Context, address, accept string, access Access) ([]byte, error) {
	server, err := serverFor(address, access)
	if err != nil {
		return nil, err
	}
	return server.download(ctx, server.url, accept)
}

// IsURL reports whether location is an HTTP or HTTPS URL.
func IsURL(location string) bool {
	return strings.HasPrefix(location, "https://") || strings.HasPrefix(location, "http://")
}

// Redacted removes the credentials and the query from a URL. Any other location is returned as it is.
func Redacted(location string) string {
	scheme, rest, isURL := strings.Cut(location, "://")
	if !isURL {
		return location
	}
	// A password with a slash in it may parse as a port and a path.
	parsed, err := url.Parse(mask.URLs(location))
	if err != nil {
		address, _, _ := strings.Cut(rest[strings.LastIndex(rest, "@")+1:], "?")
		return scheme + "://" + address
	}
	parsed.User, parsed.RawQuery = nil, ""
	return parsed.String()
}

// IsExact reports whether version is one version, and not a range.
func IsExact(version string) bool {
	_, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v"))
	return err == nil
}

// satisfies reports whether a version equals wanted, or is in that range.
func satisfies(version, wanted string) bool {
	_, err := chooseVersion([]string{version}, wanted)
	return err == nil
}

// chooseVersion returns the index of the version that equals wanted, or else of the newest version in that range.
func chooseVersion(versions []string, wanted string) (int, error) {
	if i := slices.Index(versions, wanted); i >= 0 && wanted != "" {
		return i, nil
	}
	wanted = cmp.Or(wanted, "*")
	constraint, err := semver.NewConstraint(wanted)
	if err != nil {
		return 0, fmt.Errorf("version %q is neither a version nor a range such as ^1.2", wanted)
	}
	var best, newest *semver.Version
	for _, version := range versions {
		parsed, err := semver.NewVersion(version)
		if err != nil {
			continue
		}
		if newest == nil || parsed.GreaterThan(newest) {
			newest = parsed
		}
		if constraint.Check(parsed) && (best == nil || parsed.GreaterThan(best)) {
			best = parsed
		}
	}
	switch {
	case newest == nil:
		return 0, errors.New("it has no versions")
	case best == nil:
		return 0, fmt.Errorf("no version matches %q; the newest is %s", wanted, newest.Original())
	}
	return slices.Index(versions, best.Original()), nil
}
