package apply_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/testing/testcluster"
)

// admit puts a webhook in front of the namespace's ConfigMaps. With a nil answer it is down.
func (f *fixture) admit(answer func() *admissionv1.AdmissionResponse) {
	var called atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		called.Store(true)
		var review admissionv1.AdmissionReview
		err := json.NewDecoder(r.Body).Decode(&review)
		review.Response = answer()
		if err != nil || review.Response == nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		review.Response.UID = review.Request.UID
		_ = json.NewEncoder(w).Encode(review)
	}))
	f.Cleanup(server.Close)
	bundle := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	f.create("admin", fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: NS},
  webhooks: [{name: a.b.c, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: %q},
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NS}}}]}`, server.URL))
	f.patch("admin", "MutatingWebhookConfiguration/NS", fmt.Sprintf(`[{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": %q},
		{"op": "add", "path": "/webhooks/0/rules", "value": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["*"]}]}]`,
		base64.StdEncoding.EncodeToString(bundle)))
	testcluster.Eventually(f, func() error {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}
		_, err := f.client.Typed.CoreV1().ConfigMaps(f.namespace).Create(f.Context(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if !called.Load() {
			return fmt.Errorf("the webhook is not called yet (%w)", err)
		}
		return nil
	})
}

func TestMutatingWebhookConverges(t *testing.T) {
	f := newFixture(t)
	var writes atomic.Int32
	f.admit(func() *admissionv1.AdmissionResponse {
		patch := fmt.Appendf(nil, `[{"op": "add", "path": "/data", "value": {"a": "mutated %d"}}]`, writes.Add(1))
		return &admissionv1.AdmissionResponse{Allowed: true, Patch: patch, PatchType: new(admissionv1.PatchTypeJSONPatch)}
	})
	f.apply(configMap("c", "a: ours"))
	f.quiet(configMap("c", "a: ours"))
}

func TestWebhookThatIsDownIsRetriedAndADenialIsNot(t *testing.T) {
	f := newFixture(t)
	f.options.Upgrade = true
	var verdict atomic.Pointer[admissionv1.AdmissionResponse]
	f.admit(func() *admissionv1.AdmissionResponse { return verdict.Load().DeepCopy() })
	f.must(f.applyWhile(func() {
		f.wantEvent("retrying")
		verdict.Store(&admissionv1.AdmissionResponse{Allowed: true})
	}, configMap("c", "")))
	f.wantExists(true, "ConfigMap/c")

	verdict.Store(&admissionv1.AdmissionResponse{Result: &metav1.Status{Message: "not today"}})
	f.refused([]string{"not today"}, configMap("c", "a: b"))
}
