package render

import (
	"encoding/json"
	"io"
	"log"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/topoform/topoform/internal/testing/testproperty"
)

func asJSON(t *rapid.T, value any) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded)
}

func TestValuesCoalesceAsInHelm(t *testing.T) {
	log.SetOutput(io.Discard)
	testproperty.Check(t, func(r *rapid.T) {
		draw := func(name string, keys ...string) map[string]any {
			return testproperty.Trees(2, append(keys, "a", "b", "on")...).Draw(r, name)
		}
		root, user := draw("root", "c", "global"), draw("user", "global")
		root["sub"], user["sub"] = draw("root.sub", "global"), map[string]any{"deep": draw("user.sub.deep"), "a": draw("user.sub.a")}
		dir := writeChart(t, files{
			chartFile:                            chartYAML("demo") + "dependencies: [{name: sub, version: 1.0.0, condition: sub.a.on}, {name: sub, version: 1.0.0, alias: twin}]",
			valuesFile:                           asJSON(r, root),
			"user.json":                          asJSON(r, user),
			"templates/t.yaml":                   "values: {{ toJson .Values }}",
			"charts/sub/Chart.yaml":              chartYAML("sub"),
			"charts/sub/values.yaml":             asJSON(r, draw("sub", "c", "d", "global")),
			"charts/sub/charts/deep/Chart.yaml":  chartYAML("deep"),
			"charts/sub/charts/deep/values.yaml": asJSON(r, draw("deep", "c", "d", "global")),
		})
		want, helmErr := helmTemplate(dir, dir+"/user.json")
		out, err := ourTemplate(t, dir, dir+"/user.json")
		if err != nil || helmErr != nil {
			r.Fatalf("got error %v, and Helm %v", err, helmErr)
		}
		if diff := gocmp.Diff(want, printed(t, out)); diff != "" {
			r.Fatalf("differs from Helm (-helm +ours):\n%s", diff)
		}
	})
}

// Helm copies such a map until it runs out of memory.
func TestAMapImportedIntoItselfIsRefused(t *testing.T) {
	chart := loadChart(t, files{
		chartFile:                chartYAML("demo") + "dependencies: [{name: sub, version: 1.0.0, import-values: [{child: a, parent: x}, {child: a, parent: x.again}]}]",
		"charts/sub/Chart.yaml":  chartYAML("sub"),
		"charts/sub/values.yaml": "a: {b: 1}",
	})
	for _, helm := range []Helm{Helm3, Helm4} {
		_, err := Render(t.Context(), Input{Name: "app", Chart: chart, Environment: Environment{Helm: helm}})
		wantError(t, err, "import-values", "sub", "x.again")
	}
}
