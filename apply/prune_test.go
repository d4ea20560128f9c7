package apply_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	. "github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/manifest"
)

func TestDataIsKeptUnlessNamed(t *testing.T) {
	f := newFixture(t)
	cascading := statefulSet(selectDB+"persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete},", "app: db", "data", "1Gi")
	f.apply(configMap("stays", ""), configMap("goes", ""), claimed, crd(""), namespace(""), cascading)

	f.wantChanges(f.apply(configMap("stays", "")), "prune ConfigMap/goes", "keep CustomResourceDefinition/widgets.example.NS",
		"keep Namespace/extra-NS", "keep PersistentVolumeClaim/data", "keep StatefulSet/db")
	f.wantEvent("--allow-delete PersistentVolumeClaim/data")
	f.quiet(configMap("stays", ""))

	f.options.AllowDelete = manifest.Targets{"persistentvolumeclaim/da*", "StatefulSet/db"}
	f.apply(configMap("stays", ""))
	f.wantExists(false, "ConfigMap/goes", "PersistentVolumeClaim/data", "StatefulSet/db")
	f.wantExists(true, "CustomResourceDefinition/widgets.example.NS", "Namespace/extra-NS")
}

func TestKeepPolicy(t *testing.T) {
	f := newFixture(t)
	asked := strings.Replace(configMap("asked", ""), "name: asked", "name: asked, annotations: {helm.sh/resource-policy: keep}", 1)
	f.apply(asked, configMap("marked", ""), configMap("read", ""))
	f.patch("someone", "ConfigMap/asked", `{"metadata": {"annotations": null}}`)
	f.patch("someone", "ConfigMap/marked", `{"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}`)
	f.options.LookedUp = []manifest.ID{f.live("ConfigMap/read").ID()}

	f.apply(configMap("other", ""))
	f.quiet(configMap("other", ""))
	f.wantExists(true, "ConfigMap/asked", "ConfigMap/marked", "ConfigMap/read")
}

func TestNoPruneAfterAFailure(t *testing.T) {
	f := newFixture(t)
	f.apply(configMap("old", ""))
	f.options.Upgrade = false // So that the fault is met half-way.
	_, err := f.try(configMap("new", ""), deployment("replicas: -1,", ""))
	f.wantError(err, "spec.replicas")
	f.wantExists(true, "ConfigMap/old", "ConfigMap/new")

	f.apply(configMap("third", ""))
	f.wantExists(false, "ConfigMap/old", "ConfigMap/new")
}

func TestFailedDeleteIsTriedAgain(t *testing.T) {
	f := newFixture(t)
	f.apply(configMap("stays", ""), configMap("goes", ""))
	f.client = f.cluster.User(t, f.namespace, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get"}}).Client
	_, err := f.try(configMap("stays", ""))
	f.wantError(err, "ConfigMap/goes: deleting", "forbidden")

	f.client = f.cluster.Client
	f.wantChanges(f.apply(configMap("stays", "")), "prune ConfigMap/goes")
}

func TestNamespaceStaysForWhatIsKeptInIt(t *testing.T) {
	f := newFixture(t)
	f.apply(namespace(""), strings.Replace(claimed, "name: data", "name: data, namespace: extra-NS", 1))
	f.options.Delete, f.options.AllowDelete = true, manifest.Targets{"Namespace/*"}
	f.wantChanges(f.apply(), "keep Namespace/extra-NS", "keep PersistentVolumeClaim/data")
}

// ownedBy returns a patch that gives an object its owner.
func (f *fixture) ownedBy(target string) string {
	owner := f.live(target)
	return fmt.Sprintf(`{"metadata": {"ownerReferences": [{"apiVersion": %q, "kind": %q, "name": %q, "uid": %q}]}}`,
		owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())
}

func TestResourceThatOwnsANamespaceIsKept(t *testing.T) {
	f := newFixture(t)
	clusterWide := strings.Replace(crd(""), "scope: Namespaced", "scope: Cluster", 1)
	f.apply(clusterWide, widget(""))
	f.create("operator", namespace(""))
	f.patch("operator", "Namespace/extra-NS", f.ownedBy("Widget/one"))
	f.wantChanges(f.apply(clusterWide), "keep Widget/one")
	f.wantEvent("Namespace/extra-")

	f.options.AllowDelete = manifest.Targets{"Namespace/extra-*"}
	f.apply(clusterWide)
	f.wantExists(false, "Widget/one")
}

func TestOwnersAreFollowedWhateverTheirKinds(t *testing.T) {
	f := newFixture(t)
	f.apply(configMap("stays", ""), configMap("top", ""), configMap("of-a-pod", ""))
	f.create("operator", configMap("middle", ""), configMap("bottom", ""), claimed, strings.Replace(claimed, "name: data", "name: scratch", 1),
		`{apiVersion: v1, kind: Pod, metadata: {name: worker}, spec: {containers: [{name: main, image: a}]}}`)
	for dependent, owner := range map[string]string{
		"ConfigMap/middle": "ConfigMap/top", "ConfigMap/bottom": "ConfigMap/middle", "PersistentVolumeClaim/data": "ConfigMap/bottom",
		"ConfigMap/top": "ConfigMap/bottom", // A loop must end the search too.
		"Pod/worker":    "ConfigMap/of-a-pod", "PersistentVolumeClaim/scratch": "Pod/worker",
	} {
		f.patch("operator", dependent, f.ownedBy(owner))
	}
	f.wantChanges(f.apply(configMap("stays", "")), "prune ConfigMap/of-a-pod", "keep ConfigMap/top")
}

func TestAnObjectThatBecomesAHookIsNotPruned(t *testing.T) {
	for _, event := range []manifest.HookEvent{manifest.PreUpgrade, manifest.PostUpgrade, manifest.PreInstall} {
		t.Run(string(event), func(t *testing.T) {
			f := newFixture(t)
			f.apply(configMap("stays", ""), configMap("c", ""))
			f.options.Before, f.options.After = manifest.PreUpgrade, manifest.PostUpgrade
			hook := strings.Replace(configMap("c", ""), "name: c", "name: c, annotations: {helm.sh/hook: "+string(event)+"}", 1)
			for _, change := range f.apply(configMap("stays", ""), hook) {
				if change.Action == Prune {
					t.Errorf("%s is reported as deleted", change.ID)
				}
			}
			f.wantExists(true, "ConfigMap/c")
			f.options.Delete = true
			f.apply()
			f.wantExists(false, "ConfigMap/c")
		})
	}
}

func TestResourceThatOwnsClaimsThroughAStatefulSetIsKept(t *testing.T) {
	f := newFixture(t)
	f.apply(crd(""), widget(""))
	f.create("operator", statefulSet(selectDB, "app: db", "data", "1Gi"), claimed)
	f.patch("operator", "StatefulSet/db", f.ownedBy("Widget/one"))
	f.patch("controller", "PersistentVolumeClaim/data", f.ownedBy("StatefulSet/db"))
	f.wantChanges(f.apply(crd("")), "keep Widget/one")
}

func TestControllerOutlivesItsResourcesFinalizer(t *testing.T) {
	f := newFixture(t)
	f.apply(crd(""), widget(""), deployment("", ""))
	f.patch("controller", "Widget/one", `{"metadata": {"finalizers": ["example.com/clean-up"]}}`)
	f.options.Delete, f.execution.Wait = true, true
	for range 2 {
		f.wantError(f.timesOutWith("waiting for its deletion"), "Widget/one")
		f.wantExists(true, "Deployment/web")
	}
	f.patch("controller", "Widget/one", `{"metadata": {"finalizers": null}}`)
	f.timeout = time.Minute
	f.apply()
	f.wantExists(false, "Deployment/web")
}
