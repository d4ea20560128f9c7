package release

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/topoform/topoform/manifest"
)

// walked is a release that a walk takes through its life.
type walked interface {
	apply(chart fs.FS, regenerate manifest.Targets) error
	// kill starts an apply that dies at a random point.
	kill(chart fs.FS, random *rand.Rand)
	// rollBack goes to a random revision, and reports whether there is one.
	rollBack(random *rand.Rand) (bool, error)
	// uninstall deletes the release, whose claim is kept.
	uninstall() error
	loseSecrets()
	// secrets returns the data of the chart's live Secrets by their names.
	secrets() map[string]map[string][]byte
}

func sortedKeys[V any](byKey map[string]V) []string { return slices.Sorted(maps.Keys(byKey)) }

// walk edits a chart at random, and checks each step against what was live before it.
type walk struct {
	*testing.T
	release walked
	chart   *walkChart
	story   []string

	// owed holds the passwords that their places must have if they are rendered next.
	owed map[string]string
	// firstPlace holds where each password was first seen.
	firstPlace map[string]string
}

func takeWalk(t *testing.T, release walked, seed uint64, steps int) {
	w := &walk{T: t, release: release, chart: newWalkChart(rand.New(rand.NewPCG(seed, 13))), firstPlace: map[string]string{}}
	w.did("install", release.apply(w.chart.files(), nil))
	w.check()
	for range steps {
		w.step()
	}
}

func (w *walk) step() {
	switch action := w.chart.IntN(12); action {
	case 0, 1:
		if done, err := w.release.rollBack(w.chart.Rand); done {
			w.did("roll back", err)
			w.check()
		}
	case 2:
		w.edit()
		w.release.kill(w.chart.files(), w.chart.Rand)
		w.did("be killed", nil)
		w.wantOwed(passwordsIn(w.release.secrets()))
	case 3:
		w.did("delete", w.release.uninstall())
		w.editAndApply()
	case 4:
		w.release.loseSecrets()
		w.did("lose the Secrets", nil)
		w.editAndApply()
	case 5:
		w.regenerate()
	case 6:
		w.renameAll()
	default:
		w.editAndApply()
	}
}

func (w *walk) edit() {
	for range 1 + w.chart.IntN(3) {
		w.did(w.chart.edit(), nil)
	}
}

func (w *walk) editAndApply() {
	w.edit()
	w.did("apply", w.release.apply(w.chart.files(), nil))
	w.check()
}

func (w *walk) regenerate() {
	w.editAndApply()
	names := sortedKeys(w.release.secrets())
	if len(names) == 0 {
		return
	}
	name := oneOf(w.chart.Rand, names)
	w.did("regenerate "+name, w.release.apply(w.chart.files(), manifest.Targets{manifest.Target("Secret/" + name)}))
	for place, password := range passwordsIn(w.release.secrets()) {
		if secret, _, _ := strings.Cut(place, "/"); strings.TrimSuffix(secret, "-copy") == strings.TrimSuffix(name, "-copy") {
			if w.firstPlace[password] != "" {
				w.fail("%s was not regenerated", place)
			}
			delete(w.owed, place)
		}
	}
	w.check()
}

// renameAll changes nothing but the names, so that each draw is the same under a new one.
func (w *walk) renameAll() {
	w.editAndApply()
	old, owed := w.chart.prefix, map[string]string{}
	w.chart.prefix = w.chart.newName("p") + "-"
	for place, password := range w.owed {
		owed[w.chart.prefix+strings.TrimPrefix(place, old)] = password
	}
	w.owed = owed
	w.did("rename every object and apply", w.release.apply(w.chart.files(), nil))
	w.check()
}

var userInPlace = regexp.MustCompile(`\bu\d+\b`)

// check holds after any apply or rollback that has finished.
func (w *walk) check() {
	live := passwordsIn(w.release.secrets())
	w.wantOwed(live)
	placeOf := map[string]string{}
	for _, place := range sortedKeys(live) {
		password := live[place]
		isCopy := strings.Contains(place, "-copy/")
		if isCopy && password != live[strings.Replace(place, "-copy/url", "/password", 1)] {
			w.fail("%s is no copy", place)
		}
		if other := placeOf[password]; !isCopy && other != "" {
			w.fail("%s and %s share a password", other, place)
		} else if !isCopy {
			placeOf[password] = place
		}

		first := w.firstPlace[password]
		if first == "" {
			w.firstPlace[password] = place
		} else if user := userInPlace.FindString(place); user != userInPlace.FindString(first) && strings.Count(place, "/") == 1 {
			w.fail("%s has the password of %s", place, first)
		}
	}
	w.owed = live
}

// wantOwed also takes on the passwords that have become live, since someone may have read them.
func (w *walk) wantOwed(live map[string]string) {
	if w.owed == nil {
		w.owed = map[string]string{}
	}
	for place, password := range live {
		if owed, isOwed := w.owed[place]; isOwed && owed != password {
			w.fail("%s has changed", place)
		}
		w.owed[place] = password
	}
}

func (w *walk) did(what string, err error) {
	w.story = append(w.story, what)
	if err != nil {
		w.fail("%v", err)
	}
}

func (w *walk) fail(format string, args ...any) {
	w.Helper()
	var chart strings.Builder
	for _, d := range w.chart.documents {
		fmt.Fprintf(&chart, "\n  %+v", *d)
	}
	w.Fatalf("%s\nafter:\n  %s\nof the chart:%s", fmt.Sprintf(format, args...), strings.Join(w.story, "\n  "), &chart)
}

func TestNoWalkSwapsOrLosesAPassword(t *testing.T) {
	walks := uint64(1000)
	if os.Getenv("TOPOFORM_SLOW") != "" {
		walks = 10_000
	}
	for seed := range walks {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			takeWalk(t, &offlineRelease{T: t, live: map[string]*manifest.Object{}}, seed, 6)
		})
	}
}

func TestNoWalkOnAnApiserverSwapsOrLosesAPassword(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			takeWalk(t, liveRelease{newFixture(t)}, seed, 15)
		})
	}
}
