package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/topoform/topoform/internal/testcluster"
	"github.com/topoform/topoform/internal/testkubelet"
)

const checkout = "../.."

func pages(t *testing.T, patterns ...string) map[string]string {
	t.Helper()
	found := map[string]string{}
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join(checkout, pattern))
		for _, path := range paths {
			content, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			found[path] = string(content)
		}
	}
	return found
}

// documented returns the lines of a page's sh blocks, and those after a prompt in its console blocks.
func documented(page string) []string {
	var lines []string
	for _, block := range regexp.MustCompile("(?s)```(sh|console)\n(.*?)```").FindAllStringSubmatch(page, -1) {
		for _, line := range commandLines(block[2]) {
			if command, prompted := strings.CutPrefix(line, "$ "); prompted || block[1] == "sh" {
				lines = append(lines, command)
			}
		}
	}
	return lines
}

func TestDocumentedCommandsAndLinksExist(t *testing.T) {
	makefile := pages(t, "Makefile")[filepath.Join(checkout, "Makefile")]
	for path, page := range pages(t, "*.md", "docs/*.md", "examples/*/*.md") {
		for _, line := range documented(page) {
			for _, args := range invocations(line) {
				if err := parse(args); err != nil {
					t.Errorf("%s: %s: %v", path, line, err)
				}
			}
			if target := regexp.MustCompile(`\bmake ([a-z][a-z-]*)`).FindStringSubmatch(line); target != nil && !strings.Contains(makefile, "\n"+target[1]+":") {
				t.Errorf("%s: %s: the Makefile has no such target", path, line)
			}
		}
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)[)#]`).FindAllStringSubmatch(page, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), link[1])); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}

// runsHere is false for a line that takes another program or the internet, or that does not end.
func runsHere(line string) bool {
	outside := []string{"kubectl ", "| helm ", "jq ", "https://", "oci://", "bitnami/", "openshift/", "topoform run "}
	return strings.HasPrefix(line, "topoform ") && !slices.ContainsFunc(outside, func(mark string) bool { return strings.Contains(line, mark) })
}

// TestDocumentedCommandsRun gives each page's topoform commands to a shell, in order, with the files in
// testdata/docs and a cluster whose pods start. Each page has a namespace of its own in place of "shop".
func TestDocumentedCommandsRun(t *testing.T) {
	files, err := txtar.ParseFile("testdata/docs/files.txtar")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for path, page := range pages(t, "README.md", "docs/*.md") {
		name := strings.TrimSuffix(filepath.Base(path), ".md") + ".txtar"
		lines := slices.DeleteFunc(documented(page), func(line string) bool { return !runsHere(line) })
		if len(lines) == 0 || name == "etcd.txtar" { // Those take real members: see internal/etcd.
			continue
		}
		scene, _ := os.ReadFile(filepath.Join("testdata/docs", name))
		script := txtar.Parse(append([]byte("[!exec:sh] skip\ncluster\n"), scene...))
		script.Comment, script.Files = slices.Clone(script.Comment), slices.Concat(files.Files, script.Files)
		for _, line := range lines {
			line = strings.ReplaceAll(line, "-n shop", "-n $NS")
			if regexp.MustCompile(`^topoform (diff|check) `).MatchString(line) {
				line += " || [ $? = 1 ]"
			}
			script.Comment = fmt.Appendf(script.Comment, "exec sh -c '%s'\n", strings.ReplaceAll(line, "'", "''"))
		}
		if err := os.WriteFile(filepath.Join(dir, name), txtar.Format(script), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	cluster := testcluster.Start(t, testcluster.Options{Controllers: true, Scheduler: true})
	cluster.AddNode(t, "node", testcluster.ControlPlane)
	testkubelet.Start(t, cluster.Client, nil)
	testscript.Run(t, scriptParams(dir, cluster))
}
