package remote

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"go.yaml.in/yaml/v2"

	"github.com/topoform/topoform/internal/text"
)

// listing is what a repository's index says of one chart. A large index takes seconds to parse, so this
// part is cached for as long as the server answers that the index has not changed.
type listing struct {
	ETag, LastModified string
	Versions           []indexEntry
}

type indexEntry struct {
	Version string
	URLs    []string
	Digest  string
}

func (s *server) fetchFromIndex(ctx context.Context, name, version string) (archive Archive, err error) {
	key := s.url.String() + " " + name
	cached := recall[listing](key)
	current, err := s.list(ctx, name, cached)
	switch _, notCached := cached.choose(version); {
	case err == nil:
		remember(key, current)
	case isOutage(err) && IsExact(version) && notCached == nil:
		current, archive.Warning = cached, outageWarning(name, version, err)
	default:
		return archive, err
	}

	entry, err := current.choose(version)
	if err != nil {
		return archive, err
	}
	sum := digest.NewDigestFromEncoded(digest.SHA256, strings.TrimPrefix(entry.Digest, "sha256:"))
	archive.Data, err = cachedArchive(sum, func() ([]byte, error) {
		address, err := s.resolve(entry)
		if err != nil {
			return nil, err
		}
		if address.Scheme+"://" == ociScheme {
			pulled, err := fetchOCI(ctx, address.String(), entry.Version, s.forOthers)
			return pulled.Data, err
		}
		return s.download(ctx, address)
	})
	return archive, err
}

func (l listing) choose(version string) (indexEntry, error) {
	versions := make([]string, len(l.Versions))
	for i, entry := range l.Versions {
		versions[i] = entry.Version
	}
	chosen, err := choose(versions, version)
	if err != nil {
		return indexEntry{}, err
	}
	return l.Versions[chosen], nil
}

func (s *server) list(ctx context.Context, name string, cached listing) (listing, error) {
	header := http.Header{}
	if cached.ETag != "" {
		header.Set("If-None-Match", cached.ETag)
	} else if cached.LastModified != "" {
		header.Set("If-Modified-Since", cached.LastModified)
	}
	address := s.url.JoinPath("index.yaml")
	body, response, err := s.get(ctx, address, header)
	if err != nil || response.StatusCode == http.StatusNotModified {
		return cached, err
	}

	var index struct{ Entries map[string][]indexEntry }
	if yaml.Unmarshal(body, &index) != nil || len(index.Entries) == 0 {
		return cached, fmt.Errorf("%s is not the index of a chart repository", Redacted(address.String()))
	}
	if len(index.Entries[name]) == 0 {
		return cached, fmt.Errorf("%s has no chart %q; %s", Redacted(s.url.String()), name, text.Suggest(name, slices.Sorted(maps.Keys(index.Entries))))
	}
	current := listing{ETag: response.Header.Get("ETag"), Versions: index.Entries[name]}
	// An index can change twice within the second that its date names.
	if modified := response.Header.Get("Last-Modified"); modified != response.Header.Get("Date") {
		current.LastModified = modified
	}
	return current, nil
}

// resolve takes a relative URL as lying in the repository's folder, with the repository's query.
func (s *server) resolve(entry indexEntry) (*url.URL, error) {
	if len(entry.URLs) == 0 {
		return nil, fmt.Errorf("the index gives no URL for version %s", entry.Version)
	}
	address, err := s.url.JoinPath("index.yaml").Parse(entry.URLs[0])
	if err != nil {
		return nil, fmt.Errorf("the index gives no valid URL for version %s", entry.Version)
	}
	if origin(address) == origin(s.url) {
		address.RawQuery = cmp.Or(address.RawQuery, s.url.RawQuery)
	}
	return address, nil
}

func outageWarning(name, version string, err error) string {
	return fmt.Sprintf("using the cached copy of chart %s %s: %v", name, version, err)
}
