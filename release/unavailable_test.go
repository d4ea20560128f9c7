package release

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/internal/testing/testcluster"
)

var everyRight = rbacv1.PolicyRule{Verbs: []string{"*"}, APIGroups: []string{"*"}, Resources: []string{"*"}}

// TestWhatIsDownStopsNothingElse has its own control plane, since what is down shows in everybody's discovery.
func TestWhatIsDownStopsNothingElse(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{})
	c.AddNode(t, "a", testcluster.Zone+"a")
	c.AddNode(t, "b", testcluster.Zone+"b")
	for name, test := range map[string]func(*fixture){
		"an aggregated API":                            aggregatedAPIDown,
		"a webhook in front of the probe":              probeDown,
		"a conversion webhook: the fix":                conversionDownUntilTheFix,
		"a conversion webhook: a rollback":             conversionDownUntilARollback,
		"a conversion webhook: a delete":               conversionDownForGood,
		"a conversion webhook: no version can be read": conversionDownForEveryVersion,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(fixtureOn(t, c))
		})
	}
}

func aggregatedAPIDown(f *fixture) {
	group := f.ownGroup()
	address, _ := f.cluster.Webhook(f, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/apis/"+group+"/v1" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": "%s/v1",
			"resources": [{"name": "gauges", "singularName": "gauge", "namespaced": true, "kind": "Gauge", "verbs": ["get"]}]}`, group)
	}))
	server, err := url.Parse(address)
	f.must(err)
	f.createByHand(fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: up}, spec: {type: ExternalName, externalName: %s}}`, server.Hostname()))
	serveFrom := func(service string) {
		f.cluster.Apply(f, schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}, "v1."+group,
			fmt.Sprintf(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.%[1]s}, spec: {group: %[1]s, version: v1,
  groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true, service: {namespace: %s, name: %s, port: %s}}}`, group, f.spec.Namespace, service, server.Port()))
		testcluster.Eventually(f, func() error {
			api, err := f.cluster.Client.Discover(f.Context())
			if err == nil && (api.Unavailable(group) != (service != "up") || !slices.Contains(api.Versions(), group+"/v1")) {
				return fmt.Errorf("discovery has not followed to Service %s", service)
			}
			return err
		})
	}
	gauge := group + "/v1/Gauge"
	f.chart(settings, when("byTopology", configMap("by-topology", "")),
		fmt.Sprintf("{{ if .Capabilities.APIVersions.Has %q }}\n%s\n{{ end }}", gauge, configMap("by-capabilities", "")))
	f.file("mine.yaml.gotmpl", fmt.Sprintf("byTopology: {{ has %q .Topology.apiVersions }}", gauge))
	f.spec.Values = []Layer{{File: f.spec.Chart + "/mine.yaml.gotmpl"}}
	serveFrom("up")
	f.wantDone(f.apply(), "create ConfigMap/settings", "create ConfigMap/by-topology", "create ConfigMap/by-capabilities")

	serveFrom("down")
	equal(f, "changes in the diff", len(f.diff().Changes), 0)
	for _, value := range []string{"value=a", "value=b"} { // The second has only what the first has recorded.
		f.wantDone(f.apply(value), "change ConfigMap/settings")
	}
	// https://github.com/helm/helm/issues/6397
	f.wantDone(f.delete(Policy{}), "prune ConfigMap/settings", "prune ConfigMap/by-topology", "prune ConfigMap/by-capabilities")
}

func probeDown(f *fixture) {
	var down atomic.Bool
	f.cluster.Admit(f, f.spec.Namespace, "services", func(*admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
		if down.Load() {
			return nil
		}
		return &admissionv1.AdmissionResponse{Allowed: true}
	})
	f.spec.Chart = "builtin:service"
	for _, f.spec.Topology = range []string{"", "MultiZone"} {
		down.Store(false)
		f.apply("image=web:1")
		down.Store(true)
		f.quiet("image=web:1")
		f.wantDone(f.apply("image=web:2"), "change Deployment/app")
	}
	equal(f, "it has warned", f.count("cannot be probed") > 0, true)
}

// converting installs a chart whose conversion webhook is up unless the ConfigMap "webhook" names a broken image, and
// then upgrades to such an image. Gadgets are stored at v1, and the chart has two at v2. The CRD changes with the image.
func (f *fixture) converting(set ...string) {
	address, bundle := f.cluster.Webhook(f, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review struct {
			Request struct {
				UID, DesiredAPIVersion string
				Objects                []map[string]any
			}
		}
		webhook, _ := f.cluster.Client.Typed.CoreV1().RESTClient().Get().Namespace(f.spec.Namespace).Resource("configmaps").Name("webhook").DoRaw(r.Context())
		if strings.Contains(string(webhook), "broken") || json.NewDecoder(r.Body).Decode(&review) != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		for _, object := range review.Request.Objects {
			object["apiVersion"] = review.Request.DesiredAPIVersion
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "response": map[string]any{
			"uid": review.Request.UID, "convertedObjects": review.Request.Objects, "result": map[string]any{"status": "Success"},
		}})
	}))
	authority, err := json.Marshal(bundle)
	f.must(err)
	const open = "schema: {openAPIV3Schema: {type: object, description: 'of {{ .Values.image }}', properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}"
	definition := fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.%[1]s},
  spec: {group: %[1]s, scope: Namespaced, names: {kind: Gadget, plural: gadgets},
    versions: [{name: v1, served: {{ not .Values.moved }}, storage: {{ not .Values.moved }}, %[2]s}, {name: v2, served: true, storage: {{ not (not .Values.moved) }}, %[2]s}],
    conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: %[3]q, caBundle: %[4]s}}}}}`, f.ownGroup(), open, address, authority)
	atV2 := strings.NewReplacer("/v1", "/v2").Replace
	f.chart(definition, configMap("webhook", "{{ .Values.image }}"),
		atV2(gadgetWith("name: one", "spec: {size: {{ .Values.size }} }")), atV2(gadgetWith("name: two", "spec: {}")))
	f.spec.Timeout = time.Minute
	f.apply("image=good", "size=1")
	f.apply(append(set, "image=broken", "size=1")...)
	testcluster.Eventually(f, func() error {
		if f.liveStatus().Healthy {
			return errors.New("the resources can still be read")
		}
		return nil
	})
	f.spec.Wait = nil
}

func conversionDownUntilTheFix(f *fixture) {
	f.converting()
	f.wantUnhealthy("Gadget/one: its state could not be read")
	f.wantPreviewed(f.diff("image=good", "size=2"), "change ConfigMap/webhook")
	f.wantDone(f.apply("image=good", "size=2"), "change ConfigMap/webhook", "change Gadget/one", "change "+f.gadgetDefinition())
	f.quiet("image=good", "size=2")
}

func conversionDownUntilARollback(f *fixture) {
	f.converting()
	result, err := f.runner.Rollback(f.Context(), f.spec.Namespace, f.spec.Name, 0, Policy{Timeout: time.Minute})
	f.must(err)
	f.wantDone(result, "change ConfigMap/webhook", "change "+f.gadgetDefinition())
}

func conversionDownForGood(f *fixture) {
	f.converting()
	f.wantDone(f.delete(Policy{Timeout: time.Minute}),
		"prune Gadget/one", "prune Gadget/two", "prune ConfigMap/webhook", "keep "+f.gadgetDefinition())
}

// Once the version in which an object is stored is no longer served, it cannot be read at all without the webhook.
func conversionDownForEveryVersion(f *fixture) {
	f.converting("moved=true")
	f.wantUnhealthy("Gadget/two: its state could not be read")
	f.wantDone(f.apply("moved=true", "image=good", "size=2"), "change ConfigMap/webhook", "change Gadget/one", "change "+f.gadgetDefinition())

	// The write has moved one to v2. Two is neither deleted nor forgotten.
	f.mergeInto("ConfigMap/webhook", "data: {value: broken}")
	result, err := f.runner.Delete(f.Context(), f.spec.Namespace, f.spec.Name, Policy{Timeout: time.Minute})
	f.wantError(err, "Gadget/two")
	f.wantDone(result, "prune Gadget/one", "prune ConfigMap/webhook", "keep "+f.gadgetDefinition())
	f.wantDone(f.delete(Policy{}), "prune Gadget/two", "keep "+f.gadgetDefinition())
}

func (f *fixture) gadgetDefinition() string {
	return "CustomResourceDefinition/gadgets." + f.ownGroup()
}
