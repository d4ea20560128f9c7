package operator_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/internal/testing/testcluster"
)

const oneRelease = "releases: [{name: a, chart: ./notes}]"

func sharedSite(t *testing.T, files map[string]string) *site {
	t.Helper()
	t.Parallel()
	return newSite(t, testcluster.Shared(t), files)
}

func TestRepairsDriftAndIsThenIdle(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": oneRelease})
	p := s.start("op")
	s.reports("Available Upgradeable")

	s.scribble("a-0")
	s.noteSays("a-0", "first")
	s.check(s.Client.Typed.CoreV1().ConfigMaps(s.namespace).Delete(t.Context(), "a-0", metav1.DeleteOptions{}))
	s.noteSays("a-0", "first")
	s.patchNote("a-0", `{"metadata":{"labels":null},"data":{"text":"hidden from the watch"}}`)
	s.noteSays("a-0", "first")
	p.serves("/metrics", s.metric("drift_repairs_total", "a", 3), s.metric("release_healthy", "a", 1), s.metric("release_revision", "a", 1))
	p.serves("/healthz")
	p.logs("takes back fields changed by rival")

	// Longer than the slowest poll. Someone's own field is no drift, and nor is a restart.
	before := len(s.Audit(t))
	s.patchNote("a-0", `{"data":{"theirs":"kept"}}`)
	time.Sleep(6 * time.Second)
	p.terminate()
	s.start("op").serves("/metrics", s.metric("release_healthy", "a", 1))
	if writes := s.writesBy("op", before); len(writes) > 0 {
		t.Errorf("idle, it wrote %v", writes)
	}
	for line := range strings.Lines(p.log()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("not structured: %s", line)
		}
	}
}

func TestReleasesShareAWatch(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": oneRelease})
	s.topoform("apply", "b", "./notes")
	s.start("op")
	s.reports("Available Upgradeable")
	s.write("topoform.yaml", "releases: [{name: a, chart: ./notes}, {name: b, chart: ./notes}]")
	eventually(t, "the takeover of b", func() bool { return strings.Contains(s.topoform("status", "b"), "operator:") })
	s.scribble("b-0")
	s.noteSays("b-0", "first")
	s.patchNote("a-0", `{"metadata":{"labels":{"topoform.io/release":"b"}},"data":{"text":"passed off as the other's"}}`)
	s.noteSays("a-0", "first")

	// The watch outlasts the release that started it.
	s.write("topoform.yaml", "releases: [{name: b, chart: ./notes}]")
	s.announces("ReleaseOrphaned", "topoform delete a")
	s.scribble("b-0")
	s.noteSays("b-0", "first")
}

func TestBacksOffFromARival(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": "releases: [{name: a, chart: ./notes, values: [{count: 2}]}]"})
	p := s.start("op")
	s.reports("Available Upgradeable")
	eventually(t, "a fight", func() bool {
		s.scribble("a-0")
		return len(s.events("FieldContested")) > 0
	})
	s.announces("FieldContested", "rival keeps changing ConfigMap/a-0")
	p.serves("/metrics", s.metric("release_contested_objects", "a", 1))

	before := len(s.Audit(t))
	s.scribble("a-1")
	for end := time.Now().Add(3 * time.Second); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		s.scribble("a-0")
	}
	s.noteSays("a-1", "first")
	s.noteSays("a-0", "first")
	if repairs := strings.Count(fmt.Sprint(s.writesBy("op", before)), "configmaps/a-0"); repairs > 5 {
		t.Errorf("it fought back %d times", repairs)
	}
}

func TestSuspendAndResume(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": oneRelease})
	p := s.start("op")
	s.reports("Available Upgradeable")
	if output, err := s.command("apply", "a", "./notes", "--set", "text=mine").CombinedOutput(); err == nil || !strings.Contains(string(output), "topoform suspend") {
		t.Fatalf("a write beside the operator: %v\n%s", err, output)
	}

	s.topoform("suspend", "a")
	s.reports("Available")
	s.scribble("a-0")
	p.terminate()
	p = s.start("op")
	p.serves("/metrics", s.metric("release_suspended", "a", 1), `topoform_condition{type="Upgradeable"} 0`)
	s.noteSays("a-0", "scribbled")
	if status := s.topoform("status", "a"); !strings.Contains(status, "Upgradeable is False") {
		t.Errorf("status says:\n%s", status)
	}

	s.topoform("resume", "a")
	s.noteSays("a-0", "first")
	s.reports("Available Upgradeable")
}

func TestAReleaseThatLeavesTheFileIsOrphaned(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": "releases: [{name: a, chart: ./notes}, {name: b, chart: ./notes}]"})
	p := s.start("op")
	s.reports("Available Upgradeable")
	s.write("topoform.yaml", oneRelease)
	s.announces("ReleaseOrphaned", "topoform delete b")
	p.terminate()

	s.start("op").serves("/metrics", s.metric("release_orphaned", "b", 1))
	s.noteSays("b-0", "first")
	s.topoform("delete", "b")
}

func TestNeedsAndTheWaitBeforeAPrune(t *testing.T) {
	const file = `releases:
  - {name: db, chart: ./notes, values: [{deployment: %s}]}
  - {name: app, chart: ./notes, needs: [db]}`
	s := sharedSite(t, map[string]string{"topoform.yaml": fmt.Sprintf(file, "old")})
	p := s.start("op")
	s.runs(s.namespace, "old", 1)
	s.reports("Progressing Upgradeable")
	s.scribble("db-0")
	s.noteSays("db-0", "first")
	if _, err := s.note("app-0", "text"); err == nil {
		t.Fatal("app was applied before db was healthy")
	}
	s.rollOut(s.namespace, "old")
	s.noteSays("app-0", "first")
	s.reports("Available Upgradeable")

	// The old Deployment serves until the new one does, through a repair and a restart.
	s.write("topoform.yaml", fmt.Sprintf(file, "new"))
	s.runs(s.namespace, "new", 1)
	s.reports("Available Progressing Upgradeable")
	s.scribble("db-0")
	s.noteSays("db-0", "first")
	p.terminate()
	s.scribble("app-0")
	s.start("op")
	s.noteSays("app-0", "first")
	s.runs(s.namespace, "old", 1)
	s.rollOut(s.namespace, "new")
	s.reports("Available Upgradeable")
	if _, err := s.deployment(s.namespace, "old"); err == nil {
		t.Error("the old Deployment was not pruned")
	}
}

func TestAFailedAtomicUpgradeIsNotRepeated(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": oneRelease})
	p := s.start("op")
	s.reports("Available Upgradeable")
	s.write("topoform.yaml", "releases: [{name: a, chart: ./notes, atomic: true, timeout: 8s, values: [{text: second, deployment: never}]}]")
	s.announces("ReleaseFailed", "rolled back")
	s.scribble("a-0")
	s.noteSays("a-0", "first")
	s.write("notes/values.yaml", string(must(os.ReadFile(s.path("notes/values.yaml")))))
	time.Sleep(2 * time.Second) // past the first retries of any other failure, and the poll of the files
	p.serves("/metrics", s.metric("release_revision", "a", 3), s.metric("reconcile_errors_total", "a", 1))
	s.noteSays("a-0", "first")
}

func TestOneEditChangesAReleaseAndWhatItNeeds(t *testing.T) {
	const file = `releases:
  - {name: db, chart: ./notes, values: [{deployment: %[1]s}]}
  - {name: app, chart: ./notes, needs: [db], values: [{text: %[1]s}]}`
	s := sharedSite(t, map[string]string{"topoform.yaml": fmt.Sprintf(file, "old")})
	s.start("op")
	s.rollOut(s.namespace, "old")
	s.reports("Available Upgradeable")

	s.write("topoform.yaml", fmt.Sprintf(file, "new"))
	s.runs(s.namespace, "new", 1)
	s.scribble("app-0")
	s.noteSays("app-0", "old")
	s.rollOut(s.namespace, "new")
	s.noteSays("app-0", "new")
}

func TestWhatHappensDuringAHookIsTakenUpAfterIt(t *testing.T) {
	// The Deployment never rolls out, so that no news of health wakes the worker.
	const file = "releases: [{name: a, chart: ./notes, values: [{deployment: never, text: %s}]}]"
	const hook = `{apiVersion: v1, kind: Pod, metadata: {name: hook, annotations: {helm.sh/hook: post-install}},
  spec: {restartPolicy: Never, containers: [{name: hook, image: hook}]}}`
	for want, happen := range map[string]func(*site){
		"first":  func(s *site) { s.scribble("a-0") },
		"second": func(s *site) { s.write("topoform.yaml", fmt.Sprintf(file, "second")) },
	} {
		t.Run(want, func(t *testing.T) {
			s := sharedSite(t, map[string]string{"topoform.yaml": fmt.Sprintf(file, "first"), "notes/templates/hook.yaml": hook})
			s.start("op")
			pods := s.Client.Typed.CoreV1().Pods(s.namespace)
			testcluster.Eventually(t, func() error {
				_, err := pods.Get(t.Context(), "hook", metav1.GetOptions{})
				return err
			})
			happen(s)
			time.Sleep(2 * time.Second) // past the poll of the files
			must(pods.Patch(t.Context(), "hook", types.MergePatchType, []byte(`{"status":{"phase":"Succeeded"}}`), metav1.PatchOptions{}, "status"))
			s.noteSays("a-0", want)
		})
	}
}
