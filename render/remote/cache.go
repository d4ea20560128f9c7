package remote

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"
)

// The cache only ever saves time, or bridges an outage. Where it cannot be read or written, as in a pod
// with a read-only file system, everything is fetched.

func cachePath(folder string, name digest.Digest) string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "topoform", "charts", folder, name.Encoded())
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

func cacheArchive(data []byte) { store(cachePath("archives", digest.FromBytes(data)), data) }

// recall returns what a server last said of key, or the zero value.
func recall[T any](key string) (value T) {
	data, _ := os.ReadFile(cachePath("versions", digest.FromString(key)))
	if json.Unmarshal(data, &value) != nil {
		return *new(T)
	}
	return value
}

func remember[T any](key string, value T) {
	if data, err := json.Marshal(value); err == nil {
		store(cachePath("versions", digest.FromString(key)), data)
	}
}

// store renames the file into place, since releases that share a chart fetch it at the same time.
func store(path string, data []byte) {
	if path == "" || os.MkdirAll(filepath.Dir(path), 0o700) != nil {
		return
	}
	temporary := path + "." + rand.Text()
	if os.WriteFile(temporary, data, 0o600) != nil || os.Rename(temporary, path) != nil {
		_ = os.Remove(temporary)
	}
}
