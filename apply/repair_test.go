package apply_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/manifest"
)

const (
	byHand         = "kubectl-edit"
	firstContainer = "/spec/template/spec/containers/0"
)

func TestFilledPlaceholdersStay(t *testing.T) {
	f := newFixture(t)
	chart := func(version string) []string {
		return []string{
			`{apiVersion: v1, kind: Secret, type: kubernetes.io/tls, metadata: {name: tls, labels: {v: ` + version + `}}, data: {tls.crt: "", tls.key: ""}}`,
			secret("password: '', version: " + version),
			`{apiVersion: v1, kind: Endpoints, metadata: {name: web, labels: {v: ` + version + `}}, subsets: []}`,
			crd("address: {type: string}, peers: {type: array, items: {type: string}}, version: {type: string}"),
			widget("address: '', peers: [], version: " + version),
		}
	}
	f.apply(chart("one")...)
	f.patch("controller", "Secret/tls", `{"stringData": {"tls.crt": "crt", "tls.key": "key"}}`)
	f.patch("kubectl-patch", "Secret/login", `{"stringData": {"password": "key"}}`)
	f.patch("controller", "Endpoints/web", `{"subsets": [{"addresses": [{"ip": "192.0.2.1"}]}]}`)
	f.patch("controller", "Widget/one", `{"spec": {"address": "here", "peers": ["a"]}}`)
	f.quiet(chart("one")...)

	f.apply(chart("two")...)
	f.want("Secret/tls", "data", "map[tls.crt:Y3J0 tls.key:a2V5]")
	f.want("Secret/login", "data.password", "a2V5")
	f.want("Endpoints/web", "subsets.0.addresses.0.ip", "192.0.2.1")
	f.want("Widget/one", "spec", "map[address:here peers:[a] version:two]")
	f.quiet(chart("two")...)

	f.apply(secret("password: now"))
	f.want("Secret/login", "data.password", "bm93")
	f.apply(secret("password: ''"))
	f.want("Secret/login", "data.password", "")
}

func TestEmptySettingThatIsEditedByHandIsTakenBack(t *testing.T) {
	f := newFixture(t)
	web := deployment("", "env: [{name: DEBUG, value: ''}],")
	f.apply(web)
	f.patch("kubectl-set", "Deployment/web", `[{"op": "add", "path": "`+firstContainer+`/env/0/value", "value": "1"}]`)
	f.wantChanges(f.apply(web), "change Deployment/web")
	f.want("Deployment/web", "spec.template.spec.containers.0.env", "[map[name:DEBUG]]")
	f.quiet(web)
}

// https://github.com/helm/community/issues/358: a Secret is shipped with no keys, and filled with kubectl.
func TestKeysOfASecretThatIsShippedWithNoneStay(t *testing.T) {
	f := newFixture(t)
	with := func(rest string) string { return `{apiVersion: v1, kind: Secret, metadata: {name: login}` + rest + `}` }
	f.apply(with(", data: {}"))
	f.patch("kubectl-patch", "Secret/login", `{"stringData": {"password": "key"}}`)
	f.quiet(with(", data: {}"))
	for _, rest := range []string{", data: {ours: YQ==}", ", data: {}", ", data: null", ""} {
		f.apply(with(rest))
		f.want("Secret/login", "data.password", "a2V5")
	}
}

func pullingWith(secrets string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}, imagePullSecrets: [%s]}`, secrets)
}

func appending(path, item string) string {
	return fmt.Sprintf(`[{"op": "add", "path": "%s/-", "value": %s}]`, path, item)
}

func TestPlatformsItemsStayAndAPersonsGo(t *testing.T) {
	f := newFixture(t)
	f.apply(pullingWith("{name: a}"))
	f.patch("openshift-controller-manager", "ServiceAccount/robot", appending("/imagePullSecrets", `{"name": "dockercfg"}`))
	f.quiet(pullingWith("{name: a}"))

	f.patch(byHand, "ServiceAccount/robot", appending("/imagePullSecrets", `{"name": "mine"}`))
	f.wantChanges(f.apply(pullingWith("{name: a}")), "change ServiceAccount/robot")
	f.want("ServiceAccount/robot", "imagePullSecrets", "[map[name:a] map[name:dockercfg]]")
	f.quiet(pullingWith("{name: a}"))

	f.patch("script", "ServiceAccount/robot", `[{"op": "remove", "path": "/imagePullSecrets/0"}]`)
	f.apply(pullingWith("{name: a}"))
	f.want("ServiceAccount/robot", "imagePullSecrets", "[map[name:a] map[name:dockercfg]]")

	f.apply(pullingWith("{name: b}"))
	f.want("ServiceAccount/robot", "imagePullSecrets", "[map[name:b] map[name:dockercfg]]")
	f.quiet(pullingWith("{name: b}"))
}

func TestPlatformAppendsToAWebhooksSelector(t *testing.T) {
	f := newFixture(t)
	const target, selector = "ValidatingWebhookConfiguration/NS", "webhooks.0.namespaceSelector"
	selecting := func(team string) string {
		return `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NS},
  webhooks: [{name: a.b.c, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {name: web, namespace: NS}},
    namespaceSelector: {matchLabels: {team: ` + team + `}}}]}`
	}
	const theirs = "matchExpressions:[map[key:control-plane operator:DoesNotExist]]"
	f.apply(selecting("a"))
	f.patch("admissionsenforcer", target,
		`[{"op": "add", "path": "/webhooks/0/namespaceSelector/matchExpressions", "value": [{"key": "control-plane", "operator": "DoesNotExist"}]}]`)
	f.quiet(selecting("a"))

	f.patch(byHand, target, `[{"op": "add", "path": "/webhooks/0/namespaceSelector/matchLabels/off", "value": "yes"}]`)
	f.wantChanges(f.apply(selecting("a")), "change "+target)
	f.want(target, selector, "map["+theirs+" matchLabels:map[team:a]]")

	f.apply(selecting("b"))
	f.want(target, selector, "map["+theirs+" matchLabels:map[team:b]]")
	f.quiet(selecting("b"))
}

func TestItemsThatGrantAccessOrRouteTrafficAreTakenBack(t *testing.T) {
	f := newFixture(t)
	chart := []string{roleOn("pods"), robotsRights, ingress("shop", "any"),
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: none}, rules: []}`,
		`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: closed}, spec: {podSelector: {}, ingress: []}}`,
		`{apiVersion: v1, kind: Endpoints, metadata: {name: db}, subsets: [{addresses: [{ip: 192.0.2.1}]}]}`}
	f.apply(chart...)
	const rule = `{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}`
	edits := map[string]string{
		"Role/reader":          appending("/rules", rule),
		"Role/none":            `{"rules": [` + rule + `]}`,
		"RoleBinding/reader":   appending("/subjects", `{"kind": "User", "name": "eve"}`),
		"Ingress/shop":         appending("/spec/rules", `{"host": "other.example"}`),
		"NetworkPolicy/closed": `{"spec": {"ingress": [{}]}}`,
		"Endpoints/db":         appending("/subsets", `{"addresses": [{"ip": "192.0.2.2"}], "ports": [{"port": 80}]}`),
	}
	before := map[string]*manifest.Object{}
	for target, edit := range edits {
		before[target] = f.live(target)
		f.patch("controller", target, edit)
	}
	f.apply(chart...)
	for target, was := range before {
		live := f.live(target)
		live.Object["metadata"] = was.Object["metadata"]
		if diff := cmp.Diff(was.Object, live.Object); diff != "" {
			t.Errorf("%s (-was +is):\n%s", target, diff)
		}
	}
	f.quiet(chart...)
}

func TestClaimThatWasGrownByHandStays(t *testing.T) {
	f := newFixture(t)
	const target, size = "PersistentVolumeClaim/data", "spec.resources.requests.storage"
	f.apply(storageClass(true), claimOf("1Gi"))
	f.patch("controller", target, claimIsBound, "status")
	f.patch(byHand, target, `{"spec": {"resources": {"requests": {"storage": "5Gi"}}}}`)
	f.quiet(storageClass(true), claimOf("1Gi"))
	f.wantEvent("stays at 5Gi")

	f.apply(storageClass(true), strings.Replace(claimOf("2Gi"), "name: data", "name: data, labels: {new: label}", 1))
	f.want(target, size, "5Gi")
	f.want(target, "metadata.labels.new", "label")
	f.apply(storageClass(true), claimOf("8Gi"))
	f.want(target, size, "8Gi")
	f.quiet(storageClass(true), claimOf("8Gi"))
}

func TestEditedPortIsRestored(t *testing.T) {
	for _, test := range []struct{ name, ports, edited string }{
		{"lone", "{port: 80}", `{"port": 8080, "targetPort": 80}`},
		{"named", "{name: http, port: 80}, {name: https, port: 443}", `{"name": "http", "port": 8080}`},
		{"protocol", "{name: http, port: 80}", `{"name": "http", "port": 80, "protocol": "UDP"}`},
		{"given a name", "{port: 80}", `{"name": "http", "port": 8080}`},
		{"stripped of its name", "{name: http, port: 80}", `{"port": 8080}`},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t)
			web := strings.Replace(service(""), "{port: 80}", test.ports, 1)
			f.apply(web)
			was := fmt.Sprint(f.live("Service/web").Field("spec"))
			f.patch(byHand, "Service/web", `[{"op": "replace", "path": "/spec/ports/0", "value": `+test.edited+`}]`)
			f.wantChanges(f.apply(web), "change Service/web")
			f.want("Service/web", "spec", was)
			f.quiet(web)
		})
	}
}

// https://github.com/manifestival/manifestival/issues/37: an edited container port gives two of one name.
func TestEditedContainerPortIsRestoredAndAnAddedOneStays(t *testing.T) {
	f := newFixture(t)
	web := deployment("", "ports: [{name: metrics, containerPort: 9090}],")
	f.apply(web)
	f.patch(byHand, "Deployment/web", `[{"op": "replace", "path": "`+firstContainer+`/ports/0/containerPort", "value": 9091},
		{"op": "add", "path": "`+firstContainer+`/ports/-", "value": {"name": "debug", "containerPort": 5005}}]`)
	f.apply(web)
	ports := fmt.Sprint(f.live("Deployment/web").Field("spec", "template", "spec", "containers"))
	if !strings.Contains(ports, "9090") || strings.Contains(ports, "9091") || !strings.Contains(ports, "5005") {
		t.Errorf("the containers are %s", ports)
	}
	f.quiet(web)
}

func TestReorderedItemsAreRestored(t *testing.T) {
	f := newFixture(t)
	web := strings.Replace(deployment("", "env: [{name: A, value: a}, {name: B, value: $(A)}],"),
		"containers:", "initContainers: [{name: first, image: a}, {name: second, image: b}], containers:", 1)
	f.apply(web)
	was := fmt.Sprint(f.live("Deployment/web").Field("spec", "template"))
	for _, list := range []string{"/spec/template/spec/initContainers", firstContainer + "/env"} {
		f.patch(byHand, "Deployment/web", fmt.Sprintf(`[{"op": "move", "from": "%s/1", "path": "%[1]s/0"}]`, list))
		f.wantChanges(f.apply(web), "change Deployment/web")
		f.want("Deployment/web", "spec.template", was)
		f.quiet(web)
	}
	f.patch("injector", "Deployment/web", `[{"op": "add", "path": "/spec/template/spec/initContainers/1", "value": {"name": "theirs", "image": "c"}}]`)
	f.quiet(web)
}

// https://github.com/kubernetes/kubernetes/issues/108081: an injected caBundle outlives the conversion webhook.
func TestConversionWebhookLeavesWithWhatWasInjected(t *testing.T) {
	f := newFixture(t)
	const target = "CustomResourceDefinition/widgets.example.NS"
	f.apply(strings.Replace(crd(sizeField), "scope:", `conversion: {strategy: Webhook,
  webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: web, namespace: NS}}}}, scope:`, 1))
	_, bundle := f.cluster.Webhook(t, nil)
	f.patch("cainjector", target, fmt.Sprintf(`{"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": %q}}}}}`, base64.StdEncoding.EncodeToString(bundle)))
	f.apply(crd(sizeField))
	f.want(target, "spec.conversion", "map[strategy:None]")
	f.quiet(crd(sizeField))
}

func TestProbeLeavesWithWhatAPersonHasAddedToIt(t *testing.T) {
	f := newFixture(t)
	f.apply(deployment("", "livenessProbe: {tcpSocket: {port: 80}}, resources: {requests: {cpu: 1}},"))
	f.patch(byHand, "Deployment/web", `[{"op": "add", "path": "`+firstContainer+`/livenessProbe/periodSeconds", "value": 77},
		{"op": "add", "path": "`+firstContainer+`/resources/limits", "value": {"cpu": "2"}}]`)
	f.apply(deployment("", ""))
	f.want("Deployment/web", "spec.template.spec.containers.0.livenessProbe", "<nil>")
	f.want("Deployment/web", "spec.template.spec.containers.0.resources", "map[limits:map[cpu:2]]")
	f.quiet(deployment("", ""))
}

func TestAdoptionShowsNoChangeToADefaultedField(t *testing.T) {
	f := newFixture(t)
	f.create("admin", crd(sizeField+`, mode: {type: string, default: fast}, tuning: {type: object, default: {}, properties: {level: {type: integer, default: 3}}},
  routes: {type: array, items: {type: object, properties: {path: {type: string}, weight: {type: integer, default: 1}}}}`))
	chart := widget("size: 1, routes: [{path: /}]")
	f.create("helm", chart)
	was := fmt.Sprint(f.live("Widget/one").Field("spec"))

	f.options.Adopt, f.options.Preview = true, true
	_, plan, err := f.plan(t.Context(), chart)
	f.must(err)
	before, after := plan.Changes()[0].Shown()
	if diff := cmp.Diff(before.Field("spec"), after.Field("spec")); diff != "" {
		t.Errorf("the plan shows (-before +after):\n%s", diff)
	}
	f.options.Preview = false
	f.apply(chart)
	f.want("Widget/one", "spec", was)
	f.quiet(chart)
}
