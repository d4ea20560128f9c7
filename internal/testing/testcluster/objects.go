package testcluster

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
)

// Labels for [Cluster.AddNode]. A zone's name follows Zone.
const (
	ControlPlane = "node-role.kubernetes.io/control-plane"
	Zone         = corev1.LabelTopologyZone + "="
)

var definitions = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// Eventually repeats attempt until it returns nil, and fails the test with its last error if it never does.
func Eventually(t testing.TB, attempt func() error) {
	t.Helper()
	check(t, await(func(context.Context) error { return attempt() }))
}

// Namespace makes a new namespace.
func (c *Cluster) Namespace(t testing.TB) string {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "test-" + rand.String(8)}}
	_, err := c.Client.Typed.CoreV1().Namespaces().Create(t.Context(), namespace, metav1.CreateOptions{})
	check(t, err)
	return namespace.Name
}

// Apply applies an object, which is given in YAML, to a resource that has no namespaces.
func (c *Cluster) Apply(t testing.TB, resource schema.GroupVersionResource, name, object string) {
	t.Helper()
	check(t, c.apply(t.Context(), resource, name, []byte(object)))
}

// Define creates a CRD for a namespaced kind at version v1. It does not wait until the kind is served.
func (c *Cluster) Define(t testing.TB, group, kind string) {
	t.Helper()
	plural := strings.ToLower(kind) + "s"
	c.Apply(t, definitions, plural+"."+group, fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: %[1]s.%[2]s}, spec: {group: %[2]s, scope: Namespaced, names: {kind: %[3]s, plural: %[1]s},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, plural, group, kind))
}

// Store writes an object directly to the cluster's etcd. Use it for an object that only an older apiserver would
// accept.
func (c *Cluster) Store(t testing.TB, key, object string) {
	t.Helper()
	put, err := json.Marshal(map[string][]byte{"key": []byte(key), "value": []byte(object)})
	check(t, err)
	response, err := http.Post(c.plane.Etcd.URL.JoinPath("v3/kv/put").String(), "application/json", bytes.NewReader(put))
	check(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Fatalf("storing %s: %s", key, response.Status)
	}
}

// AddNode is [Cluster.CreateNode] until the test ends.
func (c *Cluster) AddNode(t testing.TB, name string, labels ...string) *corev1.Node {
	t.Helper()
	node, err := c.CreateNode(t.Context(), name, labels...)
	check(t, err)
	t.Cleanup(func() { _ = c.Client.Typed.CoreV1().Nodes().Delete(context.Background(), name, metav1.DeleteOptions{}) })
	return node
}

// CreateNode registers a large, ready node with no kubelet behind it. A label is "key=value" or "key".
func (c *Cluster) CreateNode(ctx context.Context, name string, labels ...string) (*corev1.Node, error) {
	room := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("64"), corev1.ResourceMemory: resource.MustParse("256Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("1Ti"), corev1.ResourcePods: resource.MustParse("500"),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}},
		Status: corev1.NodeStatus{
			Capacity: room, Allocatable: room,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	for _, label := range labels {
		key, value, _ := strings.Cut(label, "=")
		node.Labels[key] = value
	}
	nodes := c.Client.Typed.CoreV1().Nodes()
	if _, err := nodes.Create(ctx, node, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	// Admission taints a new node as not ready, and the controller that would remove the taint does not run here.
	return nodes.Patch(ctx, name, types.MergePatchType, []byte(`{"spec":{"taints":null}}`), metav1.PatchOptions{})
}
