package cluster_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/internal/testing/testcluster"
)

// Only an aggregated apiserver can serve one kind twice, as OpenShift's does.
func TestPrefersTheResourceThatHoldsObjects(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	routes := http.NewServeMux()
	routes.HandleFunc("/apis/template.openshift.io/v1", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": "template.openshift.io/v1", "resources": [
			{"name": "processedtemplates", "kind": "Template", "namespaced": true, "verbs": ["create"]},
			{"name": "reviews", "kind": "Review", "namespaced": true, "verbs": ["create"]},
			{"name": "templates", "kind": "Template", "namespaced": true, "verbs": ["create", "delete", "get", "list", "patch", "watch"]}]}`)
	})
	server := httptest.NewTLSServer(routes)
	defer server.Close()
	address, err := url.Parse(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	create := func(resource schema.GroupVersionResource, namespace, name, object string) {
		_, err := c.Client.Dynamic.Resource(resource).Namespace(namespace).
			Patch(t.Context(), name, types.ApplyYAMLPatchType, []byte(object), metav1.PatchOptions{FieldManager: "test"})
		if err != nil {
			t.Fatal(err)
		}
	}
	namespace := c.Namespace(t)
	create(schema.GroupVersionResource{Version: "v1", Resource: "services"}, namespace, "api",
		fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: api}, spec: {type: ExternalName, externalName: %q}}`, address.Hostname()))
	create(schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}, "", "v1.template.openshift.io",
		fmt.Sprintf(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.template.openshift.io},
  spec: {group: template.openshift.io, version: v1, groupPriorityMinimum: 1, versionPriority: 1,
    insecureSkipTLSVerify: true, service: {namespace: %s, name: api, port: %s}}}`, namespace, address.Port()))

	for kind, want := range map[string]string{"Template": "templates", "Review": "reviews"} {
		testcluster.Eventually(t, func() error {
			api, err := c.Client.Discover(t.Context())
			if err != nil {
				return err
			}
			got, served := api.Resource(schema.GroupVersionKind{Group: "template.openshift.io", Version: "v1", Kind: kind})
			if !served {
				return fmt.Errorf("%s is not served", kind)
			} else if got.Resource != want {
				t.Errorf("%s is served as %s, want %s", kind, got.Resource, want)
			}
			return nil
		})
	}
}
