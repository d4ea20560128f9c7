package apply_test

import (
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/manifest"
)

func TestForeignObjectIsRefused(t *testing.T) {
	f := newFixture(t)
	f.create("kubectl-create", configMap("loose", "a: b"))
	f.sibling("other").apply(configMap("theirs", ""))
	f.refused([]string{`ConfigMap/loose`, `"kubectl-create"`, "topoform release " + f.namespace + "/other", "--adopt"},
		configMap("new", ""), configMap("loose", ""), configMap("theirs", ""))
}

func TestAdoption(t *testing.T) {
	for _, deployer := range []string{"helm", "kubectl-client-side-apply"} {
		t.Run(deployer, func(t *testing.T) {
			f := newFixture(t)
			const container = "env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}], ports: [{containerPort: 80}], resources: {limits: {cpu: 2000m}},"
			f.create(deployer, deployment("minReadySeconds: 5,", container), service("type: NodePort,"), configMap("c", "a: b, dropped: c"))
			f.patch("kubectl-rollout", "Deployment/web", `{"spec": {"template": {"metadata": {"annotations": {"restarted": "once"}}}}}`)
			web, svc := f.live("Deployment/web"), f.live("Service/web")

			f.options.Adopt = true
			changes := f.apply(deployment("minReadySeconds: 5,", container), service("type: NodePort,"), configMap("c", "a: b"))
			for _, change := range changes {
				live := f.live(change.String())
				if !sameContent(change.After, live) {
					t.Errorf("the plan was not exact (-shown +live):\n%s", cmp.Diff(change.After.Object, live.Object))
				}
			}
			f.want("Deployment/web", "metadata.uid", string(web.GetUID()))
			f.want("Deployment/web", "metadata.generation", "2")
			f.want("ConfigMap/c", "data", "map[a:b]")
			if diff := cmp.Diff(svc.Field("spec"), f.live("Service/web").Field("spec")); diff != "" {
				t.Errorf("adoption changed the Service:\n%s", diff)
			}

			f.options.Adopt = false
			f.apply(deployment("", container))
			f.want("Deployment/web", "spec.minReadySeconds", "<nil>")
		})
	}
}

func TestOldReleaseLeavesWhatIsNoLongerItsOwn(t *testing.T) {
	f := newFixture(t)
	f.apply(configMap("stays", ""), configMap("moved", "a: b"), configMap("remade", ""), configMap("helms", "a: b"))
	f.patch("helm", "ConfigMap/helms", `{"metadata": {"annotations": {"meta.helm.sh/release-name": "other"}}}`)
	heir := f.sibling("heir")
	heir.options.Adopt = true
	heir.apply(configMap("moved", "a: b"))
	f.remove("ConfigMap/remade")
	f.create("someone", `{apiVersion: v1, kind: ConfigMap, metadata: {name: remade, labels: {topoform.io/release: app}}}`)

	f.wantChanges(f.apply(configMap("stays", "")))
	f.wantExists(true, "ConfigMap/moved", "ConfigMap/remade", "ConfigMap/helms")
}

func TestReleasesShareANamespace(t *testing.T) {
	f := newFixture(t)
	other := f.sibling("other")
	f.apply(namespace("first: a, both: first"))
	other.apply(namespace("second: b, both: second"))
	f.quiet(namespace("first: a, both: first"))
	other.quiet(namespace("second: b, both: second"))
	for label, want := range map[string]string{"first": "a", "second": "b", "both": "first"} {
		f.want("Namespace/extra-NS", "metadata.labels."+label, want)
	}

	f.options.AllowDelete = append(f.options.AllowDelete, "Namespace/*")
	f.wantChanges(f.apply(configMap("c", "")), "create ConfigMap/c", "keep Namespace/extra-NS")
}

func TestAdoptionFromAProgramThatEmbedsHelm(t *testing.T) {
	f := newFixture(t)
	f.create("terraform-provider-helm", `{apiVersion: v1, kind: ConfigMap, data: {a: b, dropped: c},
  metadata: {name: c, annotations: {meta.helm.sh/release-name: app, meta.helm.sh/release-namespace: NS}}}`)
	f.options.Adopt = true
	f.apply(configMap("c", "a: b"))
	f.want("ConfigMap/c", "data", "map[a:b]")
	f.want("ConfigMap/c", "metadata.annotations", "<nil>")
}

// sameContent compares two states of an object, but for who owns its fields.
func sameContent(a, b *manifest.Object) bool {
	content := func(object *manifest.Object) map[string]any {
		object = object.Clone()
		object.SetManagedFields(nil)
		object.SetResourceVersion("")
		return object.Object
	}
	return reflect.DeepEqual(content(a), content(b))
}
