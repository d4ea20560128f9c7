package testcluster

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Program returns the path of a program from one of conda-forge's packages, which micromamba fetches into the
// cache. Without it the test skips, or fails if CI is set.
func Program(t testing.TB, condaPackage, name string) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	prefix := filepath.Join(cache, "topoform", condaPackage)
	path := filepath.Join(prefix, "bin", name)
	if exists(path) {
		return path
	}
	if _, err = exec.LookPath("micromamba"); err == nil {
		_, err = fetch(prefix, condaPackage, "")
	}
	if err != nil && os.Getenv("CI") == "" {
		t.Skipf("%s is missing: %v", name, err)
	} else if err != nil {
		t.Fatal(err)
	}
	return path
}
