package release

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/manifest"
)

// ownBy gives an object the owner reference that a Gadget's controller would.
func (f *fixture) ownBy(target, gadget string) {
	f.mergeInto(target, fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: %s/v1, kind: Gadget, name: %s, uid: %s}]}",
		f.ownGroup(), strings.TrimPrefix(gadget, "Gadget/"), f.uidOfLive(gadget)))
}

func (f *fixture) claimOwnedBy(gadget string) {
	f.createByHand(claim)
	f.ownBy("PersistentVolumeClaim/data", gadget)
}

// https://github.com/external-secrets/kubernetes-external-secrets/issues/604
func TestAPruneTakesNothingThatTheChartStillHas(t *testing.T) {
	f := newFixture(t, login("plain"), when("synced", gadgetWith("name: sync", "")))
	f.defineGadgets("")
	f.apply("synced=true")
	f.ownBy("Secret/login", "Gadget/sync")
	f.wantPreviewed(f.diff(), "keep Gadget/sync: Secret/login would go with it")
	f.wantDone(f.apply(), "keep Gadget/sync")
	f.quiet()

	f.spec.AllowDelete = manifest.Targets{"Gadget/sync"}
	f.wantDone(f.apply(), "prune Gadget/sync")
}

// https://github.com/external-secrets/external-secrets/issues/497
func TestADeleteTakesNothingThatAsksToBeKept(t *testing.T) {
	f := newFixture(t, gadgetWith("name: sync", ""), gadgetWith("name: other", ""), settings,
		`{apiVersion: v1, kind: Secret, metadata: {name: login, annotations: {helm.sh/resource-policy: keep}}}`)
	f.defineGadgets("")
	f.apply()
	f.ownBy("Secret/login", "Gadget/sync")
	f.ownBy("ConfigMap/settings", "Gadget/other")
	f.wantDone(f.delete(Policy{}), "keep Secret/login", "keep Gadget/sync", "prune Gadget/other", "prune ConfigMap/settings")
}

// https://github.com/PaloAltoNetworks/prisma-cloud-compute-operator/issues/30
func TestAHookIsNotReplacedOverItsClaim(t *testing.T) {
	f := newFixture(t, settings, gadgetWith(`name: db, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}`, ""))
	f.defineGadgets("")
	f.apply("value=a")
	first := f.uidOfLive("Gadget/db")
	f.apply("value=b")
	second := f.uidOfLive("Gadget/db")
	equal(f, "a hook that owns nothing is replaced", first != second, true)

	f.claimOwnedBy("Gadget/db")
	f.apply("value=c")
	equal(f, "UID", f.uidOfLive("Gadget/db"), second)
	equal(f, "warnings", f.count("PersistentVolumeClaim/data would go with it"), 1)
}

// https://github.com/fluxcd/kustomize-controller/issues/510. Events are what two groups still serve.
func TestAnObjectThatMovesToAnotherGroupIsNotPruned(t *testing.T) {
	const common = `kind: Event, metadata: {name: note}, type: Normal, reason: Noted, action: Note, reportingInstance: me, eventTime: "2026-01-01T00:00:00.000000Z"`
	const about = `{kind: Pod, name: web, namespace: "{{ .Release.Namespace }}"}`
	f := newFixture(t, `{apiVersion: v1, `+common+`, reportingComponent: example.com/me, involvedObject: `+about+` }`)
	f.apply()
	uid := f.uidOfLive("Event/note")
	f.chart(`{apiVersion: events.k8s.io/v1, ` + common + `, reportingController: example.com/me, regarding: ` + about + ` }`)
	f.apply()
	equal(f, "UID", f.uidOfLive("Event/note"), uid)
	f.quiet()
}

// https://github.com/kubernetes-sigs/kro/pull/1040
func TestANamesakeThatIsSparedIsNotReportedAsDeleted(t *testing.T) {
	f := newFixture(t, neverReady, when("old", configMap("old", "")))
	f.apply("old=true")
	f.spec.Wait = nil
	outcome := f.startApply()
	f.awaitEvent("has not seen the latest change")
	f.must(f.cluster.Client.Typed.CoreV1().ConfigMaps(f.spec.Namespace).Delete(t.Context(), "old", metav1.DeleteOptions{}))
	f.createByHand(configMap("old", "theirs"))
	f.reportRolledOut()
	result, err := outcome()
	f.must(err)
	f.wantDone(result)
	equal(f, "events of a deletion", f.count("deleted"), 0)
	equal(f, "value", f.configMap("old").Data["value"], "theirs")
	f.quiet()
}

// https://github.com/tigera/operator/issues/2031
func TestADeletionThatAFinalizerHoldsSaysSo(t *testing.T) {
	f := newFixture(t, settings)
	f.apply()
	f.mergeInto("ConfigMap/settings", "metadata: {finalizers: [example.com/hold]}")
	f.delete(Policy{})
	equal(f, "events", f.count("ConfigMap/settings: deleted (it stays until its finalizers are done: example.com/hold)"), 1)
}

// https://github.com/helm/helm/issues/9226
func TestAFailedWriteOrDeleteIsNotReportedAsDone(t *testing.T) {
	f := newFixture(t, configMap("a", "{{ .Values.value }}"), configMap("b", "{{ .Values.value }}"))
	f.apply("value=1")
	var refusing atomic.Bool
	refusing.Store(true)
	f.behindProxy(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if refusing.Load() && r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") && strings.HasSuffix(r.URL.Path, "/configmaps/b") {
			answerAsApiserver(w, http.StatusTeapot, "not now")
			return
		}
		next.ServeHTTP(w, r)
	})
	result, err := f.try("value=2")
	f.wantError(err, "ConfigMap/b", "not now")
	f.wantDone(result, "change ConfigMap/a")
	status := f.liveStatus()
	equal(f, "status", fmt.Sprint(status.State, status.Drifted), "failed[ConfigMap/b]")
	equal(f, "changes in the diff", len(f.diff("value=2").Changes), 1)

	result, err = f.runner.Delete(t.Context(), f.spec.Namespace, f.spec.Name, Policy{})
	f.wantError(err, "ConfigMap/b", "not now")
	f.wantDone(result, "prune ConfigMap/a")
	equal(f, "state", f.liveStatus().State, Deleting)
	refusing.Store(false)
	f.wantDone(f.delete(Policy{}), "prune ConfigMap/b")
}
