package operator_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/topoform/topoform/internal/testing/testcluster"
)

// These tests run the real binary against real apiservers.

var binaryDir string

func TestMain(m *testing.M) {
	binaryDir = must(os.MkdirTemp("", "topoform-binary-"))
	status := testcluster.Main(m)
	os.RemoveAll(binaryDir)
	os.Exit(status)
}

var binary = sync.OnceValue(func() string {
	path := filepath.Join(binaryDir, "topoform")
	if output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, "../cmd/topoform").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %s", err, output))
	}
	return path
})

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func slow(t testing.TB) {
	if os.Getenv("TOPOFORM_SLOW") == "" {
		t.Skip("set TOPOFORM_SLOW=1 to run it")
	}
}

// site is a namespace and a directory, from which one operator runs.
type site struct {
	*testcluster.Cluster

	t         testing.TB
	namespace string
	dir       string
	env       []string
}

// newSite has the chart ./notes.
func newSite(t testing.TB, c *testcluster.Cluster, files map[string]string) *site {
	t.Helper()
	s := &site{Cluster: c, t: t, namespace: c.Namespace(t), dir: t.TempDir()}
	s.env = []string{"HOME=" + t.TempDir(), "TMPDIR=" + t.TempDir(), "KUBECONFIG=" + c.Kubeconfig}
	s.check(os.CopyFS(s.path("notes"), os.DirFS("testdata/notes")))
	for name, content := range files {
		s.write(name, content)
	}
	return s
}

func (s *site) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, content string) {
	s.t.Helper()
	s.check(errors.Join(os.MkdirAll(filepath.Dir(s.path(name)), 0o750), os.WriteFile(s.path(name), []byte(content), 0o600)))
}

func (s *site) command(args ...string) *exec.Cmd {
	command := exec.Command(binary(), append([]string{"-n", s.namespace}, args...)...)
	command.Dir, command.Env = s.dir, s.env
	return command
}

// topoform runs a command as an administrator, and returns its standard output.
func (s *site) topoform(args ...string) string {
	s.t.Helper()
	output, err := s.command(args...).Output()
	if exit := new(exec.ExitError); errors.As(err, &exit) {
		s.t.Fatalf("topoform %v: %v\n%s", args, err, exit.Stderr)
	}
	s.check(err)
	return string(output)
}

// process is a running operator.
type process struct {
	*exec.Cmd

	t       testing.TB
	logPath string
	exited  chan struct{}
}

// start runs the operator as an administrator with a name of its own, which the audit log shows.
func (s *site) start(user string, args ...string) *process {
	s.t.Helper()
	access := s.User(s.t, user+"@"+s.namespace, everything())
	if !slices.Contains(args, "-c") {
		args = append([]string{"-c", "topoform.yaml"}, args...)
	}
	return s.startAs(access, append([]string{"run"}, args...)...)
}

func (s *site) startAs(access testcluster.Access, args ...string) *process {
	s.t.Helper()
	log := must(os.CreateTemp(s.t.TempDir(), "log"))
	defer log.Close()
	p := &process{
		Cmd: s.command(append(slices.Clone(args), "--listen=127.0.0.1:0", "--kubeconfig", access.Kubeconfig)...),
		t:   s.t, logPath: log.Name(), exited: make(chan struct{}),
	}
	p.Stderr = log
	s.check(p.Start())
	go func() {
		_ = p.Wait()
		close(p.exited)
	}()
	s.t.Cleanup(func() {
		_ = p.Process.Kill()
		<-p.exited
		if log := p.log(); s.t.Failed() {
			s.t.Logf("the log of operator %d ends:\n%s", p.Process.Pid, log[max(0, len(log)-3000):])
		}
	})
	return p
}

func (p *process) log() string { return string(must(os.ReadFile(p.logPath))) }

func (p *process) logs(text string) {
	p.t.Helper()
	eventually(p.t, "a log with "+text, func() bool { return strings.Contains(p.log(), text) })
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) exits(status int) {
	p.t.Helper()
	eventually(p.t, "an exit", func() bool { return !p.running() })
	if got := p.ProcessState.ExitCode(); got != status {
		p.t.Fatalf("the operator exited with %d, want %d", got, status)
	}
}

func (p *process) terminate() {
	p.t.Helper()
	_ = p.Process.Signal(syscall.SIGTERM)
	p.exits(0)
}

// serves waits until a path answers 200, with these lines among others.
func (p *process) serves(path string, lines ...string) string {
	p.t.Helper()
	p.logs(`"address"`)
	var first struct{ Address string }
	if err := json.NewDecoder(strings.NewReader(p.log())).Decode(&first); err != nil {
		p.t.Fatal(err)
	}
	var body string
	testcluster.Eventually(p.t, func() error {
		response, err := http.Get("http://" + first.Address + path)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		body = string(text)
		if response.StatusCode != http.StatusOK || slices.ContainsFunc(lines, func(line string) bool { return !strings.Contains(body, line+"\n") }) {
			return fmt.Errorf("%s lacks one of %q: %s\n%s", path, lines, response.Status, body[max(0, strings.Index(body, "topoform_")):])
		}
		return err
	})
	return body
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		if !holds() {
			return errors.New("still waiting for " + what)
		}
		return nil
	})
}
