package operator_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/testing/testcluster"
)

// statusSays waits until `topoform status` has all of these.
func (s *site) statusSays(parts ...string) {
	s.t.Helper()
	testcluster.Eventually(s.t, func() error {
		status := s.topoform("status")
		if slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(status, part) }) {
			return fmt.Errorf("want %q in:\n%s", parts, status)
		}
		return nil
	})
}

func TestOutlivesATypoInItsFile(t *testing.T) {
	const file = "releases: [{name: a, chart: ./notes}%s]\noperator: {clusterOperator: notes}"
	s := ownSite(t, "", map[string]string{"topoform.yaml": fmt.Sprintf(file, ", {name: orphan, chart: ./notes}")})
	s.InstallOpenShift(t)
	s.env = append(s.env, "RELEASE_VERSION=4.21.0")
	p := s.start("op")
	s.shows("notes", "Available Upgradeable", "4.21.0")
	s.write("topoform.yaml", fmt.Sprintf(file, ""))
	s.announces("ReleaseOrphaned", "orphan")
	p.terminate()
	s.statusSays("nobody holds its Lease")

	s.write("topoform.yaml", "releases: [{name: a, chrat: ./notes}]")
	s.check(os.Rename(s.path("notes"), s.path("aside")))
	s.scribble("a-0")
	s.scribble("orphan-0")
	p = s.start("op")
	s.noteSays("a-0", "first")
	s.shows("notes", "Available Degraded", "4.21.0")
	s.check(s.Client.Typed.CoreV1().ConfigMaps(s.namespace).Delete(t.Context(), "a-0", metav1.DeleteOptions{}))
	s.noteSays("a-0", "first")
	p.serves("/metrics", "topoform_inputs_loaded 0", s.metric("drift_repairs_total", "a", 2), s.metric("release_revision", "a", 1))
	s.statusSays(`unknown key "chrat"`)
	eventually(t, "the new UID in the record", func() bool { return !strings.Contains(s.topoform("status", "a"), "drifted") })
	s.noteSays("orphan-0", "scribbled")

	s.topoform("suspend", "a")
	s.scribble("a-0")
	p.serves("/metrics", s.metric("release_suspended", "a", 1))
	s.noteSays("a-0", "scribbled")
	s.topoform("resume", "a")
	s.noteSays("a-0", "first")

	s.check(os.Rename(s.path("aside"), s.path("notes")))
	s.write("topoform.yaml", fmt.Sprintf(file, ""))
	s.shows("notes", "Available Upgradeable", "4.21.0")
	p.serves("/metrics", "topoform_inputs_loaded 1")
}

func TestRepairsWhileItsRepositoryHangs(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": oneRelease})
	p := s.start("op")
	s.reports("Available Upgradeable")
	p.terminate()

	repository := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	t.Cleanup(repository.Close)
	s.write("topoform.yaml", fmt.Sprintf("releases: [{name: a, chart: notes, repo: %q}]", repository.URL))
	s.scribble("a-0")
	p = s.start("op")
	s.noteSays("a-0", "first")
	p.terminate()
}

func TestStatusTellsOfRefusedValuesAtOnce(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": oneRelease})
	p := s.start("op")
	s.reports("Available Upgradeable")
	s.write("topoform.yaml", "releases: [{name: a, chart: ./notes, values: [{text: ''}]}]")
	s.statusSays("fails on release", "text is required")

	p.terminate()
	s.scribble("a-0")
	s.start("op")
	s.noteSays("a-0", "first")
	s.write("topoform.yaml", oneRelease)
	eventually(t, "a clean status", func() bool { return !strings.Contains(s.topoform("status"), "fails on") })
}

func TestAKubeContextMeansNothingInAPod(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": oneRelease + "\nkubeContext: laptop"})
	admin := s.User(t, "admin@"+s.namespace, everything())
	s.startAs(admin, "run", "-c", "topoform.yaml").exits(2)

	// A pod has a token and a server, and no kubeconfig.
	s.write("topoform.yaml", oneRelease)
	s.install()
	account := s.ServiceAccount(t, s.namespace, "topoform")
	s.write("topoform.yaml", oneRelease+"\nkubeContext: laptop")
	s.write("ca.crt", string(account.Config.CAData))
	s.write("empty", "")
	account.Kubeconfig, s.env = s.path("empty"), []string{"KUBERNETES_SERVICE_HOST=127.0.0.1"}
	s.startAs(account, "run", "-c", "topoform.yaml", "--kube-apiserver", account.Config.Host, "--kube-ca-file", "ca.crt", "--kube-token", account.Config.BearerToken)
	s.noteSays("a-0", "first")
}

func TestFollowsALocalDependency(t *testing.T) {
	s := sharedSite(t, map[string]string{
		"topoform.yaml":       "releases: [{name: a, chart: ./umbrella}]",
		"umbrella/Chart.yaml": "{apiVersion: v2, name: umbrella, version: 1.0.0, dependencies: [{name: notes, repository: 'file://../notes'}]}",
	})
	s.start("op")
	s.noteSays("a-0", "first")
	s.reports("Available Upgradeable")
	s.write("notes/values.yaml", "count: 1\ntext: edited")
	s.noteSays("a-0", "edited")
}

func TestMissingPermissionsMakeOneEvent(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": oneRelease})
	s.write("topoform.yaml", fmt.Sprintf("releases: [{name: a, chart: %s}]", s.path("notes")))
	p := s.install()()
	s.reports("Available Upgradeable")
	s.write("notes/templates/more.yaml", strings.Repeat("---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: a{{ randNumeric 8 }}}}\n", 5))
	s.announces("ReleaseFailed", "serviceaccounts")
	p.serves("/metrics", s.metric("reconcile_errors_total", "a", 4))
	time.Sleep(200 * time.Millisecond) // for the Event that the last of those would have made
	if events := s.events("ReleaseFailed"); len(events) != 1 {
		t.Errorf("%d Events: %q", len(events), events)
	}
}
