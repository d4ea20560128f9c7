package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"go.yaml.in/yaml/v2"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/base/text"
)

// listing is the part of a repository's index for one chart. A large index takes seconds to parse, so the listing is
// cached for as long as the server answers that the index is unchanged.
type listing struct {
	ETag, LastModified string
	Versions           []indexEntry
}

type indexEntry struct {
	Version string
	URLs    []string
	Digest  string
}

func (s *server) fetchFromIndex(ctx context.Context, name, version string) (Archive, error) {
	var warnings []string
	key := s.listingKey(name)
	cached := loadMetadata[listing](key)
	current, err := s.list(ctx, name, cached)
	switch {
	case err == nil:
		storeMetadata(key, current)
	case isOutage(err) && IsExact(version) && cached.has(version):
		current = cached
		warnings = []string{outageWarning(name, version, err)}
	default:
		return Archive{}, err
	}

	entry, err := current.chooseVersion(version)
	if err != nil {
		return Archive{}, err
	}
	archive, err := s.fetchEntry(ctx, name, entry)
	return Archive{Data: archive.Data, Version: entry.Version, Warnings: append(warnings, archive.Warnings...)}, err
}

// fetchEntry uses a cached archive only if an earlier download of this entry had the digest that the index lists. Helm
// never checks these digests, so public indexes contain wrong ones, and a wrong digest may belong to another archive in
// the cache.
func (s *server) fetchEntry(ctx context.Context, name string, entry indexEntry) (Archive, error) {
	listed := digest.NewDigestFromEncoded(digest.SHA256, strings.TrimPrefix(entry.Digest, "sha256:"))
	key := s.url.String() + " " + name + " " + entry.Version
	if loadMetadata[digest.Digest](key) == listed {
		if data := cachedArchive(listed); data != nil {
			return Archive{Data: data}, nil
		}
	}
	archive, err := s.downloadEntry(ctx, entry)
	if err != nil || listed.Validate() != nil { // Some indexes have no digests.
		return archive, err
	}
	if actual := digest.FromBytes(archive.Data); actual != listed {
		archive.Warnings = append(archive.Warnings, fmt.Sprintf(
			"chart %s %s has the digest %s, but its repository's index says %s; tell the repository's owner", name, entry.Version, actual, listed))
		return archive, nil
	}
	cacheArchive(archive.Data)
	storeMetadata(key, listed)
	return archive, nil
}

func (s *server) downloadEntry(ctx context.Context, entry indexEntry) (Archive, error) {
	address, err := s.resolve(entry)
	if err != nil {
		return Archive{}, err
	}
	if address.Scheme+"://" == ociScheme {
		return fetchOCI(ctx, address.String(), entry.Version, s.accessToOthers)
	}
	data, err := s.download(ctx, address, chartArchive)
	return Archive{Data: data}, err
}

func (s *server) listingKey(name string) string { return s.url.String() + " " + name }

func (l listing) versions() []string {
	versions := make([]string, len(l.Versions))
	for i, entry := range l.Versions {
		versions[i] = entry.Version
	}
	return versions
}

func (l listing) has(version string) bool {
	_, err := l.chooseVersion(version)
	return err == nil
}

func (l listing) chooseVersion(version string) (indexEntry, error) {
	chosen, err := chooseVersion(l.versions(), version)
	if err != nil {
		return indexEntry{}, err
	}
	return l.Versions[chosen], nil
}

// list returns what the repository's index says of one chart, or cached if the index has not changed.
func (s *server) list(ctx context.Context, name string, cached listing) (listing, error) {
	index, err := s.sharedIndex(ctx, cached.ETag, cached.LastModified)
	if err != nil || index == nil {
		return cached, err
	}
	if len(index.entries[name]) == 0 {
		return cached, fmt.Errorf("%s has no chart %q; %s", Redacted(s.url.String()), name, text.Suggest(name, slices.Sorted(maps.Keys(index.entries))))
	}
	return listing{ETag: index.etag, LastModified: index.lastModified, Versions: index.entries[name]}, nil
}

// repositoryIndex is a parsed index.yaml.
type repositoryIndex struct {
	etag, lastModified string
	entries            map[string][]indexEntry
}

// indexRequest is everything that the answer to a request for an index depends on.
type indexRequest struct {
	url, username, password string
	access                  Access
	etag, lastModified      string
}

type sharedIndexesKey struct{}

// WithSharedIndexes returns a context under which each repository's index is downloaded and parsed once, however many
// charts come from it. Use it for one short operation, because it does not see later changes to an index.
func WithSharedIndexes(ctx context.Context) context.Context {
	return context.WithValue(ctx, sharedIndexesKey{}, &parallel.Once[indexRequest, *repositoryIndex]{})
}

func (s *server) sharedIndex(ctx context.Context, etag, lastModified string) (*repositoryIndex, error) {
	download := func() (*repositoryIndex, error) { return s.downloadIndex(ctx, etag, lastModified) }
	shared, isShared := ctx.Value(sharedIndexesKey{}).(*parallel.Once[indexRequest, *repositoryIndex])
	if !isShared {
		return download()
	}
	return shared.Do(indexRequest{s.url.String(), s.username, s.password, s.access, etag, lastModified}, download)
}

// downloadIndex returns nil if the index has not changed since the response that had this ETag or date.
func (s *server) downloadIndex(ctx context.Context, etag, lastModified string) (*repositoryIndex, error) {
	header := http.Header{}
	if etag != "" {
		header.Set("If-None-Match", etag)
	} else if lastModified != "" {
		header.Set("If-Modified-Since", lastModified)
	}
	address := s.url.JoinPath("index.yaml")
	body, response, err := s.get(ctx, address, header)
	if err != nil || response.StatusCode == http.StatusNotModified {
		return nil, err
	}

	var parsed struct{ Entries map[string][]indexEntry }
	unmarshal := yaml.Unmarshal
	if json.Valid(body) { // As `helm repo index --json` writes it. Not all of JSON's escapes are YAML's.
		unmarshal = json.Unmarshal
	}
	if unmarshal(body, &parsed) != nil || len(parsed.Entries) == 0 {
		return nil, fmt.Errorf("%s is not the index of a chart repository", Redacted(address.String()))
	}
	index := &repositoryIndex{etag: response.Header.Get("ETag"), entries: parsed.Entries}
	// Last-Modified has a resolution of one second. If it is the current second, the index could change again
	// unnoticed.
	if modified := response.Header.Get("Last-Modified"); modified != response.Header.Get("Date") {
		index.lastModified = modified
	}
	return index, nil
}

// resolve returns the URL of an entry's archive. A relative URL is relative to the repository, and inherits the
// repository's query.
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
