package testcluster

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Program is [FindProgram] for a test. If the program cannot be found the test skips, or fails when CI is set.
func Program(t testing.TB, condaPackage, name string) string {
	t.Helper()
	path, err := FindProgram(condaPackage, name)
	if err != nil && os.Getenv("CI") == "" {
		t.Skipf("%s is missing: %v", name, err)
	} else if err != nil {
		t.Fatal(err)
	}
	return path
}

// FindProgram returns the path of a program from a conda-forge package, which micromamba fetches into the cache.
func FindProgram(condaPackage, name string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "topoform", condaPackage)
	path := filepath.Join(prefix, "bin", name)
	if exists(path) {
		return path, nil
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		return "", err
	}
	if _, err := fetch(prefix, condaPackage, ""); err != nil {
		return "", err
	}
	return path, nil
}
