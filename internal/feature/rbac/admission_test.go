package rbac

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/release"
)

func deriveAdmitted(t *testing.T, namespace, key, value string) (*release.Prepared, *Permissions) {
	t.Helper()
	prepared, err := release.Prepare(t.Context(), release.Spec{
		Name: "admitted", Namespace: namespace, Chart: "testdata/admitted", Values: []release.Layer{{Inline: map[string]any{key: value}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	permissions, err := Derive(t.Context(), []*release.Prepared{prepared}, Options{Warn: func(string) {}})
	if err != nil {
		t.Fatal(err)
	}
	return prepared, permissions
}

// Only OpenShift's apiservers make these checks, so this compares the permissions with what they ask.
func TestPermissionsThatOpenShiftAsksForCertainFields(t *testing.T) {
	const (
		route     = "apiVersion: route.openshift.io/v1, kind: Route, "
		endpoints = "apiVersion: v1, kind: Endpoints, "
	)
	permission := func(group, resource string, verbs ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
	}
	customHost, restricted := permission("route.openshift.io", "routes/custom-host", "create", "update"), permission("", "endpoints/restricted", "create")
	for _, test := range []struct {
		object     string
		permission rbacv1.PolicyRule
		granted    bool
	}{
		{route + "spec: {host: shop.example.com}", customHost, true},
		{route + "spec: {tls: {termination: reencrypt, destinationCACertificate: text}}", customHost, true},
		{route + "spec: {tls: {externalCertificate: {name: shop}}}", customHost, true},
		{route + `spec: {host: "", tls: {termination: edge}}`, customHost, false},
		// https://github.com/zalando/postgres-operator/issues/1702
		{endpoints + "subsets: [{addresses: [{ip: 10.130.5.94}]}]", restricted, true},
		// https://github.com/timescale/helm-charts/issues/114: whoever installs the permissions must hold them.
		{endpoints, restricted, false},
		// https://github.com/wasmCloud/wasmCloud/pull/5302
		{
			"apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, endpoints: [{addresses: [10.130.5.94]}]",
			permission("discovery.k8s.io", "endpointslices/restricted", "create"), true,
		},
	} {
		_, permissions := deriveAdmitted(t, "shop", "object", "{metadata: {name: a}, "+test.object+"}")
		if granted, _ := validation.Covers(permissions.NamespaceRules["shop"], []rbacv1.PolicyRule{test.permission}); granted != test.granted {
			t.Errorf("%s: %s is granted: %t", test.object, test.permission.Resources, granted)
		}
	}
}

// https://github.com/kubernetes-sigs/cluster-api/issues/4880
func TestPermissionsAreEnoughWhereOwnerReferencesAreEnforced(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Flags: map[string]string{"enable-admission-plugins": "OwnerReferencesPermissionEnforcement"}})
	namespace := c.Namespace(t)
	owner, err := c.Client.Typed.CoreV1().ServiceAccounts(namespace).
		Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "owner"}}, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	prepared, permissions := deriveAdmitted(t, namespace, "owner", string(owner.UID))
	runner := &release.Runner{Cluster: c.User(t, "pipeline").Client}
	for _, role := range permissions.Roles("any") {
		c.Grant(t, "pipeline", role.Namespace, role.Rules...)
	}
	if _, err := runner.Apply(t.Context(), prepared, release.ApplyOptions{}); err != nil {
		t.Fatal(err)
	}
	owned, err := c.Client.Typed.CoreV1().ConfigMaps(namespace).Get(t.Context(), "owned", metav1.GetOptions{})
	if err != nil || len(owned.OwnerReferences) != 1 {
		t.Errorf("got %v, %v", owned, err)
	}
}
