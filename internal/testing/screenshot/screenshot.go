// Package screenshot makes the README's picture of a terminal. It runs topoform on the small project in ./project
// against a real control plane, and draws the commands and their output as an SVG.
//
// `make screenshot` writes the picture, and a test in cmd/topoform fails when it is out of date.
package screenshot

import (
	"context"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/topoform/topoform/internal/testing/testcluster"
)

//go:embed project
var project embed.FS

// Take returns the picture. The topoform binary must be in binDir, and the cluster must be new and have no nodes.
func Take(ctx context.Context, cluster *testcluster.Cluster, binDir string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "topoform-screenshot-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, project); err != nil {
		return nil, err
	}
	// Nothing else is inherited, so that no variable of the user's can point topoform at another cluster.
	env := []string{
		"PATH=" + binDir + string(os.PathListSeparator) + os.Getenv("PATH"),
		"HOME=" + dir, "KUBECONFIG=" + cluster.Kubeconfig, "CLICOLOR_FORCE=1",
	}

	var screen strings.Builder
	for _, step := range []struct {
		newZones         []string
		comment, command string
		exitStatus       int
	}{
		{comment: "The chart's values follow the cluster's topology.", command: "cat web.yaml.gotmpl"},
		{newZones: []string{"a"}, comment: "The cluster has one node.", command: "topoform apply -c topoform.yaml"},
		{newZones: []string{"b", "c"}, comment: "It grows to three zones. No file has changed.", command: "topoform diff -c topoform.yaml", exitStatus: 1},
	} {
		for _, zone := range step.newZones {
			if _, err := cluster.CreateNode(ctx, "node-"+zone, testcluster.ControlPlane, testcluster.Zone+zone); err != nil {
				return nil, err
			}
		}
		shell := exec.CommandContext(ctx, "sh", "-c", step.command)
		shell.Dir = filepath.Join(dir, "project")
		shell.Env = env
		output, err := shell.CombinedOutput()
		if status := shell.ProcessState.ExitCode(); status != step.exitStatus {
			return nil, fmt.Errorf("%s: exit status %d, want %d (%v)\n%s", step.command, status, step.exitStatus, err, output) //nolint:errorlint // It may be nil.
		}
		fmt.Fprintf(&screen, "\x1b[1;34m$\x1b[0m \x1b[1m%s\x1b[0m  \x1b[2m# %s\x1b[0m\n%s\n", step.command, step.comment, output)
	}
	return drawTerminal(strings.TrimSpace(screen.String()))
}
