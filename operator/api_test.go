package operator_test

import (
	"fmt"
	"iter"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/operator"
)

func TestThePageShowsTheExample(t *testing.T) {
	example := string(must(os.ReadFile("../examples/operator/main.go")))
	if !strings.Contains(string(must(os.ReadFile("../docs/go-api.md"))), example) {
		t.Error("docs/go-api.md has another example than examples/operator/main.go")
	}
}

func TestTheGoAPI(t *testing.T) {
	s := ownSite(t, "", nil)
	s.AddNode(t, "a", testcluster.Zone+"a")
	s.AddNode(t, "b", testcluster.Zone+"a")

	t.Run("the example operator", func(t *testing.T) {
		if output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", s.path("example"), "../examples/operator").CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		example := exec.CommandContext(t.Context(), s.path("example"))
		example.Env, example.Stderr = append(s.env, "NAMESPACE="+s.namespace), os.Stderr
		s.check(example.Start())
		s.runs(s.namespace, "web", 2)
		s.check(s.Client.Typed.PolicyV1().PodDisruptionBudgets(s.namespace).Delete(t.Context(), "web", metav1.DeleteOptions{}))
		s.runs(s.namespace, "web", 2)
		if status := must(operator.Reconcile(t.Context(), s.Client, s.namespace, "web-operator")); status.Stopped || len(status.Failures) > 0 {
			t.Errorf("status: %+v", status)
		}
		s.check(example.Process.Signal(syscall.SIGTERM))
		s.check(example.Wait())
	})

	t.Run("the watch", func(t *testing.T) {
		const hold = 2 * time.Second
		next, stop := iter.Pull2(operator.WatchTopology(t.Context(), s.Client, operator.Holds{Down: hold}, nil))
		defer stop()
		expect := func(want string) {
			t.Helper()
			facts, err, _ := next()
			s.check(err)
			if got := fmt.Sprintf("%s on %d", facts.Workers.Mode, facts.Workers.Nodes); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
		expect("HighlyAvailable on 2")
		lost := time.Now()
		s.check(s.Client.Typed.CoreV1().Nodes().Delete(t.Context(), "b", metav1.DeleteOptions{}))
		expect("HighlyAvailable on 1")
		expect("SingleReplica on 1")
		if held := time.Since(lost); held < hold {
			t.Errorf("the hold lasted %s", held)
		}
	})
}
