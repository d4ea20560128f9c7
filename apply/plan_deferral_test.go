package apply_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/manifest"
)

// validate puts a webhook in front of one resource in the namespace. It denies whatever deny gives a reason for.
func (f *fixture) validate(group, resource string, deny func(*manifest.Object) string) {
	url, bundle := f.cluster.Webhook(f, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		object := &manifest.Object{}
		if json.NewDecoder(r.Body).Decode(&review) != nil || json.Unmarshal(review.Request.Object.Raw, &object.Object) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		reason := "it is the probe"
		if object.GetName() != "probe" {
			reason = deny(object)
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: reason == "", Result: &metav1.Status{Message: reason}}
		_ = json.NewEncoder(w).Encode(review)
	}))
	f.create("admin", fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NS},
  webhooks: [{name: a.b.c, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: %q},
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NS}}}]}`, url))
	f.patch("admin", "ValidatingWebhookConfiguration/NS", fmt.Sprintf(`[{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": %q},
		{"op": "add", "path": "/webhooks/0/rules", "value": [
			{"apiGroups": [%q], "apiVersions": ["*"], "resources": [%q], "operations": ["CREATE", "UPDATE"]},
			{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["endpoints"], "operations": ["CREATE"]}]}]`,
		base64.StdEncoding.EncodeToString(bundle), group, resource))
	f.awaitRejection("it is the probe", `{apiVersion: v1, kind: Endpoints, metadata: {name: probe}}`)
}

// awaitRejection waits until admission has caught up, and rejects the object.
func (f *fixture) awaitRejection(words, document string) {
	f.Helper()
	object := f.parse(document)[0]
	client, _ := f.resource(object.ID().String())
	testcluster.Eventually(f, func() error {
		_, err := client.Create(f.Context(), &object.Unstructured, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if !says(err, words) {
			return fmt.Errorf("no refusal has %q yet (%w)", words, err)
		}
		return nil
	})
}

// wantDeferred expects the plan to have deferred the dry runs of exactly these objects.
func (f *fixture) wantDeferred(changes []Change, want ...string) {
	f.Helper()
	var open []string
	for _, change := range changes {
		if change.Deferred != "" {
			open = append(open, change.String())
		}
	}
	if !slices.Equal(open, want) {
		f.Errorf("the deferred dry runs are those of %v, want %v", open, want)
	}
}

func roleOn(resource string) string {
	return fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader},
  rules: [{apiGroups: [""], resources: [%s], verbs: [get]}]}`, resource)
}

func limitRange(limit string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: LimitRange, metadata: {name: limits}, spec: {limits: [{%s}]}}`, limit)
}

func claimsUpTo(size string) string {
	return limitRange("type: PersistentVolumeClaim, max: {storage: " + size + "}")
}

func claimOf(size string) string {
	return strings.Replace(claimed, "storage: 1Gi}}", "storage: "+size+"}}, storageClassName: NS", 1)
}

func storageClass(expands bool) string {
	return fmt.Sprintf(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: NS}, provisioner: none, allowVolumeExpansion: %t}`, expands)
}

func ingress(name, class string) string {
	return fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %s},
  spec: {ingressClassName: %s, rules: [{host: shop.example}]}}`, name, class)
}

func barePod(spec, container string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: tool}, spec: {%s containers: [{%s name: main, image: tool}]}}`, spec, container)
}

const (
	robot        = `{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}`
	robotsRights = `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: reader},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}, subjects: [{kind: ServiceAccount, name: robot}]}`
	claimIsBound = `{"status": {"phase": "Bound", "capacity": {"storage": "1Gi"}}}`
)

func TestNamespaceAdminAddsARoleAndItsBinding(t *testing.T) {
	f := newFixture(t)
	verbs := []string{"get", "list", "create", "patch", "delete"}
	f.client = f.cluster.User(t, f.namespace).Client
	f.cluster.Grant(t, f.namespace, f.namespace,
		rbacv1.PolicyRule{Verbs: verbs, APIGroups: []string{"", rbacv1.GroupName}, Resources: []string{"configmaps", "roles", "rolebindings"}})
	f.apply(configMap("c", ""))

	f.refused([]string{"RoleBinding/reader", "not found"}, configMap("c", "a: b"), robotsRights)
	f.refused([]string{"Role/reader", "not currently held"}, configMap("c", "a: b"), roleOn("secrets"), robotsRights)

	chart := []string{configMap("c", "a: b"), roleOn("configmaps"), robotsRights}
	f.wantDeferred(f.apply(chart...), "RoleBinding/reader")
	f.wantExists(true, "RoleBinding/reader")
	f.quiet(chart...)
}

func TestRaisedLimitAdmitsAClaim(t *testing.T) {
	f := newFixture(t)
	own := func(version string) string {
		return `{apiVersion: v1, kind: Namespace, metadata: {name: NS, labels: {version: ` + version + `}}}`
	}
	f.options.Adopt = true
	f.apply(own("one"), configMap("c", ""), claimsUpTo("1Gi"))
	f.awaitRejection("maximum storage", claimOf("5Gi"))

	// None of the other changes has a say in the size of a claim here.
	elsewhere := strings.Replace(claimsUpTo("9Gi"), "name: limits", "name: limits, namespace: "+f.cluster.Namespace(t), 1)
	f.refused([]string{"maximum storage"}, configMap("c", "a: b"), own("two"), robot, roleOn("pods"), elsewhere, claimsUpTo("1Gi"), claimOf("5Gi"))
	f.refused([]string{"99999"}, claimsUpTo("9Gi"), claimOf("5Gi"), strings.Replace(service(""), "80", "99999", 1))

	chart := []string{own("one"), configMap("c", ""), claimsUpTo("9Gi"), claimOf("5Gi")}
	f.wantDeferred(f.apply(chart...), "PersistentVolumeClaim/data")
	f.wantExists(true, "PersistentVolumeClaim/data")
	f.quiet(chart...)
}

func TestUnresolvedRejectionStopsTheLaterStages(t *testing.T) {
	f := newFixture(t)
	f.apply(claimsUpTo("1Gi"))
	f.awaitRejection("maximum storage", claimOf("5Gi"))
	_, err := f.try(claimsUpTo("2Gi"), claimOf("5Gi"), deployment("", ""))
	f.wantError(err, "PersistentVolumeClaim/data", "is 2Gi")
	f.wantExists(false, "Deployment/web")
	f.wantChanges(f.outcome.Changes, "change LimitRange/limits")
}

func TestLimitThatLeavesTheChartCanGoFirst(t *testing.T) {
	f := newFixture(t)
	f.apply(claimsUpTo("1Gi"))
	f.awaitRejection("maximum storage", claimOf("5Gi"))
	f.refused([]string{"maximum storage", "pass --recreate LimitRange/limits"}, claimOf("5Gi"))
	f.options.Recreate = manifest.Targets{"LimitRange/limits"}
	f.wantChanges(f.apply(claimOf("5Gi")), "prune LimitRange/limits", "create PersistentVolumeClaim/data")
	f.quiet(claimOf("5Gi"))
}

func TestIngressComesWithTheClassThatItsWebhookChecks(t *testing.T) {
	f := newFixture(t)
	f.validate("networking.k8s.io", "ingresses", func(object *manifest.Object) string {
		_, err := f.client.Typed.NetworkingV1().IngressClasses().Get(t.Context(), object.Text("spec", "ingressClassName"), metav1.GetOptions{})
		if err != nil {
			return "no such class"
		}
		return ""
	})
	f.apply(configMap("c", ""))
	f.refused([]string{"no such class"}, configMap("c", ""), deployment("", ""), ingress("shop", "NS"))

	chart := []string{configMap("c", ""), ingress("shop", "NS"),
		`{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: NS}, spec: {controller: example.com/ingress}}`}
	f.wantDeferred(f.apply(chart...), "Ingress/shop")
	f.wantExists(true, "Ingress/shop")
	f.quiet(chart...)
}

func TestRenamedIngressIsRefusedWithAHint(t *testing.T) {
	for _, test := range []struct{ name, denial string }{{"named", "the host is taken by ingress old"}, {"unnamed", "the host is taken"}} {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t)
			f.apply(configMap("c", ""), ingress("old", "any"))
			f.validate("networking.k8s.io", "ingresses", func(*manifest.Object) string {
				if _, err := f.client.Typed.NetworkingV1().Ingresses(f.namespace).Get(t.Context(), "old", metav1.GetOptions{}); err == nil {
					return test.denial
				}
				return ""
			})
			words := []string{test.denial, "pass --recreate Ingress/old to delete it first"}
			f.refused(words, configMap("c", ""), ingress("new", "any"))
			chart := []string{configMap("c", "a: b"), ingress("new", "any")}
			_, err := f.try(chart...)
			f.wantError(err, words...)
			f.wantExists(true, "Ingress/old")

			f.options.Recreate = manifest.Targets{"Ingress/old"}
			f.apply(chart...)
			f.wantExists(false, "Ingress/old")
			f.wantExists(true, "Ingress/new")
			f.quiet(chart...)
		})
	}
}

func TestHookDeletesADeploymentToChangeItsSelector(t *testing.T) {
	f := newFixture(t)
	f.apply(deployment("", ""))
	f.options.Before = manifest.PreUpgrade
	chart := []string{strings.ReplaceAll(deployment("", ""), "app: web", "app: shop"), job("remove", "helm.sh/hook: pre-upgrade", "", "kubectl")}
	f.refused([]string{"spec.selector cannot be changed", "pass --recreate Deployment/web"}, chart...)

	f.options.Recreate = manifest.Targets{"Deployment/web"}
	f.must(f.applyWhile(func() {
		f.await("Job/remove")
		f.remove("Deployment/web")
		f.patch("controller", "Job/remove", jobComplete, "status")
	}, chart...))
	f.want("Deployment/web", "spec.selector.matchLabels.app", "shop")
	f.options.Before = ""
	f.quiet(chart...)
}

func TestResourceMovesToAVersionWithADefaultedField(t *testing.T) {
	for _, spec := range []string{"size: 1", "size: 1, mode: slow"} {
		t.Run(spec, func(t *testing.T) {
			f := newFixture(t)
			f.apply(crd(sizeField), widget("size: 1"))
			f.patch("someone", "Widget/one", `{"metadata": {"labels": {"theirs": "stays"}}}`)
			uid := f.live("Widget/one").GetUID()

			chart := []string{strings.Replace(widget(spec), "/v1", "/v2", 1), strings.Replace(crd(sizeField), "{name: v1, served: true, storage: true,",
				`{name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object,
  properties: {`+sizeField+`, mode: {type: string, default: fast}}}}}}}, {name: v1, served: true, storage: false,`, 1)}
			f.wantChanges(f.apply(chart...), "change CustomResourceDefinition/widgets.example.NS", "change Widget/one")
			f.want("Widget/one", "metadata.uid", string(uid))
			f.quiet(chart...)

			chart[0] = strings.Replace(chart[0], "size: 1", "size: 2", 1)
			f.apply(chart...)
			f.want("Widget/one", "spec.size", "2")
			f.want("Widget/one", "spec.mode", map[bool]string{true: "slow", false: "fast"}[strings.Contains(spec, "slow")])
			f.want("Widget/one", "metadata.labels.theirs", "stays")
			f.quiet(chart...)
		})
	}
}

func TestDroppedFieldIsWrittenOnceTheCRDHasIt(t *testing.T) {
	t.Run("the chart's CRD", func(t *testing.T) {
		f := newFixture(t)
		f.apply(crd(sizeField), widget("size: 1, colour: red"))
		f.want("Widget/one", "spec", "map[size:1]")
		f.quiet(crd(sizeField), widget("size: 1, colour: red"))
		f.apply(crd(bothFields), widget("size: 1, colour: red"))
		f.want("Widget/one", "spec.colour", "red")
		f.quiet(crd(bothFields), widget("size: 1, colour: red"))
	})
	t.Run("another's CRD", func(t *testing.T) {
		f := newFixture(t)
		operator := f.sibling("operator")
		operator.apply(crd(sizeField), strings.Replace(widget("size: 1"), "one", "sample", 1))
		f.live("Widget/sample")
		f.apply(widget("size: 1, colour: red"))
		f.quiet(widget("size: 1, colour: red"))
		operator.apply(crd(bothFields), strings.Replace(widget("colour: blue"), "one", "sample", 1))
		f.wantChanges(f.apply(widget("size: 1, colour: red")), "change Widget/one")
		f.want("Widget/one", "spec.colour", "red")
		f.quiet(widget("size: 1, colour: red"))
	})
}

// https://github.com/fluxcd/kustomize-controller/issues/1194: a policy engine checks that a binding exists.
func TestResourceComesWithTheBindingThatItsWebhookChecks(t *testing.T) {
	f := newFixture(t)
	f.apply(crd(sizeField))
	f.validate("example."+f.namespace, "widgets", func(*manifest.Object) string {
		if _, err := f.client.Typed.RbacV1().RoleBindings(f.namespace).Get(t.Context(), "reader", metav1.GetOptions{}); err != nil {
			return "the engine lacks permissions"
		}
		return ""
	})
	f.awaitRejection("lacks permissions", widget("size: 1"))
	chart := []string{crd(sizeField), widget("size: 1"), roleOn("pods"), robotsRights}
	f.wantDeferred(f.apply(chart...), "Widget/one")
	f.wantExists(true, "Widget/one")
	f.quiet(chart...)
}

// https://github.com/kubernetes/kubernetes/issues/25484: a LimitRange's default makes a pod invalid.
func TestRaisedDefaultLimitAdmitsAPod(t *testing.T) {
	f := newFixture(t)
	limited := func(cpu string) string { return limitRange("type: Container, default: {cpu: " + cpu + "}") }
	pod := barePod("", "resources: {requests: {cpu: 500m}},")
	f.apply(limited("300m"))
	f.awaitRejection("less than or equal", pod)
	f.refused([]string{"less than or equal"}, limited("300m"), configMap("c", ""), pod)
	f.refused([]string{"99999"}, limited("1"), barePod("", "ports: [{containerPort: 99999}],"))

	f.wantDeferred(f.apply(limited("1"), pod), "Pod/tool")
	f.want("Pod/tool", "spec.containers.0.resources.limits.cpu", "1")
	f.quiet(limited("1"), pod)
}

// https://github.com/kubernetes/kubernetes/issues/73140: a node port that was just given up counts as taken.
func TestNodePortMovesToAnotherService(t *testing.T) {
	f := newFixture(t)
	on := func(name string, port int) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {type: NodePort, ports: [{port: 80, nodePort: %d}]}}`, name, port)
	}
	f.apply(on("blue", 30061))
	f.refused([]string{"already allocated"}, configMap("c", ""), on("blue", 30061), on("green", 30061))
	f.wantDeferred(f.apply(on("blue", 30062), on("green", 30061)), "Service/green")
	f.want("Service/green", "spec.ports.0.nodePort", "30061")
	f.quiet(on("blue", 30062), on("green", 30061))
}

// https://github.com/fluxcd/flux2/issues/2772: a pod comes with its service account.
func TestPodComesWithItsAccountAndItsPriorityClass(t *testing.T) {
	t.Parallel()
	f := fixtureOn(t, testcluster.Start(t, testcluster.Options{Flags: map[string]string{"disable-admission-plugins": "DefaultIngressClass"}}))
	f.apply(configMap("c", ""))
	pod := barePod("serviceAccountName: robot, priorityClassName: NS,", "")
	chart := []string{pod, robot, `{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: NS}, value: 7}`}
	changes := f.apply(chart...)
	f.wantDeferred(changes, "Pod/tool")
	if i := slices.IndexFunc(changes, func(change Change) bool { return strings.Contains(change.Deferred, "service account") }); i < 0 {
		t.Errorf("the missing account was not the reason: %+v", changes)
	}
	f.want("Pod/tool", "spec.priority", "7")
	f.quiet(chart...)
}

func TestResourcesThatNeedEachOtherInTurn(t *testing.T) {
	f := newFixture(t)
	definition := crd("needs: {type: string}")
	needing := func(name, other string) string {
		return strings.Replace(widget("needs: '"+other+"'"), "name: one", "name: "+name, 1)
	}
	f.apply(definition, needing("base", ""))
	widgets, _ := f.resource("Widget/base")
	f.validate("example."+f.namespace, "widgets", func(object *manifest.Object) string {
		if other := object.Text("spec", "needs"); other != "" {
			if _, err := widgets.Get(t.Context(), other, metav1.GetOptions{}); err != nil {
				return "what it needs is missing"
			}
		}
		return ""
	})
	f.refused([]string{"is missing"}, definition, needing("base", ""), needing("cluster", "base"), needing("hen", "egg"), needing("egg", "hen"))

	chart := []string{definition, needing("base", ""), needing("grant", "user"), needing("user", "cluster"), needing("cluster", "base")}
	f.wantDeferred(f.apply(chart...), "Widget/grant", "Widget/user")
	f.wantExists(true, "Widget/grant")
	f.quiet(chart...)
}

func TestClaimsGrowOnceTheirClassCanExpand(t *testing.T) {
	f := newFixture(t)
	set := func(size string) string { return statefulSet(selectDB, "app: db", "data", size) }
	f.apply(storageClass(false), set("1Gi"))
	f.create("controller", strings.Replace(claimOf("1Gi"), "name: data", "name: data-db-0", 1))
	f.patch("controller", "PersistentVolumeClaim/data-db-0", claimIsBound, "status")
	f.refused([]string{"cannot follow its template"}, storageClass(false), configMap("c", ""), set("5Gi"))

	f.must(f.applyWhile(func() { // The garbage collector's part.
		f.wantEvent("waiting for its deletion")
		f.patch("controller", "StatefulSet/db", `{"metadata": {"finalizers": null}}`)
	}, storageClass(true), set("5Gi")))
	f.want("PersistentVolumeClaim/data-db-0", "spec.resources.requests.storage", "5Gi")
	f.quiet(storageClass(true), set("5Gi"))
}

func TestRelaxedPolicyAdmitsAnObjectOfTheSameUpgrade(t *testing.T) {
	f := newFixture(t)
	chart := func(keys int, data string) []string {
		return []string{configMap("c", data), fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: NS},
  spec: {validations: [{expression: "size(object.data) <= %d", message: too many keys}], matchConstraints: {
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NS}},
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}]}}}`, keys),
			`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: NS},
  spec: {policyName: NS, validationActions: [Deny]}}`}
	}
	f.apply(chart(1, "a: b")...)
	f.awaitRejection("too many keys", configMap("d", "a: b, c: d"))
	f.refused([]string{"too many keys"}, append(chart(1, "a: b, c: d"), robot)...)
	f.wantDeferred(f.apply(chart(2, "a: b, c: d")...), "ConfigMap/c")
	f.want("ConfigMap/c", "data.c", "d")
	f.quiet(chart(2, "a: b, c: d")...)
}
