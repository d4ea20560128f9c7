package release

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/testing/testcluster"
)

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

// fixture is one release of a chart that the test writes, in a namespace of its own.
type fixture struct {
	*testing.T
	cluster *testcluster.Cluster
	runner  *Runner
	spec    Spec

	mu     sync.Mutex
	events []string
}

func newFixture(t *testing.T, templates ...string) *fixture {
	t.Parallel()
	return fixtureOn(t, testcluster.Shared(t), templates...)
}

func fixtureOn(t *testing.T, c *testcluster.Cluster, templates ...string) *fixture {
	f := &fixture{T: t, cluster: c, spec: Spec{Name: "app", Namespace: c.Namespace(t), Chart: t.TempDir(), Wait: new(false)}}
	f.runner = &Runner{Cluster: c.Client, Report: func(_ string, event apply.Event) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.events = append(f.events, event.String())
	}}
	f.file("Chart.yaml", "{apiVersion: v2, name: sample, version: 1.0.0}")
	f.chart(templates...)
	return f
}

func (f *fixture) file(name, content string) {
	path := filepath.Join(f.spec.Chart, name)
	f.must(os.MkdirAll(filepath.Dir(path), 0o700))
	f.must(os.WriteFile(path, []byte(content), 0o600))
}

func (f *fixture) chart(templates ...string) {
	f.file("templates/all.yaml", strings.Join(templates, "\n---\n"))
}

func (f *fixture) prepare(set ...string) *Prepared {
	f.Helper()
	spec := f.spec
	spec.Set = set
	prepared, err := Prepare(f.Context(), spec)
	f.must(err)
	return prepared
}

func (f *fixture) try(set ...string) (*Result, error) {
	return f.runner.Apply(f.Context(), f.prepare(set...), ApplyOptions{})
}

func (f *fixture) apply(set ...string) *Result {
	f.Helper()
	result, err := f.try(set...)
	f.must(err)
	return result
}

func (f *fixture) diff(set ...string) *Preview {
	f.Helper()
	preview, err := f.runner.Diff(f.Context(), f.prepare(set...), ApplyOptions{})
	f.must(err)
	return preview
}

func (f *fixture) delete(policy Policy) *Result {
	f.Helper()
	result, err := f.runner.Delete(f.Context(), f.spec.Namespace, f.spec.Name, policy)
	f.must(err)
	return result
}

func (f *fixture) rollback(number int) (*Result, error) {
	return f.runner.Rollback(f.Context(), f.spec.Namespace, f.spec.Name, number, Policy{NoWait: true})
}

// quiet expects an empty diff and an apply with no write.
func (f *fixture) quiet(set ...string) {
	f.Helper()
	if preview := f.diff(set...); len(preview.Changes) > 0 {
		f.Errorf("the diff is not empty: %+v", preview.Changes)
	}
	if writes := f.writes(func() { f.apply(set...) }); len(writes) > 0 {
		f.Errorf("an apply with nothing to change wrote %v", writes)
	}
}

func (f *fixture) writes(during func()) []testcluster.Request {
	before := len(f.cluster.Audit(f))
	during()
	return slices.DeleteFunc(slices.Clone(f.cluster.Audit(f)[before:]), func(r testcluster.Request) bool {
		return r.Namespace != f.spec.Namespace || !r.Writes()
	})
}

// configMap returns nil for one that does not exist.
func (f *fixture) configMap(name string) *corev1.ConfigMap {
	f.Helper()
	live, err := f.cluster.Client.Typed.CoreV1().ConfigMaps(f.spec.Namespace).Get(f.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	f.must(err)
	return live
}

func (f *fixture) password() string {
	f.Helper()
	live, err := f.cluster.Client.Typed.CoreV1().Secrets(f.spec.Namespace).Get(f.Context(), "login", metav1.GetOptions{})
	f.must(err)
	return string(live.Data["password"])
}

func (f *fixture) secretNames() []string {
	f.Helper()
	list, err := f.cluster.Client.Typed.CoreV1().Secrets(f.spec.Namespace).List(f.Context(), metav1.ListOptions{})
	f.must(err)
	var names []string
	for _, secret := range list.Items {
		names = append(names, secret.Name)
	}
	return names
}

func (f *fixture) wantHistory(want string) {
	f.Helper()
	revisions, err := f.runner.History(f.Context(), f.spec.Namespace, f.spec.Name)
	f.must(err)
	var got []string
	for _, revision := range revisions {
		got = append(got, fmt.Sprint(revision.Number, " ", revision.Operation, " ", revision.State))
	}
	equal(f, "history", strings.Join(got, ", "), want)
}

func equal[T comparable](f *fixture, what string, got, want T) {
	f.Helper()
	if got != want {
		f.Errorf("%s = %v, want %v", what, got, want)
	}
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) wantError(err error, words ...string) {
	f.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			f.Errorf("the error lacks %q: %v", word, err)
		}
	}
}

func (f *fixture) count(words string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Count(strings.Join(f.events, "\n"), words)
}

func (f *fixture) awaitEvent(words string) {
	f.Helper()
	testcluster.Eventually(f, func() error {
		if f.count(words) == 0 {
			return fmt.Errorf("no event has %q", words)
		}
		return nil
	})
}

// takeLock frees the release from whoever has its lock, with none of the usual patience.
func (f *fixture) takeLock() {
	f.Helper()
	impatient := &Runner{Cluster: f.cluster.Client, lockExpiry: 10 * time.Millisecond}
	f.must(impatient.updateRecord(f.Context(), f.spec.Namespace, f.spec.Name, func(stored record) record {
		stored.Operator = "gone/gone"
		return stored
	}))
}

// advance moves the runner's clock on.
func (f *fixture) advance(by time.Duration) {
	f.runner.now = func() time.Time { return time.Now().Add(by) }
}

func configMap(name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\ndata:\n  value: %q", name, value)
}

func hook(name, events string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, annotations: {helm.sh/hook: %q}}", name, events)
}

func login(password string) string {
	return "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n  password: " + password
}

const (
	randomPassword = "{{ randAlphaNum 20 | quote }}"
	// lookedUp is how charts keep a password under Helm.
	lookedUp = `{{ with lookup "v1" "Secret" .Release.Namespace "login" }}{{ .data.password | b64dec | quote }}{{ else }}` + randomPassword + "{{ end }}"

	claim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
	// neverReady has no controller to run it.
	neverReady = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: web, resources: {limits: {cpu: 2000m}}}]}}}}`
)

var settings = configMap("settings", "{{ .Values.value }}")

// when renders a template only if the value is set.
func when(value, template string) string {
	return "{{ if .Values." + value + " }}\n" + template + "\n{{ end }}"
}
