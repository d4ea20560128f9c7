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
