package scaling

import (
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/manifest"
)

// Services returns the Services that send requests to a workload's pods. It leaves out a Service that is only for
// metrics, which just lists the pods for a scraper.
func (r Release) Services(w *workload.Workload) []*manifest.Object {
	return (&evidence{Release: r, Workload: w}).services()
}

func carriesRequests(service *manifest.Object) bool {
	return !strings.HasSuffix(service.GetName(), "-metrics") && slices.ContainsFunc(untyped.List(service.Field("spec", "ports")), func(port any) bool {
		name, _ := untyped.Map(port)["name"].(string)
		return !strings.Contains(name, "metrics")
	})
}

func (e *evidence) services() []*manifest.Object {
	return slices.DeleteFunc(e.ofKind("Service"), func(service *manifest.Object) bool {
		selector := untyped.Map(service.Field("spec", "selector"))
		for key, value := range selector {
			if own, has := e.Pod.Labels[key]; !has || value != own {
				return true
			}
		}
		return len(selector) == 0 || !e.inSameNamespace(service) || !carriesRequests(service)
	})
}

// servesAPIServer reports whether the pods are an admission webhook or an aggregated API.
func (e *evidence) servesAPIServer() bool {
	var called []string
	for _, api := range e.ofKind("APIService") {
		called = append(called, api.Text("spec", "service", "name"))
	}
	for _, configuration := range e.ofKind("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration") {
		for _, webhook := range untyped.List(configuration.Field("webhooks")) {
			called = append(called, manifest.New(untyped.Map(webhook)).Text("clientConfig", "service", "name"))
		}
	}
	return slices.ContainsFunc(e.services(), func(service *manifest.Object) bool { return slices.Contains(called, service.GetName()) })
}

func (r Release) ofKind(kinds ...string) []*manifest.Object {
	return slices.DeleteFunc(slices.Clone(r.Objects), func(o *manifest.Object) bool { return !slices.Contains(kinds, o.GetKind()) })
}

// inSameNamespace reports whether an object is in the workload's namespace.
func (e *evidence) inSameNamespace(o *manifest.Object) bool {
	return o.GetNamespace() == "" || o.GetNamespace() == e.Namespace
}
