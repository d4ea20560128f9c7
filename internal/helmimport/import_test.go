package helmimport

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/internal/helmrelease"
)

func TestIntegerAssignments(t *testing.T) {
	values := map[string]any{
		"small": 3.0, "fromFile": 2e6, "fraction": 1000000.5, "pin": 12345678.0,
		"limits": []any{map[string]any{"example.com/bytes": 1073741824.0}},
	}
	manifest := "---\nkind: ConfigMap\ndata: {a: 3, b: 2e+06, c: 2000000, d: 1000000.5, e: 1073741824}\n---\nkind: Secret\nstringData: {pin: 12345678}\n"
	if diff := cmp.Diff([]string{`limits[0].example\.com/bytes=1073741824`}, integerAssignments(values, manifest)); diff != "" {
		t.Error(diff)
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
	// Chart.yaml is written first, and is then in the way of this template's folder.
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
