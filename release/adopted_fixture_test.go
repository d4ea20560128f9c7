package release

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/testing/testcluster"
)

// These helpers let a test act as the network, as another user, or as an object's controller.

// behindProxy sends the runner's requests through handle.
func (f *fixture) behindProxy(handle func(w http.ResponseWriter, r *http.Request, next http.Handler)) {
	f.runner.Cluster = f.cluster.Proxy(f, handle).Client
}

// answerAsApiserver refuses a request with a Status.
func answerAsApiserver(w http.ResponseWriter, code int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Audit-Id", "test")
	w.WriteHeader(code)
	fmt.Fprintf(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": %d, "message": %q}`, code, message)
}

// startApply applies in the background, and returns a function that waits for the outcome.
func (f *fixture) startApply(set ...string) func() (*Result, error) {
	prepared := f.prepare(set...)
	return inBackground(func() (*Result, error) { return f.runner.Apply(f.Context(), prepared, ApplyOptions{}) })
}

func inBackground(run func() (*Result, error)) func() (*Result, error) {
	var result *Result
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = run()
	}()
	return func() (*Result, error) {
		<-done
		return result, err
	}
}

func (f *fixture) liveStatus() *Status {
	f.Helper()
	status, err := f.runner.Status(f.Context(), f.spec.Namespace, f.spec.Name)
	f.must(err)
	return status
}

// ownGroup is an API group that no other test has.
func (f *fixture) ownGroup() string { return f.spec.Namespace + ".example.com" }

// clientOf takes Kind/name, of a built-in kind or one in [fixture.ownGroup].
func (f *fixture) clientOf(target string) (_ dynamic.ResourceInterface, name string) {
	f.Helper()
	kind, name, _ := strings.Cut(target, "/")
	var found cluster.Resource
	testcluster.Eventually(f, func() error {
		api, err := f.cluster.Client.Discover(f.Context())
		if err != nil {
			return err
		}
		for _, group := range []string{"", "apps", "batch", f.ownGroup()} {
			if resource, served := api.Resource(schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind}); served {
				found = resource
				return nil
			}
		}
		return fmt.Errorf("%s is not served", kind)
	})
	return f.cluster.Client.Dynamic.Resource(found.GroupVersionResource).Namespace(f.spec.Namespace), name
}

// uidOfLive returns "" for an object that does not exist.
func (f *fixture) uidOfLive(target string) types.UID {
	f.Helper()
	client, name := f.clientOf(target)
	live, err := client.Get(f.Context(), name, metav1.GetOptions{})
	if err != nil {
		f.must(cluster.IgnoreNotFound(err))
		return ""
	}
	return live.GetUID()
}

// mergeInto patches an object as soon as it exists. The patch is YAML.
func (f *fixture) mergeInto(target, patch string, subresource ...string) {
	f.Helper()
	body, err := yaml.YAMLToJSON([]byte(patch))
	f.must(err)
	client, name := f.clientOf(target)
	testcluster.Eventually(f, func() error {
		_, err := client.Patch(f.Context(), name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: "someone"}, subresource...)
		return err
	})
}

// createByHand makes an object as kubectl create does.
func (f *fixture) createByHand(document string) {
	f.Helper()
	object := &unstructured.Unstructured{}
	f.must(yaml.Unmarshal([]byte(document), object))
	client, _ := f.clientOf(object.GetKind())
	_, err := client.Create(f.Context(), object, metav1.CreateOptions{FieldManager: "kubectl-create"})
	f.must(err)
}

// reportRolledOut does for the first generation of [neverReady] what its controller would.
func (f *fixture) reportRolledOut() {
	f.Helper()
	f.mergeInto("Deployment/web", `status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1,
  conditions: [{type: Available, status: "True"}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]}`, "status")
}

var crdResource = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// defineGadgets adds the kind Gadget, with more fields for its one version.
func (f *fixture) defineGadgets(more string) {
	f.cluster.Apply(f, crdResource, "gadgets."+f.ownGroup(), fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: gadgets.%[1]s}, spec: {group: %[1]s, scope: Namespaced, names: {kind: Gadget, plural: gadgets}, versions: [{name: v1, served: true,
    storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}, %s}]}}`, f.ownGroup(), more))
	f.clientOf("Gadget")
}

// gadgetWith takes the fields of the metadata, and others.
func gadgetWith(metadata, rest string) string {
	return fmt.Sprintf(`{apiVersion: "{{ .Release.Namespace }}.example.com/v1", kind: Gadget, metadata: { %s }, %s }`, metadata, rest)
}

// wantDone compares what was done, in any order, with lines such as "prune ConfigMap/old".
func (f *fixture) wantDone(result *Result, want ...string) {
	f.Helper()
	var got []string
	for _, change := range result.Changes {
		got = append(got, fmt.Sprint(change.Action, " ", change.ID))
	}
	equal(f, "what was done", strings.Join(slices.Sorted(slices.Values(got)), ", "), strings.Join(slices.Sorted(slices.Values(want)), ", "))
}

// wantPreviewed looks for words in the lines of a diff, which are like "prune ConfigMap/old: note".
func (f *fixture) wantPreviewed(preview *Preview, words string) {
	f.Helper()
	var lines []string
	for _, change := range preview.Changes {
		lines = append(lines, fmt.Sprint(change.Action, " ", change.Object, ": ", change.Note))
	}
	if !strings.Contains(strings.Join(lines, "\n"), words) {
		f.Errorf("the diff lacks %q: %q", words, lines)
	}
}

// wantUnhealthy looks for words in what status says of the unhealthy objects.
func (f *fixture) wantUnhealthy(words string) {
	f.Helper()
	unhealthy := f.liveStatus().Unhealthy
	if !slices.ContainsFunc(unhealthy, func(one apply.Health) bool { return strings.Contains(fmt.Sprint(one.ID, ": ", one.Message), words) }) {
		f.Errorf("the status lacks %q: %+v", words, unhealthy)
	}
}
