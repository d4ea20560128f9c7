package render

import (
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/topoform/topoform/internal/base/yamlvalue"
	"github.com/topoform/topoform/render/internal/tree"
	"github.com/topoform/topoform/render/internal/values"
)

// typosPerFile is how many of a file's keys are misspelt, one at a time.
const typosPerFile = 5

// valuesTrial renders one chart with variations of its values.
type valuesTrial struct {
	*testing.T
	chart *Chart
}

func (v valuesTrial) input(given map[string]any) Input {
	read, err := ReadValues(ValueSources{Layers: []Layer{{Inline: given}}})
	must(v, err)
	return Input{Name: "app", Chart: v.chart, Values: read, Environment: Environment{KubeVersion: testKubeVersion, Repeatable: true}}
}

func (v valuesTrial) render(given map[string]any) (string, bool) {
	out, err := Render(v.Context(), v.input(given))
	if err != nil {
		return "", false
	}
	return printed(v, out) + out.Notes, true
}

func (v valuesTrial) unused(given map[string]any) []values.Unused {
	reads := mustTrace(v, v.input(given))
	return reads.usage.Unused(reads.tree)
}

// confirm reports whether a finding holds: what was rendered from given is the same without that value.
func (v valuesTrial) confirm(given map[string]any, rendered string, unused values.Unused) bool {
	got, _ := v.render(renamed(given, unused.Path, ""))
	if got != rendered {
		v.Errorf("%s is reported, but the render changes without it", strings.Join(unused.Path, "."))
	}
	return got == rendered
}

// typoCounts are those of seeded typos. One is silent if the render is the same without it. Any other is in plain
// sight: the chart refuses it, or prints it.
type typoCounts struct{ seeded, silent, found, suggested int }

// tryTypo misspells the key at a path.
func (v valuesTrial) tryTypo(given map[string]any, path []string, name string, counts *typoCounts) {
	counts.seeded++
	mistyped := renamed(given, path, name)
	rendered, renders := v.render(mistyped)
	if !renders {
		return
	}
	typo := append(slices.Clone(path[:len(path)-1]), name)
	// A finding goes on through maps that have one key.
	for only, _ := tree.At(mistyped, typo).(map[string]any); len(only) == 1; only, _ = tree.At(mistyped, typo).(map[string]any) {
		typo = slices.AppendSeq(typo, maps.Keys(only))
	}
	findings := v.unused(mistyped)
	i := slices.IndexFunc(findings, func(unused values.Unused) bool { return slices.Equal(unused.Path, typo) })
	if i >= 0 {
		v.confirm(mistyped, rendered, findings[i])
	}
	if without, _ := v.render(renamed(given, path, "")); without != rendered {
		return
	}
	counts.silent++
	if i < 0 {
		v.Logf("the typo %s is not found", strings.Join(typo, "."))
		return
	}
	counts.found++
	if nearest := findings[i].Nearest; len(nearest) >= len(path) && slices.Equal(nearest[:len(path)], path) {
		counts.suggested++
	}
}

// renamed returns a copy with the key at a path under another name, or without it for the name "".
func renamed(given map[string]any, path []string, name string) map[string]any {
	copied := tree.Copy(given)
	parent, key := tree.At(copied, path[:len(path)-1]).(map[string]any), path[len(path)-1]
	if name != "" {
		parent[name] = parent[key]
	}
	delete(parent, key)
	return copied
}

func keyPaths(value any, path []string) (paths [][]string) {
	entries, _ := value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		below := append(slices.Clip(path), key)
		paths = append(append(paths, below), keyPaths(entries[key], below)...)
	}
	items, _ := value.([]any)
	for i, item := range items {
		paths = append(paths, keyPaths(item, append(slices.Clip(path), strconv.Itoa(i)))...)
	}
	return paths
}

// misspelt drops a letter, doubles one, or swaps two.
func misspelt(key string, random *rand.Rand) string {
	i := random.IntN(len(key) - 1)
	if kind := random.IntN(3); kind == 0 {
		return key[:i] + key[i+1:]
	} else if kind == 1 && key[i] != key[i+1] {
		return key[:i] + key[i+1:i+2] + key[i:i+1] + key[i+2:]
	}
	return key[:i+1] + key[i:]
}

func TestCorpusUnusedValues(t *testing.T) {
	var (
		files, findings, confirmed int
		typos                      typoCounts
	)
	for _, c := range corpusCases(t) {
		data, err := os.ReadFile(c.values)
		given, _ := yamlvalue.Map(data, yamlvalue.Floats)
		if err != nil || len(given) == 0 {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			chart, err := Load(t.Context(), Source{Chart: c.chart})
			if err != nil {
				t.Skip(err)
			}
			trial := valuesTrial{t, chart}
			want, renders := trial.render(given)
			if !renders {
				t.Skip("it does not render")
			}
			files++
			for _, unused := range trial.unused(given) {
				findings++
				if trial.confirm(given, want, unused) {
					confirmed++
				}
			}

			random := rand.New(rand.NewPCG(uint64(len(data)), 0))
			paths := slices.DeleteFunc(keyPaths(given, nil), func(path []string) bool { return len(path[len(path)-1]) < 3 })
			random.Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })
			for _, path := range paths[:min(typosPerFile, len(paths))] {
				trial.tryTypo(given, path, misspelt(path[len(path)-1], random), &typos)
			}
		})
	}
	t.Logf("%d files: %d of %d findings confirmed; typos: %+v", files, confirmed, findings, typos)
	if typos.found == 0 || typos.found*100 < typos.silent*95 {
		t.Error("under 95% of the silent typos are found")
	}
}
