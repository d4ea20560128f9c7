package release

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/manifest"
)

// reach finds a target such as Deployment.apps/web, in whose name NS stands for the namespace.
func (f *fixture) reach(target string) (dynamic.ResourceInterface, string) {
	f.Helper()
	kind, name, _ := strings.Cut(strings.ReplaceAll(target, "NS", f.spec.Namespace), "/")
	var client dynamic.ResourceInterface
	testcluster.Eventually(f, func() error {
		api, err := f.cluster.Client.Discover(f.Context())
		if err != nil {
			return err
		}
		resource, served := api.Resource(schema.ParseGroupKind(kind).WithVersion(""))
		if !served {
			return fmt.Errorf("%s is not served", kind)
		}
		client = f.cluster.Client.Dynamic.Resource(resource.GroupVersionResource)
		if resource.Namespaced {
			client = f.cluster.Client.Dynamic.Resource(resource.GroupVersionResource).Namespace(f.spec.Namespace)
		}
		return nil
	})
	return client, name
}

// editAs sends a merge patch, or a JSON patch if it is a list.
func (f *fixture) editAs(manager, target, patch string, subresource ...string) {
	f.Helper()
	client, name := f.reach(target)
	kind := types.MergePatchType
	if strings.HasPrefix(patch, "[") {
		kind = types.JSONPatchType
	}
	_, err := client.Patch(f.Context(), name, kind, []byte(patch), metav1.PatchOptions{FieldManager: manager}, subresource...)
	f.must(err)
}

func (f *fixture) createAs(manager, document string) {
	f.Helper()
	object := &unstructured.Unstructured{}
	f.must(yaml.Unmarshal([]byte(strings.ReplaceAll(document, "NS", f.spec.Namespace)), object))
	client, _ := f.reach(object.GroupVersionKind().GroupKind().String())
	_, err := client.Create(f.Context(), object, metav1.CreateOptions{FieldManager: manager})
	f.must(err)
}

// wantLive compares what kubectl would print for a JSONPath. An object that does not exist gives "gone".
func (f *fixture) wantLive(target, path, want string) {
	f.Helper()
	client, name := f.reach(target)
	live, err := client.Get(f.Context(), name, metav1.GetOptions{})
	var got strings.Builder
	if apierrors.IsNotFound(err) {
		got.WriteString("gone")
	} else {
		f.must(err)
		query := jsonpath.New("").AllowMissingKeys(true)
		f.must(query.Parse("{" + path + "}"))
		f.must(query.Execute(&got, live.Object))
	}
	equal(f, target+" "+path, got.String(), want)
}

const (
	webhookTarget  = "ValidatingWebhookConfiguration.admissionregistration.k8s.io/NS"
	controllerFail = `[{"op": "replace", "path": "/webhooks/0/failurePolicy", "value": "Fail"}]`
)

func webhookWith(field string) string {
	return `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: {{ .Release.Namespace }} }
webhooks:
- name: a.b.c
  sideEffects: None
  timeoutSeconds: 5
  admissionReviewVersions: [v1]
  clientConfig: {service: {name: web, namespace: web}}
  ` + field
}

func TestFieldThatIsRenderedOnlyOnInstallIsLeftToItsController(t *testing.T) {
	for name, field := range map[string]string{
		"IsUpgrade": "{{ if not .Release.IsUpgrade }}failurePolicy: Ignore{{ end }}",
		"Revision":  "{{ if eq .Release.Revision 1 }}failurePolicy: Ignore{{ end }}",
		"else":      "failurePolicy: {{ if .Release.IsInstall }}Ignore{{ else }}Fail{{ end }}",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, webhookWith(field), settings)
			f.apply()
			f.wantLive(webhookTarget, ".webhooks[0].failurePolicy", "Ignore")
			f.editAs("pilot-discovery", webhookTarget, controllerFail)
			equal(f, "changes in the diff", len(f.diff().Changes), 0)
			equal(f, "changes", len(f.apply().Changes), 0)
			f.quiet()

			f.editAs("kubectl-edit", webhookTarget, `[{"op": "replace", "path": "/webhooks/0/timeoutSeconds", "value": 30}]`)
			f.apply()
			f.wantLive(webhookTarget, ".webhooks[0]['failurePolicy', 'timeoutSeconds']", "Fail 5")
			f.wantHistory("1 install deployed")
			f.apply("value=new")
			f.wantLive(webhookTarget, ".webhooks[0].failurePolicy", "Fail")
			f.quiet("value=new")
		})
	}
}

func TestFieldThatIsAlwaysRenderedIsTakenBack(t *testing.T) {
	f := newFixture(t, webhookWith("failurePolicy: Ignore"), configMap("phase", "{{ .Release.IsUpgrade }}"))
	f.apply()
	f.editAs("pilot-discovery", webhookTarget, controllerFail)
	f.apply()
	f.wantLive(webhookTarget, ".webhooks[0].failurePolicy", "Ignore")
}

const (
	puller = `apiVersion: v1
kind: ServiceAccount
metadata: {name: robot}
{{ with .Values.pull }}imagePullSecrets: [{{ range . }}{name: {{ . }} }, {{ end }}]{{ end }}`
	platformAppends = `[{"op": "add", "path": "/imagePullSecrets/-", "value": {"name": "dockercfg"}}]`
	pullSecrets     = ".imagePullSecrets[*].name"
)

func TestChartChangesAListThatAPlatformAppendsTo(t *testing.T) {
	for _, seen := range []bool{false, true} {
		t.Run(fmt.Sprint("seen by an apply: ", seen), func(t *testing.T) {
			f := newFixture(t, puller)
			f.apply("pull={a,b}")
			f.editAs("openshift-controller-manager", "ServiceAccount/robot", platformAppends)
			equal(f, "changes in the diff", len(f.diff("pull={a,b}").Changes), 0)
			if seen {
				equal(f, "changes", len(f.apply("pull={a,b}").Changes), 0)
			}
			f.apply("pull={a,c}")
			f.wantLive("ServiceAccount/robot", pullSecrets, "a c dockercfg")
			f.quiet("pull={a,c}")
			f.apply()
			f.wantLive("ServiceAccount/robot", pullSecrets, "dockercfg")
			f.quiet()
			_, err := f.rollback(1)
			f.must(err)
			f.wantLive("ServiceAccount/robot", pullSecrets, "a b dockercfg")
		})
	}
}

// The failed revision is the newest that is stored, and yet it never reached the object.
func TestItemLeavesAnAppendedListAfterAFailedUpgrade(t *testing.T) {
	f := newFixture(t, puller, when("stuck", `{apiVersion: v1, kind: Pod, metadata: {name: stuck, annotations: {helm.sh/hook: pre-upgrade}},
  spec: {restartPolicy: Never, containers: [{name: main, image: none}]}}`))
	f.apply("pull={a,b}")
	f.editAs("openshift-controller-manager", "ServiceAccount/robot", platformAppends)
	failed, prepared := make(chan error), f.prepare("pull={a}", "stuck=true")
	go func() {
		_, err := f.runner.Apply(t.Context(), prepared, ApplyOptions{})
		failed <- err
	}()
	pods, name := f.reach("Pod/stuck")
	testcluster.Eventually(t, func() error {
		_, err := pods.Patch(t.Context(), name, types.MergePatchType, []byte(`{"status": {"phase": "Failed"}}`), metav1.PatchOptions{}, "status")
		return err
	})
	f.wantError(<-failed, "pre-upgrade hook")

	f.apply("pull={a}")
	f.wantLive("ServiceAccount/robot", pullSecrets, "a dockercfg")
	f.quiet("pull={a}")
}

func TestChartEmptiesAValueThatWasEdited(t *testing.T) {
	f := newFixture(t, settings)
	f.apply("value=one")
	f.editAs("someone", "ConfigMap/settings", `{"data": {"value": "two"}}`)
	f.apply("value=")
	f.wantLive("ConfigMap/settings", ".data", `{"value":""}`)
}

const gadgets = "CustomResourceDefinition.apiextensions.k8s.io/gadgets.example.NS"

func (f *fixture) shipGadgets(properties string) {
	f.file("crds/gadgets.yaml", fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.example.%[1]s},
  spec: {group: example.%[1]s, scope: Namespaced, names: {kind: Gadget, plural: gadgets}, versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}}}}}}]}}`, f.spec.Namespace, properties))
}

const gadgetFields = ".spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.*.type"

func TestNewerCRDOfAnAdminStays(t *testing.T) {
	t.Parallel()
	const limit = `"path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/size/maxLength", "value": 9`
	for name, edit := range map[string]string{
		"another field": `"path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/newer", "value": {"type": "string"}`,
		"another limit": limit,
		"replaced":      limit + `}, {"op": "remove", "path": "/metadata/labels"`,
		"no owners":     limit + `}, {"op": "replace", "path": "/metadata/managedFields", "value": [{}]`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, settings)
			f.shipGadgets("size: {type: string}")
			f.apply()
			f.editAs("kubectl", gadgets, `[{"op": "add", `+edit+`}]`)
			equal(f, "changes in the diff", len(f.diff().Changes), 0)
			equal(f, "changes", len(f.apply("value=new").Changes), 1)
			equal(f, "value", f.configMap("settings").Data["value"], "new")
			f.wantLive(gadgets, ".metadata.generation", "2")
			equal(f, "warnings", f.count("has changed it") > 0, true)
			f.quiet("value=new")

			f.shipGadgets("size: {type: string}, newer: {type: string}, newest: {type: string}")
			f.apply("value=new")
			f.wantLive(gadgets, gadgetFields, "string string string")
		})
	}
}

func TestSkippedCRDsAreNeitherWrittenNorPruned(t *testing.T) {
	f := newFixture(t, settings)
	f.shipGadgets("size: {type: string}")
	f.spec.SkipCRDs = true
	f.apply()
	f.wantLive(gadgets, gadgetFields, "gone")
	f.quiet()

	f.spec.SkipCRDs = false
	f.apply()
	f.wantLive(gadgets, gadgetFields, "string")

	f.shipGadgets("size: {type: string}, newer: {type: string}")
	f.spec.SkipCRDs, f.spec.AllowDelete = true, manifest.Targets{"*/*"}
	f.apply()
	f.wantLive(gadgets, gadgetFields, "string")
	f.quiet()

	f.spec.SkipCRDs = false
	f.apply()
	f.wantLive(gadgets, gadgetFields, "string string")
}

const (
	expandingClass = `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: NS}, provisioner: none, allowVolumeExpansion: true}`
	boundAt1Gi     = `{"status": {"phase": "Bound", "capacity": {"storage": "1Gi"}}}`
)

func TestRollbackLeavesAClaimItsLargerSize(t *testing.T) {
	const target, size = "PersistentVolumeClaim/data", ".spec.resources.requests.storage"
	f := newFixture(t, settings, strings.Replace(claim, "1Gi}}", "{{ .Values.size }} }}, storageClassName: {{ .Release.Namespace }} ", 1))
	f.createAs("admin", expandingClass)
	f.apply("size=1Gi", "value=one")
	f.editAs("controller", target, boundAt1Gi, "status")
	f.apply("size=5Gi", "value=two")

	_, err := f.rollback(1)
	f.must(err)
	f.wantLive(target, size, "5Gi")
	equal(f, "value", f.configMap("settings").Data["value"], "one")
	equal(f, "warnings", f.count("stays at 5Gi"), 1)
	f.apply("size=1Gi", "value=three")
	f.wantLive(target, size, "5Gi")
	f.quiet("size=1Gi", "value=three")
}

func TestUpgradeAfterARollbackLeavesClaimTemplatesTheirLargerSize(t *testing.T) {
	const target = "StatefulSet.apps/db"
	f := newFixture(t, `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {serviceName: db, selector: {matchLabels: {app: db}},
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: {{ .Values.image }} }]}},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: {{ .Values.size }} }}}}]}}`)
	f.apply("size=1Gi", "image=one")
	grown, prepared := make(chan error), f.prepare("size=5Gi", "image=two")
	go func() {
		_, err := f.runner.Apply(t.Context(), prepared, ApplyOptions{})
		grown <- err
	}()
	f.awaitEvent("waiting for its deletion")
	f.editAs("garbage-collector", target, `{"metadata": {"finalizers": null}}`)
	f.must(<-grown)
	_, err := f.try("size=2Gi", "image=two")
	f.wantError(err, "storage cannot be changed")

	_, err = f.rollback(1)
	f.must(err)
	f.wantLive(target, ".spec..image", "one")
	f.apply("size=1Gi", "image=three")
	f.wantLive(target, ".spec..image", "three")
	f.wantLive(target, ".spec..storage", "5Gi")
	f.quiet("size=1Gi", "image=three")
}

func TestARepairLocksBeforeAReplacementThatItDidNotPlan(t *testing.T) {
	f := newFixture(t, settings, login("fixed"))
	f.spec.Recreate = manifest.Targets{"ConfigMap/settings"}
	f.apply("value=a")
	f.mergeInto("ConfigMap/settings", "{immutable: true, data: {value: drift}}")
	f.deleteSecret("login")

	// While the webhook is down, the plan cannot find out that the ConfigMap is immutable.
	var down, deletedUnlocked atomic.Bool
	f.cluster.Admit(f, f.spec.Namespace, "configmaps", func(*admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
		if down.Load() {
			return nil
		}
		return &admissionv1.AdmissionResponse{Allowed: true}
	})
	down.Store(true)
	f.runner.Report = func(_ string, event apply.Event) {
		if event.Waiting {
			down.Store(false)
		}
	}
	records := f.runner.store(f.spec.Namespace, f.spec.Name)
	f.behindProxy(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodDelete && !r.URL.Query().Has("dryRun") {
			snapshot, _ := records.Read(r.Context())
			deletedUnlocked.Store(snapshot.Holder() == "")
		}
		next.ServeHTTP(w, r)
	})

	api, err := f.cluster.Client.Discover(t.Context())
	f.must(err)
	done, err := f.runner.Repairer(f.spec.Namespace, f.spec.Name).Repair(t.Context(), api, f.spec, []manifest.ID{
		{Kind: "ConfigMap", Namespace: f.spec.Namespace, Name: "settings"}, {Kind: "Secret", Namespace: f.spec.Namespace, Name: "login"},
	})
	f.must(err)
	f.wantDone(&Result{Changes: done.Changes}, "create Secret/login", "replace ConfigMap/settings")
	equal(f, "deleted without the lock", deletedUnlocked.Load(), false)
	f.quiet("value=a")
}
