package scaling

import (
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/manifest"
)

// Services returns the Services that bring requests to a workload's pods. One that is only for metrics
// brings none: it is there to list the pods for a scraper.
func (r Release) Services(w *workload.Workload) []*manifest.Object {
	return (&subject{Release: r, Workload: w}).services()
}

func carriesRequests(service *manifest.Object) bool {
	return !strings.HasSuffix(service.GetName(), "-metrics") && slices.ContainsFunc(untyped.List(service.Field("spec", "ports")), func(port any) bool {
		name, _ := untyped.Map(port)["name"].(string)
		return !strings.Contains(name, "metrics")
	})
}

func (s *subject) services() []*manifest.Object {
	return slices.DeleteFunc(s.ofKind("Service"), func(service *manifest.Object) bool {
		selector := untyped.Map(service.Field("spec", "selector"))
		for key, value := range selector {
			if own, has := s.Pod.Labels[key]; !has || value != own {
				return true
			}
		}
		return len(selector) == 0 || !s.isBeside(service) || !carriesRequests(service)
	})
}

// servesAPIServer reports whether the pods are an admission webhook or an aggregated API.
func (s *subject) servesAPIServer() bool {
	var called []string
	for _, api := range s.ofKind("APIService") {
		called = append(called, api.Text("spec", "service", "name"))
	}
	for _, configuration := range s.ofKind("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration") {
		for _, webhook := range untyped.List(configuration.Field("webhooks")) {
			called = append(called, manifest.New(untyped.Map(webhook)).Text("clientConfig", "service", "name"))
		}
	}
	return slices.ContainsFunc(s.services(), func(service *manifest.Object) bool { return slices.Contains(called, service.GetName()) })
}

func (r Release) ofKind(kinds ...string) []*manifest.Object {
	return slices.DeleteFunc(slices.Clone(r.Objects), func(o *manifest.Object) bool { return !slices.Contains(kinds, o.GetKind()) })
}

// isBeside reports whether an object is in the workload's namespace.
func (s *subject) isBeside(o *manifest.Object) bool {
	return o.GetNamespace() == "" || o.GetNamespace() == s.Namespace
}
