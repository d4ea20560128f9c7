package apierr_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/testing/testcluster"
)

// site is an apiserver that holds testdata/cluster.yaml.
type site struct {
	*testing.T

	// users has "" for an administrator, "tenant", who may only write RBAC in default, and "stranger".
	users map[string]*cluster.Client
}

func newSite(t *testing.T, version string) site {
	flags, policyVersion := map[string]string{"disable-admission-plugins": ""}, "v1"
	if strings.HasPrefix(version, "1.29.") {
		policyVersion = "v1beta1"
		flags["feature-gates"], flags["runtime-config"] = "ValidatingAdmissionPolicy=true", "admissionregistration.k8s.io/v1beta1=true"
	}
	c := testcluster.Start(t, testcluster.Options{Version: version, Flags: flags})
	tenant := c.User(t, "tenant")
	c.Grant(t, "tenant", "default", rbacv1.PolicyRule{APIGroups: []string{rbacv1.GroupName}, Resources: []string{"*"}, Verbs: []string{"get", "create", "patch"}})
	unknown := rest.AnonymousClientConfig(c.Config)
	unknown.BearerToken = "expired"
	stranger, err := cluster.New(unknown)
	if err != nil {
		t.Fatal(err)
	}
	s := site{t, map[string]*cluster.Client{"": c.Client, "tenant": tenant.Client, "stranger": stranger}}

	address, bundle := c.Webhook(t, http.HandlerFunc(webhook))
	file, err := os.ReadFile("testdata/cluster.yaml")
	if err != nil {
		t.Fatal(err)
	}
	filled := strings.NewReplacer("WEBHOOK", address, "BUNDLE", base64.StdEncoding.EncodeToString(bundle), "POLICY", policyVersion).Replace(string(file))
	for document := range strings.SplitSeq(filled, "\n---\n") {
		object, objects := s.locate("", document)
		options := metav1.ApplyOptions{FieldManager: "test", Force: true}
		testcluster.Eventually(t, func() error {
			_, err := objects.Apply(t.Context(), object.GetName(), object, options)
			if err == nil && object.Object["status"] != nil {
				_, err = objects.ApplyStatus(t.Context(), object.GetName(), object, options)
			}
			return err
		})
	}
	// The API has long refused a webhook with side effects, but an upgraded cluster may still hold one.
	c.Store(t, "/registry/validatingwebhookconfigurations/legacy", fmt.Sprintf(`{"apiVersion": "admissionregistration.k8s.io/v1",
		"kind": "ValidatingWebhookConfiguration", "metadata": {"name": "legacy"}, "webhooks": [{"name": "legacy.example.com",
		"sideEffects": "Unknown", "clientConfig": {"url": %q}, "objectSelector": {"matchLabels": {"webhook": "legacy"}},
		"rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["*"]}]}]}`, address))
	return s
}

// webhook denies a ConfigMap with the Status that it holds, and fails at any other path.
func webhook(w http.ResponseWriter, r *http.Request) {
	var (
		review admissionv1.AdmissionReview
		object corev1.ConfigMap
		status metav1.Status
	)
	if r.URL.Path != "/deny" || json.NewDecoder(r.Body).Decode(&review) != nil ||
		json.Unmarshal(review.Request.Object.Raw, &object) != nil || yaml.Unmarshal([]byte(object.Data["status"]), &status) != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Result: &status}
	_ = json.NewEncoder(w).Encode(review)
}

func (s site) locate(user, document string) (*unstructured.Unstructured, dynamic.ResourceInterface) {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(document), object); err != nil {
		s.Fatal(err)
	}
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	objects := s.users[user].Dynamic.Resource(resource)
	switch object.GetKind() {
	case "Namespace", "StorageClass", "CustomResourceDefinition", "APIService", "ValidatingWebhookConfiguration",
		"MutatingWebhookConfiguration", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding":
		return object, objects
	}
	if object.GetNamespace() == "" {
		return object, objects.Namespace(metav1.NamespaceDefault)
	}
	return object, objects.Namespace(object.GetNamespace())
}

// verb is a way to send an object. Only store changes anything.
type verb int

const (
	apply verb = iota
	create
	patch
	get
	list
	store
)

// send returns the apiserver's answer, wrapped as a caller would.
func (s site) send(user string, how verb, document string) error {
	object, objects := s.locate(user, document)
	ctx, name, dryRun := s.Context(), object.GetName(), []string{metav1.DryRunAll}
	var err error
	switch how {
	case apply:
		_, err = objects.Apply(ctx, name, object, metav1.ApplyOptions{FieldManager: "test", Force: true, DryRun: dryRun})
	case create:
		_, err = objects.Create(ctx, object, metav1.CreateOptions{DryRun: dryRun})
	case patch:
		body, _ := object.MarshalJSON()
		_, err = objects.Patch(ctx, name, types.MergePatchType, body, metav1.PatchOptions{DryRun: dryRun})
	case get:
		_, err = objects.Get(ctx, name, metav1.GetOptions{})
	case list:
		_, err = objects.List(ctx, metav1.ListOptions{})
	case store:
		_, err = objects.Create(ctx, object, metav1.CreateOptions{})
	}
	if err != nil {
		return fmt.Errorf("%s/%s: %w", object.GetKind(), name, err)
	}
	return nil
}
