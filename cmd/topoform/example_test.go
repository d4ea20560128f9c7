package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TestTheFleetExampleHoldsWhatItsJobChecks runs the commands of its README on a copy, and expects no file to change.
func TestTheFleetExampleHoldsWhatItsJobChecks(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(checkout, "examples/fleet"))); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	read := func(name string) string {
		content, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		return string(content)
	}
	for _, line := range documented(read("README.md")) {
		if !strings.Contains(read("workflow.yaml"), line) {
			t.Errorf("the job does not run %s", line)
		}
		var printed strings.Builder
		root := newRootCommand()
		root.SetOut(&printed)
		root.SetArgs(strings.Fields(strings.ReplaceAll(line, "'", ""))[1:])
		if err := root.ExecuteContext(t.Context()); err != nil || strings.Contains(printed.String(), "rendered") {
			t.Errorf("%s: %v\n%s", line, err, printed.String())
		}
	}
}
