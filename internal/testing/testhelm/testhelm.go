// Package testhelm finds the Helm programs that benchmarks and scenarios compare topoform with.
package testhelm

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Find returns the program in HELM3 or HELM4, or else the first helm of that major version in PATH.
func Find(ctx context.Context, major string) (path, version string, err error) {
	candidates := []string{os.Getenv("HELM" + major)}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		candidates = append(candidates, filepath.Join(dir, "helm"+major), filepath.Join(dir, "helm"))
	}
	for _, path := range candidates {
		output, _ := exec.CommandContext(ctx, path, "version", "--template", "{{.Version}}").Output()
		if version, _, _ := strings.Cut(string(output), "+"); strings.HasPrefix(version, "v"+major+".") {
			return path, version, nil
		}
	}
	return "", "", fmt.Errorf("there is no Helm %s in PATH, as helm or helm%[1]s; name one in HELM%[1]s", major)
}
