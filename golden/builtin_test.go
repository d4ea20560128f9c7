package golden_test

import (
	"slices"
	"testing"

	"github.com/topoform/topoform/charts"
	"github.com/topoform/topoform/golden"
	"github.com/topoform/topoform/release"
)

const builtin = "../testdata/golden/topoform.yaml"

func TestBuiltinCharts(t *testing.T) {
	golden.Test(t, builtin)

	file, err := release.LoadFile(builtin)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range charts.Names() {
		if !slices.ContainsFunc(file.Releases, func(s release.Spec) bool { return s.Chart == "builtin:"+name }) {
			t.Errorf("%s has no release of builtin:%s", builtin, name)
		}
	}
}

func TestTheExamplesAreCurrent(t *testing.T) {
	golden.Test(t, "../examples/golden/topoform.yaml")
	golden.Test(t, "../examples/fleet/topoform.yaml")
}
