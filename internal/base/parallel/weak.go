package parallel

import (
	"runtime"
	"sync"
	"weak"
)

// Weak computes one result for each key, as [Once] does, but keeps it only as long as some caller refers to it. So it
// can last as long as the process, and still holds nothing that is no longer used. The zero value is ready to use.
type Weak[K comparable, V any] struct {
	mutex   sync.Mutex
	entries map[K]weak.Pointer[weakEntry[V]]
}

type weakEntry[V any] struct {
	// Callers get a pointer to value, which keeps the whole entry alive.
	value   V
	compute func() error
}

// Do returns the result for the key, and calls compute if there is none. Callers share the result, so they must not
// change it.
func (w *Weak[K, V]) Do(key K, compute func() (V, error)) (*V, error) {
	entry := w.entry(key, compute)
	if err := entry.compute(); err != nil {
		return nil, err
	}
	return &entry.value, nil
}

func (w *Weak[K, V]) entry(key K, compute func() (V, error)) *weakEntry[V] {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if entry := w.entries[key].Value(); entry != nil {
		return entry
	}
	entry := &weakEntry[V]{}
	entry.compute = sync.OnceValue(func() (err error) {
		entry.value, err = compute()
		return err
	})
	if w.entries == nil {
		w.entries = map[K]weak.Pointer[weakEntry[V]]{}
	}
	w.entries[key] = weak.Make(entry)
	runtime.AddCleanup(entry, w.forget, key)
	return entry
}

// forget removes a key whose entry has been collected, unless a new entry has taken its place.
func (w *Weak[K, V]) forget(key K) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.entries[key].Value() == nil {
		delete(w.entries, key)
	}
}
