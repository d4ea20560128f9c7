// Package corpus_test takes public charts through the built binary, beside Helm 3 and Helm 4.
//
// It needs TOPOFORM_CORPUS, a directory of chart directories, and both Helms: see testhelm.Find. It takes a
// sample of the charts, or all of them with TOPOFORM_SLOW=1. The tests of migration need TOPOFORM_PREVIOUS,
// the binary of an earlier release.
package corpus_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/testhelm"
)

func slow() bool { return os.Getenv("TOPOFORM_SLOW") != "" }

func corpus(t *testing.T) string {
	t.Helper()
	dir := os.Getenv("TOPOFORM_CORPUS")
	if dir == "" {
		t.Skip("TOPOFORM_CORPUS names no directory of charts")
	}
	return dir
}

func findHelm(t *testing.T, major string) string {
	t.Helper()
	path, _, err := testhelm.Find(t.Context(), major)
	if err != nil {
		t.Skip(err)
	}
	return path
}

// site is a cluster, and a user's machine with topoform on it.
type site struct {
	*testcluster.Cluster
	home, topoform string
}

// newMachine returns a site whose cluster is not started.
func newMachine(t *testing.T) *site {
	t.Helper()
	s := &site{Cluster: &testcluster.Cluster{}, home: t.TempDir()}
	s.topoform = filepath.Join(s.home, "topoform")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", s.topoform, "../../cmd/topoform").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return s
}

func newSite(t *testing.T, options testcluster.Options) *site {
	t.Helper()
	klog.SetLogger(logr.Discard())
	s := newMachine(t)
	s.Cluster = testcluster.Start(t, options)
	for i := range 3 {
		s.AddNode(t, fmt.Sprint("node-", i), testcluster.ControlPlane)
	}
	return s
}

// shell runs programs for one test, in one namespace.
type shell struct {
	*site
	t              *testing.T
	namespace, dir string
}

func (s *site) shell(t *testing.T) *shell {
	return &shell{site: s, t: t, namespace: s.Namespace(t), dir: t.TempDir()}
}

// outcome is how a program ended.
type outcome struct {
	status         int
	stdout, stderr string
}

func (s *shell) try(program string, args ...string) outcome {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), program, args...)
	cmd.Dir = s.dir
	cmd.Env = []string{"HOME=" + s.home, "KUBECONFIG=" + s.Kubeconfig, "HELM_NAMESPACE=" + s.namespace}
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		s.t.Fatal(err)
	}
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func (s *shell) exits(status int, program string, args ...string) outcome {
	s.t.Helper()
	got := s.try(program, args...)
	if got.status != status {
		s.t.Fatalf("%s %s: exit status %d, want %d\n%.3000s\n%s",
			filepath.Base(program), strings.Join(args, " "), got.status, status, got.stdout, got.stderr[max(0, len(got.stderr)-3000):])
	}
	return got
}

func (s *shell) run(program string, args ...string) string {
	s.t.Helper()
	return s.exits(0, program, args...).stdout
}

// writes lists the writes that topoform makes during do.
func (s *shell) writes(do func()) []string {
	s.t.Helper()
	before := len(s.Audit(s.t))
	do()
	var writes []string
	for _, request := range s.Audit(s.t)[before:] {
		if request.Writes() && strings.HasPrefix(request.UserAgent, "topoform/") {
			writes = append(writes, request.String())
		}
	}
	return writes
}

// wantSettled checks that diff is empty, and that apply writes nothing.
func (s *shell) wantSettled(args ...string) {
	s.t.Helper()
	writes := s.writes(func() {
		s.run(s.topoform, append([]string{"diff"}, args...)...)
		s.run(s.topoform, append([]string{"apply"}, args...)...)
	})
	if len(writes) > 0 {
		s.t.Fatalf("with nothing changed, apply wrote:\n%s", strings.Join(writes, "\n"))
	}
}

func (s *shell) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
