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

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/testkubelet"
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

// documented returns a page's sh blocks, what follows a prompt in its console blocks, and its indented commands.
func documented(page string) []string {
	var lines []string
	for _, block := range regexp.MustCompile("(?s)```(sh|console)\n(.*?)```|\n    (topoform [^\n]*)").FindAllStringSubmatch(page, -1) {
		lines = append(lines, commandLines(block[3])...)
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
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(page, -1) {
			if err := checkLink(path, link[1], link[2]); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}

// checkLink checks a relative link on a page. The target is empty for a link within the page.
func checkLink(page, target, anchor string) error {
	path := page
	if target != "" {
		path = filepath.Join(filepath.Dir(page), target)
	}
	if anchor == "" {
		_, err := os.Stat(path)
		return err
	}
	content, err := os.ReadFile(path)
	if err == nil && !slices.Contains(anchors(string(content)), anchor) {
		return fmt.Errorf("%s has no heading for #%s", path, anchor)
	}
	return err
}

// anchors returns the anchors that GitHub gives to a page's headings.
func anchors(page string) []string {
	punctuation := regexp.MustCompile(`\]\([^)]*\)|[^\pL\pN _-]`)
	withoutCode := regexp.MustCompile("(?s)```.*?```").ReplaceAllString(page, "")
	var all []string
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(withoutCode, -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return all
}

// runsHere is false for a line that needs the internet or a release archive, or that never exits.
func runsHere(line string) bool {
	outside := []string{"https://", "oci://", "bitnami/", "openshift/", "helm plugin ", "helm topoform ", "topoform run "}
	return regexp.MustCompile(`^(topoform|helm|kubectl) `).MatchString(line) &&
		!slices.ContainsFunc(outside, func(mark string) bool { return strings.Contains(line, mark) })
}

// scriptLine runs a line in a shell. Outside CI, that is only if the other programs in it are installed.
func scriptLine(line string) string {
	line = strings.ReplaceAll(line, "-n shop", "-n $NS")
	if regexp.MustCompile(`(topoform|kubectl) (diff|check) `).MatchString(line) {
		line += " || [ $? = 1 ]"
	}
	var conditions string
	for _, program := range []string{"kubectl", "helm", "jq"} {
		if strings.Contains(line, program+" ") && os.Getenv("CI") == "" {
			conditions += "[exec:" + program + "] "
		}
	}
	return fmt.Sprintf("%sexec sh -c '%s'\n", conditions, strings.ReplaceAll(line, "'", "''"))
}

// TestDocumentedCommandsRun gives each page's commands to a shell, in order, with the files in
// testdata/docs and a cluster whose pods start. Each page has a namespace of its own in place of "shop".
func TestDocumentedCommandsRun(t *testing.T) {
	files, err := txtar.ParseFile("testdata/docs/files.txtar")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for path, page := range pages(t, "README.md", "docs/*.md", "examples/golden/README.md") {
		name := strings.TrimSuffix(filepath.Base(path), ".md") + ".txtar"
		lines := slices.DeleteFunc(documented(page), func(line string) bool { return !runsHere(line) })
		// The etcd pages need real members, and are run by internal/feature/etcd. TestTutorial runs the tutorial.
		if len(lines) == 0 || strings.HasPrefix(name, "etcd") || name == "tutorial.txtar" {
			continue
		}
		scene, _ := os.ReadFile(filepath.Join("testdata/docs", name))
		if example, _ := filepath.Abs(filepath.Dir(path)); strings.Contains(path, "examples") {
			name, scene = "example.txtar", fmt.Appendf(nil, "cd '%s'\n", example)
		}
		script := txtar.Parse(append([]byte("[!exec:sh] skip\ncluster\n"), scene...))
		script.Comment, script.Files = slices.Clone(script.Comment), slices.Concat(files.Files, script.Files)
		for _, line := range lines {
			script.Comment = append(script.Comment, scriptLine(line)...)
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
