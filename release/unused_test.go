package release

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
)

func TestApplyWarnsOnceOfAnUnusedValue(t *testing.T) {
	f := newFixture(t, settings)
	f.apply("value=a")
	const warning = "--set: nothing reads valeu (unused-value); did you mean value?"
	f.diff("value=a", "valeu=b")
	equal(f, "warnings after a diff", f.count(warning), 1)
	f.apply("value=b", "valeu=b")
	equal(f, "warnings after an apply", f.count(warning), 2)
	f.quiet("value=b", "valeu=b")
	f.apply("value=c", "valeu=b", "other=1")
	equal(f, "warnings in the end", f.count(warning), 2)
	equal(f, "warnings of another", f.count("nothing reads other"), 1)
}

func TestValuesThatAreReadElsewhereAreUsed(t *testing.T) {
	f := newFixture(t, configMap("settings", `{{ if .Values.many }}{{ .Values.onMany }}{{ end }}`+
		`{{ if .Release.IsUpgrade }}{{ .Values.onUpgrade }}{{ end }}`+
		"{{ if .Capabilities.APIVersions.Has `example.com/v1` }}{{ .Values.onAPI }}{{ end }}"+
		"{{ if eq .Release.Name `other` }}{{ .Values.forOther }}{{ end }}"))
	f.file("topology.yaml.gotmpl", "many: {{ gt .Topology.workers.replicas 1 }}")
	f.file("shared.yaml", "onMany: 1\nonUpgrade: 1\nonAPI: 1\nforOther: 1\nnever: 1\nwaived: 1")
	f.spec.Values = []Layer{{File: filepath.Join(f.spec.Chart, "shared.yaml")}}
	f.spec.Waive = []Waiver{{Target: "Value/waive*", Rules: []string{"unused-value"}}}
	env, err := f.spec.Offline()
	f.must(err)
	targets := []Target{{f.prepare(), env}}
	f.spec.Name = "other"
	targets = append(targets, Target{f.prepare(), env})
	usages, err := TraceValues(t.Context(), targets)
	f.must(err)

	var alone, together string
	for _, value := range usages[0].Unused {
		alone += fmt.Sprint(value.Path, ":", value.Line, " ")
		if !slices.Contains(usages[1].Used(), value.Place()) {
			together += fmt.Sprint(value.Path, ":", value.Line, " ")
		}
	}
	equal(f, "alone", alone, "forOther:4 never:5 ")
	equal(f, "with another release", together, "never:5 ")
}
