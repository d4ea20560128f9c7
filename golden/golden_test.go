package golden_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/topoform/topoform/golden"
)

const single = "golden/shop/SingleReplica-1.30.yaml"

// project is a copy of testdata/shop, whose golden files are also the fixture of format 1. The chart has no crds/,
// so the copies need only another header to be what an update writes today.
func project(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/shop")); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	for path := range files(t) {
		replace(t, path, "format 1", "format 2")
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func replace(t *testing.T, path, old, updated string) {
	t.Helper()
	if !strings.Contains(read(t, path), old) {
		t.Fatalf("%s has no %q", path, old)
	}
	write(t, path, strings.ReplaceAll(read(t, path), old, updated))
}

func files(t *testing.T) map[string]string {
	t.Helper()
	found := map[string]string{}
	if err := filepath.WalkDir("golden", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found[filepath.ToSlash(path)] = read(t, path)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return found
}

func expect(t *testing.T, options golden.Options, want string) {
	t.Helper()
	var got strings.Builder
	report, err := golden.Run(t.Context(), "topoform.yaml", options)
	if err == nil {
		err = report.Print(&got, golden.Plain)
	}
	if err != nil {
		t.Fatal(err)
	}
	if d := cmp.Diff(want, got.String()); d != "" {
		t.Error(d)
	}
	if report.Failed() != strings.Contains(want, " differ, ") {
		t.Errorf("Failed() = %t", report.Failed())
	}
}

const allMatch = "Golden files: 4 of 4 match.\n"

var update = golden.Options{Update: true}

func TestFixture(t *testing.T) {
	golden.Test(t, "testdata/shop/topoform.yaml")
}

func TestUpdateWritesTheSameBytesEverywhere(t *testing.T) {
	project(t)
	committed := files(t)
	if err := os.RemoveAll("golden"); err != nil {
		t.Fatal(err)
	}
	if _, err := golden.Run(t.Context(), "topoform.yaml", update); err != nil {
		t.Fatal(err)
	}
	if d := cmp.Diff(committed, files(t)); d != "" {
		t.Error(d)
	}
	for _, secret := range []string{"Hunter2", "Fr0mLookup", "t0ken-in-a-ConfigMap", "PRIVATE KEY"} {
		if strings.Contains(committed[single], secret) {
			t.Errorf("%s shows %s", single, secret)
		}
	}
	if !strings.Contains(committed[single], "region: north") {
		t.Error("lookup did not read the fixture")
	}
}

func TestANewPasswordIsNoDifference(t *testing.T) {
	project(t)
	replace(t, "chart/values.yaml", "Hunter2", "another one")
	expect(t, golden.Options{}, allMatch)
}

func TestEachDifferenceIsShownOnce(t *testing.T) {
	project(t)
	before := files(t)
	replace(t, "chart/templates/shop.yaml", "workers 4", "workers 8")
	replace(t, "chart/templates/shop.yaml", "image: shop:1", "image: shop:2")
	replace(t, "values.yaml.gotmpl", ".Topology.workers.replicas", "2")
	expect(t, golden.Options{}, `restarts: Deployment/shop (shop: all 4 cases): its pod template changes: image of shop

~ change ConfigMap/shop in default (shop: all 4 cases)
    ~ data["shop.conf"]:
        listen 80
    -   workers 4
    +   workers 8
        database password=***
~ change Deployment/shop (shop: all 4 cases)
    ~ spec.template.spec.containers[name=shop].image: shop:1 → shop:2
~ change Deployment/shop (shop: SingleReplica-1.30, SingleReplica-1.34)
    ~ spec.replicas: 1 → 2
Golden files: 4 of 4 differ, 0 missing, 0 stale.
`)
	if d := cmp.Diff(before, files(t)); d != "" {
		t.Errorf("a comparison wrote: %s", d)
	}
}

func TestOneFileAmongCasesWithTheSameRender(t *testing.T) {
	project(t)
	replace(t, "values.yaml.gotmpl", ".Topology.workers.replicas", "1")
	expect(t, golden.Options{}, `~ change Deployment/shop (shop: HighlyAvailable-1.30, HighlyAvailable-1.34)
    ~ spec.replicas: 2 → 1
Golden files: 2 of 4 differ, 0 missing, 0 stale.
`)
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	for name, save := range map[string]func(string) string{
		"CRLF": func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"BOM":  func(s string) string { return "\ufeff" + s },
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(s, "\n", "\r\n"))
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			project(t)
			write(t, single, save(read(t, single)))
			expect(t, golden.Options{}, allMatch)
			expect(t, update, "Golden files: 0 written, 4 unchanged, 0 removed.\n")
			replace(t, "topoform.yaml", "1.30, ", "")
			expect(t, golden.Options{}, "stale: golden/shop/HighlyAvailable-1.30.yaml\nstale: "+single+"\nGolden files: 0 of 2 differ, 0 missing, 2 stale.\n")
		})
	}
}

func TestLayoutIsNoDifference(t *testing.T) {
	project(t)
	replace(t, single, "apiVersion: apps/v1\nkind: Deployment\n", "kind: 'Deployment' # a note\n\"apiVersion\": apps/v1\n")
	replace(t, single, "# topoform golden", "#")
	expect(t, golden.Options{}, allMatch)
}

func TestUpdateRemovesOnlyItsOwnFiles(t *testing.T) {
	project(t)
	write(t, "golden/shop/notes.yaml", "mine: true\n")
	write(t, "golden/shop/my-copy.yaml", read(t, single))
	write(t, "other.yaml", strings.Replace(read(t, "topoform.yaml"), "name: shop", "name: other", 1))
	if _, err := golden.Run(t.Context(), "other.yaml", update); err != nil {
		t.Fatal(err)
	}
	want := files(t)
	replace(t, "topoform.yaml", "[SingleReplica, HighlyAvailable]", "[SingleReplica]")
	expect(t, update, "removed: golden/shop/HighlyAvailable-1.30.yaml\nremoved: golden/shop/HighlyAvailable-1.34.yaml\nGolden files: 0 written, 2 unchanged, 2 removed.\n")
	maps.DeleteFunc(want, func(path, _ string) bool { return strings.HasPrefix(path, "golden/shop/Highly") })
	if d := cmp.Diff(want, files(t)); d != "" {
		t.Error(d)
	}
}

func TestMistakesAreNamedAndNothingIsWritten(t *testing.T) {
	for want, edit := range map[string][3]string{
		"no case has /data/tokn in ConfigMap/*":  {"topoform.yaml", "/data/token", "/data/tokn"},
		"must be a JSON pointer":                 {"topoform.yaml", "/data/token", "data.token"},
		"cannot hold cluster":                    {"topoform.yaml", "HighlyAvailable", "cluster"},
		"share the file SingleReplica-1.30.yaml": {"topoform.yaml", "HighlyAvailable", "singlereplica"},
		"release shop on HighlyAvailable-1.30":   {"values.yaml.gotmpl", "replicas: ", `{{ if .Topology.workers.pdb }}{{ fail "no" }}{{ end }}changed: `},
		"newer topoform":                         {single, "format 2", "format 3"},
		"belongs to values.yaml.gotmpl":          {single, "../topoform.yaml", "../values.yaml.gotmpl"},
	} {
		t.Run(want, func(t *testing.T) {
			project(t)
			replace(t, "chart/templates/shop.yaml", "shop:1", "shop:2")
			replace(t, edit[0], edit[1], edit[2])
			before := files(t)
			if _, err := golden.Run(t.Context(), "topoform.yaml", update); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
			if d := cmp.Diff(before, files(t)); d != "" {
				t.Error(d)
			}
		})
	}
}

type recorder struct {
	*testing.T

	failures []string
}

func (r *recorder) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

func TestTheHelperFailsOnAMissingFileUntilItUpdates(t *testing.T) {
	project(t)
	if err := os.Remove(single); err != nil {
		t.Fatal(err)
	}
	t.Setenv(golden.UpdateVariable, "")
	r := &recorder{T: t}
	golden.Test(r, "topoform.yaml")
	if !slices.ContainsFunc(r.failures, func(s string) bool { return strings.Contains(s, "missing: "+single) }) {
		t.Errorf("got %q", r.failures)
	}
	t.Setenv(golden.UpdateVariable, "1")
	golden.Test(t, "topoform.yaml")
	expect(t, golden.Options{}, allMatch)
}
