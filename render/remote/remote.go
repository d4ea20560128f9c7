// Package remote fetches chart archives from HTTP repositories and OCI registries.
//
// It reads Helm's repositories file and registry logins, and writes to neither. Archives are cached by
// their digest, and the server is asked each time which digest a version has, unless a [Pin] says.
package remote

import (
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
	// Digest, if it is set, is the one that the archive must have. A cached archive then needs no request.
	Digest string

	Access
}

// Access is how to reach a server. The password and the client certificate are for no other host.
type Access struct {
	Username, Password        string
	CAFile, CertFile, KeyFile string
	InsecureSkipTLSVerify     bool
	PlainHTTP                 bool
}

// Archive is a packaged chart.
type Archive struct {
	Data []byte
	// Version is the one that the server has it under, if it was asked for one.
	Version string
	// Warnings tell of a server that was down, so that the archive is what it last served as that exact version,
	// and of an index that has the wrong digest for it.
	Warnings []string
}

// Fetch returns a chart's archive.
func Fetch(ctx context.Context, ref Reference) (Archive, error) {
	if ref.Digest == "" {
		return fetch(ctx, ref.spelledOut())
	}
	if data := cachedArchive(digest.Digest(ref.Digest)); data != nil {
		return Archive{Data: data, Version: ref.Version}, nil
	}
	archive, err := fetch(ctx, ref.spelledOut())
	if err != nil {
		return Archive{}, err
	}
	if served := digest.FromBytes(archive.Data).String(); served != ref.Digest {
		return Archive{}, &MismatchError{Version: ref.Version, Locked: ref.Digest, Served: served}
	}
	cacheArchive(archive.Data)
	// What the warnings doubt is settled, and a cached copy would give none.
	return Archive{Data: archive.Data, Version: archive.Version}, nil
}

// spelledOut gives a chart in a registry its whole address, and one in an index its Repo.
func (ref Reference) spelledOut() Reference {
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

// Redacted returns location without the credentials and the query that it may have as a URL.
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

// choose returns the index of the very version that is wanted, or else of the newest in that range.
func choose(versions []string, wanted string) (int, error) {
	if i := slices.Index(versions, wanted); i >= 0 && wanted != "" {
		return i, nil
	} else if wanted == "" {
		wanted = "*"
	}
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
