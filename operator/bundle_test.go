package operator_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/testregistry"
	"github.com/topoform/topoform/internal/testing/testsops"
)

// push publishes topoform.yaml, and returns the bundle's address by digest, and that digest.
func (s *site) push(address string) (pinned, digest string) {
	s.t.Helper()
	pinned = strings.TrimSpace(s.topoform("push", "-c", "topoform.yaml", address, "--plain-http"))
	_, digest, _ = strings.Cut(pinned, "@")
	return pinned, digest
}

// installWith runs `topoform operator install`.
func (s *site) installWith(flags ...string) string {
	s.t.Helper()
	return s.topoform(append([]string{"operator", "install", "--image", "topoform", "--wait=false"}, flags...)...)
}

// fails runs a command that must exit with this status, and print these.
func (s *site) fails(status int, args []string, parts ...string) {
	s.t.Helper()
	output, err := s.command(args...).CombinedOutput()
	exit, _ := errors.AsType[*exec.ExitError](err)
	if exit == nil || exit.ExitCode() != status || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(string(output), part) }) {
		s.t.Fatalf("topoform %v: %v, want status %d and %q in:\n%s", args, err, status, parts, output)
	}
}

func TestFollowsATag(t *testing.T) {
	const file = `environments: {edge: {}, other: {}}
operator: {clusterOperator: notes}
releases:
  - {name: a, chart: ./notes, values: [{text: %s}], environments: {other: {set: [text=wrong]}}}
  - {name: b, chart: ./notes, values: [{deployment: %q}]}`
	s := ownSite(t, "", map[string]string{"topoform.yaml": fmt.Sprintf(file, "one", "")})
	s.InstallOpenShift(t)
	registry, signer := testregistry.Start(t), testregistry.NewSigner(t)
	tag, reconcile := registry.Address("fleet:stable"), []string{"operator", "reconcile"}
	publish := func(text, deployment string) (digest string) {
		s.write("topoform.yaml", fmt.Sprintf(file, text, deployment))
		pinned, digest := s.push(tag)
		signer.Sign(t, pinned)
		return digest
	}
	first := publish("one", "")
	source := []string{"-c", tag, "-e", "edge", "--plain-http", "--interval", "1h", "--set", "env.RELEASE_VERSION=4.21.0"}
	s.installWith(append(source, "--verify-key", signer.PublicKeyFile)...)
	start := s.pod()
	p := start()
	s.noteSays("a-0", "one")
	s.statusSays("runs bundle " + first)
	p.serves("/metrics", fmt.Sprintf("topoform_bundle_info{digest=%q} 1", first))
	eventually(t, "the digest in the ClusterOperator", func() bool {
		return strings.Contains(fmt.Sprint(s.shows("notes", "Available Upgradeable", "4.21.0").Status.Versions), first)
	})

	before := len(registry.Requests())
	s.topoform(reconcile...)
	if polls := registry.Requests()[before:]; !slices.Equal(polls, []string{"HEAD /v2/fleet/manifests/stable"}) {
		t.Errorf("a poll that finds no change sent %q", polls)
	}

	s.write("topoform.yaml", fmt.Sprintf(file, "unsigned", ""))
	s.push(tag)
	s.fails(1, reconcile, "no signature", "runs bundle "+first)
	s.fails(2, append([]string{"operator", "install", "--image", "topoform", "--wait=false"}, source...), "no signature", "keeps its key")

	// One release needs a new permission, and so the other is not written either.
	second := publish("two", "web")
	s.fails(1, reconcile, "on deployments.apps in namespace "+s.namespace, "runs bundle "+first)
	s.announces("BundleRefused", second)
	s.noteSays("a-0", "one")

	// The bundle in force follows the cluster after a restart, which a stored revision could not.
	registry.SetDown(true)
	p.terminate()
	s.scribble("a-0")
	p = start()
	s.noteSays("a-0", "one")
	s.define(s.namespace+".example.com", "Widget")
	s.awaits("widgets", "true", func() (any, error) { return s.note("a-0", "widgets") })
	s.announces("BundleUnavailable", "keeping the last good inputs")
	p.serves("/metrics", "topoform_inputs_loaded 0", fmt.Sprintf("topoform_bundle_info{digest=%q} 1", first))

	registry.SetDown(false)
	s.installWith(source...)
	if args := must(s.deployment(s.namespace, "topoform")).Spec.Template.Spec.Containers[0].Args; !strings.Contains(fmt.Sprint(args), "--verify-key") {
		t.Errorf("a second install has dropped the key: %q", args)
	}
	asked := s.command(reconcile...)
	s.check(asked.Start())
	s.rollOut(s.namespace, "web")
	s.check(asked.Wait())
	s.noteSays("a-0", "two")
	if status := s.topoform("operator", "status"); !strings.Contains(status, "runs bundle "+second) {
		t.Errorf("status says:\n%s", status)
	}
}

func TestAChangeOfKeyCountsForWhatWasVerifiedBefore(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": oneRelease})
	registry, signer := testregistry.Start(t), testregistry.NewSigner(t)
	tag := registry.Address("fleet:stable")
	pinned, _ := s.push(tag)
	signer.Sign(t, pinned)
	s.write("cosign.pub", string(must(os.ReadFile(signer.PublicKeyFile))))
	args := []string{"-c", tag, "--plain-http", "--interval", "1h", "--verify-key", "cosign.pub"}
	p := s.start("op", args...)
	s.statusSays("runs bundle")

	s.write("cosign.pub", string(must(os.ReadFile(testregistry.NewSigner(t).PublicKeyFile))))
	s.fails(1, []string{"operator", "reconcile"}, "no signature")

	p.terminate()
	registry.SetDown(true)
	s.scribble("a-0")
	s.start("op", args...)
	s.announces("BundleUnavailable", "keeping the stored revisions")
	s.noteSays("a-0", "first")
}

func TestPollsARegistryThatWantsALogin(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": oneRelease})
	registry := testregistry.Start(t)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry.Host})
	guarded := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "robot" || password != "pass:word" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(guarded.Close)
	s.push(registry.Address("fleet:stable"))
	s.installWith("-c", "oci://"+guarded.Listener.Addr().String()+"/fleet:stable", "--plain-http", "--interval", "200ms", "--username", "robot", "--password", "pass:word")
	s.pod()()
	s.noteSays("a-0", "first")
	s.write("topoform.yaml", "releases: [{name: a, chart: ./notes, values: [{text: second}]}]")
	s.push(registry.Address("fleet:stable"))
	s.noteSays("a-0", "second")

	// This one renders where it is pushed from, and not here.
	s.write("notes/templates/picky.yaml", `{{ if eq .Release.Namespace "`+s.namespace+`" }}{{ fail "not here" }}{{ end }}`)
	s.push(registry.Address("fleet:stable"))
	s.announces("BundleRefused", "not here")
}

func TestANewBundleRetriesARollbackOnlyIfItChangesThatRelease(t *testing.T) {
	const file = `releases:
  - {name: a, chart: ./notes, atomic: true, timeout: 3s, values: [a.yaml]}
  - {name: b, chart: ./notes, values: [{text: %s}]}`
	s := sharedSite(t, nil)
	tag := testregistry.Start(t).Address("fleet:stable")
	publish := func(valuesOfA, textOfB string) {
		s.write("a.yaml", valuesOfA)
		s.write("topoform.yaml", fmt.Sprintf(file, textOfB))
		s.push(tag)
	}
	publish("text: first", "one")
	p := s.start("op", "-c", tag, "--plain-http", "--interval", "200ms")
	s.reports("Available Upgradeable")
	publish("{text: second, deployment: never}", "one")
	s.announces("ReleaseFailed", "rolled back")

	publish("{text: second, deployment: never}", "two")
	s.noteSays("b-0", "two")
	publish("text: third", "two")
	s.noteSays("a-0", "third")
	// Revision 2 failed and 3 is its rollback. A second attempt would have taken 4.
	p.serves("/metrics", s.metric("release_revision", "a", 4), s.metric("reconcile_errors_total", "a", 1))
}

func TestARefusedBundleIsRenderedAgainOnlyAfterAChange(t *testing.T) {
	s := sharedSite(t, map[string]string{
		"topoform.yaml": "releases: [{name: a, chart: ./notes, valuesFrom: [{kind: ConfigMap, name: values}]}]",
	})
	values := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "values"}, Data: map[string]string{"values.yaml": "text: first"}}
	must(s.Client.Typed.CoreV1().ConfigMaps(s.namespace).Create(t.Context(), values, metav1.CreateOptions{}))
	s.write("notes/templates/picky.yaml", `{{ if and (eq .Release.Namespace "`+s.namespace+`") (eq .Values.text "first") }}{{ fail "not here" }}{{ end }}`)
	registry := testregistry.Start(t)
	tag := registry.Address("fleet:stable")
	s.push(tag)
	s.start("op", "-c", tag, "--plain-http", "--interval", "50ms")
	s.announces("BundleRefused", "not here")

	// A poll reads the version of the ConfigMap, and a render reads its content too.
	audited, polled := len(s.Audit(t)), len(registry.Requests())
	eventually(t, "20 polls", func() bool { return len(registry.Requests()) >= polled+20 })
	reads := slices.DeleteFunc(slices.Clone(s.Audit(t)[audited:]), func(request testcluster.Request) bool {
		return request.User != "op@"+s.namespace || request.Name != "values"
	})
	// Other tests add CRDs to this cluster, each of which may cause a render.
	if polls := len(registry.Requests()) - polled; len(reads) > polls*3/2 {
		t.Errorf("%d polls read the values %d times", polls, len(reads))
	}

	s.patchNote("values", `{"data":{"values.yaml":"text: second"}}`)
	s.noteSays("a-0", "second")
}

func TestInstallPacksAFileWhereverItsPartsLie(t *testing.T) {
	s := sharedSite(t, nil)
	key := testsops.NewKey(t)
	s.write("age.key", key.Identity)
	s.write("elsewhere/secret.sops.yaml", key.Encrypt(t, "secret.sops.yaml", "text: from-the-vault"))
	const file = "releases: [{name: a, chart: ../notes, values: [%s, {deployment: %q}]}]"
	s.write("config/topoform.yaml", fmt.Sprintf(file, s.path("elsewhere/secret.sops.yaml"), "web"))
	s.fails(2, []string{"operator", "install", "-c", "config/topoform.yaml", "--image", "topoform"}, "--age-key")
	if output := s.installWith("-c", "config/topoform.yaml", "--age-key", "age.key"); strings.Contains(output, key.Identity) {
		t.Errorf("it printed the key:\n%s", output)
	}
	s.check(errors.Join(os.Rename(s.path("notes"), s.path("aside")), os.Remove(s.path("age.key"))))
	s.pod()()
	s.rollOut(s.namespace, "web")
	s.noteSays("a-0", "from-the-vault")
	s.reports("Available Upgradeable")

	// The change that drops a kind still has permission to prune it.
	s.check(os.Rename(s.path("aside"), s.path("notes")))
	s.write("config/topoform.yaml", fmt.Sprintf(file, s.path("elsewhere/secret.sops.yaml"), ""))
	s.installWith("-c", "config/topoform.yaml")
	s.mountVolumes()
	eventually(t, "the prune", func() bool {
		_, err := s.deployment(s.namespace, "web")
		return err != nil
	})
}

func TestTheCommandsOfTheChartsNotesWork(t *testing.T) {
	s := sharedSite(t, nil)
	other := s.Namespace(t)
	s.write("topoform.yaml", fmt.Sprintf("releases: [{name: a, namespace: %s, chart: ./notes}]", other))
	notes := s.topoform("apply", "topoform", "builtin:operator", "--wait=false")
	command := func(program string) []string {
		_, rest, found := strings.Cut(notes, "  "+program+" ")
		if !found {
			t.Fatalf("no %s in:\n%s", program, notes)
		}
		line, _, _ := strings.Cut(rest, "\n")
		return strings.Fields(line)
	}
	s.topoform(append(command("topoform"), "--wait=false")...)
	s.pod()()
	s.announces("AvailableTrue", "")
	if _, err := exec.LookPath("kubectl"); err != nil {
		t.Skip("the other command needs kubectl")
	}
	kubectl := exec.Command("kubectl", command("kubectl")...)
	kubectl.Env = s.env
	if output, err := kubectl.CombinedOutput(); err != nil || !strings.Contains(string(output), "AvailableTrue") {
		t.Errorf("kubectl: %v\n%s", err, output)
	}
}
