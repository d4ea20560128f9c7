package corpus_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/release"
)

func previous(t *testing.T) string {
	t.Helper()
	program := os.Getenv("TOPOFORM_PREVIOUS")
	if program == "" {
		t.Skip("TOPOFORM_PREVIOUS names no earlier topoform")
	}
	return program
}

func TestEveryChartMigratesFromThePreviousVersion(t *testing.T) {
	earlier := previous(t)
	forEachChart(t, testcluster.Options{}, func(s *shell, chart string, note func(string)) {
		apply := append([]string{"apply"}, defaults(chart)...)
		if got := s.try(earlier, apply...); got.status != 0 {
			s.t.Skipf("the earlier topoform does not install it: %.300s", got.stderr)
		}
		note("installed by the earlier topoform")
		installed := s.state()

		if s.migrate(defaults(chart)...) {
			note("record rewritten")
		}
		s.wantSettled(defaults(chart)...)
		note("migrated with no object written")

		if len(installed.UIDs) == 0 {
			note("no object to upgrade")
			return
		}
		if s.deleteSecrets(installed) > 0 {
			note("Secrets deleted")
		}
		s.upgradeByPatch(chart)
		// Secrets come back with new UIDs, and a chart may start its pods otherwise on an upgrade.
		s.wantState("an upgrade without the Secrets", installed, cmpopts.IgnoreFields(state{}, "UIDs", "PodTemplates"),
			ignoreKeys("/admin.passwordMtime")) // Argo CD's chart prints the time there, which a new revision moves on.
		note("upgraded with the same Secrets")

		s.run(s.topoform, "rollback", "app", "1", "--no-hooks", "--wait=false")
		// A Job that only an install has is made again, and the apiserver labels its pods with its UID.
		s.wantState("a rollback to the earlier topoform's revision", installed, cmpopts.IgnoreFields(state{}, "UIDs"), ignoreKeys("controller-uid"))
		note("rolled back with the same Secrets and pods")
	})
}

func ignoreKeys(suffix string) cmp.Option {
	return cmpopts.IgnoreMapEntries(func(key string, _ any) bool { return strings.HasSuffix(key, suffix) })
}

// migrate checks that diff is empty and that apply writes only the record. It reports whether it did that.
func (s *shell) migrate(args ...string) bool {
	s.t.Helper()
	writes := s.writes(func() {
		s.run(s.topoform, append([]string{"diff"}, args...)...)
		s.run(s.topoform, append([]string{"apply"}, args...)...)
	})
	record := fmt.Sprintf("/namespaces/%s/secrets/%s?", s.namespace, release.RecordName("app"))
	for _, write := range writes {
		if !strings.Contains(write, record) {
			s.t.Fatalf("the migration wrote more than the record:\n%s", strings.Join(writes, "\n"))
		}
	}
	return len(writes) > 0
}

func (s *shell) deleteSecrets(of state) (deleted int) {
	s.t.Helper()
	for key := range of.UIDs {
		if parts := strings.Split(key, "/"); parts[0] == "secrets" {
			s.must(s.Client.Typed.CoreV1().Secrets(parts[1]).Delete(s.t.Context(), parts[2], metav1.DeleteOptions{}))
			deleted++
		}
	}
	return deleted
}

// upgradeByPatch changes every object but no value, so that templates see .Release.IsUpgrade and nothing else
// that is new.
func (s *shell) upgradeByPatch(chart string) {
	s.t.Helper()
	s.write("topoform.yaml", fmt.Sprintf(`releases:
  - {name: app, chart: %q, patches: [{target: "*/*", patch: {metadata: {annotations: {edition: second}}}}]}`, chart))
	s.run(s.topoform, "apply", "-c", "topoform.yaml", "--no-hooks", "--wait=false")
	var history []release.Revision
	s.must(json.Unmarshal([]byte(s.run(s.topoform, "history", "app", "-o", "json")), &history))
	if len(history) != 2 || !history[1].Release.Upgrade {
		s.t.Fatalf("the patch made no upgrade: %+v", history)
	}
}

func (s *shell) write(name, content string) {
	s.t.Helper()
	s.must(os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600))
}

func TestThePreviousVersionsGoldenFilesMatch(t *testing.T) {
	earlier, dir := previous(t), corpus(t)
	table, err := os.ReadFile(filepath.Join(dir, "cases.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	machine := newMachine(t)
	counts := map[string]int{}
	for i, line := range strings.Split(strings.TrimSpace(string(table)), "\n") {
		if !slow() && i%20 != 0 {
			continue
		}
		chart, values, _ := strings.Cut(line, "\t")
		name, layers := chart, ""
		if values != "-" {
			name, layers = chart+"+"+filepath.Base(values), strconv.Quote(filepath.Join(dir, values))
		}
		t.Run(name, func(t *testing.T) {
			s := &shell{site: machine, t: t, dir: t.TempDir()}
			counts["cases"]++
			s.write("topoform.yaml", fmt.Sprintf("releases: [{name: app, chart: %q, values: [%s]}]\ngolden: {topologies: [HighlyAvailable]}",
				filepath.Join(dir, chart), layers))
			if got := s.try(earlier, "golden", "-c", "topoform.yaml", "--update"); got.status != 0 {
				t.Skipf("the earlier topoform does not render it: %.300s", got.stderr)
			}
			counts["written by the earlier topoform"]++
			if got := s.try(s.topoform, "golden", "-c", "topoform.yaml"); got.status != 0 {
				if s.try(earlier, "golden", "-c", "topoform.yaml").status != 0 {
					counts["not repeatable by the earlier topoform"]++
					t.Skip("the earlier topoform does not match its own files")
				}
				t.Fatalf("exit status %d\n%.3000s\n%.3000s", got.status, got.stdout, got.stderr)
			}
			counts["matched"]++
		})
	}
	t.Log(counts)
}
