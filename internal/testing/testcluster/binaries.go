package testcluster

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/lockedfile"
)

const setupEnvtest = "sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3"

var errNoBinary = errors.New("a control plane binary is missing")

// Versions lists the apiserver versions that tests run on, oldest first. Each handles spec.trafficDistribution
// differently.
func Versions() []string {
	return []string{"1.29.4", "1.30.3", "1.33.4", "1.34.3"}
}

// AllVersions lists an apiserver of each minor version from the oldest of [Versions] to the newest.
func AllVersions() []string {
	return []string{"1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4", "1.34.3"}
}

// findBinary looks in KUBEBUILDER_ASSETS, then in the cache, which micromamba fills, and last asks setup-envtest.
func findBinary(name, version string) (string, error) {
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" && exists(filepath.Join(assets, name)) && hasVersion(assets, version) {
		return filepath.Join(assets, name), nil
	}

	known := AllVersions()
	i := slices.IndexFunc(known, func(v string) bool { return v == version || minor(v) == version })
	if version == "" {
		i = len(known) - 1
	} else if i < 0 {
		return "", fmt.Errorf("version %q is not one of %v", version, known)
	}
	dir, condaPackage := "kubernetes-"+known[i], "kubernetes-server="+known[i]
	if name == "etcd" {
		dir, condaPackage = "etcd", "etcd"
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "topoform", dir)
	if cached := filepath.Join(prefix, "bin", name); exists(cached) {
		return cached, nil
	}

	bin, err := fetch(prefix, condaPackage, minor(known[i]))
	if err == nil && !exists(filepath.Join(bin, name)) {
		err = fmt.Errorf("%s has none", bin)
	}
	if err != nil {
		return "", fmt.Errorf("%w: %s for Kubernetes %s: install micromamba, or set KUBEBUILDER_ASSETS: %w", errNoBinary, name, known[i], err)
	}
	return filepath.Join(bin, name), nil
}

// fetch installs a conda-forge package and returns its bin directory. Concurrent test binaries take turns, and an
// interrupted download is never mistaken for a complete one.
func fetch(prefix, condaPackage, minorVersion string) (bin string, err error) {
	cache := filepath.Dir(prefix)
	if err := os.MkdirAll(cache, 0o750); err != nil {
		return "", err
	}
	unlock, err := lockedfile.MutexAt(filepath.Join(cache, "fetch.lock")).Lock()
	if err != nil {
		return "", err
	}
	defer unlock()

	if _, err := exec.LookPath("micromamba"); err != nil {
		return output("go", "run", setupEnvtest, "use", minorVersion+".x", "--print", "path", "--bin-dir", filepath.Join(cache, "envtest"))
	}
	if !exists(prefix) {
		partial := prefix + ".partial"
		if err := os.RemoveAll(partial); err != nil {
			return "", err
		}
		if _, err := output("micromamba", "create", "--yes", "--quiet", "--prefix", partial, "--channel", "conda-forge", condaPackage); err != nil {
			return "", err
		}
		if err := os.Rename(partial, prefix); err != nil {
			return "", err
		}
	}
	return filepath.Join(prefix, "bin"), nil
}

// hasVersion reports whether the apiserver in a directory has the given minor version. An empty version matches any.
func hasVersion(dir, version string) bool {
	if version == "" {
		return true
	}
	banner, err := output(filepath.Join(dir, "kube-apiserver"), "--version")
	return err == nil && strings.Contains(banner, "v"+minor(version)+".")
}

func minor(version string) string {
	parts := strings.Split(version, ".")
	return strings.Join(parts[:min(2, len(parts))], ".")
}

func output(name string, args ...string) (string, error) {
	var stderr strings.Builder
	command := exec.Command(name, args...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", command, err, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
