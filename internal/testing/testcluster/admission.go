package testcluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Admit registers a mutating webhook for one core resource in one namespace, and waits until it is called. If answer
// returns nil, the webhook behaves as if it were down.
func (c *Cluster) Admit(t testing.TB, namespace, resource string, answer func(*admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse) {
	t.Helper()
	var called atomic.Bool
	url, bundle := c.Webhook(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		called.Store(true)
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) == nil {
			review.Response = answer(review.Request)
		}
		if review.Response == nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		review.Response.UID = review.Request.UID
		_ = json.NewEncoder(w).Encode(review)
	}))
	_, err := c.Client.Typed.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(t.Context(), &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: namespace + "." + resource},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name: "test.example.com", SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
			ClientConfig:      registrationv1.WebhookClientConfig{URL: &url, CABundle: bundle},
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{resource}},
			}},
		}},
	}, metav1.CreateOptions{})
	check(t, err)

	objects := c.Client.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource(resource)).Namespace(namespace)
	probe := &unstructured.Unstructured{}
	probe.SetName("probe")
	check(t, await(func(ctx context.Context) error {
		_, err := objects.Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if called.Load() {
			return nil
		}
		return errors.Join(fmt.Errorf("the webhook for %s is not called", resource), err)
	}))
}
