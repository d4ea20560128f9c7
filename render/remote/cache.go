package remote

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"
)

// The cache only saves time or bridges an outage, so its errors are ignored. Where it cannot be read or written, as in
// a pod with a read-only file system, everything is downloaded.

func cachePath(subdir string, name digest.Digest) string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "topoform", "charts", subdir, name.Encoded())
}

// cachedArchive returns the archive with that digest, or nil.
func cachedArchive(sum digest.Digest) []byte {
	if sum.Validate() != nil {
		return nil
	}
	if data, err := os.ReadFile(cachePath("archives", sum)); err == nil && digest.FromBytes(data) == sum {
		return data
	}
	return nil
}

func cacheArchive(data []byte) { writeCacheFile(cachePath("archives", digest.FromBytes(data)), data) }

// loadMetadata returns what storeMetadata last stored under key, or the zero value.
func loadMetadata[T any](key string) (value T) {
	data, _ := os.ReadFile(cachePath("versions", digest.FromString(key)))
	if json.Unmarshal(data, &value) != nil {
		return *new(T)
	}
	return value
}

// storeMetadata caches a server's answer about versions or digests.
func storeMetadata[T any](key string, value T) {
	if data, err := json.Marshal(value); err == nil {
		writeCacheFile(cachePath("versions", digest.FromString(key)), data)
	}
}

// writeCacheFile writes atomically, since releases that share a chart may fetch it at the same time.
func writeCacheFile(path string, data []byte) {
	if path == "" {
		return
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return
	}
	temporary := path + "." + rand.Text()
	err := os.WriteFile(temporary, data, 0o600)
	if err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary)
	}
}
