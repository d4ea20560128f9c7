package release

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/internal/testing/testcluster"
)

func TestStatusOfACustomResource(t *testing.T) {
	const password = "quoted-by-its-controller"
	f := newFixture(t, login(password), `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: "widgets.example.{{ .Release.Namespace }}"}
spec: {group: "example.{{ .Release.Namespace }}", scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [
  {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}`,
		`{apiVersion: "example.{{ .Release.Namespace }}/v1", kind: Widget, metadata: {name: one}}`)
	f.apply()
	widgets := schema.GroupVersionResource{Group: "example." + f.spec.Namespace, Version: "v1", Resource: "widgets"}
	_, err := f.cluster.Client.Dynamic.Resource(widgets).Namespace(f.spec.Namespace).Patch(t.Context(), "one", types.MergePatchType,
		[]byte(`{"status": {"conditions": [{"type": "Stalled", "status": "True", "message": "cannot use `+password+`"}]}}`), metav1.PatchOptions{})
	f.must(err)

	status, err := f.runner.Status(t.Context(), f.spec.Namespace, f.spec.Name)
	f.must(err)
	equal(f, "message", status.Unhealthy[0].Message, "cannot use ***")
	f.spec.Wait, f.spec.Timeout = new(true), 3*time.Second
	_, err = f.try()
	equal(f, "the wait shows the password", strings.Contains(fmt.Sprint(err), password) || f.count(password) > 0, false)
	f.wantError(err, "timed out")

	crds := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	f.must(f.cluster.Client.Dynamic.Resource(crds).Delete(t.Context(), widgets.GroupResource().String(), metav1.DeleteOptions{}))
	testcluster.Eventually(t, func() error {
		status, err = f.runner.Status(t.Context(), f.spec.Namespace, f.spec.Name)
		if err == nil && len(status.Drifted) != 2 {
			return fmt.Errorf("drifted: %v", status.Drifted)
		}
		return err
	})
}
