package render

import (
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/topoform/topoform/internal/yamlvalue"
	"github.com/topoform/topoform/render/internal/tree"
)

// typosPerFile is how many of a file's keys are misspelt, one at a time.
const typosPerFile = 5

// valuesTrial renders one chart with variations of its values.
type valuesTrial struct {
	*testing.T
	chart *Chart
}

func (v valuesTrial) input(given map[string]any) Input {
	values, err := ReadValues(ValueSources{Layers: []Layer{{Inline: given}}})
	must(v, err)
	return Input{Name: "app", Chart: v.chart, Values: values, Environment: Environment{KubeVersion: testKubeVersion, Repeatable: true}}
}

func (v valuesTrial) render(given map[string]any) (string, bool) {
	out, err := Render(v.Context(), v.input(given))
	if err != nil {
		return "", false
	}
	return printed(v, out) + out.Notes, true
}

func (v valuesTrial) unused(given map[string]any) (paths [][]string) {
	reads := mustTrace(v, v.input(given))
	for _, unused := range reads.usage.Unused(reads.tree) {
		paths = append(paths, unused.Path)
	}
	return paths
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

// A typo counts if the render is the same without it. Any other is in plain sight: the chart refuses it, or prints it.
func TestCorpusUnusedValues(t *testing.T) {
	var files, findings, confirmed, seeded, silent, found, suggested int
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
			for _, path := range trial.unused(given) {
				findings++
				if got, _ := trial.render(renamed(given, path, "")); got == want {
					confirmed++
				} else {
					t.Errorf("%s is reported, but the render changes without it", strings.Join(path, "."))
				}
			}

			random := rand.New(rand.NewPCG(uint64(len(data)), 0))
			paths := slices.DeleteFunc(keyPaths(given, nil), func(path []string) bool { return len(path[len(path)-1]) < 3 })
			random.Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })
			for _, path := range paths[:min(typosPerFile, len(paths))] {
				seeded++
				typo := append(slices.Clone(path[:len(path)-1]), misspelt(path[len(path)-1], random))
				mistyped := renamed(given, path, typo[len(typo)-1])
				with, renders := trial.render(mistyped)
				if !renders {
					continue
				}
				without, _ := trial.render(renamed(given, path, ""))
				reads := mustTrace(t, trial.input(mistyped))
				var isFound, isNamed, isSuggested bool
				for _, unused := range reads.usage.Unused(reads.tree) {
					shared := min(len(unused.Path), len(typo))
					if slices.Equal(unused.Path[:shared], typo[:shared]) {
						isFound, isNamed = true, shared == len(typo)
						isSuggested = len(unused.Nearest) >= len(path) && slices.Equal(unused.Nearest[:len(path)], path)
					}
				}
				switch {
				case with != without && isNamed:
					t.Errorf("%s is reported, but the render changes without it", strings.Join(typo, "."))
				case with != without:
				case !isFound:
					silent++
					t.Logf("the typo %s is not found", strings.Join(typo, "."))
				case isSuggested:
					silent, found, suggested = silent+1, found+1, suggested+1
				default:
					silent, found = silent+1, found+1
				}
			}
		})
	}
	t.Logf("%d files: %d of %d findings confirmed; %d typos seeded, %d of them silent, %d found, %d with the right key",
		files, confirmed, findings, seeded, silent, found, suggested)
	if found == 0 || found*100 < silent*95 {
		t.Error("under 95% of the silent typos are found")
	}
}
