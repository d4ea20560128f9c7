package render

import (
	"maps"
	"slices"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/render/internal/engine"
	"github.com/topoform/topoform/render/internal/generated"
)

// A function that only the generator had would be given no site, and one that it lacked would be Sprig's own.
func TestTheGeneratorGivesJustTheRandomFunctions(t *testing.T) {
	given := new(generated.Generator).Functions(nil)
	diff := gocmp.Diff(slices.Sorted(slices.Values(engine.RandomFunctions())), slices.Sorted(maps.Keys(given)))
	if diff != "" {
		t.Errorf("(-engine +generator):\n%s", diff)
	}
}
