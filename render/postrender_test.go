package render

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/topoform/topoform/manifest"
)

// loggedFilter is a post-renderer that runs a shell filter, and keeps all that it is given.
type loggedFilter struct {
	PostRenderer

	t   *testing.T
	log string
}

func newLoggedFilter(t *testing.T, filter string) loggedFilter {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip(err)
	}
	log := filepath.Join(t.TempDir(), "log")
	return loggedFilter{PostRenderer{"sh", []string{"-c", `echo RUN >> "$0"; tee -a "$0" | ` + filter, log}}, t, log}
}

// inputs returns what each run since the last call was given.
func (f loggedFilter) inputs() []string {
	logged, err := os.ReadFile(f.log)
	must(f.t, err)
	must(f.t, os.Remove(f.log))
	return strings.Split(string(logged), "RUN\n")[1:]
}

func passwordIn(name string) string { return secret(name, "password: {{ randAlphaNum 16 }}") }

func TestAPostRendererSeesOnlyTheFinalRender(t *testing.T) {
	program, release := newLoggedFilter(t, "cat"), newInstallation(t)
	hashed := secret("hashed", "sum: {{ uuidv4 | sha256sum }}x", "other: {{ uuidv4 | sha1sum }}x")
	lookedUp := `{{ $live := lookup "v1" "Secret" .Release.Namespace "kept" }}` +
		secret("kept", `password: {{ if $live }}{{ b64dec $live.data.password }}{{ else }}{{ randAlphaNum 16 }}{{ end }}`)
	step := func(name, template string, env Environment) {
		release.apply(Input{Chart: oneTemplate(t, template), PostRenderer: program.PostRenderer, Environment: env})
		inputs := program.inputs()
		if len(inputs) != 1 {
			t.Fatalf("%s: it ran %d times", name, len(inputs))
		}
		for key, value := range release.secrets() {
			if !strings.Contains(inputs[0], value) {
				t.Errorf("%s: it was not given %s", name, key)
			}
		}
	}
	step("install", passwordIn("a")+passwordIn("b")+hashed, Environment{})
	installed := release.secrets()
	step("no change", passwordIn("a")+passwordIn("b")+hashed, Environment{})
	step("another order", passwordIn("b")+passwordIn("a")+hashed, Environment{})
	if got := release.secrets(); !maps.Equal(got, installed) {
		t.Errorf("%v became %v", installed, got)
	}
	step("regenerate", passwordIn("b")+passwordIn("a")+hashed, Environment{Regenerate: manifest.Targets{"Secret/a"}})
	step("a lookup that finds nothing", passwordIn("b")+passwordIn("a")+hashed+lookedUp, Environment{})
	step("a lookup that finds its Secret", passwordIn("b")+passwordIn("a")+hashed+lookedUp, Environment{})
}

// placeChanges are filters, each with the name and key that it gives the password of the Secret db.
var placeChanges = map[string]struct{ filter, db string }{
	"a prefix":          {`sed 's/name: /name: prod-/'`, "prod-db/password"},
	"swapped names":     {`sed 's/name: db/name: x/; s/name: cache/name: db/; s/name: x/name: cache/'`, "cache/password"},
	"a new name":        {`sed 's/name: db/name: one/; s/name: cache/name: two/'`, "one/password"},
	"another namespace": {`awk '{ print } /^  name: / { print "  namespace: other" }'`, "db/password"},
	"another key":       {`sed 's/name: /name: prod-/; s/password:/secret:/'`, "prod-db/secret"},
	"an edit":           {`sed 's/name: /name: prod-/; s/password: /password: user:/'`, "prod-db/password"},
}

func TestAPostRendererMovesNoValue(t *testing.T) {
	for name, c := range placeChanges {
		t.Run(name, func(t *testing.T) {
			program, release := newLoggedFilter(t, c.filter), newInstallation(t)
			apply := func(template string, env Environment) map[string]string {
				release.apply(Input{Chart: oneTemplate(t, template), PostRenderer: program.PostRenderer, Environment: env})
				return release.secrets()
			}
			same := func(step string, got, want map[string]string) {
				if !maps.Equal(got, want) {
					t.Fatalf("%s: %v became %v", step, want, got)
				}
			}
			inOrder, reversed := passwordIn("cache")+passwordIn("db"), passwordIn("db")+passwordIn("cache")
			installed := apply(inOrder, Environment{})
			earlier := Rendered{Objects: release.rendered(), Generated: release.generated}
			if runs := len(program.inputs()); runs != 1 || installed[c.db] == "" {
				t.Fatalf("%d runs give %v", runs, installed)
			}
			same("no change", apply(inOrder, Environment{}), installed)

			// With no live Secret to go by, only the record's places can tell.
			clear(release.objects)
			same("another order", apply(reversed, Environment{}), installed)

			release.generated = Generated{}
			same("adoption", apply(inOrder, Environment{LiveValues: Adopting}), installed)

			object, _, _ := strings.Cut(c.db, "/")
			regenerated := apply(inOrder, Environment{Regenerate: manifest.Targets{manifest.Target("Secret/" + object)}})
			if regenerated[c.db] == installed[c.db] || len(release.out.Warnings) > 0 {
				t.Errorf("regenerating gives %v, and warns %q", regenerated, release.out.Warnings)
			}
			installed[c.db] = regenerated[c.db]
			same("regenerate", regenerated, installed)

			release.rollBackTo(earlier)
			same("rollback", release.secrets(), installed)
		})
	}
}

func TestAPostRendererThatScramblesAValueMovesNone(t *testing.T) {
	program, release := newLoggedFilter(t, `sed '/^  password: /{ y/0123456789/1234567890/; s/: /: sealed-/; }'`), newInstallation(t)
	pin := func(name string) string { return secret(name, "password: {{ randNumeric 16 }}") }
	release.apply(Input{Chart: oneTemplate(t, pin("a")+pin("b")), PostRenderer: program.PostRenderer})
	installed := release.secrets()
	release.apply(Input{Chart: oneTemplate(t, pin("b")+pin("a")), PostRenderer: program.PostRenderer})
	if got := release.secrets(); !maps.Equal(got, installed) || got["a/password"] == got["b/password"] {
		t.Errorf("%v became %v", installed, got)
	}
}

// The record was written when the post-renderer still ran on every probe.
func TestARecordOfPostRenderedPlacesStillHolds(t *testing.T) {
	record, err := os.ReadFile(filepath.Join("testdata", "post-rendered.json"))
	must(t, err)
	program, release := newLoggedFilter(t, placeChanges["a prefix"].filter), newInstallation(t)
	must(t, json.Unmarshal(record, &release.generated))
	stored := release.generated
	template := passwordIn("cache") + passwordIn("db") + secret("hashed", "sum: {{ uuidv4 | sha256sum }}x")
	release.apply(Input{Chart: oneTemplate(t, template), PostRenderer: program.PostRenderer})
	installed := release.secrets()
	if !release.generated.Equal(stored) || !slices.Contains(stored.Secrets(), installed["prod-db/password"]) {
		t.Errorf("the record %v became %v", stored, release.generated)
	}

	release = newInstallation(t)
	release.generated = stored
	template = passwordIn("db") + passwordIn("cache") + secret("hashed", "sum: {{ uuidv4 | sha256sum }}x")
	release.apply(Input{Chart: oneTemplate(t, template), PostRenderer: program.PostRenderer})
	if got := release.secrets(); !maps.Equal(got, installed) {
		t.Errorf("%v became %v", installed, got)
	}
}
