package adapt_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/internal/feature/adapt"
	"github.com/topoform/topoform/release"
)

func TestAReleaseFileKeepsTheUsersText(t *testing.T) {
	given := []string{"a=b\u0085c", "a=b\x7fc", "a=b\u0090\uffffc", "a=b\u2028c", "a=b\n  c: #d \n\n", "a={{ b }}", "a=\U0001F600"}
	dir := t.TempDir()
	text, err := (&adapt.Result{}).ReleaseFile(release.Spec{Name: "web", Chart: "builtin:service", SetLiteral: given}, dir)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(dir, "topoform.yaml")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := release.LoadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(given, file.Releases[0].SetLiteral); diff != "" {
		t.Errorf("%s\n%s", diff, text)
	}
}
