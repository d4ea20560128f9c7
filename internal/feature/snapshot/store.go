// Package snapshot stores etcd snapshots in a directory or an S3 bucket. It verifies each snapshot's checksum while
// streaming it, so memory use does not grow with the snapshot's size.
//
// [Open] returns a [Store], and a [File] is one snapshot in it. catalog.go names, finds and prunes the backups of a
// release, and [Settings] holds the endpoint and credentials for S3.
package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
)

// Store is a directory on disk, or a prefix in an S3 bucket.
type Store interface {
	// put creates the file atomically, and only if content ends with io.EOF.
	put(ctx context.Context, name string, content io.Reader) error
	get(ctx context.Context, name string) (io.ReadCloser, error)
	list(ctx context.Context) ([]string, error)
	remove(ctx context.Context, name string) error
	location(name string) string
}

// Open returns the store at a path or at s3://BUCKET/PREFIX. It sends no request.
func Open(location string, settings Settings) (Store, error) {
	if address, isS3 := strings.CutPrefix(location, s3Scheme); isS3 {
		return openBucket(address, settings)
	}
	if scheme, _, isURL := strings.Cut(location, "://"); isURL || location == "" {
		// Quote only the scheme, because the rest of a URL may contain a password or a signature.
		return nil, fmt.Errorf("a location that begins with %q is neither a path nor s3://BUCKET/PREFIX", scheme)
	}
	path, err := filepath.Abs(location)
	return directory(path), err
}

// File is one snapshot in a store.
type File struct {
	Store Store
	Name  string
}

// At returns the file whose [File.String] is location.
func At(location string, settings Settings) (File, error) {
	dir, name := filepath.Split(location)
	if dir == "" {
		dir = "."
	}
	store, err := Open(dir, settings)
	return File{store, name}, err
}

func (f File) String() string { return f.Store.location(f.Name) }

// Save stores a snapshot if its checksum is correct, and then reads it back to verify it. No file is left behind if
// either check fails.
func (f File) Save(ctx context.Context, content io.Reader) (Summary, error) {
	sent := newVerifier(content, "")
	if err := f.Store.put(ctx, f.Name, sent); err != nil {
		return Summary{}, fmt.Errorf("writing %s: %w", f, err)
	}
	stored, err := f.verify(ctx, sent.summary().Digest)
	if err != nil {
		ctx, cancel := cleanupContext(ctx)
		defer cancel()
		return Summary{}, errors.Join(err, f.Store.remove(ctx, f.Name))
	}
	return stored, nil
}

// Verify reads the whole snapshot and checks its checksum.
func (f File) Verify(ctx context.Context) (Summary, error) {
	return f.verify(ctx, "")
}

func (f File) verify(ctx context.Context, digest string) (Summary, error) {
	content, err := f.Store.get(ctx, f.Name)
	if err != nil {
		return Summary{}, fmt.Errorf("reading %s: %w", f, err)
	}
	defer content.Close()
	v := newVerifier(content, digest)
	if _, err := io.Copy(io.Discard, v); err != nil {
		return Summary{}, fmt.Errorf("reading %s: %w", f, err)
	}
	return v.summary(), nil
}

// Open opens a snapshot that was verified earlier. If it no longer has that digest, the last read returns an error
// instead of io.EOF.
func (f File) Open(ctx context.Context, digest string) (io.ReadCloser, error) {
	content, err := f.Store.get(ctx, f.Name)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", f, err)
	}
	return struct {
		io.Reader
		io.Closer
	}{newVerifier(content, digest), content}, nil
}
