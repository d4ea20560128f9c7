package parallel

import "sync"

// Once computes one result for each key, however many goroutines ask for it. The zero value is ready to use.
type Once[K comparable, V any] struct {
	mutex   sync.Mutex
	results map[K]func() (V, error)
}

// Do calls compute the first time that it is called for a key, and returns that result to every caller.
func (o *Once[K, V]) Do(key K, compute func() (V, error)) (V, error) {
	o.mutex.Lock()
	result := o.results[key]
	if result == nil {
		if o.results == nil {
			o.results = map[K]func() (V, error){}
		}
		result = sync.OnceValues(compute)
		o.results[key] = result
	}
	o.mutex.Unlock()
	return result()
}

// Has reports whether a result for key has been asked for.
func (o *Once[K, V]) Has(key K) bool {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.results[key] != nil
}
