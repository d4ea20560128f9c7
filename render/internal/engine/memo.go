package engine

import "sync"

// maxMemoBytes bounds the keys of a memo, since templates can compute any number of texts.
const maxMemoBytes = 1 << 20

// memo remembers the results of a pure function of a text. It starts afresh when it is full. The zero value is ready,
// and safe for concurrent use.
type memo[K comparable, V any] struct {
	mutex   sync.Mutex
	results map[K]V
	bytes   int
}

// get returns the result for key, whose text has the given size. Callers share the result, and must not change it.
func (m *memo[K, V]) get(key K, size int, compute func() V) V {
	m.mutex.Lock()
	result, found := m.results[key]
	m.mutex.Unlock()
	if found {
		return result
	}

	result = compute()
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.results == nil || m.bytes > maxMemoBytes {
		m.results = map[K]V{}
		m.bytes = 0
	}
	m.results[key] = result
	m.bytes += size
	return result
}
