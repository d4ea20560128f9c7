package render

import (
	"errors"
	"fmt"
	"testing"
)

func TestAFailureNamesTheOtherHelmOnlyIfThatCuresIt(t *testing.T) {
	const needs4 = `{{ if semverCompare "<4" .Capabilities.HelmVersion.Version }}{{ fail "too old" }}{{ end }}`
	nullDefault := files{valuesFile: "a: null", "values.schema.json": `{"required": ["a"]}`}
	for name, c := range map[string]struct {
		content     files
		helm, works Helm
		wantErr     string
	}{
		"a new function":           {withTemplate(`a: {{ mustToYaml 1 }}`), Helm3, Helm4, "mustToYaml"},
		"a check of the version":   {withTemplate(needs4), 0, Helm4, "too old"},
		"a schema":                 {nullDefault, Helm4, Helm3, "schema"},
		"a second document":        {files{valuesFile: "a: 1\n---\n[broken"}, Helm4, Helm3, valuesFile},
		"a refusal under Helm 3":   {withTemplate(`{{ fail "never" }}`), Helm3, 0, "never"},
		"a refusal under Helm 4":   {withTemplate(`{{ fail "never" }}`), Helm4, 0, "never"},
		"one failure for another":  {withTemplate(`a: {{ mustToDuration "soon" }}`), Helm3, 0, "not defined"},
		"invalid YAML in its turn": {withTemplate(needs4 + "a: ["), Helm3, 0, "too old"},
	} {
		t.Run(name, func(t *testing.T) {
			in := Input{Name: "app", Chart: loadChart(t, c.content), Environment: Environment{Helm: c.helm}}
			_, err := Render(t.Context(), in)
			wantError(t, err, c.wantErr)
			other, isCured := errors.AsType[*OtherHelmError](err)
			if isCured != (c.works != 0) || isCured && other.Works != c.works {
				t.Fatalf("got %#v, want the advice of Helm %d", err, c.works)
			}
			if isCured {
				wantError(t, err, fmt.Sprint("rules of Helm ", c.works))
				in.Helm = other.Works
				mustRender(t, in)
			}
		})
	}
}
