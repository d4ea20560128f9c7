// Package testproperty runs property tests that give the same result every time.
package testproperty

import (
	"flag"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

var seed = sync.OnceValue(func() error {
	if given := flag.Lookup("rapid.seed").Value; given.String() == "0" {
		return given.Set("1")
	}
	return nil
})

// Check is rapid.Check with a fixed seed, unless -rapid.seed gives another.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if err := seed(); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, property)
}

// Trees generates nested values from so few keys that they often override each other.
func Trees(depth int, keys ...string) *rapid.Generator[map[string]any] {
	value := rapid.SampledFrom([]any{nil, true, false, 1.0, "text", []any{1.0}})
	if depth > 0 {
		nested := Trees(depth-1, keys...).AsAny()
		value = rapid.OneOf(value, nested, nested)
	}
	return rapid.MapOfN(rapid.SampledFrom(keys), value, 0, 3)
}
