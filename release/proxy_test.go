package release

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/topoform/topoform/manifest"
)

func TestEveryRunSucceedsThroughAFlakyProxy(t *testing.T) {
	seeds := uint64(3)
	if os.Getenv("TOPOFORM_SLOW") != "" {
		seeds = 60
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f := newFixture(t, settings, login(randomPassword), neverReady, when("old", configMap("old", "")), when("adopted", configMap("loose", "ours")),
				hook("before", "pre-install,pre-upgrade,pre-rollback"), hook("check", "test"),
				`{apiVersion: v1, kind: ConfigMap, metadata: {name: after,
  annotations: {helm.sh/hook: "post-install,post-upgrade,post-rollback,pre-delete", helm.sh/hook-delete-policy: hook-succeeded}}}`,
				`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: readers},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .Values.value }} }}`)
			f.runner.Cluster = f.cluster.Flaky(t, seed).Client
			f.spec.Wait, f.spec.Atomic, f.spec.Test = new(true), true, true
			hooks := []string{"hook ConfigMap/before", "hook ConfigMap/after"}

			installed := f.startApply("value=view", "old=true")
			f.reportRolledOut()
			result, err := installed()
			f.must(err)
			f.wantDone(result, append(hooks, "create ConfigMap/settings", "create Secret/login", "create Deployment/web",
				"create ConfigMap/old", "create RoleBinding/readers", "hook ConfigMap/check")...)
			password := f.password()

			f.createByHand(configMap("loose", "theirs") + "\n  dropped: soon")
			f.spec.Adopt = true
			f.wantDone(f.apply("value=edit", "adopted=true"), append(hooks, "change ConfigMap/settings", "change ConfigMap/loose",
				"replace RoleBinding/readers", "prune ConfigMap/old", "hook ConfigMap/check")...)
			equal(f, "the adopted data", fmt.Sprint(f.configMap("loose").Data), "map[value:ours]")
			f.quiet("value=edit", "adopted=true")

			result, err = f.runner.Rollback(t.Context(), f.spec.Namespace, f.spec.Name, 0, Policy{})
			f.must(err)
			f.wantDone(result, append(hooks, "change ConfigMap/settings", "prune ConfigMap/loose", "replace RoleBinding/readers", "create ConfigMap/old")...)
			f.wantHistory("1 install superseded, 2 upgrade superseded, 3 rollback deployed")
			equal(f, "password", f.password(), password)

			f.wantDone(f.delete(Policy{}), "hook ConfigMap/after", "prune ConfigMap/settings", "prune Secret/login", "prune Deployment/web",
				"prune ConfigMap/old", "prune RoleBinding/readers", "prune ConfigMap/before", "prune ConfigMap/check")
			equal(f, "Secrets left", fmt.Sprint(f.secretNames()), "[]")
		})
	}
}

func TestAProxyThatRefusesListsOfMetadata(t *testing.T) {
	for _, code := range []int{http.StatusBadRequest, http.StatusForbidden, http.StatusNotAcceptable, http.StatusInternalServerError} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			f := newFixture(t, "{{ range until (int .Values.count) }}\n---\n"+configMap("c{{ . }}", "ours")+"\n{{ end }}",
				when("gadgets", gadgetWith("name: owner", "")), when("gadgets", gadgetWith("name: plain", "")))
			f.defineGadgets("")
			var refused atomic.Int32
			f.behindProxy(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadataList") {
					refused.Add(1)
					http.Error(w, "unsupported content type", code)
					return
				}
				next.ServeHTTP(w, r)
			})
			f.apply("count=10", "gadgets=true")
			f.claimOwnedBy("Gadget/owner")
			f.mergeInto("ConfigMap/c0", "data: {value: edited}")
			equal(f, "drift", fmt.Sprint(f.liveStatus().Drifted), fmt.Sprint([]manifest.ID{{Kind: "ConfigMap", Namespace: f.spec.Namespace, Name: "c0"}}))
			f.wantDone(f.apply("count=9"), "change ConfigMap/c0", "prune ConfigMap/c9", "keep Gadget/owner", "prune Gadget/plain")
			equal(f, "warnings of the claim", f.count("PersistentVolumeClaim/data would go with it"), 1)
			equal(f, "a list was refused", refused.Load() > 0, true)
		})
	}
}
