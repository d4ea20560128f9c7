package helmimport

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/internal/format/helmrelease"
)

func TestLargeIntegersMoveToSet(t *testing.T) {
	const public = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {a: 3, b: 2e+06, c: 2000000, d: 1000000.5, e: 9007199254740993}\n"
	const secret = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: a}\ndata: {pin: MTIzNDU2Nzg=}\n"
	for rendered, want := range map[string]struct {
		set     []string
		values  string
		private bool
	}{
		public: {[]string{`limits[0].example\.com/bytes=9007199254740993`}, "pin: 12345678\n", false},
		secret: {[]string{"pin=12345678"}, "", true},
	} {
		releases := stored(t, "web", "templates/a.yaml")
		releases[0].Manifest, releases[0].Values = rendered, map[string]any{
			"small": json.Number("3"), "fromFile": json.Number("2000000"), "fraction": json.Number("1000000.5"), "pin": json.Number("12345678"),
			"limits": []any{map[string]any{"example.com/bytes": json.Number("9007199254740993")}},
		}
		imported, err := New(t.Context(), releases, "")
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want.set, imported.Entries[0].Set); diff != "" {
			t.Error(diff)
		}
		if values := string(imported.files["releases/shop/web/values.yaml"]); !strings.HasSuffix(values, "\n"+want.values+"small: 3\n") || strings.Contains(values, "pin") != (want.values != "") {
			t.Errorf("the values file has:\n%s", values)
		}
		if imported.releaseFileHasSecret != want.private {
			t.Errorf("the release file is private: %t", imported.releaseFileHasSecret)
		}
	}
}

func TestAForkIsNotTakenForItsOriginal(t *testing.T) {
	copied := map[string][]byte{"Chart.yaml": nil, "values.yaml": []byte("a: 1\n"), "templates/a.yaml": []byte("a")}
	for name, c := range map[string]struct {
		files fstest.MapFS
		same  bool
	}{
		"the same":         {fstest.MapFS{"web/values.yaml": {Data: []byte("a: 1 # one")}, "web/templates/a.yaml": {Data: []byte("a")}}, true},
		"other values":     {fstest.MapFS{"web/values.yaml": {Data: []byte("a: 2")}, "web/templates/a.yaml": {Data: []byte("a")}}, false},
		"another template": {fstest.MapFS{"web/values.yaml": {Data: []byte("a: 1")}, "web/templates/a.yaml": {Data: []byte("b")}}, false},
		"one more": {fstest.MapFS{
			"web/values.yaml": {Data: []byte("a: 1")}, "web/templates/a.yaml": {Data: []byte("a")}, "web/templates/b.yaml": {},
		}, false},
	} {
		var archive bytes.Buffer
		zipped := gzip.NewWriter(&archive)
		entries := tar.NewWriter(zipped)
		if err := errors.Join(entries.AddFS(c.files), entries.Close(), zipped.Close()); err != nil {
			t.Fatal(err)
		}
		if got := archiveMatches(archive.Bytes(), copied, true); got != c.same {
			t.Errorf("%s: holds is %t", name, got)
		}
	}
}

func stored(t *testing.T, name, template string) []*helmrelease.Release {
	t.Helper()
	t.Setenv("HELM_REPOSITORY_CONFIG", filepath.Join(t.TempDir(), "none.yaml"))
	release := &helmrelease.Release{Name: name, Namespace: "shop", Status: helmrelease.Deployed, Values: map[string]any{"a": "b"}}
	chart := `{"metadata": {"name": "web", "version": "1.0.0"}, "templates": [{"name": "` + template + `"}]}`
	if err := json.Unmarshal([]byte(chart), &release.Chart); err != nil {
		t.Fatal(err)
	}
	return []*helmrelease.Release{release}
}

func TestARecordCannotChooseWhereFilesGo(t *testing.T) {
	for want, releases := range map[string][]*helmrelease.Release{
		"is not a release name":     stored(t, "..", "templates/a.yaml"),
		"has a file outside itself": stored(t, "web", "../../a.yaml"),
	} {
		if _, err := New(t.Context(), releases, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAFailedWriteLeavesNoFile(t *testing.T) {
	// Chart.yaml is written first, and is then in the way of this template's directory.
	imported, err := New(t.Context(), stored(t, "web", "Chart.yaml/a.yaml"), "")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := imported.Write(dir); err == nil {
		t.Fatal("the write succeeded")
	}
	if left, err := os.ReadDir(filepath.Join(dir, "releases/shop/web/chart")); err != nil || len(left) > 0 {
		t.Errorf("left %v, %v", left, err)
	}
}
