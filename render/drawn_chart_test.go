package render

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var drawnCharts = flag.Int("charts", 80, "how many drawn charts to compare with each Helm")

func TestDrawnChartsRenderAsInHelm(t *testing.T) {
	underBothHelms(t, func(t *testing.T, helm Helm) {
		if helm == Helm4 {
			needHelm4(t)
		}
		for seed := range *drawnCharts {
			t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
				d := &drawer{Rand: rand.New(rand.NewPCG(uint64(seed), uint64(helm))), helm: helm}
				content, wantErr := d.chart(), ""
				// Faults take turns, so that the default number of charts has each of them.
				const every = 4
				if seed%every == 0 {
					wantErr = faults[seed/every%len(faults)].addTo(content, helm)
				}
				defer func() {
					for _, name := range slices.Sorted(maps.Keys(content)) {
						if t.Failed() {
							t.Logf("%s:\n%s", name, content[name])
						}
					}
				}()
				dir := writeChart(t, content)
				wantAsInHelm(t, command{helm: helm, chart: dir, values: filepath.Join(dir, userFile)}, wantErr)
			})
		}
	})
}

const userFile = "user.yaml"

// fault is what makes a drawn chart fail: nothing else in one can.
type fault struct {
	content files
	wantErr string
	// only is the one Helm that fails, if the other does not.
	only Helm
}

func (f fault) addTo(content files, helm Helm) (wantErr string) {
	for name, text := range f.content {
		content[name] += text
	}
	if f.only != 0 && f.only != helm {
		return ""
	}
	return f.wantErr
}

func faulty(text string) files { return files{"templates/fault.yaml": text} }

var faults = []fault{
	{faulty(`{{ fail "on purpose" }}`), "on purpose", 0},
	{faulty(`a: {{ required "give it" .Values.absent }}`), "give it", 0},
	{faulty(`a: {{ include "absent" . }}`), `"absent"`, 0},
	{faulty(`a: {{ template "absent" . }}`), `"absent"`, 0},
	{faulty(`a: {{ .Values.absent.below }}`), "below", 0},
	{faulty(`a: {{ tpl "{{ if }}" . }}`), "some text", 0},
	{faulty(`{{ tpl "{{ define \"gone\" }}{{ end }}" . }}a: {{ include "gone" . }}`), `"gone"`, 0},
	{faulty(`a: {{ upper 1 }}`), "expected string", 0},
	{faulty("a: b\n c: d"), "invalid YAML", 0},
	{files{"templates/NOTES.txt": `{{ fail "in the notes" }}`}, "in the notes", 0},
	{files{"values.schema.json": `{"required": ["absent"]}`}, "absent", 0},
	{files{chartFile: "kubeVersion: <1.20\n"}, "needs Kubernetes", 0},
	{faulty(`a: {{ mustToYaml 1 }}`), "mustToYaml", Helm3},
	{faulty(`a: {{ .Chart.Absent }}`), "Absent", Helm3},
	{faulty(`{{ if kindIs "map" .Chart }}{{ fail "a map" }}{{ end }}`), "a map", Helm4},
	{files{valuesFile: "\n---\n[broken"}, valuesFile, Helm4},
}

// chart draws a root with subcharts two deep and a library, and a user's values for it.
func (d *drawer) chart() files {
	content := files{".helmignore": userFile}
	d.addChart(content, "", "demo", "sub")
	d.addChart(content, "charts/sub/", "sub", "deep")
	d.addChart(content, "charts/sub/charts/deep/", "deep", "")
	if d.oneIn(2) {
		content["charts/lib/Chart.yaml"] = chartYAML("lib") + "type: library\n"
		content["charts/lib/templates/_lib.tpl"] = d.helpers("lib", false)
		content["charts/lib/templates/t.yaml"] = `{{ fail "a library's manifests are not rendered" }}`
	}
	// A second document is refused under Helm 3's rules, on purpose.
	content[userFile] = d.valuesFile("sub", d.helm == Helm4)
	return content
}

// namesOf lists the names under which a subchart can have values.
var namesOf = map[string][]string{"sub": {"sub", "one", "two"}, "deep": {"deep", "low", "lower"}}

func (d *drawer) addChart(content files, dir, name, subchart string) {
	content[dir+chartFile] = chartYAML(name) + pick(d, "", "appVersion: '2.0'\n", "keywords: [z, k]\nannotations: {a: b}\n",
		"type: application\nmaintainers: [{name: m}]\n") + d.dependencies(subchart)
	content[dir+valuesFile] = d.valuesFile(subchart, true)
	content[dir+"files/a.txt"], content[dir+"files/in/b.conf"], content[dir+"files/empty"] = name+"\n\nlast\n", "k: v", ""
	content[dir+"templates/_helpers.tpl"] = d.helpers(name, dir == "")
	content[dir+"templates/values.yaml"] = dumpValues
	content[dir+"templates/t.yaml"] = d.documents(name)
	if d.oneIn(3) {
		content[dir+pick(d, "templates/a.yaml", "templates/in/z.txt")] = d.documents(name + "-more")
	}
	if d.oneIn(4) {
		content[dir+"templates/_override.tpl"] = `{{ define "b0" }}overridden by ` + name + `{{ end }}`
	}
}

// dependencies lists a subchart under some of its names, or not at all, which leaves it on.
func (d *drawer) dependencies(subchart string) string {
	var entries []map[string]any
	for _, name := range namesOf[subchart] {
		if d.oneIn(2) {
			continue
		}
		entry := map[string]any{"name": subchart, "version": pick(d, "1.0.0", "^1", "*")}
		if name != subchart {
			entry["alias"] = name
		}
		if d.oneIn(2) {
			entry["condition"] = pick(d, name+".on", "absent.on,"+name+".on", "on", "global.on", "a.on, b.on")
		}
		if d.oneIn(3) {
			entry["tags"] = pick(d, []string{"a"}, []string{"a", "b"})
		}
		if d.oneIn(2) {
			// The two never overlap, or Helm could put a map inside itself and copy it without end.
			entry["import-values"] = []any{
				pick[any](d, "a", "b", map[string]any{"child": "b", "parent": "."}),
				map[string]any{"child": pick(d, "a", "a.b"), "parent": pick(d, "a", "b.a", "imported")},
			}
		}
		entries = append(entries, entry)
	}
	if entries == nil {
		return ""
	}
	encoded, _ := json.Marshal(entries)
	return fmt.Sprintf("dependencies: %s\n", encoded)
}

func (d *drawer) valuesFile(subchart string, several bool) string {
	var documents []string
	for len(documents) == 0 || several && d.oneIn(4) {
		encoded, _ := json.Marshal(d.chartValues(subchart))
		documents = append(documents, string(encoded))
	}
	return pick(d, "", "---\n") + strings.Join(documents, pick(d, "\n---\n", "\n--- # more\n", "\n---\n# nothing\n---\n"))
}

// chartValues has a map or nothing under the name of a subchart, since anything else is refused.
func (d *drawer) chartValues(subchart string) map[string]any {
	values := d.tree(2)
	for _, key := range []string{"global", "exports"} {
		if d.oneIn(2) {
			values[key] = d.tree(2)
		}
	}
	if d.oneIn(3) {
		values["tags"] = d.tree(0)
	}
	for _, name := range namesOf[subchart] {
		if d.oneIn(2) {
			values[name] = d.chartValues(map[string]string{"sub": "deep"}[subchart])
		}
	}
	return values
}

// tree has so few keys that trees often override each other.
func (d *drawer) tree(depth int) map[string]any {
	values := map[string]any{}
	for _, key := range []string{"a", "b", "on"} {
		switch {
		case d.oneIn(3):
		case key != "on" && depth > 0 && d.oneIn(2):
			values[key] = d.tree(depth - 1)
		default:
			values[key] = pick[any](d, nil, nil, true, true, false, 0, 12345678, 1.5, "", "text", []any{1, nil, map[string]any{"a": nil}})
		}
	}
	return values
}
