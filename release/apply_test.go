package release

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/topology"
)

func TestHooksAndRevisionsFollowRealChanges(t *testing.T) {
	f := newFixture(t, settings, hook("first", "pre-install"), hook("next", "pre-upgrade,post-upgrade"), hook("last", "pre-delete"))
	f.file("templates/NOTES.txt", "Value is {{ .Values.value }}")
	equal(f, "notes", f.apply("value=a").Notes, "Value is a")
	f.quiet("value=a")
	f.quiet("value=a", "unused=b")

	_, err := f.cluster.Client.Typed.CoreV1().ConfigMaps(f.spec.Namespace).
		Patch(t.Context(), "settings", types.MergePatchType, []byte(`{"data": {"value": "drift"}}`), metav1.PatchOptions{})
	f.must(err)
	equal(f, "notes after a repair", f.apply("value=a").Notes, "")
	equal(f, "value", f.configMap("settings").Data["value"], "a")
	equal(f, "hooks run", f.count("hook succeeded"), 1)

	f.apply("value=b")
	equal(f, "upgrade hooks run", f.count("upgrade hook succeeded"), 2)
	f.wantHistory("1 install superseded, 2 upgrade deployed")

	f.delete(Policy{})
	equal(f, "delete hooks run", f.count("pre-delete hook succeeded"), 1)
	equal(f, "Secrets left", len(f.secretNames()), 0)
	equal(f, "settings", f.configMap("settings"), nil)
}

func TestMomentMovesOnlyWithAChange(t *testing.T) {
	f := newFixture(t, settings, configMap("moment", "{{ .Release.Revision }} {{ .Release.IsInstall }} {{ now.Unix }}"))
	f.apply("value=a")
	first := f.configMap("moment").Data["value"]
	f.advance(time.Hour)
	f.quiet("value=a", "unused=b")

	f.apply("value=b")
	second := f.configMap("moment").Data["value"]
	if !strings.HasPrefix(first, "1 true ") || !strings.HasPrefix(second, "2 false ") || first[7:] == second[8:] {
		t.Errorf("the moments are %q and %q", first, second)
	}
	f.quiet("value=b", "unused=c")
}

func TestPasswordsLastAsLongAsTheirVolumes(t *testing.T) {
	for name, password := range map[string]string{"drawn": randomPassword, "looked up": lookedUp} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, login(password), settings, claim)
			f.file("templates/NOTES.txt", "Log in with {{ include (print .Template.BasePath \"/all.yaml\") . }}")
			notes := f.apply("value=a").Notes
			first := f.password()
			equal(f, "notes show the password", strings.Contains(notes, first), false)
			f.quiet("value=a")
			f.apply("value=b")
			equal(f, "password after an upgrade", f.password(), first)

			f.delete(Policy{})
			f.apply("value=c")
			equal(f, "password after a new install", f.password(), first)
			f.wantHistory("1 install deployed")

			f.delete(Policy{AllowDelete: manifest.Targets{"PersistentVolumeClaim/data"}})
			equal(f, "Secrets left", len(f.secretNames()), 0)
		})
	}
}

func TestNamespaceIsCreatedOnlyOnRequest(t *testing.T) {
	f := newFixture(t, settings)
	f.spec.Namespace += "-new"
	_, err := f.try()
	f.wantError(err, "namespace "+f.spec.Namespace+" does not exist")
	equal(f, "it is ErrNoNamespace", errors.Is(err, ErrNoNamespace), true)
	f.spec.CreateNamespace = true
	f.apply()
	created, err := f.cluster.Client.Typed.CoreV1().Namespaces().Get(f.Context(), f.spec.Namespace, metav1.GetOptions{})
	f.must(err)
	equal(f, "Helm's label", created.Labels["name"], f.spec.Namespace)

	f.spec.Namespace, f.spec.CreateNamespace = f.spec.Namespace+"er", false
	f.chart(settings, "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {{ .Release.Namespace }}")
	f.apply()
	f.quiet()
}

func TestOneShotApplyKeepsTheShapeOverLostNodes(t *testing.T) {
	f := newFixture(t, settings)
	f.file("topology.yaml.gotmpl", "value: {{ .Topology.workers.replicas }}")
	t.Run("with two nodes", func(t *testing.T) {
		f.cluster.AddNode(t, f.spec.Namespace+"-a")
		f.cluster.AddNode(t, f.spec.Namespace+"-b")
		f.apply()
	})
	f.apply()
	equal(f, "replicas", f.configMap("settings").Data["value"], "2")
	f.awaitEvent("set the release's topology to SingleReplica")

	f.spec.Topology = "SingleReplica"
	f.apply()
	equal(f, "replicas", f.configMap("settings").Data["value"], "1")
}

func TestAKeptQuorumIsReportedOnlyIfTheChartReadsIt(t *testing.T) {
	f := newFixture(t, settings)
	f.file("topology.yaml.gotmpl", "value: {{ .Topology.kubeVersion | empty }}")
	large, err := topology.Load("HighlyAvailable", "")
	f.must(err)
	large.Workers.Quorum = 5 // No count of nodes gives that, so it is kept whatever nodes other tests have added.
	_, err = f.runner.Apply(t.Context(), f.prepare(), ApplyOptions{Facts: large})
	f.must(err)
	f.diff()
	equal(f, "warnings", f.count("quorum stays"), 0)

	f.file("topology.yaml.gotmpl", "value: {{ .Topology.workers.quorum }}")
	f.apply()
	f.apply()
	equal(f, "warnings of two applies", f.count("workers.quorum stays 5"), 2)
}

func TestLargeRelease(t *testing.T) {
	objects, size := 40, 60_000 // Enough for a revision of several parts.
	if os.Getenv("TOPOFORM_SLOW") != "" {
		objects, size = 5000, 4000
	}
	f := newFixture(t, fmt.Sprintf("{{ range $i := until %d }}\n---\n%s\n{{ end }}", objects,
		configMap("c{{ $i }}", fmt.Sprintf("{{ $.Values.value }}{{ range until %d }}{{ print $i `.` . | sha256sum }}{{ end }}", size/64))))
	f.apply("value=a")
	f.quiet("value=a")
	f.apply("value=b")
	_, err := f.rollback(0)
	f.must(err)
	equal(f, "value", f.configMap("c7").Data["value"][0], 'a')
	equal(f, "has a second part", strings.Contains(strings.Join(f.secretNames(), " "), "topoform-revision.app.1.1"), true)
	f.delete(Policy{})
	equal(f, "Secrets left", len(f.secretNames()), 0)
}

func TestPasswordFollowsARenamedTemplate(t *testing.T) {
	f := newFixture(t, login(randomPassword))
	f.apply()
	password := f.password()
	f.chart()
	f.file("templates/renamed.yaml", login(randomPassword))
	f.apply()
	f.must(f.cluster.Client.Typed.CoreV1().Secrets(f.spec.Namespace).Delete(t.Context(), "login", metav1.DeleteOptions{}))
	f.apply()
	equal(f, "password", f.password(), password)
}

func TestRegenerateOutlastsASecondRender(t *testing.T) {
	f := newFixture(t, login(lookedUp), configMap("revision", "{{ .Release.Revision }}"))
	f.apply()
	password := f.password()
	f.spec.Regenerate = manifest.Targets{"Secret/login"}
	f.apply()
	equal(f, "the password is new", f.password() != password, true)
	f.spec.Regenerate = nil
	f.quiet()
}

func TestPasswordChangedByHandLastsAsLongAsItsVolume(t *testing.T) {
	f := newFixture(t, login(lookedUp), claim)
	f.apply()
	_, err := f.cluster.Client.Typed.CoreV1().Secrets(f.spec.Namespace).
		Patch(t.Context(), "login", types.MergePatchType, []byte(`{"stringData": {"password": "rotated"}}`), metav1.PatchOptions{})
	f.must(err)
	f.delete(Policy{})
	f.delete(Policy{})
	f.apply()
	equal(f, "password", f.password(), "rotated")

	f.delete(Policy{AllowDelete: manifest.Targets{"PersistentVolumeClaim/data"}})
	equal(f, "Secrets left", len(f.secretNames()), 0)
}

func TestAnApplyAfterAFailedDeleteIsNoInstall(t *testing.T) {
	f := newFixture(t, settings, hook("seed", "pre-install"), hook("Invalid", "pre-delete"))
	f.apply()
	_, err := f.runner.Delete(f.Context(), f.spec.Namespace, f.spec.Name, Policy{})
	f.wantError(err, "pre-delete hook")
	f.apply()
	equal(f, "install hooks run", f.count("pre-install hook succeeded"), 1)
	f.quiet()
}

func TestADeleteAfterAFailedRevivalRunsItsHooksAgain(t *testing.T) {
	f := newFixture(t, neverReady, hook("drain", "pre-delete"), hook("Invalid", "post-delete"))
	f.apply()
	for range 2 {
		_, err := f.runner.Delete(f.Context(), f.spec.Namespace, f.spec.Name, Policy{})
		f.wantError(err, "post-delete hook")
		f.spec.NoHooks, f.spec.Wait, f.spec.Timeout = true, new(true), 3*time.Second
		_, err = f.try()
		f.wantError(err, "Deployment/web")
	}
	equal(f, "delete hooks run", f.count("pre-delete hook succeeded"), 2)
}

func TestAtomicDeletesNoReleaseWhoseRecordWasLost(t *testing.T) {
	f := newFixture(t, settings, when("broken", hook("Invalid", "post-install")))
	f.apply("value=a")
	f.deleteSecret(RecordName("app"))
	f.spec.Atomic = true
	_, err := f.try("value=a", "broken=true")
	f.wantError(err, "post-install hook", "no earlier revision has worked")
	equal(f, "the ConfigMap exists", f.configMap("settings") != nil, true)
}
