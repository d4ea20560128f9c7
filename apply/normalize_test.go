package apply_test

import (
	"encoding/base64"
	"strings"
	"testing"
)

func TestKeyLeavesStringData(t *testing.T) {
	f := newFixture(t)
	f.apply(secret("a: x, b: x"))
	f.apply(secret("a: x"))
	f.want("Secret/login", "data", "map[a:eA==]")
}

func TestTextSurvives(t *testing.T) {
	f := newFixture(t)
	f.apply(configMap("c", `odd: "a\x7fb\u0085c\u2028d\U0001F600", empty: null`))
	f.want("ConfigMap/c", "data", "map[empty: odd:a\x7fb\u0085c\u2028d\U0001F600]")
}

func TestRepeatedEnv(t *testing.T) {
	f := newFixture(t)
	chart := deployment("", `env: [{name: A, value: one}, {name: B, value: "$(A) $$(A)"}, {name: A, value: "$(A):two"}],`)
	f.apply(chart)
	f.want("Deployment/web", "spec.template.spec.containers.0.env", "[map[name:B value:one $$(A)] map[name:A value:one:two]]")
	f.wantEvent("sets A more than once")
	f.quiet(chart)
}

func TestControllersKeepWhatTheyFill(t *testing.T) {
	f := newFixture(t)
	role := `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NS, labels: {v: one}}, rules: [],
  aggregationRule: {clusterRoleSelectors: [{matchLabels: {none: NS}}]}}`
	webhook := `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NS, labels: {v: one}},
  webhooks: [{name: a.b.c, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {caBundle: Cg==, service: {name: a, namespace: NS}}}]}`
	f.apply(role, webhook)
	bundle := base64.StdEncoding.EncodeToString([]byte("injected"))
	f.patch("aggregator", "ClusterRole/NS", `{"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}`)
	f.patch("injector", "ValidatingWebhookConfiguration/NS", `[{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "`+bundle+`"}]`)
	f.quiet(role, webhook)

	f.apply(strings.ReplaceAll(role+"\n---\n"+webhook, "v: one", "v: two"))
	f.want("ClusterRole/NS", "rules.0.verbs", "[get]")
	f.want("ValidatingWebhookConfiguration/NS", "webhooks.0.clientConfig.caBundle", bundle)
}

func TestEmptyAnnotationsAreNotClaimed(t *testing.T) {
	f := newFixture(t)
	chart := strings.ReplaceAll(deployment("", ""), "metadata: {", "metadata: {annotations: {}, ")
	f.apply(chart)
	f.patch("controller", "Deployment/web", `{"metadata": {"annotations": {"a": "b"}}, "spec": {"template": {"metadata": {"annotations": {"a": "b"}}}}}`)
	f.quiet(chart)
}
