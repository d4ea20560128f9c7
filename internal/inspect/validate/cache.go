package validate

import (
	"runtime"
	"sync"
	"weak"

	"github.com/topoform/topoform/manifest"
)

// Cache lets several Validators share their work on objects that they have in common, as the renders of one chart for
// many environments do. It recognizes an object by its pointer, so objects must not be changed while it is in use. An
// entry is dropped when its object is garbage collected. The zero value is ready, and safe for concurrent use.
type Cache struct {
	// verdicts are further keyed by the object's CRD, which is nil for a built-in kind.
	verdicts weakCache[weak.Pointer[manifest.Object], Verdict]
	// schemas belong to a CRD, and are further keyed by the name of a version.
	schemas weakCache[string, *customSchema]
}

// weakCache computes one result for each object and key, without keeping the object alive.
type weakCache[K comparable, V any] struct{ results sync.Map }

type weakKey[K comparable] struct {
	object weak.Pointer[manifest.Object]
	key    K
}

func (c *weakCache[K, V]) get(o *manifest.Object, key K, compute func() (V, error)) (V, error) {
	entry := weakKey[K]{weak.Make(o), key}
	result, existed := c.results.LoadOrStore(entry, sync.OnceValues(compute))
	if !existed {
		runtime.AddCleanup(o, c.results.Delete, any(entry))
	}
	return result.(func() (V, error))()
}
