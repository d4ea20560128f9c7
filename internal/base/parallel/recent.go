package parallel

import (
	"maps"
	"sync"
)

// keptRounds is how many calls of [Recent.Trim] an unused result survives. It is more than one because work that
// runs in parallel, or that alternates between a few variants, does not use each result in every round.
const keptRounds = 3

// Recent is like [Once], but can forget the results that are no longer asked for. Work that goes through many similar
// inputs calls Trim after each, so that it shares what they have in common and its memory does not grow with their
// number. The zero value is ready.
//
// When goroutines share it, what is forgotten depends on how they are scheduled. Use [Recent.Pin] for a result that
// must be computed only once.
type Recent[K comparable, V any] struct {
	mutex   sync.Mutex
	round   int
	results map[K]*recentResult[V]
	pins    map[K]int
}

type recentResult[V any] struct {
	get       func() (V, error)
	lastRound int
}

// Do returns the remembered result for key, or else computes it.
func (r *Recent[K, V]) Do(key K, compute func() (V, error)) (V, error) {
	r.mutex.Lock()
	result := r.results[key]
	if result == nil {
		if r.results == nil {
			r.results = map[K]*recentResult[V]{}
		}
		result = &recentResult[V]{get: sync.OnceValues(compute)}
		r.results[key] = result
	}
	result.lastRound = r.round
	r.mutex.Unlock()
	return result.get()
}

// Has reports whether a result for key is remembered, or is being computed.
func (r *Recent[K, V]) Has(key K) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.results[key] != nil
}

// Pin keeps the result for key, whenever that is computed, until each Pin has been followed by an Unpin.
func (r *Recent[K, V]) Pin(key K) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.pins == nil {
		r.pins = map[K]int{}
	}
	r.pins[key]++
}

// Unpin undoes one call of [Recent.Pin].
func (r *Recent[K, V]) Unpin(key K) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.pins[key]--
	if r.pins[key] == 0 {
		delete(r.pins, key)
	}
}

// Trim ends a round, and forgets the results that are not pinned and that none of the last few rounds has asked for.
func (r *Recent[K, V]) Trim() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.round++
	maps.DeleteFunc(r.results, func(key K, result *recentResult[V]) bool {
		return r.pins[key] == 0 && r.round-result.lastRound > keptRounds
	})
}
