package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/manifest"
)

func TestApplyFlagsAddToAReleaseFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "topoform.yaml")
	const file = "releases: [{name: a, namespace: b, chart: c, test: true, noWait: [Job/a], healthCheckExprs: [{apiVersion: v1, kind: Secret, current: has(data.key)}]}]"
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd, g := &cobra.Command{}, &globals{}
	g.register(cmd)
	flags := addReleaseFlags(cmd, g).withApplyFlags()
	if err := cmd.ParseFlags([]string{"-c", path, "--no-wait", "Job/b", "--skip-crds", "--test=false"}); err != nil {
		t.Fatal(err)
	}
	specs, err := flags.specs(nil)
	if err != nil {
		t.Fatal(err)
	}
	if spec := specs[0]; !slices.Equal(spec.NoWait, manifest.Targets{"Job/a", "Job/b"}) || !spec.SkipCRDs || spec.Test || len(spec.HealthCheckExprs) != 1 {
		t.Errorf("got %+v", spec)
	}
}
